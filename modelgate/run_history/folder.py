"""The reports in a history folder. A file's name holds its time, verdict and gate, so few need opening."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from modelgate.errors import PolicyError
from modelgate.gate.naming import measure_name
from modelgate.policy.model import Policy
from modelgate.report.files import write_atomically
from modelgate.report.json import SCHEMA_VERSION
from modelgate.report.model import Report
from modelgate.run_history.identity import fingerprint
from modelgate.run_history.values import StoredReport, stored_report, time_of

_MISNAMED = "does not hold the run that its name says"
_NAME = re.compile(r"(\d{8}T\d{6}\.\d{6}Z)-(\d+)-([a-z]+)-([0-9a-f]{12})-[0-9a-f]+\.json")
T = TypeVar("T")


class ReportName(NamedTuple):
    """What a file's name says. These sort in the order of the runs."""

    stamp: str
    # Counts the runs of one gate that were given the same time.
    turn: int
    verdict: str
    fingerprint: str
    name: str

    @classmethod
    def parse(cls, name: str) -> ReportName | None:
        """None for a file that has been renamed, or is not a run."""
        found = _NAME.fullmatch(name)
        return found and cls(found[1], int(found[2]), found[3], found[4], name)


class Damaged(Exception):
    """A file that cannot be read as a report. The message names it."""


class History:
    """One gate's runs, up to `now`."""

    def __init__(self, path: Path, gate: str, now: datetime) -> None:
        self.path, self._fingerprint, self._stamp = path, fingerprint(gate), stamp(now)
        # Unreadable files whose names give no gate and no time. Any of them could be the previous run.
        self.unidentified: list[Damaged] = []
        self._read: dict[str, StoredReport] = {}
        try:
            names = os.listdir(path)  # noqa: PTH208 (a Path for each of 10,000 names is slow)
        except FileNotFoundError:
            names = []
        files = (
            self._identify(name) for name in names if name.endswith(".json") and not name.startswith(".")
        )
        self._of_all_gates = [run for run in files if run and run.stamp <= self._stamp]
        own = (run for run in self._of_all_gates if run.fingerprint == self._fingerprint)
        self.newest_first = sorted(own, reverse=True)

    def last_of_each_gate(self) -> list[ReportName]:
        """Of all gates in the folder, the newest first."""
        return sorted({run.fingerprint: run for run in sorted(self._of_all_gates)}.values(), reverse=True)

    def _identify(self, name: str) -> ReportName | None:
        if parsed := ReportName.parse(name):
            return parsed
        try:
            stored = read_report(self.path / name)
        except Damaged as damaged:
            self.unidentified.append(damaged)
            return None
        return ReportName(stamp(stored.time), 0, stored.verdict, stored.fingerprint, name)

    def read(self, run: ReportName) -> StoredReport:
        if run.name not in self._read:
            self._read[run.name] = read_report(self.path / run.name)
        stored = self._read[run.name]
        if (stored.verdict, stored.fingerprint) != (run.verdict, run.fingerprint):
            raise Damaged(f"{self.path / run.name} {_MISNAMED}")
        return stored

    def store(self, report: Report) -> None:
        turn = 1 + max((run.turn for run in self.newest_first[:1] if run.stamp == self._stamp), default=0)
        name = f"{self._stamp}-{turn}-{report.verdict}-{self._fingerprint}-{os.urandom(6).hex()}.json"
        write_atomically(self.path / name, report.render("json"))


def gate_name(policy: Policy, history: Path) -> str:
    """Such as "fraud@3fa9c1d2e4b5". Stored runs are found by it, so it must not change between releases."""
    if policy.name:
        label, source = policy.name, ["name", policy.name]
    elif policy.path:
        label, source = Path(policy.path).name, ["file", _portable(Path(policy.path), history)]
    else:
        label, source = "rules", ["rules", *sorted({measure_name(check) for check in policy.checks})]
    # One policy may gate several models. The task, the columns and the filter tell them apart.
    facts = json.dumps([source, policy.task.name, policy.columns, policy.where], sort_keys=True)
    return f"{label}@{hashlib.sha256(facts.encode()).hexdigest()[:12]}"


def _portable(file: Path, history: Path) -> str:
    """A path that is the same from any working directory, and wherever the checkout is."""
    # The file itself may be a link whose target changes with each edit, as in a Kubernetes ConfigMap.
    file = file.parent.resolve() / file.name
    root = next((folder for folder in file.parents if (folder / ".git").exists()), None)
    start = root.parent if root else history.resolve()
    # No relative path leads from one Windows drive to another.
    return Path(os.path.relpath(file, start) if file.drive == start.drive else file).as_posix()


def stamp(time: datetime) -> str:
    return re.sub("[-:]", "", time.astimezone(UTC).replace(tzinfo=None).isoformat("T", "microseconds")) + "Z"


def read_file(path: str | Path, parse: Callable[[dict[str, Any]], T]) -> T:
    """What `parse` makes of a JSON report. Whatever goes wrong in it means that the file is damaged."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each of 10,000 names is slow)
            report = json.loads(file.read())
        if report["schema_version"] > SCHEMA_VERSION:
            raise Damaged(f"{path} was written by a newer modelgate (upgrade this one)")
        return parse(report)
    except OSError as error:
        raise Damaged(f"{path} cannot be read ({error.strerror})") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise Damaged(f"{path} is damaged or is not a report (restore or remove it)") from error


def read_runs(
    folder: str, parse: Callable[[dict[str, Any]], T], unread: dict[str, str]
) -> Iterator[tuple[ReportName, T]]:
    """Every gate's runs, in no order. For each other file, `unread` gets what is wrong with it."""

    def identified(report: dict[str, Any]) -> tuple[ReportName, T]:
        gate, named = fingerprint(report["gate"] or ""), ReportName.parse(file.name)
        if not gate:
            raise Damaged(f"{file.path} is a report of a run that had no history")
        if named and (named.verdict, named.fingerprint) != (report["verdict"], gate):
            raise Damaged(f"{file.path} {_MISNAMED}")
        named = named or ReportName(stamp(time_of(report)), 0, report["verdict"], gate, file.name)
        return named, parse(report)

    try:
        files = [file for file in os.scandir(folder) if not file.name.startswith(".")]
    except OSError as error:
        hint = "Name the folder that `modelgate check --history` writes to."
        raise PolicyError(f"{folder}: the history cannot be read: {error.strerror}. {hint}") from error
    for file in files:
        try:
            if not (file.name.endswith(".json") and file.is_file()):
                raise Damaged(f"{file.path} is not a report")
            yield read_file(file.path, identified)
        except (Damaged, OSError) as damaged:
            unread[file.name] = str(damaged)


def read_report(path: Path) -> StoredReport:
    return read_file(path, stored_report)
