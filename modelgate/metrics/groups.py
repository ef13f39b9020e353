"""The mean of a value that each query or series has. The group is then the unit of the interval."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from modelgate.engine.grouped import Grouped, Members
from modelgate.engine.reducer import Plan, ask
from modelgate.engine.terms import Array, Column, Stored
from modelgate.engine.view import Selection, View
from modelgate.inference.estimate import Estimate
from modelgate.metrics.means import mean

if TYPE_CHECKING:
    import polars as pl

_PLURALS = {"query": "queries", "series": "series"}


def groups_of(view: View, key: str, roles: Sequence[str]) -> Grouped:
    return Grouped(view.selection, view[key], tuple((role, view[role]) for role in roles))


def mean_over_groups(
    view: View,
    key: str,
    roles: Sequence[str],
    statistic: Callable[[Members], Mapping[str, Array]],
    limits: tuple[float, float],
) -> Plan[tuple[Estimate, pl.DataFrame]]:
    """`statistic` gives each group's "value", whether it "counts", and any more. All come back as a frame."""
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
    """Adds a note for each of these things whose count is not 0."""
    notes = (f"{text}: {count:,}" for text, count in counts.items() if count)
    return replace(estimate, notes=(*estimate.notes, *notes))
