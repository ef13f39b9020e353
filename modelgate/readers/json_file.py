"""JSON Lines, and JSON in whichever layout holds a table. Each key's type comes from the whole file."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from modelgate.engine.threads import with_results
from modelgate.errors import BadData
from modelgate.readers.blocks import Block, blocks, decoded, line_at, utf8_blocks
from modelgate.readers.documents import copy_document, lists_hint
from modelgate.readers.evaluation_logs import LOG_START, is_log
from modelgate.readers.frames import Columns
from modelgate.readers.json_syntax import DECODER, LAYOUTS_HINT, parse
from modelgate.readers.json_types import SPACE, JsonType
from modelgate.readers.names import Names
from modelgate.readers.part import READ_ERRORS, Part, Wanted, frame_of, refusal
from modelgate.readers.unpack import CHUNK_BYTES, Scratch, first_bytes

_LIST_OF_OBJECTS = re.compile(rb"(?:%s)?\s*\[(?=\s*\{)" % BOM_UTF8)
_BETWEEN_OBJECTS = re.compile(rb"\}[ \t]*,[ \t]*\{")
_LINES_SUFFIXES = (".jsonl", ".ndjson")
# A longer pattern takes more time to compile than it saves.
_LONGEST_PATTERN = 200_000
_SAMPLE_BYTES = 1 << 13


def open_json(
    path: Path, name: str, suffix: str, records: str | None, names: Names, scratch: Scratch
) -> Part:
    """`records` applies only to a file that is one object, since a run's other tables may be plain lists."""
    head = first_bytes(path)
    is_object = head.removeprefix(BOM_UTF8).lstrip().startswith(b"{") and suffix not in _LINES_SUFFIXES
    if is_object and (records or LOG_START.match(head)):
        return JsonLines(copy_document(path, name, records, names, scratch), name)
    if opening := _LIST_OF_OBJECTS.match(head):
        # If a line is bad, either the list was split inside a value or the file is broken. Parsing the
        # whole file, below, tells which.
        with suppress(BadData):
            if copy := _one_object_a_line(path, opening.end(), scratch):
                return JsonLines(copy, name)
    elif _is_json_lines(path, name, suffix):
        return JsonLines(path, name)
    text = decoded(Block(0, path.read_bytes()), path, name).removeprefix("\ufeff")
    if is_log(document := parse(text, name)):
        return JsonLines(copy_document(path, name, records, names, scratch), name)
    return _Document(name, *_columns(document, name))


class _Json(Part):
    types: Sequence[JsonType]

    def dtype(self, position: int) -> pl.DataType | None:
        return None if self.types[position].is_mixed else self.types[position].dtype

    def is_untyped(self, position: int, path: Sequence[str]) -> bool:
        found = self.types[position]
        for key in path:
            found = found.fields.get(key) or JsonType()
        return found.is_mixed


class _Document(_Json, Columns):
    """A file that had to be parsed whole."""

    def __init__(self, name: str, header: list[str], columns: list[list[Any]]) -> None:
        types = self.types = [JsonType(values, depth=1) for values in columns]
        super().__init__(
            name, header, len(columns[0]) if columns else 0, lambda at: types[at].column(columns[at])
        )


class JsonLines(_Json):
    def __init__(self, path: Path, name: str) -> None:
        """Every line is checked here, since any of them may bring a new key or another type."""
        self.name, self._path = name, path
        rows = JsonType()
        for block, lines in with_results(_representative_lines, self._blocks()):
            rows.add(self._records(block, lines))
        self.header, self.types = list(rows.fields), list(rows.fields.values())

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        # A frame needs a column to have a height, even one that no line has.
        schema = {self.header[at]: self.types[at].dtype for at in wanted} or {"": pl.String()}

        def read_block(block: Block) -> pl.DataFrame | None:
            # Polars refuses NaN and Infinity, which leaves the block to Python.
            with suppress(*READ_ERRORS):
                frame = pl.read_ndjson(block.lines, schema=schema)
                return frame.rename(dict(zip(schema, map(str, wanted), strict=False)))
            return None

        for block, frame in with_results(read_block, self._blocks()):
            if frame is None:
                records = self._records(block, block.lines.splitlines())
                values = {at: [record.get(self.header[at]) for record in records] for at in wanted}
                columns = {str(at): self.types[at].column(values[at]) for at in wanted}
                frame = frame_of(columns, len(records))
            yield frame

    def _blocks(self) -> Iterator[Block]:
        for offset, lines in utf8_blocks(self._path, 0, self.name):
            yield Block(offset, lines.removeprefix(BOM_UTF8))

    def _records(self, block: Block, lines: list[bytes]) -> list[dict[str, Any]]:
        """Parses some of the block's lines."""
        records = []
        for line in filter(bytes.strip, lines):
            if (record := _record(line)) is None:
                number = line_at(self._path, block.offset) + block.lines.splitlines().index(line)
                parse(line.decode(), self.name, number)  # This raises if the syntax is at fault.
                raise refusal(self.name, f"line {number} is not a JSON object", LAYOUTS_HINT)
            records.append(record)
        return records


