"""What can go wrong: a bad policy, bad data, or a gate that did not pass."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from modelgate.report.model import Report


@dataclass(frozen=True)
class Location:
    """Where something was written: a policy file and line, or an option such as `-r`."""

    source: str
    line: int | None = None

    def __str__(self) -> str:
        return self.source if self.line is None else f"{self.source}:{self.line}"


class Problem(NamedTuple):
    """One mistake in a policy or on the command line."""

    message: str
    location: Location | None = None

    def __str__(self) -> str:
        return self.message if self.location is None else f"{self.location}: {self.message}"


class PolicyError(ValueError):
    """The policy, or the way the gate was called, is wrong. Holds every problem found."""

    def __init__(self, *problems: Problem | str) -> None:
        super().__init__(*problems)
        self.problems = tuple(Problem(p) if isinstance(p, str) else p for p in problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


@dataclass(frozen=True)
class Example:
    """An offending cell. Data rows count from 1; Spark knows no row numbers."""

    row: int | None
    value: str | None


@dataclass(frozen=True)
class DataError:
    """One way in which the data is unreadable or breaks the contract."""

    problem: str
    column: str | None = None
    count: int | None = None
    examples: tuple[Example, ...] = ()
    hint: str | None = None
    source: str | None = None


class BadData(Exception):
    """Stops a run. The gate turns it into a report whose verdict is `invalid`."""

    def __init__(self, *errors: DataError) -> None:
        super().__init__(*errors)
        self.errors = errors


class GateFailed(Exception):
    """The verdict is not `pass`."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


class InvalidData(GateFailed):
    """The verdict is `invalid`: the data is missing, unreadable or breaks the contract."""


def listed(names: Collection[str], most: int = 30) -> str:
    """For a message: the first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(list(names)[:most]) + more


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about `word`, or nothing when no known name is near."""
    from difflib import SequenceMatcher, get_close_matches

    typed, by_folded = word.casefold(), {name.casefold(): name for name in known}
    for name in get_close_matches(typed, by_folded):
        # Unrelated words, such as label and table, share many letters too. A slip changes few of them,
        # swaps some, or adds or drops a part.
        is_slip = SequenceMatcher(None, name, typed).ratio() >= 0.75 or sorted(name) == sorted(typed)
        if is_slip or typed in name or name in typed:
            return f' Did you mean "{by_folded[name]}"?'
    return ""
