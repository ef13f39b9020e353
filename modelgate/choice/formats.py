"""A comparison as JSON, text, Markdown and HTML."""

from __future__ import annotations

import json
from collections.abc import Sequence

from modelgate.choice.comparison import Candidate, Comparison, Line
from modelgate.report import markdown, wording
from modelgate.report.html import header, page, style_sheet
from modelgate.report.html.axis import Axis, around
from modelgate.report.html.markup import Html, tag
from modelgate.report.text import Pen, shown_width

# A pull-request comment holds 65,536 characters.
_MOST_IN_MARKDOWN = 50
_TONES = {"best": "pass", "tied": "pass", "worse": "skipped", "undefined": "undefined"}


def as_json(found: Comparison) -> str:
    # The escape reads back as the same text, and GitHub Actions does not take it for a command.
    return json.dumps(found.to_dict(), indent=2).replace("##[", r"##\u005b") + "\n"


def _table(found: Comparison) -> list[Sequence[str]]:
    """A heading and a row for each candidate. Without checks, there is no column of verdicts."""
    heading = Line("candidate", str(found.call), "interval", "", "difference from the best", "verdict")
    return [line if found.verdict else line[:-1] for line in (heading, *found.lines())]


def _context(found: Comparison) -> list[str]:
    return [wording.subject(found.facts), *wording.facts(found.facts)]


def as_text(found: Comparison, *, ascii_only: bool = False) -> str:
    spell = Pen(color=False, ascii_only=ascii_only).spell
    table = [list(map(spell, row)) for row in _table(found)]
    widths = [max(map(shown_width, column)) for column in zip(*table, strict=True)]
    rows = ["  " + "   ".join(map(_padded, row, widths)).rstrip() for row in table]
    verdict = f"{found.verdict.upper()}  " if found.verdict else ""
    notes = [found.explanation(), *(f"note: {wording.printable(note)}" for note in found.facts.notes)]
    head = f"{verdict}{found.headline()}    {', '.join(_context(found))}"
    return "\n".join([spell(head), "", *rows, "", *(spell(f"  {note}") for note in notes)])


def _padded(cell: str, width: int) -> str:
    return cell + " " * (width - shown_width(cell))


def as_markdown(found: Comparison) -> str:
    heading, *rows = _table(found)
    shown = [[markdown.escaped(cell) for cell in row] for row in (heading, *rows[:_MOST_IN_MARKDOWN])]
    shown.insert(1, ["---", "--:", *["---"] * (len(heading) - 2)])
    verdict = f"{markdown.MARKS[found.verdict]} {found.verdict.upper()}: " if found.verdict else ""
    rest = len(rows) - _MOST_IN_MARKDOWN
    blocks = [
        f"### {verdict}{markdown.escaped(found.headline())}",
        markdown.escaped(", ".join(_context(found))),
        "\n".join(f"| {' | '.join(row)} |" for row in shown),
        f"{rest:,} more are not shown." if rest > 0 else "",
        markdown.escaped(found.explanation()),
        "\n".join(f"- Note: {markdown.escaped(wording.printable(note))}" for note in found.facts.notes[:10]),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_html(found: Comparison) -> str:
    return page(found.headline(), fragment(found))


def fragment(found: Comparison) -> Html:
    """To embed in another page, such as a notebook."""
    axis = around(end for each in found.candidates for end in (each.value, *(each.interval or ())))
    rows = [
        _row(place, each, line, axis, found.best)
        for place, (each, line) in enumerate(zip(found.candidates, found.lines(), strict=True), start=1)
    ]
    ticks = (tag("text", label, x=f"{axis(value):.1%}", y=12) for value, label in axis.ticks)
    scale = tag("div.row.scale", tag("svg", *ticks, aria_hidden="true")) if found.best else ""
    notes = [found.explanation(), *map(wording.printable, found.facts.notes)]
    return tag(
        "div.modelgate",
        tag("style", style_sheet()),
        header(found.verdict, found.headline(), _context(found)),
        tag("div.heading", tag("h2", f"Candidates by {found.call}")),
        tag("div.list", tag("article", *rows, scale)),
        tag("div.heading", tag("h2", "Notes")),
        tag("div.notes", *(tag("p", note) for note in notes)),
    )


def _row(place: int, candidate: Candidate, line: Line, axis: Axis, best: Candidate | None) -> Html:
    """Its rank, its words, and its value and interval beside a line at the best value."""
    marks = []
    if candidate.value is not None and best and best.value is not None:
        low, high = candidate.interval or (candidate.value, candidate.value)
        ends = (axis.low if low is None else low, axis.high if high is None else high)
        first, last, own, top = (f"{axis(number):.1%}" for number in (*ends, candidate.value, best.value))
        marks = [
            tag("line.guide", x1=top, x2=top, y2="100%"),
            tag("line.interval", x1=first, x2=last, y1="50%", y2="50%"),
            tag("circle.value", cx=own, cy="50%", r=4.5),
        ]
    remarks = " · ".join(filter(None, [line.difference, line.verdict]))
    return tag(
        f"div.row.{candidate.verdict or _TONES[line.standing]}",
        tag("i", str(place)),
        tag("div.what", tag("b", line.candidate), tag("span", line.standing), tag("small", remarks)),
        tag("div.number", tag("b", line.value), tag("small", line.interval)),
        tag("div.gauge", tag("svg", *marks, aria_hidden="true")),
        style="min-height: 48px",
    )
