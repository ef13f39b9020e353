"""Reads several parts as one table. Columns are matched by name, and each gets one type for all parts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

import polars as pl

from modelgate.engine.rows import gathered
from modelgate.errors import BadData, DataError
from modelgate.readers import auto, dates
from modelgate.readers.fields import Piece, Request
from modelgate.readers.options import ReadOptions
from modelgate.readers.part import POLARS_ERRORS, TEXT_TYPES, reading
from modelgate.readers.snapshot import Snapshot
from modelgate.readers.table import BATCH_ROWS, WIDE, Field
from modelgate.readers.times import TIME
from modelgate.readers.unpack import Scratch


class Combined:
    """Whatever is wrong with the table is raised as BadData."""

    def __init__(
        self,
        name: str,
        pieces: Sequence[Piece],
        options: ReadOptions,
        files: Sequence[Path] = (),
        scratch: Scratch | None = None,
        snapshot: Snapshot | None = None,
    ) -> None:
        """The table holds on to `scratch`, so that its temporary files live as long as it does."""
        self.name, self.files, self.snapshot = name, files, snapshot or Snapshot()
        self.columns = list(
            dict.fromkeys(name for piece in pieces for name in (*piece.positions, *piece.partitions))
        )
        counts = [piece.part.count() for piece in pieces]
        self.rows = None if None in counts else sum(filter(None, counts))
        self.empty_is_null = all(piece.part.empty_is_null for piece in pieces)
        self.date_orders: dict[str, dates.Orders] = {}
        self._pieces, self._options, self._scratch = pieces, options, scratch
        self._guesses: dict[str, auto.AutoType] = dict(options.types)

    def batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        """Every data row once, in order. A table without rows gives one empty batch."""
        with self.snapshot.unchanged(), reading(self.name):
            requests, empty = list(map(self._request, dict.fromkeys(fields))), True
            for batch in self._read(requests):
                empty = False
                yield batch
            if empty:
                yield pl.DataFrame(schema={request.field.key: _result_type(request) for request in requests})

    def dtype(self, name: str) -> pl.DataType | None:
        """See `Source.dtype`."""
        for piece in self._pieces:
            if name not in piece.positions and name not in piece.partitions:
                hint = "Every part of a table needs the columns that the policy reads."
                problem = "is in other parts of the table, but not in this one"
                raise BadData(DataError(problem, name, hint=hint, source=piece.part.name))
        stored = {piece.dtype(name) for piece in self._pieces}
        if len(stored := stored - {pl.Null()} or stored) == 1:
            return stored.pop()
        others = [dtype for dtype in stored if dtype is not None and dtype not in TEXT_TYPES]
        if len(others) == len(stored):
            if (common := _common_type(others)) is not None:
                return common
        elif not any(dtype.is_nested() for dtype in others):
            return None if others or None in stored else pl.String()
        listed = ", ".join(sorted(str(dtype or "text") for dtype in stored))
        problem = f"has types that do not go together in different parts: {listed}"
        raise BadData(DataError(problem, name, source=self.name))

    def guess(self, name: str) -> auto.AutoType:
        """See `Source.guess`."""
        dtype = self.dtype(name)
        if name not in self._guesses:
            with reading(self.name):
                self._guesses[name] = (
                    auto.of_stored(dtype) if dtype else auto.choose_type(name, self._text(name))
                )
        return self._guesses[name]

    def _orders(self, name: str) -> dates.Orders:
        if name not in self.date_orders:
            written = (date for cells in self._text(name) for date in dates.dates_in(cells))
            self.date_orders[name] = dates.column_orders(written)
        return self.date_orders[name]

    def _request(self, field: Field) -> Request:
        dtype, guess = self.dtype(field.name), None
        if field.kind == "auto" and (dtype is None or field.name in self._options.types):
            guess = self.guess(field.name)
            # `read.types` overrules a stored type too.
            dtype = dtype and auto.DTYPES[guess]
        return Request(field, dtype, guess, partial(self._orders, field.name))

    def _read(self, requests: Sequence[Request]) -> Iterator[pl.DataFrame]:
        return _enlarged(frame for piece in self._pieces for frame in piece.read(requests, self._options))

    def _text(self, name: str) -> Iterator[pl.Series]:
        """A pass over one column's cells. The folders' names come first, so that all are seen together."""
        in_folders = [piece.partitions[name] for piece in self._pieces if name not in piece.positions]
        yield pl.Series(in_folders, dtype=pl.String)
        if len(in_folders) < len(self._pieces):
            yield from (frame.to_series() for frame in self._read([Request(Field(name, "text"))]))


def _common_type(stored: list[pl.DataType]) -> pl.DataType | None:
    if any(dtype.is_float() for dtype in stored) and all(dtype.is_numeric() for dtype in stored):
        return pl.Float64()
    # Polars would turn a date into a number if another part held numbers.
    if len({dtype.is_temporal() for dtype in stored}) == 1:
        with suppress(*POLARS_ERRORS):
            empty = [pl.DataFrame(schema={"": dtype}) for dtype in sorted(stored, key=str)]
            return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    return None


def _result_type(request: Request) -> pl.DataType:
    """The type that a field has in a batch, if none of its cells is bad."""
    field, dtype, guess, _ = request
    if field.kind == "time" and dtype in (None, *TEXT_TYPES):
        return TIME
    return dtype or auto.DTYPES[guess or ("text" if field.kind == "text" else "number")]


def _enlarged(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Joins small frames into larger ones, since each batch has a fixed cost."""
    for dtypes, alike in groupby(filter(len, frames), lambda frame: frame.dtypes):
        for run in gathered(alike, BATCH_ROWS // (4 if len(dtypes) >= WIDE else 2)):
            if len(run) == 1:
                yield run[0]
            else:
                yield pl.concat(run, rechunk=True) if dtypes else pl.DataFrame(height=sum(map(len, run)))
