"""Sparse counts: only the cells that occur, so that 1,000 classes do not cost a million cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelgate.summary.memory import require_memory
from modelgate.summary.reducer import Reducer
from modelgate.summary.rows import Batch
from modelgate.summary.terms import Array, Cell, Term
from modelgate.summary.view import Selection

# The cells that occur, ascending, and some sums for each.
Sparse = tuple[Array, list[Array]]
# Up to here, comparing once for each cell is quicker than np.bincount.
FEW_CELLS = 8


def tally(cell: Array, cells: int, columns: Sequence[Array | None]) -> Sparse:
    """Add up each column by cell. None counts rows. The first column must be positive."""
    if cells <= FEW_CELLS and all(column is None for column in columns):
        sums = [np.array([np.count_nonzero(cell == c) for c in range(cells)], dtype=float)] * len(columns)
    elif cells <= max(16 * len(cell), 1024):
        cell = cell.astype(np.intp, copy=False)
        sums = [np.bincount(cell, column, cells) for column in columns]
    else:
        present, dense = np.unique(cell, return_inverse=True)
        return present, [np.bincount(dense, column).astype(float, copy=False) for column in columns]
    present = np.flatnonzero(sums[0] > 0)
    return present, [total[present].astype(float, copy=False) for total in sums]


def merge_tallies(parts: Sequence[Sparse], cells: int) -> Sparse:
    require_memory(64 * sum(len(cell) for cell, _ in parts), "adding up by slice and cluster")
    columns = zip(*(sums for _, sums in parts), strict=True)
    return tally(np.concatenate([cell for cell, _ in parts]), cells, [np.concatenate(c) for c in columns])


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
        cell, sums = state
        shape = (self.selection.slice_count, *self.sizes)
        rows, weight, squares = sums * 3 if self.selection.weight is None else sums
        return Tally(shape, np.unravel_index(cell.astype(np.intp), shape), rows, weight, squares)
