"""The Report: the one thing that a run returns and every format renders."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from modelgate.errors import DataError, GateFailed, InvalidData
from modelgate.metrics.definition import Task
from modelgate.report.outcome import Outcome

Verdict = Literal["pass", "fail", "invalid", "inconclusive"]

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "invalid": 3, "inconclusive": 4}


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    # When the run counts as having happened, in UTC.
    time: datetime
    task: Task
    # What to call the data and the policy.
    data: str
    policy: str | None = None
    outcomes: tuple[Outcome, ...] = ()
    data_errors: tuple[DataError, ...] = ()
    notes: tuple[str, ...] = ()
    # Rows evaluated; removed by `where`; dropped under `max_missing`; still waiting for a label.
    rows: int = 0
    filtered: int = 0
    missing: int = 0
    pending: int = 0
    # Where decisions came from, such as "score >= 0.5"; None if no check reads them.
    decisions: str | None = None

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
