"""Measuring a model without judging it: the work behind `evaluate` and `init`."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import polars as pl

from modelgate.api.candidates import outside_domain
from modelgate.api.measuring import check_of
from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Engine, Plan, ask
from modelgate.errors import BadData, DataError
from modelgate.gate.run import judge_all
from modelgate.metrics.definition import Call
from modelgate.policy.load import load_calls
from modelgate.policy.model import Check, Policy
from modelgate.readers.open import describe
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.table.dataset import Dataset
from modelgate.table.inputs import Input
from modelgate.table.load import load
from modelgate.table.spelling import as_class, binary_class
from modelgate.table.tables import Given, open_tables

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
    dataset, left_out = _admit(policy, given, now, [*checks, *swept.values()], checks if optional else ())
    kept = [check for check in checks if check in dataset.demand.readings]
    blank = Report(now, policy.task, describe(given.data), policy.path)
    # Zero denominators and overflow give NaN or infinity, which end as an undefined value.
    with np.errstate(all="ignore"):
        matrix_plan = _confusion(dataset, kept if confusion else ())
        facts, outcomes, matrix = judge_all(blank, dataset, given, Engine(), matrix_plan)
    by_threshold = {at: {name: outcomes[swept[at, name]] for name in SWEPT} for at, _ in swept}
    return Assessment(facts, {c.rule.call: outcomes[c] for c in kept}, left_out, matrix, by_threshold)


def _admit(
    policy: Policy, given: Given, now: datetime, checks: Sequence[Check], optional: Collection[Check]
) -> tuple[Dataset, dict[Call, DataError]]:
    tables = open_tables(policy, checks, given)
    try:
        return load(tables, now), {}
    except BadData as bad:
        broken = {c: outside_domain(tables.demand.readings[c].model, bad.errors) for c in optional}
        left_out = {check.rule.call: errors[0] for check, errors in broken.items() if errors}
        kept = [check for check in checks if not broken.get(check)]
        if not left_out or not kept:
            raise
    dataset, later = _admit(policy, given, now, kept, [check for check in optional if check in kept])
    return dataset, left_out | later


def _confusion(dataset: Dataset, checks: Sequence[Check]) -> Plan[Confusion | None]:
    """Over the whole table, for the first of the checks that compares decisions with labels."""
    readings = dataset.demand.readings
    check = next((c for c in checks if readings[c].model.terms.keys() >= {"label", "decision"}), None)
    if check is None or check.rule.call["threshold"] is not None or len(dataset.classes) > MOST_CLASSES:
        return None
    reading = replace(readings[check], slicing=None)
    classes = dataset.classes or _two_classes(dataset)
    keys = reading.model.terms["label"], reading.model.terms["decision"]
    tally = yield from ask(Counts(dataset.selection(reading), keys, (len(classes),) * 2))
    return Confusion(classes, tally.dense(tally.weight)[0].tolist())


def _two_classes(dataset: Dataset) -> list[str]:
    """The negative class and the positive, as the table spells them."""
    positive = dataset.demand.policy.positive
    if positive is None:
        return ["0", "1"]
    found = dataset.admitted.distinct.items()
    names = pl.concat(
        as_class(values.to_series()).alias("")
        for read, values in found
        if isinstance(read, Input) and read.kind == "class"
    )
    others = names.filter(binary_class(names) != binary_class(pl.Series([positive]))[0])
    return [others[0] if len(others) else f"not {positive}", positive]
