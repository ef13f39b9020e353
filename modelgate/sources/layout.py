"""The layout of a delimited file: its separator, its header, and where its rows begin."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from modelgate.sources.blocks import blocks, decoded
from modelgate.sources.header import HEADER_SEARCH_ROWS, SAMPLE_ROWS, header_score, refuse_rows_above
from modelgate.sources.names import Names
from modelgate.sources.part import EMPTY, refusal
from modelgate.sources.records import MalformedRecord, is_blank, records

_SEPARATORS = ",;\t| "
_BLANK = _SEPARATORS + "\n"
_HEAD_BYTES = 1 << 14
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")
_DECLARED = re.compile(r'"?sep=([^\w"\r\n])', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Sequence[str]
    start: int
    sample: Sequence[Sequence[str]]


def find_layout(path: Path, source: str, names: Names, separator: str | None) -> Layout:
    lines = _first_lines(path, source)
    plain = [line.rstrip("\r\n").lstrip("\ufeff") + "\n" for line in lines]
    if declared := plain and _DECLARED.match(plain[0]):
        plain[0], separator = "\n", separator or declared[1]
    if not any(line.strip(_BLANK) for line in plain):
        raise refusal(source, EMPTY)
    present = [mark for mark in _SEPARATORS if mark == "," or mark in "".join(plain)]
    line, separator = _find_header(plain, separator or "".join(present), names)
    above, text = plain[:line], "".join(plain[line:])
    if not (header := _fields(text, separator)):
        raise refusal(source, f"has an unclosed or stray quote in its header, on line {len(above) + 1}")
    taken = len(above) + 1 + "".join(header).count("\n")
    rows = _rows("".join(plain[taken:]), separator)
    if _has_row_names(header, rows, plain[taken:]):
        header = ["", *header]
    if rows and (titles := [row for line in above if not is_blank(row := _fields(line, separator))]):
        refuse_rows_above(source, titles[-1], rows[0])
    start = len("".join(lines[:taken]).encode())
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


def _find_header(lines: list[str], separators: str, names: Names) -> tuple[int, str]:
    """The line and separator that yield the most names. Of equals, the first line wins."""
    # A heading may be wrapped over several lines.
    texts = [
        (at, "".join(lines[at:]) if line.count('"') % 2 else line)
        for at, line in enumerate(lines)
        if line.strip(_BLANK)
    ]

    def best(among: list[tuple[int, str]]) -> tuple[tuple[int, bool, bool], int, str]:
        scored = (
            (header_score(cells, below, names), at, mark)
            for mark in separators
            for (at, cells), (_, below) in pairwise(
                [*((at, _fields(text, mark) or _unquoted(text, mark)) for at, text in among), (0, [])]
            )
        )
        # Titles are full of spaces, so those come last.
        return max(
            scored, key=lambda one: (one[0], one[2] != " ", -one[1]), default=((0, False, False), 0, ",")
        )

    found = best([(at, text) for at, text in texts if names.may_be_in(text)])
    return (found if found[0][0] else best(texts))[1:]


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
