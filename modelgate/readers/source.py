"""An opened table, whichever engine holds it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from modelgate.engine.local import LocalBatches
from modelgate.engine.reducer import Batches
from modelgate.errors import DataError, did_you_mean, listed
from modelgate.readers.auto import AutoType
from modelgate.readers.names import folded
from modelgate.readers.open import open_table
from modelgate.readers.options import ReadOptions
from modelgate.readers.table import Field


class Source(NamedTuple):
    name: str
    columns: Sequence[str]
    files: Sequence[Path]
    read: Callable[[Sequence[Field]], Batches]
    # A column's stored type. It is None where the cells are text that has no type of its own: in a text
    # file, a sheet or a folder's name, and where JSON values or parts mix text with other types.
    dtype: Callable[[str], pl.DataType | None]
    # The type to take a column for: the one in `read.types`, the stored one, or one guessed from its values.
    guess: Callable[[str], AutoType]
    # Whether its rows have an order, by which they can be numbered.
    ordered: bool = True
    # Called when a run ends. It frees the rows that a Spark cluster has cached, or raises BadData if the
    # table's files have changed since they were opened. The table can still be read afterwards.
    release: Callable[[], None] = lambda: None
    # See `Part.empty_is_null`.
    empty_is_null: bool = False


# Takes what the user gave, the column names to look for, and how to read text.
Opener = Callable[[object, Sequence[str], ReadOptions], Source]


def open_local(given: object, expected: Sequence[str], options: ReadOptions) -> Source:
    table = open_table(given, expected, options)

    def read(fields: Sequence[Field]) -> Batches:
        return LocalBatches(lambda: table.batches(fields), table.rows, held=isinstance(given, pl.DataFrame))

    return Source(
        table.name,
        table.columns,
        table.files,
        read,
        table.dtype,
        table.guess,
        release=table.snapshot.check_at_end,
        empty_is_null=table.empty_is_null,
    )


def no_such_column(name: str, columns: Collection[str], source: str, advice: str = "") -> DataError:
    parent = name
    inside: list[str] = []
    while "." in parent and not inside:
        parent = parent.rpartition(".")[0]
        inside = [column for column in columns if folded(column).startswith(folded(parent) + ".")]
    known = (
        f"The fields of {parent} are: {listed(inside)}." if inside else f"Its columns are: {listed(columns)}."
    )
    hint = f"{known}{did_you_mean(name, inside or columns)}{advice}"
    return DataError("is not in the table", name, hint=hint, source=source)
