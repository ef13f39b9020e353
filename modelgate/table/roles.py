"""Which column plays which role, for one model."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from modelgate.errors import BadData, DataError, PolicyError, listed
from modelgate.policy.model import ClassColumns, Columns, Policy
from modelgate.policy.sql import with_sources
from modelgate.table.spelling import as_class, in_class_order

DEFAULT_NAMES = ("label", "target", "score", "prediction", "query", "item")


def mapped_names(columns: Columns) -> list[str]:
    """Every column, or pattern of columns, that has been given a role."""
    names: list[str] = []
    for value in vars(columns).values():
        names += (
            [value]
            if isinstance(value, str)
            else value.values()
            if isinstance(value, Mapping)
            else value or ()
        )
    return names


@dataclass(frozen=True)
class Model:
    policy: Policy
    columns: Columns
    threshold: float | None
    # The columns of the table that holds its outputs, and of the one that holds the truth.
    available: Collection[str]
    truth_available: Collection[str]
    side: str = ""
    # A second model in the same rows has no output unless it maps one.
    mapped_only: bool = False
    _by_class: dict[str, dict[str, str]] = field(default_factory=dict, init=False)

    def name(self, role: str) -> str | None:
        """The mapped column; else the role's own name, unless that column has another role."""
        if mapped := getattr(self.columns, role):
            return str(mapped)
        if role not in DEFAULT_NAMES or (self.mapped_only and role in ("score", "prediction")):
            return None
        if role in ("query", "item") and role in (*self.columns.id, self.columns.cluster):
            # These two are ids by nature, so neither role is a second use.
            return role
        taken = mapped_names(self.columns)
        if self.policy.baseline:
            taken += mapped_names(replace(self.policy.baseline.columns, **{role: None}))  # type: ignore[arg-type]
        return None if role in taken else role

    def resolve(self, column: str) -> str:
        """`psi(column=score)` means the column that plays that role, if none has the name itself."""
        is_role = column in DEFAULT_NAMES and column not in {*self.available, *self.truth_available}
        return (getattr(self.columns, column) if is_role else None) or column

    def required_name(self, role: str) -> str:
        if (name := self.name(role)) is None:
            raise self.unmapped(role)
        return name

    def has(self, role: str) -> bool:
        return bool(getattr(self.columns, role)) or self.name(role) in self.available

    def holds(self, column: str) -> bool:
        """Whether its own table has the column, or all that it is derived from."""
        return with_sources([column], self.policy.derive) <= set(self.available)

    def class_columns(self, role: str) -> dict[str, str]:
        """By class, in order. Classes come from names, never from positions."""
        if role not in self._by_class:
            self._by_class[role] = self._match_classes(role)
        return self._by_class[role]

    def _match_classes(self, role: str) -> dict[str, str]:
        given: ClassColumns | None = getattr(self.columns, role)
        if given is None:
            raise self.unmapped(role)
        if isinstance(given, str):
            others = set(mapped_names(self.columns)) | {self.name("label"), self.name("prediction")}
            available = self.truth_available if role == "labels" else self.available
            # With "y_*" and "y_*_score", the longer pattern has the first claim.
            mapped = mapped_names(self.policy.columns) + mapped_names(self.columns)
            mapped += mapped_names(self.policy.baseline.columns) if self.policy.baseline else []
            longer = [_pattern(name) for name in mapped if "*" in name and len(name) > len(given)]
            free = [
                name
                for name in available
                if name not in others and not any(p.fullmatch(name) for p in longer)
            ]
            matches = map(_pattern(given).fullmatch, free)
            pairs = [(match[match.lastindex or 0], match[0]) for match in matches if match]
            if not pairs:
                raise BadData(DataError(f"matches no column. The table has: {listed(available)}", given))
        else:
            pairs = list(given.items()) if isinstance(given, Mapping) else [(name, name) for name in given]
        classes = as_class(pl.Series([name for name, _ in pairs]))
        if classes.is_duplicated().any():
            raise BadData(DataError(f'two of the {role} columns are for the class "{classes.mode()[0]}"'))
        columns = dict(zip(classes, (column for _, column in pairs), strict=True))
        return {name: columns[name] for name in in_class_order(columns)}

    def unmapped(self, role: str) -> PolicyError:
        section = "baseline" if self.mapped_only else "columns"
        return PolicyError(
            f'The checks need a column for the role "{role}". Map it: {section}: {{{role}: ...}}.'
        )


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile("(.+)".join(map(re.escape, text.split("*", 1))), re.IGNORECASE)
