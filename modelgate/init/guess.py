"""Guesses a table's task, columns and positive class, and keeps the grounds for each guess."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from modelgate.errors import BadData, PolicyError, listed
from modelgate.init import names
from modelgate.init.sample import Sample
from modelgate.readers.source import Source, no_such_column

# Whole numbers with more distinct values than this are amounts, not classes.
MOST_NUMBERED_CLASSES = 20
LEAST_EXPLAINED = 0.1
GIVEN, BY_NAME = "as given", "by its name"
_FLAGS = {"0", "1", "true", "false"}
_OUTPUTS = (*names.PREDICTIONS, *names.SCORES)


@dataclass
class Guess:
    """`columns` and `settings` are a policy's keys. `grounds` says why, by role or by key."""

    columns: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    grounds: dict[str, str] = field(default_factory=dict)


def guess(data: Source, labels: Source | None, given: Mapping[str, str]) -> Guess:
    """`given` holds the roles, task and positive class that the user named."""
    outputs = Sample(data)
    return _Guesser(outputs, Sample(labels) if labels else outputs, given).guess()


class _Guesser:
    def __init__(self, outputs: Sample, truths: Sample, given: Mapping[str, str]) -> None:
        self.outputs, self.truths, self.is_joined = outputs, truths, truths is not outputs
        self.roles = {role: name for role, name in given.items() if role not in ("task", "positive")}
        self.task, self.positive = given.get("task"), given.get("positive")
        self.found = Guess()
        for role, name in self.roles.items():
            sample = truths if role in ("label", "target") else outputs
            if name not in sample.columns:
                raise BadData(no_such_column(name, sample.columns, sample.source.name))

    def guess(self) -> Guess:
        if tags := self._tags():
            self._multilabel(tags)
        else:
            self._with_one_truth()
        # One that the task has no use for is refused when the policy is loaded.
        for role in self.roles.keys() - self.found.grounds.keys():
            self._pick(role, [])
        if not self.found.columns.keys() & {"score", "scores", "prediction"}:
            raise self._lacks("the model's output", "--score COLUMN or --prediction COLUMN")
        if self.is_joined and self.found.settings["task"] != "ranking":
            self._id()
        return self.found

    def _tags(self) -> dict[str, tuple[str, str]]:
        """For a multilabel table, the 0/1 column and the score column of each label; else nothing."""
        if self.task != "multilabel":
            has_one_truth = any(
                not names.label_of(name) for name in names.named(self.truths.columns, names.TRUTHS)
            )
            if self.task or self.roles or self.positive is not None or has_one_truth:
                return {}
        flags = {
            names.label_of(name): name
            for name in self.truths.columns
            if self.truths.mostly_holds(name, list(_FLAGS))
        }
        scores = names.class_columns(filter(self.outputs.is_probability, self._numeric()), flags)
        if len(scores) > 1:
            return {label: (flags[label], score) for label, score in sorted(scores.items())}
        if self.task:
            raise self._lacks("a label beside its score", "them names such as is_cat and p_cat")
        return {}

    def _multilabel(self, tags: dict[str, tuple[str, str]]) -> None:
        self._set("task", "multilabel", GIVEN if self.task else f"{len(tags):,} labels have a score each")
        self._map("labels", {label: flag for label, (flag, _) in tags.items()}, "each holds 0 or 1")
        self._map(
            "scores", {label: score for label, (_, score) in tags.items()}, "each is named after a label"
        )

    def _with_one_truth(self) -> None:
        truth, grounds = self._truth()
        classes = self.truths.classes(truth)
        task, why = (self.task, GIVEN) if self.task else self._task(truth, classes)
        self._set("task", task, why)
        self._map("target" if task == "regression" else "label", truth, grounds)
        # Whichever option named the truth, the task has now decided its role.
        self.roles = {role: name for role, name in self.roles.items() if role not in ("label", "target")}
        if task == "ranking":
            self._pick("query", names.named(self._free(), names.QUERIES))
            self._pick("item", names.named(self._free(), names.ITEMS))
            self._pick("score", self._scores())
        elif task == "regression":
            self._pick("prediction", names.named(self._numeric(), _OUTPUTS))
        else:
            self._pick("prediction", self._deciding(truth, classes))
            if task == "binary":
                self._binary(truth, classes)
            else:
                self._multiclass(classes)

    def _lacks(self, what: str, options: str) -> PolicyError:
        name, columns = self.outputs.source.name, listed(self.outputs.columns)
        return PolicyError(
            f"{name}: no column looks like {what}. Give {options}. Its columns are: {columns}."
        )

    def _set(self, key: str, value: str, grounds: str) -> None:
        self.found.settings[key], self.found.grounds[key] = value, grounds

    def _map(self, role: str, column: Any, grounds: str) -> None:
        self.found.columns[role], self.found.grounds[role] = column, grounds

    def _pick(self, role: str, candidates: Iterable[str | None], grounds: str = BY_NAME) -> None:
        if role in self.roles:
            self._map(role, self.roles[role], GIVEN)
        elif role not in self.found.columns and (column := next(filter(None, candidates), None)):
            self._map(role, column, grounds)

    def _free(self) -> list[str]:
        taken = [*self.found.columns.values(), *self.roles.values()]
        return [name for name in self.outputs.columns if name not in taken]

    def _numeric(self) -> list[str]:
        return [name for name in self._free() if name in self.outputs.numbers]

    def _scores(self) -> list[str]:
        return names.named(self._numeric(), (*names.SCORES, *names.PREDICTIONS))

    def _truth(self) -> tuple[str, str]:
        if name := self.roles.get("label") or self.roles.get("target"):
            return name, GIVEN
        outputs = [*names.named(self.outputs.columns, _OUTPUTS), *self.roles.values()]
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
        raise self._lacks("the truth", "--label COLUMN, --target COLUMN or --labels FILE")

    def _task(self, truth: str, classes: list[str]) -> tuple[str, str]:
        if "target" in self.roles:
            return "regression", "the truth is a target"
        if all(names.named(self.outputs.columns, known) for known in (names.QUERIES, names.ITEMS)):
            return "ranking", "it has queries and items"
        if len(classes) <= 2:
            return "binary", "the truth has two values" if len(classes) == 2 else "the truth has one value"
        if truth in self.truths.numbers and "label" not in self.roles:
            has_outputs = (
                self._deciding(truth, classes) or len(names.class_columns(self._numeric(), classes)) > 2
            )
            if (
                len(classes) > MOST_NUMBERED_CLASSES
                or any("." in name for name in classes)
                or not has_outputs
            ):
                return "regression", "the truth is a number with many values"
        return "multiclass", f"the truth has {len(classes):,} classes"

    def _deciding(self, truth: str, classes: list[str]) -> list[str]:
        """The columns that are named like predictions, and hold the truth's own classes."""
        known = list(_FLAGS) if _FLAGS.issuperset(classes) else classes
        candidates = [name for name in names.named(self._free(), names.PREDICTIONS) if name != truth]
        return [
            name
            for name in candidates
            if self.outputs.mostly_holds(name, known) and not self._is_graded(name)
        ]

    def _is_graded(self, name: str) -> bool:
        """Scores may be 0 or 1 on most rows, as a tree's are."""
        return name in self.outputs.numbers and bool((self.outputs.numbers[name] % 1 > 0).any())

    def _multiclass(self, classes: list[str]) -> None:
        columns = names.class_columns(self._numeric(), classes)
        if len(columns) == len(classes):
            self._map("scores", dict(sorted(columns.items())), "each is named after a class")

    def _binary(self, truth: str, classes: list[str]) -> None:
        is_flag = _FLAGS.issuperset(classes)
        of_class = names.class_columns(self._numeric(), _FLAGS if is_flag else classes)
        scores = [name for name in self._scores() if name not in of_class.values()]
        if self.positive is not None:
            self._set("positive", self.positive, GIVEN)
        elif not is_flag:
            score = self.roles.get("score") or next(iter(scores), None)
            self._set("positive", *self._positive(truth, classes, of_class, score))
        positives = [self.found.settings["positive"]] if "positive" in self.found.settings else ["1", "true"]
        self._pick("score", map(of_class.get, positives), "it is named after the positive class")
        self._pick("score", scores)
        rest = [n for n in self._numeric() if n not in of_class.values() and self.outputs.is_probability(n)]
        self._pick("score", rest if len(rest) == 1 else [], "the only column of probabilities")
        if self._score_is_confidence():
            self._map(
                "top_score", self.found.columns.pop("score"), "it is the confidence in either prediction"
            )

    def _positive(
        self, truth: str, classes: list[str], of_class: dict[str, str], score: str | None
    ) -> tuple[str, str]:
        if len(of_class) == 1:
            return next(iter(of_class)), "only this class has a score column"
        # Before the scores are asked: a model that ranks backwards must not have its classes swapped.
        if usual := [name for name in classes if name.casefold() in names.POSITIVES]:
            return usual[0], BY_NAME
        if score in self.outputs.numbers and not self.is_joined and not of_class:
            ranked = self.outputs.by_class(truth, score)["class"]
            if len(ranked) == 2:
                return ranked[1], "its rows have the higher scores"
        return classes[-1], "the rarer class"

    def _score_is_confidence(self) -> bool:
        score, prediction = (self.found.columns.get(role) for role in ("score", "prediction"))
        if not prediction or score not in self.outputs.numbers:
            return False
        sides = self.outputs.by_class(prediction, score)
        is_high = self.outputs.numbers[score].is_between(0.5, 1).all()
        return is_high and len(sides) == 2 and sides["max"][0] > sides["min"][1]

    def _id(self) -> None:
        shared = [name for name in self._free() if name in self.truths.columns]
        if not (ids := names.named(shared, ("id", "key", "uuid")) or shared):
            raise self._lacks(f"an id that {self.truths.source.name} has too", "both tables one")
        self._map("id", ids[0], "both tables have it")
