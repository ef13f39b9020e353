"""Opens whatever the user passed as a table, and names it for reports."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from modelgate.errors import BadData, PolicyError
from modelgate.readers.combined import Combined
from modelgate.readers.delta_iceberg import ICEBERG_METADATA, open_delta, open_iceberg
from modelgate.readers.fields import Piece
from modelgate.readers.formats import FileFormats
from modelgate.readers.locate import OpenedFile, locate, partitions, refuse_loose_files
from modelgate.readers.names import Names
from modelgate.readers.options import Query, ReadOptions
from modelgate.readers.parquet import merged_scans
from modelgate.readers.part import EMPTY, Part, reading, refusal
from modelgate.readers.secrets import url_without_secrets
from modelgate.readers.snapshot import Snapshot
from modelgate.readers.whole import DELTA_LOG, is_empty_partition, on_disk, refuse_lost_shards

_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_STDIN = "standard input"


def open_table(source: object, expected: Sequence[str], options: ReadOptions) -> Combined:
    """Open a source. The `expected` names, which may be absent or patterns, show where its header is."""
    name, formats = describe(source), FileFormats(Names(expected), options)
    snapshot = Snapshot()
    if (paths := paths_of(source)) is None:
        found = [OpenedFile(name, _open_query_or_frame(source, name, formats))]
    else:
        seen: set[object] = set()
        with snapshot.unchanged(), reading(name):
            if paths[1:]:
                # A shell may have expanded a glob into these.
                refuse_loose_files(name, map(Path, filter(os.path.isfile, paths)))
            found = [one for path in paths for one in _open_path(path, formats, seen, snapshot)]
    # Folders such as day=1 give columns to a table's parts, but not to a file that was named by itself.
    lone_file = len(found) == 1 and Path(found[0].name) == Path(name)
    parts = merged_scans([one.part for one in found if one.part])
    pieces = [Piece.of(part, formats.names, {} if lone_file else partitions(part.name)) for part in parts]
    lost = [one.name for one in found if _is_wrongly_empty(one)]
    if lost or not pieces:
        raise refusal(lost[0] if lost else name, EMPTY)
    files = [file for one in found for file in one.files]
    return Combined(name, pieces, options, files, formats.scratch, snapshot)


def _is_wrongly_empty(found: OpenedFile) -> bool:
    """An empty file has lost its rows, unless a finished Spark job wrote it for an empty partition."""
    files = (file.absolute().as_posix() for file in found.files)
    return not found.part and not any(is_empty_partition(file, on_disk) for file in files)


def describe(source: object) -> str:
    """What to call a source in a report. Never holds a credential."""
    if isinstance(source, Query):
        return "database query"
    if not (paths := paths_of(source)):
        return "dict of columns" if isinstance(source, Mapping) else type(source).__name__
    shown = [_STDIN if path == "-" else _printable(path) for path in paths[:3]]
    return ", ".join(shown) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")


def same_source(a: object, b: object) -> bool:
    """Whether two sources are one: the same object, the same query, or the same files by any path."""
    paths_a, paths_b = paths_of(a), paths_of(b)
    if not paths_a or not paths_b:
        return a is b or (isinstance(a, Query) and isinstance(b, Query) and a == b)
    return _identities(paths_a) == _identities(paths_b)


def is_at_hand(source: object) -> bool:
    """Whether this is a table in memory, or local files that exist."""
    if (paths := paths_of(source)) is None:
        return source is not None and not isinstance(source, Query)
    with suppress(BadData, OSError):
        return all(map(locate, paths))
    return False


def paths_of(source: object) -> list[str] | None:
    """The paths, patterns or URLs that a source consists of. None for a query or a table in memory."""
    given: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if given and all(isinstance(one, str | os.PathLike) for one in given):
        return list(dict.fromkeys(_without_file_scheme(os.fsdecode(one)) for one in given))
    return None


def _without_file_scheme(path: str) -> str:
    if not path.startswith("file:///"):
        return path
    from urllib.request import url2pathname

    return url2pathname(path.removeprefix("file://"))


def _printable(path: str) -> str:
    name = path.encode(errors="backslashreplace").decode()
    return url_without_secrets(name) if _URL.search(path) else name or '""'


def _identity(file: Path) -> object:
    status = file.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else file.resolve()


def _identities(paths: list[str]) -> set[object]:
    found: set[object] = set()
    for path in paths:
        try:
            with reading(path):
                found.update(_identity(file) for file in locate(path))
        except BadData:
            found.add(path.rstrip("/"))
    return found


def _open_query_or_frame(source: object, name: str, formats: FileFormats) -> Part:
    if isinstance(source, Query):
        from modelgate.readers.database import run_query

        return run_query(source, name, formats.scratch)
    if isinstance(source, list | tuple) and not source:
        raise PolicyError("no data: the list of paths is empty")
    from modelgate.readers.memory import open_in_memory

    return open_in_memory(source, name)


def _open_path(
    given: str, formats: FileFormats, seen: set[object], snapshot: Snapshot
) -> Iterator[OpenedFile]:
    """The parts that a path stands for, less those already `seen`."""
    if given == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise refusal(_STDIN, "has no table piped into it")
        yield OpenedFile(_STDIN, formats.open(formats.scratch.copy(sys.stdin.buffer), _STDIN))
        return
    if _URL.match(given):
        from modelgate.readers.remote import open_url

        yield from open_url(given, _printable(given), formats, seen, snapshot)
        return
    located = locate(given)
    if located != [Path(given)]:
        snapshot.add_listing(_printable(given), located, lambda: locate(given))
        refuse_lost_shards(_printable(given), (file.as_posix() for file in located))
    for file in located:
        name = _printable(str(file))
        # A link to a file in the same folder is read once. Links into a cache, as DVC makes, are all read,
        # since two parts with equal contents share one file there.
        identity, folder = file.resolve(), file.parent.resolve()
        if file != Path(given) and not identity.is_relative_to(folder):
            identity = folder / file.name
        if identity in seen:
            continue
        seen.add(identity)
        part: Part | None
        if file.is_dir() or ICEBERG_METADATA.fullmatch(file.name):
            part, locations = (open_delta if (file / DELTA_LOG).is_dir() else open_iceberg)(file, name)
            snapshot.add(files := list(map(Path, locations)))
        else:
            snapshot.add(files := [file] if file.is_file() else [])
            part = formats.open(file, name)
        yield OpenedFile(name, part, files)
