"""The type of a JSON key, from all of its values. Polars would go by the first rows, or take true for 1."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from modelgate.readers.nested import as_struct

# An object with more keys than this, or a value that lies deeper, is kept as text.
_MOST_FIELDS, _DEEPEST = 10_000, 16
# A float cannot hold every whole number from here on.
_LONG = 10**15
_SCALARS: dict[frozenset[str], pl.DataType] = {
    frozenset(): pl.Null(),
    frozenset(["bool"]): pl.Boolean(),
    frozenset(["str"]): pl.String(),
    frozenset(["int"]): pl.Int64(),
    frozenset(["int", "long"]): pl.Int64(),
    frozenset(["float"]): pl.Float64(),
    frozenset(["int", "float"]): pl.Float64(),
}
SPACE = r"[ \t\r]*"
_PATTERNS = {
    "bool": "true|false",
    "str": r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"',
    "int": "-?(?:0|[1-9][0-9]{0,14})",
    "long": "-?(?:[1-9][0-9]{15,17}|[1-8][0-9]{18})",
    "float": r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+|(?:\.[0-9]+)?[eE][+-]?[0-9]+)",
}


class JsonType:
    """The types of the values that were seen under one key of a document, or in the lists under one key."""

    def __init__(self, values: Sequence[Any] = (), depth: int = 0) -> None:
        self.fields: dict[str, JsonType] = {}
        self._items: JsonType | None = None
        self._kinds: set[str] = set()
        self._depth = depth
        self._values = self._objects = 0
        self.add(values)

    def add(self, values: Sequence[Any]) -> None:
        self._values += len(values)
        kinds = {kind.__name__ for kind in set(map(type, values))} - {"NoneType"}
        if "int" in kinds:
            whole = [value for value in values if type(value) is int]
            if (largest := max(max(whole), -min(whole))) >= _LONG:
                kinds.add("long" if largest < 2**63 else "too large")
        self._kinds |= kinds
        if self._depth and (self._depth > _DEEPEST or len(self.fields) > _MOST_FIELDS):
            self._kinds.add("too large")
            return
        if "list" in kinds:
            self._items = self._items or JsonType(depth=self._depth + 1)
            self._items.add(list(chain.from_iterable(value for value in values if type(value) is list)))
        if "dict" in kinds:
            self._add_objects([value for value in values if type(value) is dict])

    def _add_objects(self, objects: list[dict[str, Any]]) -> None:
        self._objects += len(objects)
        by_key = defaultdict(list)
        for key, value in chain.from_iterable(map(dict.items, objects)):
            by_key[key].append(value)
        for key, values in by_key.items():
            self.fields.setdefault(key, JsonType(depth=self._depth + 1)).add(values)

    @property
    def is_mixed(self) -> bool:
        """Whether no one type holds all the values without loss. They are then spelled as text."""
        if self._kinds == {"dict"}:
            return len(self.fields) > _MOST_FIELDS
        return self._kinds != {"list"} and frozenset(self._kinds) not in _SCALARS

    @property
    def dtype(self) -> pl.DataType:
        if self.is_mixed:
            return pl.String()
        if self._items:
            return pl.List(self._items.dtype)
        if "dict" in self._kinds:
            return pl.Struct({key: field.dtype for key, field in self.fields.items()})
        return _SCALARS[frozenset(self._kinds)]

    def column(self, values: Sequence[Any]) -> pl.Series:
        """The values as a column of this type, for JSON that Python had to parse."""
        if (dtype := self.dtype) == pl.String:
            return pl.Series(list(map(_as_text, values)), dtype=dtype)
        if not dtype.is_nested():
            return pl.Series(values, dtype=dtype)
        if self._items:
            items = iter(self._items.column([item for value in values for item in value or ()]).to_list())
            return pl.Series([value and list(islice(items, len(value))) for value in values], dtype=dtype)
        fields = {
            key: field.column([(value or {}).get(key) for value in values])
            for key, field in self.fields.items()
        }
        return as_struct(fields, values)

    def pattern(self) -> str:
        """A regular expression for valid JSON that would add nothing to this type."""
        options = ["null|NaN", *(pattern for kind, pattern in _PATTERNS.items() if kind in self._kinds)]
        if self._items:
            item = self._items.pattern() + SPACE
            options.append(rf"\[{SPACE}(?:{item}(?:,{SPACE}{item})*)?\]")
        if self._objects:
            options.append(self.object_pattern())
        return f"(?:{'|'.join(options)})"

    def object_pattern(self) -> str:
        """The keys must come in their known order, so none can be repeated."""
        members = ""
        for key, field in self.fields.items():
            spellings = sorted({json.dumps(key, ensure_ascii=escaped) for escaped in (True, False)})
            member = f"(?:{'|'.join(map(pl.escape_regex, spellings))}){SPACE}:{SPACE}{field.pattern()}{SPACE}"
            optional = "?" if field._values < self._objects else ""
            members += f"(?:,{SPACE}{member}){optional}" if members else member
        return rf"\{{{SPACE}{members}\}}"


def _as_text(value: object) -> str | None:
    if isinstance(value, float):
        text = repr(value)
        return np.format_float_positional(value, trim="-") if "e" in text else text.removesuffix(".0")
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # JSON can spell half of a surrogate pair, which UTF-8 cannot.
    return text if text.isascii() else text.encode(errors="replace").decode()
