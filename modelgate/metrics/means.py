"""Estimates that are one sum over another: means, ratios and proportions, of rows or of groups."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from modelgate.engine.counts import Counts
from modelgate.engine.grouped import Grouped, Members
from modelgate.engine.reducer import Plan, ask, both
from modelgate.engine.spread import CentralMoments, MeanGradient
from modelgate.engine.sums import Sum
from modelgate.engine.terms import Array, Column, Stored, Term, apply, lookup
from modelgate.engine.view import Selection, View
from modelgate.inference.estimate import Estimate, Influence, Reason
from modelgate.inference.units import heavy_share
from modelgate.metrics.definition import LOSS, RATE, Call

if TYPE_CHECKING:
    import polars as pl

Measure = Callable[[View, Call], Plan[Estimate]]
NO_ROWS = "there are no rows"
# With more slices, one is nearly always so small that its interval needs a second pass anyway.
MOST_SLICES_IN_ONE_PASS = 100
_PLURALS = {"query": "queries", "series": "series", "cluster": "clusters"}


def ratio(
    selection: Selection,
    top: Term,
    bottom: Term | None,
    limits: tuple[float, float] = LOSS,
    why: str = NO_ROWS,
) -> Plan[Estimate]:
    """Σ weight × top over Σ weight × bottom. `why` explains a zero denominator."""
    central = None
    is_plain = bottom is None and selection.weight is None and selection.cluster is None
    if is_plain and not selection.values_only and selection.slice_count <= MOST_SLICES_IN_ONE_PASS:
        central = yield from ask(CentralMoments(selection, top))
        above, below = central.total, central.rows
    else:
        above, below = yield [Sum(selection, top), Sum(selection, bottom)]
    # A sum that overflowed must not make the ratio a perfect 0.
    value = np.where(np.isfinite(below), above / below, np.nan)

    def gradient() -> Term:
        term = apply(_excess, top, 1.0 if bottom is None else bottom, lookup(value), lookup(1 / below))
        return MeanGradient(term, selection, central) if central else term

    influence = Influence(selection, gradient, 0.0, 0.0, limits, "unbounded")
    return Estimate(value, (Reason(below == 0, why),), influence)


def _excess(top: Any, bottom: Any, value: Any, scale: Any) -> Any:
    excess = top - value * bottom
    excess *= scale
    return excess


def mean(selection: Selection, term: Term, limits: tuple[float, float] = LOSS) -> Plan[Estimate]:
    """The weighted mean of a term that lies within `limits`."""
    if not math.isfinite(limits[1] - limits[0]):
        return (yield from ratio(selection, term, None, limits))
    estimate, share = yield from both(ratio(selection, term, None, limits), heavy_share(selection))
    assert estimate.influence is not None
    down, up = (estimate.value - limits[0]) * share, (limits[1] - estimate.value) * share
    return replace(
        estimate, influence=replace(estimate.influence, step_down=down, step_up=up, kind="bounded")
    )


def mean_value(selection: Selection, term: Term) -> Plan[Array]:
    """The weighted mean alone, with nothing to build an interval from."""
    sums: Sequence[Array] = yield [Sum(selection, term), Sum(selection)]
    return sums[0] / sums[1]


def proportion(selection: Selection, flag: Term) -> Plan[Estimate]:
    """The weighted share of rows where `flag` is true."""
    tally, share = yield from both(ask(Counts(selection, (flag,), (2,))), heavy_share(selection))
    weight, squares = tally.dense(tally.weight), tally.dense(tally.squares)
    total = weight.sum(axis=1)
    value = weight[:, 1] / total
    gradients = (np.arange(2) - value[:, None]) / total[:, None]

    def variance() -> Any:
        return (gradients**2 * squares).sum(axis=1)

    steps = (value * share, (1 - value) * share)
    return Estimate(
        value,
        influence=Influence(selection, lambda: lookup(gradients, flag), *steps, RATE, "count", variance),
    )


def per_row(function: Callable[..., Any], view: View, call: Call) -> Term:
    """`function` of the inputs that the metric reads, and then of its own numeric arguments."""
    numbers = [call[argument.name] for argument in call.metric.arguments if argument.kind == "number"]
    return apply(function, *(view[role] for role in call.reads), *numbers)


def mean_of(loss: Callable[..., Any]) -> Measure:
    return lambda view, call: mean(view.selection, per_row(loss, view, call), call.metric.limits)


def share_of(condition: Callable[..., Any]) -> Measure:
    return lambda view, call: proportion(view.selection, per_row(condition, view, call))


def whole_group(view: View, call: Call) -> Term | None:
    """Each row's query or cluster, if the metric is a mean over whole ones, which a time must not split."""
    if "query" in call.reads:
        return view["query"]
    return view.selection.cluster if call.reads.keys() >= {"passed", "cluster"} else None


def groups_of(view: View, key: str, roles: Sequence[str]) -> Grouped:
    return Grouped(view.selection, view[key], tuple((role, view[role]) for role in roles))


def mean_over_groups(
    view: View,
    key: str,
    roles: Sequence[str],
    statistic: Callable[[Members], Mapping[str, Array]],
    limits: tuple[float, float],
) -> Plan[tuple[Estimate, pl.DataFrame]]:
    """The mean of a value that each query, series or cluster has. The group is the unit of the interval.

    `statistic` gives each group's "value" and whether it "counts". These and any other columns that it
    gives are returned too, as a frame.
    """
    import polars as pl

    from modelgate.engine.local import LocalBatches

    selection = view.selection

    def describe(members: Members) -> pl.DataFrame:
        columns = {"group": members.keys, "slice": members.keys % selection.slice_count, **statistic(members)}
        if selection.weight is not None:
            columns["weight"] = members.sum(members["weight"]) / members.lengths
        if selection.cluster is not None:
            columns["cluster"] = np.minimum.reduceat(members["cluster"], members.starts)
            columns["split"] = np.maximum.reduceat(members["cluster"], members.starts) != columns["cluster"]
        return pl.DataFrame(columns)

    groups = yield from ask(groups_of(view, key, roles))
    # Sorted, so that two models' groups line up.
    each = pl.concat(groups.map(describe)).sort("group")
    counted = each.filter("counts")
    weightless = 0 if selection.weight is None else (counted["weight"] == 0).sum()
    split = 0 if selection.cluster is None else counted["split"].sum()
    if weightless:
        counted = counted.filter(pl.col("weight") > 0)

    own = Selection(LocalBatches.of([counted]), slice="slice", slice_count=selection.slice_count)
    if selection.weight is not None:
        own = replace(own, weight=Column("weight"))
    if selection.cluster is not None and not split:
        own = replace(own, cluster=Column("cluster"), cluster_count=selection.cluster_count)
    estimate = yield from mean(own, Stored(counted["value"].to_numpy()), limits)
    plural = _PLURALS[key]
    counts = {
        f"{plural} whose weights are all 0 count for nothing": weightless,
        f"means over {plural} ignore `cluster`, since some {plural} lie in several clusters": split,
    }
    return with_counts(estimate, counts), each


def with_counts(estimate: Estimate, counts: Mapping[str, Any]) -> Estimate:
    """Adds the note "text: count" for each count that is not 0."""
    notes = (f"{text}: {count:,}" for text, count in counts.items() if count)
    return replace(estimate, notes=(*estimate.notes, *notes))
