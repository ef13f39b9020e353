"""How far a column has moved from a reference table. Missing values and new categories count."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.counts import Counts, Tally
from modelgate.engine.curve import Steps, curve_keys, fold
from modelgate.engine.kernels.counting import bin_between
from modelgate.engine.reducer import Plan, both, together
from modelgate.engine.terms import Array, apply
from modelgate.engine.view import View
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.estimate import Estimate
from modelgate.inference.units import heavy_share
from modelgate.metrics.definition import FINITE, LOSS, RATE, Call, Metric
from modelgate.metrics.means import Measure
from modelgate.metrics.quantiles import quantiles, rank_values
from modelgate.metrics.scores import distribution_band
from modelgate.metrics.table import COLUMN, anywhere

DECILES = np.arange(1, 10) / 10
# A reference with at most this many distinct numbers holds codes or counts, which are categories.
MOST_CODES = 20
# What stands in for the share of an empty bin, whose logarithm would be infinite.
EMPTY_SHARE = 1e-4
NO_REFERENCE = "the reference table has no rows in this slice"


class _Bins(NamedTuple):
    """Missing values, the ranges between the edges, and then single values that are taken out of those."""

    edges: tuple[float, ...]
    singles: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.edges) + 2 + len(self.singles)


def _bins(reference: View) -> Plan[_Bins]:
    whole, column = replace(reference.selection, slice=None, slice_count=1), reference["column"]
    ranked, at = yield from both(rank_values(whole, column), quantiles(whole, column))
    # Few values, or a common one, would show as a repeat among these. If there is none, that saves a pass.
    fiftieths = np.unique(at(list(np.arange(1, 50) / 50)))
    if len(fiftieths) == 49:
        return _Bins(tuple(fiftieths[4::5].tolist()), ())
    tenth = ranked.weight[0, 1] / 10 * (1 - 1e-12)

    def notable(t: Steps) -> tuple[Array, Array]:
        """Enough of the values to tell whether there are few, and those that hold a tenth."""
        steps = np.flatnonzero(t.positive)[: MOST_CODES + 1], (t.positive >= tenth) & (t.positive > 0)
        values = t.score()
        return values[steps[0]], values[steps[1]]

    some, common = (
        tuple(np.unique(np.concatenate(part)).tolist())
        for part in zip(*ranked.curve.map(notable), strict=True)
    )
    if len(some) <= MOST_CODES:
        return _Bins(some, some)
    # Common values would use up the deciles, and a column that is mostly 0 could then hardly drift.
    if common:
        at = yield from quantiles(whole, apply(_without, column, common))
    return _Bins(tuple(np.unique(at(list(DECILES))).tolist()), common)


def _without(values: Array, left_out: Sequence[float]) -> Array:
    return np.where(np.isin(values, left_out), np.nan, values)


def _bin(values: Array, edges: Sequence[float], singles: Sequence[float]) -> Array:
    numbers = bin_between(values, edges)
    for number, single in enumerate(singles, start=len(edges) + 2):
        np.maximum(numbers, (values == single) * np.uint8(number), out=numbers)
    return numbers


def _shares(view: View, bins: _Bins | None) -> Plan[Tally]:
    key = view["column"] if bins is None else apply(_bin, view["column"], *bins)
    (tally,) = yield [Counts(view.selection, (key,), (view.categories if bins is None else bins.size,))]
    shares: Tally = replace(tally, weight=tally.weight / tally.by_slice(tally.weight)[tally.index[0]])
    return shares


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
    vanished = before.by_slice(alone) - now.by_slice(np.append(alone, 0)[at] * shared)
    has_rows = (now.by_slice(now.weight) > 0) & (before.by_slice(before.weight) > 0)
    return np.where(has_rows, total + vanished, np.nan)


def _binned(squared: Callable[[Array, Array], Array], per_psi: float, *, root: bool) -> Measure:
    """`squared` gives each bin's part of a squared distance. A small one is about `per_psi` × PSI."""

    def measure(view: View, call: Call) -> Plan[Estimate]:
        assert view.reference is not None
        views = [view, replace(view.reference, categories=view.categories)]
        binning = None if view.categories else (yield from _bins(view.reference))
        (now, before), units = yield from both(
            together(_shares(own, binning) for own in views),
            together(heavy_share(own.selection) for own in views),
        )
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

        absent = np.broadcast_to(~(before.by_slice(before.weight) > 0), distance.shape)
        return Estimate(distance if root else distance**2, ends=ends).unless(absent, NO_REFERENCE)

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


def ks_distance(view: View, call: Call) -> Plan[Estimate]:
    assert view.reference is not None
    views = [view, view.reference]
    (now, before), units = yield from both(
        together(rank_values(own.selection, own["column"]) for own in views),
        together(heavy_share(own.selection) for own in views),
    )
    now_total, before_total = now.weight.sum(axis=1), before.weight.sum(axis=1)

    view.reference.selection.table.require_room(int(before.rows.sum()), "the reference of ks_distance")
    pieces = before.curve.map(lambda t: (curve_keys(t.slice, t.score()), t.tp / t.of(before_total)))
    places, shares = (np.concatenate(part) for part in zip(([-1], [0.0]), *pieces, strict=True))

    def apart(t: Steps) -> Sequence[Array]:
        """The distributions are farthest apart at one of today's values, or just above one."""
        own = curve_keys(t.slice if len(before_total) > 1 else 0, t.score())
        found = []
        at_or_above, above = places.searchsorted(own, "right") - 1, places.searchsorted(own, "left") - 1
        for index, weight in ((at_or_above, t.tp), (above, t.tp - t.positive)):
            found.append(abs(weight / t.of(now_total) - shares[index] * (places[index].real == own.real)))
        return [np.maximum(*found) * (t.positive > 0)]

    # Missing values count as lying below every number.
    missing = abs(now.weight[:, 0] / now_total - before.weight[:, 0] / before_total)
    value = np.maximum(fold(now.curve, apart, len(now_total), np.maximum).totals[0], missing)
    estimate = Estimate(value, ends=lambda tail: distribution_band(value, units[0] + units[1], tail))
    return estimate.unless(np.broadcast_to(before_total == 0, value.shape), NO_REFERENCE)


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
