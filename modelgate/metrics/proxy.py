"""A ratio of sums whose truth only a random few rows have, sharpened by a proxy that every row has.

This is prediction-powered inference (PPI++). The value on the graded rows is moved by how far the proxy's
value on all rows lies from its value on those. The proxy's own bias cancels in that difference.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Plan, ask, both, together
from modelgate.engine.sums import Moments, Powers, Sum, count_rows
from modelgate.engine.terms import Array, Term, apply, lookup
from modelgate.engine.view import Selection, View
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.estimate import Estimate, Influence, rescaled
from modelgate.inference.interval import CONTINUITY, FEWEST_UNITS, score_interval
from modelgate.inference.units import heavy_weight
from modelgate.metrics.definition import RATE, Call

# The metrics of a binary task that are one sum over another, and so can be corrected.
CORRECTED = (
    *("accuracy", "error_rate", "hamming_loss", "precision", "recall", "specificity", "npv", "fpr", "fnr"),
    *("f1", "fbeta", "jaccard", "prevalence"),
)
# With fewer graded rows in the denominator, the value would be little more than the proxy's own value.
FEWEST_COUNTED = 10


class Parts(NamedTuple):
    """What each row adds to the numerator and to the denominator. Both lie between 0 and 1."""

    top: Term
    bottom: Term


def corrected_mean(
    selection: Selection, grade: Term, proxy: Term, limits: tuple[float, float], call: Call
) -> Plan[Estimate]:
    """The mean of a grade, which is NaN on the rows that have none."""
    low, width = limits[0], limits[1] - limits[0]

    def parts(term: Term) -> Parts:
        return Parts(apply(_scaled, term, low, width), apply(float, 1))

    return rescaled((yield from _corrected(selection, grade, proxy, parts, call)), width, low)


def _scaled(values: Array, low: float, width: float) -> Array:
    return (values - low) / width


def corrected_rate(view: View, call: Call, tops: Array, bottoms: Array) -> Plan[Estimate]:
    """`tops` and `bottoms` are what a row adds if it is a tn, an fp, an fn or a tp."""
    cells = [tuple(own / bottoms.max()) for own in (tops, bottoms)]

    def parts(label: Term) -> Parts:
        return Parts(*(apply(_expected, own, label, view["decision"]) for own in cells))

    return _corrected(view.selection, view["grade"], view["proxy"], parts, call)


def with_known_label(view: View) -> View:
    """With a proxy, only a row that has a true grade is known to be wrong. The others count as right."""
    if not view.inputs.keys() >= {"grade", "decision"}:
        return view
    label = apply(np.where, view["graded"], view["grade"], view["decision"])
    return replace(view, inputs={**view.inputs, "label": label})


def _expected(cells: tuple[float, ...], label: Array, decision: Any) -> Any:
    """A proxy may give the chance of a positive, and not a class."""
    tn, fp, fn, tp = cells
    negative, positive = np.where(decision, fp, tn), np.where(decision, tp, fn)
    return negative + label * (positive - negative)


class _Graded(NamedTuple):
    """The rows that have a true grade. Arrays are by slice."""

    selection: Selection
    flag: Term
    weight: Array

    def only(self, term: Term) -> Term:
        return apply(np.where, self.flag, term, 0.0)

    def means(self, parts: Parts) -> Plan[Array]:
        sums = yield [Sum(self.selection, self.only(term)) for term in parts]
        return np.array([each / self.weight for each in sums])

    def deviation(self, parts: Parts, means: Array, value: Array) -> Term:
        """A graded row's effect on the mean of top − value × bottom, for a weight of 1."""
        return self.only(_deviation(parts, means, value, self.weight))


def _deviation(parts: Parts, means: Array, value: Array, weight: Array) -> Term:
    return apply(_centred, *parts, *map(lookup, (value, means[0] - value * means[1], weight)))


def _centred(top: Any, bottom: Any, value: Any, centre: Any, weight: Any) -> Any:
    return (top - value * bottom - centre) / weight


