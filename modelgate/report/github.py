"""Workflow commands with which GitHub Actions marks the policy's lines."""

from __future__ import annotations

import os
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from modelgate.report import wording
from modelgate.report.findings import summary_lines

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from modelgate.errors import Location, Problem
    from modelgate.report.fleet import FleetReport
    from modelgate.report.model import Report

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
# GitHub drops a step's further annotations of a level without a word.
_MOST_OF_A_LEVEL = 10


def render_annotations(report: Report) -> list[str]:
    """A command for each data error and each check that does not hold, errors first."""
    return _by_level(list(_report_commands(report)))


def policy_annotations(problems: Iterable[Problem]) -> list[str]:
    return _by_level(list(_problem_commands(problems, "Bad policy")))


def fleet_annotations(fleet: FleetReport) -> list[str]:
    """The gates take turns, so that one with many failures does not use up the limit."""
    by_gate = [
        _problem_commands(gate.errors, f"{gate.name}: {gate.headline}")
        if gate.report is None
        else _report_commands(gate.report, f"{gate.name}: ")
        for gate in fleet.worst_first
    ]
    return _by_level([command for turn in zip_longest(*by_gate) for command in turn if command])


def _report_commands(report: Report, prefix: str = "") -> Iterator[str]:
    for error in report.data_errors:
        yield _annotation("error", f"{prefix}Invalid data", wording.error_lines(error))
    for outcome in wording.worst_first(report):
        if not outcome.holds:
            level = "error" if outcome.blocks else "warning"
            title = prefix + wording.title(outcome, signs=False)
            yield _annotation(level, title, summary_lines(outcome), outcome.location)


def _problem_commands(problems: Iterable[Problem], title: str) -> Iterator[str]:
    for message, location in problems:
        yield _annotation("error", title, [wording.printable(message, 10_000)], location)


def _by_level(commands: list[str]) -> list[str]:
    errors = [command for command in commands if command.startswith("::error")]
    warnings = [command for command in commands if command.startswith("::warning")]
    return [*_within_limit("error", errors), *_within_limit("warning", warnings)]


def _within_limit(level: str, commands: list[str]) -> list[str]:
    if len(commands) <= _MOST_OF_A_LEVEL:
        return commands
    shown = commands[: _MOST_OF_A_LEVEL - 1]
    title = f"{len(commands) - len(shown):,} more {level}s"
    return [*shown, _annotation(level, title, ["The step's log has them all."])]


def _annotation(level: str, title: str, lines: list[str], location: Location | None = None) -> str:
    properties = {}
    if location and location.line:
        # GitHub looks for the file from the root of the checkout, wherever the step runs.
        file, root = Path(location.source).resolve(), Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
        file = file.relative_to(root) if file.is_relative_to(root) else file
        properties = {"file": file.as_posix(), "line": str(location.line)}
    properties["title"] = title
    spelt = ",".join(f"{key}={value.translate(_IN_PROPERTY)}" for key, value in properties.items())
    return f"::{level} {spelt}::" + "\n".join(lines).translate(_IN_MESSAGE)
