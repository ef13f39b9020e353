"""Evidence that a bar is missed, gathered period by period: a mixture Shiryaev–Roberts e-detector.

Each period gives an e-value, whose expectation is at most 1 while the bar is met. Doob's inequality then
bounds the chance of a false alarm. Arrays are by period and slice; e-values add an axis for `SHIFTS`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.terms import Array

# The sizes of a miss that are looked for, in one period's standard errors.
SHIFTS = np.array([0.25, 0.5, 1.0, 2.0, 4.0])
# Evidence is capped at this many times what an alarm needs, so that an alarm ends soon after its cause.
CAP = 10
# The usual variance is trusted once it comes from so many periods.
WARM_UP = 7
# It is at most this many times that of the recent periods, so that an old outlier does not blind the watch.
_RECENT, _MOST_USUAL = 14, 4
# Where an interval's end is looked at, in standard errors. Beyond the last, one period is an alarm anyway.
_DEVIATES = (0.0, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0)
# A period without a single error shows no spread. It must not seem good enough to wipe out all evidence.
_BEST = -3.0
# An interval that misses the bar at this many standard errors needs no help from the usual variance.
PLAIN_MISS = 3.0


class Alarms(NamedTuple):
    # By period and slice: whether the evidence stands.
    raised: Array
    # By slice: the period in which the miss behind the last alarm most likely began.
    onset: Array


def rate_evidence(bad: Array, trials: Array, allowed: Array) -> Array:
    """The logarithms of exact e-values, for so many bad rows where the bar allows a share of them."""
    bad, trials, allowed = (each[..., None] for each in (bad, trials, allowed))
    worse = np.minimum(allowed + SHIFTS * np.sqrt(allowed * (1 - allowed) / trials), (1 + allowed) / 2)
    ratio = bad * np.log(worse / allowed) + (trials - bad) * np.log((1 - worse) / (1 - allowed))
    return np.where(allowed < 1, ratio, -np.inf)


def normal_evidence(deviate: Array) -> Array:
    """The logarithms of e-values, for shortfalls from the bar in standard errors."""
    return np.asarray(SHIFTS * deviate[..., None] - SHIFTS**2 / 2)


def deviate_from_variance(shortfall: Array, variance: Array, units: Array, counted: Array) -> Array:
    """The smaller of two deviates: by the period's own variance, and by the usual one so far.

    A sample of skewed values that lacks the rare large ones has both a low mean and a low variance.
    """
    freedom = np.maximum(units - 1, 1)
    own = np.sign(shortfall) * np.sqrt(freedom * np.log1p(shortfall**2 / (freedom * variance)))
    spread, seen = np.where(counted, units * variance, 0), counted.cumsum(axis=0)
    usual = np.minimum(spread.cumsum(axis=0) / seen, _MOST_USUAL * _recent_mean(spread, counted))
    return np.asarray(np.nan_to_num(np.minimum(np.maximum(own, _BEST), shortfall / np.sqrt(usual / units))))


def _recent_mean(values: Array, counted: Array) -> Array:
    """At each counted period, the mean of the last few that count."""
    order = np.argsort(~counted, axis=0, kind="stable")
    padded = np.pad(np.take_along_axis(values, order, axis=0), ((_RECENT - 1, 0), (0, 0)))
    sums = sum(padded[lag : lag + len(values)] for lag in range(_RECENT))
    seen = counted.cumsum(axis=0)
    return np.asarray(np.take_along_axis(np.asarray(sums), seen - 1, axis=0) / np.minimum(seen, _RECENT))


def deviate_from_interval(shortfall_at: Callable[[float], Array]) -> Array:
    """How many standard errors wide an interval can be, and still miss the bar.

    `shortfall_at` gives how far the interval with some tail lies on the wrong side.
    """
    shortfalls = [shortfall_at(NormalDist().cdf(-deviate)) for deviate in _DEVIATES]
    deviate: Any = np.where(shortfalls[-1] > 0, _DEVIATES[-1], _BEST)
    for at in reversed(range(len(_DEVIATES) - 1)):
        near, far = shortfalls[at : at + 2]
        between = _DEVIATES[at] + (_DEVIATES[at + 1] - _DEVIATES[at]) * near / (near - far)
        # The first stretch is extended below 0, for a value that meets the bar.
        deviate = np.where((far <= 0) & (near > far) & ((near > 0) | (at == 0)), between, deviate)
    return np.asarray(np.fmax(deviate, _BEST))


def detect(evidence: Array, counted: Array, needed: float) -> Alarms:
    """A period that is not `counted` changes nothing. An alarm needs a mean evidence of `needed`."""
    slices, ceiling = evidence.shape[1], math.log(CAP * needed)
    total = np.zeros(evidence.shape[1:])
    # The likeliest start of a miss of each size, and the logarithm of its likelihood ratio.
    start, best = np.zeros(total.shape, dtype=int), np.zeros(total.shape)
    raised, onset = np.zeros(counted.shape, dtype=bool), np.zeros(slices, dtype=int)
    standing = np.zeros(slices, dtype=bool)
    for period in np.flatnonzero(counted.any(axis=1)):
        own, counts = evidence[period], counted[period, :, None]
        total = np.where(counts, np.exp(np.minimum(np.log1p(total) + own, ceiling)), total)
        start = np.where(counts & (best <= 0), period, start)
        best = np.where(counts, np.maximum(np.minimum(best, ceiling), 0) + own, best)
        raised[period] = total.mean(axis=1) >= needed
        if (new := raised[period] & ~standing).any():
            onset[new] = start[new, best[new].argmax(axis=1)]
        standing = raised[period]
    latest = np.maximum.accumulate(np.arange(len(counted)) * counted.any(axis=1))
    return Alarms(raised[latest], onset)
