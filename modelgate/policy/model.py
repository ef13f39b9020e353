"""A loaded policy: valid, resolved and immutable."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from fnmatch import fnmatchcase
from typing import Any, Literal

from modelgate.errors import Location
from modelgate.metrics.definition import Call
from modelgate.policy.schema import Schema
from modelgate.policy.sql import columns_read
from modelgate.readers.options import Query, ReadOptions
from modelgate.tasks.base import Task
from modelgate.tasks.registry import DEFAULT

Operator = Literal[">=", ">", "<=", "<", "between"]
Reference = Literal["baseline", "naive", "previous", "reference"]
Period = Literal["day", "week", "month", "quarter", "year"]
WatchPeriod = Literal["hour", "day", "week", "month"]
Severity = Literal["error", "warn"]
# One value for each slice key. None is the slice of rows where the value is missing.
Slice = tuple[str | None, ...]
# Class to column; column names that are also the class names; or a pattern such as "p_*".
ClassColumns = Mapping[str, str] | tuple[str, ...] | str
# Paths, patterns or URLs, already relative to the working directory; or a database query.
NamedTable = tuple[str, ...] | Query


@dataclass(frozen=True)
class Rule:
    """`text` is the rule in one ASCII spelling, such as "auc >= baseline - 0.005"."""

    text: str
    call: Call
    operator: Operator
    # The bar; the lower bar of `between`; or the signed margin added to the reference.
    bar: float
    upper_bar: float | None = None
    reference: Reference | None = None
    # Whether the margin is a share of |reference|.
    relative: bool = False
    across: Literal["gap", "ratio"] | None = None
    # The slice that the others are compared with: one value for each slice key.
    to: Slice | None = None


@dataclass(frozen=True)
class SliceKey:
    column: str
    period: Period | Literal["decile"] | None = None

    @property
    def is_decile(self) -> bool:
        return self.period == "decile"

    def __str__(self) -> str:
        return f"{self.period}({self.column})" if self.period else self.column


@dataclass(frozen=True)
class Waiver:
    until: date
    reason: str
    # One value for each slice key, or None for the whole check.
    slice: Slice | None = None
    approved_by: str | None = None


@dataclass(frozen=True)
class Check:
    """One rule and its options. The policy's own `confidence` and `inconclusive` are filled in."""

    rule: Rule
    location: Location
    name: str | None = None
    severity: Severity = "error"
    by: tuple[SliceKey, ...] = ()
    min_rows: int = 0
    min_class_rows: int = 0
    expect: tuple[Slice, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    confidence: float | None = None
    inconclusive_passes: bool = False
    where: str | None = None
    last: timedelta | None = None
    watch: WatchPeriod | None = None
    # In place of the policy's own weight.
    weight: str | None = None
    rollup: tuple[str, ...] = ()
    owner: str | None = None
    description: str | None = None

    def blocks_on(self, day: date) -> bool:
        """Whether a failure can block the model on this day: it is neither a warning nor wholly waived."""
        is_waived = any(waiver.slice is None and day <= waiver.until for waiver in self.waivers)
        return self.severity == "error" and not is_waived

    def measured_columns(self) -> list[str]:
        """The columns that its metric reads by name, and not by role."""
        call = self.rule.call
        names = [name.removeprefix("column:") for name in call.reads if name.startswith("column:")]
        for argument in call.metric.arguments:
            value = call[argument.name]
            if argument.kind in ("column", "amount", "sql") and isinstance(value, str):
                names += columns_read(value) if argument.kind == "sql" else [value]
        return names

    def named_columns(self) -> list[str]:
        """The measured columns, and those of its slices, its groups, its weight and its filter."""
        filtered_on = columns_read(self.where) if self.where else []
        return [
            *self.measured_columns(),
            *(key.column for key in self.by),
            *self.rollup,
            *filter(None, [self.weight]),
            *filtered_on,
        ]


class Columns(dict[str, Any]):
    """What the policy maps to each role. Defaults are applied later, against the table."""

    def names(self, *roles: str) -> list[str]:
        """The columns and patterns that are mapped to these roles, or to any role if none is given."""
        names: list[str] = []
        for role in roles or self:
            mapped = self.get(role, ())
            mapped = mapped.values() if isinstance(mapped, dict) else mapped
            names += [mapped] if isinstance(mapped, str) else mapped
        return names


def is_among(column: str, names_or_patterns: Iterable[str]) -> bool:
    """Names match in any letter case, and * in a pattern matches any text."""
    patterns = (name.casefold().replace("[", "[[]") for name in names_or_patterns)
    return any(fnmatchcase(column.casefold(), pattern) for pattern in patterns)


@dataclass(frozen=True)
class Baseline:
    """A second model: the output columns that differ, its own threshold, or its own rows."""

    columns: Columns = field(default_factory=Columns)
    threshold: float | None = None
    where: str | None = None


@dataclass(frozen=True)
class Policy:
    checks: tuple[Check, ...]
    task: Task = DEFAULT
    columns: Columns = field(default_factory=Columns)
    # How a second table lines up with the data. None means by id, or else by row if the truth confirms it.
    match: Literal["id", "row", "cluster"] | None = None
    positive: str | None = None
    # The classes of a multiclass task from the lowest to the highest, if they have an order.
    classes: tuple[str, ...] = ()
    threshold: float | None = None
    allow_constant: bool = False
    baseline: Baseline | None = None
    # The inputs that the policy names itself. One that the caller gives wins.
    data: NamedTable | None = None
    labels: NamedTable | None = None
    baseline_data: NamedTable | None = None
    drift_from: NamedTable | None = None
    history: str | None = None
    model: str | None = None
    read: ReadOptions = field(default_factory=ReadOptions)
    derive: Mapping[str, str] = field(default_factory=dict)
    where: str | None = None
    # The table must meet each of them: the furthest ancestor's comes first, and one from Python last.
    schemas: tuple[Schema, ...] = ()
    max_missing: float = 0.0
    label_delay: timedelta | None = None
    # The chance of any false alarm in a year, over all watches.
    false_alarms: float = 0.05
    # What a check takes unless it has its own. Each of `checks` already holds the result.
    confidence: float | None = None
    inconclusive_passes: bool = False
    # The gate's own name, which keeps its history apart from other gates'.
    name: str | None = None
    owner: str | None = None
    description: str | None = None
    # The file as the user named it; None for a mapping or a list of rules.
    path: str | None = None
