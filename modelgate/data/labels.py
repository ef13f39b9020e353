"""Joins predictions with the table that holds their truth."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import polars as pl

from modelgate.data.convert import as_join_key
from modelgate.data.inputs import LABEL_ROW, ROW
from modelgate.data.source import Source, require_columns
from modelgate.data.survey import require_unique
from modelgate.sources.table import Field
from modelgate.summary.reducer import Batches

# A table, and the fields to take from it.
Side = tuple[Source, Sequence[Field]]


def join_key(name: str) -> str:
    return f"\x1fjoin\x1f{name}"


def join_labels(predictions: Side, labels: Side, ids: Sequence[str], query: str | None) -> Batches:
    """Rows that only one table has are kept, with a null ROW or LABEL_ROW."""
    keys = {join_key(name): name for name in ids}
    right = _keyed(*labels, ids).numbered(LABEL_ROW).map(lambda frame: frame, reused=True)
    left = _keyed(*predictions, ids).numbered(ROW)
    require_unique(right, keys, LABEL_ROW, labels[0].name)
    named = {field.key: join_key(field.name) for field in predictions[1] if field.name in ids}
    shared = [field.key for field in predictions[1] if field.name not in ids]
    whole = query and join_key(query)
    return left.join(right, list(keys), whole).map(lambda frame: _fill(frame, named, whole, shared))


def _keyed(source: Source, fields: Sequence[Field], ids: Sequence[str]) -> Batches:
    id_fields = {join_key(name): Field(name, "text") for name in ids}
    require_columns(source, [*id_fields.values(), *fields])
    kept = [field.key for field in fields]

    def add_keys(frame: pl.DataFrame) -> pl.DataFrame:
        keys = [as_join_key(frame[field.key], field.name).alias(key) for key, field in id_fields.items()]
        return pl.DataFrame([*keys, *(frame[key] for key in kept)])

    return source.read(sorted({*fields, *id_fields.values()})).map(add_keys)


def _fill(
    frame: pl.DataFrame, ids: Mapping[str, str], query: str | None, shared: Sequence[str]
) -> pl.DataFrame:
    """Give rows that only the labels have their ids, and what every other row of their query says."""
    if not frame[ROW].has_nulls():
        return frame
    frame = fill_ids(frame, ids)
    if query is None:
        return frame
    alike = [
        pl.when(pl.col(ROW).is_null() & (pl.col(key).drop_nulls().n_unique().over(query) == 1))
        .then(pl.col(key).drop_nulls().first().over(query))
        .otherwise(pl.col(key))
        .alias(key)
        for key in shared
    ]
    return frame.with_columns(alike)


def fill_ids(frame: pl.DataFrame, ids: Mapping[str, str]) -> pl.DataFrame:
    """After a join, take each id column's gaps from the key that it was joined on."""
    filled = [
        frame[own].fill_null(frame[key].cast(frame[own].dtype, strict=False))
        for own, key in ids.items()
        if not frame[own].dtype.is_temporal()
    ]
    return frame.with_columns(filled)
