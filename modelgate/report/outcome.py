"""What one check found, over all of its slices."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import polars as pl

from modelgate.errors import Location
from modelgate.policy.model import Operator, Reference, Severity, WatchPeriod

# Worst first.
Status = Literal["fail", "undefined", "inconclusive", "waived", "pass", "skipped"]
STATUSES: tuple[Status, ...] = get_args(Status)
SHARES = pl.List(pl.Struct({"kind": pl.String, "name": pl.String, "before": pl.Float64, "now": pl.Float64}))
# A period's start is in seconds since 1970.
PERIODS = pl.List(pl.Struct({"start": pl.Float64, "value": pl.Float64, "bar": pl.Float64}))


@dataclass(frozen=True)
class Result:
    """One check on one slice. Numbers are finite or None."""

    slice: dict[str, str | None]
    status: Status
    rows: int
    # The rows that it would have read too, but that lack a value or a partner.
    missing: int
    value: float | None
    # The ends of the value's interval. Both are None without one; one is None if it is unbounded.
    low: float | None
    high: float | None
    # The resolved bar; with `between`, the lower one.
    bar: float | None
    # How far the value is on the right side of the bar: negative for a miss.
    margin: float | None
    reference: float | None
    # The interval of value − reference.
    difference_low: float | None
    difference_high: float | None
    p_value: float | None
    # About how many rows would settle an inconclusive result.
    rows_needed: float | None
    # The score threshold that an operating point found.
    threshold: float | None
    # Why it is undefined, inconclusive, skipped or waived; or a caveat on a pass.
    reason: str | None
    # For the worst few results of a drift check: the parts of the column, each with the fields of SHARES.
    shares: list[dict[str, Any]] | None = None
    # For a watch whose alarm stands: the period in which the miss most likely began, as an ISO time.
    since: str | None = None
    # For the worst few results of a watch: its values through time, each with the fields of PERIODS.
    periods: list[dict[str, float]] | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """A check and its results, kept as columns so that 100,000 slices cost no loop."""

    rule: str
    metric: str
    # The metric with its arguments and filter: what stays the same when only the bar is edited.
    measure: str
    # A row for each slice, sorted, with a column for each field of Result but `slice`.
    table: pl.DataFrame
    # The rows that are about a slice, with a text column for each slice key; None if there are none.
    slices: pl.DataFrame | None = None
    # None for the check that is added against a constant model.
    operator: Operator | None = None
    upper_bar: float | None = None
    reference: Reference | None = None
    severity: Severity = "error"
    name: str | None = None
    location: Location | None = None
    # The check's own `where` and `last`, in words.
    scope: str | None = None
    # The level at which intervals decide; None when values decide, and intervals are at 95%.
    confidence: float | None = None
    inconclusive_passes: bool = False
    unit: Literal["seconds"] | None = None
    # What its interval counts, if not rows.
    evidence: Literal["queries", "series"] | None = None
    # The check's slice keys, which a gap has even when `slices` is None.
    by: tuple[str, ...] = ()
    watch: WatchPeriod | None = None

    @property
    def overall(self) -> int:
        """1 if the first row is about the whole check, as a gap is, and not about one slice; else 0."""
        return self.table.height - (0 if self.slices is None else self.slices.height)

    @cached_property
    def counts(self) -> Counter[Status]:
        return Counter(dict(self.table["status"].value_counts().iter_rows()))

    @property
    def is_explained(self) -> bool:
        """Whether any result has `shares`."""
        return "shares" in self.table.columns and self.table["shares"].count() > 0

    @property
    def status(self) -> Status:
        """That of the worst slice."""
        return next(status for status in STATUSES if self.counts[status])

    @property
    def blocks(self) -> bool:
        """Whether this check keeps the gate from passing."""
        return self.severity == "error" and not self.holds

    @property
    def holds(self) -> bool:
        return not self.objects_to(self.status)

    def objects_to(self, status: Status) -> bool:
        """Whether a result with this status keeps the check from holding."""
        if status == "inconclusive":
            return not self.inconclusive_passes
        return status in ("fail", "undefined")

    def results(self) -> list[Result]:
        return self._results(pl.int_range(self.table.height, eager=True))

    def worst(self, count: int, *statuses: Status) -> list[Result]:
        """The worst results, of these statuses if any are given: by status, then by margin."""
        statuses = statuses or STATUSES
        if not any(self.counts[status] for status in statuses):
            return []
        if self.table.height == 1:
            return self.results()[:count]
        status = pl.col("status").cast(pl.Enum(STATUSES))
        ranked = self.table.lazy().with_row_index().filter(status.is_in(statuses))
        return self._results(ranked.sort(status, "margin", "index").head(count).collect()["index"])

    def led_by_overall(self, results: list[Result]) -> list[Result]:
        """The overall result, if there is one, and then those of `results` that are about a slice."""
        overall = self._results(pl.int_range(self.overall, eager=True))
        return overall + [result for result in results if result.slice]

    def _results(self, rows: pl.Series) -> list[Result]:
        # Each row's place in `slices`; −1 for the overall row.
        places = rows.cast(pl.Int64) - self.overall
        named = iter([] if self.slices is None else self.slices[places.filter(places >= 0)].to_dicts())
        slices = [next(named) if place >= 0 else {} for place in places]
        return [Result(key, **row) for key, row in zip(slices, self.table[rows].to_dicts(), strict=True)]