def _corrected(
    selection: Selection, grade: Term, proxy: Term, parts: Callable[[Term], Parts], call: Call
) -> Plan[Estimate]:
    true, judged, flag = parts(grade), parts(proxy), apply(np.isfinite, grade)
    graded_weight, weight, *sums = yield [Sum(selection, term) for term in (flag, None, *judged)]
    graded, everywhere = _Graded(selection, flag, graded_weight), np.array(sums) / weight
    (true_means, judged_means), (units, counted, share) = yield from both(
        together(map(graded.means, (true, judged))), _sizes(graded, true.bottom)
    )
    alone = true_means[0] / true_means[1]
    proxy_weight = yield from _proxy_weight(
        selection, graded.deviation(true, true_means, alone), graded.deviation(judged, judged_means, alone)
    )
    top, bottom = true_means + proxy_weight * (everywhere - judged_means)
    value = (top / bottom).clip(0, 1)

    own = graded.deviation(true, true_means, value)
    mistakes = apply(_plus, own, graded.deviation(judged, judged_means, value), lookup(-proxy_weight))
    whole = apply(_plus, mistakes, _deviation(judged, everywhere, value, weight), lookup(proxy_weight))
    gradient = apply(np.divide, whole, lookup(bottom))
    of_own, of_mistakes, of_all = yield [Moments(selection, term) for term in (own, mistakes, gradient)]
    # The steps allow for a mistake of the proxy that the graded rows happened to miss.
    step = share / bottom
    steps = step * (value + proxy_weight * (1 - value)), step * (1 - value + proxy_weight * value)
    influence = Influence(
        selection,
        lambda: gradient,
        *steps,
        RATE,
        "bounded",
        # With the continuity correction, this widens each end by half a step in all, as for a count.
        bias=(step / 2 - CONTINUITY["bounded"] * sum(steps),) * 2,
        # The mean and the proxy's weight were both fitted to the graded rows.
        hidden=_squares(of_mistakes) / bottom**2 * 2 / (units - 2),
    )
    unit = "clusters" if selection.cluster else "rows"
    estimate = (
        Estimate(value, influence=influence)
        .unless(units < FEWEST_UNITS, f"fewer than {FEWEST_UNITS} of its {unit} have a true grade")
        .unless(counted < FEWEST_COUNTED, f"fewer than {FEWEST_COUNTED} graded rows are in its denominator")
        .unless(bottom <= 0, "the true grades and the proxy disagree too much on its denominator")
    )
    width = partial(_width, value)
    gain = width(_squares(of_own) / bottom**2, step * value, step * (1 - value), step) / width(
        _squares(of_all) + influence.hidden, *steps, step
    )
    return (yield from _with_note_on_gain(estimate, graded, gain**2, call))


def _plus(first: Any, second: Any, factor: Any) -> Any:
    return first + factor * second


def _squares(powers: Powers) -> Array:
    return powers.squares[:, 0]


def _sizes(graded: _Graded, bottom: Term) -> Plan[tuple[Array, Array, Array]]:
    """How many units are graded; how many graded rows are counted; and one more unit's share of them."""
    selection = graded.selection
    by_unit, counted, tally = yield [
        Moments(selection, None, graded.flag, 2),
        count_rows(selection, apply(np.greater, graded.only(bottom), 0)),
        Counts(selection, (), ()),
    ]
    heavy = np.fmax(by_unit.squares[:, 1] / graded.weight, heavy_weight(*tally.tables()))
    return by_unit.units[:, 1], counted, heavy / graded.weight


def _proxy_weight(selection: Selection, true: Term, judged: Term) -> Plan[Array]:
    """PPI++'s λ: the share of the proxy's correction that leaves the least variance. 0 if it is useless."""
    weighted = apply(np.multiply, judged, selection.weight or 1.0)
    shared, spread = yield [Sum(selection, apply(np.multiply, weighted, term)) for term in (true, judged)]
    # A proxy that is the same on every graded row leaves only rounding errors.
    return np.where(spread > 1e-24, shared / spread, 0.0).clip(0, 1)


def _width(value: Array, variance: Array, down: Array, up: Array, step: Array) -> Array:
    low, high = score_interval(value, variance, (down, up), RATE, normal_quantile(0.025), continuity=0)
    return np.asarray(high - low + step)


def _with_note_on_gain(estimate: Estimate, graded: _Graded, gain: Array, call: Call) -> Plan[Estimate]:
    """Says how many true grades it would take, without the proxy, to get an interval as narrow."""
    grades = yield from ask(count_rows(graded.selection, graded.flag))
    if not (defined := estimate.defined).any():
        return estimate
    had, worth = (own[defined].sum() for own in (grades, grades * gain))
    where = " in its slices" * (len(defined) > 1)
    note = f"{call}{where}: with the proxy, {had:,.0f} true grades are worth about {worth:,.0f}"
    return replace(estimate, notes=(note,))
