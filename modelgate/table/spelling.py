"""One spelling for each id, slice and class, however a file saved it."""

from __future__ import annotations

import math
import re
from collections.abc import Collection

import numpy as np
import polars as pl

from modelgate.readers.times import as_times

TRUTH_VALUES = {"true": "1", "false": "0"}


def nan_as_null(column: pl.Series) -> pl.Series:
    # Most columns hold no NaN, and their sum shows that without a copy.
    return column.fill_nan(None) if column.dtype.is_float() and math.isnan(column.sum()) else column


def is_plain(column: pl.Series) -> bool:
    """Whether this is text that nothing here would respell: ASCII, trimmed, and with no time or float.

    Most ids are, and one look at all their bytes is several times quicker than a look into each.
    """
    if column.dtype != pl.String:
        return False
    joined = b"\n%b\n" % column.str.join("\n").cast(pl.Binary).item()
    codes = np.frombuffer(joined, np.uint8)
    # Only an empty or an untrimmed cell, or a double space, puts two blanks side by side.
    is_blank = codes <= ord(" ")
    if codes.max() > ord("~") or (is_blank[1:] & is_blank[:-1]).any():
        return False
    has_controls = np.count_nonzero(codes < ord(" ")) > column.count() + 1
    has_floats = b"." in joined and (b".0" in joined or b"+" in joined)
    return not (has_controls or has_floats or b":" in joined)


def as_id(column: pl.Series) -> pl.Series:
    """Text, or integers, which stand for their digits. 7.0 is 7, and a time has one spelling."""
    return column if is_plain(column) else _respelled(column)


def _respelled(column: pl.Series) -> pl.Series:
    if column.dtype.is_integer():
        return column
    if column.dtype.is_float():
        return nan_as_null(column).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    if column.dtype == pl.Datetime:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.cast_time_unit("us")
        return column.cast(pl.String).str.strip_suffix(".000000").str.strip_suffix(" 00:00:00")
    if column.dtype.is_temporal():
        return column.dt.to_string()
    text = column.cast(pl.String).str.strip_chars()
    if text.str.contains(".0", literal=True).any():
        text = text.str.replace(r"^(-?\d+)\.0+$", "${1}")
    if text.str.contains(":", literal=True).any():
        times = as_times(text.str.extract(r"^(\d{4}-\d\d-\d\d[T ]\d\d:.*)"), None)
        text = as_id(times).zip_with(times.is_not_null(), text).alias(text.name)
    return text.replace("", None) if (text == "").any() else text


def as_name(column: pl.Series) -> pl.Series:
    """One spelling for a slice's value, whatever its spaces and its Unicode composition."""
    if is_plain(column):
        return column
    text = _respelled(column).cast(pl.String)
    return text if column.dtype.is_numeric() else _composed(text)


def trim_and_normalize(text: pl.Series) -> pl.Series:
    return _composed(text.str.strip_chars())


def _composed(text: pl.Series) -> pl.Series:
    is_ascii = not text.str.contains("[^ -~]").any()
    return text if is_ascii else text.str.normalize("NFC").str.replace_all(r"[^\S\r\n]", " ")


def as_class(column: pl.Series) -> pl.Series:
    """As `as_name`; and TRUE is the class true."""
    text = as_name(column)
    lower = text.str.to_lowercase()
    return lower.zip_with(lower.is_in(list(TRUTH_VALUES)).fill_null(False), text)


def in_class_order(names: Collection[str]) -> list[str]:
    """Sorted as scikit-learn sorts classes, which settles ties: 2 comes before 10 if all are numbers."""
    if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in names):
        return sorted(names, key=lambda name: (float(name), name))
    return sorted(names)


def binary_class(column: pl.Series) -> pl.Series:
    """With two classes, true is 1 and false is 0."""
    return as_class(column).replace(TRUTH_VALUES)
