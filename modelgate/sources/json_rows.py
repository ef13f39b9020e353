"""JSON and JSON Lines. Values are read as text, so that none is lost to a guessed type."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from modelgate.sources import blocks as text_file
from modelgate.sources.ahead import map_ahead
from modelgate.sources.frames import Cells
from modelgate.sources.part import POLARS_ERRORS, Part, Wanted, refusal

_BOM = b"\xef\xbb\xbf"
_SHAPES = "Write a list of objects, an object of columns, or one object a line."
# Python writes NaN for a missing value, which is no JSON.
_DECODER = json.JSONDecoder(parse_int=str, parse_constant=lambda word: None if word == "NaN" else word)


def open_json(path: Path, name: str) -> Part:
    lines = (
        line
        for _, block in text_file.blocks(path, 0, 1 << 12)
        for line in block.removeprefix(_BOM).splitlines()
    )
    if not (first := list(islice(filter(None, map(bytes.strip, lines)), 2))):
        raise refusal(name, "is empty: it has no rows")
    if first[1:] and first[0].startswith(b"{") and first[0].endswith(b"}"):
        return JsonLines(path, name)
    text = text_file.decoded(path.read_bytes(), path, 0, name).removeprefix("\ufeff")
    header, columns = _columns(_parse(text, name, 1), name)
    return Cells(name, _as_text(columns, range(len(header))), header)


class JsonLines(Part):
    def __init__(self, path: Path, name: str) -> None:
        self.name, self._path = name, path
        self._schemas: dict[int, Mapping[str, pl.DataType | None]] = {}
        for (offset, block), schema in map_ahead(lambda item: _schema(item[1]), self._blocks()):
            self._schemas[offset] = schema or {
                key: None for row in self._records(block, offset) for key in row
            }
        self.header = list(dict.fromkeys(key for schema in self._schemas.values() for key in schema))

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        keys = {self.header[at]: str(at) for at in wanted} or {"": "0"}
        numbers = {self.header[at] for at, dtype in wanted.items() if dtype == pl.Float64}
        for offset, block in self._blocks():
            found, frame = self._schemas.get(offset, {}), None
            plain = {key for key in numbers if found.get(key) in (pl.Int64, pl.Float64)}
            with suppress(OSError, *POLARS_ERRORS):
                frame = pl.read_ndjson(
                    block, schema={key: pl.Float64 if key in plain else pl.String for key in keys}
                )
                frame.columns = list(keys.values())
            if frame is None:
                records = list(self._records(block, offset))
                frame = _as_text([[record.get(key) for record in records] for key in keys], keys.values())
            yield frame.with_columns(pl.col(pl.String).replace("", None))

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        for offset, block in text_file.utf8_blocks(self._path, 0, self.name):
            yield offset, block.removeprefix(_BOM)

    def _records(self, block: bytes, offset: int) -> Iterator[dict[str, Any]]:
        for at, line in enumerate(block.splitlines()):
            if line.strip():
                try:
                    record = _DECODER.decode(line.decode())
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    number = text_file.line_at(self._path, offset) + at
                    _parse(line.decode(), self.name, number)
                    raise refusal(self.name, f"line {number} is not a JSON object", _SHAPES)
                yield record


def _schema(lines: bytes) -> pl.Schema | None:
    with suppress(OSError, *POLARS_ERRORS):
        return pl.scan_ndjson(lines, infer_schema_length=None).collect_schema()
    return None


def _parse(text: str, source: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, character {error.colno}"
        hint = (
            "Was the file cut short?"
            if not text[error.pos :].strip() or "Unterminated" in error.msg
            else None
        )
        raise refusal(source, f"is not valid JSON at {place}: {error.msg}", hint) from None
    except RecursionError:
        raise refusal(source, "is nested too deeply to be a table", _SHAPES) from None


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
    raise refusal(source, "is JSON, but not a table", _SHAPES)


def _all(values: Iterable[object], kind: type) -> bool:
    return all(isinstance(value, kind) for value in values)


def _as_text(columns: Sequence[list[Any]], names: Iterable[object]) -> pl.DataFrame:
    return pl.DataFrame(
        [
            pl.Series(str(name), list(map(_cell, values)), pl.String)
            for name, values in zip(names, columns, strict=True)
        ]
    )


def _cell(value: object) -> str | None:
    """The text that Polars would give, so that a value is spelled one way whoever parsed its line."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str):
        return (value if value.isascii() else value.encode(errors="replace").decode()) or None
    return None if value is None else json.dumps(value)
