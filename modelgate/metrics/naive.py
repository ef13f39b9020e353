"""The naive model: the best constant output for a metric, in each slice."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from modelgate.engine.counts import Counts, Tally
from modelgate.engine.reducer import Plan, together
from modelgate.engine.sums import Extremes
from modelgate.engine.terms import Array, apply, lookup
from modelgate.engine.view import View
from modelgate.metrics.classes import is_binary
from modelgate.metrics.definition import Call
from modelgate.metrics.means import mean_value
from modelgate.metrics.quantiles import quantiles
from modelgate.metrics.slice_classes import classes_in

# Each output's value by slice, and with many classes also by class.
Constants = Mapping[str, Array]
# How many sizes of label set are tried. With up to 20 labels, that covers every size.
MOST_TRIES = 64
# A set of labels and its slice must fit in one integer.
MOST_LABELS_IN_A_SET = 40


def naive_view(view: View, call: Call) -> Plan[View]:
    """The view with the model's outputs replaced by the best of the metric's candidates."""
    assert call.metric.naive is not None
    candidates = yield from call.metric.naive(view, call)
    if len(candidates) == 1:
        return with_constants(view, candidates[0])
    estimates = yield from together(call.metric.measure(with_constants(view, c), call) for c in candidates)
    sign = -1 if call.metric.direction == "lower" else 1
    best = np.argmax([np.where(e.defined, sign * e.value, -np.inf) for e in estimates], axis=0)
    chosen = {
        role: np.array([c[role] for c in candidates])[best, np.arange(len(best))] for role in candidates[0]
    }
    return with_constants(view, chosen)


def with_constants(view: View, constants: Constants) -> View:
    inputs = {role: lookup(values) for role, values in constants.items() if values.ndim == 1}
    # A table for each class is costly with many slices, so only outputs that the model has are replaced.
    roles = {role for own in view.classes.values() for role in own}
    by_class = {role: values for role, values in constants.items() if values.ndim == 2 and role in roles}
    classes = {
        name: {**own, **{role: lookup(values[:, i]) for role, values in by_class.items()}}
        for i, (name, own) in enumerate(view.classes.items())
    }
    if view.exclusive and "score" in constants:
        inputs["top_score"] = lookup(constants["score"].max(axis=1))
    if view.exclusive:
        for i, own in enumerate(classes.values()):
            own["decision"] = apply(np.equal, inputs["decision"], i)
    return replace(view, inputs={**view.inputs, **inputs}, classes=classes)


def constant_classifiers(view: View, call: Call) -> Plan[list[Constants]]:
    """Each class's base rate as its score, with every decision that could be the best one."""
    scores: dict[str, Array] = {}
    if view.exclusive:
        (tally,) = yield [Counts(view.selection, (view.inputs["label"],), (len(view.classes),))]
        decisions = _winners(view, call, tally)
        # By slice, scores are costly and made only if read. Those of the whole table also serve other checks.
        if tally.shape[0] == 1 or call.reads.keys() - {"label", "decision"}:
            weight = tally.dense(tally.weight)
            scores["score"] = weight / weight.sum(axis=1, keepdims=True)
    else:
        labels = view.each_class("label") if view.classes else [view["label"]]
        # The same counts that AUC asks for, so that they cost no pass of their own.
        tallies = yield [Counts(view.selection, (label,), (2,)) for label in labels]
        weights = (tally.dense(tally.weight) for tally in tallies)
        means = [weight[:, 1] / weight.sum(axis=1) for weight in weights]
        scores["score"] = rates = np.stack(means, axis=1) if view.classes else means[0]
        decisions = [np.zeros(rates.shape, bool), np.ones(rates.shape, bool)]
        if not is_binary(view) and "decision" in call.reads:
            decisions += yield from _label_sets(view, call, rates)
    return [{**scores, "decision": d} for d in decisions[: None if "decision" in call.reads else 1]]


def _winners(view: View, call: Call, labels: Tally) -> list[Array]:
    """The classes that are worth trying as the constant decision, each as an array over slices."""
    if view.focus is not None:
        own = list(view.classes).index(view.focus)
        return [np.full(labels.shape[0], number % len(view.classes)) for number in (own, own + 1)]
    entries = classes_in(labels)
    weight = np.bincount(entries.find(*labels.index), labels.weight, entries.size)

    def first(extreme: np.ufunc) -> Any:
        is_extreme = weight == entries.spread(entries.reduce(extreme, weight))
        return entries.reduce(np.minimum, np.where(is_extreme, entries.places()[1], entries.classes - 1))

    # Specificity weighted by class is best served by always choosing the rarest.
    return [first(np.maximum), *([first(np.minimum)] if call["average"] == "weighted" else [])]


def _label_sets(view: View, call: Call, rates: Array) -> Plan[list[Array]]:
    """Sets of labels that a naive model could decide for every row, besides none and all."""
    labels = view.each_class("label")
    if call["average"] == "micro":
        # The candidates are the k commonest labels, for several k.
        place = (-rates).argsort(axis=1).argsort(axis=1)
        return [place < count for count in np.unique(np.geomspace(1, len(labels), MOST_TRIES).round())]
    if call["average"] is not None or len(labels) > MOST_LABELS_IN_A_SET:
        return [rates > 0.5]
    # When every label of a row must be right, the best constant is the commonest whole set.
    (tally,) = yield [Counts(view.selection, tuple(labels), (2,) * len(labels))]
    number, *flags = tally.index
    by_weight = np.argsort(-tally.weight, kind="stable")
    slices, first = np.unique(number[by_weight], return_index=True)
    commonest = np.zeros(rates.shape, bool)
    commonest[slices] = np.stack(flags, axis=1)[by_weight[first]]
    return [rates > 0.5, commonest]


def _predicting(values: Array) -> list[Constants]:
    return [{"prediction": values, "quantile": values}]


def target_mean(view: View, call: Call) -> Plan[list[Constants]]:
    return _predicting((yield from mean_value(view.selection, view["target"])))


def target_log_mean(view: View, call: Call) -> Plan[list[Constants]]:
    return _predicting(np.expm1((yield from mean_value(view.selection, apply(np.log1p, view["target"])))))


def target_midrange(view: View, call: Call) -> Plan[list[Constants]]:
    ((lowest, highest),) = yield [Extremes(view.selection, view["target"])]
    return _predicting((lowest + highest) / 2)


def target_quantile(view: View, call: Call) -> Plan[list[Constants]]:
    """The median, unless the metric has a `q` of its own."""
    at = yield from quantiles(view.selection, view["target"])
    return _predicting(at([call["q"] or 0.5])[0])


def target_relative_median(view: View, call: Call) -> Plan[list[Constants]]:
    """The median weighted by 1 / |target|, which is the constant with the least relative error."""
    weight = apply(_per_size, view.selection.weight or 1.0, view["target"])
    return target_quantile(replace(view, selection=replace(view.selection, weight=weight)), call)


def _per_size(weight: Array, target: Array) -> Any:
    return weight / abs(target)
