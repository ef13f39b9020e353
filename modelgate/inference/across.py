"""Gaps and ratios between slices, from each slice's own interval."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.terms import Array
from modelgate.inference.estimate import Doubt, Estimate, Reason
from modelgate.inference.interval import Interval

# Up to this many slices, every pair is tried.
ALL_PAIRS = 256


class Span(NamedTuple):
    """Values, and the distances to the ends of their intervals."""

    value: Array
    down: Array
    up: Array

    def take(self, index: Any) -> Span:
        return Span(*(part[index] for part in self))


def _span(bounds: Interval, tail: float) -> Span:
    low, high = bounds.at(tail)
    return Span(bounds.value, bounds.value - low, high - bounds.value)


def gap(slices: Interval, chosen: Array) -> Interval:
    """The largest value minus the smallest."""
    values = slices.value[chosen]

    def ends(tail: float) -> tuple[Array, Array]:
        proven = _over_pairs(slices, chosen, _corrected(tail, len(values)), _least_difference, np.max)
        possible = _over_pairs(slices, chosen, tail, _least_difference, np.min)
        return np.maximum(proven, 0.0), -possible

    return _summary(slices, chosen, values.max() - values.min(), ends)


def ratio(slices: Interval, chosen: Array) -> Interval:
    """The smallest value over the largest."""
    values = slices.value[chosen]

    def ends(tail: float) -> tuple[Array, Array]:
        proven = _over_pairs(slices, chosen, _corrected(tail, len(values)), _least_ratio, np.max)
        return _over_pairs(slices, chosen, tail, _least_ratio, np.min), 1 / np.maximum(proven, 1.0)

    summary = _summary(slices, chosen, values.min() / values.max(), ends)
    estimate = summary.estimate.unless(np.array([values.min() < 0]), "a ratio needs values of one sign")
    return replace(summary, estimate=estimate.unless(np.array([values.max() == 0]), "it is 0 in every slice"))


def ratio_to(slices: Interval, base: Array, name: str) -> Interval:
    """Each slice's value over that of the slice at `base`."""

    def ends(tail: float) -> tuple[Array, Array]:
        span = _span(slices, tail)
        return _least_ratio(span, span.take(base)), 1 / _least_ratio(span.take(base), span)

    own = slices.estimate
    undefined = (
        *own.undefined,
        Reason(~own.defined[base], f"it is undefined in {name}"),
        Reason(own.value[base] == 0, f"it is 0 in {name}"),
        Reason((own.value < 0) | (own.value[base] < 0), "a ratio needs values of one sign"),
    )
    doubts = tuple(doubt._replace(slices=doubt.slices | doubt.slices[base]) for doubt in own.doubts)
    estimate = Estimate(own.value / own.value[base], undefined, doubts=doubts)
    return Interval(estimate, None if slices.ends is None else ends)


def _summary(
    slices: Interval, chosen: Array, value: float, ends: Callable[[float], tuple[Array, Array]]
) -> Interval:
    doubts = tuple(
        Doubt(np.array([d.slices[chosen].any()]), d.text, d.may_fail) for d in slices.estimate.doubts
    )
    return Interval(Estimate(np.array([value]), doubts=doubts), None if slices.ends is None else ends)


def _corrected(tail: float, count: int) -> float:
    """Bonferroni's correction, since among many pairs of slices some differ by chance."""
    return tail / (count * (count - 1))


def _least_difference(first: Span, second: Span) -> Any:
    return first.value - second.value - np.hypot(first.down, second.up)


def _least_ratio(top: Span, bottom: Span) -> Array:
    """The r at which the lower end of top − r × bottom is 0 (Donner and Zou, 2012)."""
    product = top.value * bottom.value
    spare = np.maximum(top.value**2 - top.down**2, 0.0)
    root = np.sqrt(product**2 - spare * (bottom.value**2 - bottom.up**2))
    return np.where(spare == 0, 0.0, spare / (product + root))


def _over_pairs(
    slices: Interval,
    chosen: Array,
    tail: float,
    end: Callable[[Span, Span], Array],
    pick: Callable[[Array], Array],
) -> Array:
    span = _span(slices, tail).take(chosen)
    span = span.take(_contenders(span))
    pairs = end(span.take((slice(None), None)), span)
    return np.array([pick(pairs[~np.eye(len(pairs), dtype=bool)])])


def _contenders(span: Span) -> Array:
    """The slices worth pairing: those that are lowest or highest at some fraction of their intervals."""
    if len(span.value) <= ALL_PAIRS:
        return np.arange(len(span.value))
    reaches = [span.value + part * side for part in np.linspace(0, 1, 17) for side in (-span.down, span.up)]
    extremes = [pick(reach) for reach in reaches for pick in (np.argmin, np.argmax)]
    return np.unique([0, 1, *extremes])
