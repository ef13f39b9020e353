"""Many classes, of which each row has one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from modelgate.engine.reducer import Plan, ask
from modelgate.engine.sums import Extremes, count_rows
from modelgate.engine.terms import Array, Term, apply
from modelgate.engine.view import Selection
from modelgate.errors import DataError, listed
from modelgate.metrics.decisions import kappa
from modelgate.metrics.definition import FINITE, Argument, Domain, Metric
from modelgate.metrics.ordered_classes import WEIGHTS
from modelgate.tasks import classifier
from modelgate.tasks import column_names as names
from modelgate.tasks.base import ReadAgain, Role, needs_role

if TYPE_CHECKING:
    import polars as pl

    from modelgate.init.guess import Guess
    from modelgate.policy.model import Check, Policy
    from modelgate.table.binding import Binding

# Exports round each probability, some to two decimals. A row's sum may be off by this much a class,
# and by this much at most.
ROUNDING_A_CLASS, MOST_ROUNDING = 0.005, 0.05


class Multiclass(classifier.Classifier):
    name = "multiclass"
    truths = {"label": Role(classifier.LABEL, "class")}
    outputs = {
        "scores": classifier.SCORES,
        "prediction": Role(classifier.PREDICTION, "class"),
        "top_score": classifier.TOP_SCORE,
    }
    starting_metrics = (
        "accuracy",
        "recall(average=macro)",
        "f1(average=macro)",
        "auc(average=macro)",
        "log_loss",
    )
    settings = ("min_class_rows", "classes")
    charts = ("confusion",)

    def arguments(self, metric: Metric) -> tuple[Argument, ...]:
        own = (argument for argument in metric.arguments if argument.name != "threshold")
        weights = [WEIGHTS] if metric.measure is kappa else []
        return (*own, *weights, *classifier.class_arguments(metric, metric.averages or ()))

    def faults(self, policy: Policy, check: Check) -> Iterator[str]:
        call = check.rule.call
        if "score" in call.reads and not policy.columns.keys() & {"scores", "top_score"}:
            yield needs_role(call.metric.name, "scores")
        weighted = call.metric.measure is kappa and call["weights"]
        if weighted and not policy.classes:
            yield f"{call} needs the order of the classes. List them, as in classes: [low, mid, high]."
        if weighted and (call["class"] or call["average"]):
            yield "weights= measures distances among all the classes. Leave out class= and average=."
        yield from super().faults(policy, check)

    def read(self, binding: Binding, name: str, domain: Domain) -> None:
        if name == "score":
            _read_scores(binding, domain)
        elif name == "decision":
            binding.terms[name] = _decision(binding)
        else:
            super().read(binding, name, domain)

    def read_outputs(self, binding: Binding) -> None:
        # A top score can stay as it was while its class changes.
        binding.read_all(["scores"])

    def guard(self, binding: Binding, rows: Selection, read_again: ReadAgain) -> Plan[DataError | None]:
        """Catch a class whose score column was left out, so that the runner-up is taken for the decision."""
        # AUC reads each class's score alone, and a metric of probabilities has their sum checked anyway.
        if not binding.scores or not (binding.decisions or binding.call["k"]):
            return None
        scores = [replace(score, as_stored=True) for score in binding.scores.values()]
        lowest, highest = yield from ask(Extremes(rows, apply(_total, *scores)))
        if not (0 <= lowest[0] < 1 - MOST_ROUNDING and highest[0] <= 1 + MOST_ROUNDING):
            return None
        (count,) = yield from ask(count_rows(rows, apply(_rest_would_win, *scores)))
        problem = "has scores that lack so much of 1 that a class with no column could have won"
        hint = (
            "Map a column for every class. If they are not probabilities, map the decisions as `prediction`."
        )
        return DataError(problem, count=int(count), hint=hint) if count else None

    def recognise(self, guess: Guess) -> str | None:
        return f"the truth has {len(guess.classes):,} classes"

    def guess_columns(self, guess: Guess) -> None:
        guess.map_truth("label")
        guess.map_output("prediction", classifier.likely_predictions(guess), guess.deciding_skill)
        columns = names.class_columns(guess.free_numbers(), guess.classes, guess.truth[0])
        if len(columns) == len(guess.classes):
            # Columns such as class_1 may hold losses or distances, which rank backwards.
            if sum(guess.ranking_skill(column, [name]) for name, column in columns.items()) < 0:
                guess.notes.append(
                    f"these rank the classes backwards, so they are not scores: {listed(columns.values())}"
                )
                return
            guess.map("scores", dict(sorted(columns.items())), "each is named after a class")


def _read_scores(binding: Binding, domain: Domain) -> None:
    call = binding.call
    top_label = call.metric.top_label and call["average"] is None and call["class"] is None
    if top_label and "scores" not in binding.model.columns:
        binding.terms |= {"top_score": binding.role("top_score"), "decision": binding.role("prediction")}
        return
    scores = binding.class_scores(domain)
    binding.add_classes("score", scores)
    if domain.high == 1:
        slack = min(ROUNDING_A_CLASS * len(scores), MOST_ROUNDING) + 1e-6
        hint = "Map a column for every class; scores that are not probabilities suit auc and accuracy."
        binding.require(_sum, scores.values(), Domain(1 - slack, 1 + slack, hint=hint), "must add up to 1")
    if top_label:
        binding.terms["top_score"] = apply(_highest, *scores.values())
        binding.terms["decision"] = apply(_winner, *scores.values())


def _decision(binding: Binding) -> Term:
    if classifier.decides_by_prediction(binding, has_scores=binding.model.has("scores"), own_way="scores"):
        return classifier.predicted(binding)
    binding.decisions = "the highest score"
    return apply(_winner, *binding.class_scores(FINITE).values())


def _sum(*scores: pl.Expr) -> pl.Expr:
    import polars as pl

    return pl.sum_horizontal((score.cast(pl.Float64) for score in scores), ignore_nulls=False)


def _highest(*scores: Array) -> Any:
    return np.maximum.reduce(scores)


def _winner(*scores: Array) -> Array:
    """The number of the class with the highest score. A tie goes to the first."""
    best, winner = scores[0], np.zeros(len(scores[0]), dtype=np.int32)
    for number, score in enumerate(scores[1:], start=1):
        np.maximum(winner, (score > best) * np.int32(number), out=winner)
        best = np.maximum(best, score)
    return winner


def _total(first: Array, *others: Array) -> Array:
    total = first.copy()
    for score in others:
        total += score
    return total


def _rest_would_win(*scores: Array) -> Any:
    return (1 - _total(*scores) > reduce(np.maximum, scores)) & (reduce(np.minimum, scores) >= 0)
