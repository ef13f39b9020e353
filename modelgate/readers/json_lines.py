"""JSON Lines. Polars would take keys and types from the first rows, and lose whatever differs later."""

from __future__ import annotations

import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from modelgate.engine.threads import with_results
from modelgate.readers.blocks import Block, line_at, utf8_blocks
from modelgate.readers.json_values import DECODER, SHAPES_HINT, cell_text, parse, text_column
from modelgate.readers.part import READ_ERRORS, Part, Wanted, refusal

_SPACE = r"[ \t\r]*"
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_SCALAR = f"(?:{_STRING}|{_NUMBER}|true|false|null|NaN)"
# With more, the pattern is no quicker than parsing.
_MOST_KEYS_IN_PATTERN = 50


class JsonLines(Part):
    def __init__(self, path: Path, name: str) -> None:
        """Every line is checked here, since any of them may bring a new key."""
        self.name, self._path = name, path
        keys: dict[str, None] = {}
        for block, found in with_results(_keys, self._blocks()):
            keys |= dict.fromkeys(found or (key for record in self._records(block) for key in record))
        self.header = list(keys)
        records = (record for block in self._blocks() for record in self._records(block))
        self.sample = [[cell_text(record.get(key)) or "" for key in keys] for record in islice(records, 1)]

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        # A frame needs a column to have a height, and an absent key gives one.
        keys = {at: self.header[at] for at in wanted} or {0: ""}
        typed = {key: wanted.get(at, pl.String) for at, key in keys.items()}
        for block, frame in with_results(lambda block: _rows(block, typed), self._blocks()):
            if frame is None:
                records = list(self._records(block))
                yield pl.DataFrame(text_column(at, (r.get(key) for r in records)) for at, key in keys.items())
            else:
                frame.columns = list(map(str, keys))
                yield frame.with_columns(pl.col(pl.String).replace("", None))

    def _blocks(self) -> Iterator[Block]:
        for offset, lines in utf8_blocks(self._path, 0, self.name):
            yield Block(offset, lines.removeprefix(BOM_UTF8))

    def _records(self, block: Block) -> Iterator[dict[str, Any]]:
        for at, line in enumerate(block.lines.splitlines()):
            if line.strip():
                try:
                    record = DECODER.decode(line.decode())
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    number = line_at(self._path, block.offset) + at
                    parse(line.decode(), self.name, number)  # Raises, if the syntax is at fault.
                    raise refusal(self.name, f"line {number} is not a JSON object", SHAPES_HINT)
                yield record


def _keys(block: Block) -> list[str] | None:
    """Every key in the block, the first line's first. None leaves the block to Python's parser."""
    with suppress(ValueError, RecursionError, *READ_ERRORS):
        first = DECODER.decode(block.lines.lstrip().partition(b"\n")[0].decode())
        if not isinstance(first, dict):
            return None
        if len(first) <= _MOST_KEYS_IN_PATTERN and _are_flat_objects(block.lines, first):
            return list(first)
        # Polars' order is that of a hash table.
        return [*first, *sorted(pl.scan_ndjson(block.lines, infer_schema_length=None).collect_schema())]
    return None


def _are_flat_objects(lines: bytes, keys: Iterable[str]) -> bool:
    """Whether each line is an object of scalars with no other keys. Quicker than parsing them."""
    spellings = {json.dumps(key, ensure_ascii=escaped) for key in keys for escaped in (True, False)}
    any_key = "|".join(map(pl.escape_regex, sorted(spellings)))
    member = f"{_SPACE}(?:{any_key}){_SPACE}:{_SPACE}{_SCALAR}{_SPACE}"
    line = rf"{_SPACE}\{{{member}(?:,{member})*\}}{_SPACE}"
    return bool(
        pl.Series([lines]).cast(pl.String).str.contains(rf"\A(?:{line}(?:\n|\z))+[ \t\r\n]*\z").item()
    )


def _rows(block: Block, typed: dict[str, type[pl.DataType]]) -> pl.DataFrame | None:
    """Polars refuses a value of another type than the one it is given, but spells any value as a String."""
    for schema in (typed, dict.fromkeys(typed, pl.String)):
        with suppress(*READ_ERRORS):
            return pl.read_ndjson(block.lines, schema=schema)
    return None
