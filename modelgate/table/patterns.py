"""The columns that a pattern in `column=` stands for."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from modelgate.engine.distinct import Tallies
from modelgate.errors import BadData, DataError, listed
from modelgate.metrics.definition import Call
from modelgate.policy.model import Policy
from modelgate.readers.numbers import numeric, trimmed
from modelgate.readers.source import Source
from modelgate.readers.table import Field
from modelgate.table.columns import DATA, Derived, Stored
from modelgate.table.inputs import Input
from modelgate.table.origins import Origins
from modelgate.table.roles import Model, baseline_model

EVERY = "*"


class Matches(NamedTuple):
    columns: list[str]
    # Why some of them cannot be measured.
    absent: dict[str, str]
    # What `*` passed over, since the metric does not suit it.
    unsuited: list[str]
    # And what it passed over for having a role.
    with_role: list[str]


def names_matching(pattern: str, names: Collection[str]) -> list[str]:
    """In the pattern, `*` stands for any text, and letter case is ignored."""
    form = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE | re.DOTALL)
    return list(filter(form.fullmatch, names))


def matching_columns(call: Call, model: Model, reference: Source | None) -> Matches:
    """`reference` is given if the check compares with it. A column that one table lacks is then absent."""
    policy, pattern = model.policy, call["column"]
    sources = [model.source, *([reference] if reference else [])]
    own, *earlier = (_columns(source, policy) for source in sources)
    columns = list(dict.fromkeys([*own, *(name for names in earlier for name in names)]))
    unsuited: list[str] = []
    with_role: list[str] = []
    if pattern == EVERY:
        taken = {*model.names(policy.task.roles), *baseline_model(model, None).names(policy.task.outputs)}
        with_role, free = [n for n in columns if n in taken], [n for n in columns if n not in taken]
        # A column whose type has changed suits the metric in one of the tables, and so is not overlooked.
        suited = {name for source in sources for name in _suited(call, policy, source, free)}
        columns, unsuited = [n for n in free if n in suited], [n for n in free if n not in suited]
    else:
        columns = names_matching(pattern, columns)
    absent = {name: "the data has no such column" for name in columns if name not in own}
    if len(absent) == len(columns):
        problem = f"matches no column that {call.metric.name} can measure"
        hint = f"The table has: {listed(own)}."
        hint += " A column that has a role is left out of *." if pattern == EVERY else ""
        raise BadData(DataError(problem, pattern, hint=hint, source=model.source.name))
    for names in earlier:
        absent |= {name: "the reference table has no such column" for name in columns if name not in names}
    return Matches(columns, absent, unsuited, with_role)


def _columns(source: Source, policy: Policy) -> dict[str, None]:
    """An object is left out, since each of its fields is listed."""
    origins = Origins(policy, source)
    stored = (name for name in source.columns if source.dtype(name) != pl.Struct)
    derived = (name for name in policy.derive if origins.wholly_from(DATA, Input(name, "any")))
    return dict.fromkeys([*stored, *derived])


def _suited(call: Call, policy: Policy, source: Source, names: Collection[str]) -> list[str]:
    origins = Origins(policy, source)
    columns = {name: origins.wholly_from(DATA, Input(name, "any")) for name in names}
    types = {name: type_of(column, policy) for name, column in columns.items() if column}
    if call.metric.column_type == "number":
        untyped = [name for name, type in types.items() if type == "untyped text"]
        numbers = [name for name, type in types.items() if type in ("number", "boolean", "null")]
        return [*numbers, *_mostly_numbers(source, untyped)]
    if "value or none" in call.reads:
        return list(types)
    # Times move on from any reference.
    unsuited = ("list", "time") if "reference" in call.reads else ("list",)
    return [name for name, type in types.items() if type not in unsuited]


def type_of(column: Stored | Derived, policy: Policy) -> str:
    if isinstance(column, Derived):
        from modelgate.table.sql import Program

        return Program(policy.read).type_of(column)
    dtype = column.source.dtype(column.name)
    if dtype is not None and (dtype.is_nested() or dtype in (pl.Object, pl.Binary)):
        return "list"
    # A column that holds only NA has no type. It is measured, so that its error is not lost.
    with suppress(BadData):
        guess = column.source.guess(column.name)
        if guess == "text" and dtype is None and column.name not in policy.read.types:
            return "untyped text"
        return {"integer": "number", "date": "time"}.get(guess, guess)
    return "null"


def _mostly_numbers(source: Source, names: Collection[str]) -> list[str]:
    """A few bad cells must not turn a column of numbers into one that `*` passes over."""
    if not names:
        return []
    fields = [Field(name, "text") for name in names]

    def flags(frame: pl.DataFrame) -> pl.DataFrame:
        cells = (trimmed(frame[field.key]) for field in fields)
        return pl.DataFrame(
            {str(at): numeric(own) & ~own.str.contains("^0[0-9]") for at, own in enumerate(cells)}
        )

    conditions = {
        f"{at} {is_number}": pl.col(str(at)) == is_number for at in range(len(fields)) for is_number in (0, 1)
    }
    (counts,) = source.read(fields).map(flags).answer([Tallies(conditions)])
    return [name for at, name in enumerate(names) if counts[f"{at} 1"] > counts[f"{at} 0"]]
