"""Guesses a table's task and columns. Each task says what it looks for, and works through `Guess`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from modelgate.errors import BadData, PolicyError, listed
from modelgate.init.preview import Preview
from modelgate.policy.load import load_policy
from modelgate.readers.source import Source, no_such_column
from modelgate.tasks import column_names as names
from modelgate.tasks import registry
from modelgate.tasks.base import Task
from modelgate.tasks.column_names import BY_NAME, GIVEN

# A column is taken for the truth only if a model's output accounts for more of it than this.
LEAST_EXPLAINED = 0.1
_TRUTH_OPTIONS = ("label", "target")


class Guess:
    """What is known of a table, and what has been guessed so far. Raises BadData or PolicyError."""

    def __init__(self, data: Source, labels: Source | None, options: Mapping[str, str]) -> None:
        """`options` holds the roles, the task and the positive class that the user named."""
        self.outputs = Preview(data)
        self.truths, self.is_joined = Preview(labels) if labels else self.outputs, labels is not None
        self.given = {role: name for role, name in options.items() if role not in ("task", "positive")}
        self.positive = options.get("positive")
        # Keys of the policy; and why each was chosen, by role or by key.
        self.columns: dict[str, Any] = {}
        self.settings: dict[str, str] = {}
        self.reasons: dict[str, str] = {}
        for role, name in self.given.items():
            table = self.truths if role in _TRUTH_OPTIONS else self.outputs
            if name not in table.columns:
                raise BadData(no_such_column(name, table.columns, table.source.name))

        task, reason = self._task(options.get("task"))
        self.set("task", task.name, reason)
        task.guess_columns(self)
        # If the task has no use for one of these, loading the policy says so.
        self.columns |= self.given
        self.reasons |= dict.fromkeys(self.given, GIVEN)
        if not self.columns.keys() & {*task.outputs, *self.given}:
            raise self.lacks("the model's output", "--score COLUMN or --prediction COLUMN")
        if self.is_joined and not task.query_and_item:
            self._map_id()

    def set(self, key: str, value: str, reason: str) -> None:
        self.settings[key], self.reasons[key] = value, reason

    def map(self, role: str, column: Any, reason: str) -> None:
        self.columns[role], self.reasons[role] = column, reason

    def map_first(self, role: str, candidates: Iterable[str | None], reason: str = BY_NAME) -> None:
        """The user's own choice comes before the candidates, and so does an earlier guess."""
        if role in self.given:
            self.map(role, self.given.pop(role), GIVEN)
        elif role not in self.columns and (column := next(filter(None, candidates), None)):
            self.map(role, column, reason)

    def map_truth(self, role: str) -> None:
        """Whichever option named the truth, the task decides its role."""
        self.map(role, *self.truth)
        self.given = {other: name for other, name in self.given.items() if other not in _TRUTH_OPTIONS}

    def lacks(self, what: str, remedy: str) -> PolicyError:
        name, columns = self.outputs.source.name, listed(self.outputs.columns)
        return PolicyError(f"{name}: no column looks like {what}. Give {remedy}. Its columns are: {columns}.")

    def free(self) -> list[str]:
        """The columns beside the model's outputs that have no role yet."""
        taken = [*self.columns.values(), *self.given.values()]
        return [name for name in self.outputs.columns if name not in taken]

    def free_numbers(self) -> list[str]:
        return [name for name in self.free() if name in self.outputs.numbers]

    @cached_property
    def truth(self) -> tuple[str, str]:
        """For tasks with one column of truth: that column, and why."""
        if name := self.given.get("label") or self.given.get("target"):
            return name, GIVEN
        outputs = [*names.named(self.outputs.columns, names.OUTPUTS), *self.given.values()]
        others = [name for name in self.truths.columns if name not in outputs]
        if found := names.named(others, names.TRUTHS):
            return found[0], BY_NAME
        if self.is_joined:
            if len(own := [name for name in others if name not in self.outputs.columns]) == 1:
                return own[0], f"only {self.truths.source.name} has it"
        elif shares := [(self.outputs.explained(name, out), name) for name in others for out in outputs]:
            share, best = max(shares)
            if share > LEAST_EXPLAINED:
                return best, "the model's output follows it most closely"
        raise self.lacks("the truth", "--label COLUMN, --target COLUMN or --labels FILE")

    @cached_property
    def classes(self) -> list[str]:
        """The values of the truth, commonest first."""
        return self.truths.classes(self.truth[0])

    def _task(self, named: str | None) -> tuple[Task, str]:
        truths = self.given.keys() & _TRUTH_OPTIONS
        if len(truths) > 1:
            raise PolicyError("Give --label or --target, not both.")
        if named is not None:
            return load_policy({"task": named}, require_checks=False).task, GIVEN
        candidates = (task for task in registry.in_guessing_order() if truths <= task.truths.keys())
        return next((task, reason) for task in candidates if (reason := task.recognise(self)))

    def _map_id(self) -> None:
        shared = [name for name in self.free() if name in self.truths.columns]
        if not (ids := names.named(shared, names.IDS) or shared):
            raise self.lacks(f"an id that {self.truths.source.name} has too", "both tables one")
        self.map("id", ids[0], "both tables have it")
