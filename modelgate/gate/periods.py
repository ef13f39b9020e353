"""Measures a watched check in each period, or in pools of periods where one holds too little."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from modelgate.engine.counts import Counts
from modelgate.engine.grouped import Members
from modelgate.engine.reducer import Batches, Need, Plan, ask, both, together
from modelgate.engine.sums import Extremes, count_rows
from modelgate.engine.terms import Array, Column, Term, apply
from modelgate.engine.view import Selection, View
from modelgate.errors import BadData, DataError
from modelgate.gate.losses import exceeds
from modelgate.gate.measure import Measured, measure_at_once, sizes_of
from modelgate.inference.estimate import Reason
from modelgate.inference.interval import FEWEST_UNITS
from modelgate.inference.units import heavy_share
from modelgate.metrics.classes import is_binary
from modelgate.metrics.confusion_matrix import binary_cells
from modelgate.metrics.definition import Call
from modelgate.metrics.means import groups_of, whole_group
from modelgate.metrics.proxy import with_known_label
from modelgate.policy.model import Check, Policy, WatchPeriod
from modelgate.table.table import CheckRows

MOST_CELLS = 5_000_000
# This is asked anew in each period, so a silence or a loss of rows must be this unlikely to count.
BY_CHANCE = 1e-6
# Noise inflates the drift of a small sample, and the interval that allows for it would hide real drift.
DRIFT_ROWS = 400
# A quantile's pool is large enough to expect this many rows beyond the quantile.
TAIL_ROWS = 5
# Small pools hide a small miss. Larger ones are watched too, with so many times the units and so many rows.
LARGE_POOL, LARGE_POOL_ROWS = 5, 400
# If most queries span more periods than this, each is many rankings under one name.
LONGEST_QUERY = 7
# The most seconds that a period has.
_SECONDS = {"hour": 3600, "day": 86400, "week": 7 * 86400, "month": 31 * 86400}
# 1970 began on a Thursday, and weeks begin on a Monday.
_FIRST_MONDAY = 4 * 86400
_STOPPED = "its rows have stopped: the newest is older than the longest earlier gap plus one {}"
_DRIED_UP = "its rows go on, but no longer hold what the metric counts, such as positives, grades or samples"
_LOST = "more of the last {}'s rows are missing than max_missing allows"
_CELL, _TIME, _POOL = "\x1fcell", "\x1ftime of cell", "\x1fpool"


@dataclass(frozen=True)
class Calendar:
    """Periods are numbered from 1. Number 0 and the last hold the rows on either side of the whole ones."""

    period: WatchPeriod
    # The start of each whole period, and then the end of the last, in seconds.
    edges: tuple[float, ...]
    # Rows are due up to here.
    due: float

    @classmethod
    def of(cls, period: WatchPeriod, first: float, due: float) -> Calendar:
        if period == "month":
            ends = np.array([first, due]).astype("datetime64[s]").astype("datetime64[M]")
            edges = np.arange(ends[0], ends[1] + 1).astype("datetime64[s]").astype(float)
        else:
            length = _SECONDS[period]
            edges = np.arange(first - (first - _FIRST_MONDAY) % length, due + length, length)
        return cls(period, tuple(edges[(first <= edges) & (edges <= due)].tolist()) or (due,), due)

    @property
    def count(self) -> int:
        return len(self.edges) + 1

    def numbers(self, times: Array) -> Any:
        if self.period == "month":
            return np.searchsorted(self.edges, np.fmax(times, -np.inf), "right")
        # Dividing is several times quicker than searching.
        numbers = (times - self.edges[0]) / _SECONDS[self.period] + 1
        return np.fmin(np.fmax(numbers, 0), self.count - 1).astype(np.int32)

    def name(self, number: int) -> str:
        """As a time, such as 2026-04-07."""
        start = datetime.fromtimestamp(self.edges[max(number, 1) - 1], UTC)
        return start.strftime("%Y-%m-%dT%H:%MZ" if self.period == "hour" else "%Y-%m-%d")


class Pools(NamedTuple):
    """A check's values. Each array is by period and slice, and a pool is in the cell of its last period."""

    cells: Measured
    # The cells of whole periods that have a value.
    counted: Array
    # The first period of each cell's pool.
    first: Array
    units: Array
    # Whether the values are shares of `units` independent rows.
    is_rate: bool
    # For drift: the share of each value's variance that comes from the reference, and so never averages out.
    lasting: Array | None


