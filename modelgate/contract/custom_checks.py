"""Runs the caller's own pandera checks. Any of them may need the whole table, so each one gets it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from modelgate.contract.schema import failed_rows
from modelgate.contract.schema_columns import CoveredColumn, read_columns
from modelgate.contract.schema_coverage import Coverage
from modelgate.engine.local import LocalBatches
from modelgate.errors import DataError, PolicyError
from modelgate.policy.schema import SchemaCheck, base_type
from modelgate.readers.secrets import without_secrets
from modelgate.table.inputs import ROW, Input
from modelgate.table.offenders import with_examples
from modelgate.table.plan import TablePlan


def custom_breaches(plan: TablePlan, coverage: Coverage) -> Iterator[tuple[DataError, bool]]:
    """Each error comes with whether it is only a warning."""
    checks: list[tuple[CoveredColumn | None, SchemaCheck]] = [
        *((column, check) for column in coverage.columns for check in column.rules.checks if check.custom),
        *((None, check) for check in coverage.schema.checks if check.custom),
    ]
    # A check would only raise on a column that is absent or has the wrong type, which is reported already.
    if not checks or coverage.errors:
        return
    typed = {column.name: column for column in coverage.columns if column.family}
    others = {name: Input(name, "any") for name in coverage.names if name not in typed}
    rows = read_columns(plan, coverage.columns, list(others.values()))
    if not isinstance(rows, LocalBatches):
        raise PolicyError(
            f'On Spark, the custom check "{checks[0][1].name}" cannot be given the whole table. '
            "Use pandera's built-in checks, a derived column, or the local engine."
        )
    whole = rows.collect("running the schema's custom checks")
    for column, check in checks:
        frame = column.held(whole) if column else whole
        table = pl.DataFrame(
            {
                name: _values(typed[name], frame) if name in typed else frame[others[name].raw]
                for name in coverage.names
            }
        )
        what = f'fails the check "{check.name}"' if column else f'the table fails the check "{check.name}"'
        error = column.error(what, check.error) if column else DataError(what, hint=check.error)
        try:
            run = _failed_in_pandas if coverage.schema.for_pandas else failed_rows
            failed = run(check.custom, table, column.name if column else None)
        except (Exception, pl.exceptions.PanicException) as cause:
            said = without_secrets(str(cause).strip().partition("\n")[0])[:200]
            # pandera raises an error with no message if it cannot use what a check has returned.
            said = f": {said}" if said else ". A check must give true or false, for each row or for them all"
            yield replace(error, problem=f"{what}, which raised {type(cause).__name__}{said}"), False
            continue
        if failed.any():
            # A check may give one answer for the whole table, and then no row is to blame.
            if len(failed) == frame.height:
                row = column.rows[-1] if column else ROW
                shown = frame[column.cells.raw] if column else table.to_struct()
                error = with_examples(error, failed, shown, frame[row])
            yield error, check.raise_warning


def _values(column: CoveredColumn, frame: pl.DataFrame) -> pl.Series:
    """A column that is stored in the type that the schema asks for is handed over as it is."""
    cells, values = frame[column.cells.raw], frame[column.key(column.family)]
    if cells.dtype == pl.String and base_type(column.rules.dtype or "") in ("category", "categorical"):
        return (values if column.family == "text" else cells).cast(pl.Categorical)
    is_parsed = column.input_for(column.family) != column.cells
    if column.family == "duration" or not (is_parsed or column.rules.coerce or column.stored is None):
        return cells
    return values.dt.date() if column.family == "date" else values


def _failed_in_pandas(check: Any, table: pl.DataFrame, column: str | None) -> pl.Series:
    result = check(table.to_pandas(), column)
    passed = result.check_output
    if result.check_passed or not hasattr(passed, "reindex"):
        return pl.Series([not result.check_passed])
    passed = passed.all(axis="columns") if passed.ndim == 2 else passed
    # pandera leaves out the rows with missing values, and a check may answer for groups instead of rows.
    if passed.index.is_unique and passed.index.isin(range(table.height)).all():
        failed = pl.Series(~passed.reindex(range(table.height), fill_value=True).to_numpy(dtype=bool))
        return failed if failed.any() else pl.Series([True])
    return pl.Series([True])
