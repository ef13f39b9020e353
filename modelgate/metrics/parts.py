"""Takes a Polars expression apart and puts it together again, to mend what happens inside it."""

from __future__ import annotations

import io
from collections.abc import Sequence

import polars as pl

_NAN_TESTS = (pl.Expr.is_nan, pl.Expr.is_not_nan, pl.Expr.is_finite, pl.Expr.is_infinite, pl.Expr.is_null)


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


def minding_nan(expression: pl.Expr, frame: pl.DataFrame) -> pl.Expr:
    """A comparison with a computed NaN is null. In Polars, 0/0 is above every number."""
    parts = [minding_nan(part, frame) for part in parts_of(expression)]
    if parts and type_of(expression, frame) == pl.Boolean and not _tests_for_nan(expression):
        parts = [p.fill_nan(None) if parts_of(p) and type_of(p, frame).is_float() else p for p in parts]
    return with_parts(expression, parts)


def _tests_for_nan(expression: pl.Expr) -> bool:
    return any(expression.meta.eq(test(parts_of(expression)[0])) for test in _NAN_TESTS)
