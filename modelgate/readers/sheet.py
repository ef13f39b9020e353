"""Workbooks. Every cell is read as text, so that none is lost to a guessed type."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import fastexcel
import polars as pl

from modelgate.errors import BadData
from modelgate.readers.frames import Cells
from modelgate.readers.names import (
    HEADER_SEARCH_ROWS,
    SAMPLE_ROWS,
    HeaderScore,
    Names,
    folded,
    header_score,
    is_total,
    refuse_rows_above,
    totals_row,
)
from modelgate.readers.options import ReadOptions
from modelgate.readers.part import EMPTY, Part, reading, refusal
from modelgate.readers.sheet_markup import Markup, has_markup, read_markup, rows_with_errors

_DAMAGED = "is a damaged or encrypted workbook"
_ROW = "row"


class _Sheet(NamedTuple):
    title: str
    cells: pl.DataFrame
    # Its first rows that are not blank, each with its number in the sheet.
    head: list[tuple[int, list[str]]]
    score: HeaderScore
    # Which of those is the header.
    header_at: int
    # How many empty columns lie to the left of the cells.
    first_column: int


def open_sheet(path: Path, name: str, names: Names, options: ReadOptions) -> Part:
    with reading(name, _DAMAGED, Exception):
        book = fastexcel.read_excel(path.read_bytes())
        sheet = _choose(book, name, names, options.sheet)
        number, header = sheet.head[sheet.header_at]
        is_xlsx = has_markup(path)
        markup = read_markup(path, sheet.title, number) if is_xlsx else Markup([], {})
        cells = _with_exact_numbers(book, sheet, options.decimal)
        is_blank = cells.select(_is_blank()).to_series()
        blank_rows = [at + 1 for at in is_blank.arg_true() if at >= number]
        if blank_rows and not is_xlsx:
            raise _ambiguous(name, f"a blank row, row {blank_rows[0]} of the sheet")
        is_row = pl.col(_ROW) > number
        if blank_rows and len(header) > 1:
            last_row = max([(~is_blank).arg_true()[-1] + 1, *rows_with_errors(path, sheet.title)])
            is_row &= ~pl.col(_ROW).is_in(_padding(blank_rows, last_row, markup))
        merged = [(columns, rows) for columns, rows in markup.merged if rows.start > number]
        cells = _unmerged(cells, merged, sheet.first_column)
    cells = cells.with_row_index(_ROW, 1).filter(is_row).drop(_ROW)
    columns = _without_midnights(cells)

    def column(at: int) -> pl.Series:
        if cell := markup.uncalculated.get(sheet.first_column + at):
            problem = f'has formulas that were never calculated, such as {cell} in the column "{header[at]}"'
            raise refusal(
                name, problem, "Open it in Excel and save it, or write values in place of formulas."
            )
        values = columns.to_series(at)
        if not is_xlsx and values.has_nulls():
            raise _ambiguous(name, f'empty cells in the column "{header[at]}"')
        if not is_xlsx and len(values) and (values == "0").all():
            raise _ambiguous(name, f'nothing but zeros in the column "{header[at]}"')
        return values

    part = Cells(name, header, cells.height, column)
    part.sample, part.decimal = _texts(cells.head(SAMPLE_ROWS)), options.decimal
    if part.sample:
        if sheet.header_at:
            refuse_rows_above(name, sheet.head[sheet.header_at - 1][1], part.sample[0])
        if is_total(_texts(cells.tail(1))[0]):
            raise totals_row(name, cells.height)
    return part


def _padding(blank_rows: list[int], last_row: int, markup: Markup) -> list[int]:
    """The blank rows that are only layout: those after the data, and those that a merged cell runs into.

    As in a CSV file, any other blank row is a row whose values are all missing.
    """
    spanned = {
        row for _, rows in markup.merged for row in range(rows.start + 1, min(rows.stop, last_row + 1))
    }
    return [row for row in blank_rows if row > last_row or row in spanned]


def _ambiguous(name: str, found: str) -> BadData:
    hint = (
        "In .xls, .xlsb and .ods files, that is also how merged cells, errors and formulas that were never "
        "calculated look. Save it as .xlsx or CSV."
    )
    return refusal(name, f"has {found}", hint)


def _choose(book: fastexcel.ExcelReader, name: str, names: Names, wanted: str | None) -> _Sheet:
    """The sheet that was asked for, or else the one with the most of the policy's columns."""
    titles = [title for title in book.sheet_names if wanted is None or folded(title) == folded(wanted)]
    if not titles:
        raise refusal(name, f'has no sheet "{wanted}"', _name_one(book.sheet_names))
    sheets = [
        sheet for title in titles if (sheet := _load(book, title, names, hidden_too=wanted is not None))
    ]
    if not sheets:
        raise refusal(name, EMPTY)
    most = max(sheet.score.expected_names for sheet in sheets)
    best = [sheet for sheet in sheets if sheet.score.expected_names == most]
    if len(best) > 1:
        raise refusal(
            name, "has several sheets that could be meant", _name_one([sheet.title for sheet in best])
        )
    return best[0]


