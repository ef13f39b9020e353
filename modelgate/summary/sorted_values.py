"""The quick way to a curve: sort each class's scores alone, then search one class in the other.

It serves unweighted rows in a few slices, and costs 8 bytes a row.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from threading import Lock
from typing import TypeVar

import numpy as np

from modelgate.summary.curve import Ordered, Steps, StepTerms
from modelgate.summary.memory import require_memory
from modelgate.summary.reducer import Reducer
from modelgate.summary.rows import Batch
from modelgate.summary.sorting import PIECE, cuts_between_runs, sort_all
from modelgate.summary.terms import Array, Cell, Term
from modelgate.summary.threads import in_parallel

T = TypeVar("T")

# Slice and class must fit in a byte, for NumPy's radix sort; and each slice costs a few Python calls.
MOST_SLICES = 127
FEWEST_ROWS_A_SLICE = 2000


def suits(need: Ordered) -> bool:
    slices = need.selection.slice_count
    few = slices == 1 or slices <= min(MOST_SLICES, need.sizes.sum() / FEWEST_ROWS_A_SLICE)
    return few and need.selection.weight is None and not need.follow


class ValueSorter(Reducer):
    """Fills one buffer, with a stretch for each slice and class. Scores are negated, to sort downwards."""

    def __init__(self, need: Ordered) -> None:
        require_memory(int(8 * need.sizes.sum() + 4 * need.sizes[:, 1].sum()), "ordering the scores")
        self._need = need
        self._bounds = np.append(0, np.cumsum(need.sizes.ravel())).astype(np.int64)
        self._values = np.empty(self._bounds[-1])
        self._cursors = self._bounds[:-1].copy()
        self._lock = Lock()

    def partial(self, batch: Batch) -> None:
        rows = batch.rows(self._need.selection)
        for positive, score in self._need.pairs:
            scores = rows.array(score)
            if rows.slice_count == 1:
                chosen = rows.array(positive)
                parts = [scores.compress(~chosen), scores.compress(chosen)]
            else:
                cell = rows.array(Cell((positive,), (2,)))
                order = np.argsort(cell, kind="stable")
                firsts = np.arange(1, len(self._cursors), dtype=cell.dtype)
                parts = np.split(scores.take(order), np.searchsorted(cell, firsts, sorter=order))
            with self._lock:
                starts = self._cursors.tolist()
                self._cursors += [len(part) for part in parts]
            for start, part in zip(starts, parts, strict=True):
                np.negative(part, out=self._values[start : start + len(part)])

    def merge(self, parts: list[None]) -> None:
        return None

    def finish(self, state: None) -> ValueCurve:
        stretches = [self._values[start:stop] for start, stop in pairwise(self._bounds)]
        sort_all(stretches)
        return ValueCurve(list(in_parallel(lambda job: _search(*job), _jobs(stretches))))


@dataclass(frozen=True)
class _Piece:
    """Kept as small integers: the floats of Steps would take more memory than the scores do."""

    slice: int
    values: Array
    # Positives and negatives at or above each step, after the same counts for the step before.
    # `tp` is a range when no two positives tie; `above` is None when no negative ties with one.
    tp: Array | range
    fp: Array
    above: Array | None

    def steps(self, index: int) -> Steps:
        tp = np.arange(self.tp.start, self.tp.stop, dtype=float) if isinstance(self.tp, range) else self.tp
        fp = self.fp.astype(float)
        positive, between = tp[1:] - tp[:-1], fp[1:] - fp[:-1]
        tied = np.zeros(len(between)) if self.above is None else fp[1:] - self.above
        if self.above is not None:
            between -= tied
        cells = (positive, tied, between)
        first = np.zeros(1, dtype=np.intp)
        return Steps(index, first + self.slice, first, *cells, cells, tp[1:], fp[1:], lambda: -self.values)


def _jobs(stretches: list[Array]) -> Iterator[tuple[int, Array, Array, int, int]]:
    for number, (negatives, positives) in enumerate(zip(stretches[::2], stretches[1::2], strict=True)):
        cuts = cuts_between_runs(positives, positives[PIECE::PIECE])
        for start, stop in pairwise(cuts if len(positives) else (0, 0)):
            yield number, negatives, positives, start, stop


def _search(number: int, negatives: Array, positives: Array, start: int, stop: int) -> _Piece:
    values = positives[start:stop]
    tp: Array | range = range(start, stop + 1)
    differs = values[1:] != values[:-1]
    closes = stop == len(positives)
    if closes or not differs.all():
        last = np.flatnonzero(np.append(differs, True)[: len(values)])
        values, tp = values[last], np.append(0.0, last + 1) + start
        if closes:
            values, tp = np.append(values, np.inf), np.append(tp, stop)

    # Searching only the negatives in range keeps the search in the cache.
    low = int(np.searchsorted(negatives, positives[start - 1], "right")) if start else 0
    nearby = negatives[low : np.searchsorted(negatives, values[-1], "right")]
    through = np.searchsorted(nearby, values, "right")
    ties = len(nearby) and (nearby.take(through - 1) == values).any()
    above = np.searchsorted(nearby, values) + low if ties else None
    fp = (np.append(0, through) + low).astype(np.min_scalar_type(len(negatives)))
    return _Piece(number, values, tp, fp, above if above is None else above.astype(fp.dtype))


@dataclass(frozen=True)
class ValueCurve:
    pieces: list[_Piece]

    def map(self, function: Callable[[Steps], T]) -> list[T]:
        return list(in_parallel(lambda i: function(self.pieces[i].steps(i)), range(len(self.pieces))))

    def by_row(self, cells: StepTerms) -> Term:
        raise AssertionError("rows were not followed through this sort")
