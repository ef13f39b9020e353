"""Judges a watched check: it fails while the evidence that its bar is missed stands."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from modelgate.engine.terms import Array
from modelgate.gate.judge import Bar, judge
from modelgate.gate.measured import Measured
from modelgate.gate.period_cells import newest
from modelgate.gate.periods import Periods
from modelgate.gate.pools import Pools
from modelgate.gate.results import Results
from modelgate.inference import detector
from modelgate.inference.detector import Alarms
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.interval import Interval
from modelgate.policy.model import Check, Rule
from modelgate.policy.rules import limits, reads_reference

PERIODS_A_YEAR = {"hour": 8760, "day": 365, "week": 53, "month": 12}


class AlarmBudget(NamedTuple):
    """The chance of a false alarm in a year that each watched bar of each slice may have."""

    chance: float

    @classmethod
    def of(cls, false_alarms: float, measured: Mapping[Check, Measured]) -> AlarmBudget:
        bars = (
            len(own.sizes.rows) * (1 + (c.rule.operator == "between"))
            for c, own in measured.items()
            if c.watch
        )
        return cls(false_alarms / max(sum(bars), 1))


def judge_watch(check: Check, measured: Measured, budget: AlarmBudget) -> Results:
    results = judge(check, measured)
    if not measured.periods:
        return results
    # `fixed` is a reference that is the same in every period, as a baseline is not.
    rule, value, fixed = check.rule, measured.model.value, None
    # Half of the chance is kept for a reference table that was lucky.
    chance = budget.chance / (2 if reads_reference(rule) else 1)
    if rule.reference == "reference":
        fixed = _least_demanding(rule, measured.reference, chance)
    bar = Bar.of(rule, fixed or measured.reference)
    results.record(bar=bar.level, margin=bar.margin(value, value))
    if fixed:
        no_bar = results.are("pass", "fail") & bar.holds_all(*limits(rule))
        results.mark(no_bar, "undefined", "the reference is too small to give a bar")

    of_classes = zip(measured.periods, np.split(np.arange(len(value)), len(measured.periods)), strict=True)
    parts = [
        _onsets(check, periods, fixed and fixed.take(np.tile(own, periods.calendar.count)), chance)
        for periods, own in of_classes
    ]
    onset, is_unsure = np.concatenate(parts, axis=1)

    live, misses = results.are("pass", "fail"), ~bar.holds_all(value, value)
    results.mark(live, "pass")
    results.mark(live & misses, "pass", "the newest value misses the bar, but chance may explain that")
    unsure = "the newest value misses the bar, but its rows are too few or too alike to tell"
    results.mark(live & misses & (is_unsure > 0), "inconclusive", unsure)
    # A year of varied decisions would otherwise vouch for "always no" under a watch on fpr.
    stuck = "the model now gives every row the same decision; if that is intended, set allow_constant: true"
    results.mark(live & any(periods.is_stuck for periods in measured.periods), "undefined", stuck)
    numbers, place = np.unique(onset * live, return_inverse=True)
    names = [measured.periods[0].calendar.name(number) if number else None for number in numbers]
    for at in np.flatnonzero(numbers):
        results.mark(place == at, "fail", f"has missed the bar since {names[at]}")
    results.since = pl.Series(names, dtype=pl.String).gather(place)
    results.periods = lambda chosen: [_points(rule, measured, fixed, result) for result in chosen]
    return results


class _Point(NamedTuple):
    start: float
    value: float
    bar: float


def _points(rule: Rule, measured: Measured, fixed: Interval | None, result: int) -> list[_Point]:
    """One result's values through time."""
    slices = len(measured.sizes.rows) // len(measured.periods)
    (calendar, pools, *_), own = measured.periods[result // slices], result % slices
    numbers = np.flatnonzero(pools.counted[:, own])
    cells = pools.cells.take(numbers * slices + own)
    level = Bar.of(rule, fixed.take(np.array([result])) if fixed else cells.reference).level
    starts = np.array(calendar.edges)[pools.first[numbers, own] - 1]
    return [
        _Point(*row)
        for row in np.column_stack(np.broadcast_arrays(starts, cells.model.value, level)).tolist()
    ]


def _least_demanding(rule: Rule, reference: Interval | None, tail: float) -> Interval:
    """The lenient end of the reference's interval. A lucky reference would raise an alarm in the end."""
    assert reference
    low, high = reference.at(tail)
    return Interval(replace(reference.estimate, value=low if rule.operator in (">", ">=") else high))


def _onsets(check: Check, periods: Periods, fixed: Interval | None, chance: float) -> Array:
    """By slice: the period in which a standing alarm began, or 0; and if the newest value proves nothing."""
    pools, large_pools = periods.pools, periods.large_pools
    counted, share = _is_evidence(pools), 1 if pools.is_rate else 1 / 2
    raised, onset = _alarms(check, pools, counted, fixed, chance * share)
    if large_pools:
        # Large pools are slow to forget, so they leave out what the small ones have raised an alarm on.
        is_new = _is_evidence(large_pools) & (large_pools.first > newest(raised))
        onset = np.maximum(onset, _alarms(check, large_pools, is_new, fixed, chance * share).onset)
    return np.array([onset, ~counted[newest(pools.counted), np.arange(len(onset))]])


def _alarms(check: Check, pools: Pools, counted: Array, fixed: Interval | None, chance: float) -> Alarms:
    """The alarms on both sides of the bar. The onset is 0 unless an alarm still stands."""
    assert check.watch
    cells, shape = pools.cells, counted.shape
    bar = Bar.of(check.rule, fixed or cells.reference)
    raised, onset = np.zeros(shape, dtype=bool), np.zeros(shape[1], dtype=int)
    lowest, highest = (0.0, 1.0) if pools.is_rate else limits(check.rule)
    for sign, level, best in ((1, bar.low, highest), (-1, bar.high, lowest)):
        if level is None:
            continue
        # How far each value is on the wrong side; and how far the bar is from the best that a value can be.
        shortfall = (sign * (level - cells.model.value) - bar.slack).reshape(shape)
        room = np.broadcast_to(sign * (best - level), counted.size).reshape(shape)
        if pools.is_rate:
            evidence = detector.rate_evidence((shortfall + room) * pools.units, pools.units, room)
        else:
            evidence = detector.normal_evidence(_z_scores(pools, shortfall, sign, chance))
        if not cells.reference:
            # If the bar allows nothing, each period speaks for itself.
            evidence[room <= 0] = np.where(shortfall > 0, np.inf, -np.inf)[room <= 0, None]
        alarms = detector.detect(evidence, counted, PERIODS_A_YEAR[check.watch] / chance)
        raised |= alarms.raised
        onset = np.maximum(onset, alarms.raised[-1] * pools.first[alarms.onset, np.arange(shape[1])])
    return Alarms(raised, onset)


def _is_evidence(pools: Pools) -> Array:
    return np.asarray(pools.counted & (_knows_usual_variance(pools) | ~_is_doubted(pools)))


def _is_doubted(pools: Pools) -> Array:
    """The cells whose interval cannot prove a failure."""
    doubted = np.zeros(pools.counted.size, dtype=bool)
    for doubt in pools.cells.decisive.estimate.doubts:
        doubted |= doubt.slices & (not doubt.may_fail)
    return doubted.reshape(pools.counted.shape)


def _knows_usual_variance(pools: Pools) -> Array:
    """The cells with enough earlier ones, whose rows were not all alike, to learn a usual variance from."""
    decisive = pools.cells.decisive
    has_variance = decisive.variance is not None and decisive.estimate.influence is not None
    taught = (pools.counted & ~_is_doubted(pools)).cumsum(axis=0)
    return np.asarray(has_variance & (taught > 0) & (pools.counted.cumsum(axis=0) > detector.WARM_UP))


def _z_scores(pools: Pools, shortfall: Array, sign: int, chance: float) -> Array:
    """Each cell's shortfall in standard errors."""
    decisive, shape, side = pools.cells.decisive, shortfall.shape, int(sign > 0)

    def shortfall_at(tail: float) -> Any:
        return shortfall - abs(decisive.at(tail)[side] - decisive.value).reshape(shape)

    by_interval, influence = detector.deviate_from_interval(shortfall_at), decisive.estimate.influence
    if decisive.variance is None or influence is None:
        # The luck of a drift's reference is the same in every period, so it is taken off each one.
        luck = 0 if pools.lasting is None else np.sqrt(pools.lasting) * normal_quantile(chance)
        return np.asarray(by_interval - luck)
    unbiased = shortfall - np.broadcast_to(influence.bias[side], shortfall.size).reshape(shape)
    variance = decisive.variance.reshape(shape)
    by_variance = detector.deviate_from_variance(unbiased, variance, pools.units, pools.counted)
    is_plain = (by_interval > np.maximum(by_variance, detector.PLAIN_MISS)) & ~_is_doubted(pools)
    return np.where(_knows_usual_variance(pools) & ~is_plain, by_variance, by_interval)
