"""The fast way through a block of delimited text, for blocks that are provably regular.

Polars pads short rows, and when columns are selected it passes long rows and stray quotes too.
"""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np
import polars as pl

from modelgate.readers.line_shapes import Bytes, every_line_fits, has_lone_cr
from modelgate.readers.part import READ_ERRORS, Wanted


class RegularBlocks:
    def __init__(self, separator: str, width: int, wanted: Wanted) -> None:
        self._separator, self._width = separator, width
        self._columns = sorted({*wanted, width - 1})
        text: dict[str, type[pl.DataType]] = dict.fromkeys(map(str, range(width)), pl.String)
        typed = {str(at): dtype for at, dtype in wanted.items() if dtype != pl.String}
        # A schema and its null values, fastest first. The one that worked last is tried first.
        self._attempts = [(text | typed, None), (text | typed, dict.fromkeys(typed, "NA"))] if typed else []
        self._attempts.append((text, None))
        self._attempt = 0

    def rows(self, lines: bytes) -> pl.DataFrame | None:
        """The block's rows if each line is one row of the right width, and none is blank. Otherwise None."""
        data, mark = np.frombuffer(lines, np.uint8), ord(self._separator)
        if not self._separator.isascii() or (b"\r" in lines and has_lone_cr(data)):
            return None
        quoted = b'"' in lines
        if quoted and not every_line_fits(data, mark, self._width):
            return None
        if (frame := self._parse(lines)) is None or not frame.height:
            return None
        if quoted:
            frame = pl.DataFrame([_without_empty(column) for column in frame])
        elif not self._unquoted_lines_fit(data, frame):
            return None
        return None if _may_hold_blank_row(frame) and self._has_blank_row(lines) else frame

    def _unquoted_lines_fit(self, data: Bytes, frame: pl.DataFrame) -> bool:
        mark = ord(self._separator)
        if frame[str(self._width - 1)].has_nulls():
            return every_line_fits(data, mark, self._width)
        # Each line has a last field, so none is short; then the count of separators shows that none is long.
        return bool(np.count_nonzero(data == mark) == frame.height * (self._width - 1))

    def _parse(self, lines: bytes) -> pl.DataFrame | None:
        for attempt in range(self._attempt, len(self._attempts)):
            schema, nulls = self._attempts[attempt]
            with suppress(*READ_ERRORS):
                frame = pl.read_csv(
                    lines,
                    has_header=False,
                    separator=self._separator,
                    schema=schema,
                    null_values=nulls,
                    columns=self._columns,
                )
                self._attempt = attempt
                return frame
        return None

    def _has_blank_row(self, lines: bytes) -> bool:
        filler = re.escape(self._separator.encode()) + rb'" \t\r\xc2\xa0'
        return bool(re.search(rb"\n[%s]*+\n" % filler, b"\n" + lines.removesuffix(b"\n") + b"\n"))


def _without_empty(column: pl.Series) -> pl.Series:
    return column.replace("", None) if column.dtype == pl.String and (column == "").any() else column


def _may_hold_blank_row(frame: pl.DataFrame) -> bool:
    """Whether a row is blank in the columns that were parsed. Numbers are quicker to test, so go first."""
    if any(column.dtype != pl.String and not column.has_nulls() for column in frame):
        return False
    for name in sorted(frame.columns, key=lambda name: frame[name].dtype == pl.String):
        column = frame[name]
        frame = frame.filter(
            column.str.contains(r"^\s*$").fill_null(True) if column.dtype == pl.String else column.is_null()
        )
    return frame.height > 0
