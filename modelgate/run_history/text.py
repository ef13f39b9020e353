"""A fleet for a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TextIO

from modelgate.report.text import DIM, Pen, needs_ascii, shown_width, shows_color, with_blocks
from modelgate.report.wording import MARKS, printable
from modelgate.run_history.fleet import STATES, Fleet, Gate, run_summary, spell_age

_MINUTE = "%Y-%m-%d %H:%M"
_RECENT_RUNS = 10


def fleet_text(fleet: Fleet, stream: TextIO, *, every_run: bool = False) -> str:
    """A line for each gate. A gate that is alone shows its recent runs too."""
    pen = Pen(shows_color(stream), needs_ascii(stream))
    context = pen.paint(f"{printable(fleet.folder, 200)} at {fleet.now:{_MINUTE}} UTC", DIM)
    blocks = [_gates(fleet.gates, pen)] if fleet.gates else []
    if every_run or len(fleet.gates) == 1:
        for gate in fleet.gates:
            blocks += [
                _runs(gate, pen, len(gate.runs) if every_run else _RECENT_RUNS),
                _remarks(gate, fleet, pen),
            ]
    blocks.append([pen.spell(f"note: {printable(note)}") for note in fleet.notes])
    return with_blocks(f"{fleet.headline}    {context}", blocks)


def _gates(gates: Sequence[Gate], pen: Pen) -> list[str]:
    rows = [
        (
            printable(gate.title, 60),
            gate.state,
            f"{gate.runs[-1].time:{_MINUTE}}",
            spell_age(gate.age),
            f"{len(gate.runs):,}",
            "".join(MARKS[STATES[run.verdict]] for run in gate.runs[-_RECENT_RUNS:]),
            printable(gate.summary, 100),
        )
        for gate in gates
    ]
    header = ("gate", "state", "last run", "age", "runs", "recent", "")
    return _table(header, rows, [gate.state for gate in gates], pen)


def _runs(gate: Gate, pen: Pen, most: int) -> list[str]:
    shown = gate.runs[::-1][:most]
    rows = [
        (f"{run.time:{_MINUTE}}", run.verdict, f"{run.rows:,}", printable(run_summary(run), 100))
        for run in shown
    ]
    lines = _table(
        (printable(gate.title, 60), "verdict", "rows", ""), rows, [run.verdict for run in shown], pen
    )
    rest = len(gate.runs) - len(shown)
    return [*lines, f"  and {rest:,} earlier, which --gate shows"] if rest else lines


def _remarks(gate: Gate, fleet: Fleet, pen: Pen) -> list[str]:
    said = [f"owner: {gate.last.owner}"] if gate.last.owner else []
    said += [f"waived: {each.check}, {each.term(fleet.now)}: {each.why}" for each in gate.last.waivers]
    said += [f"{time:{_MINUTE}}: {text}" for time, text in reversed(gate.changes)]
    return [pen.spell(printable(line)) for line in said]


def _table(
    header: Sequence[str], rows: Sequence[Sequence[str]], states: Sequence[str], pen: Pen
) -> list[str]:
    """Each row is led by the mark of its state."""
    cells = [[pen.spell(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(shown_width, column)) for column in zip(*cells, strict=True)]
    top, *lines = (
        "   ".join(
            cell + " " * (width - shown_width(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    )
    marked = (f"{pen.mark(STATES[state])} {line}" for state, line in zip(states, lines, strict=True))
    return [f"  {pen.paint(top, DIM)}", *marked]
