"""Turns the values that the survey found into slices, classes and groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from modelgate.engine.kernels.hashing import distinct
from modelgate.errors import DataError, listed
from modelgate.policy.model import Period
from modelgate.table.codes import Codebook, places, sorted_names
from modelgate.table.demand import Slicing
from modelgate.table.inputs import Input
from modelgate.table.spelling import as_class, as_name, binary_class, in_class_order

MOST_SLICES = 2_000_000
MOST_CLASSES = 100_000

_PERIODS: dict[Period, str] = {
    "day": "%Y-%m-%d",
    "week": "%G-W%V",
    "month": "%Y-%m",
    "quarter": "%Y-Q%q",
    "year": "%Y",
}


def too_many(limit: int, what: str, reads: Sequence[Input], hint: str) -> tuple[int, DataError]:
    return limit, DataError(
        f"gives more than {limit:,} {what}", ", ".join(read.name for read in reads), hint=hint
    )


def spell_slices(slicing: Slicing, values: pl.DataFrame) -> pl.DataFrame:
    """The name of each distinct value's slice, in a column for each slice key."""

    def spell(column: pl.Series, period: Period | None) -> pl.Series:
        if period is None:
            return as_name(column)
        return column.cast(pl.Int32).cast(pl.Date).dt.to_string(_PERIODS[period])

    return pl.DataFrame(
        {
            str(key): spell(values[read.key], key.period)
            for key, read in zip(slicing.keys, slicing.inputs, strict=True)
        }
    )


def case_notes(names: pl.DataFrame) -> list[str]:
    notes = []
    for column in names:
        values = column.alias("").drop_nulls()
        values = values.unique() if names.width > 1 else values
        lower = values.str.to_lowercase()
        if not lower.equals(values) and len(twins := values.filter(lower.is_duplicated())):
            shown = listed([f'"{value}"' for value in sorted(twins, key=lambda v: (v.lower(), v))], 4)
            notes.append(f'values of "{column.name}" that differ only in letter case are kept apart: {shown}')
    return notes


@dataclass
class Numbering:
    """The columns that will be added to each batch, or replaced in it, by their codebooks."""

    books: dict[str, Codebook] = field(default_factory=dict)
    flags: set[str] = field(default_factory=set)
    # Columns of numbers that must have the same type as another table's.
    casts: dict[str, pl.DataType] = field(default_factory=dict)

    def add_slices(self, slicing: Slicing, values: pl.DataFrame, unknown: int = 0) -> pl.DataFrame:
        """Returns the slices' names, sorted."""
        spelled = spell_slices(slicing, values)
        names = sorted_names([spelled])
        self.books[slicing.key] = Codebook(values, places(spelled, names), unknown)
        return names

    def add_groups(self, key: str, values: pl.DataFrame) -> int:
        """Numbers them as they first occur, which keeps a table in groups sorted. Returns how many."""
        spelled = pl.DataFrame([own if own.dtype.is_integer() else as_name(own) for own in values])
        if spelled.equals(values):
            self.books[key] = Codebook(values, np.arange(values.height))
            return values.height
        names = distinct(spelled)
        self.books[key] = Codebook(values, places(spelled, names))
        return names.height

    def add_classes(self, found: Mapping[Input, pl.Series], scored: Sequence[str]) -> list[str]:
        """Classes with a score column come first, so that a column's place is its class's number."""
        spelled = {read: as_class(values).to_frame("class") for read, values in found.items()}
        seen = {name for names in spelled.values() for name in names.to_series().drop_nulls()}
        classes = [*scored, *in_class_order(seen - set(scored))]
        names = pl.DataFrame({"class": classes}, {"class": pl.String})
        for read, values in found.items():
            self.books[read.key] = Codebook(values.to_frame(), places(spelled[read], names))
        return classes

    def add_positive(self, found: Mapping[Input, pl.Series], positive: str) -> None:
        for read, values in found.items():
            codes = (binary_class(values) == positive).fill_null(False).cast(pl.Int32)
            self.books[read.key] = Codebook(values.to_frame(), codes.to_numpy())
            self.flags.add(read.key)

    def encode(self, frame: pl.DataFrame) -> dict[str, pl.Series]:
        codes = {key: book.encode(frame) for key, book in self.books.items()}
        codes |= {key: frame[key].cast(dtype, strict=False) for key, dtype in self.casts.items()}
        return codes | {key: codes[key].cast(pl.UInt8) for key in self.flags}
