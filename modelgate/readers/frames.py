"""Parts that Polars holds already, as columns in memory or as a lazy scan."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import Self

import polars as pl

from modelgate.engine.rows import gathered
from modelgate.readers.part import Part, Wanted, frame_of, reading
from modelgate.readers.table import WIDE, batch_rows


class Columns(Part):
    """A table in memory, handed over in slices that share its buffers."""

    def __init__(
        self, name: str, header: Sequence[str], rows: int, column: Callable[[int], pl.Series]
    ) -> None:
        """`column` gives the column at a position. It is called only for those that are needed."""
        self.name, self.header, self._rows, self._column = name, header, rows, cache(column)

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame) -> Self:
        return cls(name, frame.columns, frame.height, frame.to_series)

    def count(self) -> int:
        return self._rows

    def dtype(self, position: int) -> pl.DataType | None:
        return self._column(position).dtype

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        columns = [self._column(at).alias(str(at)) for at in wanted]
        yield from frame_of(columns, self._rows).iter_slices(batch_rows(len(wanted)))


class Cells(Columns):
    """Text that has no type yet, from a sheet or from the names of folders."""

    empty_is_null = True

    def dtype(self, position: int) -> None:
        return None


class Scan(Part):
    """A lazy frame, of which only the wanted columns are ever computed."""

    def __init__(
        self,
        name: str,
        frame: pl.LazyFrame,
        problem: str = "cannot be read",
        *,
        countable: bool = False,
        as_text: Collection[str] = (),
    ) -> None:
        """`countable` says that counting the rows is cheap. The columns `as_text` have no type yet."""
        self.name, self._frame, self._problem = name, frame, problem
        self._countable, self._as_text = countable, as_text
        self._rows: int | None = None
        with reading(name, problem):
            self.schema = frame.collect_schema()
        self.header = self.schema.names()

    def count(self) -> int | None:
        if self._countable and self._rows is None:
            with reading(self.name, self._problem):
                self._rows = self._frame.select(pl.len()).collect().item()
        return self._rows

    def dtype(self, position: int) -> pl.DataType | None:
        name = self.header[position]
        return None if name in self._as_text else self.schema[name]

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        if not self.header:
            return
        positions = sorted(wanted) or [0]
        # Renaming or reordering would be a step of the query, and Polars would buffer twice as much.
        frame = self._frame.select(pl.nth(positions))
        # A lazy frame can run the user's own functions, which may raise anything.
        with reading(self.name, self._problem, Exception):
            # Text takes twice the memory of a number.
            size = batch_rows(len(wanted) + frame.collect_schema().dtypes().count(pl.String()))
            if (rows := self.count()) is not None and rows <= size:
                batches: Iterator[pl.DataFrame] = frame.collect().iter_slices(size)
            else:
                # NumPy can use Polars' own pieces without a copy. A wide table takes them one at a time.
                runs = gathered(frame.collect_batches(), 1 if len(wanted) >= WIDE else size * 3 // 4)
                batches = (pl.concat(run, rechunk=False) for run in runs)
            for batch in batches:
                batch.columns = list(map(str, positions))
                yield batch
