"""What the values must be, as follows from the metrics in use."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

import polars as pl

from modelgate.errors import DataError
from modelgate.metrics.definition import FINITE, Domain
from modelgate.policy.model import Check
from modelgate.table.binding import RowRule
from modelgate.table.inputs import Input
from modelgate.table.masks import Mask, Masks, among
from modelgate.table.offenders import Offence
from modelgate.table.plan import TablePlan
from modelgate.table.read import agreement_key

# A time that is further ahead than this cannot be a mix-up of time zones.
FUTURE_SLACK = timedelta(hours=24)

_CLASSES_HINT = (
    "If the classes have names, say which is positive: `positive: NAME`; or set `task: multiclass`."
)
_FLAG_HINT = 'Say what counts as a pass, as in derive: {passed: "grade >= 0.5"}.'
_TIME_HINT = 'Day and month are never guessed. Give the spelling, as in `read: {time_format: "%d/%m/%Y"}`.'
_LONG_HINT = (
    "If they are categories, say so:  read: {types: {COLUMN: text}}  "
    'Otherwise measure them in a larger unit:  derive: {scaled: "COLUMN / 1e9"}'
)
_FUTURE_HINT = "One such row would make a stalled feed look fresh. Mend it, or set --now."

# A range of numbers, or the values themselves.
Allowed = Domain | tuple[int, ...] | tuple[str, ...]
# The checks that need a clause to hold, each with the rows on which it must.
RowsByCheck = Mapping[Check, Mask]


@dataclass(frozen=True, eq=False)
class Clause:
    """One column of the schema, and what to say of the rows that fail its check."""

    # The user's column, if the values are that column's; else how they are computed.
    values: Input | pl.Expr
    allowed: Allowed
    # The errors to give. Each reports those of the failing rows that meet its own condition.
    offences: tuple[Offence, ...]
    askers: RowsByCheck


def clauses(plan: TablePlan, masks: Masks) -> list[Clause]:
    domains: dict[Input, dict[Domain, dict[Check, Mask]]] = defaultdict(lambda: defaultdict(dict))
    hints: dict[tuple[Input, Domain], str | None] = {}
    rules: dict[RowRule, dict[Check, Mask]] = defaultdict(dict)
    for check, reading in plan.readings.items():
        selected = masks.of[check].selected
        for read in reading.inputs:
            # A bad time decides which rows are selected, so it must be good on all of them.
            rows = selected if read in reading.required and read.type != "time" else masks.kept
            for domain in reading.required.get(read) or [FINITE]:
                domains[read][plain := replace(domain, hint=None)][check] = rows
                hints.setdefault((read, plain), domain.hint)
        for rule in (rule for binding in reading.bindings for rule in binding.rules):
            rules[rule][check] = selected
    if plan.policy.label_delay and plan.readings:
        domains[Input(plan.policy.columns["time"], "time")][FINITE][next(iter(plan.readings))] = masks.kept
    return [
        *(clause for read, own in domains.items() for clause in _of_values(plan, read, own, hints)),
        *(_of_rule(plan, rule, askers) for rule, askers in rules.items()),
        *(_of_copy(plan, copy, masks) for truth, copy in plan.copies.items() if truth.part == "truth"),
    ]


def offence(plan: TablePlan, read: Input, rows: pl.Expr, problem: str, hint: str | None = None) -> Offence:
    source, row = plan.origin(read)
    return Offence(rows, DataError(problem, read.name, hint=hint, source=source), pl.col(read.raw), row)


def _of_values(
    plan: TablePlan,
    read: Input,
    domains: Mapping[Domain, RowsByCheck],
    hints: Mapping[tuple[Input, Domain], str | None],
) -> Iterator[Clause]:
    all_checks = {check: rows for askers in domains.values() for check, rows in askers.items()}
    if read.type == "flag":
        advice = _CLASSES_HINT if read.part else _FLAG_HINT
        found = offence(plan, read, among(all_checks.values()), "must be 0 or 1", advice)
        yield Clause(read, (0, 1), (found,), all_checks)
    elif read.type in ("time", "day", "order"):
        yield _of_times(plan, read, all_checks)
    elif read.type in ("number", "amount", "any"):
        # Every range leaves out NaN and infinity, so a column that has one on the same rows needs no other.
        covered = {rows for domain, askers in domains.items() if domain != FINITE for rows in askers.values()}
        for domain, askers in domains.items():
            if domain != FINITE or not (None in covered or covered >= set(askers.values())):
                yield _of_numbers(plan, read, domain, askers, hints[read, domain])


def _of_numbers(
    plan: TablePlan, read: Input, domain: Domain, askers: RowsByCheck, hint: str | None
) -> Clause:
    rows, is_finite = among(askers.values()), read.col.is_finite()
    hint = hint and hint.replace("COLUMN", read.name)
    # An integer is unreadable only if it is too long for a float.
    is_integer = pl.when(~is_finite).then(pl.col(read.raw)).cast(pl.String).str.contains(r"^-?\d+$")
    too_long = "has integers beyond 2^53, which a metric cannot tell from their neighbours"
    offences = (
        offence(plan, read, rows & ~is_finite & ~is_integer, "must be a finite number"),
        offence(
            plan, read, rows & ~is_finite & is_integer, too_long, _LONG_HINT.replace("COLUMN", read.name)
        ),
        offence(plan, read, rows & is_finite, f"must be {domain}", hint),
    )
    return Clause(read, domain, offences, askers)


def _of_times(plan: TablePlan, read: Input, askers: RowsByCheck) -> Clause:
    rows, is_finite = among(askers.values()), read.col.is_finite()
    is_clock = read.name == plan.policy.columns.get("time") and read.type != "order"
    latest = (plan.now + FUTURE_SLACK).timestamp() / (86400 if read.type == "day" else 1)
    malformed = "must be a time, such as 2026-01-31 or 2026-01-31T09:30:00Z"
    future = f"is more than a day after now, {plan.now:%Y-%m-%d %H:%M} UTC"
    offences = (
        offence(plan, read, rows & ~is_finite, malformed, _TIME_HINT),
        offence(plan, read, rows & is_finite, future, _FUTURE_HINT),
    )
    return Clause(read, Domain(high=latest if is_clock else math.inf), offences, askers)


def _of_rule(plan: TablePlan, rule: RowRule, askers: RowsByCheck) -> Clause:
    values = rule.function(*(read.col for read in rule.inputs))
    rows = among(askers.values()) & values.is_finite()
    found = offence(plan, rule.inputs[rule.shown or 0], rows, rule.problem, rule.domain.hint)
    if rule.shown is None:
        names = ", ".join(read.name for read in rule.inputs[:3]) + ", …" * (len(rule.inputs) > 3)
        found = found._replace(error=replace(found.error, column=names), shown=values.round(6))
    return Clause(values, rule.domain, (found,), askers)


def _of_copy(plan: TablePlan, copy: Input, masks: Masks) -> Clause:
    problem = f"differs from the truth in {plan.model.data.name}"
    hint = "Both models must be measured on the same rows with the same truth."
    return Clause(
        pl.col(agreement_key(copy)), (1,), (offence(plan, copy, among([masks.kept]), problem, hint),), {}
    )
