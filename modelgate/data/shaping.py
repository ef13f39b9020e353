"""One model's table: read, joined with its labels, derived, and marked by `where`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from modelgate.data.convert import as_id, convert
from modelgate.data.inputs import LABEL_ROW, ROW, WHERE, Input, frame_of
from modelgate.data.roles import DEFAULT_NAMES, listed
from modelgate.data.survey import require_unique
from modelgate.errors import BadData, DataError, did_you_mean
from modelgate.policy.sql import columns_read, parse_sql
from modelgate.sources.open import open_table
from modelgate.sources.options import ReadOptions
from modelgate.sources.table import Field
from modelgate.summary.local import LocalBatches
from modelgate.summary.reducer import Batches


@dataclass(frozen=True)
class Source:
    """An opened table, on any engine."""

    name: str
    columns: Sequence[str]
    files: Sequence[Path]
    read: Callable[[Sequence[Field]], Batches]


# Takes what the user gave, the column names to look for, and how to read text.
Opener = Callable[[object, Sequence[str], ReadOptions], Source]


def open_local(given: object, expected: Sequence[str], options: ReadOptions) -> Source:
    table = open_table(given, expected, options)

    def read(fields: Sequence[Field]) -> Batches:
        return LocalBatches(lambda: table.batches(fields), table.rows, held=isinstance(given, pl.DataFrame))

    return Source(table.name, table.columns, table.files, read)


def join_key(name: str) -> str:
    return f"\x1fjoin\x1f{name}"


@dataclass(frozen=True)
class Shaping:
    source: Source
    derive: Mapping[str, str]
    where: str | None = None
    labels: Source | None = None
    # The columns that tables are matched on, and those that the labels' table overrules.
    ids: Sequence[str] = ()
    truths: Collection[str] = ()
    # For ranking: the column whose rows share what describes the query.
    query: str | None = None

    @property
    def columns(self) -> list[str]:
        return list(
            dict.fromkeys([*self.source.columns, *(self.labels.columns if self.labels else ()), *self.derive])
        )

    def is_from_labels(self, name: str) -> bool:
        if not self.labels or name in self.ids or name not in self.labels.columns:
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
        fields = {Field(name, "auto") for name in stored}
        fields |= {read.field for read in plain if read.name not in self.derive}
        steps = {name: self.derive[name] for name in derived}
        keys = {read.raw: read.name if read.name in self.derive else read.field.key for read in plain}
        tests = {read.raw: read.name for read in inputs if read.kind == "condition"}
        tests |= {WHERE: self.where} if self.where else {}

        def shape(frame: pl.DataFrame) -> pl.DataFrame:
            columns = {column.name: column for column in frame.get_columns()}
            if steps or tests:
                for_sql = frame_of({name: _for_sql(columns[name]) for name in stored}, frame.height)
                for name, sql in steps.items():
                    columns[name] = _for_sql(_evaluate(for_sql, sql)).alias(name)
                    for_sql = for_sql.with_columns(columns[name])
            shaped = {raw: columns[key] for raw, key in keys.items()}
            shaped |= {raw: _condition(for_sql, sql) for raw, sql in tests.items()}
            shaped |= {name: columns[name] for name in (ROW, LABEL_ROW) if name in columns}
            return frame_of(shaped, frame.height)

        return self._read(sorted(fields), numbered).map(shape)

    def _read(self, fields: Sequence[Field], numbered: bool) -> Batches:
        from_labels = [field for field in fields if self.is_from_labels(field.name)]
        own = [field for field in fields if field not in from_labels]
        if not self.labels:
            _require_columns(self.source, own)
            return self.source.read(own).numbered(ROW) if numbered else self.source.read(own)

        ids = [Field(name, "text") for name in self.ids]
        absent = [
            field for field in own if field.name in self.truths and field.name not in self.source.columns
        ]
        _require_columns(self.labels, [*ids, *absent])
        _require_columns(self.source, [*ids, *own])
        keys = [join_key(name) for name in self.ids]
        left = _keyed(self.source, own, self.ids).numbered(ROW)
        right = _keyed(self.labels, from_labels, self.ids).numbered(LABEL_ROW).map(lambda f: f, reused=True)
        require_unique(right, dict(zip(keys, self.ids, strict=True)), LABEL_ROW, self.labels.name)
        named = {field.key: join_key(field.name) for field in own if field.name in self.ids}
        query = self.query and join_key(self.query)
        shared = [field.key for field in own if field.name not in self.ids and field.name not in self.truths]
        return left.join(right, keys).map(lambda frame: _fill(frame, named, query, shared))


def _keyed(source: Source, fields: Sequence[Field], ids: Sequence[str]) -> Batches:
    id_fields = {join_key(name): Field(name, "text") for name in ids}
    kept = [field.key for field in fields]

    def add_keys(frame: pl.DataFrame) -> pl.DataFrame:
        keys = [
            convert(frame[field.key], Input(field.name, "id")).alias(key) for key, field in id_fields.items()
        ]
        return pl.DataFrame([*keys, *(frame[key] for key in kept)])

    return source.read(sorted({*fields, *id_fields.values()})).map(add_keys)


def _fill(
    frame: pl.DataFrame, ids: Mapping[str, str], query: str | None, shared: Sequence[str]
) -> pl.DataFrame:
    """Give rows that only the labels have their ids, and what every other row of their query says."""
    if not frame[ROW].has_nulls():
        return frame
    frame = fill_ids(frame, ids)
    if query is None:
        return frame
    alike = [
        pl.when(pl.col(ROW).is_null() & (pl.col(key).drop_nulls().n_unique().over(query) == 1))
        .then(pl.col(key).drop_nulls().first().over(query))
        .otherwise(pl.col(key))
        .alias(key)
        for key in shared
    ]
    return frame.with_columns(alike)


def fill_ids(frame: pl.DataFrame, ids: Mapping[str, str]) -> pl.DataFrame:
    """After a join, take each id column's gaps from the key that it was joined on."""
    filled = [
        frame[own].fill_null(frame[key].cast(frame[own].dtype, strict=False)) for own, key in ids.items()
    ]
    return frame.with_columns(filled)


