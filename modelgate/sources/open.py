"""From whatever the user passed to a table."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from modelgate.errors import BadData, PolicyError
from modelgate.sources.columns import Piece
from modelgate.sources.combined import Combined
from modelgate.sources.formats import Opener
from modelgate.sources.locate import locate
from modelgate.sources.names import Names
from modelgate.sources.options import Query, ReadOptions
from modelgate.sources.part import Part, reading, refusal
from modelgate.sources.secrets import without_secrets
from modelgate.sources.table import Table

_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_STDIN = "standard input"


def open_table(source: object, expected: Sequence[str], options: ReadOptions) -> Table:
    """Open a source. The `expected` names, which may be absent or patterns, show where its header is."""
    name, names = describe(source), Names(expected)
    if (paths := _paths(source)) is None:
        part = _open_object(source, name)
        return Combined(name, [Piece(part, names.positions(part.header))], options)
    opener = Opener(names, options)
    files: list[Path] = []
    pieces, empty = [], []
    with reading(name):
        for label, found, partitions in _open_paths(paths, opener, files):
            if found is None:
                empty.append(label)
                continue
            keys, values = names.positions(list(partitions)), list(partitions.values())
            by_name = {key: values[places[0]] for key, places in keys.items()}
            pieces.append(Piece(found, names.positions(found.header), by_name))
    # Spark writes an empty part-00000 for a partition without rows. Any other empty file is a failed export.
    lost = [label for label in empty if not Path(label).name.startswith("part-")]
    if lost or not pieces:
        raise refusal(lost[0] if lost else name, "is empty: it has no header and no rows")
    return Combined(name, pieces, options, files, keep=opener.scratch)


def describe(source: object) -> str:
    """What to call a source in a report. Never holds a credential."""
    if isinstance(source, Query):
        return "database query"
    if not (paths := _paths(source)):
        return "dict of columns" if isinstance(source, Mapping) else type(source).__name__
    shown = [_STDIN if path == "-" else _printable(path) for path in paths[:3]]
    return ", ".join(shown) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")


def same_source(a: object, b: object) -> bool:
    """Whether two sources are one: the same object, the same query, or the same files by any path."""
    paths_a, paths_b = _paths(a), _paths(b)
    if not paths_a or not paths_b:
        return a is b or (isinstance(a, Query) and isinstance(b, Query) and a == b)
    return _identities(paths_a) == _identities(paths_b)


def _paths(source: object) -> list[str] | None:
    given = source if isinstance(source, list | tuple) else [source]
    if given and all(isinstance(one, str | os.PathLike) for one in given):
        return list(dict.fromkeys(map(os.fsdecode, given)))
    return None


def _printable(path: str) -> str:
    name = path.encode(errors="backslashreplace").decode()
    # A password may hold any character, a slash too.
    return without_secrets(re.sub(r"(?<=://)[^/@]*:(?!\d+/).*@", "", name)) if _URL.search(path) else name


def _identity(file: Path) -> object:
    status = file.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else file.resolve()


def _identities(paths: list[str]) -> set[object]:
    found: set[object] = set()
    for path in paths:
        try:
            with reading(path):
                found.update(_identity(file) for file, _ in locate(path))
        except BadData:
            found.add(path.rstrip("/"))
    return found


def _open_object(source: object, name: str) -> Part:
    if isinstance(source, Query):
        from modelgate.sources.database import run_query

        return run_query(source, name)
    if isinstance(source, list | tuple) and not source:
        raise PolicyError("no data: the list of paths is empty")
    from modelgate.sources.memory import open_in_memory

    return open_in_memory(source, name)


def _open_paths(
    paths: list[str], opener: Opener, files: list[Path]
) -> Iterator[tuple[str, Part | None, Mapping[str, str | None]]]:
    """Each part's name, reader and partition values. The local files are added to `files`."""
    seen: set[object] = set()
    for given in paths:
        if given == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise refusal(_STDIN, "has no table piped into it")
            yield _STDIN, opener.open(opener.scratch.copy(sys.stdin.buffer), _STDIN), {}
        elif _URL.match(given):
            from modelgate.sources.remote import open_url

            yield from open_url(given, _printable(given), opener, seen)
        else:
            for file, partitions in locate(given):
                name = _printable(str(file))
                with reading(name):
                    identity = _identity(file)
                if identity in seen:
                    continue
                seen.add(identity)
                if file.is_dir():
                    from modelgate.sources.delta import open_delta

                    part, behind = open_delta(str(file.resolve()), name)
                    files += map(Path, behind)
                    yield name, part, partitions
                else:
                    files += [file] if file.is_file() else []
                    yield name, opener.open(file, name), partitions
