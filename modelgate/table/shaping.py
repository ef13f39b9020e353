"""One model's table: read, joined with its labels, derived, and marked by `where`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from modelgate.engine.reducer import Batches
from modelgate.policy.sql import columns_read
from modelgate.readers.options import ReadOptions
from modelgate.readers.part import frame_of
from modelgate.readers.source import Source
from modelgate.readers.table import Field
from modelgate.table.columns import DATA, LABELS, Column, Derived, Stored, row_key
from modelgate.table.inputs import LABEL_ROW, ROW, UNJUDGED, WHERE, Input
from modelgate.table.labels import join_key, join_labels, only_with
from modelgate.table.queries import join_judgements, keep_judgements
from modelgate.table.required import require_columns
from modelgate.table.sql import Program


@dataclass(frozen=True)
class Shaping:
    source: Source
    derive: Mapping[str, str]
    where: str | None = None
    labels: Source | None = None
    # The columns that tables are matched on, and those that the labels' table overrules.
    ids: Sequence[str] = ()
    truths: Collection[str] = ()
    # The model's outputs, which the labels' table never supplies.
    outputs: Collection[str] = ()
    # For ranking: the column whose rows share what describes the query.
    query: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)

    @property
    def columns(self) -> list[str]:
        return list(
            dict.fromkeys([*self.source.columns, *(self.labels.columns if self.labels else ()), *self.derive])
        )

    def is_from_labels(self, name: str) -> bool:
        """A derived truth is, if any column that it reads is."""
        stored = self._trace([name])[1] if name in self.truths else [name]
        return any(map(self._is_read_from_labels, stored))

    def may_describe_query(self, name: str) -> bool:
        return name not in {*self.ids, *self.truths, *self.outputs}

    def _is_read_from_labels(self, name: str) -> bool:
        if not self.labels or name in self.ids or name in self.outputs or name not in self.labels.columns:
            return False
        return name in self.truths or name not in self.source.columns

    def can_compute(self, sql: str) -> bool:
        return set(self._trace(columns_read(sql))[1]) <= set(self.source.columns)

    def _trace(self, names: Iterable[str]) -> tuple[list[str], list[str]]:
        """The derived columns that these need, in order, and the stored columns that SQL then reads."""
        wanted, derived = dict.fromkeys(names), []
        for name, sql in reversed(list(self.derive.items())):
            if name in wanted:
                del wanted[name]
                wanted.update(dict.fromkeys(columns_read(sql)))
                derived.append(name)
        return derived[::-1], list(wanted)

    def batches(self, inputs: Collection[Input], *, numbered: bool = False) -> Batches:
        """Each input under its `raw` name, with WHERE, and row numbers if they are or may be needed."""
        conditions = [read.name for read in inputs if read.kind == "condition"] + [self.where or ""]
        plain = [read for read in inputs if read.kind != "condition"]
        in_sql = [name for sql in conditions if sql for name in columns_read(sql)]
        derived, stored = self._trace([*in_sql, *(read.name for read in plain if read.name in self.derive)])
        require_columns(
            self.source, [Field(n, "auto") for n in stored if not self._is_read_from_labels(n)], stored
        )
        known: dict[str, Column] = {
            name: Stored(LABELS, name, self.labels)
            if self.labels and self._is_read_from_labels(name)
            else Stored(DATA, name, self.source)
            for name in stored
        }
        made: dict[str, Derived] = {}

        def bound(name: str, sql: str) -> Derived:
            return Derived(name, sql, {read: made.get(read) or known[read] for read in columns_read(sql)})

        for name in derived:
            made[name] = bound(name, self.derive[name])
        program = Program(self.options)
        keys = {
            read.raw: program.add(made[read.name], read.field.kind) if read.name in made else read.field.key
            for read in plain
        }
        keys |= {r.raw: program.add_condition(bound(r.name, r.name)) for r in inputs if r.kind == "condition"}
        keys |= {WHERE: program.add_condition(bound(self.where, self.where))} if self.where else {}
        fields = {Field(column.name, kind) for column, kind in program.fields}
        fields |= {read.field for read in plain if read.name not in self.derive}
        copies = {column.key(kind): Field(column.name, kind).key for column, kind in program.fields}
        copies |= {row_key(DATA): ROW, row_key(LABELS): LABEL_ROW}
        # A row that the labels lack has no truth, whatever SQL makes of the gap.
        judged = [
            r.raw for r in plain if r.name in made and r.name in self.truths and self.is_from_labels(r.name)
        ]
        picks_results = self._picks_results()
        carried = [ROW, LABEL_ROW, UNJUDGED, *(map(join_key, self.ids) if picks_results else ())]

        def shape(frame: pl.DataFrame) -> pl.DataFrame:
            frame = program.run(
                frame.hstack([frame[old].alias(new) for new, old in copies.items() if old in frame])
            )
            shaped = {raw: frame[key] for raw, key in keys.items()}
            shaped |= {raw: only_with(shaped[raw], frame[LABEL_ROW]) for raw in judged}
            shaped |= {name: frame[name] for name in carried if name in frame}
            return frame_of(shaped, frame.height)

        shaped = self._read(sorted(fields), stored, numbered).map(shape)
        if self.query and picks_results:
            return shaped.map(partial(keep_judgements, ids=self.ids, query=self.query))
        return shaped

    def _picks_results(self) -> bool:
        """Whether a ranking's `where` reads a column that the judgements lack, such as the rank."""
        if not (self.query and self.labels and self.where):
            return False
        return not set(self._trace(columns_read(self.where))[1]) <= set(self.labels.columns)

    def _read(self, fields: Sequence[Field], in_sql: Sequence[str], numbered: bool) -> Batches:
        from_labels = [f for f in fields if self._is_read_from_labels(f.name)]
        own = [f for f in fields if f not in from_labels]
        if not self.labels:
            require_columns(self.source, own, in_sql)
            return self.source.read(own).numbered(ROW) if numbered else self.source.read(own)

        # A truth that neither table has, or a labels table that adds nothing, is that table's fault.
        truths = [
            f for f in own if f.name in self.truths and not (from_labels and f.name in self.source.columns)
        ]
        require_columns(self.labels, truths)
        sides = (self.source, own), (self.labels, from_labels)
        if self.query:
            return join_judgements(*sides, self.ids, self.query, self.may_describe_query)
        return join_labels(*sides, self.ids)
