"""Putting values into bins, and adding them up by cell."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelgate.engine.memory import require_memory
from modelgate.engine.terms import Array

_BLOCK = 4096
# Cell numbers, and columns of values to add up by cell. A column of None counts the rows.
Sparse = tuple[Array, Sequence[Any]]
# Up to here, comparing once for each cell is quicker than adding up by cell.
FEW_CELLS = 8


def tally(cell: Array, cells: int, columns: Sequence[Array | None]) -> Sparse:
    """Sums by cell. With more cells than rows, it leaves the adding to `merge_tallies`."""
    if cells > len(cell):
        return cell, columns
    if cells <= FEW_CELLS:
        rows = np.array([np.count_nonzero(cell == c) for c in range(cells)])
    else:
        cell = cell.astype(np.intp, copy=False)
        rows = add_up(cell, cells, None, len(cell))
    present = np.flatnonzero(rows)
    sums = (rows if column is None else add_up(cell, cells, column, len(cell)) for column in columns)
    return present, [total[present].astype(float, copy=False) for total in sums]


def merge_tallies(parts: Sequence[Sparse], cells: int) -> Sparse:
    """The cells that occur, ascending, and the sum of each column in them."""
    entries = sum(len(cell) for cell, _ in parts)
    require_memory(64 * entries, "adding up by slice and cluster")
    places, present = [cell for cell, _ in parts], None
    if cells > max(16 * entries, 1024):
        # Most cells are empty, so only those that occur are numbered.
        present, dense = np.unique(np.concatenate(places), return_inverse=True)
        places = np.split(dense, np.cumsum([len(cell) for cell in places[:-1]], dtype=int))
        cells = len(present)
    seen, sums = np.zeros(cells, dtype=bool), np.zeros((len(parts[0][1]), cells))
    for place, (_, columns) in zip(places, parts, strict=True):
        seen[place] = True
        for total, column in zip(sums, columns, strict=True):
            np.add.at(total, place, 1.0 if column is None else column)
    if present is None:
        present = np.flatnonzero(seen)
    return present, list(sums if seen.all() else sums.take(present, axis=1))


def dot(left: Array, right: Array) -> Any:
    """The dot product, in blocks so short that BLAS starts no threads to compete with ours."""
    whole = len(left) - len(left) % _BLOCK
    blocks = np.vecdot(left[:whole].reshape(-1, _BLOCK), right[:whole].reshape(-1, _BLOCK))
    return blocks.sum() + left[whole:] @ right[whole:]


def add_up(cell: Any, cells: int, values: Array | None, rows: int) -> Array:
    """The sum of `values` in every cell, or the number of rows if there are no values."""
    if cells > 1:
        # Unlike np.bincount, this neither copies its inputs nor searches them for the highest cell.
        sums = np.zeros(cells)
        cell = cell if np.ndim(cell) else np.full(rows, cell)
        np.add.at(sums, cell, 1.0 if values is None else values.astype(float, copy=False))
        return sums
    if values is None:
        return np.array([float(rows)])
    return np.array([np.count_nonzero(values) if values.dtype == bool else values.sum()], dtype=float)


def add_products(cell: Any, cells: int, left: Array, right: Array) -> Array:
    """The sum of left × right in every cell."""
    return np.array([dot(left, right)]) if cells == 1 else add_up(cell, cells, left * right, len(left))


def equal_width_bin(score: Any, bins: int) -> Any:
    """Each score's bin of [0, 1]. A bin includes its upper edge."""
    # The edges are in the score's own precision, so that a Float32 0.1 lies exactly on one.
    edges = (np.arange(bins + 1) / bins).astype(score.dtype)
    edges[0] = -1
    # The nearest edge is quicker to compute than to search for.
    nearest = np.rint(score * bins).astype(np.intp)
    return nearest - (score <= edges.take(nearest, mode="clip"))


def bin_between(values: Array, edges: Sequence[float | Array]) -> Array:
    """Each value's bin from 1, or 0 if it is NaN. With few edges, comparing is quicker than searching."""
    bins: Array = (values == values).view(np.uint8)
    for edge in edges:
        bins += (values > edge).view(np.uint8)
    return bins
