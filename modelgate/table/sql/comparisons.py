"""Decides whether two operands are compared as numbers, times or text."""

from __future__ import annotations

import operator
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial, reduce

import polars as pl

from modelgate.readers.times import as_times
from modelgate.table.sql import numbers
from modelgate.table.sql.numbers import Operation, apply
from modelgate.table.sql.operands import ISO_DATE, ISO_HINT, Operand, Operands, common_type
from modelgate.table.sql.steps import BadRows, Slot

TESTS: dict[str, Operation] = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le}
TESTS |= {">": operator.gt, ">=": operator.ge, "in": lambda a, b: a.is_in(b.implode())}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_NUMBER = re.compile(r"[+-]?(?!0\d)(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_LIKE_A_DATE = re.compile(r"\d{8}|\d{4}-\d\d?|\w{1,9}[-./ ]\w{1,9},?[-./ ]\d{1,4}([ T][\d:.]+)?")
_TYPES_HINT = "Say what they are in read.types, such as  read: {types: {NAME: text}}  or  {NAME: number}."


def way_to_compare(a: Operand, b: Operand, *, is_ordered: bool) -> str:
    """A type to convert both to, or one of these ways. If only one of them is a literal, it is `b`.

    - cells: as text, refusing two spellings of one number or time.
    - name: as text, in which 2.0 is 2.
    - number or time, time or text: the first of these that both values of a row are.
    - text unless time: as text, refusing times, since the literal is not a full ISO time.
    """
    types = {a.type, b.type}
    if b.literals and b.type == "text" and a.type != "null":
        return _way_with_text(a, b.literals[0], is_ordered)
    if a.is_untyped and b.is_untyped and types <= {"text", "number"}:
        return "cells" if not is_ordered else "number" if "number" in types else "number or time"
    if types == {"text"} and is_ordered:
        return "time or text"
    if types == {"text", "number"} and not is_ordered and (a if a.type == "number" else b).is_untyped:
        return "name"
    return "text" if types == {"null"} else common_type(types)


def _way_with_text(a: Operand, text: str, is_ordered: bool) -> str:
    is_time = _is_iso(text)
    may_be_time = any(map(str.isdigit, text)) and (is_ordered or bool(_LIKE_A_DATE.fullmatch(text)))
    if a.type == "text" or (a.type == "time" and a.is_untyped):
        if is_time:
            return "time" if is_ordered else "time or text"
        return "text" if not may_be_time else "text unless time" if a.type == "text" else "time"
    if a.type == "number" and is_ordered:
        return "time" if is_time else "number"
    if a.type == "number":
        return "number" if _NUMBER.fullmatch(text) and not a.is_untyped else "name"
    return "text" if a.is_untyped and text.lower() not in ("true", "false") else a.type


def _is_iso(text: str) -> bool:
    return bool(re.match(ISO_DATE, text)) and not as_times(pl.Series([text]), None).has_nulls()


def compare(make: Operands, name: str, a: Operand, b: Operand) -> Slot:
    if a.literals and not b.literals:
        name, a, b = _MIRRORED.get(name, name), b, a
    test, way = TESTS[name], way_to_compare(a, b, is_ordered=name in _MIRRORED)
    step = partial(make.step, of=[a, b])
    if way == "time" and b.type == "text" and b.literals and not _is_iso(b.literals[0]):
        raise make.context._replace(origins=a.origins).error(_not_iso(b), ISO_HINT)
    if way == "number":
        return step(partial(numbers.compare, test), make.need(a, way), make.need(b, way))
    if way not in ("cells", "name", "number or time", "time or text", "text unless time"):
        return step(test, make.need(a, way), make.need(b, way))
    texts = a.read("text"), b.read("text")
    if way == "cells":
        return step(partial(_compare_cells, test), *texts)
    if way == "name":
        return step(
            lambda *both: test(*(text.str.replace(r"^(-?\d+)\.0+$", "${1}") for text in both)), *texts
        )
    if way == "text unless time":
        return step(test, step(partial(_refuse_times, _not_iso(b)), texts[0]), texts[1])
    times = [side.read("time") if b.literals else step(_iso_times, side.read("text")) for side in (a, b)]
    if way == "time or text":
        return step(pl.Series.fill_null, step(test, *times), step(test, *texts))
    by_number = step(partial(numbers.compare, test), a.read("number"), b.read("number"))
    return step(_require_order, step(pl.Series.fill_null, by_number, step(test, *times)), *texts)


def is_in(make: Operands, a: Operand, options: Sequence[Operand]) -> Slot:
    """Literals that compare in the same way are looked up together, so that a long list is quick."""
    alike, tests = defaultdict(list), []
    for option in options:
        if option.literals and option.type != "null" and not a.literals:
            way = way_to_compare(a, option, is_ordered=False)
            is_iso = way == "time" and _is_iso(str(option.literals[0]))
            alike[option.type, way, is_iso].append(option.literals[0])
        else:
            tests.append(compare(make, "=", a, option))
    tests += [compare(make, "in", a, make.literal(*values)) for values in alike.values()]
    return reduce(partial(make.step, operator.or_), tests)


def _not_iso(literal: Operand) -> str:
    return f"holds times, and is compared with '{literal.literals[0]}', which is not an ISO time"


def _iso_times(text: pl.Series) -> pl.Series:
    return as_times(apply(lambda text: pl.when(text.str.contains(ISO_DATE)).then(text), text), None)


def _refuse_times(problem: str, text: pl.Series) -> pl.Series:
    """As text, '2026-1-2' comes after '2026-03-01'."""
    if (is_time := _iso_times(text).is_not_null()).any():
        raise BadRows(text, is_time, problem, ISO_HINT)
    return text


def _compare_cells(test: Operation, a: pl.Series, b: pl.Series) -> pl.Series:
    """Compares them as text, unless that would tell apart two spellings of one number or time."""
    at = (a != b).arg_true()
    sides = a.gather(at), b.gather(at)
    is_same = _iso_times(sides[0]) == _iso_times(sides[1])
    # A comma may be the decimal mark, or may separate thousands.
    for comma in (".", "") if any(side.str.contains(",", literal=True).any() for side in sides) else ("",):
        values = [numbers.from_text(side.str.replace_all(",", comma, literal=True)) for side in sides]
        is_same |= numbers.compare(operator.eq, *values)
    if is_same.any():
        problem = "has cells that differ as text, but are equal as numbers or times"
        is_bad = pl.repeat(False, len(a), eager=True).scatter(at.filter(is_same), True)
        raise BadRows(a + " and " + b, is_bad, problem, f"{_TYPES_HINT} For times, cast(... as timestamp).")
    return test(a, b)


def _require_order(answer: pl.Series, a: pl.Series, b: pl.Series) -> pl.Series:
    """As text, 1000 is less than 900, so a word among numbers must not make the columns text."""
    if (is_bad := answer.is_null() & a.is_not_null() & b.is_not_null()).any():
        problem = "has cells that are put in order, but are not both numbers or both times"
        raise BadRows(a + " and " + b, is_bad, problem, f"Mend those cells. Or: {_TYPES_HINT}")
    return answer
