"""Cuts a curve's rows into ranges of slice and score, which one partition each can sort.

The cuts come from a sample, and are then fixed. They decide where work is done, and never a result.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from modelgate.engine.counts import Counts, Tally
from modelgate.engine.curve import Ordered, Steps, curve_keys
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch, Rows
from modelgate.engine.terms import Array, Term

SAMPLES_A_RANGE = 64


@dataclass(frozen=True, eq=False)
class Cuts:
    """A range runs from one cut up to the next."""

    at: Array
    # The ranges that hold one score alone, because so many rows share it.
    ties: Array


NO_CUTS = Cuts(np.empty(0, dtype=complex), np.empty(0, dtype=np.intp))


@dataclass(frozen=True, eq=False)
class ScoreSample(Reducer):
    need: Ordered
    ranges: int

    def partial(self, batch: Batch) -> Array:
        rows = batch.rows(self.need.selection)
        size = int(np.ceil(rows.count * SAMPLES_A_RANGE * self.ranges / self.need.sizes.sum()))
        chosen = np.random.default_rng(0).choice(rows.count, min(size, rows.count), replace=False)
        slices = np.broadcast_to(rows.slice, rows.count)[chosen]
        return self.merge([curve_keys(slices, rows.array(score)[chosen]) for _, score in self.need.pairs])

    def merge(self, parts: list[Array]) -> Array:
        return np.concatenate(parts)

    def finish(self, state: Array) -> Cuts:
        values, counts = np.unique(state, return_counts=True)
        heavy = values[(counts >= len(state) / self.ranges / 2) & np.isfinite(values)]
        just_below = curve_keys(heavy.real, np.nextafter(-heavy.imag, -np.inf))
        even = np.sort(state)[np.arange(1, self.ranges) * len(state) // self.ranges]
        at = np.unique(np.concatenate([even, heavy, just_below]))
        return Cuts(at, np.searchsorted(at, heavy, "right"))


@dataclass(frozen=True)
class RangeOf(Term):
    cuts: Cuts
    score: Term

    def values(self, rows: Rows) -> Array:
        scores = rows.array(self.score)
        if rows.slice_count == 1:
            return np.searchsorted(self.cuts.at.imag, -scores, "right")
        return np.searchsorted(self.cuts.at, curve_keys(rows.slice, scores), "right")


def range_counts(need: Ordered, cuts: Cuts) -> list[Counts]:
    """The counts by range and class that `Ranges.weighed` needs, one for each (positive, score) pair."""
    shape = (len(cuts.at) + 1, 2)
    return [Counts(need.selection, (RangeOf(cuts, score), positive), shape) for positive, score in need.pairs]


@dataclass(frozen=True)
class Ranges:
    cuts: Cuts
    # Each range's partition; −1 if it is empty or a tie, and so needs no sort.
    partition: Array
    # For each partition: its range, its rows, its first slice, and that slice's weight in earlier ranges.
    number: Array
    rows: Array
    first_slice: Array
    before: Array
    # For each range that holds one score alone: its single step.
    ties: list[Steps]

    @classmethod
    def single(cls, need: Ordered) -> Ranges:
        zero = np.zeros(1, dtype=int)
        return cls(NO_CUTS, zero, zero, zero + int(need.sizes.sum()), zero, np.zeros((1, 2)), [])

    @classmethod
    def weighed(cls, cuts: Cuts, tallies: list[Tally]) -> Ranges:
        """From the rows and weights that each range has of each slice and class."""
        count = len(cuts.at) + 1
        slices, ranges, sides = np.concatenate([tally.index for tally in tallies], axis=1)
        rows, weight, squares = np.concatenate([(t.rows, t.weight, t.squares) for t in tallies], axis=1)
        # Only a range's first slice can have begun in an earlier range, and only its last can go on.
        first, last = np.full(count, slices.max()), np.zeros(count, dtype=slices.dtype)
        np.minimum.at(first, ranges, slices)
        np.maximum.at(last, ranges, slices)

        def in_last_slice(values: Array) -> Array:
            own = values * (slices == last[ranges])
            return np.bincount(2 * ranges + sides, own, 2 * count).reshape(count, 2)

        rows, weight, squares = np.bincount(ranges, rows, count), *map(in_last_slice, (weight, squares))
        before = _carried(np.flatnonzero(rows), first, last, weight)
        ties = [_tie(n, cuts.at[n - 1], before[n], weight[n], squares[n]) for n in cuts.ties]
        sorted_ = np.setdiff1d(np.flatnonzero(rows), cuts.ties)
        partition = np.full(count, -1)
        partition[sorted_] = range(len(sorted_))
        return cls(cuts, partition, sorted_, rows[sorted_], first[sorted_], before[sorted_], ties)


def _carried(filled: Array, first: Array, last: Array, weight: Array) -> Array:
    """For each range, the weight that its first slice has in earlier ones. `weight` is its last slice's."""
    before, open_slice, so_far = np.zeros(weight.shape), -1, np.zeros(2)
    for number in filled:
        before[number] = so_far * (first[number] == open_slice)
        open_slice, so_far = last[number], weight[number] + before[number] * (first[number] == last[number])
    return before


def _tie(number: int, place: complex, before: Array, weight: Array, squares: Array) -> Steps:
    (tied, positive), (fp, tp), none = weight[:, None], (before + weight)[:, None], np.zeros(1)
    slices, starts, score = np.array([int(place.real)]), np.zeros(1, dtype=np.intp), np.array([-place.imag])
    cells = (positive, tied, none)
    return Steps(number, slices, starts, *cells, (squares[1:], squares[:1], none), tp, fp, score.view)
