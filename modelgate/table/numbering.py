"""Numbers for values: slices, classes, clusters and categories, as arrays index them."""

from __future__ import annotations

from collections.abc import Sequence
from threading import Lock

import numpy as np
import polars as pl

from modelgate.engine.kernels.hashing import Index, distinct, fingerprint
from modelgate.engine.local import CHUNK_ROWS
from modelgate.engine.terms import Array
from modelgate.engine.threads import in_parallel
from modelgate.errors import listed
from modelgate.table.reading import Slicing
from modelgate.table.spelling import as_name

MOST_SHORTENED = 1 << 15
_PERIODS = {
    "day": "%Y-%m-%d",
    "week": "%G-W%V",
    "month": "%Y-%m",
    "quarter": "%Y-Q%q",
    "year": "%Y",
}


class SmallCodes:
    """Gives each of a column's values a small number when it is first seen, by whichever thread."""

    def __init__(self) -> None:
        self._known, self._lock = np.zeros(0, dtype=np.int64), Lock()
        self._index = Index(self._known)

    def __call__(self, column: pl.Series) -> pl.Series:
        prints = fingerprint([column])
        numbers = self._index.find(prints)
        if numbers.min(initial=0) < 0:
            self._learn(prints)
            numbers = self._index.find(prints)
        if numbers.min(initial=0) < 0:
            # There is no room for more, so the rest keep their fingerprints.
            return pl.Series(np.where(numbers < 0, prints, numbers))
        return pl.Series(numbers.astype(np.int8 if len(self._known) <= 1 << 7 else np.int16))

    def _learn(self, prints: Array) -> None:
        with self._lock:
            if room := MOST_SHORTENED - len(self._known):
                new = pl.Series(prints[self._index.find(prints) < 0]).unique().head(room)
                self._known = np.append(self._known, new)
                self._index = Index(self._known)


class Codebook:
    """The code of each combination of values that the first pass found. Any other gets `unknown`."""

    def __init__(self, values: pl.DataFrame, codes: Array, unknown: int = 0, dtype: type = np.int32) -> None:
        self._keys, self._index = values.columns, Index(fingerprint(values.get_columns()))
        # The index says -1 for an unknown value, which is the last entry.
        self._codes: Array = np.append(codes, [unknown]).astype(dtype)

    def __call__(self, frame: pl.DataFrame) -> pl.Series:
        return pl.Series(self._codes.take(self._index.find(fingerprint([frame[key] for key in self._keys]))))


def places(wanted: pl.DataFrame, known: pl.DataFrame) -> Array:
    """Where each row of `wanted` is among the distinct rows of `known`, or -1."""
    return Index(fingerprint(known.get_columns())).find(fingerprint(wanted.get_columns()))


def order_of(names: pl.DataFrame) -> pl.Series:
    plain = _plain(names)
    return plain.with_row_index("place").sort(plain.columns, nulls_last=True)["place"]


def sorted_names(spelled: Sequence[pl.DataFrame]) -> pl.DataFrame:
    names = distinct(pl.concat(map(_plain, spelled)))
    names = names.sort(names.columns, nulls_last=True)
    return pl.DataFrame(dict(zip(spelled[0].columns, names, strict=True)))


def _plain(frame: pl.DataFrame) -> pl.DataFrame:
    """Polars takes a column called "*" or "^a$" for a pattern."""
    return pl.DataFrame({str(number): column for number, column in enumerate(frame)})


def slice_names(slicing: Slicing, values: pl.DataFrame) -> pl.DataFrame:
    """The name of each distinct value's slice, in a column for each slice key."""

    def spell(column: pl.Series, period: str | None) -> pl.Series:
        return (
            column.cast(pl.Int32).cast(pl.Date).dt.to_string(_PERIODS[period]) if period else as_name(column)
        )

    pairs = zip(slicing.keys, slicing.inputs, strict=True)
    return pl.DataFrame({str(key): spell(values[read.key], key.period) for key, read in pairs})


def number_groups(values: pl.DataFrame) -> tuple[Codebook, pl.DataFrame]:
    """Numbers them as they first occur, which keeps a table in groups sorted. Also lists them."""
    spelled = pl.DataFrame([own if own.dtype.is_integer() else _names(own) for own in values])
    if spelled.equals(values):
        return Codebook(values, np.arange(values.height)), values
    names = distinct(spelled)
    return Codebook(values, places(spelled, names)), names


def _names(ids: pl.Series) -> pl.Series:
    parts = [ids.slice(start, CHUNK_ROWS) for start in range(0, len(ids) or 1, CHUNK_ROWS)]
    return pl.concat(in_parallel(as_name, parts), rechunk=True)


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
