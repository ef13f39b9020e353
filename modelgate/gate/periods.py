"""Measures a watched check period by period, and finds the slices whose feed no longer allows that."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelgate.engine.reducer import Batches, Plan, ask, both
from modelgate.engine.sums import Extremes, count_rows
from modelgate.engine.terms import Column, apply
from modelgate.engine.view import Selection, View
from modelgate.gate import stalls
from modelgate.gate.measure import sizes_of
from modelgate.gate.measured import Measured
from modelgate.gate.period_cells import CELL, TIME, Calendar, Cells, cells_for, is_whole, newest
from modelgate.gate.pools import Pooling, Pools
from modelgate.inference.estimate import Reason
from modelgate.policy.model import Policy
from modelgate.table.table import CheckRows

_STOPPED = "its rows have stopped: the newest is older than the longest usual gap plus one {}"
_DRIED_UP = "its rows go on, but no longer hold what the metric counts, such as positives, grades or samples"
_LOST = "more of the last {}'s rows are missing than max_missing allows"
_UNDATED = (
    "too many missing rows have no time, and may all be from the last {}; "
    "give each row a time, with --labels by keeping the time column in the labels alone"
)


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
        self._tables: dict[Cells, Batches] = {}

    def __call__(self, rows: CheckRows, view: View, baseline: View | None) -> Plan[Measured]:
        """Each slice's newest value, with all its `periods`."""
        check, cells = rows.reading.check, (yield from cells_for(rows, view, self._policy))
        calendar, shape = cells.calendar, (cells.calendar.count, cells.slices)
        if cells not in self._tables:
            self._tables[cells] = view.selection.table.map(cells)

        def by_cell(selection: Selection) -> Selection:
            return replace(selection, table=self._tables[cells], slice=CELL, slice_count=math.prod(shape))

        in_cells = replace(view, selection=by_cell(view.selection))
        beside = both(
            both(
                ask(Extremes(in_cells.selection, Column(TIME))),
                stalls.is_stuck(in_cells, check.rule.call, shape),
            ),
            self._lost_too_many(rows, by_cell, shape),
        )
        (
            ((pools, large_pools, (counts, *units)), sizes),
            ((times, is_stuck), reasons),
        ) = yield from both(
            both(Pooling(rows, in_cells, baseline, shape).measure(), sizes_of(check, view)), beside
        )
        whole = is_whole(shape)
        pooled = pools.cells.sizes.rows.reshape(shape) * whole
        dried_up = [stalls.dried_up(own * whole, counts * whole) for own in units]
        dried_up.append(stalls.dried_up(np.where(pools.counted, pools.units, 0), pooled))
        stopped = stalls.rows_stopped(calendar, counts, *(own.reshape(shape) for own in times))
        reasons += [
            Reason(stopped, _STOPPED.format(check.watch)),
            Reason(pooled.sum(axis=0) == 0, f"it has no rows in a whole {check.watch} yet"),
            Reason(np.sum(dried_up, axis=0) > 0, _DRIED_UP),
        ]
        shown = newest(np.where(pools.counted.any(axis=0), pools.counted, pooled > 0))
        latest = pools.cells.take(shown * cells.slices + np.arange(cells.slices))
        # An undefined recall is usually shown as 0, which here would read as the newest value.
        latest = latest.undefined_by(*reasons).with_estimate(shown=math.nan)
        periods = Periods(calendar, pools, large_pools, is_stuck and not self._policy.allow_constant)
        return replace(latest, sizes=sizes, periods=(periods,))

    def _lost_too_many(
        self, rows: CheckRows, by_cell: Callable[[Selection], Selection], shape: tuple[int, int]
    ) -> Plan[list[Reason]]:
        """Holds the newest period to `max_missing`. A lost row may have no slice, or no time."""
        if not (budget := self._policy.max_missing):
            return []
        used, period = by_cell(rows.model.selection), rows.reading.check.watch
        selections = [*(rows.missing or [rows.model.selection]), *(rows.placing or ())]
        undated, *found = yield [
            count_rows(Selection(used.table), apply(np.isnan, Column(TIME))),
            *(count_rows(by_cell(each)) for each in selections),
        ]
        counts = [own.reshape(shape) * is_whole(shape) for own in found]
        lost, wanted = counts[:2] if rows.missing else (0 * counts[0], counts[0])
        too_many = stalls.lost_too_many(lost, wanted, budget)
        if rows.placing:
            selected, placed = counts[-2:]
            unplaced = selected - placed
            all_lost, all_wanted = ((own + unplaced).sum(axis=1, keepdims=True) for own in (lost, wanted))
            too_many |= stalls.lost_too_many(all_lost, all_wanted, budget)
        return [
            Reason(too_many, _LOST.format(period)),
            Reason(stalls.lost_too_many(lost, wanted, budget, undated[0]), _UNDATED.format(period)),
        ]
