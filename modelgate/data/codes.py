"""Numbers for values: slices, classes, clusters and categories, as arrays index them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from modelgate.summary.keys import by_runs, small_span

CODE = "\x1fcode"
# Up to here, comparing with each value is quicker than hashing every row.
FEW_VALUES = 3
# Casting to an Enum is quicker than a join, until reading its categories for each batch outweighs that.
LARGEST_ENUM = 4096


@dataclass(frozen=True, eq=False)
class Codebook:
    """The code of each combination of values that the survey found. Any other gets `unknown`."""

    values: pl.DataFrame
    codes: pl.Series
    unknown: int = 0

    @classmethod
    def of(
        cls, values: pl.DataFrame, spelled: pl.DataFrame, names: pl.DataFrame, unknown: int = 0
    ) -> Codebook:
        """A value's code is the place of its spelling among `names`."""
        return cls(values, places(spelled, names).cast(pl.Int32).fill_null(unknown), unknown)

    def encode(self, frame: pl.DataFrame) -> pl.Series:
        if self.values.width == 1:
            return by_runs(self._encode_one, frame[self.values.columns[0]])
        return self._join([frame[name] for name in self.values.columns])

    def _join(self, columns: Sequence[pl.Series]) -> pl.Series:
        keys = [column.cast(dtype) for column, dtype in zip(columns, self.values.dtypes, strict=True)]
        return self.codes.gather(places(pl.DataFrame(keys), self.values)).fill_null(self.unknown)

    def _encode_one(self, column: pl.Series) -> pl.Series:
        """Quicker ways than a join, where they apply."""
        values = self.values.to_series()
        if column.dtype != values.dtype or values.is_empty():
            return self._join([column])
        if len(values) <= FEW_VALUES and not column.dtype.is_integer():
            codes = np.full(len(column), self.unknown, dtype=np.int32)
            for value, code in zip(values, self.codes, strict=True):
                if code != self.unknown:
                    codes += column.eq_missing(value).cast(pl.UInt8).to_numpy() * np.int32(
                        code - self.unknown
                    )
            return pl.Series(codes)
        if self._table is None:
            return self._join([column])
        kind, first, table = self._table
        numbers = column.cast(kind, strict=False).to_physical()
        index = np.subtract(numbers.fill_null(0).to_numpy(), first - 1, dtype=np.int64, casting="unsafe")
        encoded = pl.Series(table.take(index, mode="clip"))
        if not numbers.has_nulls():
            return encoded
        for_null = self.codes.filter(values.is_null()).append(pl.Series([self.unknown], dtype=pl.Int32))[0]
        return encoded.set(numbers.is_null(), self.unknown).set(column.is_null(), for_null)

    @cached_property
    def _table(self) -> tuple[pl.DataType, int, np.ndarray] | None:
        """The code of each integer from the first on, with a slot at each end for all others."""
        values = self.values.to_series()
        known, kind = values.drop_nulls(), values.dtype
        if kind == pl.String and len(known) <= LARGEST_ENUM:
            kind = pl.Enum(known)
        numbers = known.cast(kind).to_physical()
        span = small_span(numbers, max(8 * len(known), 1 << 16))
        if span is None:
            return None
        table = np.full(len(span) + 2, self.unknown, dtype=np.int32)
        table[numbers.cast(pl.Int64).to_numpy() - (span.start - 1)] = self.codes.filter(values.is_not_null())
        return kind, span.start, table


def _plain(frame: pl.DataFrame) -> pl.DataFrame:
    """Polars takes a column called "*" or "^a$" for a pattern."""
    return pl.DataFrame({str(number): column for number, column in enumerate(frame)})


def places(wanted: pl.DataFrame, known: pl.DataFrame) -> pl.Series:
    """Where each row of `wanted` is in `known`, or null."""
    wanted, known = _plain(wanted), _plain(known).with_row_index(CODE)
    return wanted.join(known, on=wanted.columns, how="left", nulls_equal=True, maintain_order="left")[CODE]


def order_of(names: pl.DataFrame) -> pl.Series:
    plain = _plain(names)
    return plain.with_row_index(CODE).sort(plain.columns, nulls_last=True)[CODE]


def sorted_names(spelled: Sequence[pl.DataFrame]) -> pl.DataFrame:
    names = pl.concat(map(_plain, spelled)).unique()
    names = names.sort(names.columns, nulls_last=True)
    return pl.DataFrame(dict(zip(spelled[0].columns, names, strict=True)))
