"""SQL's one type of number. Whole numbers are exact up to 38 digits, and all others are floats.

Floats hold whole numbers exactly up to 2^53, so nearly every batch is plain Float64. A batch with a larger
one holds pairs of a float and an Int128. A row's answer is the same either way.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from modelgate.table.spelling import nan_as_null

Operation = Callable[..., pl.Series]

PAIR = pl.Struct({"nearest float": pl.Float64, "whole number": pl.Int128})
_EXACT_IN_FLOATS, _LARGEST = 2.0**53, 1e38


def apply(build: Callable[..., pl.Expr], *values: Any) -> pl.Series:
    """Computes an expression of some series. One of length 1 stands for every row."""

    def lifted(value: Any) -> Any:
        if not isinstance(value, pl.Series):
            return value
        return pl.lit(value).first() if len(value) == 1 else pl.lit(value)

    return pl.select(build(*map(lifted, values))).to_series()


def floats(number: pl.Series) -> pl.Series:
    if number.dtype == pl.Float32:
        # By way of its digits, 0.7 stays 0.7.
        return number.cast(pl.String).cast(pl.Float64)
    return number.struct[0].alias("") if number.dtype == PAIR else number


def wholes(number: pl.Series) -> pl.Series:
    """Null where the number has a fraction, or is a float that may have lost digits."""
    return number.struct[1].alias("") if number.dtype == PAIR else _small_wholes(number).cast(pl.Int128)


def _small_wholes(number: pl.Series) -> pl.Series:
    near = floats(number)
    is_whole = (near == near.floor()) & (near.abs() < _EXACT_IN_FLOATS)
    digits = near.cast(pl.Int64, strict=False)
    return digits if is_whole.all() else digits.set(~is_whole.fill_null(True), None)


def _is_large(number: pl.Series) -> bool:
    ends: list[Any] = [] if number.dtype == PAIR else [number.min(), number.max()]
    return number.dtype == PAIR or any(abs(end or 0) >= _EXACT_IN_FLOATS for end in ends)


def _paired(near: pl.Series, whole: pl.Series) -> pl.Series:
    near = whole.cast(pl.Float64).fill_null(near)
    return _pairs(near, whole.fill_null(wholes(near))) if _is_large(whole) else near


def _pairs(near: pl.Series, whole: pl.Series) -> pl.Series:
    pairs = pl.DataFrame([near.alias("nearest float"), whole.alias("whole number")]).to_struct()
    return apply(lambda x, pair: pl.when(x.is_not_null()).then(pair), near, pairs)


def alike(numbers: Sequence[pl.Series]) -> list[pl.Series]:
    """The same numbers, all of one dtype."""
    any_pairs = any(number.dtype == PAIR for number in numbers)
    return [_pairs(floats(number), wholes(number)) if any_pairs else floats(number) for number in numbers]


def from_stored(column: pl.Series) -> pl.Series:
    """NaN becomes null, because Polars has it above every number."""
    if column.dtype.is_decimal():
        return from_text(column.cast(pl.String))
    if column.dtype.is_float():
        return nan_as_null(column if column.dtype == pl.Float32 else column.cast(pl.Float64))
    near = column.cast(pl.Float64)
    return _paired(near, column.cast(pl.Int128, strict=False)) if _is_large(near) else near


def from_text(text: pl.Series, parsed: pl.Series | None = None) -> pl.Series:
    """Null where a cell is no number. A reader may have `parsed` the text already, with its decimal mark."""
    near = from_stored(floats(text if parsed is None else parsed).cast(pl.Float64, strict=False))
    if not _is_large(near):
        return near
    digits = text.str.replace_all(r"[.,]0+\s*$|[^0-9-]", "").cast(pl.Int128, strict=False)
    return _paired(
        near, apply(lambda whole, x: pl.when(whole.cast(pl.Float64) == x).then(whole), digits, near)
    )


def as_text(number: pl.Series) -> pl.Series:
    """A whole number has no decimal point."""
    # Int64 is spelled far more quickly than Int128.
    digits = (wholes(number) if number.dtype == PAIR else _small_wholes(number)).cast(pl.String)
    return digits.fill_null(floats(number).cast(pl.String)) if digits.has_nulls() else digits


def compare(test: Operation, a: pl.Series, b: pl.Series) -> pl.Series:
    if a.dtype == pl.Float32 and len(b) == 1 and b.dtype == pl.Float64:
        # Where Float32 can spell the constant, this gives the same answer far more quickly.
        narrow = b.cast(pl.Float32)
        if floats(narrow).equals(b):
            return test(a, narrow)
    roughly = test(floats(a), floats(b))
    return test(wholes(a), wholes(b)).fill_null(roughly) if PAIR in (a.dtype, b.dtype) else roughly


def _by_numpy(function: np.ufunc) -> Operation:
    """Polars multiplies by the reciprocal of a constant, so that its 3 / 10 is not 0.3."""

    def compute(a: pl.Series, b: pl.Series) -> pl.Series:
        with np.errstate(all="ignore"):
            # Adding zero turns -0 into 0, which decides the sign of 1 / 0.
            return pl.Series(function(a.to_numpy(), b.to_numpy() + 0.0))

    return compute


def _quotient(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a.abs() // b.abs() * a.sign() * b.sign()


def _div(a: pl.Series, b: pl.Series) -> pl.Series:
    return _divide(a, b.replace(0, None)).truncate()


def _itself(whole: pl.Expr, *_: pl.Expr) -> pl.Expr:
    return whole


_divide = _by_numpy(np.divide)

# Each operation that keeps whole numbers whole: on series of floats, and on expressions of Int128.
EXACT: dict[str, tuple[Operation, Callable[..., pl.Expr]]] = {
    "+": (operator.add, operator.add),
    "-": (operator.sub, operator.sub),
    "*": (operator.mul, operator.mul),
    "/": (_divide, lambda a, b: pl.when(a % b == 0).then(a // b)),
    "div": (_div, _quotient),
    "mod": (_by_numpy(np.fmod), lambda a, b: a - _quotient(a, b) * b),
    "pow": (lambda a, b: apply(pl.Expr.pow, a, b), lambda a, b: a.pow(b.cast(pl.UInt32, strict=False))),
    "negate": (operator.neg, lambda a: 0 - a),
    "abs": (pl.Series.abs, pl.Expr.abs),
    "floor": (pl.Series.floor, _itself),
    "ceil": (pl.Series.ceil, _itself),
    "round": (lambda a, digits=(0,): a.round(int(digits[0])), _itself),
    "trunc": (lambda a, digits=(0,): a.truncate(int(digits[0])), _itself),
}


def calculate(name: str, *numbers: pl.Series) -> pl.Series:
    on_floats, on_wholes = EXACT[name]
    near = from_stored(on_floats(*map(floats, numbers)))
    if not _is_large(near) and all(number.dtype != PAIR for number in numbers):
        return near

    def exactly(x: pl.Expr, *arguments: pl.Expr) -> pl.Expr:
        # Beyond this size, Int128 would have wrapped.
        return pl.when(x.abs() < _LARGEST).then(on_wholes(*arguments))

    return _paired(near, apply(exactly, near, *map(wholes, numbers)))
