"""The bar `previous`: each slice's value in the last passing run in which it held."""

from __future__ import annotations

from typing import TypeVar

import numpy as np
import polars as pl

from modelgate.engine.terms import Array
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.estimate import Estimate, Reason
from modelgate.inference.interval import Interval
from modelgate.run_history.folder import Damaged, History
from modelgate.run_history.values import NO_EARLIER_VALUE, SliceName, StoredValue
from modelgate.table.spelling import as_name

T = TypeVar("T")
_ABSENT = StoredValue(np.nan, np.nan, np.nan, 0.5)


def previous_values(runs: History, first_run: bool, measure: str, slices: pl.DataFrame | None) -> Interval:
    names = [frozenset(name.items()) for name in ([{}] if slices is None else slices.iter_rows(named=True))]
    values: dict[SliceName, StoredValue] = {}
    why_not = "a first run was asked for, so none is read"
    if not first_run:
        values, why_not = _last_passing(runs, measure, set(names))
    found = [values.get(name, _ABSENT) for name in names]
    value, low, high, confidence = np.array(found, dtype=float).T
    levels, level = np.unique(confidence, return_inverse=True)
    stored_width = np.array([normal_quantile((1 - each) / 2) for each in levels])[level]

    # The stored interval may be at another level than the one that is asked for now.
    def ends(tail: float) -> tuple[Array, Array]:
        stretch = normal_quantile(tail) / stored_width
        return value + stretch * (low - value), value + stretch * (high - value)

    return Interval(Estimate(value, (Reason(np.isnan(value), f"{NO_EARLIER_VALUE}: {why_not}"),)), ends)


def _respelled(values: dict[SliceName, T], wanted: set[SliceName]) -> dict[SliceName, T]:
    """A stored slice may be spelled another way, as 2.0 is for 2. One that is spelled as today's wins."""
    if not values or wanted <= values.keys():
        return values
    stored = list({value for name in values for _, value in name})
    today = dict(zip(stored, as_name(pl.Series(stored, dtype=pl.String)), strict=True))
    return {
        frozenset((key, today[own]) for key, own in name): value for name, value in values.items()
    } | values


def _last_passing(
    runs: History, measure: str, wanted: set[SliceName]
) -> tuple[dict[SliceName, StoredValue], str]:
    """Each slice's value in the last passing run where it held; and why some have none.

    A slice that has only been inconclusive keeps its oldest such value, which no later run can lower.
    """
    if runs.unidentified:
        return {}, str(runs.unidentified[0])
    passing = [each for each in runs.newest_first if each.verdict == "pass"]
    if not passing:
        return {}, f"{runs.path} has no passing run of this gate; to start one, give --first-run"
    values: dict[SliceName, StoredValue] = {}
    oldest: dict[SliceName, StoredValue] = {}
    why_not = "the last passing run did not measure this"
    for file in passing:
        try:
            stored = runs.read(file)
        except Damaged as damaged:
            return values, str(damaged)
        inconclusive = stored.inconclusive.get(measure, ())
        found = {**stored.values.get(measure, {}), **dict.fromkeys(stored.failing.get(measure, ()))}
        own = _respelled({name: (value, name in inconclusive) for name, value in found.items()}, wanted)
        for name in wanted & own.keys():
            value, is_inconclusive = own[name]
            if value:
                (oldest if is_inconclusive else values)[name] = value
        wanted = {name for name in wanted if name in own and name not in values}
        if not wanted:
            break
        why_not = "the last passing run did not measure this, or it has only been waived or failing"
    return oldest | values, f"{why_not}; to start from here, give --first-run"