class Periods(NamedTuple):
    calendar: Calendar
    pools: Pools
    # Only for the slices in which they differ from `pools`.
    large_pools: Pools | None
    # Whether the model has come to give every row the same decision.
    is_stuck: bool


class ByPeriod:
    """Measures the watches of one table. Those with the same periods and slices share their passes."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._tables: dict[_Cells, Batches] = {}

    def __call__(self, rows: CheckRows, view: View, baseline: View | None) -> Plan[Measured]:
        """Each slice's newest value, with all its `periods`."""
        check, grid = rows.reading.check, (yield from self._grid(rows, view))
        calendar, shape = grid.calendar, (grid.calendar.count, grid.slices)
        if grid not in self._tables:
            self._tables[grid] = view.selection.table.map(grid)

        def recut(selection: Selection) -> Selection:
            return replace(selection, table=self._tables[grid], slice=_CELL, slice_count=math.prod(shape))

        selection = recut(view.selection)
        needs: list[Need] = [
            Extremes(selection, Column(_TIME)),
            *(count_rows(recut(each)) for each in rows.missing or ()),
        ]
        pooling = _Pooling(rows, replace(view, selection=selection), baseline, shape)
        ((pools, large_pools, counts), sizes), ((times, *missing), is_stuck) = yield from both(
            both(pooling.all(), sizes_of(check, view)),
            both(together(map(ask, needs)), _is_stuck(pooling.view, check.rule.call, shape)),
        )
        by_period, is_whole = counts[0], _is_whole(shape)
        by_cell = pools.cells.sizes.rows.reshape(shape) * is_whole
        dried_up = [_dried_up(own * is_whole, by_period * is_whole) for own in counts[1:]]
        dried_up.append(_dried_up(np.where(pools.counted, pools.units, 0), by_cell))
        stopped = _stopped(calendar, by_period, *(own.reshape(shape) for own in times))
        reasons = [
            *(self._lost(check, *(own.reshape(shape) * is_whole for own in missing)) if missing else ()),
            Reason(stopped, _STOPPED.format(check.watch)),
            Reason(by_cell.sum(axis=0) == 0, f"it has no rows in a whole {check.watch} yet"),
            Reason(np.sum(dried_up, axis=0) > 0, _DRIED_UP),
        ]
        shown = newest(np.where(pools.counted.any(axis=0), pools.counted, by_cell > 0))
        latest = pools.cells.take(shown * grid.slices + np.arange(grid.slices))
        undefined = (*reasons, *latest.model.estimate.undefined)
        # An undefined recall is usually shown as 0, which here would read as the newest value.
        estimate = replace(latest.model.estimate, undefined=undefined, shown=math.nan)
        periods = (Periods(calendar, pools, large_pools, is_stuck and not self._policy.allow_constant),)
        return replace(latest, sizes=sizes, model=replace(latest.model, estimate=estimate), periods=periods)

    def _lost(self, check: Check, lost: Array, wanted: Array) -> list[Reason]:
        """A year's budget of missing rows would hide weeks in which most labels never came."""
        last = newest(wanted > 0), np.arange(wanted.shape[1])
        too_many = exceeds(lost[last], wanted[last], self._policy.max_missing, BY_CHANCE)
        return [Reason(too_many, _LOST.format(check.watch))]

    def _grid(self, rows: CheckRows, view: View) -> Plan[_Cells]:
        check, time, selection = rows.reading.check, rows.reading.time, view.selection
        assert check.watch
        assert check.last
        assert time
        delay = self._policy.label_delay if rows.reading.scope.waits else None
        due = view.now - (delay.total_seconds() if delay else 0)
        calendar = Calendar.of(check.watch, due - check.last.total_seconds(), due)
        _require_room(check, calendar.count * selection.slice_count)
        group = whole_group(view, check.rule.call)
        by_query = (yield from _query_times(check, view, group, time.key)) if group else None
        return _Cells(calendar, time.key, selection.slice, selection.slice_count, by_query)


