"""Carries out a plan: reads the tables, joins them, runs the SQL, and gives each input its type."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from modelgate.engine.distinct import Tallies
from modelgate.engine.reducer import Batches
from modelgate.readers.numbers import trimmed
from modelgate.readers.options import ReadOptions
from modelgate.readers.part import frame_of
from modelgate.readers.source import Source
from modelgate.readers.table import Field, Kind
from modelgate.table import queries
from modelgate.table.columns import DATA, LABELS, Column, Derived, Stored, row_key
from modelgate.table.convert import (
    Converter,
    agree,
    as_join_key,
    field_kind,
    filled,
    keeps_digits,
    only_where,
)
from modelgate.table.inputs import BASELINE, CLASSES, LABEL_ROW, ROW, Input, has_row, kept_by
from modelgate.table.offenders import require_unique
from modelgate.table.plan import Side, TablePlan

# The column that tables are joined on when they are matched by row.
_PLACE = "\x1fplace"
_STAND_IN = "\x1fstand-in"


def agreement_key(copy: Input) -> str:
    """The column that says whether the baseline's copy of a truth equals the model's."""
    return f"{copy.key}\x1fagrees"


def read_rows(plan: TablePlan, *, numbered: bool = False) -> tuple[Batches, int]:
    """Each input, raw and converted; and how many rows the policy's `where` has removed on the way."""
    rows = read_side(plan, plan.model, numbered=numbered)
    return _paired(plan, rows, read_side(plan, plan.baseline)) if plan.baseline else (rows, 0)


def read_inputs(plan: TablePlan, inputs: Sequence[Input]) -> Batches:
    """The same rows as the model's, with row numbers, and with more inputs that are left raw."""
    # A ranking's own inputs decide which rows there are.
    side = plan.model if plan.query else replace(plan.model, columns={}, stand_ins={})
    side = replace(side, columns={**side.columns, **{read: side.origins.column(read) for read in inputs}})
    return read_side(replace(plan, model=side), side, numbered=True, raw=inputs)


