"""Parquet files, and Delta and Iceberg tables, whose logs say which of their Parquet files count."""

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
from modelgate.readers.part import DAMAGED, Part, Wanted, reading, require
from modelgate.readers.whole import newest_iceberg_metadata

_PATH = "\x1fpath"
_DAMAGED = DAMAGED.format("Parquet")
_NAMED_RANGE = re.compile(rb'"kind": ?"range", ?"name": ?"')
_NOT_DELTA = "cannot be read as a Delta table"
_NOT_ICEBERG = "cannot be read as an Iceberg table"


class _ParquetScan(Scan):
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
        """`files` gives the name of each by its location."""
        super().__init__(name, frame, problem, countable=countable, as_text=as_text)
        self._files, self._verified = files, set[str]()

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        if columns := {self.header[at] for at in wanted} - self._verified:
            others = set(self.header) - columns
            for location in filter(os.path.isfile, self._files):
                verify_checksums(location, self._files[location], others)
            self._verified |= columns
        yield from super().read(wanted)


class Parquet(_ParquetScan):
    def __init__(self, name: str, location: str) -> None:
        super().__init__(name, _scan([location]), {location: name})
        self.location = location


def open_parquet(path: Path, name: str) -> Part:
    """pandas keeps an index of evenly spaced numbers only in the footer. If it has a name, it is a column."""
    part = Parquet(name, str(path.absolute()))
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
    return _ParquetScan(name, frame, {part.location: name})


def as_scans(parts: Sequence[Part]) -> Iterator[Part]:
    """Neighbouring files with one schema become one scan, which spares a query for each."""
    for _, run in groupby(parts, _likeness):
        files = list(run)
        yield _as_one([file for file in files if isinstance(file, Parquet)]) if files[1:] else files[0]


def _likeness(part: Part) -> object:
    return (part.schema, list(partitions(part.name))) if isinstance(part, Parquet) else object()


def _scan(locations: list[str], path_column: str | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(locations, glob=False, hive_partitioning=False, include_file_paths=path_column)


def _as_one(files: list[Parquet]) -> Part:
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
    return _ParquetScan(name, frame.drop(_PATH, strict=False), names, as_text=keys)


def open_delta(location: Path | str, name: str) -> tuple[Part, list[str]]:
    """The newest version, which every pass then reads, and the files that make it up."""
    deltalake = require("deltalake", "delta", name)
    with reading(name, _NOT_DELTA, Exception):
        table = deltalake.DeltaTable(location.resolve().as_uri() if isinstance(location, Path) else location)
        files = {file: file for file in sorted(table.file_uris())}
        return _ParquetScan(name, pl.scan_delta(table), files, _NOT_DELTA, countable=False), list(files)


def open_iceberg(location: Path, name: str) -> tuple[Part, list[str]]:
    """The current snapshot of a table's folder or metadata file, and the local files that make it up."""
    metadata = str((newest_iceberg_metadata(location, name) if location.is_dir() else location).absolute())
    iceberg = require("pyiceberg.table", "iceberg", name)
    with reading(name, _NOT_ICEBERG, Exception):
        table = iceberg.StaticTable.from_metadata(metadata)
        listed = (file for task in table.scan().plan_files() for file in (task.file, *task.delete_files))
        paths = sorted({re.sub("^file:(//)?", "", file.file_path) for file in listed})
        parquet = {path: path for path in paths if path.endswith(".parquet")}
        part = _ParquetScan(name, pl.scan_iceberg(table), parquet, _NOT_ICEBERG, countable=False)
    return part, [metadata, *filter(os.path.isfile, paths)]
