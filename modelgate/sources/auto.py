"""One type for a column of text cells that SQL reads, chosen from its first values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import polars as pl

from modelgate.sources.numbers import numeric, trimmed
from modelgate.sources.part import bad_cells

AutoType = Literal["text", "number", "integer", "boolean"]
_DECIDING_VALUES = 1000
# Leading zeros mark a code; and Float64 would merge long ids.
_CODE = r"^[+-]?0[0-9]"
_LONG = r"^[+-]?[0-9]{16,}$"


def choose_type(batches: Iterable[pl.Series]) -> AutoType:
    any_text = False
    for cells in batches:
        values = trimmed(cells).drop_nulls()
        if values.is_empty():
            any_text |= (cells.str.strip_chars() == "NA").any()
            continue
        first = values.head(_DECIDING_VALUES)
        if as_boolean(first) is not None:
            return "boolean"
        if not numeric(first).all() or values.str.contains(_CODE).any():
            return "text"
        if not values.str.contains(_LONG).any() or values.str.contains("[.,]").any():
            return "number"
        return "text" if values.cast(pl.Int64, strict=False).has_nulls() else "integer"
    return "text" if any_text else "number"


def as_boolean(values: pl.Series) -> pl.Series | None:
    """Trimmed cells as Boolean, if each is true or false."""
    lower = values.str.to_lowercase()
    return lower == "true" if lower.is_in(["true", "false"]).all() else None


def as_text(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().replace("", None)


def check_type(source: str, cells: pl.Series, chosen: AutoType, before: int) -> pl.Series:
    """The trimmed cells, which must all be of the type that the column began with."""
    values = trimmed(cells)
    if chosen == "boolean":
        bad = ~values.str.to_lowercase().is_in(["true", "false"])
    elif chosen == "integer":
        bad = values.cast(pl.Int64, strict=False).is_null() & values.is_not_null()
    else:
        bad = values.str.contains(_CODE)
    if bad.any():
        raise late_text(source, values, bad, before, "true and false" if chosen == "boolean" else "numbers")
    return values


def late_text(source: str, cells: pl.Series, bad: pl.Series, before: int, among: str) -> Exception:
    hint = f"Mend those cells, or say in read.types that it is text:  read: {{types: {{{cells.name}: text}}}}"
    return bad_cells(source, cells, bad, before, f"has text among its {among}", hint)
