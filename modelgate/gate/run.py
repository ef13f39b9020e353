"""One run of the gate, from a policy and its tables to a Report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path
from typing import TypeVar

import numpy as np

from modelgate.contract.validate import validate
from modelgate.engine.memory import within_memory
from modelgate.engine.reducer import Engine, Plan, both, together
from modelgate.errors import BadData, PolicyError, Problem
from modelgate.gate import guards, naive_model
from modelgate.gate.changes import baseline_notes
from modelgate.gate.cluster_pairs import with_partners
from modelgate.gate.measure import measure, notes_on
from modelgate.gate.measured import Measured
from modelgate.gate.naming import outcome_of
from modelgate.gate.outcomes import Previous, Setting, conclude
from modelgate.gate.patterns import Expansion, expand, measurable
from modelgate.gate.periods import ByPeriod
from modelgate.gate.reference import ReferenceModel, needs_model
from modelgate.gate.results import unmeasured
from modelgate.gate.watch import AlarmBudget
from modelgate.policy.model import Check, Policy
from modelgate.policy.resolved import resolved
from modelgate.policy.rules import has_pattern, reads_baseline, reads_reference
from modelgate.readers.open import describe, is_at_hand, same_source
from modelgate.readers.source import Source
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.table.given import Given, released
from modelgate.table.inputs import ALL_ROW_NUMBERS
from modelgate.table.plan import TablePlan
from modelgate.table.planner import open_model, plan_opened
from modelgate.table.roles import Model
from modelgate.table.table import Table

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    report: Report
    # The local files that were read.
    files: Sequence[Path] = ()
    # What the charts can be drawn from, if the data was valid.
    table: Table | None = None
    # With the table, these lead from a result back to its rows.
    plan: TablePlan | None = None
    expansions: Mapping[Check, Expansion] = field(default_factory=dict)


def run(
    policy: Policy, given: Given, now: datetime, *, first_run: bool = False, previous: Previous | None = None
) -> Run:
    skipped, unread = _first_run_skips(policy, given, previous) if first_run else ([], [])
    checks = list(dict.fromkeys(check for check in policy.checks if check not in unread))
    if problems := list(_problems(policy, checks, skipped, given, previous)):
        raise PolicyError(*problems)
    report = replace(blank_report(policy, given, now), inputs=_inputs(given, checks))
    files: list[Path] = []
    try:
        # Zero denominators and overflow give NaN or infinity, which end as an undefined check.
        with np.errstate(all="ignore"), within_memory(), released(given) as given:
            model, data, labels = open_model(policy, given)
            reference = _open_reference(given, checks, model)
            expansions = expand(checks, model, reference)
            expanded = measurable(checks, expansions)
            plan = plan_opened(model, expanded, given, now, data, labels)
            files = [*plan.files, *(reference.files if reference else ())]
            drifts = any("reference" in check.rule.call.reads for check in expanded)
            table = validate(plan, reference if drifts else None, ALL_ROW_NUMBERS if given.numbered else ())
            if policy.match == "cluster" and any(reads_baseline(check.rule) for check in expanded):
                other = None if given.baseline is None else given.open(given.baseline, policy)
                files += other.files if other else ()
                table = with_partners(table, model, other, labels, now)
            reference_model = None
            if reference and any(map(needs_model, expanded)):
                reference_model = ReferenceModel(table, reference, now)
                table = reference_model.calibrating(table)
            report = _gate(report, table, given, previous, expansions, reference_model)
            return Run(report, files, table, plan, expansions)
    except BadData as bad:
        return Run(invalid(report, bad), files)


def _first_run_skips(
    policy: Policy, given: Given, previous: Previous | None
) -> tuple[list[Check], list[Check]]:
    """The checks that are not judged, and those of them that are not measured either."""
    # A first run may be asked for only to restart `previous`, so a baseline that is at hand still counts.
    unread = [] if is_at_hand(given.baseline) else [c for c in policy.checks if reads_baseline(c.rule)]
    skipped = [*unread, *(check for check in policy.checks if check.rule.reference == "previous")]
    # With a history, a `previous` rule is measured all the same: the next run needs its value.
    return skipped, unread if previous else skipped


def _inputs(given: Given, checks: Sequence[Check]) -> dict[str, str]:
    tables = {"data": given.data, "labels": given.labels}
    if any(reads_baseline(check.rule) for check in checks):
        tables["baseline"] = given.baseline
    if any(reads_reference(check.rule) for check in checks):
        tables["drift_from"] = given.drift_from
    return {name: describe(table) for name, table in tables.items() if table is not None}


def _open_reference(given: Given, checks: Sequence[Check], model: Model) -> Source | None:
    if not any(reads_reference(check.rule) for check in checks):
        return None
    # Headers are matched to the names that are expected, and a pattern expects the data's.
    matched = model.source.columns if any(has_pattern(check.rule) for check in checks) else ()
    return given.open(given.drift_from, model.policy, matched)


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
        if reads_baseline(check.rule) and given.baseline is None and policy.baseline is None:
            how = "Give --baseline FILE or the policy's `baseline:`; for a first release, --first-run."
            yield Problem(f"{text} has no baseline. {how}", check.location)
        if check.rule.reference == "previous" and previous is None:
            yield Problem(
                f"{text} needs earlier runs. Give --history DIR; the first time, --first-run too.",
                check.location,
            )
        if reads_reference(check.rule) and given.drift_from is None:
            yield Problem(
                f"{text} needs a table to compare with. Give --drift-from FILE or `drift_from:`.",
                check.location,
            )


def measure_all(
    report: Report, table: Table, engine: Engine, beside: Plan[T]
) -> tuple[Report, dict[Check, Measured], T]:
    """Gives the report with the table's facts, each check's values, and the result of the plan `beside`.

    That plan shares the checks' passes over the rows.
    """
    policy, by_period = table.policy, ByPeriod(table.policy)
    plans = together(
        measure(rows, policy.max_missing, by_period if check.watch else None)
        for check, rows in table.checks.items()
    )
    results, found = engine.run(both(plans, beside))
    measured = dict(zip(table.checks, results, strict=True))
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
    return facts, measured, found


def _gate(
    report: Report,
    table: Table,
    given: Given,
    previous: Previous | None,
    expansions: Mapping[Check, Expansion],
    reference_model: ReferenceModel | None,
) -> Report:
    policy, engine, today = table.policy, Engine(), report.time.date()
    beside = both(both(guards.constant_output(table), baseline_notes(table)), naive_model.candidates(table))
    report, measured, ((constant, changes), naive) = measure_all(report, table, engine, beside)
    if reference_model:
        measured = {check: reference_model.beside(check, own) for check, own in measured.items()}
    setting = Setting(today, previous, AlarmBudget.of(policy.false_alarms, measured))

    def outcome(check: Check) -> Outcome:
        if check in expansions:
            return expansions[check].conclude(measured, setting, report.rows)
        return (
            conclude(check, measured[check], setting) if check in measured else _first_run(check, report.rows)
        )

    report = replace(report, outcomes=(*map(outcome, policy.checks), *filter(None, [constant])))

    notes = [*report.notes, *_expired_waivers(policy.checks, today), *_unused(policy, given)]
    notes += [note for expansion in expansions.values() for note in expansion.notes(table)]
    notes += reference_model.notes(measured) if reference_model else []
    notes += changes
    if report.passed and not constant and (model := naive_model.that_passes(table, engine, naive, today)):
        notes.append(f"a naive model that {model} would meet these rules too")
    return replace(report, notes=tuple(dict.fromkeys(notes)))


def _unused(policy: Policy, given: Given) -> Iterator[str]:
    rules = [check.rule for check in policy.checks]
    if given.baseline is not None and not any(map(reads_baseline, rules)):
        yield "no rule compares with the baseline, so it was not read"
    if given.drift_from is not None and not any(map(reads_reference, rules)):
        yield "no rule measures drift, so the table to drift from was not read"


def _expired_waivers(checks: Sequence[Check], today: date) -> Iterator[str]:
    for check in checks:
        for waiver in check.waivers:
            if waiver.until < today:
                yield f"the waiver of {check.rule.text} expired on {waiver.until}"


def _first_run(check: Check, rows: int) -> Outcome:
    reason = f"a first run was asked for, so no {check.rule.reference or 'baseline'} value is read"
    return outcome_of(check, unmeasured(rows, reason, "skipped").table())
