"""CSV and its kin. Polars parses each block that is provably regular; the rest go record by record."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import and_
from pathlib import Path

import polars as pl

from modelgate.engine.threads import with_results
from modelgate.readers.blocks import Block, line_at, utf8_blocks, with_line_feeds
from modelgate.readers.header import is_total, totals_row
from modelgate.readers.layout import Layout
from modelgate.readers.part import Part, Wanted, refusal
from modelgate.readers.records import MalformedRecord, UnclosedQuote, is_blank, records
from modelgate.readers.regular import RegularBlocks

_LONGEST_RECORD = 1 << 25


class Delimited(Part):
    def __init__(self, path: Path, name: str, layout: Layout, decimal: str | None) -> None:
        self.name, self.header, self.sample = name, layout.header, layout.sample
        self.separator, self.decimal = layout.separator, decimal
        self._path, self._start = path, layout.start

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        # Each frame is held back for the next, so that a totals row is named before the contract sees it.
        held, rows, ends_in_total = None, 0, False
        for frame, last_row in self._frames(wanted or {0: pl.String}):
            if held is not None:
                yield held
            held, rows, ends_in_total = frame, rows + frame.height, is_total(last_row)
        if ends_in_total:
            raise totals_row(self.name, rows)
        if held is not None:
            yield held

    def _frames(self, wanted: Wanted) -> Iterator[tuple[pl.DataFrame, list[str]]]:
        """The rows of each block, and the fields of its last row."""
        rows, unfinished = 0, ""
        regular = RegularBlocks(self.separator, len(self.header), wanted)
        blocks = utf8_blocks(self._path, self._start, self.name)
        for block, frame in with_results(lambda block: regular.rows(block.lines), blocks):
            if frame is not None and not unfinished and not self._may_hold_header(frame):
                last_line = block.lines[block.lines.rfind(b"\n", 0, -1) + 1 :]
                _, last_row = next(records(with_line_feeds(last_line), self.separator))
            else:
                table, unfinished = self._by_record(unfinished, block, rows)
                if not table:
                    continue
                cells = [pl.Series(str(at), [row[at] or None for row in table], pl.String) for at in wanted]
                frame, last_row = pl.DataFrame(cells), table[-1]
            rows += frame.height
            yield frame, last_row

    def _by_record(self, unfinished: str, block: Block, before: int) -> tuple[list[list[str]], str]:
        """A block's rows. A quoted field may run on into the next block, and is then left `unfinished`."""
        text = unfinished + with_line_feeds(block.lines)
        table = []
        try:
            for row in self._checked_rows(text):
                table.append(row)
        except MalformedRecord as error:
            rest = text[error.start :]
            is_last = block.offset + len(block.lines) >= self._path.stat().st_size
            if isinstance(error, UnclosedQuote) and not is_last and len(rest) < _LONGEST_RECORD:
                return table, rest
            lines_before = text.count("\n", 0, error.start) - unfinished.count("\n")
            line = line_at(self._path, block.offset) + lines_before
            problem = f"row {before + len(table) + 1} (line {line}) {error.problem}"
            raise refusal(self.name, problem, error.hint) from None
        return table, ""

    def _checked_rows(self, text: str) -> Iterator[list[str]]:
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
            yield fields

    def _is_header(self, fields: list[str]) -> bool:
        """Files joined end to end repeat their header, which would pass for a row of text labels."""
        return [fields[0].lstrip("\ufeff"), *fields[1:]] == list(self.header)

    def _may_hold_header(self, frame: pl.DataFrame) -> bool:
        """A heading would not have parsed as a number. The first one may hide behind a byte-order mark."""
        if any(dtype != pl.String for dtype in frame.dtypes):
            return False
        named = (column for column in frame if column.name != "0")
        same = [column.eq_missing(self.header[int(column.name)] or None) for column in named]
        return bool(same) and reduce(and_, same).any()
