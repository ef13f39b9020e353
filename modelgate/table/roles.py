"""Which column plays which role, for one model."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from modelgate.errors import BadData, DataError, PolicyError, listed
from modelgate.policy.model import Baseline, Columns, Policy
from modelgate.policy.sql import columns_read
from modelgate.readers.source import Source
from modelgate.table.columns import DATA
from modelgate.table.inputs import BASELINE, Input
from modelgate.table.origins import Origins
from modelgate.table.spelling import as_class, in_class_order


@dataclass(frozen=True)
class Model:
    policy: Policy
    columns: Columns
    threshold: float | None
    # The table that holds its outputs, and the one that holds the truth, which may be the same.
    source: Source
    truth_source: Source
    side: str = ""
    # A second model in the same rows has no output unless it maps one.
    mapped_only: bool = False
    _by_class: dict[str, dict[str, str]] = field(default_factory=dict, init=False)

    @cached_property
    def available(self) -> Collection[str]:
        return dict.fromkeys([*self.source.columns, *self.policy.derive])

    @cached_property
    def truth_available(self) -> Collection[str]:
        return dict.fromkeys([*self.truth_source.columns, *self.policy.derive])

    def name(self, role: str) -> str | None:
        """The mapped column; else the role's own name, unless that column has another role."""
        if role in self.columns:
            return str(self.columns[role])
        task = self.policy.task
        if role not in task.roles or not task.roles[role].by_name:
            return None
        if self.mapped_only and role in task.outputs:
            return None
        # A query is an id by nature, so being part of the id, or the cluster, is no second use.
        spared = ("id", "cluster") if task.roles[role].type == "id" else ()
        baseline = self.policy.baseline.columns if self.policy.baseline else Columns()
        taken = [name for other in self.columns if other not in spared for name in self.columns.names(other)]
        taken += [name for other in baseline if other != role for name in baseline.names(other)]
        return None if role in taken else role

    def required_name(self, role: str) -> str:
        if (name := self.name(role)) is None:
            raise self.unmapped(role)
        return name

    def has(self, role: str) -> bool:
        return role in self.columns or self.name(role) in self.available

    def holds(self, column: str) -> bool:
        """Whether its own table has the column, or all that it is derived from."""
        return bool(Origins(self.policy, self.source).wholly_from(DATA, Input(column, "any")))

    def holds_all(self, sql: str) -> bool:
        return all(map(self.holds, columns_read(sql)))

    def names(self, roles: Iterable[str]) -> list[str]:
        """The columns that would play these roles, whether or not a check reads them."""
        names: list[str] = []
        for role in roles:
            if self.policy.task.roles[role].shape == "classes":
                names += self.classes(role).values()
            else:
                names += self.columns.names(role) or filter(None, [self.name(role)])
        return names

    def classes(self, role: str) -> dict[str, str]:
        """As `class_columns`, but empty where that raises."""
        with suppress(BadData, PolicyError):
            return self.class_columns(role)
        return {}

    def class_columns(self, role: str) -> dict[str, str]:
        """By class, in order. Classes come from names, never from positions."""
        if role not in self._by_class:
            pairs = self._named_classes(role)
            classes = as_class(pl.Series([name for name, _ in pairs]))
            if classes.is_duplicated().any():
                raise BadData(DataError(f'two of the {role} columns are for the class "{classes.mode()[0]}"'))
            columns = dict(zip(classes, (column for _, column in pairs), strict=True))
            self._by_class[role] = {name: columns[name] for name in in_class_order(columns)}
        return self._by_class[role]

    def _named_classes(self, role: str) -> list[tuple[str, str]]:
        given = self.columns.get(role)
        if given is None:
            raise self.unmapped(role)
        if not isinstance(given, str):
            return list(given.items()) if isinstance(given, dict) else [(name, name) for name in given]
        task, baseline = self.policy.task, self.policy.baseline
        taken = {*self.columns.names(), *map(self.name, task.roles)}
        # With "y_*" and "y_*_score", the longer pattern has the first claim.
        mapped = [*self.policy.columns.names(), *(baseline.columns.names() if baseline else ())]
        longer = [_pattern(name) for name in mapped if "*" in name and len(name) > len(given)]
        available = self.truth_available if role in task.truths else self.available
        free = [n for n in available if n not in taken and not any(p.fullmatch(n) for p in longer)]
        pairs = [(match[1], match[0]) for match in map(_pattern(given).fullmatch, free) if match]
        if not pairs:
            raise BadData(DataError(f"matches no column. The table has: {listed(available)}", given))
        return pairs

    def unmapped(self, role: str) -> PolicyError:
        section = "baseline" if self.mapped_only else "columns"
        return PolicyError(
            f'The checks need a column for the role "{role}". Map it: {section}: {{{role}: ...}}.'
        )


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile("(.+)".join(map(re.escape, text.split("*", 1))), re.IGNORECASE)


def model_of(policy: Policy, data: Source, labels: Source | None = None) -> Model:
    return Model(policy, policy.columns, policy.threshold, data, labels or data)


def baseline_model(model: Model, other: Source | None) -> Model:
    """In other columns of the same rows, in other rows of the same table, or in a table of its own."""
    policy, own = model.policy, model.policy.baseline or Baseline()
    in_same_rows = other is None and not own.where
    columns = policy.columns
    if own.columns:
        # The model's outputs must not stand in for those that the baseline lacks.
        shared = {role: name for role, name in columns.items() if role not in policy.task.outputs}
        columns = Columns(shared | own.columns)
    elif in_same_rows and model.name("score"):
        # With only a threshold of its own, the baseline is the same score, cut elsewhere.
        columns = Columns(columns | {"score": model.name("score")})
    threshold = (
        own.threshold if own.threshold is not None or "prediction" in own.columns else policy.threshold
    )
    if other:
        model = replace(model, source=other)
    return replace(
        model,
        columns=columns,
        threshold=threshold,
        side="" if in_same_rows else BASELINE,
        mapped_only=bool(own.columns) or in_same_rows,
    )
