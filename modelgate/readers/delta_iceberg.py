"""Delta and Iceberg tables, whose logs say which of their Parquet files count."""

from __future__ import annotations

import os
import re
from itertools import pairwise
from pathlib import Path

import polars as pl

from modelgate.readers.parquet import ParquetScan
from modelgate.readers.part import Part, reading, refusal, require

ICEBERG_METADATA = re.compile(r"v?(\d+)(-.+)?(\.gz)?\.metadata\.json(\.gz)?")
_NOT_DELTA = "cannot be read as a Delta table"
_NOT_ICEBERG = "cannot be read as an Iceberg table"


def open_delta(location: Path | str, name: str) -> tuple[Part, list[str]]:
    """The newest version, which every pass then reads, and the files that make it up."""
    deltalake = require("deltalake", "delta", name)
    with reading(name, _NOT_DELTA, Exception):
        table = deltalake.DeltaTable(location.resolve().as_uri() if isinstance(location, Path) else location)
        files = {file: file for file in sorted(table.file_uris())}
        return ParquetScan(name, pl.scan_delta(table), files, _NOT_DELTA, countable=False), list(files)


def open_iceberg(location: Path, name: str) -> tuple[Part, list[str]]:
    """The current snapshot of a table's folder or metadata file, and the local files that make it up."""
    metadata = str((_newest_metadata(location, name) if location.is_dir() else location).absolute())
    iceberg = require("pyiceberg.table", "iceberg", name)
    with reading(name, _NOT_ICEBERG, Exception):
        table = iceberg.StaticTable.from_metadata(metadata)
        listed = (file for task in table.scan().plan_files() for file in (task.file, *task.delete_files))
        paths = sorted({re.sub("^file:(//)?", "", file.file_path) for file in listed})
        parquet = {path: path for path in paths if path.endswith(".parquet")}
        part = ParquetScan(name, pl.scan_iceberg(table), parquet, _NOT_ICEBERG, countable=False)
    return part, [metadata, *filter(os.path.isfile, paths)]


def _newest_metadata(folder: Path, name: str) -> Path:
    matches = ((ICEBERG_METADATA.fullmatch(file.name), file) for file in folder.glob("metadata/*.json*"))
    versions = sorted((int(match[1]), file) for match, file in matches if match)
    # A failed commit, or a table that was dropped and made again, leaves a repeated number or a gap.
    if not versions or any(later != earlier + 1 for (earlier, _), (later, _) in pairwise(versions)):
        hint = "Pass the .metadata.json file that the table's catalog names."
        raise refusal(name, "is an Iceberg table whose folder does not show which version is current", hint)
    return versions[-1][1]
