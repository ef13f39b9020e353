"""The bins of a drifting number, which each slice of the reference sets for itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.counts import Counts, Tally
from modelgate.engine.curve import Steps, fold
from modelgate.engine.kernels.counting import bin_between
from modelgate.engine.reducer import Plan, Reducer, ask, both
from modelgate.engine.rows import Batch, Rows
from modelgate.engine.terms import Array, Term, apply
from modelgate.engine.view import Selection, View
from modelgate.metrics.quantiles import quantiles, rank_values

TENTHS = np.arange(1, 10)
FIFTIETHS = [number / 50 for number in range(1, 50)]
# A reference with at most this many distinct numbers holds codes or counts, which are categories.
MOST_CODES = 20
# With more slices than this, finding their fiftieths costs more than it saves.
FEW_SLICES = 1000
# A smaller sample says too little about where the deciles are.
SMALLEST_SAMPLE = 1000
# How far from a sample's decile the table's own is sought, in standard errors.
REACH = 4


@dataclass(frozen=True)
class Bins:
    """Missing values, the ranges between the edges, and then single values that are taken out of those.

    An entry holds the nth edge or value of every slice, or infinity. It is in bytes so that it can be hashed.
    """

    edges: tuple[bytes, ...]
    singles: tuple[bytes, ...]
    slices: int

    @classmethod
    def of(cls, edges: Array, singles: Array) -> Bins:
        return cls(
            tuple(map(np.ndarray.tobytes, edges)), tuple(map(np.ndarray.tobytes, singles)), edges.shape[1]
        )

    @property
    def size(self) -> int:
        return len(self.edges) + 2 + len(self.singles)

    def in_slice(self, slices: Any) -> tuple[list[Any], list[Any]]:
        """Slices beyond the reference's own start again from its first."""
        own = slices % self.slices
        edges, singles = (
            [np.frombuffer(row).take(own) for row in table] for table in (self.edges, self.singles)
        )
        return edges, singles

    def counts(self, view: View) -> Counts:
        return Counts(view.selection, (_Bin(view["column"], self),), (self.size,))


@dataclass(frozen=True)
class _Bin(Term):
    column: Term
    bins: Bins

    def values(self, rows: Rows) -> Array:
        values, (edges, singles) = rows.array(self.column), self.bins.in_slice(rows.slice)
        numbers = bin_between(values, edges)
        for number, single in enumerate(singles, start=len(edges) + 2):
            np.maximum(numbers, (values == single) * np.uint8(number), out=numbers)
        return numbers


def binned(reference: View) -> Plan[tuple[Bins, Tally]]:
    """The bins, and the reference's own rows in them."""
    selection, sample = reference.selection, reference.sample
    is_whole = not (selection.keep or selection.slice or selection.weight)
    if is_whole and sample is not None and len(sample) >= SMALLEST_SAMPLE:
        found: tuple[Bins, Tally] | None = yield from ask(_NearSample.of(reference, sample))
        if found:
            return found
    bins = yield from _by_sorting(selection, reference["column"])
    return bins, (yield from ask(bins.counts(reference)))


def _by_sorting(selection: Selection, column: Term) -> Plan[Bins]:
    count = selection.slice_count
    ranked, at = yield from both(rank_values(selection, column), quantiles(selection, column))
    # Few values, or a common one, would show as a repeat among these. If there is none, that saves work.
    if count <= FEW_SLICES and (np.diff(fiftieths := at(FIFTIETHS), axis=0) > 0).all():
        return Bins.of(fiftieths[4::5], np.empty((0, count)))
    has_few = fold(ranked.curve, lambda t: [t.positive > 0], count).totals[0] <= MOST_CODES
    least = np.where(has_few, 0, ranked.weight[:, 1] / 10 * (1 - 1e-12))

    def own_bins(t: Steps) -> tuple[Array, Array]:
        steps = np.flatnonzero((t.positive >= t.of(least)) & (t.positive > 0))
        return np.broadcast_to(t.slice, t.positive.shape)[steps], t.score()[steps]

    slices, values = (np.concatenate(part) for part in zip(*ranked.curve.map(own_bins), strict=True))
    order = np.lexsort((values, slices))
    slices, values = slices[order], values[order]
    places = np.arange(len(slices)) - slices.searchsorted(slices)
    singles = np.full((places.max(initial=-1) + 1, count), np.inf)
    singles[places, slices] = values
    if has_few.all():
        return Bins.of(singles, singles)
    # Common values would use up the deciles, and a column that is mostly 0 could then hardly drift.
    if not has_few[slices].all():
        at = yield from quantiles(
            selection, apply(_unless_single, column, _Bin(column, Bins.of(singles[:0], singles)))
        )
    edges = np.full((max(len(singles), len(TENTHS)), count), np.inf)
    edges[: len(singles), has_few] = singles[:, has_few]
    edges[: len(TENTHS), ~has_few] = at(list(TENTHS / 10))[:, ~has_few]
    return Bins.of(edges, singles)


