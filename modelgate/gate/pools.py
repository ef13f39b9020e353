"""Measures a watched check in each period, or in pools of periods where one holds too little."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Plan, ask, both
from modelgate.engine.sums import count_rows
from modelgate.engine.terms import Array, Column, apply
from modelgate.engine.view import View
from modelgate.gate.measure import measure_at_once
from modelgate.gate.measured import Measured
from modelgate.gate.period_cells import CELL, is_whole, newest
from modelgate.inference.interval import FEWEST_UNITS
from modelgate.inference.units import heavy_share
from modelgate.metrics.classes import is_binary
from modelgate.metrics.definition import Call
from modelgate.table.table import CheckRows

# Noise inflates the drift of a small sample, and the interval that allows for it would hide real drift.
DRIFT_ROWS = 400
# A quantile's pool is large enough to expect this many rows beyond the quantile.
TAIL_ROWS = 5
# Small pools hide a small miss, so large ones are watched too. They have this many times the units of a
# small one, and at least this many rows.
LARGE_POOL, LARGE_POOL_ROWS = 5, 400
_POOL = "\x1fpool"


class Pools(NamedTuple):
    """A check's values. Each array is by period and slice, and a pool is in the cell of its last period."""

    cells: Measured
    # The cells of whole periods that have a value.
    counted: Array
    # The first period of each cell's pool.
    first: Array
    # How many rows, clusters or queries each value rests on.
    units: Array
    # Whether the values are shares of `units` independent rows.
    is_rate: bool
    # For drift: the share of each value's variance that comes from the reference, and so never averages out.
    lasting: Array | None


class Pooling(NamedTuple):
    rows: CheckRows
    # Its slices are the cells.
    view: View
    baseline: View | None
    shape: tuple[int, int]

    def measure(self) -> Plan[tuple[Pools, Pools | None, list[Array]]]:
        """The pools, any large pools, and counts by cell: first of rows, and then of each kind of unit."""
        selection, periods = self.view.selection, np.indices(self.shape)[0]
        call = self.rows.reading.check.rule.call
        if "decision" in call.reads and not (selection.weight or selection.cluster or self.baseline):
            # This is most likely a rate, which needs no pass to count its units.
            pools = yield from self._pooled(periods, np.ones(self.shape))
            if pools.is_rate:
                return pools, None, [pools.cells.sizes.rows.reshape(self.shape)]
        rows, units = yield from both(ask(count_rows(selection)), _unit_counts(self.view))
        rows, *units = (own.reshape(self.shape) for own in (rows, *units))
        size = _pool_size(call)
        last = _pool_ends([own / size for own in units])
        pools = yield from self._pooled(last, rows)
        if pools.is_rate:
            # A rate's evidence is exact however few the rows are.
            return (yield from self._pooled(periods, rows)), None, [rows]
        larger = _pool_ends([rows / LARGE_POOL_ROWS, *(own / (size * LARGE_POOL) for own in units)])
        differs = ((larger != last) & (rows > 0)).any(axis=0)
        large_pools = (yield from self._pooled(larger, rows * differs)) if differs.any() else None
        return pools, large_pools, [rows, *units]

    def _pooled(self, last: Array, rows: Array) -> Plan[Pools]:
        """`last` has the last period of each cell's pool. Only the cells that have `rows` need to be read."""
        selection, shape = self.view.selection, self.shape
        periods, slices = np.indices(shape)
        if ((last != periods) & (rows > 0)).any():
            step = partial(_with_pools, (last * shape[1] + slices).ravel().astype(np.int32), rows.ravel() > 0)
            selection = replace(selection, table=selection.table.map(step), slice=_POOL)
        view = replace(self.view, selection=selection)
        if "rollup" in view.inputs:
            # A pool must not add up a group's totals of several periods.
            groups = apply(_in_period, view["rollup"], Column(CELL), shape)
            view = replace(view, inputs={**view.inputs, "rollup": groups})
        baseline = self.baseline and replace(self.baseline, selection=selection, rival=view)
        cells, lasting = yield from both(
            measure_at_once(self.rows, view, baseline), _reference_share(view, shape)
        )
        cells = cells.compared(self.rows.reading.check.rule)
        defined = np.all([each.estimate.defined for each in (cells.model, cells.reference) if each], axis=0)
        counted = (defined & (cells.sizes.rows > 0)).reshape(shape) & is_whole(shape)
        first = np.full(shape, shape[0] - 1)
        np.minimum.at(first, (last, slices), np.where(rows > 0, periods, first))
        return Pools(cells, counted, first, _units(cells).reshape(shape), _is_rate(cells), lasting)


