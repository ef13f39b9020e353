"""Splitting delimited text into fields, a record at a time: slow, but it can say what is wrong and where."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from modelgate.readers.numbers import is_number


class MalformedRecord(Exception):
    """`start` is where the record begins in the text."""

    def __init__(self, start: int, problem: str, hint: str) -> None:
        super().__init__(start, problem, hint)
        self.start, self.problem, self.hint = start, problem, hint


class UnclosedQuote(MalformedRecord):
    """The text ends inside a quoted field. More text may yet close it."""


_QUOTING = 'Close the quote, and write a quote inside a quoted field as "". Was the file cut short?'


@cache
def _field(separator: str) -> re.Pattern[str]:
    """Groups: the inside of a quoted field, its closing quote, a bare field."""
    padding = "[{}]*+".format(" \t".replace(separator, ""))
    return re.compile(rf'{padding}"((?:[^"]++|"")*+)("?){padding}|([^{re.escape(separator)}\n]*+)')


def records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The offset and fields of each record. Every line of `text` ends in a line feed."""
    start = 0
    while start < len(text):
        end = text.index("\n", start)
        if '"' in (line := text[start:end]):
            fields, end = _quoted_record(text, start, separator)
        else:
            fields = line.split(separator)
        yield start, fields
        start = end + 1


def _quoted_record(text: str, start: int, separator: str) -> tuple[list[str], int]:
    fields, at, pattern = [], start, _field(separator)
    while match := pattern.match(text, at):
        inside, closed, bare = match.groups()
        if bare is None and not closed:
            raise UnclosedQuote(start, "has a quote that is never closed", _QUOTING)
        fields.append(inside.replace('""', '"') if bare is None else bare)
        at = match.end()
        if text[at] == "\n":
            break
        if text[at] != separator:
            raise MalformedRecord(start, "has an unclosed quote, or text after a closing quote", _QUOTING)
        at += 1
    if _swallows_rows(text[start:at], separator, len(fields)):
        raise MalformedRecord(start, "has a stray quote, which takes in the rows below it", _QUOTING)
    return fields, at


def _swallows_rows(record: str, separator: str, width: int) -> bool:
    """Whether the lines of one record are each a whole row, as happens between two stray quotes."""
    lines = [line.split(separator) for line in record.split("\n") if line]
    if len(lines) < 2 or any(len(line) != width for line in lines):
        return False
    return any(all(is_number(cell) for cell in column) for column in zip(*lines, strict=True))


def is_blank(fields: list[str]) -> bool:
    return not "".join(fields).strip()