def _require_room(check: Check, cells: int) -> None:
    if cells > MOST_CELLS:
        problem = f"watching {check.rule.text} takes {cells:,} values, one for each slice and {check.watch}"
        hint = f"At most {MOST_CELLS:,} fit. Use fewer slices, a longer period or a shorter `last`."
        raise BadData(DataError(problem, hint=hint))


class _QueryTimes(NamedTuple):
    key: str
    # NaN where rows keep their own times. As bytes, so that equal times are equal keys.
    times: bytes


def _query_times(check: Check, view: View, query: Term, time: str) -> Plan[_QueryTimes]:
    """A query, or a prompt with its samples, is as old as its newest row, and lies in that period whole.

    But a prompt that is asked again in later periods has a value in each.
    """
    assert check.watch
    assert isinstance(query, Column)
    whole = replace(view.selection, slice=None, slice_count=1)
    groups = yield from ask(
        groups_of(
            replace(view, selection=whole, inputs={"query": query, "time": Column(time)}), "query", ["time"]
        )
    )
    keys, earliest, latest = (np.concatenate(part) for part in zip(*groups.map(_spans), strict=True))
    spans, is_ranking = (latest - earliest) / _SECONDS[check.watch], "query" in check.rule.call.reads
    if is_ranking and 2 * np.count_nonzero(spans > LONGEST_QUERY) > len(spans):
        problem = f"most queries span over {LONGEST_QUERY} {check.watch}s, so a watch cannot date them"
        hint = f"Map `query` to what identifies one ranking: a request, or a user and a {check.watch}."
        raise BadData(DataError(problem, hint=hint))
    times = np.full(keys.max(initial=0) + 2, np.nan)
    times[keys] = np.where(is_ranking | (spans < 1), latest, np.nan)
    return _QueryTimes(query.key, times.tobytes())


def _spans(members: Members) -> tuple[Array, ...]:
    return members.keys, *(end.reduceat(members["time"], members.starts) for end in (np.fmin, np.fmax))


@dataclass(frozen=True)
class _Cells:
    """The step that gives each row its cell."""

    calendar: Calendar
    time: str
    slice: str | None
    slices: int
    by_query: _QueryTimes | None

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        times = frame[self.time].to_numpy()
        if self.by_query:
            shared = np.frombuffer(self.by_query.times).take(frame[self.by_query.key].to_numpy(), mode="clip")
            times = np.where(np.isnan(shared), times, shared)
        # The period leads, so that cell i is in slice i % slices, which is how drift finds its reference.
        cells = self.calendar.numbers(times) * self.slices + (
            frame[self.slice].to_numpy() if self.slice else 0
        )
        return frame.with_columns(pl.Series(_CELL, cells), pl.Series(_TIME, times))


class _Pooling(NamedTuple):
    rows: CheckRows
    # Its slices are the cells.
    view: View
    baseline: View | None
    shape: tuple[int, int]

    def all(self) -> Plan[tuple[Pools, Pools | None, list[Array]]]:
        """The pools; the large ones; and each cell's rows, and then its units of each kind."""
        selection, periods = self.view.selection, np.indices(self.shape)[0]
        call = self.rows.reading.check.rule.call
        if "decision" in call.reads and not (selection.weight or selection.cluster or self.baseline):
            # This is most likely a rate, which needs no pass to count its units.
            pools = yield from self._measure(periods, np.ones(self.shape))
            if pools.is_rate:
                return pools, None, [pools.cells.sizes.rows.reshape(self.shape)]
        rows, units = yield from both(ask(count_rows(selection)), _unit_counts(self.view))
        rows, *units = (own.reshape(self.shape) for own in (rows, *units))
        size = _pool_size(call)
        last = _pools([own / size for own in units])
        pools = yield from self._measure(last, rows)
        if pools.is_rate:
            # A rate's evidence is exact however few the rows are.
            return (yield from self._measure(periods, rows)), None, [rows]
        larger = _pools([rows / LARGE_POOL_ROWS, *(own / (size * LARGE_POOL) for own in units)])
        differs = ((larger != last) & (rows > 0)).any(axis=0)
        large_pools = (yield from self._measure(larger, rows * differs)) if differs.any() else None
        return pools, large_pools, [rows, *units]

    def _measure(self, last: Array, rows: Array) -> Plan[Pools]:
        """`last` has the last period of each cell's pool. Only the cells that have `rows` need to be read."""
        selection, shape = self.view.selection, self.shape
        periods, slices = np.indices(shape)
        if ((last != periods) & (rows > 0)).any():
            step = partial(_with_pools, (last * shape[1] + slices).ravel().astype(np.int32), rows.ravel() > 0)
            selection = replace(selection, table=selection.table.map(step), slice=_POOL)
        view = replace(self.view, selection=selection)
        if "rollup" in view.inputs:
            # A pool must not add up a group's totals of several periods.
            groups = apply(_in_period, view["rollup"], Column(_CELL), shape)
            view = replace(view, inputs={**view.inputs, "rollup": groups})
        baseline = self.baseline and replace(self.baseline, selection=selection, rival=view)
        cells, lasting = yield from both(
            measure_at_once(self.rows, view, baseline), _reference_share(view, shape)
        )
        cells = cells.compared(self.rows.reading.check.rule)
        defined = np.all([each.estimate.defined for each in (cells.model, cells.reference) if each], axis=0)
        counted = (defined & (cells.sizes.rows > 0)).reshape(shape) & _is_whole(shape)
        first = np.full(shape, shape[0] - 1)
        np.minimum.at(first, (last, slices), np.where(rows > 0, periods, first))
        return Pools(cells, counted, first, _units(cells).reshape(shape), _is_rate(cells), lasting)


