"""Holds a table to the user's own schemas.

pandera runs each check on each batch. What needs the whole table, such as uniqueness, is counted beside it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import polars as pl

from modelgate.contract.custom_checks import custom_breaches
from modelgate.contract.schema import failed_rows
from modelgate.contract.schema_columns import CoveredColumn, compared_values, read_columns
from modelgate.contract.schema_coverage import Coverage
from modelgate.engine.reducer import Batches, Reducer
from modelgate.engine.rows import Batch
from modelgate.engine.threads import in_background
from modelgate.errors import BadData, DataError, listed
from modelgate.policy.schema import Family, SchemaCheck, typed
from modelgate.table.offenders import EXAMPLES, Offenders, examples_of, spelled, with_examples
from modelgate.table.plan import TablePlan

_MUST = {
    "equal_to": "must be {value}",
    "not_equal_to": "must not be {value}",
    "greater_than": "must be above {min_value}",
    "greater_than_or_equal_to": "must be at least {min_value}",
    "less_than": "must be below {max_value}",
    "less_than_or_equal_to": "must be at most {max_value}",
    "isin": "must be one of {allowed_values}",
    "notin": "must be none of {forbidden_values}",
    "unique_values_eq": "must be one of {values}",
    "str_matches": "must match {pattern}",
    "str_contains": "must contain a match of {pattern}",
    "str_startswith": 'must start with "{string}"',
    "str_endswith": 'must end with "{string}"',
}
_ENDS = {"min_value": "at least", "max_value": "at most", "exact_value": "exactly"}
_OPEN_ENDS = {"min_value": ("include_min", "above"), "max_value": ("include_max", "below")}
_KINDS = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "date": "a date, such as 2026-01-31",
    "time": "a time, such as 2026-01-31T09:30:00Z",
}
_NULL_HINT = "If the value may be missing, give the column  nullable: true"

# An error, and whether the schema says that it is only a warning.
Breach = tuple[DataError, bool]


def judge_schemas(plan: TablePlan) -> tuple[list[DataError], list[str]]:
    """The errors, and a note for each check that has `raise_warning` and fails."""
    in_background(lambda: import_module("pandera.polars"))
    found: list[Breach] = []
    try:
        coverages = [Coverage(schema, plan) for schema in plan.policy.schemas]
        found += [(error, False) for coverage in coverages for error in coverage.errors]
        # Without the columns that the policy itself needs, it may not be known which rows are covered.
        if not plan.errors:
            found += _breaches(plan, coverages)
            found += [breach for coverage in coverages for breach in custom_breaches(plan, coverage)]
    except BadData as bad:
        found += [(error, False) for error in bad.errors]
    notes = [_note(error) for error, warns in found if warns]
    return [error for error, warns in found if not warns], list(dict.fromkeys(notes))


def _note(error: DataError) -> str:
    column = f'column "{error.column}" ' if error.column else ""
    rows = f"; rows that do not: {error.count:,}" if error.count else ""
    return f"the schema warns that {column}{error.problem}{rows}"


def _breaches(plan: TablePlan, coverages: Sequence[Coverage]) -> Iterator[Breach]:
    columns = [column for coverage in coverages for column in coverage.columns]
    keys = [key for coverage in coverages for key in coverage.keys]
    read = list(dict.fromkeys([*columns, *(column for key in keys for column in key)]))
    if not read:
        return
    rows, reducers = read_columns(plan, read), [_BadCells((), columns), _AbsentValues(columns)]
    if keys:
        (cells, unseen), key_rows = rows.first_pass(reducers, partial(_keys_only, keys), keep="if it fits")
    else:
        cells, unseen = rows.answer(reducers)
    yield from ((error, warns) for (_, _, warns), error in cells.items())
    for (at, place), absent in unseen.items():
        check = columns[at].rules.checks[place]
        if absent:
            problem = f"must hold each of its listed values, and lacks {listed(absent, 10)}"
            yield columns[at].error(problem, check.error), check.raise_warning
    for at, key in enumerate(keys):
        yield from ((error, False) for error in _repeats(key_rows, key, str(at)))


def _keys_only(keys: Sequence[Sequence[CoveredColumn]], frame: pl.DataFrame) -> pl.DataFrame:
    """Each key's values and row numbers; and under its place among the keys, the rows on which it counts.

    As in pandera, two missing values are a repeat. A cell that cannot be read has its own error.
    """
    columns = {}
    for at, key in enumerate(keys):
        counts = pl.repeat(True, frame.height, eager=True)
        for column in key:
            values = columns[column.key(column.family)] = column.identities(frame)
            if values.has_nulls():
                counts &= values.is_not_null() | column.is_missing(frame, column.family)
            for row in column.rows:
                columns[row] = frame[row]
                counts &= frame[row].is_not_null()
        columns[str(at)] = counts
    return pl.DataFrame(columns)


def _repeats(rows: Batches, key: Sequence[CoveredColumn], counts: str) -> Iterator[DataError]:
    names, row = [column.key(column.family) for column in key], key[0].rows[-1]
    counted = rows.map(lambda frame: frame if frame[counts].all() else frame.filter(frame[counts]))
    count, first = counted.repeated(names, EXAMPLES)
    if count:
        texts = [pl.lit(spelled(first[name])) for name in names]
        shown = pl.concat_str([text.fill_null("(missing)") for text in texts], separator=", ")
        examples = examples_of(first, shown if len(key) > 1 else texts[0], row)
        column = ", ".join(column.name for column in key)
        yield DataError("must be unique", column, count, examples, source=key[0].source)


@dataclass(frozen=True, eq=False)
class _BadCells(Offenders):
    """The error of each rule that some cell breaks: by column, by rule, and by whether it only warns."""

    columns: Sequence[CoveredColumn]

    def partial(self, batch: Batch) -> dict[Any, DataError]:
        errors = {}
        for at, column in enumerate(self.columns):
            frame, row = column.held(batch.frame), column.rows[-1]
            for place, (rows, (error, warns)) in enumerate(_rules(column, frame)):
                if rows is not None:
                    errors[at, place, warns] = with_examples(error, rows, frame[column.cells.raw], frame[row])
        return errors


def _rules(column: CoveredColumn, frame: pl.DataFrame) -> Iterator[tuple[pl.Series | None, Breach]]:
    """For each thing that is asked of a column's cells, the rows that break it, if any do."""
    rules = column.rules
    for family in column.families:
        values, missing, unreadable = frame[column.key(family)], None, None
        if values.has_nulls():
            missing = column.is_missing(frame, family)
            unreadable = values.is_null() & ~missing
        if family == column.family and not rules.nullable:
            yield _if_any(missing), (column.error("must not be missing", _NULL_HINT), False)
        dtype = f" ({rules.dtype})" if rules.dtype and family == column.family else ""
        problem = f"must be {_KINDS.get(family or '', family)}{dtype}"
        yield _if_any(unreadable), (column.error(problem), False)
    for check in (check for check in rules.checks if not check.custom):
        values = frame[column.key(family := check.family(column.family))]
        failed = _failed(check, family, values) if values.null_count() < len(values) else None
        if failed is not None and family == "number" and any(map(_is_long, _numbers_in(check))):
            exact = column.exact_integers(frame)
            if exact.count():
                failed = _failed(check, family, exact).zip_with(exact.is_not_null(), failed)
        if not check.ignore_na and values.has_nulls():
            failed = values.is_null() if failed is None else failed | values.is_null()
        yield _if_any(failed), (column.error(_requirement(check), check.error), check.raise_warning)