def _require_columns(source: Source, fields: Iterable[Field]) -> None:
    def error(name: str) -> DataError:
        how = f" Map the role to its column with `columns: {{{name}: ...}}`." if name in DEFAULT_NAMES else ""
        hint = f"Its columns are: {listed(source.columns)}.{did_you_mean(name, source.columns)}{how}"
        return DataError("is not in the table", name, hint=hint, source=source.name)

    present = set(source.columns)
    if absent := dict.fromkeys(field.name for field in fields if field.name not in present):
        raise BadData(*map(error, absent))


def _for_sql(column: pl.Series) -> pl.Series:
    """Polars has NaN above every number, and lets small integers wrap."""
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_integer():
        return column.cast(pl.Int128 if column.dtype in (pl.UInt64, pl.Int128) else pl.Int64)
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


def _evaluate(frame: pl.DataFrame, sql: str) -> pl.Series:
    try:
        return frame.with_columns(parse_sql(sql).alias(WHERE))[WHERE]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        # Polars will not compare a stored date with '2026-01-31', but ISO text compares the same way.
        if dates := [as_id(frame[name]) for name in columns_read(sql) if frame[name].dtype.is_temporal()]:
            return _evaluate(frame.with_columns(dates), sql)
        types = ", ".join(f"{name} is {frame.schema[name]}" for name in columns_read(sql))
        hint = f"Here {types}. Quote text as 'text'; `read.types` sets a column's type in a text file."
        raise BadData(
            DataError(f"`{sql}` cannot be computed: {str(error).splitlines()[0]}", hint=hint)
        ) from None


def _condition(frame: pl.DataFrame, sql: str) -> pl.Series:
    result = _evaluate(frame, sql)
    if result.dtype not in (pl.Boolean, pl.Null):
        raise BadData(
            DataError(f"`{sql}` gives {result.dtype}, not true or false", hint="Compare it with a value.")
        )
    return result.cast(pl.Boolean)
