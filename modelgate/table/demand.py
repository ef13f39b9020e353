"""Everything that a policy's checks ask of a table, gathered before any row is read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from modelgate.errors import BadData, DataError
from modelgate.metrics.definition import FINITE, NON_NEGATIVE, Domain
from modelgate.policy.model import Check, Policy, SliceKey
from modelgate.table.binding import Bound, bind
from modelgate.table.inputs import Input, Kind, Scope
from modelgate.table.roles import Model

_SERIES_HINT = (
    "mase needs one row for each series and time. Map every column that tells series apart, "
    "a backtest's origin too: `columns: {series: [store, cutoff]}`."
)
_ITEM_HINT = "A query lists each item once. Remove the repeats, or pick one model's rows with `where`."


class Slicing(NamedTuple):
    keys: tuple[SliceKey, ...]
    scope: Scope

    @property
    def inputs(self) -> list[Input]:
        return [Input(key.column, "day" if key.period else "key") for key in self.keys]

    @property
    def key(self) -> str:
        return f"slice\x1f{self.keys}\x1f{self.scope.key}"


@dataclass(frozen=True)
class Reading:
    """What one check reads."""

    scope: Scope
    slicing: Slicing | None
    model: Bound
    baseline: Bound | None
    # Whether its metric is defined on whole queries or series.
    is_grouped: bool


@dataclass
class Demand:
    policy: Policy
    readings: dict[Check, Reading] = field(default_factory=dict)
    # Where each input must have a value, by the domain that the value must be in.
    required: dict[Input, dict[Domain, set[Scope]]] = field(default_factory=dict)
    # Inputs whose missing values are a slice or a category.
    optional: set[Input] = field(default_factory=set)
    shares: dict[tuple[Input, ...], set[Scope]] = field(default_factory=lambda: defaultdict(set))
    rising: dict[tuple[Input, ...], set[Scope]] = field(default_factory=lambda: defaultdict(set))
    # Columns that no two rows may share; and what to do if some do, unless they are plain ids.
    unique: dict[tuple[Input, ...], str | None] = field(default_factory=dict)
    # Columns whose values are numbered, by the role that the numbers play.
    numbered: dict[str, tuple[Input, ...]] = field(default_factory=dict)
    truths: set[Input] = field(default_factory=set)
    # The baseline's own copy of each truth, which must agree.
    copies: dict[Input, Input] = field(default_factory=dict)
    weight: Input | None = None
    time: Input | None = None
    item: Input | None = None

    @property
    def inputs(self) -> list[Input]:
        return sorted({*self.required, *self.optional, *self.copies.values()})

    def is_opaque(self, read: Input) -> bool:
        """Whether all that matters is which of its values are equal. Ties in a ranking go by the item."""
        return read != self.item if read.kind == "id" else read.kind in ("class", "key", "day", "cluster")

    @property
    def scopes(self) -> set[Scope]:
        return {reading.scope for reading in self.readings.values()}

    @property
    def slicings(self) -> list[Slicing]:
        return list(dict.fromkeys(reading.slicing for reading in self.readings.values() if reading.slicing))

    @property
    def scored(self) -> list[str]:
        """The classes that have a score column, if any check reads those."""
        bounds = (bound for reading in self.readings.values() for bound in (reading.model, reading.baseline))
        return next((bound.scored for bound in bounds if bound and bound.scored), [])

    def scopes_of(self, read: Input) -> set[Scope]:
        return set().union(*self.required[read].values())

    def require(self, read: Input, domain: Domain = FINITE, scope: Scope = Scope()) -> Input:  # noqa: B008
        if read.kind == "any":
            self.optional.add(read)
        else:
            self.required.setdefault(read, {}).setdefault(domain, set()).add(scope)
        return read

    def add(self, check: Check, model: Model, baseline: Model | None) -> None:
        call, columns = check.rule.call, self.policy.columns
        own = bind(model, call, with_label=check.min_class_rows > 0)
        other = bind(baseline, call) if baseline and check.rule.reference == "baseline" else None
        if other and other.scored and own.scored and other.scored != own.scored:
            raise BadData(
                DataError("the baseline's score columns are not for the same classes as the model's")
            )
        waits = bool(self.policy.label_delay) and (bool(own.truths) or call.metric.name == "rows")
        scope = Scope(check.where, check.last, waits)
        slicing = Slicing(check.by, scope) if check.by else None
        is_grouped = "query" in call.reads or "series" in call.reads
        self.readings[check] = Reading(scope, slicing, own, other, is_grouped)

        for bound in filter(None, (own, other)):
            self._add_bound(bound, scope)
        self.optional.update(slicing.inputs if slicing else ())
        if check.where:
            self.require(Input(check.where, "condition"))
        if columns.time and (check.last or self.policy.label_delay or "time" in own.terms):
            self.time = self.require(Input(columns.time, "time"))
        if columns.weight:
            self.weight = self.require(Input(columns.weight, "number"), NON_NEGATIVE, scope)
        self._number("cluster", [columns.cluster], scope)
        if "series" in call.reads:
            self._number("series", columns.series, scope)
            self._unique([*columns.series, columns.time], _SERIES_HINT)
        if "query" in call.reads:
            self._number("query", [model.name("query")], scope)
            self.item = Input(model.required_name("item"), "id")
        if self.policy.task == "ranking":
            self._unique([model.name("query"), model.name("item")], _ITEM_HINT)
        self._unique(columns.id)

    def _add_bound(self, bound: Bound, scope: Scope) -> None:
        for read, domain in bound.domains:
            self.require(read, domain, scope)
        self.truths.update(bound.truths)
        if bound.shares:
            self.shares[bound.shares].add(scope)
        if bound.rising:
            self.rising[bound.rising].add(scope)

    def _number(self, role: str, names: Sequence[str | None], scope: Scope) -> None:
        # Queries and series are read as ids anyway, to find rows that repeat.
        kind: Kind = "cluster" if role == "cluster" else "id"
        if reads := tuple(self.require(Input(name, kind), scope=scope) for name in names if name):
            self.numbered[role] = reads

    def _unique(self, names: Sequence[str | None], hint: str | None = None) -> None:
        if reads := tuple(self.require(Input(name, "id")) for name in names if name):
            self.unique.setdefault(reads, hint)