def _numbers_in(check: SchemaCheck) -> list[float]:
    return [typed(text, "number") for text in check.compared]


def _is_long(value: object) -> bool:
    """Whether it is a whole number that a float cannot tell from its neighbours."""
    return isinstance(value, int | float) and 2**53 <= abs(value) < 1e38


def _if_any(rows: pl.Series | None) -> pl.Series | None:
    return rows if rows is not None and rows.any() else None


@dataclass(frozen=True, eq=False)
class _AbsentValues(Reducer):
    """For each `unique_values_eq`, by column and check: those of its values that no row has."""

    columns: Sequence[CoveredColumn]

    def partial(self, batch: Batch) -> dict[tuple[int, int], list[str]]:
        unseen = {}
        for at, column in enumerate(self.columns):
            for place, check in enumerate(column.rules.checks):
                if check.name == "unique_values_eq" and not check.custom:
                    values = batch.frame[column.key(family := check.family(column.family))]
                    seen = set(values.unique().to_list())
                    wanted = _as_held(compared_values(check, family)["values"], values.dtype)
                    pairs = zip(check.compared, wanted, strict=True)
                    unseen[at, place] = [text for text, value in pairs if value not in seen]
        return unseen

    def merge(self, parts: list[dict[tuple[int, int], list[str]]]) -> dict[tuple[int, int], list[str]]:
        return {
            key: [text for text in texts if all(text in part[key] for part in parts)]
            for key, texts in parts[0].items()
        }


def _as_held(values: list[Any], dtype: pl.DataType) -> list[Any]:
    """A Float32 0.1 is not the 0.1 of a schema until both have the lower precision."""
    return pl.Series(list(map(float, values)), dtype=dtype).to_list() if dtype.is_float() else values


def _failed(check: SchemaCheck, family: Family, values: pl.Series) -> pl.Series:
    """The rows that break the part of a check that each row can answer by itself."""
    import pandera.polars as pa

    name, arguments = check.name, compared_values(check, family)
    if values.dtype.is_integer():
        # Beside a bound such as 1e18, Polars would turn the integers into floats.
        arguments = {key: int(value) if _is_long(value) else value for key, value in arguments.items()}
    if name in ("isin", "notin", "unique_values_eq"):
        (listed_values,) = arguments.values()
        if values.dtype.is_integer():
            listed_values = [int(each) for each in listed_values if math.isfinite(each) and each == int(each)]
        # Polars makes no list of integers beyond 64 bits, so such integers are compared by their digits.
        if values.dtype.is_integer() and any(abs(each) >= 2**63 for each in listed_values):
            values, listed_values = values.cast(pl.String), list(map(str, listed_values))
        held = _as_held(listed_values, values.dtype)
        made = pa.Check.notin(held) if name == "notin" else pa.Check.isin(held)
    elif name == "str_matches":
        # pandera puts ^ before the pattern, which would leave the b of a|b free to match anywhere.
        made = pa.Check.str_matches(f"^(?:{arguments['pattern']})")
    else:
        made = getattr(pa.Check, name)(**arguments)
    return failed_rows(made, values.to_frame("values"), "values")


def _requirement(check: SchemaCheck) -> str:
    given = {
        name: listed([text or '""' for text in value], 10) if isinstance(value, tuple) else value or '""'
        for name, value in check.arguments.items()
    }
    if check.name in _MUST:
        return _MUST[check.name].format(**given)
    words = _ENDS | {end: word for end, (flag, word) in _OPEN_ENDS.items() if flag in given}
    ends = " and ".join(f"{word} {check.arguments[end]}" for end, word in words.items() if end in given)
    return f"must have {ends} characters" if check.name == "str_length" else f"must be {ends}"