def _unless_single(values: Array, bins: Array) -> Array:
    return np.where(bins > 1, np.nan, values)


class _Near(NamedTuple):
    # The rows that are missing, that hold each single value, and that hold any other.
    rows: Array
    # For each decile: how many of those others lie below its window, and the values within it.
    below: Array
    within: Sequence[list[Array]]


@dataclass(frozen=True)
class _NearSample(Reducer):
    """Finds the same bins in one pass and a tenth of the memory, by keeping only values near each decile.

    A sample says where that is. If the whole table proves it wrong, the answer is None.
    """

    selection: Selection
    column: Term
    singles: Array = field(compare=False)
    are_codes: bool = field(compare=False)
    # The lowest and the highest value of each window.
    windows: Array = field(compare=False)

    @classmethod
    def of(cls, reference: View, sample: Array) -> _NearSample:
        values, counts = np.unique(sample, return_counts=True)
        are_codes = len(values) <= MOST_CODES
        is_single = are_codes | (10 * counts >= len(sample))
        rest = np.concatenate([[-np.inf], values[~is_single].repeat(counts[~is_single]), [np.inf]])
        levels = TENTHS / 10
        reach = REACH * np.sqrt(levels * (1 - levels) * len(rest)) + 1
        windows = rest.take((levels * len(rest) + [-reach, reach]).astype(int), mode="clip")
        return cls(reference.selection, reference["column"], values[is_single], are_codes, windows)

    def partial(self, batch: Batch) -> _Near:
        values = np.sort(batch.rows(self.selection).array(self.column))
        # NaN sorts last, so missing values are cut out like one more single value.
        apart = np.append(self.singles, np.nan)
        starts, stops = values.searchsorted(apart, "left"), values.searchsorted(apart, "right")
        others = [values[start:stop] for start, stop in zip([0, *stops[:-1]], starts, strict=True)]
        rest = np.concatenate(others) if len(self.singles) else others[0]
        below, ends = rest.searchsorted(self.windows[0], "left"), rest.searchsorted(self.windows[1], "right")
        within = [[rest[start:stop].copy()] for start, stop in zip(below, ends, strict=True)]
        return _Near(np.append(np.roll(stops - starts, 1), len(rest)), below, within)

    def merge(self, parts: list[_Near]) -> _Near:
        rows, below, within = zip(*parts, strict=True)
        joined = [[values for part in window for values in part] for window in zip(*within, strict=True)]
        return _Near(reduce(np.add, rows), reduce(np.add, below), joined)

    def finish(self, state: _Near) -> tuple[Bins, Tally] | None:
        missing, singles, rest = state.rows[0], state.rows[1:-1], state.rows[-1]
        if self.are_codes:
            deciles = None if rest else [(code, 0) for code in self.singles]
        else:
            deciles = _deciles(state) if all(10 * singles >= singles.sum() + rest) else None
        if deciles is None:
            return None
        edges, up_to = map(np.array, zip(*deciles, strict=True))
        rows = np.concatenate([[missing], np.diff(up_to, prepend=0, append=rest), singles], dtype=float)
        (bins,) = rows.nonzero()
        tally = Tally((1, len(rows)), (0 * bins, bins), rows[bins], rows[bins], rows[bins])
        return Bins.of(edges[:, None], self.singles[:, None]), tally


def _deciles(near: _Near) -> list[tuple[float, int]] | None:
    """Each decile, and the rows up to it. None if one is outside its window, or is a common value."""
    rest, deciles = near.rows[-1], []
    for tenth, below, parts in zip(TENTHS, near.below, near.within, strict=True):
        values = np.sort(np.concatenate(parts))
        places = np.array([tenth * rest - 1, tenth * rest]) // 10 - below
        if places[0] < 0 or places[1] >= len(values):
            return None
        low, high = middle = values[places]
        ties = values.searchsorted(middle, "right") - values.searchsorted(middle, "left")
        if 10 * ties.max() >= near.rows[1:].sum():
            return None
        edge = low / 2 + high / 2
        deciles.append((edge, below + int(values.searchsorted(edge, "right"))))
    return deciles
