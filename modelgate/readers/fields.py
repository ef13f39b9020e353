"""Turns the columns of one part into the fields that a caller asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from modelgate.engine.kernels.hashing import by_value
from modelgate.readers import auto, dates
from modelgate.readers.auto import AutoType
from modelgate.readers.frames import Cells
from modelgate.readers.names import Names
from modelgate.readers.nested import with_nested
from modelgate.readers.numbers import NumberColumn, trimmed
from modelgate.readers.options import ReadOptions
from modelgate.readers.part import TEXT_TYPES, Part, bad_cells, frame_of
from modelgate.readers.table import Field
from modelgate.readers.times import as_times

_FORMAT_HINT = 'Give their spelling in read.time_format, such as  read: {time_format: "%d/%m/%Y"}'


class Request(NamedTuple):
    """A field, with what is known of its column from all the parts."""

    field: Field
    # The type that every part's cells are cast to, or None if they are read as text that has no type.
    dtype: pl.DataType | None = None
    # For a field of the kind "auto", the type that was guessed for such text.
    guess: AutoType | None = None
    # Finds the order of day and month in the column's dates, which takes a pass over all the parts.
    orders: Callable[[], dates.Orders] = dict


class Piece(NamedTuple):
    """A part with the positions of its columns, and the values that folders such as `day=1` give its rows."""

    part: Part
    positions: Mapping[str, Sequence[int]]
    partitions: Mapping[str, str | None]

    @classmethod
    def of(cls, part: Part, names: Names, folders: Mapping[str, str | None]) -> Piece:
        part, values = with_nested(part, names), list(folders.values())
        partitions = {name: values[places[0]] for name, places in names.positions(list(folders)).items()}
        return cls(part, names.positions(part.header), partitions)

    def dtype(self, name: str) -> pl.DataType | None:
        return self.part.dtype(self.positions[name][0]) if name in self.positions else None

    def read(self, requests: Sequence[Request], options: ReadOptions) -> Iterator[pl.DataFrame]:
        readers: dict[Field, _FieldReader] = {}
        constants: dict[Field, pl.Series] = {}
        wanted: dict[int, type[pl.DataType]] = {}
        for request in requests:
            field = request.field
            if places := self.positions.get(field.name):
                reader = readers[field] = _FieldReader(self.part, places[0], request, options)
                # A column is read as text if it has copies to compare, or if two fields want different types.
                fastest = reader.fastest_type if len(places) == 1 else pl.String
                for at in places:
                    wanted[at] = fastest if wanted.get(at, fastest) == fastest else pl.String
            else:
                cell = pl.Series(field.name, [self.partitions[field.name]], pl.String)
                folder = Cells.of(self.part.name, cell.to_frame())
                constants[field] = _FieldReader(folder, 0, request, options).read(cell, 0)
        before = 0
        for frame in self.part.read(wanted):
            batch = {
                field.key: constants[field].new_from_index(0, frame.height)
                if field in constants
                else readers[field].read(self._only_column(frame, field.name, before), before)
                for field, *_ in requests
            }
            yield frame_of(batch, frame.height)
            before += frame.height

    def _only_column(self, frame: pl.DataFrame, name: str, before: int) -> pl.Series:
        """The column of that name. It may be repeated, so long as the copies agree."""
        first, *others = self.positions[name]
        cells = frame.get_column(str(first)).alias(name)
        for other in others:
            ours, theirs = cells, frame.get_column(str(other))
            both_numeric = ours.dtype.is_numeric() and theirs.dtype.is_numeric()
            if ours.dtype == pl.String or (ours.dtype != theirs.dtype and not both_numeric):
                ours, theirs = (auto.as_text(copy.cast(pl.String)) for copy in (ours, theirs))
            if (differ := ours.ne_missing(theirs)).any():
                spellings = " and ".join(f'"{self.part.header[at]}"' for at in (first, other))
                problem = f"is the name of two columns that differ ({spellings})"
                raise bad_cells(
                    self.part.name, cells, differ, before, problem, "Rename or delete one of them."
                )
        return cells


class _FieldReader:
    """Turns the cells of one part's column into a field. `before` counts the part's earlier rows."""

    def __init__(self, part: Part, position: int, request: Request, options: ReadOptions) -> None:
        self._source, self._options = part.name, options
        self._field, self._dtype, self._guess, self._orders = request
        # Where another part makes the column untyped, this part's values are spelled as text too.
        self._cast = self._dtype or (part.dtype(position) and pl.String())
        self._numbers = NumberColumn(part, position)
        # What a text file may try to parse the cells as. Other kinds stay text, to keep leading zeros.
        self.fastest_type: type[pl.DataType] = pl.String
        kind = self._field.kind
        if kind == "flag" and any(row[position].lower() in auto.BOOLEANS for row in part.sample[:5]):
            self.fastest_type = pl.Boolean
        elif kind in ("number", "flag"):
            self.fastest_type = self._numbers.fastest_type

    def read(self, cells: pl.Series, before: int) -> pl.Series:
        if self._cast and cells.dtype != self._cast:
            cells = _cast(cells, self._cast)
        kind = self._field.kind
        if kind == "time" and cells.dtype in TEXT_TYPES:
            return self._times(cells, before)
        if self._dtype or kind == "text" or cells.dtype == pl.Boolean:
            return cells
        if kind == "auto":
            return self._auto(cells, before)
        values = self._numbers.read(cells, before)
        if kind == "flag" and values.dtype == pl.String:
            return values if (flags := auto.as_boolean(values)) is None else flags
        return values

    def _auto(self, cells: pl.Series, before: int) -> pl.Series:
        if self._guess is None or self._guess == "text":
            return auto.as_text(cells)
        if self._guess == "date":
            return self._iso_text(cells, before)
        if self._field.name not in self._options.types:
            cells = auto.check_type(self._source, cells, self._guess, before)
        if self._guess != "number":
            return cells.str.to_lowercase() == "true" if self._guess == "boolean" else cells.cast(pl.Int64)
        if (values := self._numbers.read(cells, before)).dtype == pl.String:
            bad = values.cast(pl.Float64, strict=False).is_null() & values.is_not_null()
            raise auto.text_among(self._source, values, bad, before, "numbers")
        return values

    def _times(self, cells: pl.Series, before: int) -> pl.Series:
        time_format = self._options.time_format
        # A stated format is never mixed with another order that the column's cells suggest.
        orders = dict if time_format else self._orders
        times = by_value(lambda text: as_times(text, time_format, orders), cells)
        if times.null_count() == cells.null_count():
            return times
        text = trimmed(cells.cast(pl.String))
        if not (unread := text.set(times.is_not_null(), None)).count():
            return times
        if not time_format and (doubtful := dates.in_doubt(unread, orders)).any():
            problem = (
                "has dates in which the order of day, month and year is in doubt"
                if all(orders().values())
                else "has dates that put day and month in both orders"
            )
            raise bad_cells(self._source, text, doubtful, before, problem, _FORMAT_HINT)
        return times.dt.to_string("%FT%T%.f").fill_null(text).alias(cells.name)

    def _iso_text(self, cells: pl.Series, before: int) -> pl.Series:
        """Text that sorts by time."""
        if (times := self._times(cells, before)).dtype != pl.String:
            return times.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
        hint = f"{_FORMAT_HINT},  or take them as text:  read: {{types: {{{cells.name}: text}}}}"
        bad = as_times(times, None).is_null() & times.is_not_null()
        raise bad_cells(self._source, times, bad, before, "has cells that cannot be read as dates", hint)


def _cast(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if cells.dtype == pl.Float32:
        # Cast directly, a Float32 0.7 would become 0.69999999 and miss a threshold of 0.7.
        cells = cells.cast(pl.String)
    return cells.cast(dtype)
