"""Looks for models that pass without deserving to: constant, or the baseline again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from modelgate.data.binding import Bound
from modelgate.data.dataset import Dataset
from modelgate.data.demand import Reading
from modelgate.gate.results import unmeasured
from modelgate.policy.model import Check
from modelgate.report.outcome import Outcome
from modelgate.summary.reducer import Plan, together
from modelgate.summary.sums import Extremes, count_rows
from modelgate.summary.terms import Term, apply
from modelgate.summary.view import Selection

CONSTANT = "constant_output"
OUTPUTS = ("decision", "score", "top_score", "prediction", "quantile", "lower", "upper")


def _terms(bound: Bound, role: str) -> list[Term]:
    own = [bound.terms[role]] if role in bound.terms else []
    return own + [inputs[role] for inputs in bound.classes.values() if role in inputs]


def unsliced(dataset: Dataset, reading: Reading) -> Selection:
    return dataset.selection(replace(reading, slicing=None))


def _varies(selection: Selection, terms: Iterable[Term]) -> Plan[bool]:
    extremes = yield [Extremes(selection, term) for term in terms]
    return any(lowest[0] < highest[0] for lowest, highest in extremes)


def constant_output(dataset: Dataset) -> Plan[Outcome | None]:
    """The failing check for an output that never varies while the truth does."""
    readings = dataset.demand.readings
    if dataset.demand.policy.allow_constant:
        return None
    truths = {t for r in readings.values() for role in ("label", "target") for t in _terms(r.model, role)}
    readers: dict[tuple[str, tuple[Term, ...]], list[Check]] = {}
    for check, reading in readings.items():
        for role in filter(check.rule.call.reads.__contains__, OUTPUTS):
            readers.setdefault((role, tuple(_terms(reading.model, role))), []).append(check)

    def is_constant(outputs: Sequence[Term], selections: Iterable[Selection]) -> Plan[bool]:
        varies = yield from together(_varies(s, own) for s in set(selections) for own in (outputs, truths))
        # With no truth to look at, a constant output is taken at its worst.
        return not any(varies[::2]) and (any(varies[1::2]) if truths else dataset.admitted.rows > 1)

    def finding(role: str, outputs: Sequence[Term], checks: list[Check]) -> Plan[Outcome | None]:
        read = [unsliced(dataset, readings[check]) for check in checks]
        # A filter on the truth hides it from the check, but not from the whole table.
        views = (
            [read] if any(not readings[c].scope.where for c in checks) else [read, [Selection(dataset.table)]]
        )
        if not outputs or not any((yield from together(is_constant(outputs, view) for view in views))):
            return None
        check = min(checks, key=lambda check: check.severity != "error")
        source = f" ({readings[check].model.decisions})" if role == "decision" else ""
        reason = f"the {role}{source} is the same on every row; if that is intended, set allow_constant: true"
        table = unmeasured(dataset.admitted.rows, reason, "fail").table()
        return Outcome("the model's output varies", CONSTANT, CONSTANT, table, severity=check.severity)

    found = yield from together(finding(*output, checks) for output, checks in readers.items())
    return min(filter(None, found), key=lambda outcome: outcome.severity != "error", default=None)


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
