"""The layout of a delimited file: its separator, its header, and where its rows begin."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from modelgate.readers.blocks import blocks, decoded
from modelgate.readers.header import (
    HEADER_SEARCH_ROWS,
    SAMPLE_ROWS,
    HeaderScore,
    header_score,
    refuse_rows_above,
)
from modelgate.readers.names import Names
from modelgate.readers.part import EMPTY, refusal
from modelgate.readers.records import MalformedRecord, is_blank, records

_SEPARATORS = ",;\t| "
_BLANK = _SEPARATORS + "\n"
_HEAD_BYTES = 1 << 14
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")
# Excel takes a first line such as sep=; as the separator.
_DECLARED = re.compile(r'"?sep=([^\w"\r\n])', re.IGNORECASE)


class Layout(NamedTuple):
    separator: str
    header: Sequence[str]
    # The offset of the first row.
    start: int
    sample: Sequence[Sequence[str]]


class _Candidate(NamedTuple):
    """A line that may be the header, if this is the separator."""

    line: int
    separator: str
    score: HeaderScore


def find_layout(path: Path, source: str, names: Names, stated: str | None) -> Layout:
    """`stated` is the policy's separator, if it has one."""
    as_saved = _first_lines(path, source)
    lines = [line.rstrip("\r\n").lstrip("\ufeff") + "\n" for line in as_saved]
    if declared := lines and _DECLARED.match(lines[0]):
        lines[0], stated = "\n", stated or declared[1]
    if not any(line.strip(_BLANK) for line in lines):
        raise refusal(source, EMPTY)
    first, separator, _ = _find_header(lines, stated, names)
    if not (header := _fields("".join(lines[first:]), separator)):
        raise refusal(source, f"has an unclosed or stray quote in its header, on line {first + 1}")
    end = first + 1 + "".join(header).count("\n")
    rows = _rows("".join(lines[end:]), separator)
    if _has_row_names(header, rows, lines[end:]):
        header = ["", *header]
    titles = [row for line in lines[:first] if not is_blank(row := _fields(line, separator))]
    if titles and rows:
        refuse_rows_above(source, titles[-1], rows[0])
    start = len("".join(as_saved[:end]).encode())
    return Layout(separator, header, start, [row for row in rows if len(row) == len(header)])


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
    # Titles are full of spaces, so those come last.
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
