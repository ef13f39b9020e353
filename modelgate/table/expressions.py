"""Computes a policy's SQL on a batch."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from modelgate.errors import BadData, DataError, Example
from modelgate.policy.sql import columns_read, parse_sql
from modelgate.table.convert import as_number
from modelgate.table.spelling import as_id, tidy
from modelgate.table.sql_times import readings_as_times, require_iso_literals
from modelgate.table.survey import EXAMPLES

# What can hide a gap, or turn a number into text.
_NEEDS_STEPS = re.compile(
    r"[/%]|\b(greatest|least|sqrt|ln|log\w*|pow\w*|mod|div|acos|asin)\s*\("
    r"|\|\||\b(concat\w*|text|string|\w*char\w*)\b|\b(coalesce|if|ifnull|case)\b.*'",
    re.IGNORECASE | re.DOTALL,
)
_EQUALS = r"=|<>|!=|(?:not\s+)?in\s*\("
_COUNTS = r"<(?!>)=?|(?<!<)>=?|[-+*/%]|\bbetween\b"
_RESULT = "\x1fresult"
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def operand(column: pl.Series) -> pl.Series:
    """Polars has NaN above every number, and lets small integers wrap. Text is spelled as slices are."""
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_integer():
        return column.cast(pl.Int128 if column.dtype in (pl.UInt64, pl.Int128) else pl.Int64)
    return tidy(column.cast(pl.String)) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column


def evaluate(frame: pl.DataFrame, sql: str) -> pl.Series:
    frame, sql = _as_meant(frame, sql)
    for reading in readings_as_times(frame, sql):
        with suppress(*_FAILURES):
            return _compute(*reading)
    try:
        return _compute(frame, sql)
    except _FAILURES as error:
        types = ", ".join(f"{name} is {frame.schema[name]}" for name in columns_read(sql))
        hint = f"Here {types}. Quote text as 'text'; `read.types` sets a column's type in a text file."
        problem = f"`{sql}` cannot be computed: {str(error).splitlines()[0]}"
        raise BadData(DataError(problem, hint=hint)) from None


def condition(frame: pl.DataFrame, sql: str) -> pl.Series:
    result = evaluate(frame, sql)
    if result.dtype not in (pl.Boolean, pl.Null):
        problem = f"`{sql}` gives {result.dtype}, not true or false"
        raise BadData(DataError(problem, hint="Compare it with a value."))
    return result.cast(pl.Boolean)


def _as_meant(frame: pl.DataFrame, sql: str) -> tuple[pl.DataFrame, str]:
    """A text file's types are only inferred, so how the SQL uses a column overrules them."""
    for name in columns_read(sql):
        column = frame[name]
        word = rf"""(?<![\w'"])"?{re.escape(name)}"?(?![\w'"])"""
        quoted = re.search(rf"{word}\s*({_EQUALS}|[<>]=?|(not\s+)?(between|i?like))\s*'", sql, re.IGNORECASE)
        counted = re.search(
            rf"{word}\s*({_COUNTS}|({_EQUALS})\s*-?\d)|({_COUNTS})\s*{word}", sql, re.IGNORECASE
        )
        if column.dtype == pl.String:
            require_iso_literals(column, word, sql)
        if quoted and column.dtype == pl.Boolean:
            sql = re.sub(r"'(true|false)'", r"\1", sql, flags=re.IGNORECASE)
        elif quoted and not counted and column.dtype.is_numeric() and (column % 1 == 0).all():
            frame = frame.with_columns(as_id(column).cast(pl.String))
        elif counted and not quoted and column.dtype == pl.String:
            frame = frame.with_columns(_numbers(column))
        elif column.dtype.is_integer() and re.search(rf"{word}\s*\*|\*\s*{word}", sql):
            # Products of integers wrap in silence.
            frame = frame.with_columns(column.cast(pl.Float64))
    return frame, sql


def _numbers(text: pl.Series) -> pl.Series:
    """As text, 1000 is less than 900. A column with no number in it is left as it is."""
    numbers = as_number(text).alias(text.name)
    strays = text.filter(numbers.is_nan())
    if strays.is_empty():
        return numbers
    if len(strays) == numbers.count():
        return text
    examples = tuple(Example(None, stray) for stray in strays.unique(maintain_order=True).head(EXAMPLES))
    hint = "Mend those cells, or turn them into NULL with try_cast(... as double)."
    raise BadData(DataError("has text among the numbers that SQL compares", text.name, None, examples, hint))


def _compute(frame: pl.DataFrame, sql: str) -> pl.Series:
    expression = parse_sql(sql)
    if _NEEDS_STEPS.search(sql):
        frame, expression = _stepwise(frame, expression)
    return frame.with_columns(expression.alias(_RESULT))[_RESULT]


def _stepwise(frame: pl.DataFrame, expression: pl.Expr) -> tuple[pl.DataFrame, pl.Expr]:
    """Computes each part as a column of its own, so that nothing is lost on the way up.

    In Polars 0/0 is NaN, which is above every bar; greatest and least skip NULL, so that clipping
    would score a missing prediction as 0; and a text file's 7, read as a float, is '7.0' as text.
    """
    parts = []
    for part in parts_of(expression):
        frame, computed = _stepwise(frame, part)
        parts.append(computed)
    if not parts:
        return frame, expression
    rebuilt = with_parts(expression, parts)
    kind = type_of(rebuilt, frame)
    if kind == pl.String:
        rebuilt = with_parts(expression, [_spelled(part, frame) for part in parts])
    if any(expression.meta.eq(pick(parts_of(expression))) for pick in (pl.max_horizontal, pl.min_horizontal)):
        rebuilt = pl.when(*(part.is_not_null() for part in parts)).then(rebuilt)
    if not kind.is_float():
        return frame, rebuilt
    name = f"{_RESULT}{frame.width}"
    return frame.with_columns(rebuilt.fill_nan(None).alias(name)), pl.col(name)


def _spelled(part: pl.Expr, frame: pl.DataFrame) -> pl.Expr:
    return part.cast(pl.String).str.strip_suffix(".0") if type_of(part, frame).is_float() else part


def parts_of(expression: pl.Expr) -> list[pl.Expr]:
    """Its operands. A constant has none worth looking at."""
    return expression.meta.pop()[::-1] if expression.meta.root_names() else []


def with_parts(expression: pl.Expr, parts: Sequence[pl.Expr]) -> pl.Expr:
    """With other operands. Polars can replace them only in its serialised form."""
    pairs = list(zip(parts_of(expression), parts, strict=True))
    if all(old.meta.eq(new) for old, new in pairs):
        return expression
    swaps = {_as_text(old): _as_text(new) for old, new in pairs}
    # One operand may occur inside another, so all are taken out, longest first, before any is put back.
    text, olds = _as_text(expression), sorted(swaps, key=len, reverse=True)
    for place, old in enumerate(olds):
        text = text.replace(old, f"\0{place}\1")
    for place, old in enumerate(olds):
        text = text.replace(f"\0{place}\1", swaps[old])
    return pl.Expr.deserialize(io.StringIO(text), format="json")


def _as_text(expression: pl.Expr) -> str:
    return expression.meta.serialize(format="json")


def type_of(expression: pl.Expr, frame: pl.DataFrame) -> pl.DataType:
    return frame.lazy().select(expression).collect_schema().dtypes()[0]
