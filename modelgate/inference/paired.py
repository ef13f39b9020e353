"""A model against a reference: the interval of their difference, and its test."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from modelgate.engine.local import LocalBatches
from modelgate.engine.reducer import Plan
from modelgate.engine.sums import ClusterTotals
from modelgate.engine.terms import Array, Column
from modelgate.engine.view import Selection
from modelgate.inference.distributions import normal_p_value, t_p_value
from modelgate.inference.estimate import Estimate, Influence, linear
from modelgate.inference.interval import Interval, with_interval


def difference(
    model: Estimate, reference: Estimate, factor: Array, *, same_rows: bool = True
) -> Plan[Interval]:
    """model − factor × reference, from the same rows, or else from the same clusters."""
    assert model.influence is not None
    assert reference.influence is not None
    influence = linear([(np.ones_like(factor), model.influence), (-factor, reference.influence)])
    if not same_rows:
        influence = yield from _by_cluster(
            influence, model.influence, linear([(-factor, reference.influence)])
        )
    doubts = (*model.doubts, *reference.doubts)
    paired = Estimate(model.value - factor * reference.value, influence=influence, doubts=doubts)
    return (yield from with_interval(paired, by_stratum=True))


def _by_cluster(joint: Influence, *parts: Influence) -> Plan[Influence]:
    """The joint influence of parts on different rows, over a table with a row for each part's cluster."""
    found = yield [ClusterTotals(part.selection, part.gradient()) for part in parts]
    units, totals = (np.concatenate(own) for own in zip(*found, strict=True))
    count = joint.selection.cluster_count
    table = LocalBatches.of(
        [pl.DataFrame({"slice": units // count, "cluster": units % count, "total": totals})]
    )
    selection = Selection(table, None, "slice", joint.selection.slice_count, None, Column("cluster"), count)
    return replace(joint, selection=selection, gradient=lambda: Column("total"))


def unpaired_difference(model: Interval, reference: Interval, factor: Array) -> Interval:
    """The difference from the two intervals alone. On shared rows, it is wider than the paired one."""
    value = model.value - factor * reference.value

    def ends(tail: float) -> tuple[Array, Array]:
        low, high = (end - model.value for end in model.at(tail))
        first, second = (-factor * (end - reference.value) for end in reference.at(tail))
        down, up = np.hypot(low, np.minimum(first, second)), np.hypot(high, np.maximum(first, second))
        return value - down, value + up

    estimate = Estimate(value, doubts=(*model.estimate.doubts, *reference.estimate.doubts))
    return Interval(estimate, None if model.ends is None else ends)


def p_value(paired: Interval) -> Array:
    """Two-sided: McNemar's test for rates, DeLong's for AUC, and the paired t-test for the rest."""
    influence, powers = paired.estimate.influence, paired.powers
    if influence is None or powers is None:
        return np.full(len(paired.value), np.nan)
    size = np.where(abs(paired.value) < 1e-15, 0.0, abs(paired.value))
    unclustered = influence.selection.cluster is None
    if influence.kind == "count" and unclustered:
        # McNemar's variance is taken about 0, where the hypothesis puts the difference.
        variance = powers.squares.sum(axis=1) + size**2 * (influence.step_down + influence.step_up) / 2
    else:
        variance = (powers.squares * powers.units / (powers.units - 1)).sum(axis=1)
    # Differences that are all alike have no spread to test against.
    spread = np.where(variance > (1e-13 * size) ** 2, np.sqrt(variance), np.nan)
    statistic = np.where(size == 0, 0.0, size / spread)
    if unclustered and (influence.kind == "count" or influence.strata is not None):
        return normal_p_value(statistic)
    return t_p_value(statistic, powers.units.sum(axis=1) - 1)
