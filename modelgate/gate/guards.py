"""Looks for models that pass without deserving to: constant, or the baseline again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from modelgate.engine.reducer import Plan, both, together
from modelgate.engine.sums import Extremes, count_rows
from modelgate.engine.terms import Term, apply
from modelgate.engine.view import Selection
from modelgate.gate.results import unmeasured
from modelgate.policy.sql import columns_read, with_sources
from modelgate.report.outcome import Outcome
from modelgate.table.binding import Binding
from modelgate.table.table import CheckRows, Table

CONSTANT = "constant_output"


def constant_output(table: Table) -> Plan[Outcome | None]:
    """The failing check for an output that never varies while the truth does.

    Each check is looked at alone, so that adding one never excuses another.
    """
    if table.policy.allow_constant:
        return None
    reasons = yield from together(_why_constant(table, rows) for rows in table.checks.values())
    found = [(check.severity, reason) for check, reason in zip(table.checks, reasons, strict=True) if reason]
    if not found:
        return None
    severity, reason = min(found, key=lambda each: each[0] != "error")
    results = unmeasured(
        table.counts.rows, f"{reason}; if that is intended, set allow_constant: true", "fail"
    )
    return Outcome("the model's output varies", CONSTANT, CONSTANT, results.table(), severity=severity)


def _why_constant(table: Table, rows: CheckRows) -> Plan[str | None]:
    task, binding = table.policy.task, rows.reading.model
    truths = [term for name in task.truths_read(binding.call) for term in _terms(binding, name)]
    # A filter on the truth hides it from the check's own rows, and a filter on an output makes it constant.
    selections = {rows.unfiltered, *([rows.unsliced] if truths and not _filters_on_output(binding) else [])}
    names = [name for name in task.outputs_read(binding.call) if _terms(binding, name)]
    cases = [(name, selection) for name in names for selection in selections]
    if binding.call.metric.compares and (baseline := rows.reading.baseline):
        # A copy is meant to be constant where its original is.
        truths = [term for name in names for term in _terms(baseline, name)]
    constant, reason = yield from both(
        together(_is_constant(_terms(binding, name), truths, selection) for name, selection in cases),
        task.uninformative(rows.model, binding.call),
    )
    for (name, selection), is_constant in zip(cases, constant, strict=True):
        if is_constant:
            source = f" ({binding.decisions})" if name == "decision" else ""
            where = "" if selection == rows.unfiltered else f" that {binding.check.rule.text} reads"
            return f"the {name}{source} is the same on every row{where}"
    return reason


def _terms(binding: Binding, name: str) -> list[Term]:
    own = [binding.terms[name]] if name in binding.terms else []
    return own + [terms[name] for terms in binding.classes.values() if name in terms]


def _filters_on_output(binding: Binding) -> bool:
    model, derive = binding.model, binding.model.policy.derive
    filtered_on = with_sources(columns_read(binding.check.where), derive) if binding.check.where else set()
    return not filtered_on.isdisjoint(with_sources(model.names(model.policy.task.outputs), derive))


def _is_constant(outputs: Sequence[Term], truths: Sequence[Term], selection: Selection) -> Plan[bool]:
    outputs_vary, truths_vary = yield from both(_vary(outputs, selection), _vary(truths, selection))
    if outputs_vary or truths:
        return not outputs_vary and truths_vary
    # With no truth to look at, any constant output of more than one row counts.
    (rows,) = yield [count_rows(selection)]
    return bool(rows[0] > 1)


def _vary(terms: Iterable[Term], selection: Selection) -> Plan[bool]:
    extremes = yield [Extremes(selection, term) for term in terms]
    return any(lowest[0] < highest[0] for lowest, highest in extremes)


def same_as_baseline(table: Table) -> Plan[bool]:
    """Whether the two models give the same outputs, which usually means that the wrong file was given."""
    # A policy that limits how much may change, as for an export, hopes for identical outputs.
    if any(check.rule.call.metric.compares for check in table.checks):
        return False
    needs = [
        count_rows(rows.unsliced, apply(_differ, own, other))
        for rows in table.checks.values()
        if (baseline := rows.reading.baseline)
        for name in baseline.call.reads
        for own, other in zip(_terms(rows.reading.model, name), _terms(baseline, name), strict=True)
        if own != other or name in table.policy.task.outputs_read(baseline.call)
    ]
    differing = yield needs
    return bool(needs) and not np.any(differing)


def _differ(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """In a ranking, NaN stands for an item that a model did not retrieve."""
    return np.asarray((own != other) & ((own == own) | (other == other)))
