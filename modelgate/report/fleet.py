"""The report of several gates, with its text and its JSON, which fleet.schema.json describes."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from modelgate.errors import PolicyError, Problem
from modelgate.report import wording
from modelgate.report.files import Format, format_of, require_format, write_atomically
from modelgate.report.json import SCHEMA_VERSION, as_array, as_document, as_object
from modelgate.report.model import Report, Verdict
from modelgate.report.numbers import counted
from modelgate.version import __version__

GateVerdict = Verdict | Literal["error"]

_BAD_POLICY, _BUG = 2, 70
# The first of these that any gate gives is the exit code of the run.
_WORST_FIRST = (_BAD_POLICY, _BUG, 3, 1, 4, 0)
_IN_WORDS: dict[GateVerdict, str] = {
    "error": "could not run",
    "invalid": "had invalid data",
    "fail": "failed",
    "inconclusive": "inconclusive",
    "pass": "passed",
}


@dataclass(eq=False)
class GateResult:
    """One gate's report, or the errors that left it without one."""

    # No other gate of the run has this name, and it is safe to print.
    name: str
    policy: str
    report: Report | None = None
    errors: tuple[Problem, ...] = ()
    # Whether it was stopped by a bug, and not by a mistake in the policy.
    crashed: bool = False

    @property
    def verdict(self) -> GateVerdict:
        return "error" if self.report is None else self.report.verdict

    @property
    def exit_code(self) -> int:
        if self.report is None:
            return _BUG if self.crashed else _BAD_POLICY
        return self.report.exit_code

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.passed

    @property
    def is_clean(self) -> bool:
        """Whether it passed with no check that warns, is waived or is skipped, so that a line says it all."""
        return (
            self.report is not None and self.passed and all(o.status == "pass" for o in self.report.outcomes)
        )

    @property
    def headline(self) -> str:
        return _IN_WORDS["error"] if self.report is None else wording.headline(self.report)

    @property
    def error_lines(self) -> list[str]:
        return [wording.printable(str(error)) for error in self.errors]


@dataclass(frozen=True, eq=False, repr=False)
class FleetReport:
    time: datetime
    # In the order in which they ran. There is at least one.
    gates: tuple[GateResult, ...]
    notes: tuple[str, ...] = ()

    @property
    def worst_first(self) -> list[GateResult]:
        return sorted(self.gates, key=lambda gate: (_WORST_FIRST.index(gate.exit_code), gate.is_clean))

    @property
    def verdict(self) -> GateVerdict:
        return self.worst_first[0].verdict

    @property
    def exit_code(self) -> int:
        return self.worst_first[0].exit_code

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.passed

    @property
    def headline(self) -> str:
        """Such as "1 of 12 gates could not run, 2 failed"."""
        counts = Counter(gate.verdict for gate in self.worst_first)
        worst, *others = counts
        lead = f"{counts[worst]:,} of {counted(len(self.gates), 'gate')} {_IN_WORDS[worst]}"
        return ", ".join([lead, *(f"{counts[each]:,} {_IN_WORDS[each]}" for each in others)])

    def raise_for_verdict(self) -> None:
        """Raise PolicyError if a gate could not run, and otherwise what the worst gate's report raises."""
        worst = self.worst_first[0].report
        if worst is None:
            raise PolicyError(*(error for gate in self.gates for error in gate.errors))
        worst.raise_for_verdict()

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return dict(json.loads(self.render("json")))

    def render(self, format: Format) -> str:
        from modelgate.report import junit, markdown, prometheus
        from modelgate.report.html import fleet as html

        require_format(format)
        renderers: dict[Format, Callable[[FleetReport], str]] = {
            "text": lambda fleet: fleet.text(lambda report: report.render("text")),
            "json": _json,
            "html": html.render_fleet,
            "markdown": markdown.render_fleet,
            "junit": junit.render_fleet,
            "prometheus": prometheus.render_fleet,
        }
        return renderers[format](self)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write atomically, in the format that the extension names: .json .html .md .xml or .prom."""
        from modelgate.report.prometheus import render_fleet

        kind = format_of(path)
        write_atomically(path, render_fleet(self, Path(path)) if kind == "prometheus" else self.render(kind))

    def text(self, text_of: Callable[[Report], str]) -> str:
        """The summary. A gate that passed cleanly keeps only the first line of its text, and its notes."""
        blocks, lines = [f"{self.verdict.upper()}  {self.headline}"], []
        width = max((len(gate.name) for gate in self.gates if gate.is_clean), default=0)
        for gate in self.worst_first:
            if gate.report is None:
                errors = "".join(f"\n  {line}" for line in gate.error_lines)
                blocks.append(
                    f"{gate.name}  ERROR  {gate.headline}    {wording.printable(gate.policy)}\n{errors}"
                )
            elif gate.is_clean:
                lines.append(f"{gate.name:<{width}}  {text_of(gate.report).splitlines()[0]}")
                lines += [f"  note: {wording.printable(note)}" for note in gate.report.notes]
            else:
                blocks.append(f"{gate.name}  {text_of(gate.report)}")
        notes = [f"note: {wording.printable(note)}" for note in self.notes]
        return "\n\n".join(filter(None, [*blocks, "\n".join(lines), "\n".join(notes)]))

    def __str__(self) -> str:
        return self.text(str)

    def __repr__(self) -> str:
        return f"<FleetReport {self.verdict}: {self.headline}>"

    def _repr_html_(self) -> str:
        from modelgate.report.html.fleet import fleet_fragment

        return fleet_fragment(self)


def _json(fleet: FleetReport) -> str:
    """Each gate's own JSON is set in as text, since parsing a report of many slices would be slow."""

    def entry(gate: GateResult) -> str:
        errors = [
            {"message": message, "source": place and place.source, "line": place and place.line}
            for message, place in gate.errors
        ]
        own = {key: getattr(gate, key) for key in ("name", "policy", "verdict", "exit_code")}
        report = "null" if gate.report is None else gate.report.render("json").rstrip().replace("\n", "\n  ")
        return as_object(own | {"errors": errors}, {"report": report}).replace("\n", "\n    ")

    head = {
        "schema_version": SCHEMA_VERSION,
        "verdict": fleet.verdict,
        "exit_code": fleet.exit_code,
        "time": fleet.time.isoformat(),
        "version": __version__,
        "notes": fleet.notes,
    }
    return as_document(as_object(head, {"gates": as_array(list(map(entry, fleet.gates)))}))
