"""Sparse counts: only the cells that occur, so that 1,000 classes do not cost a million cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelgate.engine.memory import require_memory
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array, Cell, Term
from modelgate.engine.view import Selection

# Cells, and some columns to add up by cell. A column of None counts rows.
Sparse = tuple[Array, Sequence[Any]]
# Up to here, comparing once for each cell is quicker than np.bincount.
FEW_CELLS = 8


def tally(cell: Array, cells: int, columns: Sequence[Array | None]) -> Sparse:
    """A batch's part. With more cells than rows, adding up can wait until parts are merged."""
    if cells > len(cell):
        return cell, columns
    if cells <= FEW_CELLS:
        rows = np.array([np.count_nonzero(cell == c) for c in range(cells)])
    else:
        cell = cell.astype(np.intp, copy=False)
        rows = np.bincount(cell, minlength=cells)
    present = np.flatnonzero(rows)
    sums = (rows if column is None else np.bincount(cell, column, cells) for column in columns)
    return present, [total[present].astype(float, copy=False) for total in sums]


def merge_tallies(parts: Sequence[Sparse], cells: int) -> Sparse:
    """The cells that occur, ascending, and the sum of each column in them."""
    entries = sum(len(cell) for cell, _ in parts)
    require_memory(64 * entries, "adding up by slice and cluster")
    places, present = [cell for cell, _ in parts], None
    if cells > max(16 * entries, 1024):
        present, dense = np.unique(np.concatenate(places), return_inverse=True)
        places, cells = (
            np.split(dense, np.cumsum([len(cell) for cell in places[:-1]], dtype=int)),
            len(present),
        )
    seen, sums = np.zeros(cells, dtype=bool), np.zeros((len(parts[0][1]), cells))
    for place, (_, columns) in zip(places, parts, strict=True):
        seen[place] = True
        for total, column in zip(sums, columns, strict=True):
            np.add.at(total, place, 1.0 if column is None else column)
    if present is None:
        present = np.flatnonzero(seen)
    return present, list(sums if seen.all() else sums.take(present, axis=1))


@dataclass(frozen=True)
class Tally:
    """For each cell that occurs: its slice and keys, its rows, their weight and their squared weights."""

    shape: tuple[int, ...]
    index: tuple[Array, ...]
    rows: Array
    weight: Array
    squares: Array

    def dense(self, values: Array) -> Array:
        table = np.zeros(self.shape)
        table[self.index] = values
        return table


@dataclass(frozen=True)
class Counts(Reducer):
    """Rows by slice and by `keys`, which count from 0 up to their `sizes`."""

    selection: Selection
    keys: tuple[Term, ...]
    sizes: tuple[int, ...]

    @property
    def width(self) -> int:
        return self.selection.slice_count * math.prod(self.sizes)

    def partial(self, batch: Batch) -> Sparse:
        rows = batch.rows(self.selection)
        columns: list[Array | None] = [None]
        if self.selection.weight is not None:
            weight = rows.array(self.selection.weight)
            columns += [weight, weight * weight]
        return tally(rows.array(Cell(self.keys, self.sizes)), self.width, columns)

    def merge(self, parts: list[Sparse]) -> Sparse:
        return merge_tallies(parts, self.width)

    def finish(self, state: Sparse) -> Tally:
        cell, sums = self.merge([state])
        shape = (self.selection.slice_count, *self.sizes)
        rows, weight, squares = [*sums] * 3 if self.selection.weight is None else sums
        return Tally(shape, np.unravel_index(cell.astype(np.intp), shape), rows, weight, squares)
