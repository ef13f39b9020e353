"""One slice's distribution in both tables, as the few named shares that explain its drift."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from modelgate.engine.counts import Tally
from modelgate.engine.terms import Array
from modelgate.inference.estimate import Share
from modelgate.metrics.bins import Bins

if TYPE_CHECKING:
    import polars as pl

# How many of the categories that moved most are named, and how many new ones.
MOST_KNOWN, MOST_NEW = 8, 3
LONGEST_NAME = 100


def spelled(numbers: Sequence[float]) -> list[str]:
    """With enough digits to tell them apart."""
    for digits in range(3, 18):
        names = [f"{float(f'{number:.{digits}g}') + 0:.{max(digits, 15)}g}" for number in numbers]
        if len(set(names)) == len(set(numbers)):
            break
    return [
        f"{n + 0:.15g}" if float(n).is_integer() else name for n, name in zip(numbers, names, strict=True)
    ]


def missing(before: float, now: float) -> list[Share]:
    return [Share("missing", "missing", before, now)] if before or now else []


def named(value: str, before: float, now: float) -> Share:
    name = value if len(value) <= LONGEST_NAME else value[: LONGEST_NAME - 1] + "…"
    return Share("category" if before else "new", name, before, now)


def _in_slice(number: int, tallies: Sequence[Tally]) -> tuple[Array, Array]:
    """The bins that occur in the slice, and each table's shares in them."""
    spans = [slice(*own.index[0].searchsorted(number % own.shape[0] + np.arange(2))) for own in tallies]
    keys = [own.index[1][span] for own, span in zip(tallies, spans, strict=True)]
    bins = np.union1d(*keys)
    shares = np.zeros((2, len(bins)))
    for row, own, span, own_keys in zip(shares, tallies, spans, keys, strict=True):
        row[bins.searchsorted(own_keys)] = own.weight[span]
    return bins, shares


def of_categories(names: pl.Series, tallies: Sequence[Tally], number: int) -> list[Share]:
    """`tallies` hold the shares before and now. The last of the `names` is null."""
    keys, shares = _in_slice(number, tallies)
    is_missing, is_new = keys == len(names) - 1, shares[0] == 0
    order = np.lexsort((-shares[0], -abs(shares[1] - shares[0]).round(12)))
    order = order[~is_missing[order]]
    known, new = order[~is_new[order]], order[is_new[order]]
    shown = [*sorted(known[:MOST_KNOWN], key=lambda at: -shares[0, at]), *new[:MOST_NEW]]
    found = [named(names[int(keys[at])], *shares[:, at]) for at in shown]
    for rest, what in ((known[MOST_KNOWN:], "more"), (new[MOST_NEW:], "more new")):
        if len(rest):
            found.append(Share("rest", f"{len(rest):,} {what}", *shares[:, rest].sum(axis=1)))
    return [*found, *missing(*shares[:, is_missing].sum(axis=1))]


def of_bins(bins: Bins, tallies: Sequence[Tally], number: int) -> list[Share]:
    keys, listed = _in_slice(number, tallies)
    shares = np.zeros((bins.size, 2))
    shares[keys] = listed.T
    return of_numbers(*bins.in_slice(number), shares)


def of_numbers(edges: Sequence[float], singles: Sequence[float], shares: Array) -> list[Share]:
    """From the lowest numbers to the highest. `shares` has a row for each bin, in the order of `Bins`."""
    names = dict(zip([*edges, *singles], spelled([*edges, *singles]), strict=True))

    def between(low: float, high: float) -> str:
        if high == np.inf:
            return "any number" if low == -np.inf else f"above {names[low]}"
        if low == -np.inf:
            return f"{'below' if high in singles else 'up to'} {names[high]}"
        return f"{names[low]} to {names[high]}"

    spans = [(low, 1, between(low, high)) for low, high in pairwise([-np.inf, *edges, np.inf])]
    spans += [(single, 0, names[single]) for single in singles]
    ordered = sorted(zip(spans, shares[1:].tolist(), strict=True))
    return [*(Share("bin", span[2], *own) for span, own in ordered if any(own)), *missing(*shares[0])]
