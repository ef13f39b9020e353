"""The layouts of the values that a policy's keys take: how each is read from text, and shown to editors."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple, cast, get_args

from modelgate.errors import did_you_mean
from modelgate.metrics.definition import NON_NEGATIVE, Domain
from modelgate.policy import sql, values
from modelgate.policy.model import ClassColumns, Period, SliceKey
from modelgate.policy.values import Mistake, quoted

# An editor reads YAML in the usual way, so what is text to us may be a number or a boolean to it.
_TEXT = {"type": ["string", "number", "boolean"]}
_NUMBER = {"type": ["number", "string"]}
_STRING = {"type": "string"}
_SLICE_VALUE = {"type": ["string", "number", "boolean", "null"]}
NO_VALUE = "No value is given. Give one, or leave the key out."


class Value(NamedTuple):
    """A value that `parse` reads in one go. That raises `Mistake` if the value is wrong."""

    parse: Callable[[Any], object]
    json_schema: dict[str, Any]


class Many(NamedTuple):
    """One item or a list of them, read as a tuple."""

    item: Layout


class Named(NamedTuple):
    """Items under names that the user chooses."""

    item: Layout


class Key(NamedTuple):
    layout: Layout
    description: str
    required: bool = False


Section = dict[str, Key]
Layout = Value | Many | Named | Section


def text(value: object) -> str:
    if value is None:
        raise Mistake('null is not a value here. Leave the key out, or write "null" in quotes for the text.')
    if not isinstance(value, str):
        hint = ' If it holds ": " or starts with a bracket, put it in quotes.'
        raise Mistake(f"Expected one value, not {'a list.' if isinstance(value, list) else f'keys.{hint}'}")
    if not value:
        raise Mistake(NO_VALUE)
    return value


def scalar(parse: Callable[[str], object], json_schema: dict[str, Any]) -> Value:
    return Value(lambda value: parse(text(value)), json_schema)


def one_of(*choices: str) -> Value:
    return scalar(lambda value: values.choice(value, choices), {"enum": list(choices)})


def _holding(item: dict[str, Any], types: list[str]) -> dict[str, Any]:
    return {"additionalProperties": item, "items": item, "type": types}


def _duration(value: str) -> timedelta:
    if not (length := timedelta(seconds=values.seconds(value))):
        raise Mistake("The duration must be longer than 0.")
    return length


def _confidence(value: str) -> float | None:
    return None if value.lower() == "off" else values.number_in(value, Domain(0.5, 1, open_high=True))


def _slice_key(value: str) -> SliceKey:
    found = re.fullmatch(r"(\w+)\((.+)\)", value)
    if found is None:
        return SliceKey(value)
    period, periods = found[1].lower(), (*get_args(Period), "decile")
    if period in periods:
        return SliceKey(found[2].strip().strip("\"'"), cast(Period, period))
    if period in ("hour", "minute", "date") or did_you_mean(period, periods):
        raise Mistake(f"{quoted(found[1])} is not one of {', '.join(periods)}.")
    return SliceKey(value)


def _slice(value: object) -> tuple[str | None, ...] | dict[str, str | None]:
    def part(item: object) -> str | None:
        if item == "":
            raise Mistake("No slice is given. Write null for the slice of rows where the value is missing.")
        return None if item is None else text(item)

    if isinstance(value, dict):
        return {key: part(item) for key, item in value.items()}
    return tuple(map(part, value if isinstance(value, list) else [value]))


def _class_columns(value: object) -> ClassColumns:
    if isinstance(value, str) and value.count("*") == 1:
        return value
    if isinstance(value, str | None) or not value:
        raise Mistake('Expected {class: column, ...}, a list of columns, or a pattern with one *, as "p_*".')
    columns = [text(item) for item in (value.values() if isinstance(value, dict) else cast(Any, value))]
    if len(set(columns)) < len(columns):
        raise Mistake("Each class needs a column of its own.")
    return value if isinstance(value, dict) else tuple(columns)


def _quantiles(value: object) -> dict[float, str]:
    if not isinstance(value, dict) or not value:
        raise Mistake("Expected {level: column, ...}, such as {0.1: p10, 0.9: p90}.")
    inside = Domain(0, 1, open_low=True, open_high=True)
    columns = {values.number_in(level, inside): text(column) for level, column in value.items()}
    if len(columns) < len(value):
        raise Mistake("A level is given twice.")
    return dict(sorted(columns.items()))


def _encoding(value: str) -> str:
    try:
        b"    ".decode(value, "ignore")
    except (LookupError, ValueError):
        raise Mistake(f"{quoted(value)} is not an encoding, such as utf-8, utf-16 or cp1252.") from None
    return value


def _separator(value: str) -> str:
    value = "\t" if value.lower() in ("tab", "\\t") else value
    if len(value.encode()) != 1 or value in '"\r\n':
        raise Mistake(f'{quoted(value)} is not one ASCII character, such as ";", or the word tab.')
    return value


AS_WRITTEN = Value(lambda value: value, {})
TEXT = scalar(str, _TEXT)
FLAG = scalar(values.flag, {"type": "boolean"})
NUMBER = scalar(values.number, _NUMBER)
SHARE = scalar(lambda value: values.number_in(value, Domain(0, 1, open_high=True)), _NUMBER)
CHANCE = scalar(lambda value: values.number_in(value, Domain(0, 0.5, open_low=True)), _NUMBER)
COUNT = scalar(lambda value: values.integer(value, NON_NEGATIVE), _NUMBER)
CONFIDENCE = scalar(_confidence, _TEXT)
DURATION = scalar(_duration, _STRING)
DAY = scalar(values.day, {"type": "string", "format": "date"})
EXPRESSION = scalar(sql.expression, _TEXT)
CONDITION = scalar(sql.condition, _STRING)
ENCODING = scalar(_encoding, _STRING)
SEPARATOR = scalar(_separator, _STRING)
BY = scalar(_slice_key, _TEXT)
QUANTILES = Value(_quantiles, {"type": "object", "additionalProperties": _TEXT})
CLASSES = Value(_class_columns, _holding(_TEXT, ["object", "array", "string"]))
SLICE = Value(_slice, _holding(_SLICE_VALUE, [*_SLICE_VALUE["type"], "array", "object"]))
