"""A name in a policy, once it is known which table it comes from. Plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from modelgate.readers.source import Source
from modelgate.readers.table import Field, Kind

DATA, LABELS = "data", "labels"


def row_key(table: str) -> str:
    """The column of a table's row numbers. After a join, it is null on the rows that the table lacks."""
    return f"{table}\x1frow"


@dataclass(frozen=True)
class Stored:
    """A column of one of the run's tables."""

    table: str
    name: str
    source: Source = field(compare=False, repr=False)

    @property
    def stored(self) -> frozenset[Stored]:
        return frozenset([self])

    def key(self, kind: Kind) -> str:
        """Its name in a batch, once it has been read as that kind of field."""
        return f"{self.table}\x1f{Field(self.name, kind).key}"


@dataclass(frozen=True, eq=False)
class Derived:
    """SQL, with the column that each name in it stands for. A condition's name is its SQL."""

    name: str
    sql: str
    reads: Mapping[str, Stored | Derived]

    @cached_property
    def stored(self) -> frozenset[Stored]:
        """All the stored columns that it is computed from."""
        return frozenset().union(*(column.stored for column in self.reads.values()))


Column = Stored | Derived


def tables_of(column: Column) -> set[str]:
    return {each.table for each in column.stored}
