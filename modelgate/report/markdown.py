"""The report as a pull-request comment or job summary, always within GitHub's 65,536 characters."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from modelgate.errors import DataError
from modelgate.report import policy, wording
from modelgate.report.findings import findings
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.report.truncation import truncate, truncate_checks

if TYPE_CHECKING:
    from modelgate.report.fleet import FleetReport, GateResult

MARKS = {
    "fail": "❌",
    "undefined": "❌",
    "invalid": "🚫",
    "error": "🚫",
    "inconclusive": "❔",
    "warning": "⚠️",
    "waived": "⏳",
    "pass": "✅",
    "skipped": "➖",
}
_HEAD = "| | Check | Value | Interval | Details |\n|---|---|--:|---|---|\n"
_GATES_HEAD = "| | Gate | Result |\n|---|---|---|\n"


def render_markdown(report: Report) -> str:
    return _joined([_heading(report.verdict, wording.headline(report)), *_body(report)])


def render_fleet(fleet: FleetReport) -> str:
    """A row for each gate, and then the details of those that need more than a row."""

    def row(gate: GateResult) -> str:
        return f"| {MARKS[gate.verdict]} | {escaped(gate.name)} | {gate.headline} |\n"

    def details(gate: GateResult) -> str:
        errors = truncate(gate.error_lines, lambda line: f"- {escaped(line)}\n", int(20_000 * share), "error")
        body = errors if gate.report is None else _body(gate.report, share)
        return _joined([f"#### {MARKS[gate.verdict]} {escaped(gate.name)}", *body]) + "\n"

    detailed = [gate for gate in fleet.worst_first if not gate.is_clean]
    # The gates share the room, but each that is shown gets enough to say something.
    share = max(0.6 / max(len(detailed), 1), 0.06)
    table, more_gates = truncate(fleet.worst_first, row, 18_000, "gate")
    shown, more_details = truncate(detailed, details, 42_000, "report")
    notes = [
        f"{gate.name}: {n}"
        for gate in fleet.gates
        if gate.is_clean and gate.report
        for n in gate.report.notes
    ]
    blocks = [_heading(fleet.verdict, fleet.headline), _GATES_HEAD + table, more_gates, shown, more_details]
    return _joined([*blocks, *truncate([*fleet.notes, *notes], _note, 4_000, "note")])


def _heading(verdict: str, headline: str) -> str:
    return f"### {MARKS[verdict]} {verdict.upper()}: {headline}"


def _body(report: Report, share: float = 1) -> list[str]:
    """The blocks under a heading, within this share of the room."""
    table, more_checks = truncate_checks(wording.worst_first(report), _rows, int(30_000 * share), slices=10)
    return [
        ", ".join([_code(wording.subject(report)), *map(escaped, wording.facts(report))]),
        *truncate(report.data_errors, _error, int(20_000 * share), "problem"),
        table and _HEAD + table,
        more_checks,
        *truncate(report.notes, _note, int(5_000 * share), "note"),
        policy.markdown(report, int(7_000 * share)),
    ]


def _joined(blocks: list[str]) -> str:
    return "\n\n".join(block.rstrip() for block in blocks if block) + "\n"


def _note(note: str) -> str:
    return f"- Note: {escaped(wording.printable(note))}\n"


def _rows(outcome: Outcome, limit: int) -> str:
    rows = []
    title = _code_in_table(wording.rule_text(outcome))
    if outcome.name:
        title = f"{escaped(wording.printable(outcome.name, 200))}: {title}"
    if not outcome.overall:
        rows.append((MARKS[wording.standing(outcome)], title, "", "", wording.slice_counts(outcome)))
    for found in findings(outcome, limit):
        mark, label = MARKS[found.standing], title
        if found.slice:
            mark, label = "", f"{mark} {_code_in_table(found.slice)}"
        rows.append((mark, label, found.value, found.interval, escaped(found.remarks)))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _error(error: DataError) -> str:
    lines = [f"- {MARKS['fail']} Problem: {escaped(wording.error_text(error))}"]
    if error.examples:
        lines.append(f"  - {', '.join(map(_code, wording.error_examples(error)))}")
    if error.hint:
        lines.append(f"  - Hint: {escaped(wording.printable(error.hint))}")
    return "\n".join(lines) + "\n"


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _code_in_table(text: str) -> str:
    """Escapes |, which would end the table's cell even inside code."""
    return _code(text).replace("|", r"\|")


def escaped(text: str) -> str:
    """GitHub finds mentions, emoji and links even in escaped text, so an invisible joiner breaks them up."""
    escaped = re.sub(r"[\\`*_\[\]<>&|~$]", r"\\\g<0>", text)
    return re.sub(r"(?i)([@#!:]|www|\bGH)(?=[^\s])", r"\1&#8288;", escaped)
