"""The threshold that was chosen, as an object, as JSON and as text."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass
from typing import Any

from modelgate.choice.comparison import Ends
from modelgate.metrics.definition import Call
from modelgate.report import wording
from modelgate.report.model import Report
from modelgate.report.numbers import notation_for
from modelgate.report.text import Pen, needs_ascii


@dataclass(frozen=True, repr=False)
class Threshold:
    call: Call
    # The data's name, its rows, the notes, and each rule's outcome at the threshold.
    facts: Report
    # An observed score, exactly. None if no threshold meets the rules.
    threshold: float | None = None
    value: float | None = None
    interval: Ends | None = None
    # About how much worse the value will be on new rows. None if a half of the rows is too few to tell.
    optimism: float | None = None

    @property
    def exit_code(self) -> int:
        return 0 if self else 1

    def __bool__(self) -> bool:
        return self.threshold is not None

    def to_dict(self) -> dict[str, Any]:
        facts = self.facts.to_dict()
        own = {key: getattr(self, key) for key in ("threshold", "value", "interval", "optimism")}
        shared = {key: facts[key] for key in ("data", "rows", "missing", "checks", "notes")}
        return dict(json.loads(json.dumps({"metric": str(self.call), **own, **shared})))

    def text(self, *, ascii_only: bool = False) -> str:
        """The first line is YAML, to paste into a policy."""
        pen = Pen(color=False, ascii_only=ascii_only)
        context = ", ".join([wording.subject(self.facts), *wording.facts(self.facts)])
        notes = [f"note: {wording.printable(note)}" for note in self.facts.notes]
        head = f"threshold: {self.threshold!r}" if self else "No threshold meets the rules"
        blocks = [self._value_lines(), pen.checks(self.facts.outcomes), notes]
        indented = ["\n".join(f"  {line}" for line in block) for block in blocks if block]
        return pen.spell("\n\n".join([f"{head}    # {context}", *indented]))

    def _value_lines(self) -> list[str]:
        if self.value is None:
            return []
        notation = notation_for(self.value, whole=self.call.metric.exact)
        value = f"{self.call} {notation(self.value)} {notation.interval(*self.interval or (None, None))}"
        if self.optimism is None:
            return [
                value.strip(),
                "Choosing on these rows flatters it, and they are too few to say how much.",
            ]
        return [value.strip(), f"Choosing on these rows flatters it by about {notation(self.optimism)}."]

    def __str__(self) -> str:
        return self.text(ascii_only=needs_ascii(sys.stdout))

    def __repr__(self) -> str:
        return f"<Threshold {self.threshold!r}: {self.call} {self.value}>"
