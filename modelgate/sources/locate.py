"""The files that a path, a glob or a folder stands for."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from modelgate.errors import did_you_mean
from modelgate.sources.part import refusal

DELTA_LOG = "_delta_log"
_WILDCARD = re.compile(r"[*?[]")


def locate(given: str) -> list[tuple[Path, dict[str, str | None]]]:
    """Each file or Delta table, with the partition values in its path."""
    path = Path(given).expanduser() if given.startswith("~/") else Path(given)
    if given and os.path.lexists(path):
        root, matches = path, [path]
    elif _WILDCARD.search(given):
        root, matches = _expand(path)
    else:
        beside = os.listdir(path.parent) if path.parent.is_dir() else []  # noqa: PTH208
        raise refusal(given, "does not exist", did_you_mean(path.name, beside).strip() or None)
    files = [file for match in matches for file in (_walk(match) if match.is_dir() else [match])]
    if not files:
        raise refusal(given, "holds no data files" if root == path else "matches no files")
    if files != [path]:
        _refuse_delta_parts(given, files)
    return [(file, partitions(file.parts[len(root.parts) : -1])) for file in files]


def partitions(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in folders if "=" in folder)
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


def _expand(pattern: Path) -> tuple[Path, list[Path]]:
    """The folder that a pattern starts from, and its matches. Folders that exist are never patterns."""
    root = next(parent for parent in pattern.parents if parent.is_dir())
    found = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    asked = {name for name in pattern.parts if is_marker(name)}
    kept = [name for name in found if asked or not any(map(is_marker, Path(name).parts))]
    return root, [root / name for name in in_order(kept)]


def _walk(folder: Path) -> Iterator[Path]:
    if (folder / DELTA_LOG).is_dir():
        yield folder
        return
    for name in in_order(entry.name for entry in folder.iterdir()):
        if not is_marker(name):
            path = folder / name
            yield from _walk(path) if path.is_dir() else [path]


def _refuse_delta_parts(given: str, files: list[Path]) -> None:
    """A Delta table keeps the files of deleted and overwritten rows, which only its log tells apart."""
    parents = {file.parent for file in files if file.suffix == ".parquet"}
    for folder in {above for parent in parents for above in (parent, *parent.absolute().parents)}:
        if (folder / DELTA_LOG).is_dir():
            hint = f"Pass the table's own folder, {folder}, and choose rows with `where`."
            raise refusal(given, "names files inside a Delta table, which may hold deleted rows", hint)
