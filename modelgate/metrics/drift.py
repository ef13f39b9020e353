"""How far a column has moved from a reference table. Missing values and new categories count."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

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
# What stands in for the share of an empty bin, whose logarithm would be infinite.
EMPTY_SHARE = 1e-4
NO_REFERENCE = "the reference table has no rows in this slice"


def _edges(reference: View) -> Plan[tuple[float, ...]]:
    at = yield from quantiles(replace(reference.selection, slice=None, slice_count=1), reference["column"])
    edges, repeats = np.unique(at(list(DECILES)), return_counts=True)
    # A value that fills a decile gets a bin of its own, or a mostly constant column could never drift.
    return tuple(np.union1d(edges, np.nextafter(edges[repeats > 1], -np.inf)).tolist())


def _shares(view: View, edges: tuple[float, ...] | None) -> Plan[Tally]:
    key = view["column"] if edges is None else apply(bin_between, view["column"], edges)
    (tally,) = yield [Counts(view.selection, (key,), (view.categories if edges is None else len(edges) + 2,))]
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
        edges = None if view.categories else (yield from _edges(view.reference))
        (now, before), units = yield from both(
            together(_shares(own, edges) for own in views),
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
    return anywhere(
        name, summary, formula, measure, direction="lower", reads=reads, arguments=(COLUMN,), **rest
    )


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
