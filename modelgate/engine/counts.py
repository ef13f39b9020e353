"""Counts of rows by slice and key. Only cells that occur are kept: 1,000 classes have a million."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from modelgate.engine.kernels.counting import Sparse, merge_tallies, tally
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array, Cell, Term
from modelgate.engine.view import Selection


@dataclass(frozen=True)
class Tally:
    """For each cell that occurs: its slice and keys, its rows, their weight and their squared weights."""

    shape: tuple[int, ...]
    index: tuple[Array, ...]
    rows: Array
    weight: Array
    squares: Array

    def dense(self, values: Array) -> Array:
        """A table of every cell, with 0 in those that do not occur."""
        table = np.zeros(self.shape)
        table[self.index] = values
        return table

    def by_slice(self, values: Array) -> Array:
        """The sum of each slice's cells."""
        return np.bincount(self.index[0], values, self.shape[0])

    def first_key(self) -> Tally:
        """By slice and the first key alone."""
        cell = self.index[0] * self.shape[1] + self.index[1]
        starts = np.flatnonzero(np.diff(cell, prepend=-1))
        rows, *weights = (np.add.reduceat(sums, starts) for sums in (self.rows, self.weight, self.squares))
        weight, squares = (rows, rows) if self.weight is self.rows else weights
        return Tally(self.shape[:2], (self.index[0][starts], self.index[1][starts]), rows, weight, squares)

    def tables(self) -> Array:
        """The rows, weights and squared weights, each as a dense table."""
        return np.array([self.dense(sums) for sums in (self.rows, self.weight, self.squares)])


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
        rows, weight, squares = [*sums] * 3 if self.selection.weight is None else sums
        return Tally(shape, np.unravel_index(cell.astype(np.intp), shape), rows, weight, squares)
