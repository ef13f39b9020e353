"""What a comparison found, and the words that every format has for it."""

from __future__ import annotations

import json
import os
import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from modelgate.errors import PolicyError
from modelgate.metrics.definition import Call
from modelgate.report import wording
from modelgate.report.files import format_of, write_atomically
from modelgate.report.model import EXIT_CODES, Report, Verdict
from modelgate.report.numbers import counted, notation_for
from modelgate.report.text import needs_ascii

Ends = tuple[float | None, float | None]
FORMATS = ("text", "json", "markdown", "html")


def ends_of(low: float | None, high: float | None) -> Ends | None:
    return None if low is None and high is None else (low, high)


@dataclass(frozen=True)
class Candidate:
    name: str
    # None if the metric is undefined; `reason` then says why.
    value: float | None
    interval: Ends | None
    # Whether it is not shown to be worse than the best. The best is tied with itself.
    tied: bool
    # Its value minus the best one's, from the same rows.
    difference: float | None = None
    difference_interval: Ends | None = None
    reason: str | None = None
    # Its own run of the policy's checks, if there are any.
    report: Report | None = field(default=None, repr=False)

    @property
    def verdict(self) -> Verdict | None:
        return None if self.report is None else self.report.verdict

    @property
    def unmet(self) -> list[str]:
        """The checks that keep it from passing."""
        outcomes = () if self.report is None else wording.worst_first(self.report)
        return [wording.title(outcome, signs=False) for outcome in outcomes if outcome.blocks]


class Line(NamedTuple):
    """A candidate in words. These are the columns of every table."""

    candidate: str
    value: str
    interval: str
    standing: str
    difference: str
    verdict: str


@dataclass(frozen=True, repr=False)
class Comparison:
    call: Call
    confidence: float
    # Best first, and undefined ones last.
    candidates: tuple[Candidate, ...]
    # The data's name, its rows and the notes. It has no outcomes.
    facts: Report

    @property
    def best(self) -> Candidate | None:
        return next((each for each in self.candidates if each.value is not None), None)

    @property
    def chosen(self) -> Candidate | None:
        """The best of those that pass; with no checks, the best."""
        measured = (each for each in self.candidates if each.value is not None)
        return next((each for each in measured if each.verdict in ("pass", None)), None)

    @property
    def verdict(self) -> Verdict | None:
        """That of the candidate which comes nearest to passing. None if there are no checks."""
        if self.candidates[0].verdict is None:
            return None
        verdicts = {each.verdict for each in self.candidates if each.value is not None}
        return "pass" if "pass" in verdicts else "inconclusive" if "inconclusive" in verdicts else "fail"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict or ("pass" if self.best else "fail")]

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def to_dict(self) -> dict[str, Any]:
        keys = ["name", "value", "interval", "tied", "difference", "difference_interval", "reason"]
        keys += ["verdict", "unmet"] if self.verdict else []
        found = {
            "schema_version": 1,
            "verdict": self.verdict,
            "metric": str(self.call),
            "direction": self.call.metric.direction,
            "confidence": self.confidence,
            "data": self.facts.data,
            "rows": self.facts.rows,
            "missing": self.facts.missing,
            "best": self.best and self.best.name,
            "chosen": self.chosen and self.chosen.name,
            "candidates": [{key: getattr(each, key) for key in keys} for each in self.candidates],
            "notes": self.facts.notes,
        }
        return dict(json.loads(json.dumps(found)))

    def render(self, format: str) -> str:
        """As "text", "json", "markdown" or "html"."""
        from modelgate.choice import formats

        if format not in FORMATS:
            raise PolicyError(f"A comparison has no format {format}: use one of {', '.join(FORMATS)}.")
        return str(getattr(formats, f"as_{format}")(self))

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write atomically, in the format that the extension names: .json, .md or .html."""
        write_atomically(path, self.render(format_of(path)))

    def __str__(self) -> str:
        from modelgate.choice.formats import as_text

        return as_text(self, ascii_only=needs_ascii(sys.stdout))

    def __repr__(self) -> str:
        return f"<Comparison: {self.headline()}>"

    def _repr_html_(self) -> str:
        from modelgate.choice.formats import fragment

        return fragment(self)

    def headline(self) -> str:
        total = counted(len(self.candidates), "candidate")
        if not self.best:
            return f"{self.call} is undefined for all {total}"
        if self.verdict:
            passed = sum(each.verdict == "pass" for each in self.candidates)
            chosen = f"; the best of them is {wording.printable(self.chosen.name, 80)}" if self.chosen else ""
            return f"{passed} of {total} passed{chosen}"
        tied = sum(each.tied for each in self.candidates) - 1
        lead = f"tied with {counted(tied, 'other')}" if tied else "and no other is tied with it"
        return f"{wording.printable(self.best.name, 80)} is the best of {total}, {lead}"

    def explanation(self) -> str:
        level = f"{self.confidence * 100:g}%, corrected for {len(self.candidates)} candidates"
        return f"Intervals are at {level}. Tied means not shown to be worse than the best."

    def lines(self) -> list[Line]:
        values = [each.value for each in self.candidates if each.value is not None]
        # There are enough digits to tell each candidate from the best.
        size = max(map(abs, values), default=0)
        notation = notation_for(size, whole=self.call.metric.exact).agreeing(values[1:], values[:1])

        def line(each: Candidate) -> Line:
            name = wording.printable(each.name, 80)
            verdict = ": ".join(filter(None, [each.verdict, "; ".join(each.unmet[:3])]))
            if each.value is None:
                return Line(name, "", "", "undefined", wording.printable(each.reason or ""), verdict)
            standing = "best" if each is self.best else "tied" if each.tied else "worse"
            interval, behind = (
                notation.interval(*ends) if ends else "" for ends in (each.interval, each.difference_interval)
            )
            behind = "" if each.difference is None else f"{notation.signed(each.difference)} {behind}".strip()
            return Line(name, notation(each.value), interval, standing, behind, verdict)

        return list(map(line, self.candidates))
