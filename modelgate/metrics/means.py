"""Estimates that are one sum over another: means, ratios and proportions."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Plan, ask, both
from modelgate.engine.sums import Sum
from modelgate.engine.terms import Term, apply, lookup
from modelgate.engine.view import Selection, View
from modelgate.inference.estimate import Estimate, Influence, Reason
from modelgate.inference.units import heavy_share
from modelgate.metrics.definition import LOSS, RATE, Call

Measure = Callable[[View, Call], Plan[Estimate]]
NO_ROWS = "there are no rows"


def ratio(
    selection: Selection,
    top: Term,
    bottom: Term | None,
    limits: tuple[float, float] = LOSS,
    why: str = NO_ROWS,
) -> Plan[Estimate]:
    """Σ weight × top over Σ weight × bottom. `why` explains a zero denominator."""
    above, below = yield [Sum(selection, top), Sum(selection, bottom)]
    # A sum that overflowed must not make the ratio a perfect 0.
    value = np.where(np.isfinite(below), above / below, np.nan)

    def gradient() -> Term:
        return apply(_excess, top, 1.0 if bottom is None else bottom, lookup(value), lookup(1 / below))

    influence = Influence(selection, gradient, 0.0, 0.0, limits, "unbounded")
    return Estimate(value, (Reason(below == 0, why),), influence)


def _excess(top: Any, bottom: Any, value: Any, scale: Any) -> Any:
    excess = top - value * bottom
    excess *= scale
    return excess


def mean(selection: Selection, term: Term, limits: tuple[float, float] = LOSS) -> Plan[Estimate]:
    """The weighted mean of a term that lies within `limits`."""
    if not math.isfinite(limits[1] - limits[0]):
        return (yield from ratio(selection, term, None, limits))
    estimate, share = yield from both(ratio(selection, term, None, limits), heavy_share(selection))
    assert estimate.influence is not None
    down, up = (estimate.value - limits[0]) * share, (limits[1] - estimate.value) * share
    return replace(
        estimate, influence=replace(estimate.influence, step_down=down, step_up=up, kind="bounded")
    )


def proportion(selection: Selection, flag: Term) -> Plan[Estimate]:
    """The weighted share of rows where `flag` is true."""
    tally, share = yield from both(ask(Counts(selection, (flag,), (2,))), heavy_share(selection))
    weight, squares = tally.dense(tally.weight), tally.dense(tally.squares)
    total = weight.sum(axis=1)
    value = weight[:, 1] / total
    slopes = (np.arange(2) - value[:, None]) / total[:, None]

    def variance() -> Any:
        return (slopes**2 * squares).sum(axis=1)

    steps = (value * share, (1 - value) * share)
    return Estimate(
        value, influence=Influence(selection, lambda: lookup(slopes, flag), *steps, RATE, "count", variance)
    )


def per_row(function: Callable[..., Any], view: View, call: Call) -> Term:
    """`function` of the inputs that the metric reads, and then of its own numeric arguments."""
    numbers = [call[argument.name] for argument in call.metric.arguments if argument.kind == "number"]
    return apply(function, *(view[role] for role in call.reads), *numbers)


def mean_of(loss: Callable[..., Any]) -> Measure:
    return lambda view, call: mean(view.selection, per_row(loss, view, call), call.metric.limits)


def share_of(condition: Callable[..., Any]) -> Measure:
    return lambda view, call: proportion(view.selection, per_row(condition, view, call))
