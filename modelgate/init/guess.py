"""Guesses a table's task and columns. Each task says what it looks for, and works through `Guess`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import polars as pl

from modelgate.errors import BadData, PolicyError, listed
from modelgate.init import layout, logs
from modelgate.init.preview import Preview, open_unknown
from modelgate.init.skill import correlation_within, gain_on_chance, r2, rank_correlation
from modelgate.init.writing import on_column
from modelgate.policy.load import load_policy
from modelgate.readers.source import no_such_column
from modelgate.table.given import Given
from modelgate.table.spelling import binary_class
from modelgate.tasks import column_names as names
from modelgate.tasks import registry
from modelgate.tasks.base import Task
from modelgate.tasks.column_names import BY_NAME, GIVEN

# A column is taken for the truth only if a model's output accounts for more of it than this.
LEAST_EXPLAINED = 0.1
_TRUTH_OPTIONS = ("label", "target")
_SHARED = "in both tables"


class NoSuchRole(PolicyError):
    """No column looks as if it plays a role that the task needs."""


class Guess:
    """What is known of a table, and what has been guessed so far. Raises BadData or PolicyError."""

    def __init__(self, tables: Given, options: Mapping[str, str], ids: Sequence[str] = ()) -> None:
        """`options` holds the roles, the task and the positive class that the user named."""
        self.given = {role: name for role, name in options.items() if role not in ("task", "positive")}
        expected = [*self.given.values(), *ids]
        source = open_unknown(tables, tables.data, expected)
        self.log = None if options or tables.labels is not None else logs.recognise(source.columns)
        wanted_only = [self.log.columns, *map(re.escape, ids)] if self.log else [".*"]
        self.outputs: Preview = Preview(source, "|".join(wanted_only))
        self.truths: Preview = self.outputs
        self.is_joined = tables.labels is not None
        if self.is_joined:
            is_trec = list(self.outputs.columns) == ["query", "item", "rank", "score"]
            self.truths = Preview(open_unknown(tables, tables.labels, expected, is_trec=is_trec))
        self.ids = list(ids)
        self.positive = options.get("positive")
        self._is_not_binary = "target" in options or options.get("task", "binary") != "binary"
        # Keys of the policy; and why each was chosen, by role or by key.
        self.columns: dict[str, Any] = {}
        self.settings: dict[str, str] = {}
        self.reasons: dict[str, str] = {}
        # What else the user should know, and the metrics of a table that holds grades and no truth.
        self.notes: list[str] = []
        self.metrics: list[str] = []
        self.derive: dict[str, str] = {}
        # A condition for each part of the table that needs bars of its own.
        self.variants: list[str] = []
        wanted = [
            (self.truths if role in _TRUTH_OPTIONS else self.outputs, own) for role, own in self.given.items()
        ]
        for table, name in [*wanted, *((table, own) for own in ids for table in (self.outputs, self.truths))]:
            if name not in table.columns:
                raise BadData(no_such_column(name, table.columns, table.source.name))

        self.stacked_by = None if self.log else layout.choose_stacked_model(self)
        if ids:
            self.map("id", ids[0] if len(ids) == 1 else list(ids), GIVEN)
        if self.log:
            logs.fill_in(self, self.log)
        else:
            self._map_roles_or_grades(options)
            self.notes += [*layout.other_models(self), *layout.repeated_ids(self)]

    @property
    def policy(self) -> dict[str, Any]:
        """The guesses as a policy with no checks."""
        return {**self.settings, "derive": self.derive, "columns": self.columns}

    def summary(self) -> list[tuple[str, str, str]]:
        """Each key, its value, and why."""
        return [
            (key, ", ".join(_columns_in(own)), self.reasons[key])
            for key, own in (self.settings | self.columns).items()
        ]

    def _map_roles_or_grades(self, options: Mapping[str, str]) -> None:
        """A table with no truth may hold grades instead, unless the user has named a role or a task."""
        before = dict(self.settings), dict(self.columns)
        try:
            self._map_roles(options.get("task"))
        except NoSuchRole:
            self.settings, self.columns = before
            grades = layout.grades(self)
            if options or self.is_joined or not grades:
                raise
            self.metrics = [on_column("mean", name) for name in grades]
            self.notes.append(
                f"no column looks like the truth, so these are taken for grades: {listed(grades)}"
            )

    def _map_roles(self, named_task: str | None) -> None:
        task, reason = self._task(named_task)
        self.set("task", task.name, reason)
        task.guess_columns(self)
        # If the task has no use for one of these, loading the policy says so.
        self.columns |= self.given
        self.reasons |= dict.fromkeys(self.given, GIVEN)
        if not self.columns.keys() & {*task.outputs, *self.given}:
            raise self.lacks("the model's output", "--score COLUMN or --prediction COLUMN")
        if self.is_joined and not task.query_and_item:
            self.map("id", self.keys[0] if len(self.keys) == 1 else self.keys, GIVEN if self.ids else _SHARED)

    def set(self, key: str, value: str, reason: str) -> None:
        self.settings[key], self.reasons[key] = value, reason

    def map(self, role: str, column: Any, reason: str) -> None:
        self.columns[role], self.reasons[role] = column, reason

    def map_first(self, role: str, candidates: Iterable[str | None], reason: str = BY_NAME) -> None:
        """Maps a role to the first candidate, unless the user or an earlier guess has chosen its column."""
        if role in self.given:
            self.map(role, self.given.pop(role), GIVEN)
        elif role not in self.columns and (column := next(filter(None, candidates), None)):
            self.map(role, column, reason)

    def map_output(
        self, role: str, candidates: Iterable[str], skill: Callable[[str], float], reason: str = BY_NAME
    ) -> None:
        """As `map_first`, but skips a candidate whose `skill` is negative, which is worse than chance."""
        is_open = role not in self.given and role not in self.columns
        candidates = list(candidates) if is_open else []
        self.map_first(role, (name for name in candidates if skill(name) > -1e-9), reason)
        if candidates and role not in self.columns:
            raise self.worse_than_chance(candidates[0], f"--{role}")

    def worse_than_chance(self, column: str, option: str) -> PolicyError:
        positive = f' with "{self.settings["positive"]}" as positive' if "positive" in self.settings else ""
        return PolicyError(
            f'{self.outputs.source.name}: "{column}" predicts "{self.truth[0]}" worse than chance{positive}, '
            f"so a guess is probably wrong. Correct it with --label, --target, --positive or {option}. "
            f"If the model is that bad, give {option} {shlex.quote(column)}."
        )

    def ranking_skill(self, column: str, of_classes: Sequence[str] = ()) -> float:
        """How well an output ranks the truth, or the rows of these classes first."""
        actual = self.actual
        if of_classes:
            actual = binary_class(actual).is_in(binary_class(pl.Series(of_classes)).to_list())
        return rank_correlation(actual, self.outputs.numbers[column])

    def skill_in_queries(self, column: str) -> float:
        """How well an output ranks each query's items. An item without a label is not relevant."""
        keys = [self.columns.get("query"), self.columns.get("item")]
        if not all(key in self.outputs.columns and key in self.truths.columns for key in keys):
            return 0
        query, item = map(str, keys)
        actual = self.aligned(self.truth[0], [query, item]).cast(pl.String).fill_null("0")
        return correlation_within(self.outputs.key([query]), actual, self.outputs.numbers[column])

    def label_skill(self, label: str, column: str) -> float:
        """How well an output ranks a column of 0 and 1 that is one truth among several."""
        return rank_correlation(
            binary_class(self.aligned(label)).is_in(["1", "true"]), self.outputs.numbers[column]
        )

    def r2(self, column: str) -> float:
        return r2(self.actual, self.outputs.numbers[column])

    def deciding_skill(self, column: str) -> float:
        return gain_on_chance(self.actual, self.outputs.columns[column])

    def map_truth(self, role: str) -> None:
        """Maps the truth to the task's own role for it, whether --label or --target named the column."""
        self.map(role, *self.truth)
        self.given = {other: name for other, name in self.given.items() if other not in _TRUTH_OPTIONS}

    def lacks(self, what: str, remedy: str) -> PolicyError:
        name, columns = self.outputs.source.name, listed(self.outputs.columns)
        return NoSuchRole(f"{name}: no column looks like {what}. Give {remedy}. Its columns are: {columns}.")

    def free(self) -> list[str]:
        """The columns of the predictions' table that have no role yet."""
        taken = [name for own in (self.columns | self.given).values() for name in _columns_in(own)]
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
        by_name = dict.fromkeys(names.named(others, names.TRUTHS), BY_NAME)
        if self.is_joined:
            if len(own := [name for name in others if name not in self.outputs.columns]) == 1:
                by_name.setdefault(own[0], f"only {self.truths.source.name} has it")
            if by_name:
                return next(iter(by_name.items()))
        # A column that is named like the truth is compared with the main model only. A second model may
        # well be perfect.
        first = [
            own for words in (names.PREDICTIONS, names.SCORES) for own in names.named(outputs, words)[:1]
        ]
        decision = None
        for name, reason in (
            () if self.is_joined else chain(by_name.items(), self._by_fit_to_outputs(others, outputs))
        ):
            if self._is_decision(name, first if name in by_name else outputs):
                decision = decision or name
            # After a decision, the next best column is likely a feature, unless its name says otherwise.
            elif not decision or name in by_name or any(name in other for other in (*outputs, decision)):
                return name, reason
        if decision:
            raise PolicyError(
                f'{self.outputs.source.name}: "{decision}" is exactly what the model decided, so it is '
                "probably not the truth. Give --label COLUMN, --target COLUMN or --labels FILE. "
                f"If the model is perfect, name {shlex.quote(decision)} in that way."
            )
        raise self.lacks("the truth", "--label COLUMN, --target COLUMN or --labels FILE")

    def _by_fit_to_outputs(self, columns: list[str], outputs: list[str]) -> Iterator[tuple[str, str]]:
        """The columns that an output predicts well enough to be the truth, the best first."""
        shares = {
            name: max((self.outputs.explained(name, out) for out in outputs), default=0) for name in columns
        }
        for name in sorted(columns, key=lambda name: -shares[name]):
            if shares[name] > LEAST_EXPLAINED:
                yield name, "the model's output follows it most closely"

    def _is_decision(self, name: str, outputs: list[str]) -> bool:
        """Whether a column is exactly what the model decided, and so probably not the truth."""
        classes = binary_class(self.outputs.columns[name]).drop_nulls().unique().to_list()
        scores = names.class_columns((own for own in self.outputs.numbers if own != name), classes, name)
        if len(scores) == len(classes) > 2:
            return self.outputs.highest_decides(scores, name)
        return any(self.outputs.decides(output, name) for output in (*outputs, *scores.values()))

    @cached_property
    def actual(self) -> pl.Series:
        """The truth of each row of `outputs`."""
        return self.aligned(self.truth[0])

    def aligned(self, name: str, keys: Sequence[str] = ()) -> pl.Series:
        """A column of `truths`, for each row of `outputs`."""
        if self.is_joined:
            return self.outputs.look_up(self.truths.source, name, keys or self.keys)
        return self.outputs.columns[name]

    @cached_property
    def classes(self) -> list[str]:
        """The values of the truth, commonest first. Stray values are left out, for the contract to refuse."""
        classes = self.truths.classes(self.truth[0])
        if self._is_not_binary or not self._are_stray_values(classes[:2], classes[2:]):
            return classes
        self.notes.append(
            f'"{self.truth[0]}" is taken to have two classes, though it also holds {listed(classes[2:])}. '
            "If those values are meant, give --task regression or --task multiclass"
        )
        return classes[:2]

    def _are_stray_values(self, usual: list[str], others: list[str]) -> bool:
        """Whether the other values are rare in a binary truth, and unknown to the model."""
        name, table = self.truth[0], self.outputs
        if not others or 5 * self.truths.count(name, others) > self.truths.count(name, usual[1:]):
            return False
        outputs = [own for own in names.named(table.columns, names.OUTPUTS) if own != name]
        outputs += [self.given[role] for role in ("score", "prediction") if role in self.given]
        is_predicted = any(table.count(own, others) and not table.has_fractions(own) for own in outputs)
        if is_predicted or names.class_columns(table.numbers, others, name):
            return False
        return set(usual) <= set(names.FLAGS) or any(
            own in table.numbers and table.is_probability(own) for own in outputs
        )

    def _task(self, named: str | None) -> tuple[Task, str]:
        truths = self.given.keys() & _TRUTH_OPTIONS
        if len(truths) > 1:
            raise PolicyError("Give --label or --target, not both.")
        if named is not None:
            return load_policy({"task": named}, require_checks=False).task, GIVEN
        candidates = (task for task in registry.in_guessing_order() if truths <= task.truths.keys())
        return next((task, reason) for task in candidates if (reason := task.recognise(self)))

    @cached_property
    def keys(self) -> list[str]:
        """The columns to join on. It takes the likeliest ones, and as few as identify a row of the labels."""
        if self.ids:
            return self.ids
        context = [name for role in ("series", "time") for name in _columns_in(self.columns.get(role, ()))]
        shared = [name for name in (*context, *self.free()) if name in self.truths.columns]
        shared = [name for name in shared if not self.truths.has_fractions(name)]
        ids = names.named(shared, names.IDS)
        ranked = list(dict.fromkeys([*ids[:1], *filter(self.truths.is_time, shared), *ids, *shared]))
        if not ranked:
            raise self.lacks(f"an id that {self.truths.source.name} has too", "--id COLUMN")
        choices = [[name] for name in ids] + [ranked[:count] for count in range(1, len(ranked) + 1)]
        return next((keys for keys in choices if not self.truths.repeats(keys)), ranked)


def _columns_in(columns: str | Sequence[str] | Mapping[str, str]) -> Iterable[str]:
    """The columns of a role, whichever shape it has."""
    if isinstance(columns, str):
        return [columns]
    return columns.values() if isinstance(columns, Mapping) else columns
