"""What a search found, as values, as JSON and as text that is also a list of checks."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import yaml

from modelgate.errors import listed
from modelgate.report.numbers import Notation, counted, notation_for
from modelgate.report.wording import printable


@dataclass(frozen=True)
class Level:
    """The metric on some rows."""

    rows: int
    value: float
    interval: tuple[float, float]
    baseline: float | None
    # In a search since some time, the fields above are of the later rows, and this is of the earlier ones.
    earlier: float | None = None


@dataclass(frozen=True)
class Change:
    """Over the whole table: the metric on the rows since some time, minus that on the earlier rows."""

    since: str
    value: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Confirmation:
    """Measured on the half that the search never saw, so the luck that picked the slice plays no part."""

    inside: Level
    outside: Level
    # Inside minus outside. Each side is first taken as its difference from any baseline, or earlier rows.
    gap: float
    # Corrected for the number of candidates.
    interval: tuple[float, float]


@dataclass(frozen=True)
class WeakSlice:
    where: str
    level: Level
    confirmation: Confirmation
    rule: str

    @property
    def check(self) -> dict[str, str]:
        """An entry for a policy's `checks`."""
        return {"check": self.rule, "where": self.where}


@dataclass(frozen=True)
class WeakSlices:
    data: str
    metric: str
    overall: Level
    # The widest gap first.
    slices: tuple[WeakSlice, ...]
    candidates: int
    searched: tuple[str, ...]
    left_out: Mapping[str, str]
    notes: tuple[str, ...]
    change: Change | None = None

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: an unbounded end is null."""
        slices = [
            {"where": s.where, **asdict(s.level), "confirmation": asdict(s.confirmation), "check": s.check}
            for s in self.slices
        ]
        return dict(json.loads(json.dumps(asdict(self) | {"slices": slices}), parse_constant=lambda _: None))

    def __str__(self) -> str:
        return self.text()

    def text(self, *, ascii_only: bool = False) -> str:
        """YAML: everything but the checks is a comment."""
        found = counted(len(self.slices), "weak slice") if self.slices else "No weak slice"
        since = f" since {self.change.since}" if self.change else ""
        lines = [
            _comment(f"{found} in {self.data}, of {counted(self.candidates, 'candidate')}"),
            _comment(f"All {self.overall.rows:,} rows{since}: {self._said(self.overall)}"),
        ]
        if change := self.change:
            number = _notation(self.overall.value)
            amount = f"{number.signed(change.value)} {number.interval(*change.interval)}"
            lines.append(_comment(f"Together they changed by {amount}"))
        for each in self.slices:
            level, proof = each.level, each.confirmation
            share = f"{100 * level.rows / self.overall.rows:.3g}%"
            low, high = sorted(map(abs, proof.interval))
            gap = _notation(proof.gap)
            verb = "is worse" if level.baseline is None else "lost more"
            if self.change:
                verb = "rose more" if proof.gap > 0 else "fell more"
            lines += [
                "",
                _comment(f"{level.rows:,} rows ({share}): {self._said(level)}"),
                _comment(
                    f"On the held-out half it {verb} than the other rows "
                    f"by {gap(abs(proof.gap))} {gap.interval(low, high)}"
                ),
                f"- check: {_scalar(each.rule, ascii_only)}",
                f"  where: {_scalar(each.where, ascii_only)}",
            ]
        by_reason: dict[str, list[str]] = {}
        for name, why in self.left_out.items():
            by_reason.setdefault(why, []).append(name)
        lines += ["", _comment(f"Searched: {listed(self.searched) or 'no column'}")]
        lines += [_comment(f"Left out, as {why}: {listed(names)}") for why, names in by_reason.items()]
        return "\n".join([*lines, *(_comment(f"Note: {note}") for note in self.notes)])

    def _said(self, level: Level) -> str:
        number = _notation(level.value)
        references = {"baseline": level.baseline, "earlier": level.earlier}
        against = "".join(
            f", {name} {number(value)}" for name, value in references.items() if value is not None
        )
        return f"{self.metric} {number(level.value)} {number.interval(*level.interval)}{against}"


def _notation(value: float) -> Notation:
    return notation_for(value if math.isfinite(value) else 0)


def _comment(text: str) -> str:
    return f"# {printable(text)}"


def _scalar(text: str, ascii_only: bool) -> str:
    """On one line, with whatever a terminal would not show as it is escaped."""
    shows = text.isprintable() and (text.isascii() or not ascii_only)
    style = None if shows else '"'
    dumped = yaml.safe_dump(text, default_style=style, allow_unicode=shows, width=math.inf)
    return dumped.partition("\n")[0]
