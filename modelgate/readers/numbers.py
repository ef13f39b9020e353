"""Numbers in text cells: missing values, decimal commas and thousands separators."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

import polars as pl

from modelgate.readers.part import Part, bad_cells

_MISSING = r"(?i)^(?:NA|NaN|NULL|#N/A)?$"
_OTHER = {".": ",", ",": "."}
# 1,234 and 1.234 each have two readings.
_AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_GROUPING = " \u00a0\u202f'’"


def _written_with(mark: str) -> str:
    """A pattern for the numbers whose decimal mark, if they have one, is `mark`."""
    whole = rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_GROUPING}][0-9]{{3}})+)"
    return rf"^[+-]?{whole}(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+)?$"


_NUMBER = {mark: _written_with(mark) for mark in _OTHER}


def trimmed(cells: pl.Series) -> pl.Series:
    """Cells of a numeric column without padding, and null where they say that the value is missing."""
    cells = cells.str.strip_chars()
    missing = cells.str.contains(_MISSING)
    return cells.set(missing.fill_null(False), None) if missing.any() else cells


def nan_where_lost(converted: pl.Series, original: pl.Series) -> pl.Series:
    """NaN marks a cell that could not be converted, while null still marks a missing one."""
    if converted.null_count() == original.null_count():
        return converted
    return converted.fill_null(math.nan).set(original.is_null(), None)


def numeric(cells: pl.Series) -> pl.Series:
    """Which trimmed cells are numbers, with either decimal mark."""
    cells = _with_ascii_minus(cells)
    written = cells.str.contains(_NUMBER["."]) | cells.str.contains(_NUMBER[","])
    return written & cells.str.contains("[0-9]") | cells.cast(pl.Float64, strict=False).is_not_null()


def is_number(cell: str) -> bool:
    return bool(re.search("[0-9]", cell)) and any(re.match(form, cell.strip()) for form in _NUMBER.values())


def _with_ascii_minus(cells: pl.Series) -> pl.Series:
    return cells.str.replace("−", "-", literal=True)


def _all_cast(cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    numbers = cells.cast(dtype, strict=False)
    return numbers if numbers.null_count() == cells.null_count() else None


def _proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that has only one reading."""
    for cell in cells:
        if ("." in cell or "," in cell) and is_number(cell):
            marks = [mark for mark, form in _NUMBER.items() if re.match(form, cell.strip())]
            if len(marks) == 1:
                return marks[0]
    return None


class NumberColumn:
    """Reads one column of one text file. Its decimal mark is stated, or proven by a cell; never guessed."""

    def __init__(self, part: Part, position: int) -> None:
        self._part, self._position = part, position
        self._sample = [row[position] for row in part.sample]
        self._mark = part.decimal or _proven_mark(self._sample)

    @property
    def fastest_type(self) -> type[pl.DataType]:
        """The type as which Polars can parse the column, with no risk of a wrong reading."""
        if self._mark == "." or (self._mark is None and self._part.separator == ","):
            return pl.Float64
        return pl.String if any("," in cell or "." in cell for cell in self._sample) else pl.Int64

    def read(self, cells: pl.Series, before: int) -> pl.Series:
        """Float64, or trimmed text if a cell is not a number. `before` counts the part's earlier rows."""
        if cells.dtype == pl.String and (cells := self._parsed(cells, before)).dtype == pl.String:
            return cells
        cells = cells.cast(pl.Float64)
        return cells.fill_nan(None) if math.isnan(cells.sum()) else cells

    def _parsed(self, cells: pl.Series, before: int) -> pl.Series:
        """Tries the cheapest reading first."""
        if (numbers := self._plain_numbers(cells)) is not None:
            return numbers
        cells = trimmed(cells)
        if (numbers := self._plain_numbers(cells)) is not None:
            return numbers
        cells = self._with_points(cells, before)
        return cells if (numbers := _all_cast(cells, pl.Float64)) is None else numbers

    def _plain_numbers(self, cells: pl.Series) -> pl.Series | None:
        """The cells as numbers, if each is digits with at most the known decimal mark."""
        if self._mark == ",":
            # Points become "?", so that a cell such as 1.234 fails the cast and gets a closer look.
            cells = cells.str.replace_all(".", "?", literal=True).str.replace_all(",", ".", literal=True)
        whole_only = self._mark is None and self._part.separator != ","
        return _all_cast(cells, pl.Int64 if whole_only else pl.Float64)

    def _with_points(self, cells: pl.Series, before: int) -> pl.Series:
        """Each number with a decimal point and no thousands separators. Other cells stay as they are."""
        signed = _with_ascii_minus(cells)
        is_numeric = numeric(signed)
        if self._mark is None and (is_numeric & signed.str.contains("[.,]")).any():
            self._mark = self._search_for_mark()
        mark = self._mark or "."
        ambiguous = signed.str.contains(_AMBIGUOUS)
        if self._mark:
            ambiguous &= signed.str.contains(_OTHER[mark], literal=True)
        if not self._part.decimal and ambiguous.any():
            problem = "has numbers in which the mark may be decimal or may separate thousands"
            hint = 'Name the decimal mark in read.decimal:  read: {decimal: ","}  or  read: {decimal: "."}'
            raise bad_cells(self._part.name, cells, ambiguous, before, problem, hint)
        fits = signed.str.contains(_NUMBER[mark]) & is_numeric
        if (foreign := is_numeric & ~fits & signed.str.contains("[.,]")).any():
            problem = f'has numbers that do not fit its decimal mark, "{mark}"'
            hint = "Write every number of the column one way, and check read.decimal."
            raise bad_cells(self._part.name, cells, foreign, before, problem, hint)
        bare = signed.str.replace_all(f"[{_OTHER[mark]}{_GROUPING}]", "").str.replace(",", ".", literal=True)
        return bare.zip_with(fits.fill_null(False), cells)

    def _search_for_mark(self) -> str | None:
        """Look for proof in the whole column, and then in the first rows of the others."""
        part, proven = self._part, None
        all_pointed, any_pointed = True, False
        for frame in part.read({self._position: pl.String}):
            cells = _with_ascii_minus(trimmed(frame[str(self._position)].cast(pl.String))).drop_nulls()
            cells = cells.filter(numeric(cells))
            pointed = cells.str.contains(r"^[^.,]*\.[^.,]*$")
            if part.separator == "," and pointed.any():
                return "."
            all_pointed &= pointed.all()
            any_pointed |= pointed.any()
            telling = cells.filter(cells.str.contains("[.,]") & ~cells.str.contains(_AMBIGUOUS))
            proven = proven or _proven_mark(telling.head(100))
        if proven or part.separator == ",":
            return proven
        columns = [[cell for cell in column if cell] for column in zip(*part.sample, strict=True)]
        marks = {_proven_mark(column) for column in columns if all(map(is_number, column))} - {None}
        if not marks and all_pointed and part.separator != ";":
            return "."
        # Files have semicolons so that their numbers can have commas.
        if not marks and not any_pointed and part.separator == ";":
            return ","
        return marks.pop() if len(marks) == 1 else None
