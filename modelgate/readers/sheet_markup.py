"""What an .xlsx file's XML says of a sheet, and fastexcel does not: errors, merged cells and formulas."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, is_zipfile

from modelgate.readers.unpack import CHUNK_BYTES

_WORKBOOK, _WORKBOOK_LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_ERROR_CELL = re.compile(rb'<c r="[A-Z]+(\d+)"[^>]* t="e"')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')
# The groups are the column, the row, the cell's other attributes and the stored result.
_FORMULA = re.compile(
    rb' r="([A-Z]+)(\d+)"([^>]*+)>\s*+<(?:\w+:)?f\b[^>]*+>(?:[^<]*+</(?:\w+:)?f>)?'
    rb"\s*+(?:<(?:\w+:)?v\b[^>/]*>([^<]*))?"
)


class Markup(NamedTuple):
    """Columns count from 0 and rows from 1."""

    # The columns and the rows of each merged range.
    merged: list[tuple[range, range]]
    # For each column whose formulas have no results, one of those cells, such as B2.
    uncalculated: dict[int, str]


def has_markup(path: Path) -> bool:
    """True for .xlsx and .xlsm, and false for .xls, .xlsb and .ods."""
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return _WORKBOOK in archive.namelist()


def read_markup(path: Path, title: str, header_row: int) -> Markup:
    """The merged ranges and the uncalculated formulas that lie below the header."""
    block, has_formulas = b"", False
    # For each column, a cell of each kind of result.
    results: dict[bytes, dict[str, bytes]] = defaultdict(dict)
    for block in _blocks(path, title):
        # Most sheets have no formula, and this search is many times faster than the pattern.
        if has_formulas := has_formulas or b"f>" in block:
            for column, row, attributes, result in _FORMULA.findall(block):
                if int(row) > header_row:
                    results[column].setdefault(_result_kind(attributes, result), column + row)
    merged = [
        (range(_position(left), _position(right) + 1), range(int(top), int(bottom) + 1))
        for left, top, right, bottom in _MERGED.findall(block)
        if int(bottom) > header_row
    ]
    # openpyxl stores no result. XlsxWriter stores 0, and asks Excel to calculate on opening.
    zero_is_a_placeholder = bool(results) and _asks_for_calculation(path)
    uncalculated = {}
    for column, cells in results.items():
        only_zeros = zero_is_a_placeholder and "number" not in cells
        if cell := cells.get("none") or (only_zeros and cells.get("zero")):
            uncalculated[_position(column)] = cell.decode()
    return Markup(merged, uncalculated)


def rows_with_errors(path: Path, title: str) -> list[int]:
    """A row of nothing but #N/A looks blank to the reader, yet it is a row whose values are missing."""
    return [int(row) for block in _blocks(path, title) for row in _ERROR_CELL.findall(block)]


def _result_kind(attributes: bytes, result: bytes) -> str:
    if b' t="' in attributes and b' t="n"' not in attributes:
        return "other"
    return "zero" if result == b"0" else "number" if result else "none"


def _asks_for_calculation(path: Path) -> bool:
    with ZipFile(path) as archive:
        return bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(_WORKBOOK)))


def _position(letters: bytes) -> int:
    """0 for the column A, and 26 for AA."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def _blocks(path: Path, title: str) -> Iterator[bytes]:
    """The sheet's XML in blocks of whole rows. The last block is what follows the rows."""
    with ZipFile(path) as archive:
        sheets = fromstring(archive.read(_WORKBOOK)).iterfind("*/{*}sheet")
        (sheet,) = (one for one in sheets if one.get("name") == title)
        (link,) = (value for key, value in sheet.items() if key.endswith("}id"))
        targets = {one.get("Id"): one.attrib["Target"] for one in fromstring(archive.read(_WORKBOOK_LINKS))}
        rest = b""
        with archive.open(posixpath.join("xl", targets[link]).lstrip("/")) as xml:
            while chunk := xml.read(CHUNK_BYTES):
                rows, end, rest = (rest + chunk).rpartition(b"row>")
                yield rows + end
        yield rest
