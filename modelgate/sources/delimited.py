"""CSV and its kin. Polars parses each block that is provably regular; the rest go record by record."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import and_
from pathlib import Path

import polars as pl

from modelgate.sources.ahead import map_ahead
from modelgate.sources.blocks import line_at, utf8_blocks, with_line_feeds
from modelgate.sources.header import is_total, totals_row
from modelgate.sources.layout import Layout
from modelgate.sources.part import Part, Wanted, refusal
from modelgate.sources.records import MalformedRecord, UnclosedQuote, is_blank, records
from modelgate.sources.regular import RegularBlocks

_LONGEST_RECORD = 1 << 25


class Delimited(Part):
    def __init__(self, path: Path, name: str, layout: Layout, decimal: str | None) -> None:
        self.name, self.header, self.sample = name, layout.header, layout.sample
        self.separator, self.decimal = layout.separator, decimal
        self._path, self._start = path, layout.start

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        rows, frame, last = 0, None, [""]
        for frame_below, last_below in self._frames(wanted or {0: pl.String}):
            if frame is not None:
                yield frame
            frame, last, rows = frame_below, last_below, rows + frame_below.height
        # The last block is held back, so that a totals row is named before the contract sees its cells.
        if is_total(last):
            raise totals_row(self.name, rows)
        if frame is not None:
            yield frame

    def _frames(self, wanted: Wanted) -> Iterator[tuple[pl.DataFrame, list[str]]]:
        """The rows of each block, and the fields of its last row."""
        rows, unfinished = 0, ""
        size = self._path.stat().st_size
        regular = RegularBlocks(self.separator, len(self.header), wanted)
        blocks = utf8_blocks(self._path, self._start, self.name)
        for (offset, lines), frame in map_ahead(lambda block: regular.rows(block.lines), blocks):
            if frame is not None and not unfinished and not self._may_hold_header(frame):
                tail = lines[lines.rfind(b"\n", 0, -1) + 1 :]
                _, last = next(records(with_line_feeds(tail), self.separator))
            else:
                text = unfinished + with_line_feeds(lines)
                table: list[list[str]] = []
                try:
                    self._split(text, table)
                    unfinished = ""
                except MalformedRecord as error:
                    lines_before = text.count("\n", 0, error.start) - unfinished.count("\n")
                    unfinished = text[error.start :]
                    may_close = offset + len(lines) < size and len(unfinished) < _LONGEST_RECORD
                    if not (isinstance(error, UnclosedQuote) and may_close):
                        line = line_at(self._path, offset) + lines_before
                        problem = f"row {rows + len(table) + 1} (line {line}) {error.problem}"
                        raise refusal(self.name, problem, error.hint) from None
                if not table:
                    continue
                cells = [pl.Series(str(at), [row[at] or None for row in table], pl.String) for at in wanted]
                frame, last = pl.DataFrame(cells), table[-1]
            rows += frame.height
            yield frame, last

    def _split(self, text: str, table: list[list[str]]) -> None:
        width = len(self.header)
        for start, fields in records(text, self.separator):
            # A lone "" is how a one-column table writes a missing value.
            if is_blank(fields) and not (width == 1 and text.startswith('""', start)):
                continue
            if len(fields) != width:
                count = "1 field" if len(fields) == 1 else f"{len(fields)} fields"
                hint = (
                    f"Quote any value that holds {self.separator!r}."
                    if len(fields) > width
                    else "Fill in or delete that line. Was the file cut short?"
                )
                raise MalformedRecord(start, f"has {count}, but the header has {width}", hint)
            if width > 1 and fields[-1] == self.header[-1] and self._is_header(fields):
                hint = "Delete it, or pass the files one by one: several paths are read as one table."
                raise MalformedRecord(start, "repeats the header", hint)
            table.append(fields)

    def _is_header(self, fields: list[str]) -> bool:
        """Files joined end to end repeat their header, which would pass for a row of text labels."""
        return [fields[0].lstrip("\ufeff"), *fields[1:]] == list(self.header)

    def _may_hold_header(self, frame: pl.DataFrame) -> bool:
        if any(dtype != pl.String for dtype in frame.dtypes):
            return False
        named = (column for column in frame if column.name != "0")
        same = [column.eq_missing(self.header[int(column.name)] or None) for column in named]
        return bool(same) and reduce(and_, same).any()
