"""Notices files that change while a run reads them, since a verdict must be about one version of the data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from modelgate.engine.local import data_changed
from modelgate.errors import BadData
from modelgate.readers.part import reading


class Snapshot:
    """A table's local files, and the listings of its folders and patterns, as they were before reading."""

    def __init__(self) -> None:
        self._stamps: dict[Path, object] = {}
        self._listings: list[tuple[str, object, Callable[[], object]]] = []

    def add(self, files: Iterable[Path]) -> None:
        self._stamps.update((file.absolute(), _stamp(file)) for file in files)

    def add_listing(self, name: str, files: object, list_again: Callable[[], object]) -> None:
        self._listings.append((name, files, list_again))

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuses a file that has changed by the end of the block.

        A change is the likely cause of any other fault in the data, so it is reported in its place.
        """
        try:
            yield
        except BadData:
            self._check_stamps()
            raise
        self._check_stamps()

    def check_at_end(self) -> None:
        """Refuses a file that has changed, and a folder or pattern that has gained or lost a file."""
        self._check_stamps()
        for name, before, list_again in self._listings:
            with reading(name):
                if list_again() != before:
                    raise data_changed(name)

    def _check_stamps(self) -> None:
        for file, before in self._stamps.items():
            if _stamp(file) != before:
                raise data_changed(str(file))


def _stamp(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
