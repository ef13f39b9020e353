"""A text file as blocks of whole lines."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from modelgate.readers.part import ENCODING_HINT, refusal

BLOCK_BYTES = 1 << 22
_LINE_END = re.compile(rb"\r\n|\n|\r(?=[^\n])")


class Block(NamedTuple):
    # Where it starts in the file.
    offset: int
    lines: bytes


def blocks(path: Path, start: int, size: int) -> Iterator[Block]:
    """Blocks of a little over `size` bytes. The end is found first, so that the bytes are copied once."""
    with path.open("rb") as file:
        while True:
            end = _next_line_start(file, start + size)
            file.seek(start)
            if not (lines := file.read(end - start)):
                return
            yield Block(start, lines)
            start = end


def _next_line_start(file: IO[bytes], at: int) -> int:
    file.seek(at)
    while len(window := file.read(4096)) > 1:
        if found := _LINE_END.search(window):
            return at + found.end()
        # The last byte is read again, since it may be the first half of CRLF.
        at = file.seek(-1, os.SEEK_CUR)
    return at + len(window)


def utf8_blocks(path: Path, start: int, source: str) -> Iterator[Block]:
    """The file's blocks. One that is not UTF-8 is refused."""
    for block in blocks(path, start, BLOCK_BYTES):
        if not block.lines.isascii() or b"\0" in block.lines:
            decoded(block, path, source)
        yield block


def with_line_feeds(lines: bytes) -> str:
    """Text in which every line, the last one too, ends in a line feed alone."""
    if b"\r" in lines:
        lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return lines.decode().removesuffix("\n") + "\n"


def line_at(path: Path, offset: int) -> int:
    """The number of the line that holds a byte. Lines are counted only when an error needs one."""
    line = 1
    for start, lines in blocks(path, 0, BLOCK_BYTES):
        before = lines[: offset - start]
        line += before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n")
        if start + len(lines) >= offset:
            break
    return line


def decoded(block: Block, path: Path, source: str) -> str:
    """The block's text, which must be UTF-8. A zero byte is refused too, since it is a sign of UTF-16."""
    at = block.lines.find(b"\0")
    try:
        text = block.lines.decode()
    except UnicodeDecodeError as error:
        at = error.start
    if at < 0:
        return text
    problem = (
        f"is not UTF-8 text: line {line_at(path, block.offset + at)} has the byte 0x{block.lines[at]:02X}"
    )
    raise refusal(source, problem, ENCODING_HINT)
