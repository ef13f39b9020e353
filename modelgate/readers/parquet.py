"""Parquet files, and Delta tables, whose log says which of their Parquet files count."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import polars as pl

from modelgate.readers.frames import Scan
from modelgate.readers.locate import partitions
from modelgate.readers.part import DAMAGED, Part, reading, require

_PATH = "\x1fpath"
_NOT_DELTA = "cannot be read as a Delta table"


class Parquet(Scan):
    def __init__(self, name: str, location: str) -> None:
        super().__init__(name, _scan([location]), DAMAGED.format("Parquet"), countable=True)
        self.location = location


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
    return Scan(
        name, frame.drop(_PATH, strict=False), DAMAGED.format("Parquet"), countable=True, as_text=keys
    )


def open_delta(location: Path | str, name: str) -> tuple[Part, list[str]]:
    """The newest version, which every pass then reads, and the files that make it up."""
    deltalake = require("deltalake", "delta", name)
    with reading(name, _NOT_DELTA, Exception):
        table = deltalake.DeltaTable(location.resolve().as_uri() if isinstance(location, Path) else location)
        return Scan(name, pl.scan_delta(table), _NOT_DELTA), sorted(table.file_uris())
