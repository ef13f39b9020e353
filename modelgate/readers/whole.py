"""Signs that the files at hand are not the whole table, or not the current one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from modelgate.errors import BadData
from modelgate.readers.part import refusal

TEMPORARY = "_temporary"
DELTA_LOG = "_delta_log"
ICEBERG_METADATA = re.compile(r"v?(\d+)(-.+)?(\.gz)?\.metadata\.json(\.gz)?")
# These tables keep files that no longer count, or never did. Only the log tells them apart.
_LOGS = {DELTA_LOG: "a Delta", ".hoodie": "a Hudi", "_spark_metadata": "a Spark streaming"}
# The same, as patterns of the files in a store that has no folders.
LOG_FILES = {f"{log}/*": kind for log, kind in _LOGS.items()} | {"metadata/*.metadata.json": "an Iceberg"}
READABLE = ("a Delta", "an Iceberg")


def _iceberg_versions(folder: Path) -> list[tuple[int, Path]]:
    """The metadata files of the Iceberg table in this folder, oldest first."""
    matches = ((ICEBERG_METADATA.fullmatch(file.name), file) for file in folder.glob("metadata/*.json*"))
    return sorted((int(match[1]), file) for match, file in matches if match)


def newest_iceberg_metadata(folder: Path, name: str) -> Path:
    versions = _iceberg_versions(folder)
    # A failed commit, or a table that was dropped and made again, leaves a repeated number or a gap.
    if any(later != earlier + 1 for (earlier, _), (later, _) in pairwise(versions)):
        hint = "Pass the .metadata.json file that the table's catalog names."
        raise refusal(name, "is an Iceberg table whose folder does not show which version is current", hint)
    return versions[-1][1]


def table_kind(folder: Path) -> str | None:
    """Such as "a Delta", if the folder is a table with a log."""
    kind = next((kind for log, kind in _LOGS.items() if os.path.isdir(folder / log)), None)  # noqa: PTH112
    return kind or ("an Iceberg" if _iceberg_versions(folder) else None)


def refuse_loose_parts(source: str, files: Iterable[Path]) -> None:
    """Refuses files that were picked out of a table with a log, or out of an unfinished write."""
    parents = {parent.resolve() for parent in {file.parent for file in files}}
    for folder in sorted({above for parent in parents for above in (parent, *parent.parents)}):
        if kind := table_kind(folder):
            raise table_parts(source, str(folder), kind)
    for parent in parents:
        # A job keeps its unfinished files above its partitions, such as day=1.
        for folder in (parent, *parent.parents):
            refuse_unfinished(folder)
            if "=" not in folder.name:
                break


def refuse_unfinished(folder: Path) -> None:
    if (folder / TEMPORARY).is_dir():
        raise unfinished(str(folder))


def unfinished(folder: str) -> BadData:
    problem = f"holds {TEMPORARY}, so the job that writes it is still running or has failed"
    return refusal(folder, problem, f"Wait for the job. If it did finish, delete {TEMPORARY}.")


def table_parts(source: str, table: str, kind: str, readable: Sequence[str] = READABLE) -> BadData:
    hint = (
        f"Pass the table's own folder, {table}, and choose rows with `where`."
        if kind in readable
        else f"Read {table} with Spark and pass the DataFrame, or export its rows."
    )
    problem = f"names files inside {kind} table, which may hold deleted or uncommitted rows"
    return refusal(source, problem, hint)


def is_empty_partition(name: str, files: Iterable[Path]) -> bool:
    """Whether an empty file is what a finished Spark job writes for a partition without rows."""
    return Path(name).name.startswith("part-") and all(file.with_name("_SUCCESS").exists() for file in files)


class Watch:
    """A table's local files, as they were before their first byte was read."""

    def __init__(self) -> None:
        self._stamps: dict[Path, object] = {}

    def add(self, files: Iterable[Path]) -> None:
        self._stamps.update((file.absolute(), _stamp(file)) for file in files)

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuses a file that has changed by the end of the block. That also explains any error within it."""
        try:
            yield
        except BadData:
            self._check()
            raise
        self._check()

    def _check(self) -> None:
        for file, before in self._stamps.items():
            if _stamp(file) != before:
                hint = "Run the gate after the table has been written in full."
                raise refusal(str(file), "changed while it was being read", hint)


def _stamp(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
