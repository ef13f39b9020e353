"""Which reader a file gets: by its first bytes where they tell, and otherwise by its name."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from pathlib import Path, PurePath

import polars as pl

from modelgate.readers.frames import Columns, Scan
from modelgate.readers.names import Names
from modelgate.readers.options import ReadOptions
from modelgate.readers.parquet import open_parquet
from modelgate.readers.part import DAMAGED, Part, reading, refusal
from modelgate.readers.unpack import Scratch, as_utf8, decompressed, first_bytes, unzipped, zip_members

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
ARROW_SUFFIXES = (".arrow", ".arrows", ".ipc", ".feather")
_TREC_LINES = {
    ".run": rb"\S+[ \t]+Q0([ \t]+\S+){4}[ \t]*(\r|\n|$)",
    ".qrels": rb"\S+[ \t]+Q?0[ \t]+\S+[ \t]+-?\d+[ \t]*(\r|\n|$)",
}
_ARFF_START = rb"(?i)(\s|%.*\n)*+@relation\s"
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_END_OF_ARROW_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class FileFormats:
    """Opens each file of one table with the reader of its format."""

    def __init__(self, names: Names, options: ReadOptions) -> None:
        self.names, self.options, self.scratch = names, options, Scratch()

    def open(self, path: Path, name: str) -> Part | None:
        """The file's reader, or None for a text file without a byte."""
        with reading(name):
            if not path.is_file():
                with path.open("rb") as pipe:
                    path = self.scratch.copy(pipe)
            suffix, head = format_suffix(name), first_bytes(path)
            if head.startswith(_ZIP):
                if _is_inspect_log(members := zip_members(path, name)):
                    return self._inspect_log(path, name)
                if member := unzipped(path, members, name, self.scratch):
                    path, suffix, head = member[0], format_suffix(member[1]), first_bytes(member[0])
            if plain := decompressed(path, head, name, self.scratch):
                path, head = plain, first_bytes(plain)
            if not head and suffix not in PARQUET_SUFFIXES + ARROW_SUFFIXES:
                return None
            return self._binary(path, name, suffix, head) or self._text(path, name, suffix)

    def _inspect_log(self, path: Path, name: str) -> Part:
        from modelgate.readers.documents import copy_archive
        from modelgate.readers.json_file import JsonLines

        return JsonLines(copy_archive(path, name, self.options.records, self.names, self.scratch), name)

    def _binary(self, path: Path, name: str, suffix: str, head: bytes) -> Part | None:
        if head.startswith(b"version https://git-lfs"):
            raise refusal(name, "is a Git LFS pointer, not the data", "Fetch the file with `git lfs pull`.")
        if head.startswith(b"PAR1\x15") or suffix in PARQUET_SUFFIXES:
            return open_parquet(path, name)
        if head.startswith(b"\xff\xff\xff\xff"):
            if not (stream := path.read_bytes()).endswith(_END_OF_ARROW_STREAM):
                raise refusal(name, DAMAGED.format("Arrow"))
            with reading(name, DAMAGED.format("Arrow")):
                return Columns.of(name, pl.read_ipc_stream(stream))
        if head.startswith(b"ARROW1\0") or suffix in ARROW_SUFFIXES:
            scan = pl.scan_ipc(path, glob=False, hive_partitioning=False)
            return Scan(name, scan, DAMAGED.format("Arrow"), countable=True)
        if head.startswith((_ZIP, _OLD_EXCEL)):
            from modelgate.readers.sheet import open_sheet

            return open_sheet(path, name, self.names, self.options)
        return None

    def _text(self, path: Path, name: str, suffix: str) -> Part:
        if not self.options.is_utf8:
            path = as_utf8(path, self.options.encoding, name, self.scratch)
        if suffix == ".arff" or re.match(_ARFF_START, first_bytes(path)):
            raise refusal(name, "is an ARFF file, a format that is not read", "Save it as CSV or Parquet.")
        start = b"".join(first_bytes(path).removeprefix(BOM_UTF8).split())
        if suffix in (".json", ".jsonl", ".ndjson") or start.startswith((b'{"', b'[{"')):
            from modelgate.readers.json_file import open_json

            return open_json(path, name, suffix, self.options.records, self.names, self.scratch)
        if kind := self._trec_kind(path, suffix):
            from modelgate.readers.trec import Trec

            return Trec(path, name, kind)
        from modelgate.readers.delimited import Delimited

        return Delimited(path, name, self.names, self.options)

    def _trec_kind(self, path: Path, suffix: str) -> str | None:
        if suffix in _TREC_LINES:
            return suffix
        # Only a ranking looks for these columns.
        if self.names.count(["query", "item"]) < 2:
            return None
        return next((kind for kind, line in _TREC_LINES.items() if re.match(line, first_bytes(path))), None)


def _is_inspect_log(members: list[str]) -> bool:
    return "_journal/start.json" in members or ("header.json" in members and len(members) > 1)


def format_suffix(name: str) -> str:
    """`.csv` for both a.csv and A.CSV.gz."""
    path = PurePath(name.lower())
    return PurePath(path.stem).suffix if path.suffix in _PACKED_SUFFIXES else path.suffix
