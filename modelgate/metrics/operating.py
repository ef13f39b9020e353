"""Operating points: the best that any threshold does under a constraint.

The threshold is chosen on the rows that are measured, which flatters it. So each end of the interval
chooses its own: the lower end uses only thresholds whose whole interval meets the constraint.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from modelgate.engine.curve import Steps
from modelgate.engine.reducer import Plan
from modelgate.engine.terms import Array
from modelgate.engine.view import View
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.estimate import Estimate
from modelgate.inference.interval import rate_interval, score_interval
from modelgate.metrics.definition import FRACTION, LOSS, Argument, Call, Domain, Metric
from modelgate.metrics.means import Measure
from modelgate.metrics.scores import Scores, ordering, scores

# Gives the ends of a rate's interval at each step. If the tail is None, both ends are the rate itself.
Rate = Callable[[Scores, Steps, float | None], tuple[Array, Array]]
ROUNDING = 1e-12


def _recall(s: Scores, t: Steps, tail: float | None) -> tuple[Array, Array]:
    rate = t.tp / t.of(s.positives)
    return (rate, rate) if tail is None else rate_interval(rate, t.of(s.heavy_positive / s.positives), tail)


def _specificity(s: Scores, t: Steps, tail: float | None) -> tuple[Array, Array]:
    rate = 1 - t.fp / t.of(s.negatives)
    return (rate, rate) if tail is None else rate_interval(rate, t.of(s.heavy_negative / s.negatives), tail)


def _precision(s: Scores, t: Steps, tail: float | None) -> tuple[Array, Array]:
    chosen = t.tp + t.fp
    rate = t.tp / chosen
    if tail is None:
        return rate, rate
    down, up = rate * t.of(s.heavy_negative) / chosen, (1 - rate) * t.of(s.heavy_positive) / chosen
    variance = rate * (1 - rate) * (down + up)
    return score_interval(rate, variance, (down, up), (0, 1), normal_quantile(tail))


def _best(goal: Rate, constraint: Rate, least: Callable[[Call], float]) -> Measure:
    def measure(view: View, call: Call) -> Plan[Estimate]:
        s = yield from scores(view)

        def reached(t: Steps, tail: float | None = None) -> Sequence[Array]:
            sides = list(zip(goal(s, t, tail), constraint(s, t, tail), strict=True))[: 2 if tail else 1]
            return [np.where(held >= least(call) - ROUNDING, value, 0.0) for value, held in sides]

        def where_best(t: Steps) -> Sequence[Array]:
            return [np.where((reached(t)[0] == t.of(value)) & (t.positive > 0), t.score(), -np.inf)]

        def ends(tail: float) -> tuple[Array, Array]:
            low, high = s.fold(lambda t: reached(t, tail), np.maximum)
            # A threshold above every positive finds none in this sample, but might find some in another.
            return low, np.maximum(high, rate_interval(0.0, s.heavy_positive / s.positives, tail)[1])

        value = s.fold(reached, np.maximum)[0]
        threshold = np.where(value > 0, s.fold(where_best, np.maximum)[0], np.nan)
        return s.estimate(value, ends=ends, threshold=threshold)

    return measure


def lift(view: View, call: Call) -> Plan[Estimate]:
    s = yield from scores(view)
    top, total = call["top"], s.positives + s.negatives

    def recall_in_top(shares: Sequence[Any]) -> Array:
        def found(t: Steps) -> Sequence[Array]:
            # Rows that tie at the cut are taken in proportion.
            tie = (t.positive + t.tied).clip(np.finfo(float).tiny)
            return [
                t.positive * (1 - (t.tp + t.fp - t.of(share * total)) / tie).clip(0, 1) for share in shares
            ]

        return s.fold(found) / s.positives

    def ends(tail: float) -> tuple[Array, Array]:
        unit = np.maximum(s.heavy_positive, s.heavy_negative) / total
        narrow, wide = recall_in_top(rate_interval(top, unit, tail))
        low, high = rate_interval(recall, s.heavy_positive / s.positives, tail)
        # The noise of the cut and that of the recall add as if independent, which overstates them.
        down, up = np.hypot(recall - narrow, recall - low), np.hypot(wide - recall, high - recall)
        return (recall - down).clip(0) / top, np.maximum((recall + up).clip(0, 1), recall) / top

    def at_cut(t: Steps) -> Sequence[Array]:
        inside = (t.tp + t.fp - t.positive - t.tied < t.of(top * total)) & (t.positive > 0)
        return [np.where(inside, -t.score(), -np.inf)]

    (recall,) = recall_in_top([top])
    return s.estimate(recall / top, ends=ends, threshold=-s.fold(at_cut, np.maximum)[0])


def _point(name: str, summary: str, formula: str, measure: Measure, argument: str, **rest: Any) -> Metric:
    domain = Domain(0, 1, open_low=True) if argument != "fpr" else FRACTION
    arguments = (Argument(argument, domain=domain, required=True),)
    return ordering(name, summary, formula, measure, arguments=arguments, averages=(), **rest)


METRICS = [
    _point(
        "recall_at_precision",
        "The highest recall of any threshold that reaches this precision; 0 if none does.",
        "max recall where precision ≥ the argument",
        _best(_recall, _precision, lambda call: call["precision"]),
        "precision",
    ),
    _point(
        "precision_at_recall",
        "The highest precision of any threshold that reaches this recall.",
        "max precision where recall ≥ the argument",
        _best(_precision, _recall, lambda call: call["recall"]),
        "recall",
    ),
    _point(
        "recall_at_fpr",
        "The highest recall of any threshold within this false-positive rate.",
        "max recall where fpr ≤ the argument",
        _best(_recall, _specificity, lambda call: 1 - call["fpr"]),
        "fpr",
        aliases=("tpr_at_fpr",),
    ),
    _point(
        "lift",
        "How many times more common positives are in the top share of scores than overall.",
        "precision in the top share / prevalence",
        lift,
        "top",
        limits=LOSS,
    ),
]