def _in_period(groups: Array, cells: Array, shape: tuple[int, int]) -> Array:
    return np.asarray(groups.astype(np.int64) * shape[0] + cells // shape[1])


def _with_pools(pools: Array, is_read: Array, frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.filter(is_read.take(frame[CELL].to_numpy()))
    return frame.with_columns(pl.Series(_POOL, pools.take(frame[CELL].to_numpy())))


def _is_rate(cells: Measured) -> bool:
    """Whether the values are shares of unweighted, independent rows. Only those have a binomial variance."""
    influence, known = cells.model.estimate.influence, cells.model.estimate.defined
    if cells.reference or not influence or influence.kind != "count" or cells.model.variance is None:
        return False
    value, trials = cells.model.value[known], _units(cells)[known]
    return (
        influence.selection.weight is None
        and influence.selection.cluster is None
        and np.allclose(cells.model.variance[known] * trials, value * (1 - value))
        and np.allclose(value * trials, np.round(value * trials), rtol=1e-9)
    )


def _units(cells: Measured) -> Array:
    """How many rows, clusters or queries each value rests on; for AUC, those of the rarer class."""
    influence, powers = cells.model.estimate.influence, cells.model.powers
    if influence is None:
        return cells.sizes.rows
    if influence.kind == "unbounded":
        return cells.sizes.rows if powers is None else np.asarray(powers.units.sum(axis=1))
    return np.asarray(
        np.minimum(
            (influence.limits[1] - influence.limits[0]) / (influence.step_down + influence.step_up),
            cells.sizes.rows,
        )
    )


def _unit_counts(view: View) -> Plan[list[Array]]:
    """By cell, what a pool needs enough of: the rows of either class, clusters, queries and totals."""
    selection = view.selection
    roles = {*view.inputs, *(view.classes[view.focus] if view.focus else ())}
    if is_binary(view) and "label" in roles and "query" not in roles:
        tally = yield from ask(Counts(selection, (view["label"],), (2,)))
        counts = list(tally.dense(tally.rows).T)
    else:
        counts = [(yield from ask(count_rows(selection))) / (len(view.classes) if view.exclusive else 1)]
    for group in filter(None, [selection.cluster, *map(view.inputs.get, ("query", "rollup"))]):
        tally = yield from ask(Counts(selection, (group,), (2**31,)))
        counts.append(np.bincount(tally.index[0], minlength=selection.slice_count))
    if "graded" in view.inputs:
        counts.append((yield from ask(count_rows(selection, view["graded"]))))
    return counts


def _pool_size(call: Call) -> float:
    if "reference" in call.reads:
        return DRIFT_ROWS
    tail = min(call["q"], 1 - call["q"]) if call["q"] else 0
    return max(FEWEST_UNITS, TAIL_ROWS / tail if tail else 0)


def _pool_ends(shares: Sequence[Array]) -> Array:
    """For each cell, the last period of its pool.

    Each of `shares` says what part of some need a cell meets. A pool ends once all of them add up to 1.
    """
    counts = np.stack(shares, axis=1)
    periods, held = len(counts), np.zeros(counts.shape[1:])
    is_end = np.broadcast_to(~is_whole(shares[0].shape), shares[0].shape).copy()
    for period in np.flatnonzero(counts[1:-1].any(axis=(1, 2))) + 1:
        held += counts[period]
        is_end[period] = held.min(axis=0) >= 1 - 1e-9
        held[:, is_end[period]] = 0
    # The newest rows, if too few for a pool of their own, join the pool before them.
    whole, slices = is_end[:-1], np.arange(counts.shape[2])
    whole[newest(whole), slices] = False
    whole[newest(counts[:-1].sum(axis=1) > 0), slices] = whole[0] = True
    ends = np.where(is_end, np.arange(periods)[:, None], periods - 1)
    return np.minimum.accumulate(ends[::-1], axis=0)[::-1]


def _reference_share(view: View, shape: tuple[int, int]) -> Plan[Array | None]:
    if view.reference is None:
        return None
    own, other = yield from both(heavy_share(view.selection), heavy_share(view.reference.selection))
    return np.asarray(other / (other + own.reshape(shape)))
