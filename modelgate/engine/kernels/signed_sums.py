"""For each row, the sum over the rows with lower scores minus the sum over those with higher scores.

One sort serves any number of such sums, and takes far less time and memory than a curve with a step a row.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from modelgate.engine.kernels.sorted_rows import RowSorter, running_sums
from modelgate.engine.kernels.sorting import PIECE, Runs, cuts_between_runs, sort_all
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array, Stored, Term
from modelgate.engine.threads import in_parallel
from modelgate.engine.view import Selection


class Piece(NamedTuple):
    """Rows by slice and then by falling score. A step is the rows of a slice that share a score."""

    # Each row's position in the table.
    rows: Array
    # Where each step begins among the rows; None if each has one row.
    steps: Array | None
    # The steps of each slice.
    slices: Runs


class PieceSorter(RowSorter):
    """Asks for the sorted rows, as pieces. Equal requests share one sort."""

    @property
    def selection(self) -> Selection:
        return self._need.selection

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PieceSorter) and self._need == other._need

    def __hash__(self) -> int:
        return hash(self._need)

    def finish(self, state: None) -> tuple[Piece, ...]:  # type: ignore[override]
        keys = self._keys
        sort_all([keys])
        marks = keys[PIECE::PIECE] >> self._score_shift << self._score_shift
        spans = (keys[start:end] for start, end in pairwise(cuts_between_runs(keys, marks)))
        pieces = tuple(in_parallel(self._steps, spans))
        # The engine keeps each request beside its answer.
        del self._keys, self._scores
        return pieces

    def _steps(self, keys: Array) -> Piece:
        ties_with_next = self._order_ties(keys)
        steps = np.flatnonzero(~np.roll(ties_with_next, 1)) if ties_with_next.any() else None
        slices = Runs((keys if steps is None else keys[steps]) >> self._slice_shift)
        # The keys have done their job, so their memory holds the rows.
        keys[:] = self._row(keys)
        return Piece(keys, steps, slices)


@dataclass(frozen=True, eq=False)
class SignedSums(Reducer):
    """Asks for the term Σⱼ weightⱼ × valueⱼ × sign(score − scoreⱼ) / `total`, over each row's slice."""

    selection: Selection
    pieces: tuple[Piece, ...]
    # None stands for 1.
    values: Term | None
    total: Array
    # A place for each row of the table. It holds the amounts, and then the sums.
    by_position: Array

    @cached_property
    def _factors(self) -> list[Term]:
        return [term for term in (self.selection.weight, self.values) if term is not None]

    def partial(self, batch: Batch) -> None:
        rows, factors = batch.rows(self.selection), self._factors
        if factors:
            first = rows[factors[0]]
            self.by_position[rows.position] = first * rows[factors[1]] if factors[1:] else first

    def merge(self, parts: list[None]) -> None:
        return None

    def finish(self, state: None) -> Term:
        amounts = list(in_parallel(self._by_step, self.pieces))
        whole, earlier = np.zeros(len(self.total)), []
        for piece, own in zip(self.pieces, amounts, strict=True):
            earlier.append(whole[piece.slices.keys])
            whole[piece.slices.keys] += piece.slices.sum(own)

        def scatter(at: int) -> None:
            (rows, steps, slices), own = self.pieces[at], amounts[at]
            sums = own - 2 * running_sums(own, slices.starts)
            sums += np.repeat(whole[slices.keys] - 2 * earlier[at], slices.lengths)
            sums /= np.repeat(self.total[slices.keys], slices.lengths)
            self.by_position[rows] = sums if steps is None else sums.repeat(np.diff(steps, append=len(rows)))

        list(in_parallel(scatter, range(len(amounts))))
        return Stored(self.by_position)

    def _by_step(self, piece: Piece) -> Array:
        own = self.by_position.take(piece.rows) if self._factors else np.broadcast_to(1.0, len(piece.rows))
        return own if piece.steps is None else np.add.reduceat(own, piece.steps)
