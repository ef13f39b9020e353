"""From Spark's columns to the fields that a caller asked for, by the same rules as a local table's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import polars as pl
import pyarrow as pa

from modelgate.engine.distinct import Distinct
from modelgate.engine.rows import gathered
from modelgate.errors import BadData
from modelgate.readers.combined import Combined
from modelgate.readers.dates import Orders, column_orders, dates_in, needs_order
from modelgate.readers.fields import Piece
from modelgate.readers.memory import open_arrays
from modelgate.readers.names import Names
from modelgate.readers.options import ReadOptions
from modelgate.readers.part import Part, Wanted
from modelgate.readers.source import Source
from modelgate.readers.table import Field
from modelgate.spark.batches import SparkBatches
from modelgate.spark.frames import FRAME_ROWS, Frames
from modelgate.spark.messages import Cache, Incoming, explained

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


_FIRST_ROWS = 1000


def source_of(data: DataFrame, name: str, expected: Sequence[str], options: ReadOptions) -> Source:
    table = _Table(data, name, expected, options)
    local = Combined(name, [Piece.of(table, Names(expected), {})], options)
    kept = Cache()

    @cache
    def rows() -> int:
        with explained("cannot be read", name):
            return data.count()

    @cache
    def date_orders(column: str) -> Orders:
        """One batch must not settle the order of day and month, so a job does it for the whole column."""
        if options.time_format or local.dtype(column) != pl.String:
            return {}
        text = table.frames([Field(column, "text")], {})
        with explained("cannot be read", name):
            first = next(iter(text.read(text.data.limit(_FIRST_ROWS).toArrow().to_batches())), text.empty)
        # A column that begins with ISO times is spared the job.
        if first.to_series().count() and not any(map(needs_order, dates_in(first.to_series()))):
            return {}
        dates = text.map(
            lambda frame: pl.DataFrame({"date": dates_in(frame.to_series())}, {"date": pl.String})
        )
        (found,) = SparkBatches(dates, rows, kept).answer([Distinct(["date"])])
        return column_orders(found["date"])

    def read(fields: Sequence[Field]) -> SparkBatches:
        orders = {field.name: date_orders(field.name) for field in fields if field.kind == "time"}
        return SparkBatches(table.frames(fields, orders), rows, kept)

    return Source(name, local.columns, (), read, local.dtype, local.guess, False, kept.release)


def _arrow_schema(data: DataFrame) -> pa.Schema:
    return data.limit(0).toArrow().schema


class _Table(Part):
    """A DataFrame as the driver sees it: names and types. Only executors read its rows."""

    def __init__(self, data: DataFrame, name: str, expected: Sequence[str], options: ReadOptions) -> None:
        self.name, self._expected, self._options = name, expected, options
        with explained("cannot be read", name):
            self.header = data.columns
            # Spark would parse a name, and ignore its case.
            self._data = data.toDF(*(f"c{at}" for at in range(len(self.header))))

    def dtype(self, position: int) -> pl.DataType | None:
        with explained("cannot be read", self.name):
            schema = _arrow_schema(self._data.select(f"c{position}"))
        return open_arrays(self.name, [("", schema.empty_table()[0])]).dtype(0)

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        raise NotImplementedError

    def frames(self, fields: Sequence[Field], orders: dict[str, Orders]) -> Frames:
        name, options, asked = self.name, self._options, [field.name for field in fields]
        own, names = Names(asked), Names([*self._expected, *asked])
        used = {
            at: column for at, column in enumerate(self.header) if own.count([column]) or own.below(column)
        }
        with explained("cannot be read", name):
            # A batch needs one column to have a height.
            chosen = self._data.selectExpr([f"c{at}" for at in used] or ["true"])
            schema = _arrow_schema(chosen)

        def as_fields(table: pa.Table) -> Iterator[pl.DataFrame]:
            # Times come in the session's zone, and the schema has them in UTC.
            part = open_arrays(
                name, list(zip(used.values() or [""], table.cast(schema).columns, strict=True))
            )
            batch = Combined(name, [Piece.of(part, names, {})], options)
            batch.date_orders = orders
            try:
                yield from batch.batches(fields)
            except BadData as bad:
                # Its row numbers would count from the start of this batch.
                raise BadData(*(replace(error, examples=()) for error in bad.errors)) from None

        def frames(incoming: Incoming) -> Iterator[pl.DataFrame]:
            for run in gathered(incoming, FRAME_ROWS):
                yield from as_fields(pa.Table.from_batches(run).combine_chunks())

        return Frames(chosen, frames, next(as_fields(schema.empty_table())))
