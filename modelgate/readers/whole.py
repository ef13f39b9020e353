"""Refuses files that are only some of a table, or that come from a write that has not finished."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import product

from modelgate.readers.part import refusal
from modelgate.readers.secrets import url_without_secrets

# How a store is searched. Given folders and patterns, it yields each folder and a pattern that has a match
# in it. A pattern that ends in a slash names a subfolder.
Listing = Callable[[Sequence[str], Sequence[str]], Iterable[tuple[str, str]]]

TEMPORARY = "_temporary"
DELTA_LOG = "_delta_log"
DELTA, ICEBERG = "a Delta", "an Iceberg"
# These tables keep files that no longer count, or never did. Only the log tells them apart.
_LOGS = {
    f"{DELTA_LOG}/": DELTA,
    "metadata/[0-9]*.metadata.json*": ICEBERG,
    "metadata/v[0-9]*.metadata.json*": ICEBERG,
    ".hoodie/": "a Hudi",
    "_spark_metadata/": "a Spark streaming",
}
_SHARD = re.compile(r"(.*\D)(\d{3,})-of-(\d{3,})(?:-[0-9a-f]{8,})?(\.[^/]*|)")
_UNFINISHED = f"{TEMPORARY}/"
# The two slashes after a URL's scheme end no folder.
_FOLDER_END = re.compile(r"(?<!/)/(?!/)")


def on_disk(folders: Sequence[str], patterns: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The `Listing` of this machine."""
    for folder, pattern in product(folders, patterns):
        # Asking for the subfolder first is far quicker than a glob, and it is rarely there.
        if os.path.exists(f"{folder}/{pattern.partition('/')[0]}") and glob.glob(  # noqa: PTH110, PTH207
            f"{glob.escape(folder)}/{pattern}"
        ):
            yield folder, pattern


def folders_above(path: str) -> list[str]:
    """The folders that hold a path or a URL, the outermost first."""
    return [path[: end.start()] for end in _FOLDER_END.finditer(path)]


def table_kind(folder: str, listing: Listing) -> str | None:
    """The kind of table, such as "a Delta", if the folder is a table with a log."""
    return next((_LOGS[log] for _, log in listing([folder], list(_LOGS))), None)


def refuse_loose_parts(
    source: str, files: Iterable[str], listing: Listing, readable: Collection[str]
) -> None:
    """Refuses files that were picked out of a table with a log, or out of an unfinished write.

    `readable` has the kinds of table that can be read whole from this store.
    """
    ancestries = [folders_above(file) for file in {file.rpartition("/")[0]: file for file in files}.values()]
    for table, log in listing(sorted({folder for each in ancestries for folder in each}), list(_LOGS)):
        hint = (
            f"Pass the table's own folder, {_shown(table)}, and choose rows with `where`."
            if _LOGS[log] in readable
            else f"Read {_shown(table)} with Spark and pass the DataFrame, or export its rows."
        )
        problem = f"names files inside {_LOGS[log]} table, which may hold deleted or uncommitted rows"
        raise refusal(source, problem, hint)
    written = set()
    for ancestry in ancestries:
        # A job keeps its unfinished files above its partitions, such as day=1.
        for folder in reversed(ancestry):
            written.add(folder)
            if "=" not in folder.rpartition("/")[2]:
                break
    refuse_unfinished(sorted(written), listing)


def refuse_lost_shards(source: str, files: Iterable[str]) -> None:
    """Beam, TensorFlow and Hugging Face write how many parts there are into each part's name."""
    numbers: dict[tuple[str, str, str], set[int]] = {}
    for found in filter(None, map(_SHARD.fullmatch, files)):
        numbers.setdefault((found[1], found[3], found[4]), set()).add(int(found[2]))
    for (start, total, end), own in numbers.items():
        if len(own) < int(total):
            problem = f"has {len(own):,} of the {int(total):,} parts {_shown(start)}*-of-{total}{end}"
            raise refusal(source, problem, "Copy the table again. To gate some parts only, name each file.")


def refuse_unfinished(folders: Sequence[str], listing: Listing) -> None:
    for folder, _ in listing(folders, [_UNFINISHED]):
        problem = f"holds {TEMPORARY}, so the job that writes it is still running or has failed"
        raise refusal(_shown(folder), problem, f"Wait for the job. If it did finish, delete {TEMPORARY}.")


def _shown(folder: str) -> str:
    return url_without_secrets(folder) if "://" in folder else folder


def is_empty_partition(file: str, listing: Listing) -> bool:
    """Whether an empty file is what a finished Spark job writes for a partition without rows."""
    folder, _, name = file.rpartition("/")
    return name.startswith("part-") and any(listing([folder], ["_SUCCESS"]))
