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


def lost_too_many(lost: Array, wanted: Array, max_missing: float) -> Array:
    """In each slice's newest period. A year's budget would hide weeks in which most labels never came."""
    last = newest(wanted > 0), np.arange(wanted.shape[1])
    return exceeds(lost[last], wanted[last], max_missing, BY_CHANCE)


def rows_stopped(calendar: Calendar, rows: Array, oldest: Array, youngest: Array) -> Array:
    """Rows have stopped if the newest is older than the longest earlier gap and one more period."""
    length = SECONDS[calendar.period]

    def has_stopped(oldest: Array, youngest: Array) -> Array:
        before = np.maximum.accumulate(youngest, axis=0)
        gaps = oldest[1:] - before[:-1]
        longest = np.where(np.isfinite(gaps), gaps, 0).max(axis=0)
        return np.asarray(np.isfinite(before[-1]) & (calendar.due - before[-1] > longest + length))

    # A small slice has long gaps by chance, so it must also have missed rows while the others got theirs.
    others_went_on = dried_up(rows, rows.sum(axis=1, keepdims=True) * (rows.cumsum(axis=0) > 0))
    whole = has_stopped(oldest.min(axis=1, keepdims=True), youngest.max(axis=1, keepdims=True))
    return np.asarray(whole | (has_stopped(oldest, youngest) & others_went_on))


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
    spells = ((rows > 0) & ~has_units).cumsum(axis=0)
    spells -= np.maximum.accumulate(spells * has_units, axis=0)
    is_earlier = (np.arange(len(rows))[:, None] <= last) & (has_units.cumsum(axis=0) > 0)
    until, count = rows.cumsum(axis=0)[last, np.arange(len(last))], units.sum(axis=0)

    def log_likelihood(trials: Array) -> Any:
        return sum(np.where(part > 0, part * np.log(part / trials), 0) for part in (count, trials - count))

    is_unlikely = log_likelihood(rows.sum(axis=0)) - log_likelihood(until) < math.log(BY_CHANCE)
    return np.asarray(is_unlikely & (spells[-1] > (spells * is_earlier).max(axis=0)))
