"""How far a column has moved from a reference table. Missing values and new categories count."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.counts import Counts, Tally
from modelgate.engine.curve import Ranked, Steps, curve_keys
from modelgate.engine.reducer import Plan, ask, both, together
from modelgate.engine.terms import Array
from modelgate.engine.view import View
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.estimate import Estimate, Share
from modelgate.inference.units import heavy_share
from modelgate.metrics import distributions
from modelgate.metrics.bins import TENTHS, binned
from modelgate.metrics.definition import FINITE, LOSS, RATE, Call, Metric
from modelgate.metrics.means import Measure
from modelgate.metrics.quantiles import rank_values
from modelgate.metrics.scores import distribution_band
from modelgate.metrics.table import COLUMN, anywhere

# What stands in for the share of an empty bin, whose logarithm would be infinite.
EMPTY_SHARE = 1e-4
NO_REFERENCE = "the reference table has no rows in this slice"


def _beside(view: View, of_reference: Array) -> Array:
    """An array over the reference's slices, for today's. With S of those, slice i is compared with i % S."""
    return np.resize(of_reference, view.selection.slice_count)


def _as_shares(tally: Tally) -> Tally:
    return replace(tally, weight=tally.weight / tally.by_slice(tally.weight)[tally.index[0]])


def _categories(view: View, count: int) -> Counts:
    return Counts(view.selection, (view["column"],), (count,))


def _reference_bins(view: View, reference: View) -> Plan[tuple[Counts, Tally, Callable[..., list[Share]]]]:
    """How to count today's rows by bin, the reference's counts, and how to describe a slice's bins."""
    if (names := view.categories) is not None:
        before = yield from ask(_categories(reference, len(names)))
        return _categories(view, len(names)), before, partial(distributions.of_categories, names)
    bins, before = yield from binned(reference)
    return bins.counts(view), before, partial(distributions.of_bins, bins)


def _over_bins(part: Callable[[Array, Array], Array], now: Tally, before: Tally) -> Array:
    """Each slice's sum of `part` of the two shares, over the bins that occur in either table.

    One slice of the reference may serve all of today's, so its bins are not listed again for each.
    """
    number, key = now.index
    known = np.append(np.ravel_multi_index(before.index, before.shape), math.prod(before.shape))
    cell = number % before.shape[0] * before.shape[1] + key
    at = known.searchsorted(cell)
    shared = known[at] == cell
    total = now.by_slice(part(now.weight, np.append(before.weight, 0)[at] * shared))
    alone = part(0 * before.weight, before.weight)
    all_alone, weight = (np.resize(before.by_slice(own), len(total)) for own in (alone, before.weight))
    vanished = all_alone - now.by_slice(np.append(alone, 0)[at] * shared)
    has_rows = (now.by_slice(now.weight) > 0) & (weight > 0)
    return np.where(has_rows, total + vanished, np.nan)


def _binned(squared: Callable[[Array, Array], Array], per_psi: float, *, root: bool) -> Measure:
    """`squared` gives each bin's part of a squared distance. A small one is about `per_psi` × PSI."""

    def measure(view: View, call: Call) -> Plan[Estimate]:
        assert view.reference is not None
        # The reference comes first for categories too, so that all columns share one pass over today's rows.
        (counts, before, describe), unit_before = yield from both(
            _reference_bins(view, view.reference), heavy_share(view.reference.selection)
        )
        now, unit = yield from both(ask(counts), heavy_share(view.selection))
        now, before, units = _as_shares(now), _as_shares(before), (unit, _beside(view, unit_before))
        distance = np.sqrt(_over_bins(squared, now, before).clip(0))

        def ends(tail: float) -> tuple[Array, Array]:
            bins = _over_bins(lambda a, b: (a > 0) | (b > 0), now, before)
            noise = np.sqrt(per_psi * (units[0] + units[1]))
            q = normal_quantile(tail)
            # Noise in every bin lengthens a distance; only noise along the drift can shorten it.
            low, high = (distance - (q + np.sqrt(bins - 1.0)) * noise).clip(0), distance + 1.5 * q * noise
            new = _over_bins(lambda a, b: a * (a > 20 * b), now, before)
            gone = _over_bins(lambda a, b: b * (b > 20 * a), now, before)
            rare = _rare_bins(squared, new, units[0], tail) + _rare_bins(squared, gone, units[1], tail)
            high = np.maximum(high, np.sqrt(distance**2 + rare))
            return (low, high.clip(0, 1)) if root else (low**2, high**2)

        def explain(slices: Sequence[int]) -> list[list[Share]]:
            return [describe((before, now), number) for number in slices]

        estimate = Estimate(distance if root else distance**2, ends=ends, explain=explain)
        return estimate.unless(~_beside(view, before.by_slice(before.weight) > 0), NO_REFERENCE)

    return measure


