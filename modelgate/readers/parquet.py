"""Parquet files."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

import polars as pl

from modelgate.readers.checksums import read_footer, verify_checksums
from modelgate.readers.frames import Scan
from modelgate.readers.locate import partitions
from modelgate.readers.part import DAMAGED, Part, Wanted, reading

_PATH = "\x1fpath"
_DAMAGED = DAMAGED.format("Parquet")
_NAMED_RANGE = re.compile(rb'"kind": ?"range", ?"name": ?"')


class ParquetScan(Scan):
    """A scan of Parquet files. A column's checksums are verified before it is first read."""

    def __init__(
        self,
        name: str,
        frame: pl.LazyFrame,
        files: Mapping[str, str],
        problem: str = _DAMAGED,
        *,
        countable: bool = True,
        as_text: Collection[str] = (),
    ) -> None:
        """`files` maps each file's location to the name that errors call it by."""
        super().__init__(name, frame, problem, countable=countable, as_text=as_text)
        self._files, self._verified = files, set[str]()

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        if columns := {self.header[at] for at in wanted} - self._verified:
            others = set(self.header) - columns
            for location in filter(os.path.isfile, self._files):
                verify_checksums(location, self._files[location], others)
            self._verified |= columns
        yield from super().read(wanted)


class ParquetFile(ParquetScan):
    def __init__(self, name: str, location: str) -> None:
        super().__init__(name, _scan([location]), {location: name})
        self.location = location


def open_parquet(path: Path, name: str) -> Part:
    """pandas keeps an index of evenly spaced numbers only in the footer. If it has a name, it is a column."""
    part = ParquetFile(name, str(path.absolute()))
    with path.open("rb") as file:
        if not _NAMED_RANGE.search(read_footer(file)):
            return part
    with reading(name, _DAMAGED, LookupError, TypeError, ValueError):
        (index,) = json.loads(pl.read_parquet_metadata(path.absolute())["pandas"])["index_columns"]
        column, values = str(index["name"]), range(index["start"], index["stop"], index["step"])
    # Another tool may have dropped rows and kept the footer's note.
    if column in part.header or len(values) != part.count():
        return part
    numbers = pl.col(column).cast(pl.Int64) * values.step + values.start
    frame = _scan([part.location]).with_row_index(column).with_columns(numbers)
    return ParquetScan(name, frame, {part.location: name})


def merged_scans(parts: Sequence[Part]) -> Iterator[Part]:
    """Neighbouring files with one schema become one scan, which spares a query for each."""
    for _, run in groupby(parts, _merge_key):
        files = list(run)
        yield _one_scan([file for file in files if isinstance(file, ParquetFile)]) if files[1:] else files[0]


def _merge_key(part: Part) -> object:
    return (part.schema, list(partitions(part.name))) if isinstance(part, ParquetFile) else object()


def _scan(locations: list[str], path_column: str | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(locations, glob=False, hive_partitioning=False, include_file_paths=path_column)


def _one_scan(files: list[ParquetFile]) -> Part:
    locations, in_folders = [file.location for file in files], [partitions(file.name) for file in files]
    keys = [key for key in in_folders[0] if key not in files[0].header]
    frame = _scan(locations, _PATH if keys else None).with_columns(
        pl.col(_PATH)
        .replace_strict(locations, [one[key] for one in in_folders], return_dtype=pl.String)
        .alias(key)
        for key in keys
    )
    name = f"{files[0].name} and {len(files) - 1} more"
    names = {file.location: file.name for file in files}
    return ParquetScan(name, frame.drop(_PATH, strict=False), names, as_text=keys)
