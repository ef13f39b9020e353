"""The user's own schema, as plain data in pandera's terms."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from modelgate.errors import did_you_mean
from modelgate.policy import values
from modelgate.policy.defaults import non_defaults
from modelgate.policy.values import Mistake, quoted

# Types that hold the same sort of value. "other" is for lists, objects, bytes and times of day.
Family = Literal["integer", "number", "text", "boolean", "date", "time", "duration", "other"]

# pandera's built-in checks, each with its arguments.
ARGUMENTS = {
    "equal_to": ("value",),
    "not_equal_to": ("value",),
    "greater_than": ("min_value",),
    "greater_than_or_equal_to": ("min_value",),
    "less_than": ("max_value",),
    "less_than_or_equal_to": ("max_value",),
    "in_range": ("min_value", "max_value", "include_min", "include_max"),
    "isin": ("allowed_values",),
    "notin": ("forbidden_values",),
    "unique_values_eq": ("values",),
    "str_matches": ("pattern",),
    "str_contains": ("pattern",),
    "str_startswith": ("string",),
    "str_endswith": ("string",),
    "str_length": ("min_value", "max_value", "exact_value"),
}
ALIASES = {
    "eq": "equal_to",
    "ne": "not_equal_to",
    "gt": "greater_than",
    "ge": "greater_than_or_equal_to",
    "lt": "less_than",
    "le": "less_than_or_equal_to",
    "between": "in_range",
}
# The names of types in pandas, NumPy, Arrow and Polars, in lower case and without their parameters.
_DTYPES: dict[Family | None, str] = {
    "integer": "int integer int8 int16 int32 int64 int128 uint8 uint16 uint32 uint64",
    "number": "float float16 float32 float64 double decimal",
    "text": "str string large_string utf8 categorical enum",
    "boolean": "bool boolean",
    "date": "date date32",
    "time": "datetime datetime64 timestamp",
    "duration": "timedelta timedelta64 duration",
    "other": "list array struct binary time",
    None: "object category null",
}
_FAMILIES = {name: family for family, names in _DTYPES.items() for name in names.split()}
_INFINITY = re.compile(r"[+-]?\.?inf(inity)?", re.IGNORECASE)


def base_type(dtype: str) -> str:
    return re.split(r"[\[(]", dtype.lower())[0].strip()


def family_of(dtype: str) -> Family | None:
    """None for a type that can hold anything."""
    if (name := base_type(dtype)) not in _FAMILIES:
        hint = did_you_mean(name, _FAMILIES) or " Use one such as int64, float64, str, bool or datetime."
        raise Mistake(f"{quoted(dtype)} is not a supported type.{hint}")
    return _FAMILIES[name]


def typed(text: str, family: Family) -> Any:
    """An argument of a check, as a value that a column of this family can be compared with."""
    match family:
        case "text":
            return text
        case "boolean":
            return text == "1" if text in ("0", "1") else values.flag(text)
        case "date" | "time":
            try:
                moment = datetime.fromisoformat(text)
            except ValueError:
                raise Mistake(f"{quoted(text)} is not a date or a time, such as 2026-01-31.") from None
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        case "other":
            raise Mistake("Only numbers, text, truth values and times can be compared.")
    if re.fullmatch(r"[+-]?[0-9]{1,38}", text):
        return int(text)
    if _INFINITY.fullmatch(text):
        return -math.inf if text.startswith("-") else math.inf
    # pandera writes a duration in nanoseconds.
    is_spelled = family == "duration" and not values.is_number(text)
    return round(values.seconds(text) * 1e9) if is_spelled else values.number(text)


@dataclass(frozen=True)
class SchemaCheck:
    name: str
    # The values that cells are compared with stay text, since the column's type says what they mean.
    arguments: Mapping[str, str | tuple[str, ...] | int | bool] = field(default_factory=dict)
    ignore_na: bool = True
    raise_warning: bool = False
    error: str | None = None
    # A pandera Check that runs the caller's own function. Only `schema=` in Python can give one.
    custom: Any = None

    @property
    def compared(self) -> list[str]:
        """The values that cells are compared with."""
        given = ((each,) if isinstance(each, str) else each for each in self.arguments.values())
        return [text for each in given if isinstance(each, tuple) for text in each]

    def family(self, column: Family | None) -> Family:
        """The type that it compares a column's cells as. If the column has none, its arguments decide."""
        if self.name.startswith("str_"):
            return "text"
        orders = bool({"min_value", "max_value"} & self.arguments.keys())
        # As text, 9 would be above 18.
        if column and not (column == "text" and orders):
            return column
        candidates: tuple[Family, ...] = ("number", "time") if orders else ("number", "boolean")
        for family in candidates:
            with suppress(Mistake):
                found = [typed(text, family) for text in self.compared]
                if family == "number" and not orders and self._lists_codes():
                    break
                is_long = family == "number" and any(2**53 <= abs(each) < math.inf for each in found)
                return "integer" if is_long and not orders else family
        return "text"

    def _lists_codes(self) -> bool:
        """Whether its values are codes that only look like numbers, as 007 does.

        1.10 could be either, so it is read in the way that lets fewer cells pass.
        """
        if self.name in ("notin", "not_equal_to"):
            return any(re.match("0[0-9]", text) for text in self.compared)
        return any(isinstance(_plain(text), str) for text in self.compared)

    def as_mapping(self) -> dict[str, Any]:
        arguments = {name: _plain(value) for name, value in self.arguments.items()}
        options = _changed(self, "ignore_na", "raise_warning") | ({"custom": True} if self.custom else {})
        return {**arguments, "options": {"check_name": self.name, **options}}


