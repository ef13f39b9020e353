"""CSV and its kin. Polars parses each block that is provably regular; the rest go record by record."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from modelgate.sources import blocks as text_file
from modelgate.sources.header import is_total, totals_row
from modelgate.sources.layout import Layout
from modelgate.sources.part import POLARS_ERRORS, Part, Wanted, refusal
from modelgate.sources.records import MalformedRecord, UnclosedQuote, is_blank, records

_LONGEST_RECORD = 1 << 25
_QUOTE, _LF, _CR = b'"\n\r'


class Delimited(Part):
    def __init__(self, path: Path, name: str, layout: Layout) -> None:
        self.name, self.header, self.sample = name, layout.header, layout.sample
        self.separator = layout.separator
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
        for offset, block in text_file.blocks(self._path, self._start, text_file.BLOCK_BYTES):
            if not block.isascii() or b"\0" in block:
                text_file.decoded(block, self._path, offset, self.name)
            frame = None if unfinished else self._regular(block, wanted)
            if frame is not None:
                tail = block[block.rfind(b"\n", 0, -1) + 1 :]
                _, last = next(records(text_file.with_line_feeds(tail).decode(), self.separator))
                if any(frame.schema[str(at)] != dtype for at, dtype in wanted.items()):
                    wanted = dict.fromkeys(wanted, pl.String)
            else:
                text = unfinished + text_file.with_line_feeds(block).decode()
                table: list[list[str]] = []
                try:
                    self._split(text, table)
                    unfinished = ""
                except MalformedRecord as error:
                    lines_before = text.count("\n", 0, error.start) - unfinished.count("\n")
                    unfinished = text[error.start :]
                    may_close = offset + len(block) < size and len(unfinished) < _LONGEST_RECORD
                    if not (isinstance(error, UnclosedQuote) and may_close):
                        line = text_file.line_at(self._path, offset) + lines_before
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
            table.append(fields)

    def _regular(self, block: bytes, wanted: Wanted) -> pl.DataFrame | None:
        """The block's rows, if each line is one row of the right width. Polars does not check that."""
        width, separator = len(self.header), ord(self.separator)
        data = np.frombuffer(block, np.uint8)
        if b"\r" in block and np.count_nonzero((data[:-1] == _CR) & (data[1:] != _LF)) + (block[-1] == _CR):
            return None
        quoted = b'"' in block
        if quoted and not _every_line_fits(data, separator, width):
            return None
        types = {width - 1: pl.String, **wanted}
        frame = self._parse(block, types)
        if frame is None and (frame := self._parse(block, dict.fromkeys(types, pl.String))) is None:
            return None
        # No line is short if each has a last field, and then the count of separators shows that none is long.
        counted = not quoted and not frame[str(width - 1)].has_nulls()
        if counted and np.count_nonzero(data == separator) != frame.height * (width - 1):
            return None
        if not (counted or quoted or _every_line_fits(data, separator, width)):
            return None
        if not frame.height or (_may_hold_blank_row(frame) and self._has_blank_row(block)):
            return None
        return frame.with_columns(pl.col(pl.String).replace("", None)) if quoted else frame

    def _parse(self, block: bytes, types: Wanted) -> pl.DataFrame | None:
        schema = {str(at): types.get(at, pl.String) for at in range(len(self.header))}
        try:
            return pl.read_csv(
                block, has_header=False, separator=self.separator, schema=schema, columns=sorted(types)
            )
        except (OSError, *POLARS_ERRORS):
            return None

    def _has_blank_row(self, block: bytes) -> bool:
        filler = re.escape(self.separator.encode()) + rb'" \t\r\xc2\xa0'
        return bool(re.search(rb"\n[%s]*+\n" % filler, b"\n" + block.removesuffix(b"\n") + b"\n"))


def _may_hold_blank_row(frame: pl.DataFrame) -> bool:
    if any(column.dtype != pl.String and not column.has_nulls() for column in frame):
        return False
    empty = pl.all().cast(pl.String).str.strip_chars().fill_null("") == ""
    return bool(frame.select(pl.all_horizontal(empty).any()).item())


def _every_line_fits(data: np.typing.NDArray[np.uint8], separator: int, width: int) -> bool:
    """Whether every line has `width` fields, and quotes only around whole fields within one line."""
    if data[-1] != _LF:
        data = np.append(data, np.uint8(_LF))
    places = np.flatnonzero((data == separator) | (data == _LF) | (data == _QUOTE))
    marks = data[places]
    if (is_quote := marks == _QUOTE).any():
        quotes, inside = places[is_quote], np.logical_xor.accumulate(is_quote)
        # Before the first byte comes data[-1], a line feed.
        beside = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
        at_edge = (beside == separator) | (beside == _LF) | (beside == _CR) | (beside == _QUOTE)
        if not at_edge.all() or (inside & (marks == _LF)).any():
            return False
        marks = marks[~(inside | is_quote)]
    ends = marks == _LF
    return bool(len(marks) == np.count_nonzero(ends) * width and ends[width - 1 :: width].all())
