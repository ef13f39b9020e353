"""The general way to a curve: for weights, many slices, and rows that must be followed.

Slice, score, row and class are packed into one integer, which sorts several times faster than an
argsort. The score loses its last bits on the way, so rows whose packed scores tie are looked at again.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np

from modelgate.engine.curve import Ordered, Steps, StepTerms
from modelgate.engine.kernels.sorting import PIECE, cuts_between_runs, descending, sort_all
from modelgate.engine.memory import require_memory
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array, Stored
from modelgate.engine.threads import in_parallel

T = TypeVar("T")


class RowSorter(Reducer):
    @staticmethod
    def memory(need: Ordered, table_rows: int) -> float:
        weighted = need.selection.weight is not None
        bytes_a_row, bytes_a_step = 16 + 8 * weighted + 8 * need.follow, 48 + 24 * weighted
        return float(bytes_a_row * table_rows * len(need.pairs) + bytes_a_step * need.sizes[:, 1].sum())

    def __init__(self, need: Ordered, table_rows: int) -> None:
        positions = table_rows * len(need.pairs)
        weighted = need.selection.weight is not None
        self._need, self._table_rows = need, table_rows
        self._keys = np.empty(int(need.sizes.sum()), dtype=np.int64)
        self._scores = np.empty(positions)
        self._weights = np.empty(positions) if weighted else None
        self._filled = 0
        self._lock = Lock()
        # From the top: an unused sign bit, the slice, the score, the row, and one bit for the class.
        self._score_shift = positions.bit_length() + 1
        self._slice_shift = 63 - (need.selection.slice_count - 1).bit_length()

    def partial(self, batch: Batch) -> None:
        rows = batch.rows(self._need.selection)
        for pair, (positive, score) in enumerate(self._need.pairs):
            own = slice(pair * self._table_rows, (pair + 1) * self._table_rows)
            scores = self._scores[own][rows.position] = rows.array(score)
            if self._weights is not None and self._need.selection.weight is not None:
                self._weights[own][rows.position] = rows[self._need.selection.weight]
            with self._lock:
                start, self._filled = self._filled, self._filled + rows.count
            key = descending(scores, self._slice_shift - self._score_shift)
            key <<= self._score_shift - 1
            key += np.r_[rows.position]
            key += own.start
            key <<= 1
            key += rows[positive]
            np.add(key, rows.slice << self._slice_shift, out=self._keys[start : start + rows.count])

    def merge(self, parts: list[None]) -> None:
        return None

    def finish(self, state: None, before: Array | None = None) -> RowCurve:
        """`before` is the negative and positive weight of each slice that ranks above all these rows."""
        keys = self._keys
        sort_all([keys])
        marks = keys[2 * PIECE :: 2 * PIECE] >> self._score_shift << self._score_shift
        spans = pairwise(cuts_between_runs(keys, marks))
        pieces = list(in_parallel(lambda span: self._piece(keys[span[0] : span[1]]), spans))
        above = np.zeros(self._need.sizes.shape) if before is None else before.copy()
        for index, piece in enumerate(pieces):
            piece.steps.index = index
            _continue_from(above, piece.steps)
        return RowCurve(pieces, self._table_rows, len(self._need.pairs))

    def _row(self, keys: Array) -> Array:
        return (keys & ((1 << self._score_shift) - 1)) >> 1

    def _order_ties(self, keys: Array) -> Array:
        """Put rows whose packed scores tie in their true order, and return which rows tie with the next."""
        same = np.append((keys[1:] ^ keys[:-1]) < (1 << self._score_shift), False)
        tying = same | np.roll(same, 1)
        # Where most rows tie, it is quicker to look at all of them than to pick those out.
        suspects: Any = slice(None) if 2 * np.count_nonzero(tying) > len(keys) else np.flatnonzero(tying)
        own, ties = keys[suspects], same[suspects]
        scores = self._scores.take(self._row(own))
        if len(rising := np.flatnonzero(ties[:-1] & (scores[1:] > scores[:-1]))):
            run = np.cumsum(~ties) + ties
            wrong = np.flatnonzero(np.isin(run, run[rising], kind="table"))
            order = wrong[np.argsort(-scores[wrong])]
            order = order[np.argsort(own[order] >> self._slice_shift, kind="stable")]
            own[wrong], scores[wrong] = own[order], scores[order]
            keys[suspects] = own
        ties[:-1] &= scores[1:] == scores[:-1]
        same[suspects] = ties
        return same

    def _piece(self, keys: Array) -> _Piece:
        same = self._order_ties(keys)
        positive = (keys & 1).astype(bool)
        closes = np.append((keys[1:] ^ keys[:-1]) >= (1 << self._slice_shift), True)
        on_step = positive | closes
        plain = not same.any()
        if not plain:
            run_ends = np.flatnonzero(~same)
            marked = np.logical_or.reduceat(on_step, np.append(0, run_ends[:-1] + 1))
            on_step = np.repeat(marked, np.diff(run_ends, prepend=-1))
        ends = np.flatnonzero(on_step & ~same)
        count, lengths = len(ends), np.diff(ends, prepend=-1)

        row = cell = None
        if plain and self._weights is None and not self._need.follow:
            own = positive[ends].astype(float)
            cells = squares = [own, 1 - own, lengths - 1.0]
        else:
            row = self._row(keys)
            kind = 2 - on_step.view(np.uint8) - positive.view(np.uint8)
            cell = np.repeat(np.arange(count), lengths) + kind * np.intp(count)
            weights = None if self._weights is None else self._weights.take(row)
            cells = squares = _by_cell(cell, weights, count)
            if weights is not None:
                squares = _by_cell(cell, weights * weights, count)

        last_keys = keys[ends]
        starts = np.append(0, np.flatnonzero(closes[ends])[:-1] + 1)
        tp, fp = (running_sums(v, starts) for v in (cells[0], cells[1] + cells[2]))
        slices = last_keys[starts] >> self._slice_shift
        scores, rows = self._scores, self._row(last_keys)
        steps = Steps(0, slices, starts, cells[0], cells[1], cells[2], squares, tp, fp, lambda: scores[rows])
        if row is None or cell is None or not self._need.follow:
            return _Piece(steps)
        return _Piece(
            steps, row.astype(np.min_scalar_type(len(scores))), cell.astype(np.min_scalar_type(3 * count))
        )


def _by_cell(cell: Array, weights: Array | None, count: int) -> list[Array]:
    return list(np.bincount(cell, weights, 3 * count).astype(float, copy=False).reshape(3, count))


def running_sums(weights: Array, starts: Array) -> Array:
    """Cumulative sums that start again with each slice."""
    if len(starts) == 1:
        return np.cumsum(weights)
    lengths = np.diff(starts, append=len(weights))
    # In one running sum, a light slice after a heavy one would be lost to rounding. So each slice is
    # scaled to a total of about 1, by a power of two, which loses no digit.
    scale = np.repeat(np.ldexp(1.0, np.frexp(np.add.reduceat(abs(weights), starts))[1]), lengths)
    sums = np.cumsum(weights / scale)
    sums -= np.repeat(np.append(0.0, sums[starts[1:] - 1]), lengths)
    return sums * scale  # type: ignore[no-any-return]


def _continue_from(above: Array, steps: Steps) -> None:
    """Add the weight that a piece's first slice has in earlier pieces, and update it for the next."""
    first = slice(0, steps.starts[1] if len(steps.starts) > 1 else None)
    steps.fp[first] += above[steps.slices[0], 0]
    steps.tp[first] += above[steps.slices[0], 1]
    above[steps.slices[-1]] = steps.fp[-1], steps.tp[-1]


class _Piece(NamedTuple):
    steps: Steps
    # If rows are followed: each one's position in the table, and its cell among this piece's.
    row: Any = None
    cell: Any = None


class RowCurve(NamedTuple):
    pieces: list[_Piece]
    table_rows: int
    pairs: int

    def map(self, function: Callable[[Steps], T]) -> list[T]:
        return list(in_parallel(lambda piece: function(piece.steps), self.pieces))

    def by_row(self, cells: StepTerms) -> Stored:
        require_memory(8 * self.table_rows * (self.pairs + (self.pairs > 1)), "following rows to a curve")
        values = np.zeros(self.table_rows * self.pairs)

        def scatter(piece: _Piece) -> None:
            values[piece.row.astype(np.intp)] = np.concatenate(cells(piece.steps)).take(piece.cell)

        list(in_parallel(scatter, self.pieces))
        return Stored(values if self.pairs == 1 else values.reshape(self.pairs, -1).sum(axis=0))
