"""The contract's clauses about missing values and unmatched rows, which `max_missing` relaxes."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from modelgate.errors import DataError
from modelgate.policy.values import spell_seconds
from modelgate.table.inputs import BASELINE, LABEL_ROW, MODEL_ROW, PENDING, ROW, UNJUDGED, WHERE, Input
from modelgate.table.survey import Requirement
from modelgate.table.usage import Usage

BUDGET_HINT = "Mend them at the source, or allow some to be dropped with `max_missing: 1%`."
_UNRETRIEVED_HINT = "A judged query with no results has no such value, unless the labels have the column too."
_NULL_HINT = (
    "Say what a missing value means, with `is not null` or `coalesce`; or allow some with `max_missing`."
)


def presence(usage: Usage) -> list[Requirement]:
    is_joined = usage.model.labels or usage.baseline
    clauses = list(_matches(usage))
    # A filter on the truth cannot be decided while the truth is still to come.
    waiting = pl.col(PENDING) if usage.has_pending else pl.lit(False)
    unjudged = pl.col(UNJUDGED) if usage.pools_results else pl.lit(False)
    if usage.model.where:
        hint = _UNRETRIEVED_HINT if usage.pools_results else _NULL_HINT
        error = DataError(f"`where: {usage.model.where}` is NULL", hint=hint, source=usage.model.source.name)
        clauses.append(Requirement(pl.col(WHERE).is_not_null() | waiting | unjudged, error, pl.lit(None)))
    for read in usage.demand.required:
        present = pl.col(read.key).is_not_null()
        if read.kind == "condition" and read.name in {scope.where for scope in usage.demand.scopes}:
            present |= waiting | unjudged
        if usage.pools_results and read.kind == "cluster" and read.name not in usage.model.ids:
            present |= unjudged
        if is_joined and (not usage.pools_results or read.side or read in usage.results):
            # A row that one table lacks is reported once, and not for each of its columns.
            present |= pl.col(usage.origin(read)[1]).is_null()
        rows = usage.used(usage.demand.scopes_of(read), complete=False)
        clauses.append(usage.clause(read, rows, present, *_absence(usage, read)))
    return clauses


def _absence(usage: Usage, read: Input) -> tuple[str, str]:
    if read.kind == "condition":
        return "is NULL", _NULL_HINT
    if (delay := usage.demand.policy.label_delay) and read in usage.demand.truths:
        return (
            f"is still missing after the label_delay of {spell_seconds(delay.total_seconds())}",
            BUDGET_HINT,
        )
    return "has missing values", BUDGET_HINT


def _matches(usage: Usage) -> Iterator[Requirement]:
    model, baseline = usage.model, usage.baseline
    if usage.pools_results:
        return
    rows = usage.used(complete=False)
    ids = [pl.col(Input(name, "id").raw) for name in model.ids]
    shown = pl.concat_str(ids, separator=", ") if ids else pl.lit(None)

    def clause(holds: pl.Expr, has: str, row: str, lacks: str) -> Requirement:
        hint = "Both must hold the same rows." + (f" {BUDGET_HINT}" if ids else "")
        error = DataError(f"has rows that {lacks} lacks", ", ".join(model.ids) or None, hint=hint, source=has)
        return Requirement(holds if rows is None else holds | ~rows, error, shown, row)

    if model.labels:
        unlabelled = pl.col(LABEL_ROW).is_null() & pl.col(ROW).is_not_null()
        unpredicted = pl.col(ROW).is_null() & pl.col(LABEL_ROW).is_not_null()
        delay = usage.demand.policy.label_delay
        waiting = usage.is_within(delay).fill_null(False) if delay else pl.lit(False)
        yield clause(~unlabelled | waiting, model.source.name, ROW, model.labels.name)
        yield clause(~unpredicted, model.labels.name, LABEL_ROW, model.source.name)
    if baseline:
        stacked = baseline.where if baseline.source is model.source else None
        other = f"the baseline ({stacked or baseline.source.name})"
        matched = pl.col(BASELINE + (WHERE if baseline.where else ROW)).is_not_null()
        yield clause(matched, model.source.name, ROW, other)
        yield clause(pl.col(MODEL_ROW).is_not_null(), other, BASELINE + ROW, model.source.name)
