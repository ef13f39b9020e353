"""Looks for models that pass without deserving to: constant, or the baseline again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from modelgate.engine.reducer import Plan, both, together
from modelgate.engine.sums import Extremes, count_rows
from modelgate.engine.terms import Term, apply
from modelgate.engine.view import Selection
from modelgate.gate.results import unmeasured
from modelgate.metrics.ranking import is_all_ties
from modelgate.policy.model import Check
from modelgate.report.outcome import Outcome
from modelgate.table.binding import TRUTH_ROLES, Bound
from modelgate.table.dataset import Dataset
from modelgate.table.demand import Reading

CONSTANT = "constant_output"
OUTPUTS = ("decision", "score", "top_score", "prediction", "quantile", "lower", "upper")


def _terms(bound: Bound, role: str) -> list[Term]:
    own = [bound.terms[role]] if role in bound.terms else []
    return own + [inputs[role] for inputs in bound.classes.values() if role in inputs]


def unsliced(dataset: Dataset, reading: Reading) -> Selection:
    return dataset.selection(replace(reading, slicing=None))


def constant_output(dataset: Dataset) -> Plan[Outcome | None]:
    """The failing check for an output that never varies while the truth does."""
    if dataset.demand.policy.allow_constant:
        return None
    readers: dict[tuple[str, tuple[Term, ...]], list[Check]] = {}
    for check, reading in dataset.demand.readings.items():
        for role in filter(check.rule.call.reads.__contains__, OUTPUTS):
            if outputs := _terms(reading.model, role):
                readers.setdefault((role, tuple(outputs)), []).append(check)
    found = yield from together(_finding(dataset, *output, checks) for output, checks in readers.items())
    return min(filter(None, found), key=lambda outcome: outcome.severity != "error", default=None)


def _finding(
    dataset: Dataset, role: str, outputs: Sequence[Term], checks: list[Check]
) -> Plan[Outcome | None]:
    readings = dataset.demand.readings
    row_sets = [{unsliced(dataset, readings[check]) for check in checks}]
    if all(readings[check].scope.where for check in checks):
        # A filter on the truth hides it from the check, but not from the whole table.
        row_sets.append({Selection(dataset.table)})
    constant, tied = yield from both(
        together(_is_constant(dataset, outputs, rows) for rows in row_sets),
        is_all_ties(dataset.view(check) for check in checks if "query" in check.rule.call.reads),
    )
    if not any(constant) and not tied:
        return None
    check = min(checks, key=lambda check: check.severity != "error")
    source = f" ({readings[check].model.decisions})" if role == "decision" else ""
    where = "on every row" if any(constant) else "throughout each query, so only the items' names rank them"
    reason = f"the {role}{source} is the same {where}; if that is intended, set allow_constant: true"
    table = unmeasured(dataset.admitted.rows, reason, "fail").table()
    return Outcome("the model's output varies", CONSTANT, CONSTANT, table, severity=check.severity)


def _is_constant(dataset: Dataset, outputs: Sequence[Term], selections: set[Selection]) -> Plan[bool]:
    readings = dataset.demand.readings.values()
    truths = {term for reading in readings for role in TRUTH_ROLES for term in _terms(reading.model, role)}
    outputs_vary, truths_vary = yield from both(_vary(outputs, selections), _vary(truths, selections))
    # With no truth to look at, a constant output is taken at its worst.
    return not outputs_vary and (truths_vary if truths else dataset.admitted.rows > 1)


def _vary(terms: Iterable[Term], selections: set[Selection]) -> Plan[bool]:
    extremes = yield [Extremes(selection, term) for term in terms for selection in selections]
    return any(lowest[0] < highest[0] for lowest, highest in extremes)


def same_as_baseline(dataset: Dataset) -> Plan[bool]:
    needs = [
        count_rows(unsliced(dataset, reading), apply(np.not_equal, own, other))
        for reading in dataset.demand.readings.values()
        if reading.baseline
        for role in (*OUTPUTS, "column", "where")
        for own, other in zip(_terms(reading.model, role), _terms(reading.baseline, role), strict=False)
    ]
    differing = yield needs
    return bool(needs) and not np.any(differing)
