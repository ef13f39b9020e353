"""Puts each row of a watched check in a cell, which is one period of one slice.

Arrays over the cells have a row for each period and a column for each slice.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from modelgate.engine.grouped import Members
from modelgate.engine.reducer import Plan, ask
from modelgate.engine.terms import Array, Column, Term
from modelgate.engine.view import View
from modelgate.errors import BadData, DataError
from modelgate.metrics.means import groups_of, whole_group
from modelgate.policy.model import Check, Policy, WatchPeriod
from modelgate.table.table import CheckRows

MOST_CELLS = 5_000_000
# If most queries span more periods than this, each must be many rankings under one name.
LONGEST_QUERY = 7
# The most seconds that a period has.
SECONDS = {"hour": 3600, "day": 86400, "week": 7 * 86400, "month": 31 * 86400}
# 1970 began on a Thursday, and weeks begin on a Monday.
_FIRST_MONDAY = 4 * 86400
# The columns of each row's cell, and of the time that put it there.
CELL, TIME = "\x1fcell", "\x1ftime of cell"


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
            edges = np.arange(ends[0], ends[1] + np.timedelta64(1, "M")).astype("datetime64[s]").astype(float)
        else:
            length = SECONDS[period]
            edges = np.arange(first - (first - _FIRST_MONDAY) % length, due + length, length)
        return cls(period, tuple(edges[(first <= edges) & (edges <= due)].tolist()) or (due,), due)

    @property
    def count(self) -> int:
        return len(self.edges) + 1

    def numbers(self, times: Array) -> Any:
        if self.period == "month":
            return np.searchsorted(self.edges, np.fmax(times, -np.inf), "right")
        # Dividing is several times quicker than searching.
        numbers = (times - self.edges[0]) / SECONDS[self.period] + 1
        return np.fmin(np.fmax(numbers, 0), self.count - 1).astype(np.int32)

    def name(self, number: int) -> str:
        """As a time, such as 2026-04-07."""
        start = datetime.fromtimestamp(self.edges[max(number, 1) - 1], UTC)
        return start.strftime("%Y-%m-%dT%H:%MZ" if self.period == "hour" else "%Y-%m-%d")


class _QueryTimes(NamedTuple):
    key: str
    # Each query's time, or NaN if its rows keep their own. Bytes are used, since an array is not hashable.
    times: bytes


def _query_times(check: Check, view: View, query: Term, time: str) -> Plan[_QueryTimes]:
    """A query, or a prompt with its samples, is as old as its newest row, and lies in that period whole.

    But a prompt that is asked again in later periods has a value in each.
    """
    assert check.watch
    assert isinstance(query, Column)
    unsliced = replace(view.selection, slice=None, slice_count=1)
    timed = replace(view, selection=unsliced, inputs={"query": query, "time": Column(time)})
    groups = yield from ask(groups_of(timed, "query", ["time"]))
    keys, earliest, latest = (np.concatenate(part) for part in zip(*groups.map(_spans), strict=True))
    spans, is_ranking = (latest - earliest) / SECONDS[check.watch], "query" in check.rule.call.reads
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
class Cells:
    """The step that adds the columns CELL and TIME to a batch."""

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
        slices = frame[self.slice].to_numpy() if self.slice else 0
        cells = self.calendar.numbers(times) * self.slices + slices
        return frame.with_columns(pl.Series(CELL, cells), pl.Series(TIME, times))


def cells_for(rows: CheckRows, view: View, policy: Policy) -> Plan[Cells]:
    check, time, selection = rows.reading.check, rows.reading.time, view.selection
    assert check.watch
    assert check.last
    assert time
    delay = policy.label_delay if rows.reading.scope.waits else None
    due = view.now - (delay.total_seconds() if delay else 0)
    calendar = Calendar.of(check.watch, due - check.last.total_seconds(), due)
    if (count := calendar.count * selection.slice_count) > MOST_CELLS:
        problem = f"watching {check.rule.text} takes {count:,} values, one for each slice and {check.watch}"
        hint = f"At most {MOST_CELLS:,} fit. Use fewer slices, a longer period or a shorter `last`."
        raise BadData(DataError(problem, hint=hint))
    group = whole_group(view, check.rule.call)
    by_query = (yield from _query_times(check, view, group, time.key)) if group else None
    return Cells(calendar, time.key, selection.slice, selection.slice_count, by_query)


def is_whole(shape: tuple[int, ...]) -> Array:
    """Which periods are whole: all but the first and the last."""
    return np.pad(np.full((shape[0] - 2, 1), True), ((1, 1), (0, 0)))


def newest(cells: Array) -> Array:
    """Each slice's last period among these cells, or 0."""
    return np.asarray((cells * np.arange(len(cells))[:, None]).max(axis=0))
