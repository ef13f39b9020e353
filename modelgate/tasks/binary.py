"""Two classes, of which one is positive."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from modelgate.engine.reducer import Plan, ask
from modelgate.engine.sums import Extremes
from modelgate.engine.terms import Array, Column, Term, apply
from modelgate.engine.view import Selection
from modelgate.errors import DataError
from modelgate.metrics.definition import Call, Domain
from modelgate.metrics.naive import Constants
from modelgate.tasks import classifier
from modelgate.tasks.base import ReadAgain, Role

if TYPE_CHECKING:
    from modelgate.table.binding import Binding


class Binary(classifier.Classifier):
    name = "binary"
    truths = {"label": Role(classifier.LABEL, "binary")}
    outputs = {
        "score": classifier.SCORE,
        "prediction": Role(classifier.PREDICTION, "binary"),
        "top_score": classifier.TOP_SCORE,
    }
    starting_metrics = ("recall", "precision", "auc", "average_precision", "log_loss")
    settings = ("positive", "threshold", "min_class_rows")
    charts = ("curves", "confusion")

    def read(self, binding: Binding, name: str, domain: Domain) -> None:
        if name == "score":
            binding.terms[name] = _score(binding, domain)
        elif name == "decision":
            binding.terms[name] = _decision(binding)
        else:
            super().read(binding, name, domain)

    def guard(self, binding: Binding, rows: Selection, read_again: ReadAgain) -> Plan[DataError | None]:
        """Catch a column of confidence in the predicted class that was mapped as the positive's score."""
        score = binding.by_role.get("score")
        if score is None or not binding.model.has("prediction"):
            return None
        lowest, highest = yield from ask(Extremes(rows, Column(score.key)))
        # The predictions are read only now, so that the usual table does not pay for them.
        if not 0.5 <= lowest[0] <= highest[0] <= 1 or not (both := read_again(["score", "prediction"])):
            return None
        sides = [apply(_signed_score, both["score"], both["prediction"], side) for side in (False, True)]
        (_, negatives), (_, positives) = yield [Extremes(both.selection, side) for side in sides]
        # Any threshold would leave every negative decision below every positive one.
        if negatives[0] <= -positives[0]:
            return None
        problem = (
            "looks like confidence in the predicted class: it is never below 0.5, and defies the predictions"
        )
        return DataError(problem, score.name, hint=f"Map it as such: columns: {{top_score: {score.name}}}.")

    def describe_naive(self, constants: Constants, calls: Sequence[Call]) -> str:
        if any("decision" in call.reads for call in calls):
            return f"always decides {'positive' if constants['decision'][0] else 'negative'}"
        return super().describe_naive(constants, calls)


def _score(binding: Binding, domain: Domain) -> Term:
    if "top_score" in binding.model.columns:
        return apply(_of_positive, binding.role("top_score"), binding.role("prediction"))
    return binding.role("score", domain)


def _decision(binding: Binding) -> Term:
    model = binding.model
    has_scores = model.has("score") or model.has("top_score")
    if classifier.decides_by_prediction(binding, has_scores=has_scores, own_way="threshold"):
        return classifier.predicted(binding)
    threshold, domain = classifier.threshold_and_domain(binding)
    binding.decisions = f"{model.name('score') or 'score'} >= {threshold:.15g}"
    return classifier.at_least(_score(binding, domain), threshold)


def _of_positive(top_score: Array, prediction: Array) -> Array:
    return np.where(prediction, top_score, 1 - top_score)


def _signed_score(score: Array, prediction: Array, side: bool) -> Array:
    """Its maximum is the highest score of the negative side, or minus the lowest of the positive side."""
    return np.where(prediction == side, -score if side else score, -np.inf)