@dataclass(frozen=True)
class SchemaColumn:
    # With `regex`, a pattern that the start of a name must match.
    name: str
    dtype: str | None = None
    nullable: bool = False
    unique: bool = False
    coerce: bool = False
    required: bool = True
    regex: bool = False
    checks: tuple[SchemaCheck, ...] = ()

    @property
    def family(self) -> Family | None:
        return family_of(self.dtype) if self.dtype else None

    def matching(self, names: Iterable[str]) -> list[str]:
        """A plain name is matched exactly, since the reader has already respelled the header to match it."""
        if self.regex:
            return [name for name in names if re.match(self.name, name, re.IGNORECASE)]
        return [name for name in names if name == self.name]

    def as_mapping(self) -> dict[str, Any]:
        return _changed(self, "dtype", "nullable", "unique", "coerce", "required", "regex") | _listed(self)


@dataclass(frozen=True)
class Schema:
    columns: tuple[SchemaColumn, ...] = ()
    # These three apply to every column of the table.
    checks: tuple[SchemaCheck, ...] = ()
    dtype: str | None = None
    coerce: bool = False
    strict: bool = False
    ordered: bool = False
    # Each is a list of columns whose values no two rows may share.
    unique: tuple[tuple[str, ...], ...] = ()
    # The file that it is written in, if any.
    path: str | None = None
    # Whether its custom checks take pandas frames.
    for_pandas: bool = False

    @property
    def names(self) -> list[str]:
        """The columns that it names in full."""
        named = [column.name for column in self.columns if not column.regex]
        return [*named, *(name for key in self.unique for name in key)]

    def family(self, name: str) -> Family | None:
        """What its `dtype` says that a column holds."""
        own = (column.family for column in self.columns if column.matching([name]))
        return next(filter(None, own), family_of(self.dtype) if self.dtype else None)

    def covers(self, name: str) -> bool:
        matched = any(column.matching([name]) for column in self.columns)
        return matched or name in self.names or bool(self.checks or self.dtype)

    def as_mapping(self) -> dict[str, Any]:
        """Plain JSON values that load as the same schema, unless it has a custom check."""
        columns = {"columns": {column.name: column.as_mapping() for column in self.columns}}
        keys = [list(key) for key in self.unique]
        unique = {"unique": keys[0] if len(keys) == 1 else keys} if keys else {}
        return columns | _listed(self) | _changed(self, "dtype", "coerce", "strict", "ordered") | unique


def _changed(item: Any, *names: str) -> dict[str, Any]:
    changed = non_defaults(item)
    return {name: changed[name] for name in names if name in changed}


def _listed(item: Schema | SchemaColumn) -> dict[str, Any]:
    return {"checks": [check.as_mapping() for check in item.checks]} if item.checks else {}


def _plain(value: object) -> object:
    """Text becomes a number only where that keeps its spelling."""
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str) and values.is_number(value):
        with suppress(Mistake):
            return number if str(number := typed(value, "number")) == value else value
    return value
