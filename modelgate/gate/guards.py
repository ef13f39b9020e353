"""Looks for models that pass without deserving to: constant, naive, unchanged or misread."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from modelgate.data.binding import Bound
from modelgate.data.dataset import Dataset
from modelgate.data.demand import Reading
from modelgate.gate.measure import measure
from modelgate.gate.outcomes import conclude
from modelgate.gate.results import unmeasured
from modelgate.metrics import naive
from modelgate.metrics.definition import FINITE
from modelgate.policy.model import Check
from modelgate.report.outcome import Outcome
from modelgate.summary.reducer import Engine, Plan, together
from modelgate.summary.sums import Extremes, count_rows
from modelgate.summary.terms import Term, apply
from modelgate.summary.view import Selection

CONSTANT = "constant_output"
OUTPUTS = ("decision", "score", "top_score", "prediction", "quantile", "lower", "upper")


def _terms(bound: Bound, role: str) -> list[Term]:
    own = [bound.terms[role]] if role in bound.terms else []
    return own + [inputs[role] for inputs in bound.classes.values() if role in inputs]


def _unsliced(dataset: Dataset, reading: Reading) -> Selection:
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
        read = [_unsliced(dataset, readings[check]) for check in checks]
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
        count_rows(_unsliced(dataset, reading), apply(np.not_equal, own, other))
        for reading in dataset.demand.readings.values()
        if reading.baseline
        for role in (*OUTPUTS, "column", "where")
        for own, other in zip(_terms(reading.model, role), _terms(reading.baseline, role), strict=False)
    ]
    differing = yield needs
    return bool(needs) and not np.any(differing)


def naive_would_pass(dataset: Dataset, engine: Engine) -> str | None:
    """A constant model that meets every blocking check, if there is one, in words."""
    readings = dataset.demand.readings
    checks = [c for c in readings if c.severity == "error" and c.rule.call.reads.keys() & set(OUTPUTS)]
    labelled = [check for check in checks if readings[check].model.truths]
    if not labelled or any(
        c.rule.call.metric.naive is None and "decision" not in c.rule.call.reads for c in checks
    ):
        return None
    if any(check.rule.reference in ("baseline", "previous") for check in checks):
        return None
    # The first failure ends the search. A constant score's order costs no pass, and decisions little.
    checks.sort(key=lambda c: (c.rule.call.reads.get("score") != FINITE, "decision" not in c.rule.call.reads))
    source = max(labelled, key=lambda check: "decision" in check.rule.call.reads)
    view = replace(dataset.view(source), selection=_unsliced(dataset, readings[source]))
    is_regression = view.task == "regression"
    finder = naive.target_mean if is_regression else naive.constant_classifiers

    def meets(check: Check, constants: naive.Constants) -> bool:
        own = dataset.view(check)
        everywhere = {
            role: values.repeat(own.selection.slice_count, axis=0) for role, values in constants.items()
        }
        measured = engine.run(measure(check, dataset, naive.with_constants(own, everywhere)))
        return conclude(check, measured, dataset.now.date()).holds

    for constants in engine.run(finder(view, source.rule.call)):
        if all(meets(check, constants) for check in checks):
            if is_regression:
                return "always predicts the mean"
            if view.task == "binary" and "decision" in source.rule.call.reads:
                return f"always decides {'positive' if constants['decision'][0] else 'negative'}"
            return "always predicts the base rates"
    return None
