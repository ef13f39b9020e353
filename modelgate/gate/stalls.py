"""Finds what would let a watch pass on its old periods alone: rows, labels or decisions that have stopped."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelgate.engine.reducer import Plan
from modelgate.engine.terms import Array
from modelgate.engine.view import View
from modelgate.gate.losses import exceeds
from modelgate.gate.period_cells import SECONDS, Calendar, is_whole, newest
from modelgate.metrics.confusion_matrix import binary_cells
from modelgate.metrics.definition import Call
from modelgate.metrics.proxy import with_known_label

# Each test here is made anew in every period, so what it finds must be this unlikely to count.
BY_CHANCE = 1e-6
# A gap that has happened only once may have been an outage, so it excuses a silence of at most this long.
LONGEST_SINGLE_GAP = SECONDS["week"]
# Until a feed has had this share of an average period's rows, they are strays, and it has not begun.
STRAY_SHARE = 0.1


def lost_too_many(lost: Array, wanted: Array, max_missing: float, undated: float = 0) -> Array:
    """In each slice's newest period. A year's budget would hide weeks in which most labels never came.

    Nothing says when the `undated` rows were lost, so they are all counted against that period.
    """
    last = newest(wanted > 0), np.arange(wanted.shape[1])
    return exceeds(lost[last] + undated, wanted[last] + undated, max_missing, BY_CHANCE)


def rows_stopped(calendar: Calendar, rows: Array, earliest: Array, latest: Array) -> Array:
    """By slice, from each cell's rows and the times of its first and last one."""
    total = rows.sum(axis=1, keepdims=True)
    whole = _is_overdue(
        calendar, total, earliest.min(axis=1, keepdims=True), latest.max(axis=1, keepdims=True)
    )
    # A small slice has long gaps by chance, so it must also have missed rows while the others got theirs.
    others_went_on = _ended_beyond_chance(rows, total * (rows.cumsum(axis=0) > 0))
    return np.asarray(whole | (_is_overdue(calendar, rows, earliest, latest) & others_went_on))


def _is_overdue(calendar: Calendar, rows: Array, earliest: Array, latest: Array) -> Array:
    """Whether the newest row is older than the feed's longest usual gap and one more period."""
    so_far = np.maximum.accumulate(latest, axis=0)
    average = rows.sum(axis=0) / (rows > 0).sum(axis=0)
    has_begun = rows.cumsum(axis=0) >= STRAY_SHARE * average
    gaps = np.zeros(rows.shape)
    gaps[1:] = earliest[1:] - so_far[:-1]
    gaps[1:][~(has_begun[:-1] & np.isfinite(gaps[1:]))] = 0
    second, longest = np.partition(gaps, -2, axis=0)[-2:]
    allowed = np.maximum(second, np.minimum(longest, LONGEST_SINGLE_GAP)) + SECONDS[calendar.period]
    return np.asarray(np.isfinite(so_far[-1]) & (calendar.due - so_far[-1] > allowed))


def is_stuck(view: View, call: Call, shape: tuple[int, int]) -> Plan[bool]:
    """Whether one of two decisions is no longer made in any slice, though the truth still calls for it."""
    if view.classes or not call.reads.keys() >= {"label", "decision"} or call.metric.compares:
        return False
    rows, *_ = yield from binary_cells(with_known_label(view))
    tn, fp, fn, tp = rows.reshape(4, *shape).sum(axis=2, keepdims=True) * is_whole(shape)
    return any(dried_up(made, made + missed).item() for made, missed in ((tp + fp, fn), (tn + fn, fp)))


def dried_up(units: Array, rows: Array) -> Array:
    """Whether the newest rows hold none of the units, for longer than ever before and beyond chance."""
    has_units, last = units > 0, newest(units > 0)
    # For each cell: how many periods in a row have had rows, but none of the units.
    spells = ((rows > 0) & ~has_units).cumsum(axis=0)
    spells -= np.maximum.accumulate(spells * has_units, axis=0)
    is_earlier = (np.arange(len(rows))[:, None] <= last) & (has_units.cumsum(axis=0) > 0)
    return np.asarray(_ended_beyond_chance(units, rows) & (spells[-1] > (spells * is_earlier).max(axis=0)))


def _ended_beyond_chance(units: Array, rows: Array) -> Array:
    """A likelihood-ratio test: a steady rate of units among the rows, against one that fell to 0."""
    last, count = newest(units > 0), units.sum(axis=0)
    until_last = rows.cumsum(axis=0)[last, np.arange(len(last))]

    def log_likelihood(trials: Array) -> Any:
        return sum(np.where(part > 0, part * np.log(part / trials), 0) for part in (count, trials - count))

    return np.asarray(log_likelihood(rows.sum(axis=0)) - log_likelihood(until_last) < math.log(BY_CHANCE))
