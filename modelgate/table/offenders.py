"""Counts the rows that are at fault, and keeps the first few as examples for the error."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from modelgate.engine.reducer import Batches, Reducer
from modelgate.engine.rows import Batch
from modelgate.errors import BadData, DataError, Example
from modelgate.table.inputs import ROW

EXAMPLES = 5
EXAMPLE_LENGTH = 60


class Offence(NamedTuple):
    # Which rows offend. Null is no offence.
    rows: pl.Expr
    # It lacks only its count and examples.
    error: DataError
    # What an example quotes, and the column of its row number.
    shown: pl.Expr
    row: str = ROW

    def found(self, batch: Batch, rows: pl.Series) -> DataError:
        """The error, with the count of these offending rows and the first few of them."""
        first = rows.arg_true().head(EXAMPLES)
        frame = batch.frame[first]
        if self.row not in frame.columns:
            places = first.cast(pl.Int64)
            # Rows that have no order get the number 0, which an example does not show.
            numbers = places * 0 if batch.start is None else places + batch.start + 1
            frame = frame.with_columns(numbers.alias(self.row))
        return replace(self.error, count=int(rows.sum()), examples=examples_of(frame, self.shown, self.row))


@dataclass(frozen=True, eq=False)
class Offenders(Reducer):
    """The error of each offence that some row commits, by its place among `offences`."""

    offences: Sequence[Offence]

    def partial(self, batch: Batch) -> dict[int, DataError]:
        found = batch.frame.select(offence.rows.alias(str(at)) for at, offence in enumerate(self.offences))
        return {at: self.offences[at].found(batch, rows) for at, rows in enumerate(found) if rows.any()}

    def merge(self, parts: list[dict[int, DataError]]) -> dict[int, DataError]:
        merged: dict[int, DataError] = {}
        for part in parts:
            for at, error in part.items():
                earlier = merged.get(at, DataError(""))
                count, examples = (earlier.count or 0) + (error.count or 0), earlier.examples + error.examples
                merged[at] = replace(error, count=count, examples=examples[:EXAMPLES])
        return dict(sorted(merged.items()))


def require_unique(
    table: Batches, names: Mapping[str, str], row: str, source: str, hint: str | None = None
) -> None:
    """`names` gives each key column the name that the user knows it by."""
    keys = list(names)

    def identified(frame: pl.DataFrame) -> pl.DataFrame:
        frame = pl.DataFrame([frame[name] for name in (*keys, row)])
        return frame.drop_nulls(keys) if any(frame[key].has_nulls() for key in keys) else frame

    count, first = table.map(identified).repeated(keys, EXAMPLES)
    if count:
        examples = examples_of(first, pl.concat_str(keys, separator=", "), row)
        hint = (
            hint or "Remove the repeats, pick one model's rows with `where`, or list more columns as the id."
        )
        raise BadData(DataError("must be unique", ", ".join(names.values()), count, examples, hint, source))


def with_examples(error: DataError, rows: pl.Series, cells: pl.Series, numbers: pl.Series) -> DataError:
    """As `Offence.found`, for cells and row numbers that are at hand."""
    batch = Batch(pl.DataFrame({"cell": cells, ROW: numbers}))
    return Offence(pl.lit(True), error, pl.col("cell")).found(batch, rows)


def examples_of(frame: pl.DataFrame, shown: pl.Expr, row: str) -> tuple[Example, ...]:
    text = spelled(frame.with_columns(shown.alias("value"))["value"])
    pairs = zip(frame[row], text.str.head(EXAMPLE_LENGTH), strict=True)
    return tuple(Example(number or None, value) for number, value in pairs)


def spelled(values: pl.Series) -> pl.Series:
    """A few values of any type, as an error quotes them."""
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        return pl.Series([None if each is None else str(each) for each in values.to_list()], dtype=pl.String)
    text = values.dt.to_string() if values.dtype == pl.Duration else values.cast(pl.String)
    # A CSV's 7 is read as a float, but is not quoted as one.
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text
