"""One run of the gate, from a policy and its tables to a Report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from modelgate.engine.memory import within_memory
from modelgate.engine.reducer import Engine, Plan, both, together
from modelgate.errors import BadData, PolicyError, Problem
from modelgate.gate import guards, naive_model
from modelgate.gate.measure import measure, notes_on
from modelgate.gate.naming import outcome_of
from modelgate.gate.outcomes import Previous, conclude
from modelgate.gate.results import unmeasured
from modelgate.gate.score_sums import refuse_short_sums
from modelgate.gate.top_score import refuse_top_score, suspect_score
from modelgate.policy.model import Check, Policy
from modelgate.readers.open import describe, same_source
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.table.dataset import Dataset
from modelgate.table.load import load
from modelgate.table.tables import Given, open_tables, released

if TYPE_CHECKING:
    from modelgate.report.charts import Charts

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    report: Report
    # The local files that were read.
    files: Sequence[Path] = ()


def run(
    policy: Policy, given: Given, now: datetime, *, first_run: bool = False, previous: Previous | None = None
) -> Run:
    skipped = [c for c in policy.checks if first_run and c.rule.reference in ("baseline", "previous")]
    # With a history, a skipped `previous` rule is measured all the same: the next run needs its value.
    unread = [c for c in skipped if c.rule.reference == "baseline" or previous is None]
    checks = list(dict.fromkeys(check for check in policy.checks if check not in unread))
    if problems := list(_problems(policy, checks, skipped, given, previous)):
        raise PolicyError(*problems)
    report = Report(now, policy.task, describe(given.data), policy.path)
    files: Sequence[Path] = ()
    try:
        # Zero denominators and overflow give NaN or infinity, which end as an undefined check.
        with np.errstate(all="ignore"), within_memory(), released(given) as given:
            tables = open_tables(policy, checks, given)
            files = tables.files
            return Run(_gate(report, load(tables, now), given, previous), files)
    except BadData as bad:
        errors = (error if error.source else replace(error, source=report.data) for error in bad.errors)
        return Run(replace(report, data_errors=tuple(errors)), files)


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
    report: Report,
    dataset: Dataset,
    given: Given,
    engine: Engine,
    beside: Plan[T],
    previous: Previous | None = None,
) -> tuple[Report, dict[Check, Outcome], T]:
    """The report with the table's facts, each check's outcome, and what shared the passes `beside` them."""
    readings = dataset.demand.readings
    plans = together(measure(check, dataset) for check in readings)
    slips = both(suspect_score(dataset), refuse_short_sums(dataset))
    measured, ((suspect, _), found) = engine.run(both(plans, both(slips, beside)))
    if suspect:
        refuse_top_score(dataset, suspect, given)
    today = dataset.now.date()
    outcomes = {c: conclude(c, own, today, previous) for c, own in zip(readings, measured, strict=True)}

    counts = dataset.admitted.counts
    notes = [
        *dataset.notes,
        *(note for pair in zip(readings, measured, strict=True) for note in notes_on(*pair)),
    ]
    if counts["weightless"] and not all(reading.is_grouped for reading in readings.values()):
        notes.append(f"rows with a weight of 0 count for nothing: {counts['weightless']:,}")
    decisions = (r.model.decisions for c, r in readings.items() if c.rule.call["threshold"] is None)
    facts = replace(
        report,
        rows=dataset.admitted.rows,
        filtered=counts["filtered"],
        missing=counts["missing"],
        pending=counts["pending"],
        decisions=next(filter(None, decisions), None),
        notes=tuple(dict.fromkeys(notes)),
    )
    return facts, outcomes, found


def _gate(report: Report, dataset: Dataset, given: Given, previous: Previous | None) -> Report:
    policy, engine = dataset.demand.policy, Engine()
    guarding = both(guards.constant_output(dataset), guards.same_as_baseline(dataset))
    beside = both(guarding, naive_model.candidates(dataset))
    report, judged, ((constant, unchanged), naive) = judge_all(
        report, dataset, given, engine, beside, previous
    )
    outcomes = [judged.get(check) or _first_run(check, dataset) for check in policy.checks]
    report = replace(report, outcomes=(*outcomes, *filter(None, [constant])), draw=lambda: _draw(dataset))

    notes = [*report.notes, *_expired_waivers(policy.checks, dataset.now.date()), *_unused(policy, given)]
    if unchanged:
        notes.append("the baseline's predictions are identical to the model's")
    if report.passed and not constant and (model := naive_model.that_passes(dataset, engine, naive)):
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


def _draw(dataset: Dataset) -> Charts:
    from modelgate.gate.charts import dataset_charts

    return dataset_charts(dataset)


def _first_run(check: Check, dataset: Dataset) -> Outcome:
    reason = f"a first run was asked for, so no {check.rule.reference} value is read"
    return outcome_of(check, unmeasured(dataset.admitted.rows, reason, "skipped").table())
