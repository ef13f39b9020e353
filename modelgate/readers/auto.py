"""Chooses a type for an untyped column from its first values, when neither a role nor SQL implies one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import polars as pl

from modelgate.errors import BadData, DataError
from modelgate.readers.dates import DATE, readings
from modelgate.readers.numbers import numeric, trimmed
from modelgate.readers.part import bad_cells

AutoType = Literal["text", "number", "integer", "boolean", "date"]
DTYPES: dict[AutoType, pl.DataType] = {
    "text": pl.String(),
    "date": pl.String(),
    "number": pl.Float64(),
    "integer": pl.Int64(),
    "boolean": pl.Boolean(),
}
BOOLEANS = ("true", "false")
_DECIDING_VALUES = 1000
# A leading zero marks a code, such as a postcode.
_CODE = r"^[+-]?0[0-9]"
# As floats, two ids of this length could become equal.
_LONG = r"^[+-]?[0-9]{16,}$"
# A date has a year of four digits, a slash or a month's name. That keeps a version such as 1.2.10 as text.
_SURELY_DATE = r"(?i)[0-9]{4}|/|[a-z]{3}"


def choose_type(name: str, batches: Iterable[pl.Series]) -> AutoType:
    """The type of the first batch that has a value."""
    any_na = False
    for cells in batches:
        if not (values := trimmed(cells).drop_nulls()).is_empty():
            return _type_of(values)
        any_na |= (cells.str.strip_chars() == "NA").any()
    if any_na:
        hint = f"Say which in read.types:  read: {{types: {{{name}: number}}}}  or  {{{name}: text}}"
        raise BadData(DataError("holds only NA, which may be a missing number or text", name, hint=hint))
    return "number"


def _type_of(values: pl.Series) -> AutoType:
    first = values.head(_DECIDING_VALUES)
    if as_boolean(first) is not None:
        return "boolean"
    if are_dates(first):
        return "date"
    if not numeric(first).all() or values.str.contains(_CODE).any():
        return "text"
    if not values.str.contains(_LONG).any() or values.str.contains("[.,]").any():
        return "number"
    return "text" if values.cast(pl.Int64, strict=False).has_nulls() else "integer"


def of_stored(dtype: pl.DataType) -> AutoType:
    if dtype.is_numeric() or dtype == pl.Null:
        return "integer" if dtype.is_integer() else "number"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "boolean" if dtype == pl.Boolean else "text"


def are_dates(values: pl.Series) -> bool:
    written = values.str.extract(DATE + "(?:$|[ T,])")
    if written.has_nulls():
        return False
    return written.str.contains(_SURELY_DATE).all() and all(map(readings, written.unique()))


def as_boolean(values: pl.Series) -> pl.Series | None:
    """Trimmed cells as Boolean, if each is true or false."""
    lower = values.str.to_lowercase()
    return lower == "true" if lower.is_in(BOOLEANS).all() else None


def as_text(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().replace("", None)


def check_type(source: str, cells: pl.Series, chosen: AutoType, before: int) -> pl.Series:
    """The trimmed cells, which must be of the `chosen` type. `before` counts the part's earlier rows."""
    values = trimmed(cells)
    if chosen == "boolean":
        bad = ~values.str.to_lowercase().is_in(BOOLEANS)
    elif chosen == "integer":
        bad = values.cast(pl.Int64, strict=False).is_null() & values.is_not_null()
    else:
        bad = values.str.contains(_CODE)
    if bad.any():
        raise text_among(source, values, bad, before, "true and false" if chosen == "boolean" else "numbers")
    return values


def text_among(source: str, cells: pl.Series, bad: pl.Series, before: int, usual: str) -> Exception:
    hint = f"Mend those cells, or say in read.types that it is text:  read: {{types: {{{cells.name}: text}}}}"
    return bad_cells(source, cells, bad, before, f"has text among its {usual}", hint)
