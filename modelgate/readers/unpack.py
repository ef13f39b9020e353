"""Getting at a file's plain bytes: temporary copies of streams, archives and other encodings."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING

import polars as pl

from modelgate.readers.part import DAMAGED, ENCODING_HINT, reading, refusal

if TYPE_CHECKING:
    from zipfile import ZipFile

CHUNK_BYTES = 1 << 20
MOST_UNPACKED_BYTES = 16 << 30
_COMPRESSED = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma", b"\x28\xb5\x2f\xfd": "zstd"}


class Scratch:
    """A private folder, made when first needed and deleted with this object."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._count = 0

    def new(self) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="modelgate-"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._count += 1
        return self._folder / str(self._count)

    def copy(self, stream: IO[bytes]) -> Path:
        with (path := self.new()).open("wb") as copy:
            shutil.copyfileobj(stream, copy, CHUNK_BYTES)
        return path


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def decompressed(path: Path, head: bytes, name: str, scratch: Scratch) -> Path | None:
    """A decompressed copy, or None if the file is not compressed."""
    codec = next((codec for magic, codec in _COMPRESSED.items() if head.startswith(magic)), None)
    if codec is None:
        return None
    # zlib and lzma have error classes of their own, straight below Exception.
    with reading(name, DAMAGED.format("compressed"), Exception):
        if codec == "zstd":
            return copy_lines(pl.scan_lines(path, glob=False), scratch)
        with import_module(codec).open(path) as stream:
            return scratch.copy(stream)


def copy_lines(lines: pl.LazyFrame, scratch: Scratch) -> Path:
    """A local copy of text that only Polars can read, such as an object in a bucket or a Zstandard file."""
    lines.sink_csv(path := scratch.new(), include_header=False, quote_style="never")
    return path


@contextmanager
def opened_zip(path: Path, name: str, library: str = "zipfile") -> Iterator[ZipFile]:
    zipfile = import_module(library)
    with (
        reading(name, "is a damaged or truncated workbook or zip file", Exception),
        zipfile.ZipFile(path) as archive,
    ):
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
            problem = f"is too large: it unpacks to more than {MOST_UNPACKED_BYTES >> 30} GB"
            raise refusal(name, problem, "If it is sound, unpack it yourself, or split it.")
        yield archive


def zip_members(path: Path, name: str) -> list[str]:
    with opened_zip(path, name) as archive:
        return [one for one in archive.namelist() if not one.endswith("/") and not one.startswith("__MACOSX")]


def unzipped(path: Path, members: list[str], name: str, scratch: Scratch) -> tuple[Path, str] | None:
    """The one file in a zip archive and its name, or None if the archive is a workbook."""
    if {"[Content_Types].xml", "mimetype"} & set(members):
        return None
    if len(members) != 1:
        problem = f"is a zip archive of {len(members)} files"
        raise refusal(name, problem, "Unpack it, and pass the folder or one file.")
    with opened_zip(path, name) as archive, archive.open(members[0]) as stream:
        return scratch.copy(stream), members[0]


def as_utf8(path: Path, encoding: str, name: str, scratch: Scratch) -> Path:
    copy = scratch.new()
    try:
        with (
            path.open(encoding=encoding, newline="") as text,
            copy.open("w", encoding="utf-8", newline="") as out,
        ):
            shutil.copyfileobj(text, out, CHUNK_BYTES)
    except (UnicodeError, LookupError) as error:
        raise refusal(
            name, f"is not {encoding} text: {getattr(error, 'reason', error)}", ENCODING_HINT
        ) from None
    return copy
