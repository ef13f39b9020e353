"""Reads a schema in any of the layouts that pandera writes, and says where each mistake is."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from modelgate.errors import Problem, did_you_mean
from modelgate.metrics.definition import NON_NEGATIVE
from modelgate.policy import keys, layouts, values
from modelgate.policy.document import Node
from modelgate.policy.layouts import Section
from modelgate.policy.schema import (
    ALIASES,
    ARGUMENTS,
    Family,
    Schema,
    SchemaCheck,
    SchemaColumn,
    base_type,
    family_of,
    typed,
)
from modelgate.policy.sections import read_section
from modelgate.policy.values import Mistake, quoted

_CHECK_OPTIONS = (
    *("ignore_na", "raise_warning", "error"),
    *("check_name", "n_failure_cases", "name", "title", "description"),
)
_LISTS = ("allowed_values", "forbidden_values", "values")


def read_schema(node: Node, problems: list[Problem], *, may_be_empty: bool = False) -> Schema:
    """Adds each mistake to `problems`. If it adds any, the result must not be used."""
    with _located("schema", node, problems):
        before, schema = len(problems), _schema(node, problems)
        asks = schema.columns or schema.checks or schema.dtype or schema.unique
        if not (asks or may_be_empty or len(problems) > before):
            raise Mistake('It asks for nothing. List the columns under "columns:".')
        return schema
    return Schema()


@contextmanager
def _located(path: str, node: Node, problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        problems.append(Problem(f"{quoted(path)[1:-1]}: {mistake}", node.location))


def _options(section: Section, node: Node, path: str, problems: list[Problem]) -> dict[str, Any]:
    """pandera writes null for an option that is not set."""
    if isinstance(node.value, dict):
        unset = section.keys() - {*ARGUMENTS, *ALIASES}
        given = {key: each for key, each in node.value.items() if each.value is not None or key not in unset}
        node = node._replace(value=given)
    return read_section(section, node, problems, f"{path}.")[0]


def _schema(node: Node, problems: list[Problem]) -> Schema:
    options = _options(keys.SCHEMA, node, "schema", problems)
    for_polars = "polars" in options.get("api", "") + options.get("schema_type", "")
    named = node.at("columns").value if "columns" in options else {}
    if not isinstance(named, dict):
        raise Mistake('Under "columns", write each name with what it must hold, as "age: {ge: 18}".')
    columns = []
    for name, written in named.items():
        with _located(f"schema.columns.{name}", written, problems):
            columns.append(_column(name, written, problems, for_polars=for_polars))
    for level in node.at("index").items() if "index" in options else ():
        with _located("schema.index", level, problems):
            columns += _index(level, columns, problems)
    return Schema(
        tuple(columns),
        tuple(_nested_checks(node, options, "schema", problems)),
        strict=options.get("strict") == "true",
        path=node.location.source if node.location.line else None,
        **{key: options[key] for key in ("dtype", "coerce", "ordered", "unique") if key in options},
    )


def _column(name: str, node: Node, problems: list[Problem], *, for_polars: bool = False) -> SchemaColumn:
    path = f"schema.columns.{name}"
    options = _options(keys.SCHEMA_COLUMN, node._replace(value=node.value or {}), path, problems)
    settings = ("dtype", "nullable", "unique", "coerce", "required", "regex")
    column = SchemaColumn(name, **{key: options[key] for key in settings if key in options})
    # For Polars, a pattern must match the whole name, and a name between ^ and $ is always one.
    if for_polars and name.startswith("^") and name.endswith("$"):
        column = replace(column, regex=True)
    elif for_polars and column.regex:
        column = replace(column, name=f"^(?:{name})$")
    if column.regex:
        try:
            re.compile(column.name)
        except re.error as error:
            raise Mistake(f"The name is not a regular expression: {error}.") from None
    checks = []
    if column.dtype and base_type(column.dtype) == "enum":
        checks.append(SchemaCheck("isin", {"allowed_values": _categories(column.dtype)}))
        column = replace(column, dtype="str")
    for key in (key for key in options if key in ARGUMENTS or key in ALIASES):
        with _located(f"{path}.{key}", node.at(key), problems):
            checks.append(_check(key, options[key], column.family))
    return replace(column, checks=(*checks, *_nested_checks(node, options, path, problems)))


def _index(node: Node, columns: list[SchemaColumn], problems: list[Problem]) -> list[SchemaColumn]:
    """A file keeps a named index as a column. One without a name only numbers the rows."""
    name = node.at("name").value if isinstance(node.value, dict) and "name" in node.value else None
    level = _column(name if isinstance(name, str) else "index", node, problems)
    if not name and (level.checks or level.unique or level.family not in ("integer", None)):
        raise Mistake("An index without a name is not in the table. Name its column, or remove the index.")
    if name and any(column.name == name for column in columns):
        raise Mistake(f"{quoted(level.name)} is under columns too. Keep one of them.")
    return [level] if name else []


def _categories(dtype: str) -> tuple[str, ...]:
    try:
        return tuple(map(str, ast.literal_eval(dtype[dtype.index("[") : dtype.rindex("]") + 1])))
    except (ValueError, SyntaxError):
        raise Mistake("An Enum lists its values, as in Enum(categories=['a', 'b']).") from None


def _nested_checks(
    parent: Node, options: dict[str, Any], path: str, problems: list[Problem]
) -> list[SchemaCheck]:
    """The checks under the key `checks`. pandera writes them by name, or as a list with `check_name`."""
    checks, family = [], family_of(options["dtype"]) if "dtype" in options else None
    for item in parent.at("checks").items() if "checks" in options else ():
        with _located(f"{path}.checks", item, problems):
            if not isinstance(item.value, dict):
                raise Mistake('Expected checks with their arguments, such as "greater_than: 0".')
            name = item.at("options", "check_name").value
            for key, written in ({name: item} if isinstance(name, str) else item.value).items():
                with _located(f"{path}.checks.{key}", written, problems):
                    checks.append(_check(key, written.plain(), family))
    return checks


def _check(written_name: str, written: Any, family: Family | None) -> SchemaCheck:
    name = ALIASES.get(written_name, written_name)
    if name not in ARGUMENTS:
        hint = did_you_mean(name, ARGUMENTS) or f" The checks are {', '.join(ARGUMENTS)}."
        raise Mistake(f"{quoted(name)} is not a supported check.{hint}")
    given = _by_name(name, written)
    known = (*ARGUMENTS[name], *_CHECK_OPTIONS)
    if unknown := next((key for key in given if key not in known), None):
        hint = did_you_mean(unknown, known) or f" It takes {', '.join(ARGUMENTS[name])}."
        raise Mistake(f"{quoted(unknown)} is not a supported argument or option.{hint}")
    needed = () if name == "str_length" else ARGUMENTS[name][:2]
    if absent := next((key for key in needed if key not in given), None):
        raise Mistake(f"{quoted(absent)} is missing.")
    arguments = {key: _argument(name, key, given[key]) for key in ARGUMENTS[name] if key in given}
    check = SchemaCheck(
        name,
        {key: value for key, value in arguments.items() if value is not True},
        ignore_na=values.flag(layouts.text(given.get("ignore_na", "true"))),
        raise_warning=values.flag(layouts.text(given.get("raise_warning", "false"))),
        # pandera writes out its own message too, which only repeats the check.
        error=None if str(given.get("error", name)).startswith(name) else layouts.text(given["error"]),
    )
    _require_consistent(check, family)
    return check


def _by_name(name: str, written: Any) -> dict[str, Any]:
    """The arguments and options that are set. A lone argument may have no name, or the name `value`."""
    if isinstance(written, list) and len(written) == 2 and name in ("in_range", "str_length"):
        written = dict(zip(ARGUMENTS[name], written, strict=False))
    given = dict(written) if isinstance(written, dict) else {"value": written}
    if isinstance(given.get("options"), dict):
        given |= given.pop("options")
    lone = "exact_value" if name == "str_length" else ARGUMENTS[name][0]
    if "value" in given and lone not in given:
        given[lone] = given.pop("value")
    return {key: value for key, value in given.items() if value is not None}


def _argument(check: str, name: str, value: Any) -> str | tuple[str, ...] | int | bool:
    if name in _LISTS:
        if not isinstance(value, list) or not value:
            raise Mistake("Expected a list of values, such as [EU, US].")
        # Whether a value may be missing is for `nullable` to say.
        items = (item for item in value if item is not None or check == "notin")
        return tuple(item if item == "" else layouts.text(item) for item in items)
    text = value if value == "" and name == "value" else layouts.text(value)
    if check == "str_length":
        return values.integer(text, NON_NEGATIVE)
    return values.flag(text) if name.startswith("include_") else text


def _require_consistent(check: SchemaCheck, column: Family | None) -> None:
    family, arguments = check.family(column), check.arguments
    if check.name.startswith("str_") and column not in (None, "text"):
        raise Mistake("This check is for text, and the column has another dtype.")
    if check.name == "str_length" and (not arguments or ("exact_value" in arguments and len(arguments) > 1)):
        raise Mistake("Give min_value, max_value or both; or else exact_value.")
    if "pattern" in arguments:
        require_pattern(str(arguments["pattern"]))
    bounds = [arguments[key] for key in ("min_value", "max_value") if key in arguments]
    if bounds and check.compared and family == "text" and column is None:
        shown = " and ".join(map(quoted, check.compared))
        raise Mistake(f"Expected numbers or dates, not {shown}. To compare text, say dtype: str.")
    ends: list[Any] = [typed(text, family) for text in check.compared] or bounds
    is_open = "include_min" in arguments or "include_max" in arguments
    if len(bounds) == 2 and (ends[0] >= ends[1] if is_open else ends[0] > ends[1]):
        raise Mistake("No value lies between min_value and max_value.")


def require_pattern(pattern: str) -> None:
    import polars as pl

    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError as error:
        cause = re.search(r"^error: (.*)", str(error), re.MULTILINE)
        why = f": {cause[1]}" if cause else ""
        raise Mistake(f"{quoted(pattern)} is not a regular expression that Polars can run{why}.") from None
