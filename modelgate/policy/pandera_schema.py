"""Turns a pandera schema that was built in Python into the same plain data that a schema file gives."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from enum import Enum
from typing import Any

from modelgate.errors import Location, PolicyError, Problem
from modelgate.policy.document import from_python
from modelgate.policy.read_schema import read_schema, require_pattern
from modelgate.policy.schema import ARGUMENTS, Schema, SchemaCheck

_KEYWORD = Location("schema=")
_SHARED = ("coerce", "unique", "drop_invalid_rows")
_OF_COLUMN = (*_SHARED, "nullable", "required", "regex", "default", "name")
_OF_SCHEMA = (*_SHARED, "strict", "ordered", "add_missing_columns", "unique_column_names")
_OF_CHECK = ("ignore_na", "raise_warning", "error", "n_failure_cases", "title", "description")


def from_pandera(given: Any, problems: list[Problem]) -> Schema:
    """Built-in checks become data, so that they run batch by batch. The others are kept as they are."""
    original = given.to_schema() if isinstance(given, type) and hasattr(given, "to_schema") else given
    # Asking `isinstance` would import pandas, which the caller may not have.
    classes = {f"{kind.__module__}.{kind.__name__}" for kind in type(original).__mro__}
    api = next(
        (n for n in ("polars", "pandas") if f"pandera.api.{n}.container.DataFrameSchema" in classes), None
    )
    if api is None:
        raise PolicyError(
            "schema= takes a DataFrameSchema or a DataFrameModel of pandera.polars or pandera.pandas, "
            f"not a value of type {type(given).__name__}. A file or a mapping goes in the policy."
        )
    levels = getattr(original.index, "indexes", [original.index]) if original.index is not None else []
    # A MultiIndex may name levels that together identify a row.
    together = original.index.unique if hasattr(original.index, "indexes") else None
    together = [together] if isinstance(together, str) else together
    written = {
        **_written(original, _OF_SCHEMA),
        "api": api,
        "columns": {name: _written(column, _OF_COLUMN) for name, column in original.columns.items()},
        "index": [_written(level, _OF_COLUMN) for level in levels],
    }
    found: list[Problem] = []
    schema = read_schema(from_python(written, most=math.inf), found, may_be_empty=bool(_custom(original)))
    if any(map(_custom, levels)):
        found.append(Problem("A custom check on an index is not supported. Make the index a column."))
    if any(each.parsers for each in (original, *original.columns.values(), *levels)):
        found.append(Problem("Parsers are not supported. Use the policy's `derive`, or parse beforehand."))
    problems += [Problem(problem.message, _KEYWORD) for problem in found]
    if found:
        return schema
    columns = [
        replace(column, checks=(*column.checks, *_custom(own)))
        for column, own in zip(schema.columns, [*original.columns.values(), *levels], strict=False)
    ]
    checks = (*schema.checks, *_custom(original))
    unique = (*schema.unique, *([tuple(together)] if together else []))
    return replace(schema, columns=tuple(columns), checks=checks, unique=unique, for_pandas=api == "pandas")


def _written(component: Any, options: Iterable[str]) -> dict[str, Any]:
    """A schema, a column or an index, in the keys of a file."""
    checks = [
        {
            **{name: _plain(name, value) for name, value in check.statistics.items()},
            "options": {"check_name": check.name, **{name: getattr(check, name) for name in _OF_CHECK}},
        }
        for check in component.checks
        if _is_built_in(check)
    ]
    dtype = component.dtype and str(component.dtype)
    categories = getattr(component.dtype, "categories", None)
    if categories is not None and dtype == "category":
        checks.append({"isin": list(categories)})
    return {**{name: getattr(component, name, None) for name in options}, "dtype": dtype, "checks": checks}


def _custom(component: Any) -> list[SchemaCheck]:
    return [
        SchemaCheck(
            check.name or "custom", raise_warning=check.raise_warning, error=check.error, custom=check
        )
        for check in component.checks
        if not _is_built_in(check)
    ]


def _is_built_in(check: Any) -> bool:
    """A custom check may have any name, so the built-in check of that name is made and compared with it."""
    from pandera.api.checks import Check

    if type(check) is not Check or check.name not in ARGUMENTS:
        return False
    arguments, options = check.statistics or {}, {name: getattr(check, name) for name in _OF_CHECK}
    try:
        # A pattern with flags, or one that only Python can run, is left to the check's own library.
        if getattr(arguments.get("pattern"), "flags", re.UNICODE) != re.UNICODE:
            return False
        require_pattern(_plain("pattern", arguments.get("pattern", "")))
        return bool(check == getattr(Check, str(check.name))(**arguments, **options))
    except (TypeError, ValueError):
        return False


def _plain(name: str, value: Any) -> Any:
    if name.endswith("values"):
        # A set has no order of its own, and the policy's digest needs one.
        return sorted((_plain("", item) for item in value), key=str)
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1) * 1000
    if isinstance(value, Enum):
        return value.value
    return value.pattern if isinstance(value, re.Pattern) else value
