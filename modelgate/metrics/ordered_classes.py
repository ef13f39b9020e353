"""Agreement on classes that have an order, where a mistake counts by how far off it is."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelgate.engine.reducer import Plan, both
from modelgate.engine.terms import Array, Term, apply, lookup
from modelgate.engine.view import View
from modelgate.inference.estimate import Estimate, Influence, Reason
from modelgate.inference.units import heavy_share
from modelgate.metrics.confusion_matrix import class_cells
from modelgate.metrics.definition import Argument

POWERS = {"linear": 1, "quadratic": 2}
WEIGHTS = Argument("weights", "choice", choices=tuple(POWERS))
ONE_CLASS = "every row and decision is of one class"


def weighted_kappa(view: View, weights: str) -> Plan[Estimate]:
    """1 − the mean distance from truth to decision, over the distance that chance would give."""
    found, share = yield from both(class_cells(view), heavy_share(view.selection))
    power, count, slices = POWERS[weights], len(view.class_order), view.selection.slice_count
    places = tuple(map(view.class_order.index, view.classes))
    number, *cells = found.tally.index
    true, decided = (_place(own, places) for own in cells)
    total = np.bincount(number, found.tally.weight, slices)
    shares = found.tally.weight / total[number]
    distance = abs(np.subtract.outer(np.arange(count), np.arange(count))) ** float(power)
    truths, decisions = (
        np.bincount(number * count + own, shares, slices * count).reshape(slices, count)
        for own in (true, decided)
    )
    # By slice and class: the mean distance from a true class to a random decision, and the other way.
    of_truth, of_decision = decisions @ distance, truths @ distance
    chance = (truths * of_truth).sum(axis=1)
    shortfall = np.bincount(number, shares * distance[true, decided], slices) / chance
    # A row's influence is `raised` for each of its two classes, less its own distance, over `chance`.
    raised = [shortfall[:, None] * (own - chance[:, None] / 2) for own in (of_truth, of_decision)]

    def gradient() -> Term:
        label, decision = (apply(_place, view[role], places) for role in ("label", "decision"))
        parts = lookup(raised[0], label), lookup(raised[1], decision), lookup(1 / (chance * total))
        return apply(_gradient, label, decision, power, *parts)

    # The worst row goes from one end of the order to the other, and the best is decided correctly.
    down = distance[0, -1] - np.minimum(*(raised[0][:, end] + raised[1][:, -1 - end] for end in (0, -1)))
    up = (raised[0] + raised[1]).max(axis=1)
    steps = (step.clip(0) * share / chance for step in (down, up))
    influence = Influence(view.selection, gradient, next(steps), next(steps), (-1.0, 1.0), "bounded")
    return Estimate(1 - shortfall, (Reason(chance == 0, ONE_CLASS),), influence)


def _place(classes: Array, places: tuple[int, ...]) -> Array:
    return np.array(places, dtype=np.intp).take(classes)


def _gradient(label: Array, decision: Array, power: int, true: Any, decided: Any, scale: Any) -> Any:
    return (true + decided - abs(label - decision) ** power) * scale
