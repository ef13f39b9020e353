"""Metrics of how well scores order the rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.counts import Counts
from modelgate.engine.curve import Curve, Steps, StepTerms, combine, fold, rank
from modelgate.engine.reducer import Plan
from modelgate.engine.sums import Moments
from modelgate.engine.terms import Array, Term, apply, lookup
from modelgate.engine.view import Selection, View
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.estimate import Doubt, Estimate, Influence, Reason, rescaled
from modelgate.inference.units import heavy_weight, typical_weight
from modelgate.metrics.classes import average, is_binary, over_classes, true_class_score
from modelgate.metrics.definition import CLASSIFIERS, FINITE, RATE, Argument, Call, Domain, family
from modelgate.metrics.means import proportion
from modelgate.metrics.naive import constant_classifiers


class Scores(NamedTuple):
    """A curve, and by slice: each class's weight, and the weight of a heavy unit of it."""

    curve: Curve
    negatives: Array
    positives: Array
    heavy_negative: Array
    heavy_positive: Array
    positive_rows: Array
    selection: Selection
    # Whether a row is in the curve more than once.
    pooled: bool

    def fold(self, terms: StepTerms, how: np.ufunc = np.add) -> Array:
        return fold(self.curve, terms, len(self.positives), how).totals

    def estimate(self, value: Array, **rest: Any) -> Estimate:
        undefined = (
            Reason(self.positives == 0, "it needs both classes, and there are no positive rows"),
            Reason(self.negatives == 0, "it needs both classes, and there are no negative rows"),
        )
        return Estimate(value, undefined, **rest)

    def influence(self, cells: StepTerms, down: Array, up: Array, strata: Term | None = None) -> Influence:
        """`cells` gives the gradient of a row in each of a step's three cells."""

        def summed() -> Any:
            return combine(self.curve, lambda t: [t.sum_squares(cells(t))], len(down), np.add).totals[0]

        variance = None if self.pooled else summed
        return Influence(
            self.selection, lambda: self.curve.by_row(cells), down, up, RATE, "ranks", variance, strata
        )


def scores(view: View, *, follow: bool = False) -> Plan[Scores]:
    """The ordered scores of the class in focus, or else those of all classes pooled."""
    problems: list[Any] = [view] if is_binary(view) else list(view.classes.values())
    pairs = [(problem["label"], problem["score"]) for problem in problems]
    clustered = view.selection.cluster is not None
    exactly = view.paired or clustered or len(pairs) > 1
    follow = follow and (exactly or view.averaged)
    ranked = yield from rank(view.selection, pairs, follow=follow, roughly=follow and not exactly)
    typical = heavy_weight(ranked.rows, ranked.weight, ranked.squares)
    if clustered:
        sides = (pairs[0][0], 2) if len(pairs) == 1 else (None, 1)
        typical = np.maximum(typical, (yield from typical_weight(view.selection, None, *sides)))
    (negatives, positives), (heavy_negative, heavy_positive) = ranked.weight.T, typical.T
    sizes = (negatives, positives, heavy_negative, heavy_positive, ranked.rows[:, 1])
    return Scores(ranked.curve, *sizes, view.selection, len(pairs) > 1)


def binary_auc(view: View, call: Call) -> Plan[Estimate]:
    s = yield from scores(view, follow=True)
    pairs = s.positives * s.negatives
    value = s.fold(lambda t: [t.positive * (t.of(s.negatives) - t.fp + t.tied / 2)])[0] / pairs

    def cells(t: Steps) -> Sequence[Array]:
        """DeLong's placements, less the AUC, over the size of the row's own class."""
        scale = t.of(1 / pairs)
        tied = (t.tp - t.of(value * s.positives)) * scale
        half = t.positive * (scale / 2)
        tied -= half
        return (t.of((1 - value) * s.negatives) - t.fp + t.tied / 2) * scale, tied, tied - half

    share = np.maximum(s.heavy_positive / s.positives, s.heavy_negative / s.negatives)
    strata = view["label"] if is_binary(view) else None
    return s.estimate(value, influence=s.influence(cells, value * share, (1 - value) * share, strata))


def auc(view: View, call: Call) -> Plan[Estimate]:
    if is_binary(view) or call["average"] == "micro":
        return binary_auc(view, call)
    return _one_against_one(view, call) if call["average"] == "ovo" else average(binary_auc, view, call)


def _one_against_one(view: View, call: Call) -> Plan[Estimate]:
    """The mean over pairs of classes is the macro average once every class weighs the same."""
    selection, label, classes = view.selection, view["label"], len(view.classes)
    (tally,) = yield [Counts(selection, (label,), (classes,))]
    balance = lookup(1 / tally.dense(tally.weight), label)
    balanced = replace(selection, weight=apply(np.multiply, selection.weight or 1.0, balance))
    estimate = yield from average(binary_auc, replace(view, selection=balanced), call)
    assert estimate.influence is not None
    raw = estimate.influence.gradient()
    # Each class keeps its total weight, so one more row takes weight from the others of its class.
    (powers,) = yield [Moments(balanced.unclustered, raw, label, classes, highest=1)]
    gradient = apply(np.multiply, apply(np.subtract, raw, lookup(powers.total, label)), balance)
    return replace(
        estimate, influence=replace(estimate.influence, selection=selection, gradient=lambda: gradient)
    )


