"""A text file as blocks of whole lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from modelgate.sources.part import refusal

BLOCK_BYTES = 1 << 22
ENCODING_HINT = (
    "Name its encoding in read.encoding, such as  read: {encoding: cp1252}  for Excel's CSV,"
    "  or utf-16 for Excel's Unicode text and PowerShell's output."
)
_LINE_END = re.compile(rb"\r\n|\n|\r(?=[^\n])")


def blocks(path: Path, start: int, size: int) -> Iterator[tuple[int, bytes]]:
    """Each block's offset and bytes. The end is found first, so that the bytes are copied only once."""
    with path.open("rb") as file:
        while True:
            end = file.seek(start + size)
            while len(window := file.read(4096)) > 1 and not (found := _LINE_END.search(window)):
                end = file.seek(-1, 1)
            end += found.end() if len(window) > 1 and found else len(window)
            file.seek(start)
            if not (block := file.read(end - start)):
                return
            yield start, block
            start = end


def utf8_blocks(path: Path, start: int, source: str) -> Iterator[tuple[int, bytes]]:
    for offset, block in blocks(path, start, BLOCK_BYTES):
        if not block.isascii() or b"\0" in block:
            decoded(block, path, offset, source)
        yield offset, block


def with_line_feeds(block: bytes) -> bytes:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return block if block.endswith(b"\n") else block + b"\n"


def line_at(path: Path, offset: int) -> int:
    """The line on which a byte stands. Counted only for an error, which saves every good file the work."""
    line = 1
    for start, block in blocks(path, 0, BLOCK_BYTES):
        before = block[: offset - start]
        line += before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n")
        if start + len(block) >= offset:
            break
    return line


def decoded(block: bytes, path: Path, offset: int, source: str) -> str:
    at = block.find(b"\0")
    try:
        text = block.decode()
    except UnicodeDecodeError as error:
        at = error.start
    if at < 0:
        return text
    problem = f"is not UTF-8 text: line {line_at(path, offset + at)} has the byte 0x{block[at]:02X}"
    raise refusal(source, problem, ENCODING_HINT)
