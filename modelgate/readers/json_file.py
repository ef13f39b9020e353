"""A JSON file, in whichever shape holds a table."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from modelgate.errors import BadData
from modelgate.readers.blocks import Block, blocks, decoded
from modelgate.readers.frames import Cells
from modelgate.readers.json_lines import JsonLines
from modelgate.readers.json_values import SHAPES_HINT, parse, text_column
from modelgate.readers.part import Part, refusal
from modelgate.readers.unpack import CHUNK_BYTES, Scratch, first_bytes

_LIST_OF_OBJECTS = re.compile(rb"(?:%s)?\s*\[(?=\s*\{)" % BOM_UTF8)
_BETWEEN_OBJECTS = re.compile(rb"\}[ \t]*,[ \t]*\{")


def open_json(path: Path, name: str, scratch: Scratch) -> Part:
    if opening := _LIST_OF_OBJECTS.match(first_bytes(path)):
        # A bad line means a cut inside a value, or a broken file. Parsing it whole tells which.
        with suppress(BadData):
            if copy := _one_object_a_line(path, opening.end(), scratch):
                return JsonLines(copy, name)
    elif _is_json_lines(path, name):
        return JsonLines(path, name)
    text = decoded(Block(0, path.read_bytes()), path, name).removeprefix("\ufeff")
    header, columns = _columns(parse(text, name), name)
    return Cells(name, pl.DataFrame([text_column(at, values) for at, values in enumerate(columns)]), header)


def _is_json_lines(path: Path, name: str) -> bool:
    lines = (
        line.strip()
        for block in blocks(path, 0, 1 << 12)
        for line in block.lines.removeprefix(BOM_UTF8).splitlines()
    )
    if not (first := list(islice(filter(None, lines), 2))):
        raise refusal(name, "is empty: it has no rows")
    return len(first) == 2 and first[0].startswith(b"{") and first[0].endswith(b"}")


def _one_object_a_line(path: Path, start: int, scratch: Scratch) -> Path | None:
    """A list's objects as JSON Lines, which need not be held whole. None if the list is not closed."""
    rest = b""
    with path.open("rb") as file, (copy := scratch.new()).open("wb") as out:
        file.seek(start)
        while chunk := file.read(CHUNK_BYTES):
            # Like a line end, a tab is allowed between values and not inside a string.
            objects, brace, after = (rest + chunk.replace(b"\n", b"\t").replace(b"\r", b"\t")).rpartition(
                b"}"
            )
            # Programs space every gap alike, and replacing that one spelling is five times faster than `sub`.
            gap = _BETWEEN_OBJECTS.search(objects)
            out.write(objects.replace(gap[0], b"}\n{") if gap else objects)
            rest = brace + after
        out.write(b"}")
    return copy if b"".join(rest.split()) == b"}]" else None


def _columns(document: Any, source: str) -> tuple[list[str], list[list[Any]]]:
    """The names and values of the columns, in the shapes that Polars, pandas and R write."""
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
    raise refusal(source, "is JSON, but not a table", SHAPES_HINT)


def _all(values: Iterable[object], kind: type) -> bool:
    return all(isinstance(value, kind) for value in values)
