"""How closely predictions follow the targets, and how well they order them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.ranks import signed_mean
from modelgate.engine.reducer import Plan, ask, both, together
from modelgate.engine.sums import Extremes, Sum
from modelgate.engine.terms import Array, Term, apply, lookup
from modelgate.engine.view import Selection, View
from modelgate.inference.estimate import Estimate, Influence, Reason
from modelgate.inference.units import heavy_share
from modelgate.metrics.definition import Call, Metric
from modelgate.metrics.means import Measure, mean_value
from modelgate.metrics.regression import concentration, heavy_tailed, regression

ROLES = ("target", "prediction")
LIMITS = (-1.0, 1.0)


class _Correlation(NamedTuple):
    """Of two terms whose means are 0. Arrays are by slice."""

    value: Array
    terms: tuple[Term, Term]
    # One over each term's standard deviation; 0 if it has none, so that no NaN reaches other slices.
    scales: tuple[Array, Array]
    weight: Array

    @property
    def standardised(self) -> list[Term]:
        return [apply(np.multiply, t, lookup(s)) for t, s in zip(self.terms, self.scales, strict=True)]

    def gradient(self, indirect: Term | float = 0.0) -> Term:
        """`indirect` is what a row takes from the correlation by changing the terms of other rows."""
        return apply(_gradient, *self.standardised, indirect, lookup(self.value), lookup(1 / self.weight))


def _gradient(x: Array, y: Array, indirect: Any, correlation: Any, scale: Any) -> Any:
    return (x * y - correlation / 2 * (x * x + y * y) - indirect) * scale


def _correlate(selection: Selection, x: Term, y: Term) -> Plan[_Correlation]:
    products = (apply(np.multiply, *pair) for pair in ((x, y), (x, x), (y, y)))
    weight, shared, *squares = yield [Sum(selection, term) for term in (None, *products)]
    spread = np.sqrt(squares).prod(axis=0)
    # A sum that overflowed, or a spread too small to square, must not give a number.
    value = np.where(np.isfinite(spread) & (spread > 0), shared / spread, np.nan).clip(*LIMITS)
    first, second = np.nan_to_num(np.sqrt(weight / squares), posinf=0)
    return _Correlation(value, (x, y), (first, second), weight)


def _constant_columns(view: View) -> Plan[tuple[Reason, ...]]:
    ends = yield [Extremes(view.selection, view[role]) for role in ROLES]
    pairs = zip(ROLES, ends, strict=True)
    return tuple(Reason(low == high, f"the {role} is constant") for role, (low, high) in pairs)


def _influence(selection: Selection, gradient: Term, value: Array, share: Array) -> Influence:
    """It leaves room for one more unit, of this share, that goes wholly against the order or with it."""
    down, up = (1 + value) * share, (1 - value) * share
    return Influence(selection, lambda: gradient, down, up, LIMITS, "unbounded")


def _centred(selection: Selection, term: Term) -> Plan[Term]:
    return apply(np.subtract, term, lookup((yield from mean_value(selection, term))))


def pearson(view: View, call: Call) -> Plan[Estimate]:
    selection = view.selection
    centred, (constants, share) = yield from both(
        together(_centred(selection, view[role]) for role in ROLES),
        both(_constant_columns(view), heavy_share(selection)),
    )
    found, largest = yield from both(
        _correlate(selection, *centred),
        together(concentration(selection, apply(np.square, term)) for term in centred),
    )
    # Where a few rows hold most of a column's variance, one more of them can undo much of the correlation.
    share = np.fmax(share, abs(found.value) * (1 - found.value**2) * np.fmax(*largest))
    return Estimate(found.value, constants, _influence(selection, found.gradient(), found.value, share))


def spearman(view: View, call: Call) -> Plan[Estimate]:
    selection = view.selection
    ranks, (constants, share) = yield from both(
        together(signed_mean(selection, view[role]) for role in ROLES),
        both(_constant_columns(view), heavy_share(selection)),
    )
    found = yield from _correlate(selection, *ranks)
    # A row moves the ranks of all others, and each of them matters by its residual in the other column.
    own, slope = found.standardised, lookup(np.nan_to_num(found.value))
    shifts = yield from together(
        signed_mean(selection, view[role], apply(_residual, own[1 - at], own[at], slope, lookup(scale)))
        for at, (role, scale) in enumerate(zip(ROLES, found.scales, strict=True))
    )
    # A row at an end of both orders has three times the squared rank of a typical one.
    influence = _influence(selection, found.gradient(apply(np.add, *shifts)), found.value, 3 * share)
    return Estimate(found.value, constants, replace(influence, kind="ranks"))


def _residual(y: Array, x: Array, slope: Any, scale: Any) -> Any:
    return (y - slope * x) * scale


def gini(view: View, call: Call) -> Plan[Estimate]:
    selection = view.selection
    # Centring changes no difference between targets, and keeps the digits of those that are far from 0.
    target, ((constant, tied), share) = yield from both(
        _centred(selection, view["target"]), both(_constant_columns(view), heavy_share(selection))
    )

    def lead(role: str) -> Plan[tuple[Term, Array]]:
        """Each row's mean of (target − targetⱼ) × sign(s − sⱼ), and their sum, which is 2G / weight."""
        parts = yield from together(signed_mean(selection, view[role], own) for own in (None, target))
        term = apply(_lead, target, *parts)
        return term, (yield from ask(Sum(selection, term)))

    (ideal, best), (own, achieved) = yield from together(map(lead, ROLES))
    value = np.where(np.isfinite(best), np.where(tied.slices, 0.0, achieved) / best, np.nan).clip(*LIMITS)
    # Where a few targets make up most of the total, the next such one may be ranked anywhere.
    share = np.fmax(share, (yield from concentration(selection, ideal)))
    gradient = apply(_residual, own, ideal, lookup(value), lookup(2 / best))
    return Estimate(value, (constant,), _influence(selection, gradient, value, share))


def _lead(target: Array, rank: Array, others: Array) -> Any:
    return target * rank - others


def _association(name: str, summary: str, formula: str, measure: Measure, **rest: Any) -> Metric:
    return regression(name, summary, formula, measure, direction="higher", limits=LIMITS, **rest)


METRICS = [
    _association(
        "pearson",
        "The linear correlation of targets and predictions. It is blind to a wrong scale or offset.",
        "cov(y, ŷ) / √(var(y) var(ŷ))",
        heavy_tailed(pearson),
        naive=None,
        aliases=("pearsonr",),
    ),
    _association(
        "spearman",
        "The correlation of the ranks of targets and predictions. Ties share their middle rank.",
        "pearson(rank(y), rank(ŷ))",
        spearman,
        naive=None,
        aliases=("spearmanr",),
    ),
    _association(
        "gini",
        "The normalised Gini index: how well predictions order the targets, where chance is 0.",
        "G(ŷ) / G(y), with G(s) = Σᵢ Σⱼ yᵢ sign(sᵢ − sⱼ)",
        heavy_tailed(gini),
    ),
]
