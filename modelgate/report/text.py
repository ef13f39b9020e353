"""The report for a terminal."""

from __future__ import annotations

import os
import unicodedata
from typing import TYPE_CHECKING, NamedTuple, TextIO

from modelgate.report import wording
from modelgate.report.findings import findings

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from modelgate.report.model import Report
    from modelgate.report.outcome import Outcome

_RED, _GREEN, _YELLOW, DIM = "31", "32", "33", "2"
_COLORS = {"fail": _RED, "undefined": _RED, "invalid": _RED, "pass": _GREEN, "skipped": DIM}
_ASCII = str.maketrans({"✗": "x", "✓": "+", "≥": ">=", "≤": "<=", "−": "-", "…": "...", "²": "2", "→": "->"})
# A longer label takes a line of its own, rather than push every value to the right.
_WIDEST_LABEL = 44


def text_for(report: Report, stream: TextIO) -> str:
    """The text as this stream can show it."""
    return render_text(report, color=shows_color(stream), ascii_only=needs_ascii(stream))


def shows_color(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def needs_ascii(stream: TextIO | None) -> bool:
    return not (getattr(stream, "encoding", None) or "utf-8").lower().startswith("utf")


def render_text(report: Report, *, color: bool = False, ascii_only: bool = False) -> str:
    """The whole report, without a final newline."""
    pen = Pen(color, ascii_only)
    verdict = pen.paint(report.verdict.upper(), f"1;{_COLORS.get(report.verdict, _YELLOW)}")
    context = pen.paint(", ".join([wording.subject(report), *wording.facts(report)]), DIM)
    errors = []
    for error in report.data_errors:
        problem, *details = map(pen.spell, wording.error_lines(error))
        errors += [f"{pen.mark('fail')} {problem}", *(f"    {line}" for line in details)]
    notes = [pen.spell(f"note: {wording.printable(note)}") for note in report.notes]
    blocks = [errors, pen.checks(wording.worst_first(report)), notes]
    return with_blocks(f"{verdict}  {wording.headline(report)}    {context}", blocks)


def outcome_lines(outcome: Outcome) -> list[str]:
    """One check's part of the text."""
    return Pen(color=False, ascii_only=False).checks([outcome])


def with_blocks(heading: str, blocks: Sequence[Sequence[str]]) -> str:
    """The heading, and under it each block of lines that is not empty."""
    return "\n\n".join([heading, *("\n".join(f"  {line}" for line in block) for block in blocks if block)])


class Pen(NamedTuple):
    """Writes text as one terminal can show it."""

    color: bool
    ascii_only: bool

    def spell(self, text: str) -> str:
        if not self.ascii_only:
            return text
        return text.translate(_ASCII).encode("ascii", "backslashreplace").decode()

    def paint(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{self.spell(text)}\x1b[0m" if self.color and text else self.spell(text)

    def mark(self, standing: str) -> str:
        return self.paint(wording.MARKS[standing], _COLORS.get(standing, _YELLOW))

    def checks(self, outcomes: Sequence[Outcome]) -> list[str]:
        """A line for each check, and under a sliced one a line for each slice shown."""
        rows = [row for outcome in outcomes for row in _rows(outcome)]
        widths = [len(row.indent) + shown_width(self.spell(row.label)) for row in rows]
        label_width = max((width for width in widths if width <= _WIDEST_LABEL), default=0)
        value_width = max((len(row.value) for row in rows), default=0)
        interval_width = max((len(row.interval) for row in rows), default=0)
        lines = []
        for row, width in zip(rows, widths, strict=True):
            line = f"{row.indent}{self.mark(row.standing)} {self.spell(row.label)}"
            line += " " * (label_width - width)
            if row.value or row.interval:
                if width > label_width:
                    lines.append(line)
                    line = " " * (label_width + 2)
                line += f"   {row.value:<{value_width}}  {self.paint(row.interval, DIM)}"
                line += " " * (interval_width - len(row.interval))
            lines.append(f"{line}   {self.spell(row.remarks)}".rstrip())
        return lines


class _Row(NamedTuple):
    indent: str
    standing: str
    label: str
    value: str
    interval: str
    remarks: str


def _rows(outcome: Outcome) -> Iterator[_Row]:
    title = wording.title(outcome)
    if not outcome.overall:
        yield _Row("", wording.standing(outcome), title, "", "", wording.slice_counts(outcome))
    for found in findings(outcome):
        indent, label = ("  ", found.slice) if found.slice else ("", title)
        yield _Row(indent, found.standing, label, found.value, found.interval, found.remarks)


def shown_width(text: str) -> int:
    """The columns that a terminal gives it."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