class _CellReader:
    """Gets some inputs' cells from a batch of stored columns, by running their SQL if they have any."""

    def __init__(self, options: ReadOptions, columns: Mapping[Input, Column]) -> None:
        kinds = {read: field_kind(read, column, options) for read, column in columns.items()}
        stored = {read: column for read, column in columns.items() if isinstance(column, Stored)}
        derived = {read: column for read, column in columns.items() if isinstance(column, Derived)}
        self.fields = {(column, kinds[read]) for read, column in stored.items()}
        self._keys = {read: column.key(kinds[read]) for read, column in stored.items()}
        self._digits = {read for read, column in stored.items() if keeps_digits(read, column, options)}
        # A text file cannot tell an empty text from a missing one. For each text that is made of one such
        # column: that column's cells, and its table's row numbers.
        self._blanks: dict[Input, tuple[str, str]] = {}
        for read, column in columns.items():
            if read.type == "text" and len(column.stored) == 1:
                (source,) = column.stored
                if source.source.empty_is_null:
                    self.fields.add((source, "text"))
                    self._blanks[read] = source.key("text"), row_key(source.table)
        self.program = None
        if derived:
            # The compiler is slow to import, and most policies have no SQL.
            from modelgate.table.sql import Program

            self.program = program = Program(options)
            for read, column in derived.items():
                is_filter = read.type == "condition"
                self._keys[read] = (
                    program.add_condition(column) if is_filter else program.add(column, kinds[read])
                )
            self.fields |= program.fields

    def __getstate__(self) -> dict[str, object]:
        """A copy on a Spark executor has no use for the fields, whose sources cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "fields"}

    def __call__(self, frame: pl.DataFrame) -> dict[Input, pl.Series]:
        computed = self.program.run(frame) if self.program else frame
        cells = {read: computed[key] for read, key in self._keys.items()}
        for read, (key, row) in self._blanks.items():
            is_empty = frame[key].is_null() & cells[read].is_null()
            # A row that the table lacks stays missing.
            is_empty &= frame[row].is_not_null() if row in frame.columns else True
            cells[read] = cells[read].cast(pl.String).set(is_empty, "")
        # Among numbers, NA and its like are missing values.
        return cells | {read: trimmed(cells[read]) for read in self._digits}


def read_side(plan: TablePlan, side: Side, *, numbered: bool = False, raw: Collection[Input] = ()) -> Batches:
    options, prefix = plan.policy.read, "" if side is plan.model else BASELINE
    converter = Converter(options, plan.class_names, plan.truth_is_text)
    keys = [replace(read, side=prefix) for read in plan.keys] if side.labels else []
    own = _CellReader(options, {read: column for read, column in side.columns.items() if read not in keys})
    stand_ins, placed = _CellReader(options, side.stand_ins), set(side.stand_ins)
    copies = [stored.key(kind) for stored, kind in stand_ins.fields]
    # SQL such as coalesce can make up a value for a row that its table lacks. Such values are removed.
    home_rows = {
        read: LABEL_ROW if read.part == "truth" else ROW
        for read, column in side.columns.items()
        if side.labels and isinstance(column, Derived) and (read.part == "truth" or ROW in side.rows_of(read))
    }
    # A ranking without separate labels holds its own judgements.
    self_judged = bool(plan.query and not side.labels)

    def compute(frame: pl.DataFrame) -> pl.DataFrame:
        columns = {name: frame[name] for name in (ROW, LABEL_ROW) if name in frame.columns}
        if self_judged:
            columns[LABEL_ROW] = frame[ROW]
        for read in keys:
            columns[read.raw] = columns[read.key] = frame[read.key]
        for read, cells in own(frame).items():
            if read in home_rows:
                cells = only_where(cells, frame[home_rows[read]].is_not_null())
            columns |= {read.raw: cells, read.key: cells if read in raw else converter.convert(cells, read)}
        if placed:
            # Where the predictions have the row, what the labels' copy holds is of no concern.
            needed = frame.with_columns(only_where(frame[key], frame[ROW].is_null()) for key in copies)
            for read, cells in stand_ins(needed).items():
                columns[read.key + _STAND_IN] = converter.convert(cells, read)
        return frame_of(columns, frame.height)

    def fill(frame: pl.DataFrame, reads: Collection[Input]) -> pl.DataFrame:
        absent = frame[ROW].is_null()
        return frame.with_columns(
            filled(frame[read.key], frame[read.key + _STAND_IN], absent) for read in reads if read in placed
        )

    numbered = numbered or plan.is_joined or bool(own.program)
    rows = _read(plan, side, keys, own.fields | stand_ins.fields, numbered).map(compute)
    if plan.query:
        rows = rows if side.labels else rows.regrouped(prefix + plan.query.key)
        return queries.as_whole_queries(plan, side, rows, fill)
    return rows.map(lambda frame: fill(frame, placed)) if placed else rows


def _read(
    plan: TablePlan,
    side: Side,
    keys: Sequence[Input],
    fields: Collection[tuple[Stored, Kind]],
    numbered: bool,
) -> Batches:
    """The stored columns. A row that only one table has is kept, with no row number for the other."""
    data = _table(side.data, DATA, fields, keys, by_place=bool(side.labels and not keys), numbered=numbered)
    if not side.labels:
        return data
    labels = _table(side.labels, LABELS, fields, keys, by_place=not keys, numbered=True)
    if keys:
        labels = labels.map(lambda frame: frame, keep="if it fits")
        hint = "Keep one judgement of each item." if plan.query else None
        require_unique(labels, {read.key: read.name for read in keys}, LABEL_ROW, side.labels.name, hint)
    return data.join(labels, [read.key for read in keys] or [_PLACE], keys[0].key if plan.query else None)


def _table(
    source: Source,
    table: str,
    fields: Collection[tuple[Stored, Kind]],
    keys: Sequence[Input],
    *,
    by_place: bool,
    numbered: bool,
) -> Batches:
    names = {stored.key(kind): Field(stored.name, kind) for stored, kind in fields if stored.table == table}
    ids, row = {read: Field(read.name, "text") for read in keys}, row_key(table)

    def rename(frame: pl.DataFrame) -> pl.DataFrame:
        columns = {key: frame[field.key] for key, field in names.items()}
        columns |= {read.key: as_join_key(frame[field.key], read) for read, field in ids.items()}
        if numbered:
            columns |= dict.fromkeys([row, _PLACE] if by_place else [row], frame[row])
        return frame_of(columns, frame.height)

    rows = source.read(sorted({*names.values(), *ids.values()}))
    return (rows.numbered(row) if numbered else rows).map(rename)


def _paired(plan: TablePlan, own: Batches, other: Batches) -> tuple[Batches, int]:
    """The baseline's rows beside the model's. Both are kept, whether or not they have a partner."""
    assert plan.baseline is not None
    keys, copies = plan.keys, plan.copies
    on = [read.key for read in keys] or [_PLACE]
    where, other_where, filtered = plan.model.where, plan.baseline.where, 0
    if where and other_where:
        # Stacked models share their ids, so each side is filtered before they meet.
        is_out = where.col == 0
        filtered = own.answer([Tallies({"out": is_out})])[0]["out"]
        own = own.map(lambda frame: frame.remove(is_out))
    # The model's side has every label already.
    is_kept = kept_by(other_where) & (has_row(ROW) if plan.model.labels else True)
    own_place = pl.coalesce(ROW, LABEL_ROW) if plan.model.labels else pl.col(ROW)

    def keyed(frame: pl.DataFrame, side: str, place: pl.Expr) -> pl.DataFrame:
        ids = [as_join_key(frame[side + read.key], None).alias(read.key) for read in keys]
        return frame.with_columns(ids or [place.alias(_PLACE)])

    def prepare_baseline(frame: pl.DataFrame) -> pl.DataFrame:
        frame = keyed(frame.filter(is_kept), BASELINE, pl.col(ROW))
        return frame.rename(lambda name: name if name in on or name.startswith(BASELINE) else BASELINE + name)

    other = other.map(prepare_baseline, keep="if it fits")
    if keys:
        names = {read.key: read.name for read in keys}
        require_unique(other, names, BASELINE + ROW, plan.baseline.data.name)
    joined = own.map(lambda frame: keyed(frame, "", own_place)).join(
        other, on, plan.query.key if plan.query else None
    )
    with_truth = bool(plan.policy.max_missing and not plan.query)
    joined = joined.map(lambda frame: _with_copies(frame, copies, with_truth=with_truth))
    return queries.with_baseline_items(plan, joined) if plan.query else joined, filtered


def _with_copies(frame: pl.DataFrame, copies: Mapping[Input, Input], *, with_truth: bool) -> pl.DataFrame:
    """A row that the model lacks takes its slice, and its true class, from the baseline."""
    absent, columns = frame[ROW].is_null(), []
    for read, copy in copies.items():
        if read.part == "truth":
            columns.append(
                agree(frame[read.key], frame[copy.key], read).cast(pl.UInt8).alias(agreement_key(copy))
            )
        if read.part != "truth" or (with_truth and read.type in CLASSES):
            columns.append(filled(frame[read.key], frame[copy.key], absent))
    return frame.with_columns(columns)
