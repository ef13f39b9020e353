"""A loaded policy: valid, resolved and immutable."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal

from modelgate.errors import Location
from modelgate.metrics.definition import Call, Task
from modelgate.readers.options import Query, ReadOptions

Operator = Literal[">=", ">", "<=", "<", "between"]
Reference = Literal["baseline", "naive", "previous"]
Period = Literal["day", "week", "month", "quarter", "year"]
Severity = Literal["error", "warn"]
# One value for each slice key. None is the slice of rows where the value is missing.
Slice = tuple[str | None, ...]
# Class to column; column names that are also the class names; or a pattern such as "p_*".
ClassColumns = Mapping[str, str] | tuple[str, ...] | str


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
    period: Period | None = None

    def __str__(self) -> str:
        return f"{self.period}({self.column})" if self.period else self.column


@dataclass(frozen=True)
class Waiver:
    until: date
    reason: str
    # One value for each slice key, or None for the whole check.
    slice: Slice | None = None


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


@dataclass(frozen=True)
class Columns:
    """The column mapped to each role. None means not mapped: defaults are applied against the table."""

    label: str | None = None
    target: str | None = None
    score: str | None = None
    prediction: str | None = None
    top_score: str | None = None
    weight: str | None = None
    id: tuple[str, ...] = ()
    cluster: str | None = None
    time: str | None = None
    scores: ClassColumns | None = None
    labels: ClassColumns | None = None
    series: tuple[str, ...] = ()
    lower: str | None = None
    upper: str | None = None
    quantiles: Mapping[float, str] = field(default_factory=dict)
    query: str | None = None
    item: str | None = None


@dataclass(frozen=True)
class Baseline:
    """A second model: the output columns that differ, its own threshold, or its own rows."""

    columns: Columns = field(default_factory=Columns)
    threshold: float | None = None
    where: str | None = None


@dataclass(frozen=True)
class Policy:
    checks: tuple[Check, ...]
    task: Task = "binary"
    columns: Columns = field(default_factory=Columns)
    positive: str | None = None
    threshold: float | None = None
    allow_constant: bool = False
    baseline: Baseline | None = None
    # Paths, patterns or URLs, already relative to the working directory; or a database query.
    data: tuple[str, ...] | Query | None = None
    read: ReadOptions = field(default_factory=ReadOptions)
    derive: Mapping[str, str] = field(default_factory=dict)
    where: str | None = None
    max_missing: float = 0.0
    label_delay: timedelta | None = None
    # What a check takes unless it has its own. Each of `checks` already holds the result.
    confidence: float | None = None
    inconclusive_passes: bool = False
    # The gate's own name, which keeps its history apart from other gates'.
    name: str | None = None
    # The file as the user named it; None for a mapping or a list of rules.
    path: str | None = None
