"""Exact weighted quantiles, from the same ordering that AUC uses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from modelgate.engine.curve import Ranked, Steps, combine, rank
from modelgate.engine.reducer import Plan, both
from modelgate.engine.terms import Array, Term, apply, lookup
from modelgate.engine.view import Selection
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.estimate import Estimate
from modelgate.inference.interval import with_interval
from modelgate.inference.units import heavy_share
from modelgate.metrics.means import proportion

Quantiles = Callable[[Sequence[Any]], Array]


def rank_values(selection: Selection, term: Term) -> Plan[Ranked]:
    """A curve with a step at each value. Missing values are its negatives."""
    return rank(selection, [(apply(_is_present, term), apply(_missing_last, term))])


def _is_present(values: Array) -> Array:
    return ~np.isnan(values)


def _missing_last(values: Array) -> Array:
    return np.fmax(values, -np.finfo(float).max)


def quantiles(selection: Selection, term: Term) -> Plan[Quantiles]:
    """A function from levels, each a number or an array over slices, to their quantiles by slice.

    Where a level falls exactly between two values their mean is taken, as for the usual median.
    """
    ranked = yield from rank_values(selection, term)
    total = ranked.weight[:, 1]

    def at(levels: Sequence[Any]) -> Array:
        above = np.array([(1 - level) * total for level in levels])
        wanted = np.minimum(
            np.concatenate([above - 1e-12 * total, above + 1e-12 * total]), total * (1 - 1e-12)
        )
        found = combine(ranked.curve, lambda s: _first_reaching(s, wanted), len(total), np.maximum).totals
        return found[: len(levels)] / 2 + found[len(levels) :] / 2

    return at


def _first_reaching(steps: Steps, wanted: Array) -> Any:
    """The highest value with at least the wanted weight at or above it; −inf if it is in a later piece."""
    # Complex numbers sort by their real part and then their imaginary one, so by slice and then weight.
    index = np.searchsorted(steps.slice + 1j * steps.tp, steps.slices + 1j * wanted[:, steps.slices])
    inside = index < np.append(steps.starts[1:], len(steps.tp))
    return np.where(inside, steps.score().take(index, mode="clip"), -np.inf)


def quantile(selection: Selection, term: Term, level: float, limits: tuple[float, float]) -> Plan[Estimate]:
    """The interval is Woodruff's: the quantiles at the ends of the level's own interval."""
    at, share = yield from both(quantiles(selection, term), heavy_share(selection))
    (value,) = at([level])
    spread = level * (1 - level)
    variance = spread * share
    if selection.weight is not None or selection.cluster is not None:
        seen = spread * (yield from _effective_share(selection, apply(np.greater, term, lookup(value))))
        # The rows of a cluster seldom all lie on one side. This allows for a few unsampled clusters that do.
        likely = variance if selection.cluster is None else np.fmin(variance, seen + 4 * share**2)
        variance = np.fmax(likely, seen)

    def ends(tail: float) -> tuple[Array, Array]:
        # A sample's share below the true quantile varies as a rate of `level` does.
        reach = normal_quantile(tail) * np.sqrt(variance) + share
        low, high = at([np.maximum(level - reach, 0), np.minimum(level + reach, 1)])
        return np.where(level - reach > 0, low, limits[0]), np.where(level + reach < 1, high, limits[1])

    return Estimate(value, ends=ends)


def _effective_share(selection: Selection, flag: Term) -> Plan[Any]:
    """1 over the effective sample size for the rate of `flag`, or NaN if the flag never varies."""
    rate = yield from with_interval((yield from proportion(selection, flag)))
    return rate.variance / (rate.value * (1 - rate.value))
