"""The plan of a run: the table and the type of every column that it reads. Plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from modelgate.errors import DataError
from modelgate.policy.model import Check, Policy
from modelgate.readers.source import Source
from modelgate.table.columns import DATA, LABELS, Column, tables_of
from modelgate.table.inputs import LABEL_ROW, ROW, Input
from modelgate.table.origins import Origins
from modelgate.table.reading import Reading

MATCH_HINT = (
    "Map the columns that identify a row: columns: {id: ...}. Or, if the rows are in one order: match: row."
)


@dataclass(frozen=True)
class Side:
    """One model's rows: its predictions, joined with their labels."""

    data: Source = field(repr=False)
    labels: Source | None = field(repr=False)
    columns: Mapping[Input, Column]
    where: Input | None
    origins: Origins = field(repr=False)
    # The labels' own version of some inputs, for the rows that the predictions lack.
    stand_ins: Mapping[Input, Column] = field(default_factory=dict)
    # The filters that read a model's output, and so never pick whole queries.
    on_outputs: frozenset[Input] = frozenset()

    def rows_of(self, read: Input) -> list[str]:
        """The row numbers of the tables that an input is read from, the labels' last."""
        tables = tables_of(self.columns[read]) or {DATA}
        return [row for table, row in ((DATA, ROW), (LABELS, LABEL_ROW)) if table in tables]


@dataclass(frozen=True)
class TablePlan:
    policy: Policy = field(repr=False)
    now: datetime
    readings: Mapping[Check, Reading] = field(repr=False)
    model: Side
    # The baseline's rows, if it has its own.
    baseline: Side | None = None
    # What identifies a row; and what tables are joined on, which is nothing if they are matched by row.
    ids: tuple[Input, ...] = ()
    keys: tuple[Input, ...] = ()
    # The query, if rows must be brought together by it.
    query: Input | None = None
    # The baseline's copies of the truths, which must agree; and of slice keys, for the rows that only it has.
    copies: Mapping[Input, Input] = field(default_factory=dict)
    # Outputs, each with a truth that is computed from one of the same stored columns.
    related: tuple[tuple[Input, Input], ...] = ()
    # Whether the table's `where` reads the labels, and so has no answer until they are due.
    where_waits: bool = False
    # Words such as NA that the policy has made the names of classes. A truth that is text makes them all.
    class_names: frozenset[str] = frozenset()
    truth_is_text: bool = False
    errors: tuple[DataError, ...] = ()

    @property
    def is_joined(self) -> bool:
        return bool(self.model.labels or self.baseline or self.query)

    @property
    def second_tables(self) -> list[Source]:
        baseline = self.baseline and self.baseline.data
        return [
            source for source in (self.model.labels, baseline) if source and source is not self.model.data
        ]

    @property
    def files(self) -> list[Path]:
        sources = (self.model.data, *self.second_tables)
        return list(dict.fromkeys(file for source in sources for file in source.files))

    def side_of(self, read: Input) -> Side:
        return self.baseline if read.side and self.baseline else self.model

    def origin(self, read: Input) -> tuple[str, str]:
        """For an error: the name of the input's table, and the column of its row numbers."""
        side = self.side_of(read)
        if side.labels and side.rows_of(read)[-1] == LABEL_ROW:
            return side.labels.name, read.side + LABEL_ROW
        # A ranking's `where` can leave a row as a judgement alone.
        return side.data.name, read.side + (LABEL_ROW if self.query and read.part == "truth" else ROW)
