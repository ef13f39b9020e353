"""What a report calls a check."""

from __future__ import annotations

from typing import Literal

import polars as pl

from modelgate.policy.checks import WATCHED
from modelgate.policy.model import Check
from modelgate.policy.rules import subject
from modelgate.policy.values import spell_seconds
from modelgate.report.outcome import Outcome

_UNITS: dict[str, Literal["queries", "series"]] = {"query": "queries", "series": "series"}


def scope_in_words(check: Check) -> str | None:
    parts = [f"where {check.where}"] if check.where else []
    parts += [f"watched by {check.watch}"] if check.watch else []
    if check.last and not (check.watch and check.last == WATCHED):
        parts.append(f"last {spell_seconds(check.last.total_seconds())}")
    parts += [f"weighted by {check.weight}"] if check.weight else []
    parts += [f"totals by {', '.join(check.rollup)}"] if check.rollup else []
    return ", ".join(parts) or None


def measure_name(check: Check) -> str:
    """What stays the same when only the bar is edited."""
    by = f"by {', '.join(map(str, check.by))}" if check.by else None
    return " ".join(filter(None, (subject(check.rule), by, scope_in_words(check))))


def outcome_of(check: Check, table: pl.DataFrame, slices: pl.DataFrame | None = None) -> Outcome:
    rule = check.rule
    return Outcome(
        rule.text,
        rule.call.metric.name,
        measure_name(check),
        table,
        slices,
        by=tuple(map(str, check.by)),
        watch=check.watch,
        operator=rule.operator,
        upper_bar=rule.upper_bar,
        reference=rule.reference,
        severity=check.severity,
        name=check.name,
        location=check.location,
        scope=scope_in_words(check),
        confidence=check.confidence,
        inconclusive_passes=check.inconclusive_passes,
        unit=None if rule.across == "ratio" else rule.call.metric.unit,
        evidence=next((units for role, units in _UNITS.items() if role in rule.call.reads), None),
    )
