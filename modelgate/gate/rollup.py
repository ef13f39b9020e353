"""`rollup`: targets and predictions are added up within each group, and the metric reads the totals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from modelgate.engine.grouped import Grouped, Members
from modelgate.engine.local import LocalBatches
from modelgate.engine.reducer import Plan, ask
from modelgate.engine.terms import Column
from modelgate.engine.view import Selection, View
from modelgate.inference.estimate import Reason
from modelgate.metrics.definition import Call


def roll_up(views: Sequence[View], call: Call, time: Column | None) -> Plan[tuple[list[View], list[Reason]]]:
    """The models' views of a table with a row for each group of each slice; and where totals are no use."""
    selection = views[0].selection
    summed = {f"{role} {at}": view[role] for at, view in enumerate(views) for role in call.reads}
    columns = summed | ({time.key: time} if time else {})

    def totals(members: Members) -> pl.DataFrame:
        weight = 1.0 if selection.weight is None else members["weight"]
        own = {"slice": members.keys % selection.slice_count}
        own |= {name: members.sum(members[name] * weight) for name in summed}
        if time:
            own[time.key] = np.fmax.reduceat(members[time.key], members.starts)
        if selection.cluster is not None:
            own["cluster"] = np.minimum.reduceat(members["cluster"], members.starts)
            own["split"] = np.maximum.reduceat(members["cluster"], members.starts) != own["cluster"]
        return pl.DataFrame(own)

    groups = yield from ask(Grouped(selection, views[0]["rollup"], tuple(columns.items())))
    table = pl.concat(groups.map(totals))
    rolled = Selection(LocalBatches.of([table]), slice="slice", slice_count=selection.slice_count)
    # Groups that each lie in one cluster stay in it. Otherwise the groups themselves are the units.
    if selection.cluster is not None and not table["split"].any():
        rolled = replace(rolled, cluster=Column("cluster"), cluster_count=selection.cluster_count)
    reasons = []
    for role, domain in call.reads.items():
        outside = table.filter(
            ~pl.all_horizontal(domain.holds(pl.col(f"{role} {at}")) for at in range(len(views)))
        )
        slices = np.isin(np.arange(selection.slice_count), outside["slice"])
        reasons.append(Reason(slices, f"each group's total {role} must be {domain}"))
    inputs = [{role: Column(f"{role} {at}") for role in call.reads} for at in range(len(views))]
    return [
        replace(view, selection=rolled, inputs=own) for view, own in zip(views, inputs, strict=True)
    ], reasons
