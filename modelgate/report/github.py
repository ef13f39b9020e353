"""Workflow commands with which GitHub Actions marks the policy's lines."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from modelgate.report import wording
from modelgate.report.findings import summary_lines

if TYPE_CHECKING:
    from collections.abc import Iterable

    from modelgate.errors import Location, Problem
    from modelgate.report.model import Report

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
# GitHub drops a step's further annotations of a level without a word.
_MOST_OF_A_LEVEL = 10


def render_annotations(report: Report) -> list[str]:
    """A command for each data error and each check that does not hold, errors first."""
    commands: dict[str, list[str]] = {"error": [], "warning": []}
    commands["error"] += [
        _annotation("error", "Invalid data", wording.error_lines(error)) for error in report.data_errors
    ]
    for outcome in wording.worst_first(report):
        if not outcome.holds:
            level = "error" if outcome.blocks else "warning"
            title = wording.title(outcome, signs=False)
            commands[level].append(_annotation(level, title, summary_lines(outcome), outcome.location))
    return [command for level, own in commands.items() for command in _within_limit(level, own)]


def policy_annotations(problems: Iterable[Problem]) -> list[str]:
    commands = [_annotation("error", "Bad policy", [each.message], each.location) for each in problems]
    return _within_limit("error", commands)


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
