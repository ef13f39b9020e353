"""The report as a pull-request comment or job summary, always within GitHub's 65,536 characters."""

import re

from modelgate.errors import DataError
from modelgate.report import wording
from modelgate.report.findings import findings
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.report.truncation import truncate, truncate_checks

_MARKS = {
    "fail": "❌",
    "undefined": "❌",
    "invalid": "🚫",
    "inconclusive": "❔",
    "warning": "⚠️",
    "waived": "⏳",
    "pass": "✅",
    "skipped": "➖",
}
_HEAD = "| | Check | Value | Interval | Details |\n|---|---|--:|---|---|\n"


def render_markdown(report: Report) -> str:
    table, more_checks = truncate_checks(wording.worst_first(report), _rows, 36_000, slices=10)
    blocks = [
        f"### {_MARKS[report.verdict]} {report.verdict.upper()}: {wording.headline(report)}",
        ", ".join([_code(wording.subject(report)), *map(_text, wording.facts(report))]),
        *truncate(report.data_errors, _error, 20_000, "problem"),
        table and _HEAD + table,
        more_checks,
        *truncate(report.notes, lambda note: f"- Note: {_text(wording.printable(note))}\n", 5_000, "note"),
    ]
    return "\n\n".join(block.rstrip() for block in blocks if block) + "\n"


def _rows(outcome: Outcome, limit: int) -> str:
    rows = []
    title = _code_in_table(wording.rule_text(outcome))
    if outcome.name:
        title = f"{_text(wording.printable(outcome.name, 200))}: {title}"
    if not outcome.overall:
        rows.append((_MARKS[wording.standing(outcome)], title, "", "", wording.slice_counts(outcome)))
    for found in findings(outcome, limit):
        mark, label = _MARKS[found.standing], title
        if found.slice:
            mark, label = "", f"{mark} {_code_in_table(found.slice)}"
        rows.append((mark, label, found.value, found.interval, _text(found.remarks)))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _error(error: DataError) -> str:
    lines = [f"- {_MARKS['fail']} Problem: {_text(wording.error_text(error))}"]
    if error.examples:
        lines.append(f"  - {', '.join(map(_code, wording.error_examples(error)))}")
    if error.hint:
        lines.append(f"  - Hint: {_text(wording.printable(error.hint))}")
    return "\n".join(lines) + "\n"


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _code_in_table(text: str) -> str:
    """Escapes |, which would end the table's cell even inside code."""
    return _code(text).replace("|", r"\|")


def _text(text: str) -> str:
    """GitHub finds mentions, emoji and links even in escaped text, so an invisible joiner breaks them up."""
    escaped = re.sub(r"[\\`*_\[\]<>&|~$]", r"\\\g<0>", text)
    return re.sub(r"(?i)([@#!:]|www|\bGH)(?=[^\s])", r"\1&#8288;", escaped)