def _is_whole(shape: tuple[int, ...]) -> Array:
    return np.pad(np.full((shape[0] - 2, 1), True), ((1, 1), (0, 0)))


def _in_period(groups: Array, cells: Array, shape: tuple[int, int]) -> Array:
    return np.asarray(groups.astype(np.int64) * shape[0] + cells // shape[1])


def _with_pools(pools: Array, is_read: Array, frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.filter(is_read.take(frame[_CELL].to_numpy()))
    return frame.with_columns(pl.Series(_POOL, pools.take(frame[_CELL].to_numpy())))


def _is_rate(cells: Measured) -> bool:
    """A share of plain rows is the one value whose variance is Bernoulli's, in steps of one row."""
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


def _pools(shares: Sequence[Array]) -> Array:
    """For each cell, the last period of its pool. `shares` has its part of each thing that a pool needs."""
    counts = np.stack(shares, axis=1)
    periods, held = len(counts), np.zeros(counts.shape[1:])
    is_end = np.broadcast_to(~_is_whole(shares[0].shape), shares[0].shape).copy()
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


def newest(cells: Array) -> Array:
    """Each slice's last period among these cells, or 0."""
    return np.asarray((cells * np.arange(len(cells))[:, None]).max(axis=0))


def _stopped(calendar: Calendar, rows: Array, oldest: Array, youngest: Array) -> Array:
    """Rows have stopped if the newest is older than the longest earlier gap and one more period."""
    length = _SECONDS[calendar.period]

    def has_stopped(oldest: Array, youngest: Array) -> Array:
        before = np.maximum.accumulate(youngest, axis=0)
        gaps = oldest[1:] - before[:-1]
        longest = np.where(np.isfinite(gaps), gaps, 0).max(axis=0)
        return np.asarray(np.isfinite(before[-1]) & (calendar.due - before[-1] > longest + length))

    # A small slice has long gaps by chance, so it must also have missed rows while the others got theirs.
    others_went_on = _dried_up(rows, rows.sum(axis=1, keepdims=True) * (rows.cumsum(axis=0) > 0))
    whole = has_stopped(oldest.min(axis=1, keepdims=True), youngest.max(axis=1, keepdims=True))
    return np.asarray(whole | (has_stopped(oldest, youngest) & others_went_on))


def _is_stuck(view: View, call: Call, shape: tuple[int, int]) -> Plan[bool]:
    """Whether one of two decisions is no longer made in any slice, though the truth still calls for it."""
    if view.classes or not call.reads.keys() >= {"label", "decision"} or call.metric.compares:
        return False
    rows, *_ = yield from binary_cells(with_known_label(view))
    tn, fp, fn, tp = rows.reshape(4, *shape).sum(axis=2, keepdims=True) * _is_whole(shape)
    return any(_dried_up(made, made + missed).item() for made, missed in ((tp + fp, fn), (tn + fn, fp)))


def _dried_up(units: Array, rows: Array) -> Array:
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
