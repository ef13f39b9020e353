"""What every format says about a run. Users' text comes out printable; a format adds its own escaping."""

from __future__ import annotations

import re
from collections import Counter
from typing import TYPE_CHECKING

from modelgate.report.numbers import counted

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from modelgate.errors import DataError
    from modelgate.report.model import Report
    from modelgate.report.outcome import Outcome, Status

# The mark for each standing: a status, or `warning` for a check that does not hold but does not block.
MARKS = {
    "fail": "✗",
    "undefined": "✗",
    "inconclusive": "?",
    "warning": "!",
    "waived": "~",
    "pass": "✓",
    "skipped": "-",
}
# The word for each status in a count such as "2 failed", from the worst to the best.
_IN_WORDS: dict[Status, str] = {
    "fail": "failed",
    "undefined": "undefined",
    "inconclusive": "inconclusive",
    "waived": "waived",
    "pass": "passed",
    "skipped": "skipped",
}


def printable(text: str, limit: int = 1000) -> str:
    """The text on one line of at most `limit` characters, with control and invisible ones spelt out."""
    text = _clipped(text, limit)
    # GitHub Actions obeys ##[command] anywhere in a line of its log, and Azure Pipelines ##vso[command].
    if "##" in text:
        text = _clipped(re.sub(r"(##(?:vso)?)\[", r"\1\\x5b", text), limit)
    if text.isprintable():
        return text
    return _clipped("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text), limit)


def _clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit * 2 // 3]}…{text[1 - limit // 3 :]}"


def unique_names(names: Iterable[str]) -> list[str]:
    """Adds a number to each repeated name, for tools that tell items apart by name."""
    taken: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in taken:
            taken[name] += 1
            unique = f"{name} #{taken[name]}"
        taken[unique] = 1
    return list(taken)


def standing(outcome: Outcome, status: Status | None = None) -> str:
    """The key in MARKS for a check, or for one of its results."""
    status = status or outcome.status
    return "warning" if outcome.severity == "warn" and outcome.objects_to(status) else status


def worst_first(report: Report) -> list[Outcome]:
    """Blocking checks, then warnings, then the rest; ties stay in the policy's order."""
    order = list(_IN_WORDS)
    return sorted(report.outcomes, key=lambda o: (not o.blocks, o.holds, order.index(o.status)))


def headline(report: Report) -> str:
    """Such as "2 of 5 checks failed, 1 warning"."""
    if report.data_errors:
        return f"{counted(len(report.data_errors), 'problem')} with the data"
    if not report.outcomes:
        return "nothing was checked"
    counts = Counter(o.status for o in report.outcomes if standing(o) != "warning")
    warnings = len(report.outcomes) - counts.total()
    worst = worst_first(report)[0]
    said = _tally(counts, worst.status if worst.blocks else "pass", counted(len(report.outcomes), "check"))
    return f"{said}, {counted(warnings, 'warning')}" if warnings else said


def slice_counts(outcome: Outcome) -> str:
    """Such as "3 of 12 slices failed, 2 skipped"; nothing for the whole table."""
    if outcome.slices is None:
        return ""
    if outcome.overall:
        return f"{counted(outcome.slices.height, 'slice')} not compared"
    lead = "pass" if outcome.status == "waived" else outcome.status
    return _tally(outcome.counts, lead, counted(outcome.table.height, "slice"))


def _tally(counts: Counter[Status], lead: Status, total: str) -> str:
    others = [
        f"{counts[s]:,} {word}" for s, word in _IN_WORDS.items() if counts[s] and s not in (lead, "pass")
    ]
    return ", ".join([f"{counts[lead]:,} of {total} {_IN_WORDS[lead]}", *others])


def subject(report: Report) -> str:
    """Such as "fraud.yaml on predictions.parquet"."""
    data = printable(report.data, 200)
    return f"{printable(report.policy, 200)} on {data}" if report.policy else data


def facts(report: Report) -> list[str]:
    """The rows that were and were not evaluated, and where decisions came from."""
    said = [counted(report.rows, "row")] if report.rows else []
    if where := (report.resolved_policy or {}).get("where"):
        said.append(f"where {printable(' '.join(where.split()), 200)}")
    left_out = {"filtered out": report.filtered, "missing": report.missing, "pending": report.pending}
    said += [f"{count:,} {why}" for why, count in left_out.items() if count]
    if report.decisions:
        # "score >= 0.5" explains itself; "the highest score" does not.
        said.append(
            ("" if ">=" in report.decisions else "decisions from ") + printable(report.decisions, 200)
        )
    return said


def rule_text(outcome: Outcome, *, signs: bool = True) -> str:
    """The rule, its slicing and its scope. With `signs`, the rule's own operator is written as ≥ or ≤."""
    rule = outcome.rule
    if signs and outcome.operator:
        metric, operator, bar = rule.rpartition(f" {outcome.operator} ")
        rule = metric + operator.replace(">=", "≥").replace("<=", "≤") + bar.replace(" - ", " − ")
    if keys := outcome.by or ([] if outcome.slices is None else outcome.slices.columns):
        rule += f" by {', '.join(keys)}"
    return printable(f"{rule} ({outcome.scope})" if outcome.scope else rule, 300)


def title(outcome: Outcome, *, signs: bool = True) -> str:
    rule = rule_text(outcome, signs=signs)
    return f"{printable(outcome.name, 200)}: {rule}" if outcome.name else rule


def slice_text(key: Mapping[str, str | None]) -> str:
    return printable(", ".join(f"{printable(name, 60)}={_cell(value)}" for name, value in key.items()), 200)


def _cell(value: str | None) -> str:
    if value is None:
        return "(missing)"
    return printable(value if value and value == value.strip() else f'"{value}"', 60)


def error_text(error: DataError) -> str:
    """Such as `p.csv: column "label" must be 0 or 1 (2 rows)`."""
    source = f"{printable(error.source, 200)}: " if error.source else ""
    column = "" if error.column is None else f'column "{printable(error.column, 100)}" '
    count = f" ({counted(error.count, 'row')})" if error.count else ""
    return f"{source}{column}{printable(error.problem)}{count}"


def error_examples(error: DataError) -> list[str]:
    return [("" if e.row is None else f"row {e.row}: ") + _cell(e.value) for e in error.examples[:10]]


def error_lines(error: DataError) -> list[str]:
    """The problem, then its examples and its hint."""
    lines = [error_text(error), "   ".join(error_examples(error)), printable(error.hint or "")]
    return [line for line in lines if line]
