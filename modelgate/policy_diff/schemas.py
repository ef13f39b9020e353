"""Ranks the changes to a policy's schemas, column by column."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from modelgate.policy.schema import Family, Schema, SchemaCheck, SchemaColumn, typed
from modelgate.policy_diff.changes import Change
from modelgate.report.policy import schema_check_text

_TABLE = "the table"


class Constraint(NamedTuple):
    """One constraint implies another of the same `kind` if `implies(own limit, other limit)`."""

    words: str
    kind: object
    limit: Any = None
    implies: Callable[[Any, Any], bool] = operator.eq


def schema_changes(old: Sequence[Schema], new: Sequence[Schema]) -> Iterator[Change]:
    before, after = _constraints(old), _constraints(new)
    for subject in before | after:
        was, now = before[subject], after[subject]
        shown = [
            f"{subject}: {', '.join(dict.fromkeys(each.words for each in own))}" if own else None
            for own in (was, now)
        ]
        if lost := _not_implied(was, now):
            yield Change("looser", "schema", shown[0], shown[1], f"the schema no longer ensures {lost}")
        elif gained := _not_implied(now, was):
            yield Change("tighter", "schema", shown[0], shown[1], f"the schema now ensures {gained}")


def _not_implied(wanted: list[Constraint], given: list[Constraint]) -> str:
    def is_implied(one: Constraint) -> bool:
        return any(each.kind == one.kind and each.implies(each.limit, one.limit) for each in given)

    return ", ".join(dict.fromkeys(one.words for one in wanted if not is_implied(one)))


def _constraints(schemas: Sequence[Schema]) -> defaultdict[str, list[Constraint]]:
    """The table must meet every schema, so it does not matter which of them holds a constraint."""
    found: defaultdict[str, list[Constraint]] = defaultdict(list)
    for schema in schemas:
        found[_TABLE] += _of_table(schema)
        for column in schema.columns:
            subject = f"{'columns like' if column.regex else 'column'} {column.name}"
            found[subject] += _of_column(column, schema)
    return found


def _of_table(schema: Schema) -> Iterator[Constraint]:
    names = [(column.name, column.regex) for column in schema.columns]
    listed = ", ".join(name for name, _ in names)
    if schema.strict:
        yield Constraint(f"strict ({listed})", "strict", set(names), operator.le)
    if schema.ordered:
        yield Constraint(f"ordered ({listed})", "ordered", names)
    for key in schema.unique:
        yield Constraint(f"unique ({', '.join(key)})", "unique", set(key))
    yield from _of_type(schema.dtype, schema.coerce)
    # These checks read each column as its type says, so they are the same only if the types are.
    types = schema.dtype, {column.name: column.dtype for column in schema.columns if column.dtype}
    for check in schema.checks:
        yield Constraint(schema_check_text(check.as_mapping()), ("check", id(check.custom)), (check, types))


def _of_column(column: SchemaColumn, schema: Schema) -> Iterator[Constraint]:
    flags = {"required": column.required, "not null": not column.nullable, "unique": column.unique}
    yield from (Constraint(words, words) for words, is_set in flags.items() if is_set)
    yield from _of_type(schema.dtype or column.dtype, schema.coerce or column.coerce)
    for check in column.checks:
        if not check.raise_warning:
            yield from _of_check(check, check.family(column.family), schema.dtype)


def _of_type(dtype: str | None, coerce: bool) -> Iterator[Constraint]:
    if dtype:
        yield Constraint(f"{dtype} once coerced" if coerce else dtype, ("dtype", dtype), coerce, operator.le)


def _of_check(check: SchemaCheck, family: Family, shared_dtype: str | None) -> Iterator[Constraint]:
    words, arguments = schema_check_text(check.as_mapping()), check.arguments
    context = "number" if family == "integer" else family, check.ignore_na, shared_dtype
    bounds = [name for name in ("min_value", "max_value") if name in arguments]
    if check.custom:
        yield Constraint(words, "custom", check.custom, operator.is_)
    elif check.name in ("isin", "notin"):
        fewer_pass = operator.le if check.name == "isin" else operator.ge
        yield Constraint(words, (check.name, context), set(check.compared), fewer_pass)
    elif bounds and family != "text":
        for name in bounds:
            value = typed(str(arguments[name]), family)
            is_open = check.name.endswith("than") or arguments.get(f"include_{name[:3]}") is False
            if name == "min_value":
                yield Constraint(words, (name, context), (value, is_open), operator.ge)
            else:
                yield Constraint(words, (name, context), (value, not is_open), operator.le)
    else:
        yield Constraint(words, (check.name, context), arguments)
