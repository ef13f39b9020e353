"""Parts as one table: matched by column name, in one type a column, in batches of a useful size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from modelgate.errors import BadData, DataError
from modelgate.readers.auto import DTYPES, AutoType, choose_type
from modelgate.readers.columns import TEXT_TYPES, Piece, read_fields
from modelgate.readers.dates import Orders, column_orders, dates_in
from modelgate.readers.options import ReadOptions
from modelgate.readers.part import POLARS_ERRORS, reading
from modelgate.readers.table import BATCH_ROWS, Field
from modelgate.readers.times import TIME


class Combined:
    def __init__(
        self,
        name: str,
        pieces: Sequence[Piece],
        options: ReadOptions,
        files: Sequence[Path] = (),
        keep: object = None,
    ) -> None:
        """`keep` lives as long as the table does: its temporary files."""
        self.name, self.files = name, files
        self.columns = list(
            dict.fromkeys(name for piece in pieces for name in (*piece.positions, *piece.partitions))
        )
        counts = [piece.part.count() for piece in pieces]
        self.rows = None if None in counts else sum(filter(None, counts))
        self._pieces, self._options, self._keep = pieces, options, keep
        self._chosen: dict[str, AutoType] = {}
        self.known_orders: dict[str, Orders] = {}

    def batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        fields = list(dict.fromkeys(fields))
        with reading(self.name):
            self._require(fields)
            types = {field: self._type(field) for field in fields}
            frames = (
                _cast(frame, types)
                for piece in self._pieces
                for frame in read_fields(piece, fields, self._chosen, self._options, self.orders)
            )
            empty = True
            for batch in _gathered(frames):
                empty = False
                yield batch
            if empty:
                yield pl.DataFrame(
                    schema={field.key: dtype or _usual_type(field) for field, dtype in types.items()}
                )

    def dtype(self, name: str) -> pl.DataType | None:
        stored = [piece.dtype(name) for piece in self._pieces]
        return None if None in stored else self._common(name, list({*filter(None, stored)}))

    def guess(self, name: str) -> AutoType:
        if name not in self._chosen:
            with reading(self.name):
                self._require([Field(name, "text")])
                self._chosen[name] = self._options.types.get(name) or choose_type(name, self._as_text(name))
        return self._chosen[name]

    def orders(self, name: str) -> Orders:
        """Where day and month stand in a column's dates. This takes a pass over every part."""
        if name not in self.known_orders:
            field = Field(name, "text")
            self.known_orders[name] = column_orders(
                written
                for piece in self._pieces
                if piece.dtype(name) in (None, *TEXT_TYPES)
                for frame in read_fields(piece, [field], {}, self._options, self.orders)
                for written in dates_in(frame.to_series().unique().cast(pl.String))
            )
        return self.known_orders[name]

    def _require(self, fields: Sequence[Field]) -> None:
        for piece in self._pieces:
            for field in fields:
                if field.name not in piece.positions and field.name not in piece.partitions:
                    hint = "Every part of a table needs the columns that the policy reads."
                    problem = "is in other parts of the table, but not in this one"
                    raise BadData(DataError(problem, field.name, hint=hint, source=piece.part.name))

    def _type(self, field: Field) -> pl.DataType | None:
        """The type to which every part's column is cast, or None to leave it as it comes."""
        stored = {piece.dtype(field.name) for piece in self._pieces}
        stated = self._options.types.get(field.name) if field.kind == "auto" else None
        if field.kind == "time" and any(dtype in TEXT_TYPES for dtype in stored):
            return None
        # In some part, the cells are text.
        if None in stored:
            if field.kind != "auto":
                return pl.String() if field.kind == "text" else None
            stored.add(DTYPES[self.guess(field.name)])
        if stated:
            return DTYPES[stated]
        return self._common(field.name, [dtype for dtype in stored if dtype is not None])

    def _as_text(self, name: str) -> Iterator[pl.Series]:
        """The column's cells in the parts that do not store a type. Folder names are all seen at once."""
        in_folders = [piece.partitions[name] for piece in self._pieces if name not in piece.positions]
        yield pl.Series(in_folders, dtype=pl.String)
        frames = (
            frame
            for piece in self._pieces
            if name in piece.positions and piece.dtype(name) is None
            for frame in read_fields(piece, [Field(name, "text")], {}, self._options, self.orders)
        )
        yield from (frame.to_series() for frame in _gathered(frames))

    def _common(self, name: str, stored: list[pl.DataType]) -> pl.DataType:
        stored = [dtype for dtype in stored if dtype != pl.Null] or stored
        if len(stored) == 1:
            return stored[0]
        if any(dtype in TEXT_TYPES for dtype in stored):
            return pl.String()
        if any(dtype.is_float() for dtype in stored) and all(dtype.is_numeric() for dtype in stored):
            return pl.Float64()
        # Polars would make a date a number.
        if len({dtype.is_temporal() for dtype in stored}) == 1:
            with suppress(*POLARS_ERRORS):
                empty = [pl.DataFrame(schema={name: dtype}) for dtype in stored]
                return pl.concat(empty, how="vertical_relaxed").dtypes[0]
        listed = ", ".join(sorted(map(str, stored)))
        problem = f"has types that do not go together in different parts: {listed}"
        raise BadData(DataError(problem, name, source=self.name))


def _usual_type(field: Field) -> pl.DataType:
    return {"text": pl.String(), "time": TIME}.get(field.kind, pl.Float64())


def _cast(frame: pl.DataFrame, types: dict[Field, pl.DataType | None]) -> pl.DataFrame:
    for at, dtype in enumerate(types.values()):
        if dtype is not None and (column := frame.to_series(at)).dtype != dtype:
            # By way of its digits, a Float32 0.7 still meets a threshold of 0.7 among Float64 parts.
            digits = column.cast(pl.String) if column.dtype == pl.Float32 else column
            frame.replace_column(at, digits.cast(dtype))
    return frame


def _gathered(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Join small neighbours, since the contract costs the same for a small batch as for a large one."""
    held: list[pl.DataFrame] = []
    rows = 0
    for frame in frames:
        if not frame.height:
            continue
        if held and (frame.dtypes != held[0].dtypes or rows + frame.height > BATCH_ROWS):
            yield _joined(held, rows)
            held, rows = [], 0
        held.append(frame)
        rows += frame.height
        if rows >= BATCH_ROWS // 2:
            yield _joined(held, rows)
            held, rows = [], 0
    if held:
        yield _joined(held, rows)


def _joined(frames: list[pl.DataFrame], rows: int) -> pl.DataFrame:
    if len(frames) == 1:
        return frames[0]
    return pl.concat(frames, rechunk=True) if frames[0].width else pl.DataFrame(height=rows)
