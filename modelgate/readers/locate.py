"""The files that a path, a glob or a folder stands for."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from modelgate.errors import did_you_mean
from modelgate.readers.part import Part, refusal
from modelgate.readers.whole import (
    DELTA,
    ICEBERG,
    TEMPORARY,
    on_disk,
    refuse_loose_parts,
    refuse_unfinished,
    table_kind,
)

WILDCARD = re.compile(r"[*?[]")
_READABLE = (DELTA, ICEBERG)


class OpenedFile(NamedTuple):
    """An opened file, and the local files behind it. `part` is None if the file is empty."""

    name: str
    part: Part | None
    files: Sequence[Path] = ()


def locate(given: str) -> list[Path]:
    """Each file, and the folder of each Delta or Iceberg table."""
    path = Path(given).expanduser() if given.startswith("~/") else Path(given)
    if given and os.path.lexists(path):
        matches = [path]
    elif WILDCARD.search(given):
        matches = _expand(path)
    else:
        beside = os.listdir(path.parent) if path.parent.is_dir() else []  # noqa: PTH208
        raise refusal(given or '""', "does not exist", did_you_mean(path.name, beside).strip() or None)
    files = [file for match in matches for file in (_walk(match) if match.is_dir() else [match])]
    if not files:
        raise refusal(given, "holds no data files" if matches else "matches no files")
    if files != [path]:
        refuse_loose_files(given, files)
    return files


def refuse_loose_files(source: str, files: Iterable[Path]) -> None:
    """`refuse_loose_parts` for local files. Links to folders are followed, as one may enter a table."""
    one_a_folder = {file.parent: file.name for file in files}
    resolved = ((folder.resolve() / name).as_posix() for folder, name in one_a_folder.items())
    refuse_loose_parts(source, resolved, on_disk, _READABLE)


def partitions(path: str) -> dict[str, str | None]:
    """The columns in a path such as out/day=1/part-0.parquet."""
    pairs = (folder.partition("=") for folder in Path(path).parts[:-1] if "=" in folder)
    return {
        unquote(key): None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
        for key, _, value in pairs
    }


def is_marker(name: str) -> bool:
    """Spark's _SUCCESS and .crc files, hidden files, and the lock files of Excel."""
    return (name.startswith(("_", ".", "~$")) and "=" not in name) or name.endswith("_$folder$")


def in_order(paths: Iterable[str]) -> list[str]:
    """Sorted with part-2 before part-10, since a baseline may be matched row by row."""
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), path), path))


def _expand(pattern: Path) -> list[Path]:
    """A pattern's matches. A folder that exists is never a pattern, whatever brackets its name holds."""
    root = next(parent for parent in pattern.parents if parent.is_dir())
    below = pattern.relative_to(root)
    search = partial(glob.glob, root_dir=root, recursive=True)
    # A folder that is still being written may have no match yet.
    for folders in below.parents:
        refuse_unfinished([str((root / name).parent) for name in search(str(folders / TEMPORARY))], on_disk)
    found = search(str(below))
    asked = {name for name in pattern.parts if is_marker(name)}
    kept = [name for name in found if asked or not any(map(is_marker, Path(name).parts))]
    return [root / name for name in in_order(kept)]


def _walk(folder: Path) -> Iterator[Path]:
    if table_kind(str(folder), on_disk) in _READABLE:
        yield folder
        return
    refuse_unfinished([str(folder)], on_disk)
    for name in in_order(entry.name for entry in folder.iterdir()):
        if not is_marker(name):
            path = folder / name
            yield from _walk(path) if path.is_dir() else [path]
