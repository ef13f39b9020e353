"""The mean of a value that each query or series has. The group is then the unit of the interval."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from modelgate.inference.estimate import Estimate
from modelgate.metrics.means import mean
from modelgate.summary.grouped import Grouped, Members
from modelgate.summary.reducer import Plan
from modelgate.summary.terms import Array, Column, Stored
from modelgate.summary.view import Selection, View


def mean_over_groups(
    view: View,
    key: str,
    roles: Sequence[str],
    statistic: Callable[[Members], tuple[Array, Array]],
    limits: tuple[float, float],
) -> Plan[tuple[Estimate, int]]:
    """`statistic` gives each group's value, and whether it counts. Also returns how many did not."""
    import polars as pl

    from modelgate.summary.local import LocalBatches

    selection = view.selection

    def describe(members: Members) -> pl.DataFrame:
        value, counts = statistic(members)
        columns = {
            "group": members.keys,
            "slice": members.keys % selection.slice_count,
            "value": value,
            "counts": counts,
        }
        if selection.weight is not None:
            columns["weight"] = members.sum(members["weight"]) / members.lengths
        if selection.cluster is not None:
            columns["cluster"] = np.minimum.reduceat(members["cluster"], members.starts)
        return pl.DataFrame(columns)

    (groups,) = yield [Grouped(selection, view[key], tuple((role, view[role]) for role in roles))]
    # Sorted, so that two models' groups line up.
    units = pl.concat(groups.map(describe)).sort("group")
    counted = units.filter("counts")
    own = Selection(LocalBatches.of([counted]), slice="slice", slice_count=selection.slice_count)
    if selection.weight is not None:
        own = replace(own, weight=Column("weight"))
    if selection.cluster is not None:
        own = replace(own, cluster=Column("cluster"), cluster_count=selection.cluster_count)
    estimate = yield from mean(own, Stored(counted["value"].to_numpy()), limits)
    return estimate, units.height - counted.height
