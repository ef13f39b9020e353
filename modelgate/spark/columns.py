"""From Spark's columns to the fields that a caller asked for, by the same rules as a local table's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import polars as pl
import pyarrow as pa
from pyspark.sql.pandas.types import to_arrow_schema

from modelgate.engine.rows import gathered
from modelgate.errors import BadData
from modelgate.readers.columns import Piece
from modelgate.readers.combined import Combined
from modelgate.readers.memory import Arrays
from modelgate.readers.names import Names
from modelgate.readers.options import ReadOptions
from modelgate.readers.source import Source
from modelgate.readers.table import Field
from modelgate.spark.batches import SparkBatches
from modelgate.spark.frames import FRAME_ROWS, Frames
from modelgate.spark.messages import Cache, Incoming, explained

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def source_of(data: DataFrame, name: str, expected: Sequence[str], options: ReadOptions) -> Source:
    with explained("cannot be read", name):
        header = data.columns
    positions, kept = Names(expected).positions(header), Cache()

    @cache
    def rows() -> int:
        with explained("cannot be read", name):
            return data.count()

    def read(fields: Sequence[Field]) -> SparkBatches:
        used = sorted({at for field in fields for at in positions[field.name]})
        own = {field.name: [used.index(at) for at in positions[field.name]] for field in fields}
        with explained("cannot be read", name):
            # Spark would parse a name, and ignore its case. A batch needs one column to have a height.
            numbered = data.toDF(*(f"c{at}" for at in range(len(header))))
            chosen = numbered.selectExpr([f"c{at}" for at in used] or ["true"])
            schema = to_arrow_schema(chosen.schema, timezone="UTC")
        names = [header[at] for at in used] or [""]

        def as_fields(table: pa.Table) -> Iterator[pl.DataFrame]:
            # Times come in the session's zone, and the schema has them in UTC.
            part = Arrays(name, list(zip(names, table.cast(schema).columns, strict=True)))
            try:
                yield from Combined(name, [Piece(part, own)], options).batches(fields)
            except BadData as bad:
                # Its row numbers count from the start of this batch.
                raise BadData(*(replace(error, examples=()) for error in bad.errors)) from None

        def frames(incoming: Incoming) -> Iterator[pl.DataFrame]:
            for run in gathered(incoming, FRAME_ROWS):
                yield from as_fields(pa.Table.from_batches(run).combine_chunks())

        return SparkBatches(Frames(chosen, frames, next(as_fields(schema.empty_table()))), rows, kept)

    def dtype(column: str) -> pl.DataType:
        return read([Field(column, "text")]).schema.dtypes()[0]

    # Spark's columns all have types, so there is nothing to guess.
    return Source(name, list(positions), (), read, dtype, lambda _: "text", False, kept.release)