def _rare_bins(squared: Callable[[Array, Array], Array], seen: Array, unit: Array, tail: float) -> Any:
    """How much the distance could grow through the share `seen`, whose bins the other table nearly lacks."""
    possible = (seen + normal_quantile(tail) * np.sqrt(seen * unit) - math.log(tail) * unit).clip(0, 1)
    return (squared(possible, 0 * seen) - squared(seen, 0 * seen)).clip(0)


def _psi(now: Array, before: Array) -> Any:
    floor = np.minimum(EMPTY_SHARE, np.maximum(now, before) / 2).clip(np.finfo(float).tiny)
    now, before = (np.where(shares == 0, floor, shares) for shares in (now, before))
    return (now - before) * np.log(now / before)


def _js(now: Array, before: Array) -> Any:
    return sum(np.where(own == 0, 0.0, own * np.log2(2 * own / (now + before))) for own in (now, before)) / 2


class _Cumulative(NamedTuple):
    """The reference's share at or above each of its values, which come by slice and then falling."""

    places: Array
    shares: Array

    @classmethod
    def of(cls, ranked: Ranked) -> _Cumulative:
        total = ranked.weight.sum(axis=1)

        def with_values(t: Steps) -> tuple[Array, Array]:
            # A piece may end with a step that has no value of its own, and repeats the last.
            return curve_keys(t.slice, t.score())[t.positive > 0], (t.tp / t.of(total))[t.positive > 0]

        pieces = ranked.curve.map(with_values)
        return cls(*(np.concatenate(part) for part in zip(([-1], [0.0]), *pieces, strict=True)))

    def beyond(self, keys: Array) -> tuple[Array, Array]:
        """The shares at or above each key, and above it."""
        index = self.places.searchsorted(keys, "right") - 1
        at_or_above, above = (
            self.shares.take(own) * (self.places.take(own).real == keys.real)
            for own in (index, index - (self.places.take(index) == keys))
        )
        return at_or_above, above

    def deciles(self, number: int) -> Array:
        own = slice(*self.places.searchsorted([complex(n, -np.inf) for n in (number, number + 1)]))
        shares = self.shares[own]
        return np.unique(-self.places[own].imag[shares.searchsorted(shares[-1] * TENTHS / 10)])


def _widest_gaps(now: Ranked, before: _Cumulative, slices_before: int) -> Array:
    """By slice: the gap, its value, whether it lies just above that value, and the two shares beyond it."""
    total = now.weight.sum(axis=1)

    def widest(t: Steps) -> Array:
        """The distributions are farthest apart at one of today's values, or just above one."""
        values, weight = t.score(), t.of(total)
        earlier = before.beyond(curve_keys(t.slice % slices_before, values))
        today = t.tp / weight, (t.tp - t.positive) / weight
        at_value, above = abs(today[0] - earlier[0]), abs(today[1] - earlier[1])
        gaps = np.maximum(at_value, above) * (t.positive > 0)
        # A slice that either table lacks has gaps of NaN, which equal nothing.
        tops = np.flatnonzero(~(gaps < t.spread(t.reduce(gaps, np.maximum))))
        at = tops[tops.searchsorted(t.starts)]
        is_above = above[at] > at_value[at]
        shares = (np.where(is_above, own[1][at], own[0][at]) for own in (earlier, today))
        return np.array([t.slices, gaps[at], values[at], is_above, *shares])

    found = np.hstack(now.curve.map(widest))
    found = found[:, np.lexsort((found[2], -found[1].round(14), found[0]))]
    slices, firsts = np.unique(found[0], return_index=True)
    gaps = np.zeros((5, len(total)))
    gaps[:, slices.astype(int)] = found[1:, firsts]
    return gaps


