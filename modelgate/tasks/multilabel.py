"""Many labels, of which each row may have any number."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from modelgate.engine.terms import Term
from modelgate.errors import BadData, DataError, PolicyError, listed
from modelgate.metrics.definition import Argument, Domain, Metric
from modelgate.tasks import classifier
from modelgate.tasks import column_names as names
from modelgate.tasks.base import Role, needs_role

if TYPE_CHECKING:
    from modelgate.init.guess import Guess
    from modelgate.policy.model import Check, Policy
    from modelgate.table.binding import Binding

_LABELS = "One 0/1 column a class, for multilabel; written as scores is."
# `init` tests no more labels than this, since each may take a pass over the table of truths.
_TESTED_LABELS = 20


class Multilabel(classifier.Classifier):
    name = "multilabel"
    truths = {"labels": Role(_LABELS, "flag", shape="classes", by_name=False)}
    # A model's 0/1 decisions may stand in for its scores, so true and false are accepted.
    outputs = {"scores": replace(classifier.SCORES, type="amount")}
    starting_metrics = ("f1(average=micro)", "f1(average=macro)", "auc(average=macro)", "hamming_loss")
    settings = ("threshold",)
    charts = ("labels",)

    def arguments(self, metric: Metric) -> tuple[Argument, ...]:
        averages = [average for average in metric.averages or () if average != "ovo"]
        return (*metric.arguments, *classifier.class_arguments(metric, averages))

    def faults(self, policy: Policy, check: Check) -> Iterator[str]:
        call = check.rule.call
        for role, is_read in (("labels", self.truths_read(call)), ("scores", self.outputs_read(call))):
            if is_read and role not in policy.columns:
                yield needs_role(call.metric.name, role)
        yield from super().faults(policy, check)

    def read(self, binding: Binding, name: str, domain: Domain) -> None:
        terms: Mapping[str, Term]
        if name == "label":
            terms = binding.class_columns("labels")
        elif name == "score":
            terms = binding.class_scores(domain)
        elif name == "decision":
            threshold, domain = classifier.threshold_and_domain(binding)
            binding.decisions = f"scores >= {threshold:.15g}"
            scores = binding.class_scores(domain)
            terms = {label: classifier.at_least(score, threshold) for label, score in scores.items()}
        else:
            super().read(binding, name, domain)
            return
        if binding.classes and binding.classes.keys() != terms.keys():
            problem = f"the labels are for {listed(binding.classes)}, but the scores are for {listed(terms)}"
            hint = "Map the same classes in columns.labels and columns.scores."
            raise BadData(DataError(problem, hint=hint))
        binding.add_classes(name, terms)

    def recognise(self, guess: Guess) -> str | None:
        has_one_truth = not all(map(names.label_of, names.named(guess.truths.columns, names.TRUTHS)))
        if guess.given or guess.positive is not None or has_one_truth:
            return None
        count = len(_labels_and_scores(guess)[1])
        return f"{count:,} labels have a score each" if count > 1 else None

    def guess_columns(self, guess: Guess) -> None:
        labels, scores = _labels_and_scores(guess)
        if len(scores) < 2:
            raise guess.lacks("a label beside its score", "them names such as is_cat and p_cat")
        guess.map("labels", labels, "each holds 0 or 1")
        guess.map("scores", scores, "each is named after a label")
        # A rare label may rank backwards by chance, so the labels are judged together.
        tested = list(labels)[:_TESTED_LABELS]
        skill = sum(guess.label_skill(labels[name], scores[name]) for name in tested)
        if skill < -1e-9 and guess.reasons["task"] != names.GIVEN:
            raise PolicyError(
                f"{guess.outputs.source.name}: these predict their labels worse than chance, so they are "
                f"probably not the scores: {listed(scores.values())}. If they are, give --task multilabel."
            )


def _labels_and_scores(guess: Guess) -> tuple[dict[str, str], dict[str, str]]:
    """The 0/1 column and the score column of each label that has both."""
    truths = guess.truths
    flags = {names.label_of(name): name for name in truths.columns if truths.mostly_holds(name, names.FLAGS)}
    scores = names.class_columns(filter(guess.outputs.is_probability, guess.free_numbers()), flags)
    return {label: flags[label] for label in sorted(scores)}, dict(sorted(scores.items()))
