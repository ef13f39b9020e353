"""The values in a stored report, and which of them may become the bar of a `previous` rule."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from modelgate.gate.judge import DEFAULT_CONFIDENCE
from modelgate.run_history.identity import fingerprint

# A result that was measured, but had nothing to be compared with, has a reason that starts with this.
NO_EARLIER_VALUE = "no earlier value"

_PREVIOUS = re.compile(r"[<>]=? previous( [+-] \S+)?$")

SliceName = frozenset[tuple[str, str | None]]


class StoredValue(NamedTuple):
    value: float
    low: float
    high: float
    confidence: float


@dataclass(frozen=True)
class StoredReport:
    time: datetime
    verdict: str
    fingerprint: str
    # By measure, then by slice.
    values: dict[str, dict[SliceName, StoredValue]]
    # By measure, the slices that were waived or failing. Their values must not become a bar.
    failing: dict[str, set[SliceName]]
    # By measure, the slices that only `inconclusive: pass` let through.
    inconclusive: dict[str, set[SliceName]]


def stored_report(report: dict[str, Any]) -> StoredReport:
    values: dict[str, dict[SliceName, StoredValue]] = {}
    for entry in report["checks"]:
        if was_measured(entry):
            values.setdefault(entry["measure"], {})[frozenset(entry["slice"].items())] = _value(entry)
    gate = fingerprint(report["gate"] or "")
    return StoredReport(time_of(report), report["verdict"], gate, values, *_unproven(report["checks"]))


def time_of(report: dict[str, Any]) -> datetime:
    return datetime.fromisoformat(report["time"]).astimezone(UTC)


def _unproven(entries: list[dict[str, Any]]) -> tuple[dict[str, set[SliceName]], dict[str, set[SliceName]]]:
    """The failing slices, and the inconclusive ones.

    If a measure has `previous` rules, only their results count. So such a rule can hold a value steady
    while it misses a fixed bar.
    """
    relative = {rule for rule in {entry["rule"] for entry in entries} if _PREVIOUS.search(rule)}
    compared = {entry["measure"] for entry in entries if entry["rule"] in relative}
    failing: dict[str, set[SliceName]] = {}
    inconclusive: dict[str, set[SliceName]] = {}
    for entry in entries:
        if entry["status"] in ("pass", "skipped"):
            continue
        # With no earlier value there was nothing to fail against, and the history starts here.
        if entry["rule"] in relative and entry["reference"] is None and was_measured(entry):
            continue
        if entry["rule"] in relative or entry["measure"] not in compared:
            # A blocking result that is inconclusive in a passing run had `inconclusive: pass`.
            is_allowed = entry["status"] == "inconclusive" and entry["severity"] == "error"
            slices = (inconclusive if is_allowed else failing).setdefault(entry["measure"], set())
            slices.add(frozenset(entry["slice"].items()))
    return failing, inconclusive


def was_measured(entry: dict[str, Any]) -> bool:
    if entry["value"] is None:
        return False
    if entry["status"] in ("undefined", "skipped"):
        return str(entry["reason"]).startswith(NO_EARLIER_VALUE)
    # A waived result may have been undefined. Precision and recall then show 0 with no interval.
    return entry["status"] != "waived" or entry["value"] != 0 or entry["interval"] is not None


def _value(entry: dict[str, Any]) -> StoredValue:
    value, confidence = entry["value"], entry["confidence"] or DEFAULT_CONFIDENCE
    low, high = entry["interval"] or (value, value)
    if not (math.isfinite(value) and 0 < confidence < 1):
        raise ValueError(entry)
    return StoredValue(
        value, -math.inf if low is None else float(low), math.inf if high is None else float(high), confidence
    )