def _name_one(titles: list[str]) -> str:
    return f"Name one in read.sheet: {', '.join(titles)}."


def _load(book: fastexcel.ExcelReader, title: str, names: Names, *, hidden_too: bool) -> _Sheet | None:
    loaded = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
    if not loaded.width or not (hidden_too or loaded.visible == "visible"):
        return None
    cells = loaded.to_polars()
    first = cells.with_row_index(_ROW, 1).filter(~_is_blank()).head(HEADER_SEARCH_ROWS)
    if not (rows := _texts(first.drop(_ROW))):
        return None
    scores = [header_score(row, below, names) for row, below in pairwise([*rows, []])]
    head, best = list(zip(first[_ROW], rows, strict=True)), max(scores)
    return _Sheet(title, cells, head, best, scores.index(best), loaded.selected_columns[0].absolute_index)


def _with_exact_numbers(book: fastexcel.ExcelReader, sheet: _Sheet, decimal: str | None) -> pl.DataFrame:
    """As text, a number is rounded to nine decimals, so its digits are taken from a second reading."""

    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(sheet.title, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    # Read as Boolean, a cell is null if it is text, which tells the stored numbers apart.
    stored_as_number = load("boolean") if decimal == "," else None
    columns = []
    for text, value in zip(sheet.cells, load("float"), strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != value).fill_null(False)
        exact = value.cast(pl.String).zip_with(rounded, text).replace("", None)
        if stored_as_number is not None:
            exact = exact.str.replace(".", ",", literal=True).zip_with(
                stored_as_number[text.name].is_not_null(), exact
            )
        columns.append(exact)
    return pl.DataFrame(columns)


def _is_blank() -> pl.Expr:
    return pl.all_horizontal(pl.exclude(_ROW).str.strip_chars().fill_null("") == "")


def _unmerged(cells: pl.DataFrame, merged: list[tuple[range, range]], first_column: int) -> pl.DataFrame:
    """Gives every cell of a merged range the value that is stored in its first."""
    filled: dict[int, dict[int, str]] = defaultdict(dict)
    for columns, rows in merged:
        left, top = columns.start - first_column, rows.start - 1
        if 0 <= left < cells.width and top < cells.height:
            spanned = dict.fromkeys(range(top, min(rows.stop - 1, cells.height)), cells[top, left])
            for at in range(left, min(left + len(columns), cells.width)):
                filled[at].update(spanned)
    return cells.with_columns(
        cells.to_series(at).scatter(sorted(values), [values[row] for row in sorted(values)])
        for at, values in filled.items()
    )


def _without_midnights(cells: pl.DataFrame) -> pl.DataFrame:
    """A column of dates, as a CSV file would hold them."""
    dates = [column.name for column in cells if column.str.contains(r"^\d{4}-\d\d-\d\d 00:00:00$").all()]
    return cells.with_columns(pl.col(dates).str.head(10))


def _texts(cells: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in cells.iter_rows()]
