"""The fields that a caller asked for, out of the columns of one part."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from modelgate.engine.kernels.hashing import by_value
from modelgate.readers import auto, dates
from modelgate.readers.auto import AutoType
from modelgate.readers.frames import Cells
from modelgate.readers.numbers import NumberColumn, trimmed
from modelgate.readers.options import ReadOptions
from modelgate.readers.part import Part, bad_cells, frame_of
from modelgate.readers.table import Field
from modelgate.readers.times import as_times

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


class Piece(NamedTuple):
    """A part, where its names stand, and the values that its folders give every row (`day=1`)."""

    part: Part
    positions: Mapping[str, Sequence[int]]
    partitions: Mapping[str, str | None] = {}

    def dtype(self, name: str) -> pl.DataType | None:
        return self.part.dtype(self.positions[name][0]) if name in self.positions else None


class _FieldReader:
    """Turns the cells of one part's column into a field."""

    def __init__(
        self,
        part: Part,
        position: int,
        field: Field,
        chosen: AutoType | None,
        options: ReadOptions,
        orders: Callable[[str], dates.Orders],
    ) -> None:
        # A stated format is not mixed with an order that the column itself suggests.
        self._orders = dict if options.time_format else partial(orders, field.name)
        self._source, self._field, self._chosen = part.name, field, chosen
        self._options = options
        self._numbers: NumberColumn | None = None
        self._is_text = part.dtype(position) is None
        if self._is_text and (field.kind in ("number", "flag") or chosen == "number"):
            self._numbers = NumberColumn(part, position)
        # What a reader may try to parse the cells as. SQL's columns stay text, to show leading zeros.
        self.fastest_type: type[pl.DataType] = pl.String
        if field.kind == "flag" and any(row[position].lower() in auto.BOOLEANS for row in part.sample[:5]):
            self.fastest_type = pl.Boolean
        elif self._numbers and field.kind != "auto":
            self.fastest_type = self._numbers.fastest_type

    def read(self, cells: pl.Series, before: int) -> pl.Series:
        if self._field.kind == "time":
            return self._time(cells, before) if cells.dtype in TEXT_TYPES else cells
        if not self._is_text or cells.dtype == pl.Boolean:
            return cells
        if self._field.kind == "auto":
            return self._auto(cells, before)
        if self._numbers is None:
            return cells
        values = self._numbers.read(cells, before)
        if self._field.kind == "flag" and values.dtype == pl.String:
            return values if (flags := auto.as_boolean(values)) is None else flags
        return values

    def _time(self, cells: pl.Series, before: int) -> pl.Series:
        times = by_value(lambda text: as_times(text, self._options.time_format, self._orders), cells)
        if times.null_count() == cells.null_count():
            return times
        text = trimmed(cells.cast(pl.String))
        if (unread := text.zip_with(times.is_null(), text.clear(len(text)))).count():
            self._refuse_doubtful(unread, before)
            return times.dt.to_string("%FT%T%.f").fill_null(text)
        return times

    def _refuse_doubtful(self, unread: pl.Series, before: int) -> None:
        doubtful = list(filter(dates.needs_order, dates.dates_in(unread)))
        doubtful = [one for one in doubtful if not dates.only_reading(one, self._orders)]
        if doubtful and not self._options.time_format:
            problem = "has dates in which the order of day, month and year is in doubt"
            if not all(self._orders().values()):
                problem = "has dates that put day and month in both orders"
            hint = 'Give their one spelling in read.time_format, such as  read: {time_format: "%d/%m/%Y"}'
            bad = unread.str.extract(dates.DATE).is_in(doubtful)
            raise bad_cells(self._source, unread, bad, before, problem, hint)

    def _iso_text(self, cells: pl.Series, before: int) -> pl.Series:
        """Text that sorts by time, and is spelled as a stored time would be."""
        if (times := self._time(cells, before)).dtype != pl.String:
            return times.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
        hint = (
            'Give their spelling in read.time_format, such as  read: {time_format: "%d/%m/%Y"},'
            f"  or take them as text:  read: {{types: {{{cells.name}: text}}}}"
        )
        bad = as_times(times, None).is_null() & times.is_not_null()
        raise bad_cells(self._source, times, bad, before, "has cells that cannot be read as dates", hint)

    def _auto(self, cells: pl.Series, before: int) -> pl.Series:
        if self._chosen is None or self._chosen == "text":
            return auto.as_text(cells)
        if self._chosen == "date":
            return self._iso_text(cells, before)
        if self._field.name not in self._options.types:
            cells = auto.check_type(self._source, cells, self._chosen, before)
        if self._numbers is None:
            return cells.str.to_lowercase() == "true" if self._chosen == "boolean" else cells.cast(pl.Int64)
        if (values := self._numbers.read(cells, before)).dtype == pl.String:
            bad = values.cast(pl.Float64, strict=False).is_null() & values.is_not_null()
            raise auto.text_among(self._source, values, bad, before, "numbers")
        return values


def read_fields(
    piece: Piece,
    fields: Sequence[Field],
    chosen: Mapping[str, AutoType],
    options: ReadOptions,
    orders: Callable[[str], dates.Orders],
) -> Iterator[pl.DataFrame]:
    part = piece.part
    readers: dict[Field, _FieldReader] = {}
    constants: dict[Field, pl.Series] = {}
    wanted: dict[int, type[pl.DataType]] = {}
    for asked in fields:
        auto_type = chosen.get(asked.name) if asked.kind == "auto" else None
        if places := piece.positions.get(asked.name):
            reader = readers[asked] = _FieldReader(part, places[0], asked, auto_type, options, orders)
            # Text serves when copies are to be compared, or when two fields want different types.
            fastest = reader.fastest_type if len(places) == 1 else pl.String
            for at in places:
                wanted[at] = fastest if wanted.get(at, fastest) == fastest else pl.String
        else:
            cell = pl.Series(asked.name, [piece.partitions[asked.name]], pl.String)
            folder = Cells(part.name, cell.to_frame(), [asked.name])
            constants[asked] = _FieldReader(folder, 0, asked, auto_type, options, orders).read(cell, 0)
    before = 0
    for frame in part.read(wanted):
        batch = [
            constants[asked].new_from_index(0, frame.height)
            if asked in constants
            else readers[asked].read(_only_column(piece, frame, asked.name, before), before)
            for asked in fields
        ]
        keyed = [cells.alias(asked.key) for cells, asked in zip(batch, fields, strict=True)]
        yield frame_of(keyed, frame.height)
        before += frame.height


def _only_column(piece: Piece, frame: pl.DataFrame, name: str, before: int) -> pl.Series:
    """The column of that name. It may be repeated, so long as the copies agree."""
    first, *others = piece.positions[name]
    cells = frame.get_column(str(first)).alias(name)
    for other in others:
        ours, theirs = cells, frame.get_column(str(other))
        both_numeric = ours.dtype.is_numeric() and theirs.dtype.is_numeric()
        if ours.dtype == pl.String or (ours.dtype != theirs.dtype and not both_numeric):
            ours, theirs = (auto.as_text(copy.cast(pl.String)) for copy in (ours, theirs))
        if (differ := ours.ne_missing(theirs)).any():
            spellings = " and ".join(f'"{piece.part.header[at]}"' for at in (first, other))
            problem = f"is the name of two columns that differ ({spellings})"
            raise bad_cells(piece.part.name, cells, differ, before, problem, "Rename or delete one of them.")
    return cells
