"""A progress bar, for a run that keeps someone waiting at a terminal."""

from __future__ import annotations

import atexit
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE_SECONDS = 1.5


@contextmanager
def progress_bar() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from modelgate.engine.local import watcher

    bar = _Bar()
    token = watcher.set(bar.show)
    # The cursor must come back even if the process is stopped inside a native call.
    atexit.register(bar.close)
    try:
        yield
    finally:
        watcher.reset(token)
        bar.close()
        atexit.unregister(bar.close)


class _Bar:
    def __init__(self) -> None:
        self._due = time.monotonic() + PATIENCE_SECONDS
        self._progress: Progress | None = None
        self._passes, self._done = 1, 0

    def show(self, done: int, total: int | None) -> None:
        self._passes += done <= self._done
        self._done = done
        if time.monotonic() < self._due:
            return
        self._progress = self._progress or _start()
        task = self._progress.task_ids[0]
        self._progress.update(task, description=f"pass {self._passes}", completed=done, total=total)

    def close(self) -> None:
        if self._progress:
            self._progress.stop()


def _start() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    progress = Progress(
        "{task.description}",
        BarColumn(),
        "{task.completed:,} rows",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    progress.add_task("")
    progress.start()
    return progress
