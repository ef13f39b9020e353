"""Workbooks. Every cell is read as text, so that none is lost to a guessed type."""

from __future__ import annotations

import posixpath
import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, is_zipfile

import fastexcel
import polars as pl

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

_DAMAGED = "is a damaged or encrypted workbook"
_ERROR_CELL = re.compile(rb'<c r="[A-Z]+(\d+)"[^>]* t="e"')
_WORKBOOK, _WORKBOOK_LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_ROW = "row"


class _Sheet(NamedTuple):
    title: str
    cells: pl.DataFrame
    # Its first rows that are not blank, each with its number in the sheet.
    head: list[tuple[int, list[str]]]
    score: HeaderScore
    # Which of those is the header.
    header_at: int


def open_sheet(path: Path, name: str, names: Names, options: ReadOptions) -> Part:
    with reading(name, _DAMAGED, Exception):
        book = fastexcel.read_excel(path.read_bytes())
        sheet = _choose(book, name, names, options.sheet)
        cells = _exact(book, sheet, options.decimal).with_row_index(_ROW, 1)
        number, header = sheet.head[sheet.header_at]
        cells = cells.filter(pl.col(_ROW) > number)
        # In a table of one column, a blank row is a missing value.
        if len(header) > 1 and (blank := cells.select(_is_blank()).to_series()).any():
            cells = cells.filter(~blank | pl.col(_ROW).is_in(_rows_with_errors(path, sheet.title)))
    cells = cells.drop(_ROW)
    part = Cells(name, header, cells.height, _without_midnights(cells).to_series)
    part.sample, part.decimal = _texts(cells.head(SAMPLE_ROWS)), options.decimal
    if part.sample:
        if sheet.header_at:
            refuse_rows_above(name, sheet.head[sheet.header_at - 1][1], part.sample[0])
        if is_total(_texts(cells.tail(1))[0]):
            raise totals_row(name, cells.height)
    return part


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
    return _Sheet(
        title, cells, list(zip(first[_ROW], rows, strict=True)), max(scores), scores.index(max(scores))
    )


def _exact(book: fastexcel.ExcelReader, sheet: _Sheet, decimal: str | None) -> pl.DataFrame:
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


def _rows_with_errors(path: Path, title: str) -> list[int]:
    """A row of nothing but #N/A looks blank to the reader, yet it is a row whose values are missing."""
    if not is_zipfile(path):
        return []
    with ZipFile(path) as archive:
        if _WORKBOOK not in archive.namelist():
            return []
        (sheet,) = (
            one
            for one in fromstring(archive.read(_WORKBOOK)).iterfind("*/{*}sheet")
            if one.get("name") == title
        )
        (link,) = (value for key, value in sheet.items() if key.endswith("}id"))
        targets = {one.get("Id"): one.attrib["Target"] for one in fromstring(archive.read(_WORKBOOK_LINKS))}
        member = posixpath.join("xl", targets[link]).lstrip("/")
        return list(map(int, _ERROR_CELL.findall(archive.read(member))))


def _without_midnights(cells: pl.DataFrame) -> pl.DataFrame:
    """A column of dates, as a CSV file would hold them."""
    dates = [column.name for column in cells if column.str.contains(r"^\d{4}-\d\d-\d\d 00:00:00$").all()]
    return cells.with_columns(pl.col(dates).str.head(10))


def _texts(cells: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in cells.iter_rows()]
