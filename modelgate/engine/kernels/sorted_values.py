"""The quick way to a curve, for unweighted rows in a few slices. It costs 8 bytes a row.

With the two signs kept apart, a score needs 63 bits, and the last one can hold the row's class. One
plain sort of those integers then gives everything, exactly.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from threading import Lock
from typing import NamedTuple, TypeVar

import numpy as np

from modelgate.engine.curve import Ordered, Steps, StepTerms
from modelgate.engine.kernels import sorting
from modelgate.engine.kernels.step_table import StepTable
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array, Term
from modelgate.engine.threads import in_parallel

T = TypeVar("T")

# Slice and sign must fit in a byte, for NumPy's radix sort; and each slice costs a few Python calls.
MOST_SLICES = 127
FEWEST_ROWS_A_SLICE = 2000
# With fewer, it is quicker to follow each row through the sort than to build a StepTable.
FEWEST_ROWS_FOR_TABLE = 500_000
_SIGN = np.int64(-(1 << 63))
# Counting down from here puts the keys of probabilities where `sort_all` is quickest.
_KEY_OF_ZERO = np.int64(sorting.INFINITY_BITS - 2)


def suits(need: Ordered) -> bool:
    """Whether this way can make the curve, and is the quicker one. If not, `sorted_rows` makes it."""
    slices = need.selection.slice_count
    few = slices == 1 or slices <= min(MOST_SLICES, need.sizes.sum() / FEWEST_ROWS_A_SLICE)
    by_table = need.roughly and slices == len(need.pairs) == 1 and need.sizes.sum() >= FEWEST_ROWS_FOR_TABLE
    return few and need.selection.weight is None and (by_table or not need.follow)


def _keys(scores: Array, positive: Array, below_zero: Array) -> Array:
    """Among scores of one sign, ascending keys are descending scores. In a tie, negatives come first."""
    sizes = scores.view(np.int64) << 1
    keys: Array = _KEY_OF_ZERO - sizes
    if below_zero.any():
        keys ^= (keys ^ sizes ^ _SIGN) * below_zero
    keys |= positive
    return keys


def _scores(keys: Array, minus: bool) -> Array:
    sizes = keys ^ _SIGN if minus else _KEY_OF_ZERO - (keys & ~1)
    values: Array = (sizes.view(np.uint64) >> 1).view(float)
    return -values if minus else values


class ValueSorter(Reducer):
    """Each slice has a stretch of one buffer. Scores below 0 fill it from the end, others from the start."""

    @staticmethod
    def memory(need: Ordered) -> float:
        return float(8 * need.sizes.sum() + 4 * need.sizes[:, 1].sum())

    def __init__(self, need: Ordered) -> None:
        self._need = need
        self._bounds = [0, *np.cumsum(need.sizes.sum(axis=1)).astype(int).tolist()]
        self._keys = np.empty(self._bounds[-1], dtype=np.int64)
        self._fronts, self._backs = self._bounds[:-1], self._bounds[1:]
        self._lock = Lock()

    def partial(self, batch: Batch) -> None:
        rows = batch.rows(self._need.selection)
        for positive, score in self._need.pairs:
            scores, flags = rows.array(score), rows.array(positive)
            below_zero = scores < 0
            keys = _keys(scores, flags, below_zero)
            if rows.slice_count == 1:
                self._place(
                    [keys.compress(~below_zero), keys.compress(below_zero)] if below_zero.any() else [keys]
                )
                continue
            stretch = np.asarray(rows.slice).astype(np.uint8) * np.uint8(2) + below_zero
            order = np.argsort(stretch, kind="stable")
            firsts = np.arange(1, 2 * rows.slice_count, dtype=np.uint8)
            self._place(np.split(keys.take(order), np.searchsorted(stretch, firsts, sorter=order)))

    def _place(self, parts: list[Array]) -> None:
        """`parts` are by slice and then by sign."""
        starts = []
        with self._lock:
            for index, part in enumerate(parts):
                number, minus = divmod(index, 2)
                if minus:
                    self._backs[number] -= len(part)
                    starts.append(self._backs[number])
                else:
                    starts.append(self._fronts[number])
                    self._fronts[number] += len(part)
        for start, part in zip(starts, parts, strict=True):
            self._keys[start : start + len(part)] = part

    def merge(self, parts: list[None]) -> None:
        return None

    def finish(self, state: None) -> ValueCurve:
        stretches = np.split(self._keys, sorted([*self._bounds[1:-1], *self._fronts]))
        sorting.sort_all(stretches)
        pieces = list(in_parallel(lambda job: _piece(*job), _cut(stretches)))
        for earlier, piece in pairwise(pieces):
            if earlier.slice == piece.slice:
                positives, negatives = earlier.before
                piece.before = positives + int(earlier.tp[-1]), negatives + int(earlier.fp[-1])
        return ValueCurve(pieces, self._need)


def _cut(stretches: list[Array]) -> Iterator[tuple[int, bool, Array]]:
    size = 2 * sorting.PIECE
    for index, keys in enumerate(stretches):
        for start, stop in pairwise(sorting.cuts_between_runs(keys, keys[size::size] & ~1)):
            yield index // 2, bool(index % 2), keys[start:stop]


@dataclass
class _Piece:
    """Steps, stored as small integers, since as floats they would take more memory than the scores."""

    slice: int
    minus: bool
    keys: Array
    # A 0, then the piece's positives and negatives at or above each step. With no ties, `tp` is a range.
    tp: Array | range
    fp: Array
    # The negatives that tie with each step, if any do.
    tied: Array | None
    # The slice's positives and negatives in earlier pieces.
    before: tuple[int, int] = (0, 0)

    def steps(self, index: int) -> Steps:
        fp = np.add(self.fp, self.before[1], dtype=float)
        between = fp[1:] - fp[:-1]
        if isinstance(self.tp, range):
            tp = np.arange(self.before[0], self.before[0] + len(fp), dtype=float)
            positive = np.ones(len(between))
            tp[-1], positive[-1] = tp[-2], 0
        else:
            tp = np.add(self.tp, self.before[0], dtype=float)
            positive = tp[1:] - tp[:-1]
        tied = np.zeros(len(between)) if self.tied is None else self.tied.astype(float)
        if self.tied is not None:
            between -= tied

        def score() -> Array:
            last_rows = (tp[1:] + fp[1:] - (sum(self.before) + 1)).astype(np.intp)
            return _scores(self.keys.take(last_rows), self.minus)

        cells, first = (positive, tied, between), np.zeros(1, dtype=np.intp)
        return Steps(index, first + self.slice, first, *cells, cells, tp[1:], fp[1:], score)


def _piece(number: int, minus: bool, keys: Array) -> _Piece:
    small = np.min_scalar_type(len(keys))
    at = np.flatnonzero((keys.astype(np.uint8) & 1).view(bool))
    own = keys.take(at)
    differs = own[1:] != own[:-1]
    # A step is the last of a run of equal positives.
    last = np.arange(len(at)) if differs.all() else np.flatnonzero(np.append(differs, True))
    first = last if len(last) == len(at) else np.append(0, last[:-1] + 1)
    ends, starts = (at, at) if first is last else (at[last], at[first])
    negative_twin = (own if first is last else own[last]) - 1
    tied = None
    if (keys.take(starts - 1) == negative_twin).any():
        tied = np.append(starts - np.searchsorted(keys, negative_twin), 0).astype(small)
    # One more step closes the piece, with the negatives below its last positive.
    fp = np.concatenate([[0], ends - last, [len(keys) - len(at)]], dtype=small, casting="unsafe")
    tp = range(len(at) + 1) if first is last else np.r_[0, last + 1, len(at)].astype(small)
    return _Piece(number, minus, keys, tp, fp, tied)


class ValueCurve(NamedTuple):
    pieces: list[_Piece]
    need: Ordered

    def map(self, function: Callable[[Steps], T]) -> list[T]:
        return list(in_parallel(lambda i: function(self.pieces[i].steps(i)), range(len(self.pieces))))

    def by_row(self, cells: StepTerms) -> Term:
        assert self.need.follow
        return StepTable.of(self, cells, *self.need.pairs[0], self.need.sizes.sum())
