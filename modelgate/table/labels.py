"""Joins predictions with the table that holds their truth."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import polars as pl

from modelgate.engine.reducer import Batches
from modelgate.readers.source import Source
from modelgate.readers.table import Field
from modelgate.table.convert import as_join_key
from modelgate.table.inputs import LABEL_ROW, ROW
from modelgate.table.required import require_columns
from modelgate.table.survey import require_unique

# A table, and the fields to take from it.
Side = tuple[Source, Sequence[Field]]

# Marks the labels' copy of a field that is taken from both tables.
COPY = "\x1fcopy\x1f"


def join_key(name: str) -> str:
    return f"\x1fjoin\x1f{name}"


def join_labels(predictions: Side, labels: Side, ids: Sequence[str], query: str | None = None) -> Batches:
    """Rows that only one table has are kept, with a null ROW or LABEL_ROW. A `query` stays in one batch."""
    keys = {join_key(name): name for name in ids}
    copies = {field.key: COPY + field.key for field in labels[1] if field in predictions[1]}
    right = (
        _keyed(*labels, ids).numbered(LABEL_ROW).map(lambda frame: frame.rename(copies), keep="if it fits")
    )
    left = _keyed(*predictions, ids).numbered(ROW)
    require_unique(right, keys, LABEL_ROW, labels[0].name, query and "Keep one judgement of each item.")
    id_fields = {field.key: field for field in predictions[1] if field.name in ids}
    joined = left.join(right, list(keys), query and join_key(query))
    return joined.map(lambda frame: fill_ids(frame, id_fields, ROW, is_ranking=bool(query)))


def _keyed(source: Source, fields: Sequence[Field], ids: Sequence[str]) -> Batches:
    id_fields = {join_key(name): Field(name, "text") for name in ids}
    require_columns(source, [*id_fields.values(), *fields])
    kept = [field.key for field in fields]

    def add_keys(frame: pl.DataFrame) -> pl.DataFrame:
        keys = [as_join_key(frame[field.key], field.name).alias(key) for key, field in id_fields.items()]
        return pl.DataFrame([*keys, *(frame[key] for key in kept)])

    return source.read(sorted({*fields, *id_fields.values()})).map(add_keys)


def fill_ids(frame: pl.DataFrame, ids: Mapping[str, Field], row: str, *, is_ranking: bool) -> pl.DataFrame:
    """After a join, give the rows with no `row` number the ids that they were joined on."""
    filled = []
    for column, field in ids.items():
        key = frame[join_key(field.name)]
        if is_ranking and field.kind == "text":
            # Those rows count in a ranking, and their ids need not fit the type of the run's.
            filled.append(key.alias(column))
        elif is_ranking or frame[row].has_nulls():
            filled.append(filled_from(frame[column], key))
    return frame.with_columns(filled)


def filled_from(own: pl.Series, other: pl.Series) -> pl.Series:
    """`own` with its gaps filled, as far as it can be while it stays text, numbers or whatever it is."""
    if own.dtype in (pl.String, pl.Categorical, pl.Enum):
        return own.cast(pl.String).fill_null(as_join_key(other, own.name).cast(pl.String))
    if own.dtype == other.dtype or (own.dtype.is_numeric() and other.dtype.is_numeric()):
        return own.fill_null(other)
    if own.dtype.is_numeric() and other.dtype == pl.String:
        return own.fill_null(other.cast(own.dtype, strict=False))
    return own


def only_with(column: pl.Series, row_numbers: pl.Series) -> pl.Series:
    """Null on the rows that one of the joined tables lacks."""
    return pl.select(pl.when(row_numbers.is_not_null()).then(column)).to_series()
