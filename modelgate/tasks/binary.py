"""Two classes, of which one is positive."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from modelgate.engine.reducer import Plan, ask
from modelgate.engine.sums import Extremes
from modelgate.engine.terms import Array, Column, Term, apply
from modelgate.engine.view import Selection, View
from modelgate.errors import DataError, PolicyError
from modelgate.metrics.definition import FINITE, FRACTION, Argument, Call, Domain, Metric
from modelgate.metrics.estimated import EstimatedCall
from modelgate.metrics.naive import Constants
from modelgate.metrics.proxy import CORRECTED
from modelgate.tasks import classifier
from modelgate.tasks import column_names as names
from modelgate.tasks.base import ReadAgain, Role

if TYPE_CHECKING:
    from modelgate.init.guess import Guess
    from modelgate.policy.model import Check, Policy
    from modelgate.table.binding import Binding


class Binary(classifier.Classifier):
    name = "binary"
    truths = {"label": Role(classifier.LABEL, "binary")}
    outputs = {
        "score": classifier.SCORE,
        "prediction": Role(classifier.PREDICTION, "binary"),
        "top_score": classifier.TOP_SCORE,
    }
    context = {
        "proxy": Role(
            "The column of a judge's label for every row, if only a random few rows have a true label.",
            "binary",
            by_name=False,
        )
    }
    starting_metrics = ("recall", "precision", "auc", "average_precision", "log_loss")
    settings = ("positive", "threshold", "min_class_rows")
    charts = ("curves", "confusion")

    def arguments(self, metric: Metric) -> tuple[Argument, ...]:
        return (*metric.arguments, *classifier.class_arguments(metric, ()))

    def faults(self, policy: Policy, check: Check) -> Iterator[str]:
        yield from super().faults(policy, check)
        if "proxy" in policy.columns:
            yield from _proxy_faults(check)

    def read(self, binding: Binding, name: str, domain: Domain) -> None:
        if name == "label" and "proxy" in binding.model.columns:
            _read_graded(binding)
            return
        if name == "score":
            binding.terms[name] = _score(binding, domain)
        elif name == "decision":
            binding.terms[name] = _decision(binding)
        else:
            super().read(binding, name, domain)
        if binding.call.metric.averages is not None and binding.call["class"] is not None:
            _read_other_class(binding, name, domain)

    def read_outputs(self, binding: Binding) -> None:
        model = (binding.compared_with or binding).model
        has_score = model.has("score") or model.has("top_score") or not model.has("prediction")
        binding.terms["outputs"] = _score(binding, FINITE) if has_score else binding.role("prediction")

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

    def naive_models(self, view: View, call: Call) -> Plan[list[Constants]]:
        return [] if "proxy" in view.inputs else (yield from super().naive_models(view, call))

    def describe_naive(self, constants: Constants, calls: Sequence[Call]) -> str:
        if any("decision" in call.reads for call in calls):
            return f"always decides {'positive' if constants['decision'][0] else 'negative'}"
        return super().describe_naive(constants, calls)

    def recognise(self, guess: Guess) -> str | None:
        if len(guess.classes) > 2:
            return None
        return "the truth has two values" if len(guess.classes) == 2 else "the truth has one value"

    def guess_columns(self, guess: Guess) -> None:
        guess.map_truth("label")
        guess.map_output("prediction", classifier.likely_predictions(guess), guess.deciding_skill)
        are_flags, numbers = classifier.are_flags(guess.classes), guess.outputs.numbers
        classes = names.FLAGS if are_flags else guess.classes
        of_class = names.class_columns(guess.free_numbers(), classes, guess.truth[0])
        scores = [name for name in classifier.likely_scores(guess) if name not in of_class.values()]
        # A column that is never below 0.5 is likely the confidence in either class, so it comes last.
        scores.sort(key=lambda name: numbers[name].is_between(0.5, 1).all())
        if guess.positive is not None:
            guess.set("positive", guess.positive, names.GIVEN)
        elif not are_flags:
            score = guess.given.get("score") or next(iter(scores), None)
            guess.set("positive", *_likely_positive(guess, of_class, score))
        positives = [guess.settings["positive"]] if "positive" in guess.settings else ["1", "true"]
        skill = partial(guess.ranking_skill, of_classes=positives)
        named = [of_class[name] for name in positives if name in of_class]
        guess.map_output("score", named, skill, "it is named after the positive class")
        others = (name for name in guess.free_numbers() if name not in of_class.values())
        probabilities = list(filter(guess.outputs.is_probability, others))
        reason = names.BY_NAME if scores else "the only column of probabilities"
        scores = scores or (probabilities if len(probabilities) == 1 else [])
        # Confidence in either prediction does not rank the classes, so it cannot be tested as a score.
        guess.map_output("score", scores, lambda own: 0 if _is_confidence(guess, own) else skill(own), reason)
        if _is_confidence(guess, guess.columns.get("score")):
            guess.map("top_score", guess.columns.pop("score"), "it is the confidence in either prediction")


def _proxy_faults(check: Check) -> Iterator[str]:
    call = check.rule.call
    if isinstance(call, EstimatedCall) or ("label" in call.reads and call.metric.name not in CORRECTED):
        yield (
            f"{call} needs a true label on every row, so it cannot be used with the role proxy. "
            f"These can: {', '.join(CORRECTED)}. Check the others in a policy of their own."
        )
    elif check.min_class_rows or (check.rule.reference == "naive" and "label" in call.reads):
        feature = "min_class_rows" if check.min_class_rows else "naive"
        yield f"{feature} needs a true label on every row, so it cannot be used with the role proxy."


def _read_graded(binding: Binding) -> None:
    """There is no term "label", so that nothing can take the proxy, or a row with no grade, for the truth."""
    if fault := next(_proxy_faults(binding.check), None):
        raise PolicyError(fault)
    terms, model = binding.terms, binding.model
    terms["grade"] = binding.on_a_sample(binding.role("label"))
    if model.policy.positive is None:
        terms["proxy"] = binding.column("proxy", model.required_name("proxy"), "amount", FRACTION)
    else:
        terms["proxy"] = binding.role("proxy")
    if binding.call["class"] is not None:
        binding.other_class |= {name: apply(np.subtract, 1.0, terms[name]) for name in ("grade", "proxy")}


def _score(binding: Binding, domain: Domain) -> Term:
    if "top_score" in binding.model.columns:
        return apply(_positive_score, binding.role("top_score"), binding.role("prediction"))
    return binding.role("score", domain)


def _decision(binding: Binding) -> Term:
    model = binding.model
    has_scores = model.has("score") or model.has("top_score")
    if classifier.decides_by_prediction(binding, has_scores=has_scores, own_way="threshold"):
        return classifier.predicted(binding)
    threshold, domain = classifier.threshold_and_domain(binding)
    binding.decisions = f"{model.name('score') or 'score'} >= {threshold:.15g}"
    return classifier.at_least(_score(binding, domain), threshold)


def _read_other_class(binding: Binding, name: str, domain: Domain) -> None:
    model, term = binding.model, binding.terms[name]
    if name == "score":
        # A score that need only be in order is negated, since 1 − score would make tiny scores tie.
        binding.other_class[name] = apply(np.subtract, 1.0 if domain.high == 1 else 0.0, term)
    else:
        binding.other_class[name] = apply(np.logical_not, term)
    # Scores do not name the other class. The labels do, so that a misspelt name is noticed.
    positive = model.policy.positive
    is_named = (
        positive is None or binding.by_prediction or binding.call["class"] in (positive, f"not {positive}")
    )
    if not is_named and "proxy" in model.columns:
        binding.role("proxy")
    elif not is_named and model.has("label"):
        binding.terms["label"] = binding.role("label")


def _positive_score(top_score: Array, prediction: Array) -> Array:
    return np.where(prediction, top_score, 1 - top_score)


def _signed_score(score: Array, prediction: Array, side: bool) -> Array:
    """Its maximum is the highest score of the negative side, or minus the lowest of the positive side."""
    return np.where(prediction == side, -score if side else score, -np.inf)


def _likely_positive(guess: Guess, of_class: dict[str, str], score: str | None) -> tuple[str, str]:
    """The class, and why. `of_class` has the score columns that are named after a class."""
    if len(of_class) == 1:
        return next(iter(of_class)), "only this class has a score column"
    # Names come before scores, so that a model that ranks backwards does not get its classes swapped.
    if usual := [name for name in guess.classes if name.casefold() in names.POSITIVES]:
        return usual[0], names.BY_NAME
    if score in guess.outputs.numbers and not guess.is_joined and not of_class:
        ranked = guess.outputs.by_class(guess.truth[0], score)["class"]
        if len(ranked) == 2:
            return ranked[1], "its rows have the higher scores"
    return guess.classes[-1], "the rarer class"


def _is_confidence(guess: Guess, score: str | None) -> bool:
    prediction = guess.columns.get("prediction")
    if not prediction or score not in guess.outputs.numbers:
        return False
    sides = guess.outputs.by_class(prediction, score)
    is_high = guess.outputs.numbers[score].is_between(0.5, 1).all()
    return is_high and len(sides) == 2 and sides["max"][0] > sides["min"][1]
