"""The contract's clauses about values: what must be true of the rows that each check reads."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import polars as pl

from modelgate.metrics.definition import FINITE, Domain
from modelgate.table.inputs import AGREES, Input
from modelgate.table.survey import Requirement
from modelgate.table.usage import Usage

# More than any mix-up of time zones explains.
FUTURE_SLACK = timedelta(hours=24)

CLASSES_HINT = (
    "If the classes have names, say which is positive: `positive: NAME`; or set `task: multiclass`."
)
TIME_HINT = 'Day and month are never guessed. Give the spelling, as in `read: {time_format: "%d/%m/%Y"}`.'


def value_clauses(read: Input, domain: Domain) -> Iterator[tuple[pl.Expr, str, str | None]]:
    """What a converted column's values must satisfy: the test, the problem, and a hint."""
    value = pl.col(read.key)
    # Twice as quick as is_finite. In Polars, NaN is above infinity.
    finite = value.is_between(-math.inf, math.inf, closed="none")
    if read.kind == "flag":
        yield value <= 1, "must be 0 or 1", CLASSES_HINT
    elif read.kind in ("time", "day", "order"):
        yield finite, "must be a time, such as 2026-01-31 or 2026-01-31T09:30:00Z", TIME_HINT
    elif read.kind == "any":
        numbers = pl.selectors.by_name(read.key) & pl.selectors.float()
        yield pl.all_horizontal(True, numbers.is_finite()), "must be a finite number", None
    elif read.kind in ("number", "amount") and domain == FINITE:
        yield finite, "must be a finite number", None
    elif read.kind in ("number", "amount"):
        hint = domain.hint and domain.hint.replace("COLUMN", read.name)
        yield domain.holds(value) | ~finite, f"must be {domain}", hint


def validity(usage: Usage) -> list[Requirement]:
    return [*_values(usage), *_not_future(usage), *_across_columns(usage)]


def _values(usage: Usage) -> Iterator[Requirement]:
    demand = usage.demand
    wanted = [(read, FINITE, usage.used(demand.scopes_of(read))) for read in demand.required]
    wanted += [(read, FINITE, usage.used(complete=False)) for read in sorted(demand.optional)]
    for read, domains in demand.required.items():
        wanted += [(read, d, usage.used(scopes)) for d, scopes in domains.items() if d != FINITE]
    for read, domain, rows in wanted:
        yield from (usage.clause(read, rows, *clause) for clause in value_clauses(read, domain))


def _not_future(usage: Usage) -> Iterator[Requirement]:
    limit = (usage.now + FUTURE_SLACK).timestamp()
    problem = f"is more than a day after now, {usage.now:%Y-%m-%d %H:%M} UTC"
    hint = "One such row would make a stalled feed look fresh. Mend it, or set --now."
    name = usage.demand.policy.columns.time
    reads = [read for read in usage.demand.inputs if read.name == name and read.kind in ("time", "day")]
    if reads:
        # Where both are read, the time sorts last, and is the more exact.
        seconds = pl.col(reads[-1].key) * (86400 if reads[-1].kind == "day" else 1)
        yield usage.clause(reads[-1], usage.used(), (seconds <= limit) | seconds.is_nan(), problem, hint)


def _across_columns(usage: Usage) -> Iterator[Requirement]:
    for reads, scopes in usage.demand.shares.items():
        total = pl.sum_horizontal((pl.col(read.key).cast(pl.Float64) for read in reads), ignore_nulls=False)
        # Exports round each probability, some to two decimals.
        slack = min(0.005 * len(reads), 0.05) + 1e-6
        hint = "Map a column for every class; scores that are not probabilities suit auc and accuracy."
        clause = usage.clause(
            reads[0], usage.used(scopes), (total - 1).abs() <= slack, "must add up to 1", hint
        )
        names = ", ".join(read.name for read in reads[:3]) + ", …" * (len(reads) > 3)
        yield replace(clause, error=replace(clause.error, column=names), shown=total.round(6))
    for reads, scopes in usage.demand.rising.items():
        for low, high in pairwise(reads):
            holds = pl.col(low.key) <= pl.col(high.key)
            yield usage.clause(
                low, usage.used(scopes), holds, f'crosses "{high.name}", and must not be above it'
            )
    for copy in usage.demand.copies.values():
        hint = "Both models must be measured on the same rows with the same truth."
        yield usage.clause(
            copy,
            usage.used(),
            pl.col(AGREES + copy.key),
            f"differs from the truth in {usage.model.source.name}",
            hint,
        )
