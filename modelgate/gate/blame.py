"""Which rows of a check count against its bar, and which of them are the worst."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.reducer import Plan
from modelgate.engine.terms import Array, Column, Term, apply, lookup
from modelgate.engine.view import View
from modelgate.gate.judge import TOLERANCE
from modelgate.metrics.changes import change, is_wrong
from modelgate.metrics.classes import is_binary, true_class_score
from modelgate.metrics.definition import Call
from modelgate.metrics.proxy import with_known_label
from modelgate.table.table import CheckRows

# These metrics see only the mistakes on positive rows, or only those on negative rows.
_OF_POSITIVES = ("recall", "fnr", "npv", "tp", "fn")
_OF_NEGATIVES = ("precision", "fpr", "specificity", "fp", "tn")
# The value of these is that of one row, so the bar applies to single rows.
_OF_ONE_ROW = ("min", "max", "quantile", "max_error", "median_ae", "error_quantile", "max_change")
_FLAGGED = {"regressions": "regressed", "churn": "changed", "missing": "missing"}
_FLAGGED |= {"overlap": "in the reference", "unseen": "not in the reference"}


class Blame(NamedTuple):
    why: str
    flag: Term
    # Orders the flagged rows. Higher is worse.
    rank: Term


def blames(rows: CheckRows, view: View, baseline: View | None, sign: Array, bar: Array) -> Plan[list[Blame]]:
    """Ways to pick rows, from the most telling. Each slice uses the first that flags any of its rows.

    For each slice, `sign` is 1 if the value is too high, and -1 if it is too low.
    """
    call = rows.reading.model.call
    view, baseline = with_known_label(view), baseline and with_known_label(baseline)
    if call.metric.compares:
        view, baseline = replace(view, baseline=baseline), None
    loss, found = _loss(view, call, sign), []
    if loss and baseline and (before := _loss(baseline, call, sign)):
        growth = apply(_growth, loss, before)
        found.append(Blame("regressed", apply(np.greater, growth, 0), growth))
    if loss and "decision" in call.reads:
        return [*found, Blame("wrong", loss, _score_error(rows, view) or loss)]
    if loss and call.metric.name in _OF_ONE_ROW:
        is_strict = rows.reading.check.rule.operator in ("<", ">")
        limit = bar * sign + TOLERANCE * abs(bar) * (-1 if is_strict else 1)
        beyond = apply(np.greater_equal if is_strict else np.greater, loss, lookup(limit))
        return [*found, Blame("beyond the bar", beyond, loss)]
    if call.metric.name == "count" and loss:
        return [Blame("counted", apply(np.greater, loss, 0), loss)]
    # An exact row can pull R² down too, by lying close to the mean, so the errors themselves are used.
    by_errors = call.metric.name in ("r2", "explained_variance", "wape")
    if not (call.metric.exact or by_errors) and (pull := (yield from _influence(view, call, sign))):
        why = _FLAGGED.get(call.metric.name, "worst") if (sign >= 0).all() else "worst"
        found.append(Blame(why, apply(np.greater_equal, pull, 0), pull))
    if loss and call.reads.keys() & {"label", "target"}:
        found.append(Blame("worst", apply(np.not_equal, loss, 0), loss))
    return found


def _influence(view: View, call: Call, sign: Array) -> Plan[Term | None]:
    """How hard each row pulls the metric away from its bar, if the metric is made of single rows."""
    influence = (yield from call.metric.measure(replace(view, paired=True), call)).influence
    if influence is None or influence.selection.table is not view.selection.table:
        return None
    return apply(np.multiply, influence.gradient(), lookup(sign))


def _loss(view: View, call: Call, sign: Array) -> Term | None:
    """How badly one model does on each row, in terms that do not depend on the other rows."""
    reads, name = call.reads.keys(), call.metric.name
    if call.metric.compares:
        return change(view) if name == "max_change" else None
    if reads >= {"label", "decision"}:
        if is_binary(view) or (view.multilabel and call["average"]):
            views = [view] if is_binary(view) else [replace(view, focus=each) for each in view.classes]
            test = np.greater if name in _OF_POSITIVES else np.less if name in _OF_NEGATIVES else np.not_equal
            flags = (_mistaken(test, own) for own in views)
            return reduce(partial(apply, np.logical_or), flags)
        return is_wrong(view)
    if reads >= {"label", "score"}:
        if is_binary(view):
            return apply(_miss, view["label"], view["score"])
        if view.multilabel:
            misses = (apply(_miss, own["label"], own["score"]) for own in view.classes.values())
            return reduce(partial(apply, np.add), misses)
        is_scored = all("score" in own for own in view.classes.values())
        return apply(np.subtract, 1, true_class_score(view)) if is_scored else None
    if reads >= {"target", "prediction"}:
        return apply(np.abs, apply(np.subtract, view["prediction"], view["target"]))
    if "column" in reads or "where" in reads:
        return apply(np.multiply, view["column" if "column" in reads else "where"], lookup(sign))
    return None


def _mistaken(test: np.ufunc, view: View) -> Term:
    """With a proxy, only the rows that have a true grade are known to be wrong."""
    if "grade" not in view.inputs:
        return apply(test, view["label"], view["decision"])
    return apply(np.logical_and, view.inputs["graded"], apply(test, view["grade"], view["decision"]))


def _score_error(rows: CheckRows, view: View) -> Term | None:
    """Of the wrong decisions, those whose score was furthest from the truth come first."""
    score = rows.reading.model.by_role.get("score")
    if not score or view.classes:
        return None
    return apply(_miss, view["grade" if "grade" in view.inputs else "label"], Column(score.key))


def _miss(label: Array, score: Array) -> Array:
    return np.where(label, 1 - score, score)


def _growth(loss: Array, before: Array) -> Any:
    return np.subtract(loss, before, dtype=float)
