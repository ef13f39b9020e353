"""What the views of a fleet take from a stored report: a little from every run, and more from a few."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from modelgate.report.model import EXIT_CODES
from modelgate.report.numbers import counted
from modelgate.report.outcome import STATUSES
from modelgate.report.wording import slice_text
from modelgate.run_history.identity import Identity
from modelgate.run_history.values import time_of, was_measured

Entry = dict[str, Any]

# What the entries of one check have in common.
_CHECK = itemgetter("rule", "measure", "name", "severity")
_STATUS = itemgetter("status")
_OPERATOR = re.compile(r".* ([<>]=?|between) ", re.DOTALL)
_WAIVED = re.compile(r"until (\d{4}-\d\d-\d\d): (.*)", re.DOTALL)
_NOT_HOLDING = {"fail", "undefined", "inconclusive"}
STANDINGS = ("fail", "undefined", "inconclusive", "warning", "waived", "pass", "skipped")


class Run(NamedTuple):
    time: datetime
    gate: str
    verdict: str
    rows: int
    policy_digest: str | None
    # The worst slice's value, by measure.
    values: dict[str, float]
    # The checks that did not hold, warnings included.
    missed: tuple[str, ...]
    # The first problem with the data.
    problem: str | None


class CheckState(NamedTuple):
    title: str
    measure: str
    # One of STANDINGS.
    standing: str
    value: float | None
    # The bars, if they are the same in every run.
    bars: list[float]
    remarks: str
    is_sliced: bool = False


class Waiver(NamedTuple):
    until: date
    rule: str
    slice: str
    reason: str
    approved_by: str | None = None

    @property
    def check(self) -> str:
        return f"{self.rule} for {self.slice}" if self.slice else self.rule

    @property
    def why(self) -> str:
        return f"{self.reason} (approved by {self.approved_by})" if self.approved_by else self.reason

    def term(self, now: datetime) -> str:
        days = (self.until - now.date()).days
        left = "expired" if days < 0 else f"{counted(days, 'day')} left" if days else "ends today"
        return f"until {self.until} ({left})"


class Details(NamedTuple):
    identity: Identity
    owner: str | None
    description: str | None
    # The worst first.
    checks: list[CheckState]
    problems: list[str]
    waivers: list[Waiver]
    # Empty if the report does not hold its policy.
    policy: Mapping[str, Any]


def worst_value(values: Sequence[float], operator: str, bars: Sequence[float]) -> float:
    """The value that is furthest towards failing. Only `between` reads the bars."""
    if operator == "between":
        middle = sum(bars) / 2
        return max(values, key=lambda value: abs(value - middle))
    return min(values) if operator in (">", ">=") else max(values)


def run_of(report: Entry) -> Run:
    if report["verdict"] not in EXIT_CODES:
        raise ValueError(report["verdict"])
    values: dict[str, float] = {}
    missed = []
    for (rule, measure, name, _), group in groupby(report["checks"], _CHECK):
        entries = list(group)
        if not _NOT_HOLDING.isdisjoint(map(_STATUS, entries)):
            missed.append(str(name or rule))
        if measure not in values and _operator(rule) and (value := _worst(entries)) is not None:
            values[str(measure)] = value
    digests, problems = report["digests"], problems_of(report)
    return Run(
        time_of(report),
        str(report["gate"] or ""),
        report["verdict"],
        int(report["rows"]),
        str(digests["policy"]) if digests else None,
        values,
        tuple(missed),
        problems[0] if problems else None,
    )


def details_of(report: Entry) -> Details:
    policy = dict(report.get("resolved_policy") or {})
    checks = [_check_state(list(entries)) for _, entries in groupby(report["checks"], _CHECK)]
    # A report without its policy shows only the waivers that were in use.
    waivers = _declared_waivers(policy) if policy else _used_waivers(report["checks"])
    return Details(
        Identity.of(report),
        text_or_none(policy.get("owner")),
        text_or_none(policy.get("description")),
        sorted(checks, key=lambda check: STANDINGS.index(check.standing)),
        problems_of(report),
        sorted(set(waivers), key=lambda waiver: waiver[:4]),
        policy,
    )


def problems_of(report: Entry) -> list[str]:
    return [
        ("" if error["column"] is None else f'column "{error["column"]}" ') + error["problem"]
        for error in report["data_errors"]
    ]


def bars_of(entry: Entry) -> list[float]:
    """None, one, or the two of `between`."""
    bars = entry["bar"] if isinstance(entry["bar"], list) else [entry["bar"]]
    return [_finite(bar) for bar in bars if bar is not None]


@cache
def _operator(rule: str) -> str:
    """Empty for the check against a constant model."""
    found = _OPERATOR.match(rule)
    return found[1] if found else ""


def _worst(entries: Sequence[Entry]) -> float | None:
    values = [entry["value"] for entry in entries if was_measured(entry)]
    if not values:
        return None
    operator = _operator(entries[0]["rule"])
    return _finite(worst_value(values, operator, bars_of(entries[0]) if operator == "between" else ()))


def _check_state(entries: Sequence[Entry]) -> CheckState:
    counts = Counter(entry["status"] for entry in entries)
    status = min(counts, key=STATUSES.index)
    alike = [entry for entry in entries if entry["status"] == status]
    value = _worst(alike)
    worst = next((entry for entry in alike if value is not None and entry["value"] == value), alike[0])
    rule, measure, name, severity = _CHECK(worst)
    # The measure is the rule's left side, followed by its slicing and its scope.
    scope = measure.removeprefix(rule.rpartition(f" {_operator(rule)} ")[0]) if _operator(rule) else ""
    remarks = [worst["reason"]]
    if worst["slice"]:
        tally = f"{counts[status]:,} of {len(entries):,} slices"
        remarks = [f"{tally}; the worst is {slice_text(worst['slice'])}", *remarks]
    return CheckState(
        f"{name}: {rule}{scope}" if name else f"{rule}{scope}",
        str(measure),
        "warning" if severity == "warn" and status in _NOT_HOLDING else status,
        value,
        bars_of(worst) if worst["reference"] is None else [],
        "; ".join(filter(None, remarks)),
        bool(worst["slice"]),
    )


def _declared_waivers(policy: Mapping[str, Any]) -> Iterator[Waiver]:
    for check in policy["checks"]:
        # A rule with class=each has one more slice key.
        keys = [*check.get("by", ()), "class"]
        for waiver in check.get("waiver", ()):
            yield Waiver(
                date.fromisoformat(waiver["until"]),
                str(check["check"]),
                slice_text(dict(zip(keys, waiver.get("slice", ()), strict=False))),
                str(waiver["reason"]),
                text_or_none(waiver.get("approved_by")),
            )


def _used_waivers(entries: Sequence[Entry]) -> Iterator[Waiver]:
    waived: dict[tuple[str, str, str], list[str]] = {}
    for entry in entries:
        if entry["status"] == "waived" and (found := _WAIVED.match(entry["reason"])):
            waived.setdefault((found[1], entry["rule"], found[2]), []).append(slice_text(entry["slice"]))
    for (until, rule, reason), slices in waived.items():
        which = slices[0] if len(slices) == 1 else f"{len(slices):,} slices"
        yield Waiver(date.fromisoformat(until), rule, which, reason)


def text_or_none(value: object) -> str | None:
    return None if value is None else str(value)


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise ValueError(number)
    return float(number)
