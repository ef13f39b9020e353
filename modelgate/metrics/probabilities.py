"""Metrics that read scores as probabilities."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from modelgate.engine.counts import Counts
from modelgate.engine.kernels.counting import equal_width_bin
from modelgate.engine.reducer import Plan, ask, both
from modelgate.engine.sums import Extremes, Moments, Sum
from modelgate.engine.terms import Apply, Array, Column, Term, Total, apply, is_constant, lookup
from modelgate.engine.view import Selection, View
from modelgate.inference.estimate import Estimate, Influence, Reason
from modelgate.inference.units import heavy_share, typical_weight
from modelgate.metrics.classes import is_binary, over_classes, true_class_score
from modelgate.metrics.definition import (
    CLASSIFIERS,
    FINITE,
    LOSS,
    PROBABILITY,
    RATE,
    Argument,
    Call,
    Domain,
    family,
)
from modelgate.metrics.means import NO_ROWS, mean, ratio
from modelgate.metrics.naive import constant_classifiers

EPSILON = float(np.finfo(float).eps)


def _log_loss(probability: Array) -> Array:
    loss = np.clip(probability, EPSILON, 1 - EPSILON)
    np.log(loss, out=loss)
    np.negative(loss, out=loss)
    return loss


def _binary_log_loss(label: Array, score: Array) -> Array:
    return _log_loss(abs(score - ~label))


def _squared_miss(label: Array, score: Array) -> Any:
    return np.square(score - label)


def _per_label(loss: Any, view: View) -> Term:
    """The loss for the class in focus, or else its mean over all labels."""
    if is_binary(view):
        return apply(loss, view["label"], view["score"])
    losses = [apply(loss, own["label"], own["score"]) for own in view.classes.values()]
    return apply(np.divide, Total(losses), len(losses))


def log_loss(view: View, call: Call) -> Plan[Estimate]:
    exclusive = view.exclusive and not is_binary(view)
    term = apply(_log_loss, true_class_score(view)) if exclusive else _per_label(_binary_log_loss, view)
    loss = mean(view.selection, term)
    if is_binary(view) and is_constant(score := view["score"]):
        losses = _binary_log_loss(np.array([False, True]), score.array()[:, None])
        loss = _mean_by_label(view.selection, view["label"], losses)
    estimate, (share, worst) = yield from both(loss, both(heavy_share(view.selection), _worst_log_loss(view)))
    # The sample may hold no confident mistake, so the interval leaves room for one.
    return estimate.stepping_up(np.maximum(3, 2 / 3 * worst) * share)


def _mean_by_label(selection: Selection, label: Term, losses: Array) -> Plan[Estimate]:
    """A naive model's loss depends only on the slice and the label, whose counts are often known already."""
    tally = yield from ask(Counts(selection, (label,), (2,)))
    weight = tally.dense(tally.weight)
    total = weight.sum(axis=1, keepdims=True)
    value = (weight * losses).sum(axis=1, keepdims=True) / total
    gradient = lookup((losses - value) / total, label)
    influence = Influence(selection, lambda: gradient, 0.0, 0.0, LOSS, "unbounded")
    return Estimate(value[:, 0], (Reason(total[:, 0] == 0, NO_ROWS),), influence)


def _worst_log_loss(view: View) -> Plan[Array]:
    """What the most confident score would cost if it were wrong."""
    scores = [view["score"]] if is_binary(view) else view.each_class("score")
    ends = [(score.array(),) * 2 for score in scores if is_constant(score)]
    if len(ends) < len(scores):
        ends = list((yield [Extremes(view.selection, score) for score in scores]))
    lowest, highest = np.array(ends).swapaxes(0, 1)
    return _log_loss(np.minimum(lowest, 1 - highest).min(axis=0))


def brier(view: View, call: Call) -> Plan[Estimate]:
    term = _per_label(_squared_miss, view)
    if view.exclusive and not is_binary(view):
        return mean(view.selection, apply(np.multiply, term, len(view.classes)), call.metric.limits)
    return mean(view.selection, term, RATE)


