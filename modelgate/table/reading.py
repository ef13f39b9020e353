"""What one check reads: its rows, its slices, and each model's columns."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

from modelgate.metrics.definition import NON_NEGATIVE, Domain
from modelgate.policy.model import Check, SliceKey
from modelgate.table.binding import Binding
from modelgate.table.inputs import Input


class Scope(NamedTuple):
    """Which rows a check selects, of those that the policy's `where` keeps."""

    where: Input | None = None
    last: timedelta | None = None
    # Whether it leaves out the rows that are younger than the `label_delay`.
    waits: bool = False
    # After a join: the row numbers of the tables whose rows these are.
    tables: tuple[str, ...] = ()
    # Whether a row has the age of its query's newest row, so that a query is kept or left out whole.
    whole_queries: bool = False


class Slicing(NamedTuple):
    keys: tuple[SliceKey, ...]
    scope: Scope
    # Whether a slice that has only rows from before the check's `last` is a slice all the same.
    keeps_stalled: bool = False

    @property
    def inputs(self) -> tuple[Input, ...]:
        return slice_inputs(self.keys)

    @property
    def key(self) -> str:
        """The column of each row's slice, by number."""
        return f"slice\x1f{self}"


def slice_inputs(keys: tuple[SliceKey, ...]) -> tuple[Input, ...]:
    return tuple(
        Input(key.column, "number" if key.is_decile else "day" if key.period else "slice") for key in keys
    )


@dataclass(frozen=True)
class Reading:
    check: Check
    model: Binding
    baseline: Binding | None
    scope: Scope
    # The policy's own columns, where this check needs them.
    weight: Input | None
    cluster: Input | None
    time: Input | None
    # The time again, if the interval allows for errors that come in runs. A row may lack it.
    order: Input | None = None
    # Where a row may be there several times: its fold, its seed, and what tells that it is the same row.
    fold: Input | None = None
    seed: Input | None = None
    ids: tuple[Input, ...] = ()

    @property
    def numbered(self) -> dict[str, tuple[Input, ...]]:
        """The inputs whose combinations of values are numbered, by what they stand for."""
        rollup = tuple(Input(name, "id") for name in self.check.rollup)
        single = {"cluster": self.cluster, "seed": self.seed}
        own = {"id": self.ids, "rollup": rollup} | {name: (read,) for name, read in single.items() if read}
        return (
            self.model.groups
            | self.model.harness_keys
            | {name: inputs for name, inputs in own.items() if inputs}
        )

    @property
    def slicing(self) -> Slicing | None:
        """Without deciles, which are cut later."""
        keys = tuple(key for key in self.check.by if not key.is_decile)
        rule = self.check.rule
        # A floor on the rows is there to find a lost feed, so it must not pass one that has no rows at all.
        is_floor = rule.call.metric.name in ("count", "rows") and rule.operator[0] != "<" and not rule.across
        keeps_stalled = is_floor and bool(self.check.last) and not any(key.period for key in self.check.by)
        return Slicing(keys, self.scope, keeps_stalled) if keys else None

    @property
    def bindings(self) -> list[Binding]:
        return [self.model, self.baseline] if self.baseline else [self.model]

    @property
    def describing(self) -> list[Input]:
        """The inputs that say which rows count and how much, and that no metric computes with."""
        own = (self.scope.where, self.weight, self.cluster, self.time)
        return [*filter(None, own), *slice_inputs(self.check.by)]

    @cached_property
    def required(self) -> dict[Input, list[Domain]]:
        """The inputs that must have a value, with the domains that it must lie in."""
        required: dict[Input, list[Domain]] = {
            read: [] for read in (self.scope.where, self.cluster, self.time, self.fold) if read
        }
        required |= {read: [] for inputs in self.numbered.values() for read in inputs}
        if self.weight:
            required[self.weight] = [NON_NEGATIVE]
        for binding in self.bindings:
            for read, domains in binding.required.items():
                required[read] = [*required.get(read, ()), *domains]
        return required

    @cached_property
    def sampled(self) -> set[Input]:
        """Those of them that only a sample of the rows needs to have."""
        return {read for binding in self.bindings for read in binding.sampled}

    @cached_property
    def inputs(self) -> list[Input]:
        """With those whose missing values are a slice or a category."""
        optional = [*sorted(self.model.optional), *filter(None, [self.order])]
        return list(dict.fromkeys([*self.required, *optional, *slice_inputs(self.check.by)]))
