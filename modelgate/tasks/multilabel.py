"""Many labels, of which each row may have any number."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from modelgate.engine.terms import Term
from modelgate.errors import BadData, DataError, listed
from modelgate.metrics.definition import Argument, Domain, Metric
from modelgate.tasks import classifier
from modelgate.tasks.base import Role, needs_role

if TYPE_CHECKING:
    from modelgate.policy.model import Check, Policy
    from modelgate.table.binding import Binding

_LABELS = "One 0/1 column a class, for multilabel; written as scores is."


class Multilabel(classifier.Classifier):
    name = "multilabel"
    truths = {"labels": Role(_LABELS, "flag", shape="classes", by_name=False)}
    # A model's 0/1 decisions may stand in for its scores, so true and false are accepted.
    outputs = {"scores": replace(classifier.SCORES, type="amount")}
    starting_metrics = ("f1(average=micro)", "f1(average=macro)", "auc(average=macro)", "hamming_loss")
    settings = ("threshold",)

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
