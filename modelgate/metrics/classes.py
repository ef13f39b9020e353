"""Many classes: a binary metric for one class against the rest, or averaged over all of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modelgate.inference.estimate import Estimate, linear
from modelgate.metrics.definition import Call
from modelgate.metrics.means import Measure
from modelgate.summary.reducer import Plan, both, together
from modelgate.summary.sums import Sum
from modelgate.summary.terms import Array, Term, Total, apply, lookup
from modelgate.summary.view import View


def is_binary(view: View) -> bool:
    return not view.classes or view.focus is not None


def over_classes(binary: Measure, overall: Measure | None = None) -> Measure:
    """Lifts a binary measure. `overall` serves a rule that names neither an average nor a class."""

    def measure(view: View, call: Call) -> Plan[Estimate]:
        if is_binary(view):
            return binary(view, call)
        return overall(view, call) if overall and call["average"] is None else average(binary, view, call)

    return measure


def average(binary: Measure, view: View, call: Call) -> Plan[Estimate]:
    """The mean over the classes that occur, or for `weighted` the mean by their share of the truth."""
    names = [name for name, inputs in view.classes.items() if call.reads.keys() <= inputs.keys()]
    views = [replace(view, focus=name, paired=True) for name in names]
    estimates, (support, present) = yield from both(
        together(binary(own, call) for own in views), _occurrence(views, call)
    )
    fill = worst_rate(call)
    values = np.array([np.where(e.defined, e.value, fill) for e in estimates])
    defined = np.array([e.defined for e in estimates])
    size = support if call["average"] == "weighted" else present
    shares = np.nan_to_num(size / size.sum(axis=0))
    value = (shares * values).sum(axis=0)

    parts = [(s * d, e.influence) for s, d, e in zip(shares, defined, estimates, strict=True) if e.influence]
    result = Estimate(value, notes=fill_note(call, names, (shares > 0) & ~defined))
    if parts:
        influence = replace(linear(parts), limits=call.metric.limits, variance=None, strata=None)
        if view.task == "multiclass":
            # A row is in one class, so it can be extreme for that one and for one other.
            down, up = (
                2 * np.max([f * np.nan_to_num(getattr(p, side)) for f, p in parts], axis=0) for side in _SIDES
            )
            steps = np.minimum(influence.step_down, down), np.minimum(influence.step_up, up)
            influence = replace(influence, step_down=steps[0], step_up=steps[1])
        if call["average"] == "weighted":
            pulls = (values - value) / support.sum(axis=0)
            shifts = [
                apply(np.multiply, own["label"], lookup(p)) for own, p in zip(views, pulls, strict=True)
            ]
            gradient = influence.gradient
            influence = replace(influence, gradient=lambda: Total([gradient(), *shifts]))
        doubts = [
            d._replace(slices=d.slices & (s > 0))
            for s, e in zip(shares, estimates, strict=True)
            for d in e.doubts
        ]
        result = replace(result, influence=influence, doubts=tuple(doubts))
    else:
        result = replace(result, ends=lambda tail: _mean_ends(estimates, shares, values, tail))
    return result.unless(~(defined & (shares > 0)).any(axis=0), "it is undefined for every class")


_SIDES = ("step_down", "step_up")


def _occurrence(views: Sequence[View], call: Call) -> Plan[tuple[Array, Array]]:
    """By class and slice: the weight in the truth, and whether it is in the truth or the decisions."""
    roles = [role for role in ("label", "decision") if role in call.reads]
    sums = yield [Sum(view.selection, view[role]) for view in views for role in roles]
    weights = np.reshape(sums, (len(views), len(roles), -1))
    return weights[:, 0], weights.sum(axis=1) > 0


def _mean_ends(
    estimates: Sequence[Estimate], shares: Array, values: Array, tail: float
) -> tuple[Array, Array]:
    ends = np.array([e.ends(tail) for e in estimates if e.ends])
    low, high = (np.where(np.isfinite(ends[:, side]), ends[:, side], values) for side in (0, 1))
    return (shares * low).sum(axis=0), (shares * high).sum(axis=0)


def worst_rate(call: Call) -> float:
    """What an undefined class counts as in an average: never something that helps the model."""
    return 1.0 if call.metric.direction == "lower" else 0.0


def fill_note(call: Call, names: Sequence[str], filled: Array) -> tuple[str, ...]:
    """`filled` is by class and slice."""
    undefined = [name for name, slices in zip(names, filled.any(axis=1), strict=True) if slices]
    if not undefined:
        return ()
    shown = ", ".join(undefined[:5]) + (f" and {len(undefined) - 5:,} more" if len(undefined) > 5 else "")
    return (f"{call} counts a class as {worst_rate(call):g} where it is undefined: {shown}",)


def true_class_score(view: View) -> Term:
    return apply(_pick, view["label"], *view.each_class("score"))


def _pick(label: Array, *scores: Any) -> Array:
    return np.stack(np.broadcast_arrays(label, *scores)[1:])[label, np.arange(len(label))]
