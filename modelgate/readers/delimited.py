"""CSV and other delimited text. Polars parses each well-formed block, and Python goes through the others."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice, pairwise
from operator import and_
from pathlib import Path
from typing import NamedTuple

import polars as pl

from modelgate.engine.threads import with_results
from modelgate.readers.blocks import Block, blocks, decoded, line_at, utf8_blocks, with_line_feeds
from modelgate.readers.fast_blocks import FastParser
from modelgate.readers.names import (
    HEADER_SEARCH_ROWS,
    SAMPLE_ROWS,
    HeaderScore,
    Names,
    header_score,
    is_total,
    refuse_rows_above,
    totals_row,
)
from modelgate.readers.options import ReadOptions
from modelgate.readers.part import EMPTY, Part, Wanted, refusal
from modelgate.readers.records import MalformedRecord, UnclosedQuote, is_blank, records

_LONGEST_RECORD = 1 << 25
_SEPARATORS = ",;\t| "
_BLANK = _SEPARATORS + "\n"
_HEAD_BYTES = 1 << 14
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")
# Excel takes a first line such as sep=; as the separator.
_DECLARED = re.compile(r'"?sep=([^\w"\r\n])', re.IGNORECASE)


class Delimited(Part):
    empty_is_null = True

    def __init__(self, path: Path, name: str, names: Names, options: ReadOptions) -> None:
        """Finds the separator, the header, and where the rows begin."""
        self.name, self.decimal, self._path = name, options.decimal, path
        as_saved, stated = _first_lines(path, name), options.separator
        lines = [line.rstrip("\r\n").lstrip("\ufeff") + "\n" for line in as_saved]
        if declared := lines and _DECLARED.match(lines[0]):
            lines[0], stated = "\n", stated or declared[1]
        if not any(line.strip(_BLANK) for line in lines):
            raise refusal(name, EMPTY)
        first, self.separator, _ = _find_header(lines, stated, names)
        if not (header := _fields("".join(lines[first:]), self.separator)):
            raise refusal(name, f"has an unclosed or stray quote in its header, on line {first + 1}")
        end = first + 1 + "".join(header).count("\n")
        rows = _rows("".join(lines[end:]), self.separator)
        self.header = ["", *header] if _has_row_names(header, rows, lines[end:]) else header
        titles = [row for line in lines[:first] if not is_blank(row := _fields(line, self.separator))]
        if titles and rows:
            refuse_rows_above(name, titles[-1], rows[0])
        self.sample = [row for row in rows if len(row) == len(self.header)]
        self._start = len("".join(as_saved[:end]).encode())

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        # Each frame waits for the next, so that a totals row is refused before the contract sees it.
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
        # Rows of bare separators wait here. If data follows them, they are rows whose values are all
        # missing. At the end of the file they are only the padding that a spreadsheet saves.
        blank_rows = 0
        fast_parser = FastParser(self.separator, len(self.header), wanted)
        blocks = utf8_blocks(self._path, self._start, self.name)
        for block, frame in with_results(lambda block: fast_parser.rows(block.lines), blocks):
            last_row = [] if frame is None or unfinished else self._last_row(block)
            trailing = 0
            if frame is None or is_blank(last_row) or self._may_hold_header(frame):
                table, unfinished = self._by_record(unfinished, block, rows + blank_rows)
                while table and len(self.header) > 1 and is_blank(table[-1]):
                    table.pop()
                    trailing += 1
                if not table:
                    blank_rows += trailing
                    continue
                cells = [pl.Series(str(at), [row[at] or None for row in table], pl.String) for at in wanted]
                frame, last_row = pl.DataFrame(cells), table[-1]
            if blank_rows:
                frame = pl.concat([frame.clear(blank_rows), frame])
            rows, blank_rows = rows + frame.height, trailing
            yield frame, last_row

    def _last_row(self, block: Block) -> list[str]:
        last_line = block.lines[block.lines.rfind(b"\n", 0, -1) + 1 :]
        return _fields(with_line_feeds(last_line), self.separator)

    def _by_record(self, unfinished: str, block: Block, before: int) -> tuple[list[list[str]], str]:
        """A block's rows. A quoted field may run on into the next block, and is then left `unfinished`."""
        text = unfinished + with_line_feeds(block.lines)
        is_last = block.offset + len(block.lines) >= self._path.stat().st_size
        table = []
        try:
            for row in self._checked_rows(text, is_last):
                table.append(row)
        except MalformedRecord as error:
            rest = text[error.start :]
            if isinstance(error, UnclosedQuote) and not is_last and len(rest) < _LONGEST_RECORD:
                return table, rest
            lines_before = text.count("\n", 0, error.start) - unfinished.count("\n")
            line = line_at(self._path, block.offset) + lines_before
            problem = f"row {before + len(table) + 1} (line {line}) {error.problem}"
            raise refusal(self.name, problem, error.hint) from None
        return table, ""

    def _checked_rows(self, text: str, is_last: bool) -> Iterator[list[str]]:
        width = len(self.header)
        for start, fields in records(text, self.separator):
            if width == 1 and is_blank(fields):
                # In a table of one column, a blank line is a missing value, unless it is the last.
                if not (is_last and text[start:] == "\n"):
                    yield [""]
                continue
            if len(fields) != width and is_blank(fields):
                # An empty line is no row, but a row of separators is one however many it has.
                if len(fields) > 1:
                    yield [""] * width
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
        """Whether a row may repeat the header, which would have failed to parse as numbers.

        The first column is not compared, since a repeated header may begin with a byte-order mark.
        """
        if any(dtype != pl.String for dtype in frame.dtypes):
            return False
        named = (column for column in frame if column.name != "0")
        same = [column.eq_missing(self.header[int(column.name)] or None) for column in named]
        return bool(same) and reduce(and_, same).any()


