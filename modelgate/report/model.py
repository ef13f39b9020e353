"""The Report: the one thing that a run returns and every format renders."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from modelgate.errors import DataError, GateFailed, InvalidData
from modelgate.report.files import Format, format_of, require_format, write_atomically
from modelgate.report.outcome import Outcome
from modelgate.report.text import needs_ascii, render_text
from modelgate.report.wording import headline

if TYPE_CHECKING:
    from modelgate.report.charts import Charts

Verdict = Literal["pass", "fail", "invalid", "inconclusive"]

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "invalid": 3, "inconclusive": 4}


@dataclass(frozen=True)
class Digests:
    """SHA-256, in hexadecimal, of the resolved policy, each local data file and the model."""

    policy: str
    data: Mapping[str, str] = field(default_factory=dict)
    model: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    # When the run counts as having happened, in UTC.
    time: datetime
    task: str
    # What to call the data and the policy.
    data: str
    policy: str | None = None
    outcomes: tuple[Outcome, ...] = ()
    data_errors: tuple[DataError, ...] = ()
    notes: tuple[str, ...] = ()
    # Rows evaluated; removed by `where`; lacking something that a check needs; still waiting for a label.
    rows: int = 0
    filtered: int = 0
    missing: int = 0
    pending: int = 0
    # Where decisions came from, such as "score >= 0.5"; None if no check reads them.
    decisions: str | None = None
    # What keeps this gate's runs apart from others' in a history folder.
    gate: str | None = None
    digests: Digests | None = None
    # The policy as it was applied, in the keys of a policy file, without secrets.
    resolved_policy: Mapping[str, Any] | None = None
    # What to call each table that the run reads, whether the policy or an option named it.
    inputs: Mapping[str, str] = field(default_factory=dict)
    # Earlier runs' values by `Outcome.measure`; for a sliced check, the worst slice's.
    trends: Mapping[str, Sequence[tuple[datetime, float]]] = field(default_factory=dict)
    # For the HTML report.
    charts: Charts | None = None

    @property
    def verdict(self) -> Verdict:
        if self.data_errors:
            return "invalid"
        blocking = {outcome.status for outcome in self.outcomes if outcome.blocks}
        if blocking - {"inconclusive"} or not self.outcomes:
            return "fail"
        return "inconclusive" if blocking else "pass"

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def __bool__(self) -> bool:
        return self.passed

    def raise_for_verdict(self) -> None:
        """Raise GateFailed, or its subclass InvalidData, unless the verdict is `pass`."""
        if not self.passed:
            raise (InvalidData if self.verdict == "invalid" else GateFailed)(self)

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return dict(json.loads(self.render("json")))

    def render(self, format: Format) -> str:
        require_format(format)
        # Each format has a module, which is imported only if it is asked for.
        return str(getattr(import_module(f"modelgate.report.{format}"), f"render_{format}")(self))

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write atomically, in the format that the extension names: .json .html .md .xml or .prom."""
        from modelgate.report.prometheus import render_prometheus

        kind, name = format_of(path), Path(path).name
        write_atomically(path, render_prometheus(self, name) if kind == "prometheus" else self.render(kind))

    def __str__(self) -> str:
        return render_text(self, ascii_only=needs_ascii(sys.stdout))

    def __repr__(self) -> str:
        return f"<Report {self.verdict}: {headline(self)}>"

    def _repr_html_(self) -> str:
        from modelgate.report.html import fragment

        return fragment(self)
