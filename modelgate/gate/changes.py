"""What a report notes of the model beside its baseline: the rows fixed and broken, or that none differs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from modelgate.engine.reducer import Plan, both, together
from modelgate.engine.sums import count_rows
from modelgate.engine.terms import Term, apply
from modelgate.gate import guards
from modelgate.gate.naming import scope_in_words
from modelgate.metrics.changes import is_worse
from modelgate.table.table import CheckRows, Table


def baseline_notes(table: Table) -> Plan[list[str]]:
    compared = filter(_has_right_and_wrong, table.checks.values())
    unchanged, notes = yield from both(
        guards.same_as_baseline(table), together(map(_fixed_and_broken, compared))
    )
    if unchanged:
        return ["the baseline's predictions are identical to the model's"]
    return [note for own in notes for note in own]


def _has_right_and_wrong(rows: CheckRows) -> bool:
    call = rows.reading.model.call
    has_decisions = call.reads.keys() >= {"label", "decision"} and "grade" not in rows.model.inputs
    return bool(rows.baseline) and (has_decisions or call.metric.name == "regressions")


def _fixed_and_broken(rows: CheckRows) -> Plan[list[str]]:
    """Checks that read the same rows give the same note, which the report shows once."""
    view, baseline, check = rows.model, rows.baseline, rows.reading.check
    assert baseline is not None
    flags: list[Term] = [is_worse(baseline, view), is_worse(view, baseline)]
    if unpaired := view.inputs.get("unpaired"):
        flags = [*(apply(np.greater, flag, unpaired) for flag in flags), unpaired]
    counts = yield [count_rows(rows.unsliced, flag) for flag in flags]
    fixed, broken, *lacking = (int(count[0]) for count in counts)
    call = check.rule.call
    given = [f"{name} {call[name]}" for name in ("column", "threshold") if call[name] is not None]
    scope = ", ".join(filter(None, [*given, scope_in_words(replace(check, weight=None))]))
    note = f"against the baseline{f' ({scope})' if scope else ''}, rows fixed: {fixed:,}; broken: {broken:,}"
    note += f"; lacking in one model: {lacking[0]:,}" if any(lacking) else ""
    return [note] if fixed or broken or any(lacking) else []
