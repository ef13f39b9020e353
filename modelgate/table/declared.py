"""Lets a schema's `dtype` say what a text file's column holds, so that rules read it as the schema does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Literal

import polars as pl

from modelgate.engine.reducer import Batches
from modelgate.errors import BadData
from modelgate.policy.model import Policy
from modelgate.readers.auto import as_text
from modelgate.readers.source import Source
from modelgate.readers.table import Field


def with_declared_types(source: Source, policy: Policy) -> Source:
    """A stored type comes first, and so does `read.types`."""

    @cache
    def declared(name: str) -> Literal["text", "number"] | None:
        """None where the column's own values lead to the same reading."""
        family = next(filter(None, (schema.family(name) for schema in policy.schemas)), None)
        if not family or name in policy.read.types or source.dtype(name) is not None:
            return None
        if family == "text":
            return "text"
        try:
            source.guess(name)
        except BadData:
            # It holds only NA, so it is read as an empty column is.
            return "number"
        return None

    def read(fields: Sequence[Field]) -> Batches:
        untyped = (field for field in fields if field.kind == "auto")
        stand_ins = {field: Field(field.name, kind) for field in untyped if (kind := declared(field.name))}
        rows = source.read(list(dict.fromkeys(stand_ins.get(field, field) for field in fields)))
        return rows.map(partial(_as_asked, stand_ins)) if stand_ins else rows

    return source._replace(read=read, guess=lambda name: declared(name) or source.guess(name))


def _as_asked(stand_ins: Mapping[Field, Field], frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        (as_text(frame[read.key]) if read.kind == "text" else frame[read.key]).alias(asked.key)
        for asked, read in stand_ins.items()
    )
