"""Delta tables, whose log says which of their files count."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from modelgate.readers.frames import Scan
from modelgate.readers.part import Part, reading, require

_PROBLEM = "cannot be read as a Delta table"


def open_delta(location: Path | str, name: str) -> tuple[Part, list[str]]:
    """The newest version, which every pass then reads, and the files that make it up."""
    deltalake = require("deltalake", "delta", name)
    with reading(name, _PROBLEM, Exception):
        table = deltalake.DeltaTable(location.resolve().as_uri() if isinstance(location, Path) else location)
        return Scan(name, pl.scan_delta(table), _PROBLEM), sorted(table.file_uris())
