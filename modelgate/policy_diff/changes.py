"""The changes between two policies, and their formats."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from modelgate.errors import PolicyError
from modelgate.report import policy
from modelgate.report.wording import printable

# Worst first. A change that cannot be ranked is looser.
Rank = Literal["looser", "tighter", "neutral"]
RANKS: tuple[Rank, ...] = get_args(Rank)

_MARKS = {"looser": "❌", "tighter": "✅", "neutral": "✅"}
# GitHub takes a comment of up to 65,536 characters.
_MARKDOWN_SIZE = 60_000


@dataclass(frozen=True)
class Change:
    rank: Rank
    # "checks", or a setting such as "columns.score".
    key: str
    # As the resolved policies have them; None where there is none.
    old: Any
    new: Any
    reason: str


@dataclass(frozen=True)
class Diff:
    # What to call the two policies.
    old: str
    new: str
    changes: tuple[Change, ...]

    @property
    def verdict(self) -> Rank:
        return min((change.rank for change in self.changes), key=RANKS.index, default="neutral")

    @property
    def passed(self) -> bool:
        """Whether every model that the new policy passes, the old one would pass too."""
        return self.verdict != "looser"

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.render("text")

    def to_dict(self) -> dict[str, Any]:
        return dict(json.loads(self.render("json")))

    def render(self, format: Literal["text", "markdown", "json"]) -> str:
        if format == "json":
            # The escape reads back as the same text, and GitHub Actions does not take it for a command.
            return json.dumps({"verdict": self.verdict, **asdict(self)}, indent=2).replace("##[", r"##\u005b")
        counts = Counter(change.rank for change in self.changes)
        tally = ", ".join(f"{counts[rank]:,} {rank}" for rank in RANKS if counts[rank]) or "no change"
        subject = f"from {printable(self.old, 200)} to {printable(self.new, 200)}"
        lines = [line for change in self.changes for line in ("", *_lines(change))]
        if format == "text":
            indented = (f"  {line}".rstrip() for line in lines)
            return "\n".join([f"{self.verdict.upper()}  {tally}    {subject}", *indented])
        if format == "markdown":
            heading = f"### {_MARKS[self.verdict]} The policy is {_said(self.verdict)}: {tally}"
            return f"{heading}\n\n{policy.code_block([subject, *lines], _MARKDOWN_SIZE, 'diff')}\n"
        raise PolicyError(f'unknown format "{format}": use text, markdown or json')


def _said(verdict: Rank) -> str:
    return "no looser" if verdict == "neutral" else verdict


def _lines(change: Change) -> Iterator[str]:
    yield f"{change.rank}: {printable(change.reason)}"
    signs = {" ": change.old} if change.old == change.new else {"-": change.old, "+": change.new}
    for sign, value in signs.items():
        if value is not None:
            said = (
                policy.check_text(value) if change.key == "checks" else f"{change.key}: {policy.text(value)}"
            )
            yield f"{sign} {printable(said, 2000)}"
