"""Terms: per-row values, as hashable recipes, so that metrics which need the same one share it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from modelgate.engine.rows import Rows

Array = NDArray[Any]


class Term(ABC):
    @abstractmethod
    def values(self, rows: Rows) -> Any:
        """One value for each row, or a single value for all of them."""


@dataclass(frozen=True)
class Column(Term):
    """Floats are widened to 64 bits unless `as_stored`. UInt8 columns hold flags."""

    key: str
    as_stored: bool = False

    def values(self, rows: Rows) -> Array:
        values = rows.column(self.key)
        if values.dtype == np.uint8:
            return values.view(np.bool_)
        return values if self.as_stored or values.dtype.kind != "f" else values.astype(float, copy=False)


@dataclass(frozen=True)
class Apply(Term):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def values(self, rows: Rows) -> Any:
        return self.function(*(rows[a] if isinstance(a, Term) else a for a in self.arguments))


def apply(function: Callable[..., Any], *arguments: Any) -> Term:
    """`function` of other terms and of plain values."""
    return Apply(function, arguments)


@dataclass(frozen=True)
class Cell(Term):
    """Numbers each combination of the slice and of `keys`, which count from 0 up to their `sizes`."""

    keys: tuple[Term, ...] = ()
    sizes: tuple[int, ...] = ()

    def values(self, rows: Rows) -> Any:
        if not self.keys:
            return rows.slice
        cells = rows.slice_count * math.prod(self.sizes)
        kind: Any = np.uint8 if cells < 256 else np.int64
        cell = np.asarray(rows.slice).astype(kind, copy=False)
        for key, size in zip(self.keys, self.sizes, strict=True):
            cell = cell * kind(size) + np.asarray(rows[key]).astype(kind, copy=False)
        return cell


@dataclass(frozen=True)
class Lookup(Term):
    # The array is held as bytes, so that equal tables make equal, hashable terms.
    table: bytes
    dtype: str
    cell: Cell

    def array(self) -> Array:
        return np.frombuffer(self.table, self.dtype)

    def values(self, rows: Rows) -> Any:
        return self.array().take(rows[self.cell])


def lookup(table: Array, *keys: Term) -> Term:
    """Each row's entry in `table`, whose axes are the slice and then `keys`."""
    return Lookup(table.tobytes(), table.dtype.str, Cell(keys, table.shape[1:]))


def sparse_lookup(cells: Array, values: Array, key: Term, size: int) -> Term:
    """`lookup` in a table that lists only the cells which have rows, by their sorted numbers."""
    table = cells.astype(np.int64).tobytes(), values.tobytes(), values.dtype.str
    return apply(_listed_value, Cell((key,), (size,)), *table)


def _listed_value(cell: Array, cells: bytes, values: bytes, dtype: str) -> Any:
    return np.frombuffer(values, dtype).take(np.frombuffer(cells, np.int64).searchsorted(cell), mode="clip")


def is_constant(term: Term) -> TypeGuard[Lookup]:
    """Whether the term is the same throughout each slice, whatever the data."""
    return isinstance(term, Lookup) and not term.cell.keys


@dataclass(frozen=True, eq=False)
class Stored(Term):
    """Values that were computed earlier, one for each row of the table."""

    by_position: Array

    def values(self, rows: Rows) -> Any:
        return self.by_position[rows.position]


@dataclass(frozen=True, eq=False)
class Total(Term):
    """A sum of many terms, which holds only one of them at a time."""

    parts: Sequence[Term]

    def values(self, rows: Rows) -> Any:
        return sum((rows[part] for part in self.parts), start=0.0)
