"""Parsing JSON: a text at once, or a large document piece by piece."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from modelgate.readers.part import refusal
from modelgate.readers.unpack import CHUNK_BYTES

LAYOUTS_HINT = "Write a list of objects, an object of columns, or one object a line."
_TOKEN = re.compile(r"[^ \t\r\n]")
# A value this near the end of the text that has been read may be cut short, as -Infinity or a number can be.
_LOOKAHEAD = 16


class _RepeatedKey(ValueError):
    """Parsers differ on which of its values counts."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


# Python writes NaN for a missing value, and Infinity, though neither is JSON.
DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_constant=lambda word: None if word == "NaN" else float(word)
)


def parse(text: str, source: str, line: int | None = None) -> Any:
    """A whole file, or the one `line` of it."""
    with _errors_explained(source, line):
        return DECODER.decode(text)


@contextmanager
def _errors_explained(source: str, line: int | None = None) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        place = f"line {line or error.lineno}, character {error.colno}"
        ends_early = not error.doc[error.pos :].strip() or "Unterminated" in error.msg
        hint = "Was the file cut short?" if ends_early else None
        raise refusal(source, f"is not valid JSON at {place}: {error.msg}", hint) from None
    except _RepeatedKey as key:
        problem = f"has the key {json.dumps(str(key))} twice in one object" + (
            f", on line {line}" if line else ""
        )
        raise refusal(source, problem, "Rename or delete one of them.") from None
    except UnicodeError:
        raise
    except (ValueError, RecursionError):
        raise refusal(source, "has a value that is too long or too deeply nested", LAYOUTS_HINT) from None


class JsonStream:
    """A document that is read a list item at a time, so that it need not fit in memory."""

    def __init__(self, file: IO[str], source: str) -> None:
        # The document without the objects in its lists, and how long each list is, by its path.
        self.outline: dict[str, Any] = {}
        self.lists: dict[str, int] = {}
        self._file, self._source = file, source
        self._text, self._at = "", 0
        # How many lines, and characters of the last one, came before the text that is held.
        self._lines = self._characters = 0

    def items(self) -> Iterator[tuple[str, Any]]:
        """Each item of each list, with the list's path. Lists inside an item are part of that item."""
        with _errors_explained(self._source):
            try:
                self._expect("{")
                yield from self._members(self.outline, "")
                if self._peek():
                    raise json.JSONDecodeError("Extra data", self._text, self._at)
            except json.JSONDecodeError as error:
                error.colno += self._characters if error.lineno == 1 else 0
                error.lineno += self._lines
                raise

    def _members(self, outline: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for _ in self._until("}"):
            if not isinstance(key := self._value(), str):
                raise json.JSONDecodeError("Expecting a key in double quotes", self._text, self._at)
            if key in outline:
                raise _RepeatedKey(key)
            self._expect(":")
            path = prefix + key
            if self._takes("{"):
                yield from self._members(outline.setdefault(key, {}), path + ".")
            elif self._takes("["):
                outline[key], self.lists[path] = [], 0
                for _ in self._until("]"):
                    if not isinstance(item := self._value(), dict | list):
                        outline[key].append(item)
                    self.lists[path] += 1
                    yield path, item
            else:
                outline[key] = self._value()

    def _until(self, bracket: str) -> Iterator[None]:
        """Yields before each member of an object or list, for the caller to read it, until the `bracket`."""
        if not self._takes(bracket):
            yield
            while not self._takes(bracket):
                self._expect(",")
                yield

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_be_cut = "Unterminated" in error.msg or error.pos + _LOOKAHEAD > len(self._text)
                if not (may_be_cut and self._read_more()):
                    raise
            else:
                if end + _LOOKAHEAD <= len(self._text) or not self._read_more():
                    self._at = end
                    return value

    def _expect(self, sign: str) -> None:
        if not self._takes(sign):
            raise json.JSONDecodeError(f"Expecting '{sign}'", self._text, self._at)

    def _takes(self, sign: str) -> bool:
        if is_next := self._peek() == sign:
            self._at += 1
        return is_next

    def _peek(self) -> str:
        """The next character that is not a space. It is empty at the end of the file."""
        while not (token := _TOKEN.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = token.start()
        return token[0]

    def _read_more(self) -> bool:
        """At least doubles the unread text, so that a long value is parsed only a few times."""
        if not (more := self._file.read(max(CHUNK_BYTES, len(self._text) - self._at))):
            return False
        line_start = self._text.rfind("\n", 0, self._at) + 1
        self._lines += self._text.count("\n", 0, self._at)
        self._characters = self._at - line_start + (0 if line_start else self._characters)
        self._text, self._at = self._text[self._at :] + more, 0
        return True
