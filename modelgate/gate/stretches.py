"""Errors that come in runs. An interval is widened if stretches of time differ more than its rows explain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from modelgate.engine.grouped import Grouped, Members
from modelgate.engine.reducer import Plan, ask
from modelgate.engine.rows import Batch
from modelgate.engine.sums import Moments
from modelgate.engine.terms import Array, Cell, Column, Term, apply, lookup
from modelgate.engine.view import Selection, View
from modelgate.inference.distributions import normal_quantile, t_quantile
from modelgate.inference.interval import Interval, with_interval
from modelgate.metrics.definition import Call
from modelgate.metrics.means import whole_group
from modelgate.metrics.quantiles import quantiles
from modelgate.metrics.scores import auc

STRETCHES = 20
# Fewer stretches say too little about their own spread.
FEWEST_STRETCHES = 5
_SLICE = "\x1fslice and stretch"


def allow_for_runs(interval: Interval, view: View, call: Call, time: Term) -> Plan[Interval]:
    """The wider of this interval and one that takes the stretches for clusters."""
    # The interval whose growth is measured.
    guide = interval
    if interval.estimate.influence is None:
        if "score" not in call.reads:
            return (yield from _from_values(interval, view, call, time))
        # One stretch has too few rows to choose a threshold from. Runs widen these as much as they do AUC.
        guide = yield from with_interval((yield from auc(view, call)))
    influence, usual = guide.estimate.influence, guide.variance
    assert influence is not None
    assert usual is not None
    selection = influence.selection
    if group := whole_group(view, call):
        selection = yield from _with_group_times(view, group, time, selection)
        time = Column("time")
    stretch = yield from _stretch(selection, time)
    clustered = replace(selection, cluster=stretch, cluster_count=STRETCHES)
    powers = yield from ask(Moments(clustered, influence.gradient()))
    count = powers.units[:, 0]
    variance = _if_enough(count, powers.squares[:, 0] * count / (count - 1))
    # Where every row is alike, both variances are rounding errors, and their ratio means nothing.
    one_unit = influence.step_down + influence.step_up
    ratio = np.where(usual > (1e-6 * one_unit) ** 2, variance / usual, 0.0)

    def ends(tail: float) -> tuple[Array, Array]:
        # The room for one more extreme row grows too, since such rows come in runs as well.
        growth = np.sqrt(ratio) * t_quantile(tail, count - 1) / normal_quantile(tail)
        reach = [growth * abs(end - interval.value) for end in interval.at(tail)]
        return _at_least(interval, tail, reach, influence.limits if guide is interval else call.metric.limits)

    return replace(interval, ends=ends, variance=np.fmax(usual, variance) if guide is interval else None)


def _from_values(interval: Interval, view: View, call: Call, time: Term) -> Plan[Interval]:
    """A quantile has no influence, so it is measured in each stretch alone."""
    selection = view.selection
    cell = Cell(((yield from _stretch(selection, time)),), (STRETCHES,))
    # The step may be sent to other processes, which must not be sent the table with it.
    step = partial(_with_cells, cell, selection.keep, selection.slice, selection.slice_count)
    apart = replace(
        selection,
        table=selection.table.map(step),
        slice=_SLICE,
        slice_count=selection.slice_count * STRETCHES,
    )
    estimate = yield from call.metric.measure(replace(view, selection=apart), call)
    values = np.ma.array(estimate.value, mask=~estimate.defined).reshape(-1, STRETCHES)
    count = values.count(axis=1)
    error = np.sqrt(_if_enough(count, (values.var(axis=1, ddof=1) / count).filled(0.0)))

    def ends(tail: float) -> tuple[Array, Array]:
        return _at_least(interval, tail, [t_quantile(tail, count - 1) * error] * 2, call.metric.limits)

    return replace(interval, ends=ends)


def _with_cells(
    cell: Term, keep: str | None, slice: str | None, count: int, frame: pl.DataFrame
) -> pl.DataFrame:
    rows = Batch(frame).rows(Selection(None, keep, slice, count))  # type: ignore[arg-type]
    cells = np.zeros(frame.height, np.int64)
    cells[rows.position] = rows.array(cell)
    return frame.with_columns(pl.Series(_SLICE, cells))


def _stretch(selection: Selection, time: Term) -> Plan[Term]:
    """Each row's stretch. A slice's stretches are about equal in rows, and rows with no time are first."""
    at = yield from quantiles(replace(selection.unclustered, weight=None), time)
    return apply(_edges_passed, time, *map(lookup, at(list(np.arange(1, STRETCHES) / STRETCHES))))


def _edges_passed(time: Array, *edges: Any) -> Array:
    return sum((time > edge for edge in edges), start=np.zeros(len(time), np.int8))


def _with_group_times(view: View, group: Term, time: Term, each: Selection) -> Plan[Selection]:
    """Adds to `each`, which has a row for each query or cluster, the time of that group's newest row."""
    groups = yield from ask(Grouped(view.selection, group, (("time", time),)))
    times = pl.concat(groups.map(_newest))
    table = each.table.map(lambda frame: frame.join(times, "group", "left", maintain_order="left"))
    return replace(each, table=table)


def _newest(members: Members) -> pl.DataFrame:
    return pl.DataFrame({"group": members.keys, "time": np.fmax.reduceat(members["time"], members.starts)})


def _if_enough(count: Array, variance: Array) -> Array:
    return np.where(count >= FEWEST_STRETCHES, variance, 0.0)


def _at_least(
    interval: Interval, tail: float, reach: Sequence[Array], limits: tuple[Any, Any]
) -> tuple[Array, Array]:
    low, high = interval.at(tail)
    down, up = (np.nan_to_num(own, posinf=np.inf) for own in reach)
    return (
        np.minimum(low, np.maximum(interval.value - down, limits[0])),
        np.maximum(high, np.minimum(interval.value + up, limits[1])),
    )
