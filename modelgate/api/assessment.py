"""Measuring a model without judging it: the work behind `evaluate` and `init`."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from modelgate.api.measuring import check_of
from modelgate.contract.validate import BrokenContract, validate
from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Engine, Plan, ask
from modelgate.errors import DataError
from modelgate.gate.run import blank_report, judge_all
from modelgate.metrics.definition import Call
from modelgate.policy.load import load_calls
from modelgate.policy.model import Check, Policy
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.table.given import Given
from modelgate.table.plan import make_plan
from modelgate.table.table import CheckRows, Table

THRESHOLDS = [step / 10 for step in range(11)]
SWEPT = ("tp", "fp", "fn", "tn", "precision", "recall", "specificity", "fpr", "accuracy", "f1")
# Of a confusion matrix, which has a cell for each pair.
MOST_CLASSES = 100


@dataclass(frozen=True)
class Confusion:
    classes: Sequence[str]
    # The weight of the rows, by actual class and then by predicted class.
    counts: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Assessment:
    # The rows, decisions and notes of the run. It has no outcomes.
    facts: Report
    outcomes: Mapping[Call, Outcome]
    left_out: Mapping[Call, DataError]
    confusion: Confusion | None = None
    # By threshold, then by metric.
    sweep: Mapping[float, Mapping[str, Outcome]] = field(default_factory=dict)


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
    swept = {
        (threshold, call.metric.name): check_of(call)
        for threshold in (THRESHOLDS if sweep else ())
        for call in load_calls((f"{name}(threshold={threshold})" for name in SWEPT), policy.task)[1]
    }
    table, left_out = _validated(policy, given, now, [*checks, *swept.values()], checks if optional else ())
    kept = [check for check in checks if check in table.checks]
    # Zero denominators and overflow give NaN or infinity, which end as an undefined value.
    with np.errstate(all="ignore"):
        matrix_plan = _confusion([table.checks[check] for check in kept if confusion])
        facts, outcomes, matrix = judge_all(blank_report(policy, given, now), table, Engine(), matrix_plan)
    by_threshold = {at: {name: outcomes[swept[at, name]] for name in SWEPT} for at, _ in swept}
    return Assessment(facts, {c.rule.call: outcomes[c] for c in kept}, left_out, matrix, by_threshold)


def _validated(
    policy: Policy, given: Given, now: datetime, checks: Sequence[Check], optional: Collection[Check]
) -> tuple[Table, dict[Call, DataError]]:
    try:
        with np.errstate(all="ignore"):
            return validate(make_plan(policy, checks, given, now)), {}
    except BrokenContract as broken:
        left_out = {check: error for check, error in broken.unmet.items() if check in optional}
        kept = [check for check in checks if check not in left_out]
        if not left_out or not kept:
            raise
    table, later = _validated(policy, given, now, kept, optional)
    return table, {check.rule.call: error for check, error in left_out.items()} | later


def _confusion(candidates: Sequence[CheckRows]) -> Plan[Confusion | None]:
    """Over the whole table, for the first of the checks that compares decisions with labels."""
    rows = next((each for each in candidates if each.model.inputs.keys() >= {"label", "decision"}), None)
    if rows is None or rows.reading.model.call["threshold"] is not None or len(rows.classes) > MOST_CLASSES:
        return None
    classes, keys = rows.classes or ["0", "1"], (rows.model["label"], rows.model["decision"])
    tally = yield from ask(Counts(rows.unsliced, keys, (len(classes),) * 2))
    return Confusion(classes, tally.dense(tally.weight)[0].tolist())
