"""Numbers for values: slices, classes, clusters and categories, as arrays index them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from modelgate.data.survey import small_span

CODE = "\x1fcode"
# Up to here, comparing with each value is quicker than hashing every row.
FEW_VALUES = 3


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
        numbered = names.with_row_index(CODE)
        found = spelled.join(numbered, on=names.columns, how="left", nulls_equal=True, maintain_order="left")
        return cls(values, found[CODE].cast(pl.Int32).fill_null(unknown), unknown)

    def encode(self, frame: pl.DataFrame) -> pl.Series:
        if self.values.width == 1:
            codes = self._encode_one(frame[self.values.columns[0]])
            if codes is not None:
                return codes
        book = self.values.with_columns(self.codes.alias(CODE))
        keys = frame.select(self.values.columns).cast(dict(self.values.schema))  # type: ignore[arg-type]
        found = keys.join(book, on=self.values.columns, how="left", nulls_equal=True, maintain_order="left")
        return found[CODE].fill_null(self.unknown)

    def _encode_one(self, column: pl.Series) -> pl.Series | None:
        values = self.values.to_series()
        if column.dtype != values.dtype or values.is_empty():
            return None
        if len(values) <= FEW_VALUES:
            pairs = zip(values, self.codes, strict=True)
            shifts = [
                column.eq_missing(value).cast(pl.Int32) * (code - self.unknown) for value, code in pairs
            ]
            return pl.select(pl.sum_horizontal(shifts) + self.unknown).to_series()
        if self._table is None:
            return None
        kind, first, table = self._table
        # The table has one slot more at each end, for unknown values; and its last slot is for null.
        index = (column.cast(kind, strict=False).to_physical().cast(pl.Int64) - (first - 1)).clip(
            0, len(table) - 2
        )
        return pl.Series(table.take(index.fill_null(len(table) - 1).to_numpy()))

    @cached_property
    def _table(self) -> tuple[pl.DataType, int, np.ndarray] | None:
        values = self.values.to_series()
        known, kind = values.drop_nulls(), values.dtype
        if kind == pl.String:
            kind = pl.Enum(known)
        numbers = known.cast(kind).to_physical()
        span = small_span(numbers, max(8 * len(known), 1 << 16))
        if span is None:
            return None
        table = np.full(len(span) + 3, self.unknown, dtype=np.int32)
        table[numbers.cast(pl.Int64).to_numpy() - (span.start - 1)] = self.codes.filter(values.is_not_null())
        table[-1] = self.codes.filter(values.is_null())[0] if values.has_nulls() else self.unknown
        return kind, span.start, table


def sorted_names(spelled: Sequence[pl.DataFrame]) -> pl.DataFrame:
    names = pl.concat(spelled).unique()
    return names.sort(names.columns, nulls_last=True)