class _Candidate(NamedTuple):
    """A line that may be the header, if this is the separator."""

    line: int
    separator: str
    score: HeaderScore


def _first_lines(path: Path, source: str) -> list[str]:
    lines: list[str] = []
    for block in blocks(path, 0, _HEAD_BYTES):
        text = decoded(block, path, source)
        ended = text if text.endswith(("\r", "\n")) else text + "\n"
        lines += [match[0] for match in islice(_LINE.finditer(ended), HEADER_SEARCH_ROWS)]
        if len(lines) >= HEADER_SEARCH_ROWS:
            break
    return lines


def _find_header(lines: list[str], stated: str | None, names: Names) -> _Candidate:
    """The line and separator that yield the most names, or else those that look most like a header."""
    # A heading may be wrapped over several lines.
    texts = {
        at: "".join(lines[at:]) if line.count('"') % 2 else line
        for at, line in enumerate(lines)
        if line.strip(_BLANK)
    }
    usual = "".join(mark for mark in _SEPARATORS if mark == "," or any(mark in line for line in lines))
    if with_names := {at: text for at, text in texts.items() if names.may_be_in(text)}:
        # A policy states one separator for all its files, and the labels may have been saved with another.
        for separators in filter(None, (stated, usual)):
            if (found := _best(with_names, separators, names)).score.expected_names:
                return found
    return _best(texts, stated or usual, names)


def _best(texts: dict[int, str], separators: str, names: Names) -> _Candidate:
    candidates = []
    for separator in separators:
        rows = [_fields(text, separator) or _unquoted(text, separator) for text in texts.values()]
        for line, (cells, below) in zip(texts, pairwise([*rows, []]), strict=True):
            candidates.append(_Candidate(line, separator, header_score(cells, below, names)))
    # Titles are full of spaces, so a space loses a tie with any other separator.
    return max(candidates, key=lambda one: (one.score, one.separator != " ", -one.line))


def _fields(text: str, separator: str) -> list[str]:
    """The first record, or nothing if it is malformed."""
    with suppress(MalformedRecord):
        return next(records(text, separator))[1]
    return []


def _unquoted(text: str, separator: str) -> list[str]:
    """A header with a stray quote is still the header, so that the error can name it."""
    return text.partition("\n")[0].replace('"', "").split(separator)


def _rows(text: str, separator: str) -> list[list[str]]:
    rows = []
    with suppress(MalformedRecord):
        for _, fields in islice(records(text, separator), SAMPLE_ROWS):
            if not is_blank(fields):
                rows.append(fields)
    return rows


def _has_row_names(header: list[str], rows: list[list[str]], lines: list[str]) -> bool:
    """R's write.table starts each row with a quoted name or its number, under no heading."""
    if not rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    quoted = all(line.startswith('"') for line in lines if line.strip())
    unique = len({row[0] for row in rows}) == len(rows)
    counted = len(rows) > 2 and all(row[0] == str(number) for number, row in enumerate(rows, 1))
    return (quoted and unique) or counted