def ece(view: View, call: Call) -> Plan[Estimate]:
    if is_binary(view):
        return _ece(view.selection, view["label"], view["score"], int(call["bins"]))
    return _ece(
        view.selection, apply(np.equal, view["label"], view["decision"]), view["top_score"], int(call["bins"])
    )


def _ece(selection: Selection, outcome: Term, score: Term, bins: int) -> Plan[Estimate]:
    stored = _as_stored(score)
    miss, group = apply(_miss, outcome, stored), apply(equal_width_bin, stored, bins)
    powers, total = yield from both(
        ask(Moments(selection, miss, group, bins, highest=2)), ask(Sum(selection))
    )
    # Once each bin's sign is known, the error is a plain mean.
    signed = apply(np.multiply, miss, lookup(np.where(powers.total < 0, -1.0, 1.0), group))
    estimate = yield from mean(selection, signed, (-1.0, 1.0))
    assert estimate.influence is not None
    noise = math.sqrt(2 / math.pi) * np.sqrt(powers.squares).sum(axis=1) / total
    return replace(estimate, influence=replace(estimate.influence, limits=RATE, bias=(noise, 0.0)))


def _as_stored(score: Any) -> Any:
    """The same term without widening Float32, which would move a score off the edge of its bin."""
    if isinstance(score, Apply):
        return apply(score.function, *map(_as_stored, score.arguments))
    return replace(score, as_stored=True) if isinstance(score, Column) else score


def _miss(outcome: Array, score: Any) -> Any:
    return np.subtract(outcome, score, dtype=float)


def calibration_ratio(view: View, call: Call) -> Plan[Estimate]:
    selection, label = view.selection, view["label"]
    estimate, (typical, positives) = yield from both(
        ratio(selection, view["score"], label, why="there are no positive rows"),
        both(typical_weight(selection, label), ask(Sum(selection, label))),
    )
    # If the sample has a few more positives than usual, they hide a ratio that is far too high.
    return estimate.stepping_up(2 * estimate.value * typical[:, 0] / positives)


_probabilities = family(
    tasks=CLASSIFIERS,
    direction="lower",
    reads={"label": FINITE, "score": PROBABILITY},
    averages=("macro", "weighted"),
    overall=CLASSIFIERS,
    naive=constant_classifiers,
)


METRICS = [
    _probabilities(
        "log_loss",
        "Cross-entropy, which punishes confident mistakes most.",
        "mean(−ln p of the true class), with p clipped at float64 epsilon",
        over_classes(log_loss, log_loss),
        limits=LOSS,
        aliases=("logloss", "cross_entropy"),
    ),
    _probabilities(
        "brier",
        "The squared error of the probabilities.",
        "mean((score − label)²)",
        over_classes(brier, brier),
        tasks=("binary", "multilabel"),
        limits=RATE,
        aliases=("brier_score", "brier_score_loss"),
    ),
    _probabilities(
        "brier",
        "The squared error of the probabilities, added over the classes.",
        "mean(Σ over classes of (score − label)²)",
        over_classes(brier, brier),
        tasks=("multiclass",),
        limits=(0.0, 2.0),
        fraction="sometimes",
        aliases=("brier_score", "brier_score_loss"),
    ),
    _probabilities(
        "ece",
        "Expected calibration error, in bins of equal width. Multiclass bins the top score.",
        "Σ over bins of share × |mean score − mean label|",
        over_classes(ece, ece),
        limits=RATE,
        arguments=(Argument("bins", "integer", Domain(1, 1000), default=10),),
        overall=("multiclass",),
        top_label=True,
        aliases=("expected_calibration_error",),
    ),
    _probabilities(
        "calibration_ratio",
        "Expected over observed positives. 1 is ideal.",
        "Σ score / Σ label",
        calibration_ratio,
        direction=None,
        ideal=1,
        limits=LOSS,
        fraction="sometimes",
        averages=(),
        overall=(),
    ),
]