def _weight_above(ranked: Ranked, slices: Sequence[int], edges: Sequence[Array]) -> list[Array]:
    """The weight above each of the edges of each of a few slices."""

    def in_piece(t: Steps) -> list[Array]:
        if not np.isin(slices, t.slices).any():
            return [0 * own for own in edges]
        found, falling = [], -t.score()
        for number, own in zip(slices, edges, strict=True):
            start, stop = np.append(t.starts, len(t.tp))[t.slices.searchsorted([number, number + 1])]
            above = falling[start:stop].searchsorted(-own)
            found.append(t.tp.take(start + above - 1) * (above > 0))
        return found

    return [np.max(own, axis=0) for own in zip(*ranked.curve.map(in_piece), strict=True)]


def ks_distance(view: View, call: Call) -> Plan[Estimate]:
    assert view.reference is not None
    views = [view.reference, view]
    (before, now), units = yield from both(
        together(rank_values(own.selection, own["column"]) for own in views),
        together(heavy_share(own.selection) for own in views),
    )
    view.reference.selection.table.require_room(int(before.rows.sum()), "the reference of ks_distance")
    earlier, count = _Cumulative.of(before), len(before.weight)
    gaps = _widest_gaps(now, earlier, count)
    present = np.array([_beside(view, own.weight[:, 1] / own.weight.sum(axis=1)) for own in (before, now)])
    # Missing values count as lying below every number.
    value = np.maximum(gaps[0], abs(present[1] - present[0]))

    def describe(number: int, edges: Array, weight: Array) -> list[Share]:
        above = [earlier.beyond(curve_keys(number % count, edges))[1], weight / now.weight[number].sum()]
        steps = np.vstack([np.ones(2), present[:, number], np.transpose(above), np.zeros(2)])
        shares = distributions.of_numbers(edges.tolist(), [], -np.diff(steps, axis=0).round(12) + 0)
        gap, place, is_above, *beyond = gaps[:, number]
        if gap <= abs(np.diff(present[:, number])) + 1e-12:
            return shares
        (name,) = distributions.spelled([place])
        return [*shares, Share("gap", f"above {name}" if is_above else f"{name} or more", *beyond)]

    def explain(slices: Sequence[int]) -> list[list[Share]]:
        edges = [earlier.deciles(n % count) if present[0, n] else np.empty(0) for n in slices]
        return list(map(describe, slices, edges, _weight_above(now, slices, edges)))

    unit = _beside(view, units[0]) + units[1]
    estimate = Estimate(value, ends=lambda tail: distribution_band(value, unit, tail), explain=explain)
    return estimate.unless(_beside(view, before.weight.sum(axis=1) == 0), NO_REFERENCE)


def _drift(
    name: str, summary: str, formula: str, measure: Measure, *, numeric: bool = False, **rest: Any
) -> Metric:
    reads = {"reference": FINITE, "drifting number" if numeric else "drifting value": FINITE}
    rest |= {"direction": "lower", "column_type": "number" if numeric else "any"}
    return anywhere(name, summary, formula, measure, reads=reads, arguments=(COLUMN,), **rest)


METRICS = [
    _drift(
        "psi",
        "Population stability index, over categories or the reference's deciles. Above 0.2 is a large shift.",
        "Σ (now − before) × ln(now / before), over the bins' shares",
        _binned(_psi, 1.0, root=False),
        limits=LOSS,
        aliases=("population_stability_index",),
    ),
    _drift(
        "js_distance",
        "Jensen–Shannon distance, over the same bins as psi.",
        "√(the mean Kullback–Leibler divergence from the mixture, in bits)",
        _binned(_js, 1 / (8 * math.log(2)), root=True),
        limits=RATE,
        aliases=("jensen_shannon", "jensenshannon"),
    ),
    _drift(
        "ks_distance",
        "Kolmogorov–Smirnov distance of a numeric column, with no bins.",
        "max over values of |share at or below it now − before|",
        ks_distance,
        numeric=True,
        limits=RATE,
    ),
]
