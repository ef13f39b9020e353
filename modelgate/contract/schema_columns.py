"""Reads the columns that the user's schema covers, in the types that it asks for."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from modelgate.engine.reducer import Batches
from modelgate.errors import DataError
from modelgate.policy.schema import Family, SchemaCheck, SchemaColumn, base_type, family_of, typed
from modelgate.policy.values import Mistake
from modelgate.readers.numbers import trimmed
from modelgate.readers.part import TEXT_TYPES, frame_of
from modelgate.readers.times import TIME, as_seconds, as_times
from modelgate.table.columns import LABELS, tables_of
from modelgate.table.convert import as_flag, only_where
from modelgate.table.inputs import LABEL_ROW, ROW, Input, ValueType
from modelgate.table.plan import TablePlan
from modelgate.table.read import read_side
from modelgate.table.spelling import as_id, nan_as_null

# How the reader is to take cells that have no type of their own. The others are read as text.
_READ_AS: dict[Family | None, ValueType] = {
    "integer": "number",
    "number": "number",
    "boolean": "flag",
    "date": "time",
    "time": "time",
}
_INTEGERS = {
    str(dtype).lower(): dtype
    for dtype in (pl.Int8, pl.Int16, pl.Int32, pl.Int128, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)
}
_WIDEST: dict[Family | None, type[pl.DataType]] = {
    "integer": pl.Int64,
    "number": pl.Float64,
    "text": pl.String,
    "boolean": pl.Boolean,
    "date": pl.Date,
    "time": pl.Datetime,
    "duration": pl.Duration,
}


def polars_type(column: SchemaColumn) -> type[pl.DataType] | None:
    return _INTEGERS.get(base_type(column.dtype or "")) or _WIDEST.get(column.family)


@dataclass(frozen=True, eq=False)
class CoveredColumn:
    """One column of the table, and what a schema asks of it. It goes to Spark's executors."""

    name: str
    rules: SchemaColumn
    # Its type in the table. It has none if it is derived, or is the text of a CSV file or the like.
    stored: pl.DataType | None
    # What its values are. None if neither the schema nor the table says.
    family: Family | None
    # The table that errors name, and the row numbers of each table that it is read from.
    source: str
    rows: Sequence[str]
    # Whether NA and NULL stand for a missing value, as they do in a text file's column of numbers.
    has_na_words: bool = False
    # Whether its cells are a text file's or a sheet's, in which the spaces around a value are only padding.
    is_padded: bool = False
    time_format: str | None = None

    @property
    def families(self) -> list[Family | None]:
        """Its own, and those that its checks take it for."""
        checked = (check.family(self.family) for check in self.rules.checks if not check.custom)
        return list(dict.fromkeys([self.family, *checked]))

    @property
    def cells(self) -> Input:
        """The column as it is written, which errors quote."""
        return Input(self.name, "slice")

    def input_for(self, family: Family | None) -> Input:
        is_parsed = self.stored is None or (family in ("date", "time") and not self.stored.is_temporal())
        return Input(self.name, _READ_AS[family]) if is_parsed and family in _READ_AS else self.cells

    def key(self, family: Family | None) -> str:
        """The column of a batch that holds its values. A cell that is missing or unreadable is null there."""
        return f"{family}\x1f{self.rules.dtype}\x1f{self.name}"

    def values(self, frame: pl.DataFrame, family: Family | None) -> pl.Series:
        cells, written = frame[self.input_for(family).raw], frame[self.cells.raw]
        held = stored_family(cells.dtype)
        if family == "other" or (family is None and held in ("other", "duration")):
            return cells
        if held in (None, "other") or (held == "duration" and family != held):
            # These convert to nothing else, so no cell is readable. A derived column's type shows only now.
            cells = written = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
        if family is None:
            return as_id(trimmed(cells) if self.has_na_words else cells).cast(pl.String)
        if family == "integer":
            return _integers(cells, written, polars_type(self.rules) or self.stored or pl.Int128)
        if family in ("date", "time") and cells.dtype.is_numeric():
            seconds = as_seconds(cells, self.time_format)
            cells = (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(TIME)
        if family == "text" and self.is_padded:
            text = cells.cast(pl.String).str.strip_chars()
            return only_where(text, text.str.len_bytes() > 0)
        return _converted(cells, family)

    def exact_integers(self, frame: pl.DataFrame) -> pl.Series:
        """The whole numbers, by their digits. Every other cell is null, and so is one stored as a float."""
        numbers, written = frame[self.key("number")], frame[self.cells.raw]
        if written.dtype.is_float():
            return numbers.clear(len(numbers))
        digits = as_id(written).cast(pl.String).str.replace_all("[^0-9-]", "").cast(pl.Int128, strict=False)
        # The value stays the same if the marks that were dropped only separated thousands.
        return only_where(digits, digits.cast(pl.Float64) == numbers)

    def identities(self, frame: pl.DataFrame) -> pl.Series:
        """The values, as uniqueness compares them. Long ids may be one float, so their digits decide."""
        values = frame[self.key(self.family)]
        is_exact = self.stored is not None and (self.stored.is_integer() or self.stored.is_float())
        if self.family != "number" or is_exact:
            return values
        values, digits = values.cast(pl.Float64), as_id(self.values(frame, "text"))
        return as_id(values).zip_with((values.abs() < 2**53).fill_null(True), digits)

    def is_missing(self, frame: pl.DataFrame, family: Family | None) -> pl.Series:
        may_be_blank = family is None or (family == "text" and self.is_padded)
        cells = frame[self.key(family) if may_be_blank else self.input_for(family).raw]
        return nan_as_null(cells).is_null()

    def held(self, frame: pl.DataFrame) -> pl.DataFrame:
        """After a join, the rows that its own table has. `max_missing` judges the others."""
        for row in self.rows:
            frame = frame.filter(frame[row].is_not_null()) if frame[row].has_nulls() else frame
        return frame

    def error(self, problem: str, hint: str | None = None) -> DataError:
        return DataError(problem, self.name, hint=hint, source=self.source)


def _converted(cells: pl.Series, family: Family) -> pl.Series:
    if family == "duration":
        return cells.dt.total_nanoseconds() if cells.dtype == pl.Duration else _converted(cells, "number")
    if family == "number":
        cells = cells.cast(pl.String).str.strip_chars() if cells.dtype in TEXT_TYPES else cells
        if cells.dtype.is_integer() or cells.dtype.is_temporal():
            return cells if cells.dtype.is_integer() else cells.cast(pl.Float64).clear(len(cells))
        return nan_as_null(cells if cells.dtype == pl.Float32 else cells.cast(pl.Float64, strict=False))
    if family == "boolean":
        flags = as_flag(cells)
        return only_where(flags == 1, flags < 2)
    if family == "text":
        text = cells.dt.to_string() if cells.dtype.is_temporal() else cells
        return nan_as_null(text).cast(pl.String)
    if cells.dtype == pl.Date:
        return cells.cast(pl.Datetime("us"))
    times = cells if cells.dtype == pl.Datetime else as_times(_converted(cells, "text"), None)
    # A date is a midnight in its own zone, and a time is compared in UTC.
    if family == "time":
        return times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    times = times.dt.replace_time_zone(None)
    return only_where(times, times == times.dt.truncate("1d"))


def _integers(cells: pl.Series, written: pl.Series, dtype: Any) -> pl.Series:
    """Digits are read as they stand, since a float cannot hold a long id."""
    if cells.dtype.is_integer():
        return cells.cast(dtype, strict=False)
    exact = written.cast(dtype, strict=False) if written.dtype == pl.String else None
    if exact is not None and exact.null_count() == cells.null_count():
        return exact
    numbers = _converted(cells, "number")
    whole = only_where(numbers, (numbers == numbers.floor()) & (numbers.abs() < 2**53)).cast(
        dtype, strict=False
    )
    if exact is None:
        return whole
    whole = exact.fill_null(whole)
    is_complete = whole.null_count() == cells.null_count()
    return whole if is_complete else whole.fill_null(as_id(written).cast(dtype, strict=False))


def stored_family(dtype: pl.DataType) -> Family | None:
    with suppress(Mistake):
        return family_of(str(dtype))
    return "other"


def compared_values(check: SchemaCheck, family: Family) -> dict[str, Any]:
    """The check's arguments, as pandera takes them for values of this family."""

    def convert(value: object) -> object:
        if isinstance(value, tuple):
            return [typed(text, family) for text in value]
        return typed(value, family) if isinstance(value, str) else value

    return {name: convert(value) for name, value in check.arguments.items()}


def read_columns(plan: TablePlan, columns: Sequence[CoveredColumn], more: Sequence[Input] = ()) -> Batches:
    """The rows that `where` keeps, with each column's cells and values. `more` inputs are left raw."""
    side, where = plan.model, plan.model.where
    reads = [read for column in columns for read in (column.cells, *map(column.input_for, column.families))]
    origins = {read: side.origins.column(read) for read in (*reads, *more, *filter(None, [where]))}
    is_joined = any(LABELS in tables_of(column) for column in origins.values())
    side = replace(side, columns=origins, stand_ins={}, labels=side.labels if is_joined else None)
    # A ranking's rows are judged one by one, and not as the queries that they make up.
    rows = read_side(replace(plan, model=side, query=None), side, numbered=True, raw={*reads, *more})
    kept = list(dict.fromkeys([ROW, LABEL_ROW, *(read.raw for read in (*reads, *more))]))

    def convert(frame: pl.DataFrame) -> pl.DataFrame:
        # A row that `where` has no answer for stays, as it does for every check.
        is_kept = (frame[where.key] != 0).fill_null(True) if where else None
        frame = frame_of({key: frame[key] for key in kept if key in frame.columns}, frame.height)
        frame = frame if is_kept is None else frame.filter(is_kept)
        values = {column.key(own): column.values(frame, own) for column in columns for own in column.families}
        return frame.hstack([own.alias(key) for key, own in values.items()])

    return rows.map(convert)
