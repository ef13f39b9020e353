"""JSON values as cells of text, by Python's parser: slow, but it takes NaN, and can say what is wrong."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from modelgate.readers.part import refusal

SHAPES_HINT = "Write a list of objects, an object of columns, or one object a line."
# Python writes NaN for a missing value, which is no JSON.
DECODER = json.JSONDecoder(parse_int=str, parse_constant=lambda word: None if word == "NaN" else word)


def parse(text: str, source: str, first_line: int = 1) -> Any:
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, character {error.colno}"
        ends_early = not text[error.pos :].strip() or "Unterminated" in error.msg
        hint = "Was the file cut short?" if ends_early else None
        raise refusal(source, f"is not valid JSON at {place}: {error.msg}", hint) from None
    except RecursionError:
        raise refusal(source, "is nested too deeply to be a table", SHAPES_HINT) from None


def text_column(position: int, values: Iterable[object]) -> pl.Series:
    return pl.Series(str(position), list(map(cell_text, values)), pl.String)


def cell_text(value: object) -> str | None:
    """The text that Polars would give, so that a value is spelled one way whoever parsed its line."""
    if isinstance(value, float):
        text = repr(value)
        return np.format_float_positional(value, trim="-") if "e" in text else text.removesuffix(".0")
    if isinstance(value, str):
        return (value if value.isascii() else value.encode(errors="replace").decode()) or None
    return None if value is None else json.dumps(value)