def gini(view: View, call: Call) -> Plan[Estimate]:
    return rescaled((yield from auc(view, call)), 2.0, -1.0)


def _precision_and_pull(t: Steps) -> tuple[Array, Array]:
    """At each step: the precision, and its positives' share of all rows at or above it."""
    inverse_rank = 1 / (t.tp + t.fp).clip(np.finfo(float).tiny)
    return t.tp * inverse_rank, t.positive * inverse_rank


def binary_average_precision(view: View, call: Call) -> Plan[Estimate]:
    s = yield from scores(view, follow=True)

    def terms(t: Steps) -> Sequence[Array]:
        precision, pull = _precision_and_pull(t)
        return t.positive * precision, pull, pull * precision

    folded = fold(s.curve, terms, len(s.positives))
    total, pulls, drops = folded.totals
    value = total / s.positives

    def cells(t: Steps) -> Sequence[Array]:
        """A row changes the precision of every positive at or below it."""
        precision, pull = _precision_and_pull(t)
        _, later_pulls, later_drops = folded.later[t.index]
        scale = t.of(1 / s.positives)
        negative = t.sum_below(pull * precision, later_drops) * -scale
        positive = (precision - t.of(value) + t.sum_below(pull, later_pulls)) * scale + negative
        return positive, negative, negative

    # The value falls most with one more positive at the very bottom, or one more negative at the very top.
    down = (
        np.maximum(value * s.heavy_positive, drops * np.minimum(s.heavy_negative, s.positives)) / s.positives
    )
    up = (1 - value + pulls - drops) * s.heavy_positive / s.positives
    few = Doubt(s.positive_rows < 5, "average precision on fewer than 5 positives proves nothing")
    influence = s.influence(cells, down, up)
    if view.exclusive and call["average"] in ("macro", "weighted"):
        # Each positive counts towards its own precision. Averaging over classes does not shrink that bias.
        influence = replace(influence, bias=((pulls - drops) * s.heavy_positive / s.positives, 0.0))
    return s.estimate(value, influence=influence, doubts=(few,))


def average_precision(view: View, call: Call) -> Plan[Estimate]:
    if is_binary(view) or call["average"] == "micro":
        return binary_average_precision(view, call)
    return average(binary_average_precision, view, call)


def ks(view: View, call: Call) -> Plan[Estimate]:
    s = yield from scores(view)
    value = s.fold(lambda t: [t.tp / t.of(s.positives) - t.fp / t.of(s.negatives)], np.maximum)[0].clip(0)
    share = s.heavy_positive / s.positives + s.heavy_negative / s.negatives
    return s.estimate(value, ends=lambda tail: distribution_band(value, share, tail))


def distribution_band(distance: Array, share: Array, tail: float) -> tuple[Array, Array]:
    """The interval of the largest distance between two distribution functions.

    Noise at any threshold can raise it, so the lower end is Dvoretzky, Kiefer and Wolfowitz's, which
    holds at all of them at once. Only noise at the best threshold can lower it.
    """
    down, up = np.sqrt(-math.log(tail) / 2 * share), (normal_quantile(tail) * np.sqrt(share) + share) / 2
    return (distance - down).clip(0), np.maximum((distance + up).clip(0, 1), distance)


def top_k_accuracy(view: View, call: Call) -> Plan[Estimate]:
    inputs = view["label"], true_class_score(view), *view.each_class("score")
    return proportion(view.selection, apply(_in_top, call["k"], *inputs))


def _in_top(k: int, label: Array, own: Array, *scores: Array) -> Any:
    # As in scikit-learn, a tie goes to the later class.
    ahead = sum((score > own) | ((score == own) & (number > label)) for number, score in enumerate(scores))
    return ahead < k


ordering = family(
    tasks=CLASSIFIERS,
    direction="higher",
    limits=RATE,
    reads={"label": FINITE, "score": FINITE},
    averages=("macro", "micro", "weighted"),
    naive=constant_classifiers,
)


METRICS = [
    ordering(
        "auc",
        "The area under the ROC curve: the chance that a positive outscores a negative.",
        "correctly ordered positive-negative pairs / all such pairs, ties counting half",
        auc,
        averages=("macro", "micro", "weighted", "ovo"),
        aliases=("roc_auc", "roc_auc_score", "auroc", "auc_roc"),
    ),
    ordering(
        "gini",
        "AUC on a scale where chance is 0.",
        "2 × auc − 1",
        gini,
        limits=(-1.0, 1.0),
        averages=("macro", "micro", "weighted", "ovo"),
    ),
    ordering(
        "ks",
        "Kolmogorov–Smirnov separation of the classes. An inverted model gets no credit.",
        "max over thresholds of (recall − fpr)",
        over_classes(ks),
        averages=("macro", "weighted"),
        aliases=("ks_statistic",),
    ),
    ordering(
        "average_precision",
        "The step-wise area under the precision-recall curve.",
        "Σ (rise in recall × precision), over thresholds",
        average_precision,
        aliases=("average_precision_score", "ap", "pr_auc", "auprc", "precision_recall_auc"),
    ),
    ordering(
        "top_k_accuracy",
        "The share of rows whose true class is among the k highest scores.",
        "mean(rank of the true class ≤ k)",
        top_k_accuracy,
        tasks=("multiclass",),
        arguments=(Argument("k", "integer", Domain(1), required=True),),
        averages=None,
        aliases=("top_k_accuracy_score",),
    ),
]
