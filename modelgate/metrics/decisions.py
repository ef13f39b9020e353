"""Metrics of a classifier's decisions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from modelgate.engine.reducer import Plan
from modelgate.engine.terms import Array, apply
from modelgate.engine.view import View
from modelgate.inference.estimate import Estimate, rescaled
from modelgate.metrics.classes import is_binary
from modelgate.metrics.confusion import ConfusionMeasure, Pooled, Quotient
from modelgate.metrics.confusion_matrix import Cells, binary_cells
from modelgate.metrics.definition import (
    CLASSIFIERS,
    FINITE,
    LOSS,
    NON_NEGATIVE,
    POSITIVE,
    RATE,
    Argument,
    Call,
    Domain,
    Metric,
    family,
)
from modelgate.metrics.means import NO_ROWS, mean, proportion
from modelgate.metrics.naive import constant_classifiers
from modelgate.metrics.ordered_classes import ONE_CLASS, weighted_kappa

THRESHOLD = Argument("threshold")
NO_POSITIVES, NO_NEGATIVES = "there are no positive rows", "there are no negative rows"
NOTHING_POSITIVE = "no row and no decision is positive"


_decisions = family(
    tasks=CLASSIFIERS,
    direction="higher",
    limits=RATE,
    reads={"label": FINITE, "decision": FINITE},
    arguments=(THRESHOLD,),
    averages=("macro", "micro", "weighted"),
    naive=constant_classifiers,
)


def _size(c: Cells) -> Any:
    return c.tp + c.fp + c.fn + c.tn


_accuracy = ConfusionMeasure(lambda c: (c.tp + c.tn, _size(c)), NO_ROWS)
_error_rate = ConfusionMeasure(lambda c: (c.fp + c.fn, _size(c)), NO_ROWS)


def _all_right(*flags: Any) -> Any:
    return reduce(np.logical_and, map(np.equal, flags[::2], flags[1::2]))


def accuracy(view: View, call: Call) -> Plan[Estimate]:
    if is_binary(view) or call["average"]:
        return _accuracy(view, call)
    problems = view.classes.values() if view.multilabel else [view.inputs]
    return proportion(
        view.selection, apply(_all_right, *(p[r] for p in problems for r in ("label", "decision")))
    )


def error_rate(view: View, call: Call) -> Plan[Estimate]:
    if is_binary(view) or call["average"]:
        return (yield from _error_rate(view, call))
    return rescaled((yield from accuracy(view, call)), -1.0, 1.0)


def _fbeta(c: Cells, beta: float) -> Quotient:
    return (1 + beta**2) * c.tp, (1 + beta**2) * c.tp + beta**2 * c.fn + c.fp


def _recalls(c: Cells) -> Sequence[Any]:
    present = (c.tp + c.fn).real > 0
    return np.where(present, c.tp / (c.tp + c.fn), 0.0), present * 1.0


def _agreement(c: Cells) -> Sequence[Any]:
    """Terms whose sums give MCC and kappa. The denominators are sums of products, so a 0 is exact."""
    actual, chosen = c.tp + c.fn, c.tp + c.fp
    return c.tp * c.tn - c.fp * c.fn, actual * (c.fp + c.tn), chosen * (c.fn + c.tn), actual * (c.fn + c.tn)


def _from_agreement(fraction: Callable[..., Quotient], why: str) -> ConfusionMeasure:
    def binary(c: Cells) -> Quotient:
        return fraction(*(a + b for a, b in zip(_agreement(c), _agreement(Cells(*c[::-1])), strict=True)))

    return ConfusionMeasure(binary, why, is_rate=False, pooled=Pooled(_agreement, fraction))


_unweighted_kappa = _from_agreement(lambda both, _, __, apart: (both, apart), ONE_CLASS)


def kappa(view: View, call: Call) -> Plan[Estimate]:
    if call["weights"]:
        return weighted_kappa(view, call["weights"])
    return _unweighted_kappa(view, call)


def _count(name: str, summary: str, direction: str, alias: str) -> Metric:
    def measure(view: View, call: Call) -> Plan[Estimate]:
        _, weight, _ = yield from binary_cells(view)
        return Estimate(getattr(Cells(*weight), name))

    formula = "the number of such rows, or with weights their weight"
    options = {"direction": direction, "limits": LOSS, "averages": ("micro",), "exact": True}
    return _decisions(name, summary, formula, measure, aliases=(alias,), **options)


def cost(view: View, call: Call) -> Plan[Estimate]:
    prices = [view[name] if isinstance(call[name], str) else call[name] for name in ("fp", "fn")]
    term = apply(_price, view["label"], view["decision"], *prices)
    if isinstance(call["fp"], str) or isinstance(call["fn"], str):
        return mean(view.selection, term)
    return mean(view.selection, term, (0.0, max(call["fp"], call["fn"])))


def _price(label: Array, decision: Array, false_positive: Any, false_negative: Any) -> Any:
    return (decision > label) * false_positive + (decision < label) * false_negative


def _cost_reads(call: Call) -> dict[str, Domain]:
    columns = {name: NON_NEGATIVE for name in ("fp", "fn") if isinstance(call[name], str)}
    return {"label": FINITE, "decision": FINITE, **columns}


METRICS = [
    _decisions(
        "accuracy",
        "The share of rows that are decided correctly; with many labels, every one of them.",
        "rows decided correctly / rows; with two classes, (tp + tn) / rows",
        accuracy,
        overall=CLASSIFIERS,
        aliases=("accuracy_score", "subset_accuracy"),
    ),
    _decisions(
        "error_rate",
        "The share of rows that are decided wrongly.",
        "1 − accuracy",
        error_rate,
        direction="lower",
        overall=CLASSIFIERS,
        aliases=("zero_one_loss", "misclassification_rate"),
    ),
    _decisions(
        "hamming_loss",
        "The share of single decisions that are wrong.",
        "wrong decisions / (rows × labels)",
        lambda view, call: _error_rate(view, call) if view.multilabel else error_rate(view, call),
        direction="lower",
        overall=CLASSIFIERS,
    ),
    _decisions(
        "balanced_accuracy",
        "The mean recall of the true classes, which a rare class cannot hide in.",
        "mean over true classes of recall; with two, (recall + specificity) / 2",
        ConfusionMeasure(
            lambda c: (c.tp * (c.tn + c.fp) + c.tn * (c.tp + c.fn), 2 * (c.tp + c.fn) * (c.tn + c.fp)),
            "it needs more than one true class",
            is_rate=False,
            pooled=Pooled(_recalls, lambda total, classes: (total, classes * (classes.real > 1))),
        ),
        overall=("multiclass",),
        aliases=("balanced_accuracy_score",),
    ),
    _decisions(
        "precision",
        "Of the positive decisions, the share that are right.",
        "tp / (tp + fp)",
        ConfusionMeasure(lambda c: (c.tp, c.tp + c.fp), "no decision is positive", shown=0.0),
        aliases=("ppv", "precision_score"),
    ),
    _decisions(
        "recall",
        "Of the positive rows, the share that are found.",
        "tp / (tp + fn)",
        ConfusionMeasure(lambda c: (c.tp, c.tp + c.fn), NO_POSITIVES, shown=0.0),
        aliases=("sensitivity", "tpr", "true_positive_rate", "recall_score"),
    ),
    _decisions(
        "specificity",
        "Of the negative rows, the share that are left alone.",
        "tn / (tn + fp)",
        ConfusionMeasure(lambda c: (c.tn, c.tn + c.fp), NO_NEGATIVES),
        aliases=("tnr", "true_negative_rate"),
    ),
    _decisions(
        "npv",
        "Of the negative decisions, the share that are right.",
        "tn / (tn + fn)",
        ConfusionMeasure(lambda c: (c.tn, c.tn + c.fn), "no decision is negative"),
        aliases=("negative_predictive_value",),
    ),
    _decisions(
        "fpr",
        "Of the negative rows, the share that raise a false alarm.",
        "fp / (fp + tn)",
        ConfusionMeasure(lambda c: (c.fp, c.fp + c.tn), NO_NEGATIVES),
        direction="lower",
        aliases=("false_positive_rate",),
    ),
    _decisions(
        "fnr",
        "Of the positive rows, the share that are missed.",
        "fn / (fn + tp)",
        ConfusionMeasure(lambda c: (c.fn, c.fn + c.tp), NO_POSITIVES),
        direction="lower",
        aliases=("false_negative_rate", "miss_rate"),
    ),
    _decisions(
        "f1",
        "The harmonic mean of precision and recall.",
        "2 tp / (2 tp + fn + fp)",
        ConfusionMeasure(lambda c: _fbeta(c, 1), NOTHING_POSITIVE, shown=0.0),
        aliases=("f1_score",),
    ),
    _decisions(
        "fbeta",
        "Like f1, with recall counting beta times as much as precision.",
        "(1 + β²) tp / ((1 + β²) tp + β² fn + fp)",
        ConfusionMeasure(_fbeta, NOTHING_POSITIVE, shown=0.0),
        arguments=(Argument("beta", domain=POSITIVE, required=True), THRESHOLD),
        aliases=("fbeta_score",),
    ),
    _decisions(
        "jaccard",
        "The overlap of the positive rows and the positive decisions.",
        "tp / (tp + fn + fp)",
        ConfusionMeasure(lambda c: (c.tp, c.tp + c.fn + c.fp), NOTHING_POSITIVE),
        aliases=("jaccard_score", "iou"),
    ),
    _decisions(
        "mcc",
        "Matthews' correlation between the truth and the decisions.",
        "(tp·tn − fp·fn) / √((tp + fp)(tp + fn)(tn + fp)(tn + fn))",
        _from_agreement(
            lambda both, actual, chosen, _: (both, np.sqrt(actual) * np.sqrt(chosen)),
            "the truth or the decision is the same on every row",
        ),
        limits=(-1.0, 1.0),
        overall=("multiclass",),
        naive=None,
        aliases=("matthews_corrcoef",),
    ),
    _decisions(
        "kappa",
        "Cohen's agreement between the truth and the decisions, beyond chance. With ordered `classes`, "
        "weights=linear or weights=quadratic makes a mistake count by its distance.",
        "(accuracy − chance) / (1 − chance)",
        kappa,
        limits=(-1.0, 1.0),
        overall=("multiclass",),
        aliases=("cohen_kappa", "cohen_kappa_score"),
    ),
    _decisions(
        "selection_rate",
        "The share of decisions that are positive. It needs no labels.",
        "(tp + fp) / rows",
        lambda view, call: proportion(view.selection, view["decision"]),
        direction=None,
        reads={"decision": FINITE},
        averages=(),
        naive=None,
    ),
    _count("tp", "Positive rows that are found.", "higher", "true_positives"),
    _count("fp", "Negative rows that raise a false alarm.", "lower", "false_positives"),
    _count("fn", "Positive rows that are missed.", "lower", "false_negatives"),
    _count("tn", "Negative rows that are left alone.", "higher", "true_negatives"),
    _decisions(
        "cost",
        "The mean cost of mistakes for each row. Each price is a number or a column.",
        "mean(fp price if a false positive, fn price if a false negative)",
        cost,
        direction="lower",
        limits=LOSS,
        reads=_cost_reads,
        reads_in_words="label, decision, and each price that is a column >= 0",
        arguments=(
            *(Argument(name, "amount", NON_NEGATIVE, required=True) for name in ("fp", "fn")),
            THRESHOLD,
        ),
        averages=(),
        aliases=("expected_cost",),
    ),
]
