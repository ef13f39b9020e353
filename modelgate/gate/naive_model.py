"""Finds out whether a constant model would meet every blocking check too."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import compress

import numpy as np

from modelgate.engine.reducer import Engine, Plan, both, together
from modelgate.engine.view import View
from modelgate.gate.judge import Bar
from modelgate.gate.measure import measure, sizes_of
from modelgate.gate.measured import Measured
from modelgate.gate.outcomes import Setting, conclude
from modelgate.inference.interval import Interval
from modelgate.metrics.definition import FINITE
from modelgate.metrics.naive import Constants, with_constants
from modelgate.table.table import CheckRows, Table


def _blocking(table: Table) -> list[CheckRows]:
    """The blocking checks that read the model, cheapest first; none if a constant cannot stand in."""
    task = table.policy.task
    checks = [c for c in table.checks if c.severity == "error" and task.outputs_read(c.rule.call)]
    for check in checks:
        call = check.rule.call
        if (
            check.watch
            or check.rollup
            or call.metric.compares
            or check.rule.reference not in (None, "naive")
            or not (call.metric.naive or "decision" in call.reads)
        ):
            return []
    if any(table.checks[check].reading.model.other_class for check in checks):
        return []
    if len({tuple(table.checks[check].model.classes) for check in checks}) > 1:
        return []
    # A constant score's order and a constant decision follow from the labels' counts alone.
    checks.sort(key=lambda c: (c.rule.call.reads.get("score") != FINITE, "decision" not in c.rule.call.reads))
    return [table.checks[check] for check in checks]


def _as_constant(rows: CheckRows, constants: Constants) -> CheckRows:
    slices = rows.model.selection.slice_count
    everywhere = {role: np.broadcast_to(own, (slices, *own.shape[1:])) for role, own in constants.items()}
    # A constant is the same under every seed.
    reading = replace(rows.reading, seed=None)
    return replace(rows, reading=reading, model=with_constants(rows.model, everywhere))


def candidates(table: Table) -> Plan[list[Constants]]:
    """The constant models that may meet the first check. Few do, and this shares the gate's passes."""
    blocking = _blocking(table)
    labelled = [rows for rows in blocking if rows.reading.model.truths]
    if not labelled:
        return []
    source = max(labelled, key=lambda rows: "decision" in rows.reading.model.call.reads)
    view = replace(source.model, selection=source.unsliced)
    found = yield from table.policy.task.naive_models(view, source.reading.model.call)
    possible = yield from together(_may_meet(blocking[0], own) for own in found)
    return list(compress(found, possible))


def _may_meet(rows: CheckRows, constants: Constants) -> Plan[bool]:
    """False if the constant's value alone misses the bar. An interval would cost another pass."""
    check = rows.reading.check
    rule = check.rule
    if rule.reference or rule.across or rule.call["class"] or check.waivers or check.inconclusive_passes:
        return True
    value = (yield from _values_alone(rows, _as_constant(rows, constants).model)).model.value
    return bool(Bar.of(rule, None).holds_all(value, value).any())


def _values_alone(rows: CheckRows, view: View, baseline: View | None = None) -> Plan[Measured]:
    check = rows.reading.check
    selection = replace(view.selection, values_only=True)
    if "cluster" not in check.rule.call.reads:
        selection = selection.unclustered
    view = replace(view, selection=selection)
    estimate, sizes = yield from both(
        check.rule.call.metric.measure(view, check.rule.call), sizes_of(check, view)
    )
    return Measured(None, sizes, Interval(estimate))


def that_passes(table: Table, engine: Engine, found: Sequence[Constants], today: date) -> str | None:
    """The first of the candidates that meets every check, in words."""
    blocking = _blocking(table)

    def meets_all(constants: Constants) -> bool:
        passes = 0
        for rows in blocking:
            check = rows.reading.check
            how = None if check.confidence or check.rule.reference or rows.reading.seed else _values_alone
            measured = engine.run(measure(_as_constant(rows, constants), table.policy.max_missing, how))
            if not (outcome := conclude(check, measured, Setting(today))).holds:
                return False
            passes += outcome.status != "waived"
        # A rule that is waived holds without being met.
        return passes > 0

    possible = (own for own in found if all(engine.run(_may_meet(rows, own)) for rows in blocking))
    constants = next(filter(meets_all, possible), None)
    calls = [rows.reading.model.call for rows in blocking]
    return None if constants is None else table.policy.task.describe_naive(constants, calls)
