"""An opened table, whichever engine holds it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from modelgate.data.roles import DEFAULT_NAMES
from modelgate.errors import BadData, DataError, did_you_mean, listed
from modelgate.sources.open import open_table
from modelgate.sources.options import ReadOptions
from modelgate.sources.table import Field
from modelgate.summary.local import LocalBatches
from modelgate.summary.reducer import Batches


class Source(NamedTuple):
    name: str
    columns: Sequence[str]
    files: Sequence[Path]
    read: Callable[[Sequence[Field]], Batches]
    # Frees what a cluster has kept of it. It can still be read afterwards.
    release: Callable[[], None] = lambda: None


# Takes what the user gave, the column names to look for, and how to read text.
Opener = Callable[[object, Sequence[str], ReadOptions], Source]


def open_local(given: object, expected: Sequence[str], options: ReadOptions) -> Source:
    table = open_table(given, expected, options)

    def read(fields: Sequence[Field]) -> Batches:
        return LocalBatches(lambda: table.batches(fields), table.rows, held=isinstance(given, pl.DataFrame))

    return Source(table.name, table.columns, table.files, read)


def no_such_column(name: str, columns: Collection[str], source: str, advice: str = "") -> DataError:
    hint = f"Its columns are: {listed(columns)}.{did_you_mean(name, columns)}{advice}"
    return DataError("is not in the table", name, hint=hint, source=source)


def require_columns(source: Source, fields: Iterable[Field], in_sql: Collection[str] = ()) -> None:
    def error(name: str) -> DataError:
        option = "" if name in ("query", "item") else f"--{name} or "
        how = (
            f" Map the role to its column with {option}`columns: {{{name}: ...}}`."
            if name in DEFAULT_NAMES
            else ""
        )
        if name == "prediction":
            how += ' A classifier\'s decisions can also come from the role "score".'
        if name in in_sql:
            how += f" If it is meant as text, SQL needs single quotes: '{name}'."
        return no_such_column(name, source.columns, source.name, how)

    present = set(source.columns)
    if absent := dict.fromkeys(field.name for field in fields if field.name not in present):
        raise BadData(*map(error, absent))
