"""The report files of one run: checked before it, written after it, and never left over from another."""

from __future__ import annotations

import atexit
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from modelgate.api.arguments import PathLike
from modelgate.errors import PolicyError
from modelgate.report.files import format_of, write_atomically

if TYPE_CHECKING:
    import polars as pl

    from modelgate.report.fleet import FleetReport
    from modelgate.report.model import Report

# How a report of each format starts. A file that starts otherwise is not ours to delete.
_OPENINGS = (
    rb'\{\n  "schema_version": \d+,\n  "verdict": '
    rb"|### \S+ (PASS|FAIL|INVALID|INCONCLUSIVE|ERROR): "
    rb"|# HELP modelgate_"
    rb'|<\?xml[^>]*>\s*<testsuites [^>]*>\s*<testsuite name="[^"]*" timestamp="[^"]*" time="0" '
    rb"|<!doctype html>.*<style>body \{ margin: 0 \} body > \.modelgate "
)


class ReportFiles:
    """A context around a run. If that ends without a verdict, no earlier verdict is left at these paths."""

    def __init__(self, paths: Sequence[PathLike], rows: PathLike | None = None, named: object = ()) -> None:
        """`named` holds the caller's inputs. If the `rows` file is among them, it is never deleted."""
        self.paths, self.rows = paths, rows
        self._all = [*paths, *([] if rows is None else [rows])]
        self._rows_are_input = rows is not None and _identity(rows) in set(_identities(named)) - {None}
        self._blanked: list[Path] = []
        self._refused: set[PathLike] = set()
        # Files of a history, which look like earlier reports but must stay.
        self._stored: set[Path] = set()
        # These are never emptied or deleted, since a monitor would take that to mean that an alert has ended.
        self._monitored = [path for path in paths if Path(path).suffix.lower() == ".prom"]

    def __enter__(self) -> Self:
        # A process that is stopped inside a native call never leaves the context.
        atexit.register(self.discard)
        # Loading a policy runs the user's code, which may abort the process.
        self._say_no_verdict(create=False)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            self.discard()
        atexit.unregister(self.discard)

    def refuse_inputs(
        self,
        inputs: Iterable[PathLike | None],
        histories: Iterable[PathLike | None],
        *,
        all_known: bool = True,
    ) -> None:
        """Raise PolicyError unless each report can be written without touching these files and folders.

        If the inputs are not `all_known`, only an earlier report may be replaced.
        """
        taken = {_identity(path): path for path in inputs if path} if self._all else {}
        taken.pop(None, None)
        folders = {_resolved(os.path.expanduser(folder)) for folder in histories if folder}  # noqa: PTH111
        self._stored = {t for t in self._unmonitored() if t.suffix == ".json" and t.parent in folders}

        def problem_with(target: Path) -> str | None:
            if target in self._stored:
                return "it would be taken for a run of the history. Choose another folder"
            if problem := _problem(target, taken):
                return problem
            if not all_known and self._is_foreign(target):
                return "it may be an input of a gate whose policy is broken. Mend that, or remove the file"
            return None

        problems = {path: problem for path in self._all if (problem := problem_with(_resolved(path)))}
        self._refused = set(problems)
        self._rows_are_input |= self.rows in problems
        if self.rows is not None and Path(self.rows).suffix.lower() not in (".csv", ".parquet"):
            raise PolicyError(f"{os.fspath(self.rows)}: the name for --rows must end in .csv or .parquet")
        for path in self._all:
            if path is not self.rows:
                format_of(path)
            if path in problems:
                raise _refusal(path, problems[path])

    def blank(self) -> None:
        """Empty earlier reports now, since a process that is killed cannot remove them later."""
        self._say_no_verdict(create=True)
        for target in self._unmonitored():
            with suppress(OSError):
                if self._is_ours(target):
                    write_atomically(target, "")
                    self._blanked.append(target)

    def write(self, report: Report | FleetReport) -> None:
        for path in self.paths:
            try:
                report.write(path)
            except OSError as error:
                raise _refusal(path, error.strerror) from error

    def write_rows(self, rows: pl.DataFrame | None) -> None:
        """None stands for a run that judged no rows, which leaves no file."""
        from modelgate.report.rows_file import render_rows

        assert self.rows is not None
        try:
            if rows is not None:
                write_atomically(self.rows, render_rows(rows, Path(self.rows)))
            elif (target := _resolved(self.rows)) in self._blanked:
                target.unlink(missing_ok=True)
        except OSError as error:
            raise _refusal(self.rows, error.strerror) from error

    def discard(self) -> None:
        """An earlier run's pass must not stand in for this run's verdict."""
        self._say_no_verdict(create=True)
        for target in set(self._unmonitored()) - self._stored:
            with suppress(OSError):
                if target in self._blanked or (target.is_file() and self._is_ours(target)):
                    target.unlink()

    def _unmonitored(self) -> list[Path]:
        """The files that may be emptied or deleted."""
        paths = self.paths if self._rows_are_input else self._all
        return [_resolved(path) for path in paths if path not in self._monitored]

    def _is_ours(self, target: Path) -> bool:
        if self.rows is None or target != _resolved(self.rows):
            return _is_report(target)
        from modelgate.report.rows_file import holds_rows

        return holds_rows(Path(self.rows))

    def _is_foreign(self, target: Path) -> bool:
        try:
            return target.stat().st_size > 0 and not self._is_ours(target)
        except OSError:
            return target.exists()

    def _say_no_verdict(self, *, create: bool) -> None:
        """Rewrites each .prom file to say that the run has no verdict."""
        for path in set(self._monitored) - self._refused:
            from modelgate.report.prometheus import render_no_verdict

            file = Path(path)
            with suppress(OSError):
                if file.is_file() and _is_report(file):
                    write_atomically(file, render_no_verdict(file.name, file.read_text("utf-8", "replace")))
                elif create and not file.exists():
                    write_atomically(file, render_no_verdict(file.name, ""))


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return re.match(_OPENINGS, file.read(8192), re.DOTALL | re.IGNORECASE) is not None


def _identities(named: object) -> Iterator[tuple[int, int] | None]:
    if isinstance(named, str | os.PathLike):
        yield _identity(named)
    elif isinstance(named, list | tuple):
        yield from (identity for each in named for identity in _identities(each))


def _resolved(path: PathLike) -> Path:
    return Path(os.path.realpath(path))


def _identity(path: PathLike) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _problem(target: Path, inputs: Mapping[tuple[int, int] | None, object]) -> str | None:
    if _identity(target) in inputs:
        return "it is an input of this run. Choose another name"
    if folders := [inputs[key] for key in map(_identity, target.parents) if key in inputs]:
        return f"it would become part of the input {folders[0]}. Choose another folder"
    if _identity(target) and not target.is_file():
        return "it exists, and is not a regular file"
    folder = next(parent for parent in target.parents if _identity(parent))
    if not folder.is_dir():
        return f"{folder} is not a folder"
    return None if os.access(folder, os.W_OK | os.X_OK) else f"the folder {folder} is not writable"


def _refusal(path: PathLike, why: str | None) -> PolicyError:
    return PolicyError(f"{os.fspath(path)}: the report cannot be written: {why}.")
