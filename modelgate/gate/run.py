"""One run of the gate, from a policy and its tables to a Report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import TypeVar

import numpy as np

from modelgate.contract.validate import validate
from modelgate.engine.memory import within_memory
from modelgate.engine.reducer import Engine, Plan, both, together
from modelgate.errors import BadData, PolicyError, Problem
from modelgate.gate import guards, naive_model
from modelgate.gate.measure import measure, notes_on
from modelgate.gate.naming import outcome_of
from modelgate.gate.outcomes import Previous, conclude
from modelgate.gate.results import unmeasured
from modelgate.policy.model import Check, Policy
from modelgate.policy.resolved import resolved
from modelgate.readers.open import describe, same_source
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.table.given import Given, released
from modelgate.table.planner import make_plan
from modelgate.table.table import Table

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    report: Report
    # The local files that were read.
    files: Sequence[Path] = ()
    # What the charts can be drawn from, if the data was valid.
    table: Table | None = None


def run(
    policy: Policy, given: Given, now: datetime, *, first_run: bool = False, previous: Previous | None = None
) -> Run:
    skipped = [c for c in policy.checks if first_run and c.rule.reference in ("baseline", "previous")]
    # With a history, a skipped `previous` rule is measured all the same: the next run needs its value.
    unread = [c for c in skipped if c.rule.reference == "baseline" or previous is None]
    checks = list(dict.fromkeys(check for check in policy.checks if check not in unread))
    if problems := list(_problems(policy, checks, skipped, given, previous)):
        raise PolicyError(*problems)
    report = blank_report(policy, given, now)
    files: list[Path] = []
    try:
        # Zero denominators and overflow give NaN or infinity, which end as an undefined check.
        with np.errstate(all="ignore"), within_memory(), released(given) as given:
            plan = make_plan(policy, checks, given, now)
            drifts = any("reference" in check.rule.call.reads for check in checks)
            reference = given.open(given.drift_from, policy) if drifts else None
            files = [*plan.files, *(reference.files if reference else ())]
            table = validate(plan, reference)
            return Run(_gate(report, table, given, previous), files, table)
    except BadData as bad:
        return Run(invalid(report, bad), files)


def blank_report(policy: Policy, given: Given, now: datetime) -> Report:
    return Report(now, policy.task.name, describe(given.data), policy.path, resolved_policy=resolved(policy))


def invalid(report: Report, bad: BadData) -> Report:
    errors = (error if error.source else replace(error, source=report.data) for error in bad.errors)
    return replace(report, data_errors=tuple(errors))


def _problems(
    policy: Policy, checks: Sequence[Check], skipped: Sequence[Check], given: Given, previous: Previous | None
) -> Iterator[Problem]:
    if given.data is None:
        yield Problem("There is no data. Name a file, or give the policy a `data:` key.")
    elif (
        given.baseline is not None
        and same_source(given.data, given.baseline)
        and not (policy.baseline and policy.baseline.where)
    ):
        yield Problem("The baseline is the data itself. Give the other model's predictions.")
    if given.drift_from is not None and same_source(given.data, given.drift_from):
        yield Problem("--drift-from is the data itself, which cannot drift. Give the earlier table.")
    if skipped and not any(check.severity == "error" and check not in skipped for check in checks):
        yield Problem(
            "--first-run skips every blocking check. Add one with a bar of its own, such as auc >= 0.75."
        )
    for check in checks:
        text = check.rule.text
        if check.rule.reference == "baseline" and given.baseline is None and policy.baseline is None:
            how = "Give --baseline FILE or the policy's `baseline:`; for a first release, --first-run."
            yield Problem(f"{text} has no baseline. {how}", check.location)
        if check.rule.reference == "previous" and previous is None:
            yield Problem(
                f"{text} needs earlier runs. Give --history DIR; the first time, --first-run too.",
                check.location,
            )
        if "reference" in check.rule.call.reads and given.drift_from is None:
            yield Problem(f"{text} needs a table to compare with. Give --drift-from FILE.", check.location)


def judge_all(
    report: Report, table: Table, engine: Engine, beside: Plan[T], previous: Previous | None = None
) -> tuple[Report, dict[Check, Outcome], T]:
    """The report with the table's facts, each check's outcome, and what shared the passes `beside` them."""
    plans = together(measure(rows, table.policy.max_missing) for rows in table.checks.values())
    results, found = engine.run(both(plans, beside))
    measured = dict(zip(table.checks, results, strict=True))
    outcomes = {check: conclude(check, own, report.time.date(), previous) for check, own in measured.items()}
    notes = [*table.notes, *(note for check, own in measured.items() for note in notes_on(check, own))]
    decisions = (
        r.reading.model.decisions for c, r in table.checks.items() if c.rule.call["threshold"] is None
    )
    facts = replace(
        report,
        **table.counts._asdict(),
        decisions=next(filter(None, decisions), None),
        notes=tuple(dict.fromkeys(notes)),
    )
    return facts, outcomes, found


def _gate(report: Report, table: Table, given: Given, previous: Previous | None) -> Report:
    policy, engine, today = table.policy, Engine(), report.time.date()
    beside = both(
        both(guards.constant_output(table), guards.same_as_baseline(table)), naive_model.candidates(table)
    )
    report, judged, ((constant, unchanged), naive) = judge_all(report, table, engine, beside, previous)
    outcomes = [judged.get(check) or _first_run(check, report.rows) for check in policy.checks]
    report = replace(report, outcomes=(*outcomes, *filter(None, [constant])))

    notes = [*report.notes, *_expired_waivers(policy.checks, today), *_unused(policy, given)]
    if unchanged:
        notes.append("the baseline's predictions are identical to the model's")
    if report.passed and not constant and (model := naive_model.that_passes(table, engine, naive, today)):
        notes.append(f"a naive model that {model} would meet these rules too")
    return replace(report, notes=tuple(dict.fromkeys(notes)))


def _unused(policy: Policy, given: Given) -> Iterator[str]:
    rules = [check.rule for check in policy.checks]
    if given.baseline is not None and not any(rule.reference == "baseline" for rule in rules):
        yield "no rule compares with the baseline, so it was not read"
    if given.drift_from is not None and not any("reference" in rule.call.reads for rule in rules):
        yield "no rule measures drift, so the table to drift from was not read"


def _expired_waivers(checks: Sequence[Check], today: date) -> Iterator[str]:
    for check in checks:
        for waiver in check.waivers:
            if waiver.until < today:
                yield f"the waiver of {check.rule.text} expired on {waiver.until}"


def _first_run(check: Check, rows: int) -> Outcome:
    reason = f"a first run was asked for, so no {check.rule.reference} value is read"
    return outcome_of(check, unmeasured(rows, reason, "skipped").table())
