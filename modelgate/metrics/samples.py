"""Metrics of several samples of each prompt. The role `cluster` says which prompt a sample is of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from modelgate.engine.grouped import Members
from modelgate.engine.reducer import Plan
from modelgate.engine.terms import Array
from modelgate.engine.view import View
from modelgate.inference.estimate import Estimate
from modelgate.metrics.definition import RATE, Argument, Call, Domain, Metric
from modelgate.metrics.means import mean_over_groups
from modelgate.metrics.table import COLUMN, anywhere

# Of each cluster's passes, its samples, and k.
Chance = Callable[[Array, Array, int], Array]


def _all_pass(passes: Array, samples: Array, k: int) -> Array:
    """The chance that k samples, drawn without replacement, are all among the passes."""
    chance = np.ones(len(samples))
    for drawn in range(min(k, samples.max(initial=0))):
        chance *= (passes - drawn).clip(0) / (samples - drawn).clip(1)
    return chance


def _any_passes(passes: Array, samples: Array, k: int) -> Array:
    return 1 - _all_pass(samples - passes, samples, k)


def _of_clusters(chance: Chance, k: int, members: Members) -> dict[str, Array]:
    passes = members.sum(members["passed"].astype(float))
    return {"value": chance(passes, members.lengths, k), "counts": members.lengths >= k}


def _measure(chance: Chance, view: View, call: Call) -> Plan[Estimate]:
    selection, k = view.selection, call["k"]
    assert selection.cluster is not None
    view = replace(view, inputs={**view.inputs, "cluster": selection.cluster})
    statistic = partial(_of_clusters, chance, k)
    estimate, each = yield from mean_over_groups(view, "cluster", ["passed"], statistic, RATE)
    # The short clusters may be the hard ones, so they cannot be left out.
    is_short = np.isin(np.arange(selection.slice_count), each.remove("counts")["slice"].to_numpy())
    return replace(estimate, undefined=()).unless(is_short, f"a cluster has fewer than {k:,} samples")


def _of_samples(name: str, summary: str, formula: str, chance: Chance) -> Metric:
    return anywhere(
        name,
        summary,
        f"mean over clusters of {formula}, where c of a cluster's n samples pass",
        partial(_measure, chance),
        direction="higher",
        limits=RATE,
        reads=("passed", "cluster"),
        reads_in_words="a column of 0 and 1, or of true and false; cluster",
        arguments=(COLUMN, Argument("k", "integer", Domain(1), required=True)),
        column_type="number",
    )


METRICS = [
    _of_samples(
        "pass_at",
        "The chance that at least one of k samples of a prompt passes: pass@k.",
        "1 − C(n − c, k) / C(n, k)",
        _any_passes,
    ),
    _of_samples(
        "pass_all",
        "The chance that all of k samples of a prompt pass: pass^k.",
        "C(c, k) / C(n, k)",
        _all_pass,
    ),
]
