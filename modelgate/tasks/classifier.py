"""What the binary, multiclass and multilabel tasks share: how a model's scores become decisions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from modelgate.engine.reducer import Plan
from modelgate.engine.terms import Column, Term, apply
from modelgate.engine.view import View
from modelgate.errors import BadData, DataError
from modelgate.metrics import naive
from modelgate.metrics.definition import FINITE, FRACTION, Argument, Call, Domain, Metric
from modelgate.tasks import column_names as names
from modelgate.tasks.base import Role, Task

if TYPE_CHECKING:
    from modelgate.init.guess import Guess
    from modelgate.policy.model import Check, Policy
    from modelgate.table.binding import Binding

DEFAULT_THRESHOLD = 0.5
NEEDS_THRESHOLD = replace(
    FRACTION,
    hint="Decisions on scores that are not probabilities need a `threshold`, in the policy or the rule.",
)

LABEL = "The column of true classes, or of relevance."
PREDICTION = "The column of predicted classes or values."
SCORE = Role("The column of scores: higher means more likely positive, or more relevant.")
TOP_SCORE = Role("The column of confidence in the predicted class.", domain=FRACTION, by_name=False)
SCORES = Role(
    'One score column a class: {class: column}, a list, or a pattern as "p_*".',
    shape="classes",
    by_name=False,
)


class Classifier(Task):
    from_truths = ("label",)
    from_outputs = ("score", "decision")

    def faults(self, policy: Policy, check: Check) -> Iterator[str]:
        yield from super().faults(policy, check)
        call = check.rule.call
        own = policy.baseline.columns if policy.baseline else {}
        if (
            (check.rule.reference == "baseline" or call.metric.compares)
            and "score" in call.reads
            and list(own) == ["prediction"]
        ):
            yield f"{call} needs the baseline's score, and only its prediction is mapped."

    def naive_models(self, view: View, call: Call) -> Plan[list[naive.Constants]]:
        return naive.constant_classifiers(view, call)

    def describe_naive(self, constants: naive.Constants, calls: Sequence[Call]) -> str:
        return "always predicts the base rates"


def class_arguments(metric: Metric, averages: Sequence[str]) -> tuple[Argument, ...]:
    """With many classes, a rule chooses one of them, or one of these averages over them."""
    if metric.averages is None:
        return ()
    average = [Argument("average", "choice", choices=tuple(averages))] if averages else []
    return (*average, Argument("class", "class"))


def stated_threshold(binding: Binding) -> float | None:
    """The rule's own, or else the model's."""
    return binding.model.threshold if binding.call["threshold"] is None else float(binding.call["threshold"])


def threshold_and_domain(binding: Binding) -> tuple[float, Domain]:
    """The default threshold makes sense only for probabilities."""
    stated = stated_threshold(binding)
    return (DEFAULT_THRESHOLD, NEEDS_THRESHOLD) if stated is None else (stated, FINITE)


def at_least(score: Term, threshold: float) -> Term:
    # NumPy compares a plain float in the array's own precision, so a Float32 0.7 meets 0.7.
    stored = replace(score, as_stored=True) if isinstance(score, Column) else score
    return apply(np.greater_equal, stored, threshold)


def decides_by_prediction(binding: Binding, *, has_scores: bool, own_way: str) -> bool:
    """Whether decisions are the prediction column.

    A baseline decides as the model does, unless `baseline:` maps its prediction or has the key `own_way`.
    """
    model, baseline = binding.model, binding.model.policy.baseline
    has_own_way = baseline and (
        baseline.threshold is not None or baseline.columns.keys() & {"prediction", own_way}
    )
    if binding.compared_with is None or has_own_way:
        return stated_threshold(binding) is None and (model.has("prediction") or not has_scores)
    by_prediction = binding.compared_with.by_prediction
    if model.has("prediction") if by_prediction else has_scores:
        return by_prediction
    lacks = "prediction" if by_prediction else "score"
    problem = (
        f"the model's decisions come from {binding.compared_with.decisions}, "
        f"and the baseline has no {lacks} to decide the same way"
    )
    hint = (
        f"Say how the baseline decides: baseline: {{{own_way}: ...}} or baseline: {{prediction: ...}}. "
        "Or give both models the same columns."
    )
    raise BadData(DataError(problem, hint=hint, source=model.source.name))


def predicted(binding: Binding) -> Term:
    """The decisions of a model that has a prediction column."""
    binding.decisions, binding.by_prediction = f'column "{binding.model.name("prediction")}"', True
    return binding.role("prediction")


def are_flags(classes: Sequence[str]) -> bool:
    return set(classes) <= set(names.FLAGS)


def likely_predictions(guess: Guess) -> list[str]:
    """For `init`: the columns that are named like predictions, and hold the truth's own classes."""
    classes = names.FLAGS if are_flags(guess.classes) else guess.classes
    candidates = [name for name in names.named(guess.free(), names.PREDICTIONS) if name != guess.truth[0]]
    # A tree's scores may be 0 or 1 on most rows, so a single fraction rules a column out.
    table = guess.outputs
    return [
        name for name in candidates if table.mostly_holds(name, classes) and not table.has_fractions(name)
    ]


def likely_scores(guess: Guess) -> list[str]:
    return names.named(guess.free_numbers(), (*names.SCORES, *names.PREDICTIONS))
