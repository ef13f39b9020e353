"""Measures a model without judging it, for `evaluate` and `init`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from modelgate.contract.validate import BrokenContract, validate
from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Engine, Plan, ask
from modelgate.errors import DataError, Location, PolicyError
from modelgate.gate.outcomes import Setting, conclude
from modelgate.gate.patterns import expand, measurable
from modelgate.gate.reference import ReferenceModel, needs_model
from modelgate.gate.run import blank_report, measure_all
from modelgate.metrics import registry
from modelgate.metrics.definition import Call
from modelgate.policy.consistency import check_faults
from modelgate.policy.load import load_calls
from modelgate.policy.model import Check, Policy, Reference, Rule, SliceKey
from modelgate.policy.rules import has_pattern
from modelgate.report.charts import Confusion
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.table.binding import Binding
from modelgate.table.given import Given
from modelgate.table.planner import make_plan, open_model
from modelgate.table.roles import Model
from modelgate.table.table import CheckRows, Table
from modelgate.tasks.base import Task

THRESHOLDS = [step / 10 for step in range(11)]
SWEPT = ("tp", "fp", "fn", "tn", "precision", "recall", "specificity", "fpr", "accuracy", "f1")
# A confusion matrix has a cell for each pair of classes, so none is made for more than this.
MOST_CLASSES = 100


@dataclass(frozen=True)
class Assessment:
    # The rows, decisions and notes of the run. It has no outcomes.
    facts: Report
    outcomes: Mapping[Call, Outcome]
    # The metrics that cannot take this data, each with the reason.
    left_out: Mapping[Call, DataError]
    confusion: Confusion | None = None
    # By threshold, then by metric.
    sweep: Mapping[float, Mapping[str, Outcome]] = field(default_factory=dict)


def check_without_bar(call: Call, by: tuple[SliceKey, ...] = (), reference: Reference | None = None) -> Check:
    """A check that is there only to be measured. Its bar means nothing."""
    return Check(Rule(str(call), call, ">=", 0, reference=reference), Location("-m"), by=by)


def allowed_calls(model: Model) -> list[Call]:
    """The metrics that need no argument and no absent column.

    If none of them compares an output with the truth, all are returned: the run then names what is absent.
    """
    policy, task = model.policy, model.policy.task
    # A mapped column that is absent is a mistake to report, and no reason to leave a metric out.
    known = {*model.available, *model.truth_available, *policy.columns.names()}
    bindings = {}
    for call in _plain_calls(task):
        if not any(check_faults(policy, check := check_without_bar(call))):
            with suppress(PolicyError):
                bindings[call] = Binding(model, check)
    allowed = [call for call, own in bindings.items() if all(read.name in known for read in own.required)]
    for calls in (allowed, list(bindings)):
        if any(task.truths_read(call) and task.outputs_read(call) for call in calls):
            return calls
    raise PolicyError(f"The task {task} needs columns for the truth and the model's output. Map them.")


def _plain_calls(task: Task) -> Iterator[Call]:
    """The task's metrics that need no argument."""
    for metric in registry.all_metrics():
        # Over many classes, a metric with no overall meaning is shown as its macro average.
        for text in (metric.name, f"{metric.name}(average=macro)") if metric.fits(task.name) else ():
            with suppress(PolicyError):
                (call,) = load_calls([text], task)
                if metric.name not in ("staleness", "count"):
                    yield call
                break


def assess(
    policy: Policy,
    given: Given,
    now: datetime,
    checks: Sequence[Check],
    *,
    optional: bool,
    confusion: bool = False,
    sweep: bool = False,
) -> Assessment:
    """Checks that are `optional` are left out if the data breaks their domain. Raises BadData."""
    if any(has_pattern(check.rule) for check in checks):
        checks = measurable(checks, expand(checks, open_model(policy, given)[0], None))
    swept = {
        (threshold, call.metric.name): check_without_bar(call)
        for threshold in (THRESHOLDS if sweep else ())
        for call in load_calls((f"{name}(threshold={threshold})" for name in SWEPT), policy.task)
    }
    table, left_out = _validated(policy, given, now, [*checks, *swept.values()], checks if optional else ())
    kept = [check for check in checks if check in table.checks]
    # Zero denominators and overflow give NaN or infinity, which end as an undefined value.
    with np.errstate(all="ignore"):
        matrix_plan = _confusion([table.checks[check] for check in kept if confusion])
        facts, measured, matrix = measure_all(blank_report(policy, given, now), table, Engine(), matrix_plan)
        outcomes = {check: conclude(check, own, Setting(now.date())) for check, own in measured.items()}
    by_threshold = {at: {name: outcomes[swept[at, name]] for name in SWEPT} for at, _ in swept}
    return Assessment(facts, {c.rule.call: outcomes[c] for c in kept}, left_out, matrix, by_threshold)


def _validated(
    policy: Policy, given: Given, now: datetime, checks: Sequence[Check], optional: Collection[Check]
) -> tuple[Table, dict[Call, DataError]]:
    """The table, and the optional metrics that had to be left out for it to meet the contract."""
    policy = replace(policy, checks=tuple(checks))
    try:
        with np.errstate(all="ignore"):
            reference = None
            if given.drift_from is not None:
                reference = given.open(given.drift_from, policy)
            drifts = any("reference" in check.rule.call.reads for check in checks)
            table = validate(make_plan(policy, checks, given, now), reference if drifts else None)
            if reference and any(map(needs_model, checks)):
                table = ReferenceModel(table, reference, now).calibrating(table)
            return table, {}
    except BrokenContract as broken:
        left_out = {check: error for check, error in broken.unmet.items() if check in optional}
        kept = [check for check in checks if check not in left_out]
        if not left_out or not kept:
            raise
    table, later = _validated(policy, given, now, kept, optional)
    return table, {check.rule.call: error for check, error in left_out.items()} | later


def _confusion(candidates: Sequence[CheckRows]) -> Plan[Confusion | None]:
    """The whole table's confusion matrix, from the first check that compares decisions with labels."""
    rows = next((each for each in candidates if each.model.inputs.keys() >= {"label", "decision"}), None)
    if rows is None or rows.reading.model.call["threshold"] is not None or len(rows.classes) > MOST_CLASSES:
        return None
    classes, keys = rows.classes or ["0", "1"], (rows.model["label"], rows.model["decision"])
    tally = yield from ask(Counts(rows.unsliced, keys, (len(classes),) * 2))
    return Confusion(tuple(classes), tally.dense(tally.weight)[0].tolist())
