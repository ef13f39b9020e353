"""Many classes: a binary metric for one class against the rest, or averaged over all of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modelgate.engine.reducer import Plan, both, together
from modelgate.engine.sums import Sum
from modelgate.engine.terms import Array, Term, Total, apply, lookup
from modelgate.engine.view import View
from modelgate.errors import listed
from modelgate.inference.estimate import Doubt, Estimate, Influence, Reason, linear
from modelgate.metrics.definition import Call
from modelgate.metrics.means import Measure


def is_binary(view: View) -> bool:
    return not view.classes or view.focus is not None


def over_classes(binary: Measure, overall: Measure | None = None) -> Measure:
    """Extends a binary measure to many classes. `overall` is for a rule with no average and no class."""

    def measure(view: View, call: Call) -> Plan[Estimate]:
        if is_binary(view):
            return binary(view, call)
        return overall(view, call) if overall and call["average"] is None else average(binary, view, call)

    return measure


def average(binary: Measure, view: View, call: Call) -> Plan[Estimate]:
    """The mean over the classes that occur, or for `weighted` the mean by their share of the truth."""
    names = [name for name, inputs in view.classes.items() if call.reads.keys() <= inputs.keys()]
    views = [replace(view, focus=name, averaged=True) for name in names]
    estimates, (support, present) = yield from both(
        together(binary(own, call) for own in views), _occurrence(view, names, call)
    )
    defined = np.array([each.defined for each in estimates])
    values = np.where(defined, [each.value for each in estimates], worst_rate(call))
    size = support if call["average"] == "weighted" else present
    shares = np.nan_to_num(size / size.sum(axis=0))
    mean = Estimate(
        (shares * values).sum(axis=0),
        (Reason(~(defined & (shares > 0)).any(axis=0), "it is undefined for every class"),),
        doubts=_doubts(estimates, shares),
        notes=fill_note(call, names, (shares > 0) & ~defined),
    )
    if call["average"] != "weighted":
        mean = replace(mean, notes=mean.notes + absence_note(call, names, ~present & present.any(axis=0)))
    if estimates[0].influence is None:
        return replace(mean, ends=lambda tail: _mean_ends(estimates, shares, values, tail))
    influence = _mean_influence(view, call, estimates, shares * defined)
    if call["average"] == "weighted":
        influence = _with_shifting_shares(influence, views, (values - mean.value) / support.sum(axis=0))
    return replace(mean, influence=influence)


def _doubts(estimates: Sequence[Estimate], shares: Array) -> tuple[Doubt, ...]:
    """A doubt about any class that counts is a doubt about the mean."""
    return tuple(
        same[0]._replace(slices=(np.array([doubt.slices for doubt in same]) & (shares > 0)).any(axis=0))
        for same in zip(*(each.doubts for each in estimates), strict=True)
    )


def _mean_influence(view: View, call: Call, estimates: Sequence[Estimate], shares: Array) -> Influence:
    parts = [(share, each.influence) for share, each in zip(shares, estimates, strict=True) if each.influence]
    influence = replace(linear(parts), limits=call.metric.limits, variance=None, strata=None)
    if not view.exclusive:
        return influence
    # A row is in one class, so it can be extreme for that one and for one other.
    steps = np.array([np.broadcast_arrays(share * p.step_down, share * p.step_up) for share, p in parts])
    steps = np.nan_to_num(steps)
    down, up = np.minimum(steps.sum(axis=0), 2 * steps.max(axis=0))
    return replace(
        influence, step_down=down, step_up=up, hidden=hidden_variance(steps.sum(axis=1)).sum(axis=0)
    )


def hidden_variance(spans: Array) -> Any:
    """Variance measured about each class's own mean is too low by up to one row's, (span / 2)²."""
    return np.square(spans / 2)


def _with_shifting_shares(influence: Influence, views: Sequence[View], pulls: Array) -> Influence:
    """A row also raises its own class's share, which pulls the mean towards that class's value."""
    shifts = [apply(np.multiply, own["label"], lookup(pull)) for own, pull in zip(views, pulls, strict=True)]
    return replace(influence, gradient=lambda: Total([influence.gradient(), *shifts]))


def _occurrence(view: View, names: Sequence[str], call: Call) -> Plan[tuple[Array, Array]]:
    """By class and slice: the weight in the truth, and whether it is in the truth or the decisions.

    A class that only a baseline decides is left out, or one stray output would lower the bar.
    """
    roles = [role for role in ("label", "decision") if role in call.reads]
    models = [view, view.rival] if view.rival else [view]
    sums = yield [Sum(view.selection, m.classes[n][role]) for m in models for n in names for role in roles]
    weights = np.reshape(sums, (len(models), len(names), len(roles), -1))
    return weights[0, :, 0], (weights.sum(axis=2) > 0).all(axis=0)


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
    """`filled` is by class, and perhaps by slice."""
    return _note(f"{call} counts a class as {worst_rate(call):g} where it is undefined", names, filled)


def absence_note(call: Call, names: Sequence[str], left_out: Array) -> tuple[str, ...]:
    """`left_out` is by class, and perhaps by slice."""
    return _note(f"{call} leaves a class out where it is never true", names, left_out)


def _note(text: str, names: Sequence[str], concerned: Array) -> tuple[str, ...]:
    chosen = [name for name, slices in zip(names, concerned, strict=True) if slices.any()]
    return (f"{text}: {listed(chosen, 5)}",) if chosen else ()


def true_class_score(view: View) -> Term:
    return apply(_pick, view["label"], *view.each_class("score"))


def _pick(label: Array, *scores: Any) -> Array:
    return np.stack(np.broadcast_arrays(label, *scores)[1:])[label, np.arange(len(label))]
