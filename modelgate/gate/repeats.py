"""Wider intervals for the roles `fold` and `seed`, whose rows say less than as many fresh ones would."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from modelgate.engine.reducer import Plan
from modelgate.engine.sums import count_rows
from modelgate.engine.terms import Array
from modelgate.engine.view import View
from modelgate.inference.distributions import normal_quantile, t_quantile
from modelgate.inference.estimate import Doubt
from modelgate.inference.interval import Interval
from modelgate.inference.units import typical_weight
from modelgate.metrics.definition import Call
from modelgate.table.table import CheckRows

# The folds' models share most of their training rows, which the rows' own variance does not show.
FOLD_FACTOR = 2
_CELL = "\x1fseed and slice"


def clustered_by_id(rows: CheckRows, view: View) -> View:
    """The copies of one row under several seeds are a cluster."""
    if rows.reading.fold or view.selection.cluster or not {"id", "seed"} <= rows.numbered.keys():
        return view
    ids = rows.numbered["id"]
    return replace(view, selection=replace(view.selection, cluster=ids.term, cluster_count=ids.count))


def variance_factor(rows: CheckRows, view: View) -> Plan[float]:
    """What to multiply the variance by. Unless clusters do so, it makes the copies of a row count as one."""
    factor, numbered = FOLD_FACTOR if rows.reading.fold else 1, rows.numbered
    if view.selection.cluster:
        return factor
    if ids := numbered.get("id"):
        copies = replace(rows.unsliced, weight=None, cluster=ids.term, cluster_count=ids.count)
        return factor * max(float((yield from typical_weight(copies))[0, 0]), 1)
    return factor * (numbered["seed"].count if "seed" in numbered else 1)


def seed_values(rows: CheckRows, view: View, call: Call) -> Plan[Array]:
    """By seed and slice. A value is masked where its seed has no rows, and NaN where it is undefined."""
    seeds, own = rows.numbered["seed"], view.selection
    table = own.table.map(partial(_with_cells, seeds.term.key, own.slice, own.slice_count))
    cells = replace(own, table=table, slice=_CELL, slice_count=seeds.count * own.slice_count)
    estimate = yield from call.metric.measure(replace(view, selection=cells, rival=None, paired=False), call)
    (sizes,) = yield [count_rows(cells)]
    values = np.ma.array(np.where(estimate.defined, estimate.value, np.nan), mask=sizes == 0)
    return values.reshape(seeds.count, -1)


def _with_cells(seed: str, slice: str | None, slices: int, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns((pl.col(seed) * slices + (pl.col(slice) if slice else 0)).alias(_CELL))


def widened(interval: Interval, factor: float) -> Interval:
    """The interval as it would be on `factor` times fewer rows."""
    if factor == 1 or interval.ends is None:
        return interval

    def ends(tail: float) -> tuple[Array, Array]:
        return interval.at(max(math.erfc(normal_quantile(tail) * math.sqrt(factor / 2)) / 2, 1e-300))

    return replace(
        interval, ends=ends, variance=None if interval.variance is None else interval.variance * factor
    )


def over_seeds(interval: Interval, values: Any, limits: tuple[float, float]) -> Interval:
    """The mean of the seeds' values. Its interval adds their spread to the noise of the rows."""
    count, plain = values.count(axis=0), values.filled(0.0)
    mean = plain.sum(axis=0) / count
    squares = np.where(np.ma.getmaskarray(values), 0.0, (plain - mean) ** 2).sum(axis=0)
    spread = np.where(count > 1, squares / (count - 1) / count, 0.0)
    estimate = replace(interval.estimate, value=mean).unless(np.isnan(mean), "it is undefined for some seed")
    if interval.ends is None:
        return Interval(estimate)

    def ends(tail: float) -> tuple[Array, Array]:
        between = t_quantile(tail, count - 1) * np.sqrt(spread)
        down, up = (np.hypot(end - interval.value, between) for end in interval.at(tail))
        return np.maximum(mean - down, limits[0]), np.minimum(mean + up, limits[1])

    estimate = estimate.doubting(Doubt(count < 2, "one seed says nothing about the next"))
    return Interval(estimate, ends, None if interval.variance is None else interval.variance + spread)