def _representative_lines(block: Block) -> list[bytes]:
    """The lines that show all of a block's keys and types: its first few, and those that are unlike them.

    Matching the rest with a pattern is several times faster than parsing them.
    """
    end = block.lines.find(b"\n", _SAMPLE_BYTES) + 1 or len(block.lines)
    first = block.lines[:end].splitlines()
    # The objects with the most keys go first, since the pattern takes its order of keys from them.
    sample = JsonType(sorted(filter(None, map(_record, first)), key=len, reverse=True))
    if len(line := SPACE + sample.object_pattern() + SPACE) > _LONGEST_PATTERN:
        return block.lines.splitlines()
    with suppress(UnicodeError, *READ_ERRORS):
        text = pl.Series([block.lines]).cast(pl.String)
        if text.str.contains(rf"\A(?:{line}(?:\n|\z))+\z").item():
            return first
        lines = text.str.split("\n").explode()
        unlike = lines.filter(~lines.str.contains(rf"\A{line}\z"))
        return first + "\n".join(unlike.to_list()).encode().splitlines()
    return block.lines.splitlines()


def _record(line: bytes) -> dict[str, Any] | None:
    try:
        record = DECODER.decode(line.decode())
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _is_json_lines(path: Path, name: str, suffix: str) -> bool:
    lines = (
        line.strip()
        for block in blocks(path, 0, 1 << 12)
        for line in block.lines.removeprefix(BOM_UTF8).splitlines()
    )
    if not (first := list(islice(filter(None, lines), 2))):
        raise refusal(name, "is empty: it has no rows")
    # One line alone may as well be an object of columns, so then the file's name decides.
    is_object = first[0].startswith(b"{") and first[0].endswith(b"}")
    return is_object and (len(first) == 2 or suffix in _LINES_SUFFIXES)


def _one_object_a_line(path: Path, start: int, scratch: Scratch) -> Path | None:
    """A list's objects as JSON Lines, or None if the list is not closed.

    Polars can only read a list whole, which takes several times the file's size in memory.
    """
    rest = b""
    with path.open("rb") as file, (copy := scratch.new()).open("wb") as out:
        file.seek(start)
        while chunk := file.read(CHUNK_BYTES):
            # Like a line end, a tab is allowed between values and not inside a string.
            one_line = rest + chunk.replace(b"\n", b"\t").replace(b"\r", b"\t")
            objects, brace, after = one_line.rpartition(b"}")
            # Programs space every gap alike, and replacing that one spelling is five times faster than `sub`.
            gap = _BETWEEN_OBJECTS.search(objects)
            out.write(objects.replace(gap[0], b"}\n{") if gap else objects)
            rest = brace + after
        out.write(b"}")
    return copy if b"".join(rest.split()) == b"}]" else None


def _columns(document: Any, source: str) -> tuple[list[str], list[list[Any]]]:
    """The names and values of the columns, in the layouts that Polars, pandas and R write."""
    match document:
        case {"columns": list(header), "data": list(rows)} if _all(rows, list):
            if all(len(row) == len(header) for row in rows):
                return list(map(str, header)), [[row[at] for row in rows] for at in range(len(header))]
        case {"schema": dict(), "data": list(rows)}:
            return _columns(rows, source)
        case list(rows) if _all(rows, dict):
            keys = list(dict.fromkeys(key for row in rows for key in row))
            return keys, [[row.get(key) for row in rows] for key in keys]
        case dict() if _all(document.values(), dict):
            index = dict.fromkeys(key for column in document.values() for key in column)
            return list(document), [[column.get(key) for key in index] for column in document.values()]
        case dict() if _all(document.values(), list):
            first, *others = document.values()
            if not others and first and _all(first, dict):
                return _columns(first, source)
            if any(len(column) != len(first) for column in others):
                raise refusal(source, "has columns that differ in length")
            return list(document), [first, *others]
        case dict() if not any(isinstance(value, list) and _all(value, dict) for value in document.values()):
            return _columns([document], source)
    lists = dict(_lists(document))
    named = f" Or name its list of rows in read.records. {lists_hint(lists)}" if lists else ""
    raise refusal(source, "is JSON, but not a table", LAYOUTS_HINT + named)


def _lists(document: Any, prefix: str = "") -> Iterator[tuple[str, int]]:
    for key, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, list):
            yield prefix + key, len(value)
        yield from _lists(value, f"{prefix}{key}.")


def _all(values: Iterable[object], kind: type) -> bool:
    return all(isinstance(value, kind) for value in values)
