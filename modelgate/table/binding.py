"""From the roles that a metric reads to the columns and terms of one model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from modelgate.engine.terms import Array, Column, Term, apply
from modelgate.errors import BadData, DataError, PolicyError, listed
from modelgate.metrics.definition import FINITE, FRACTION, Call, Domain
from modelgate.table.inputs import Input, Kind
from modelgate.table.roles import Model

TRUTH_ROLES = ("label", "target")
DEFAULT_THRESHOLD = 0.5
NEEDS_THRESHOLD = replace(
    FRACTION,
    hint="Decisions on scores that are not probabilities need a `threshold`, in the policy or the rule.",
)


@dataclass
class Bound:
    """What one metric reads from one model."""

    terms: dict[str, Term] = field(default_factory=dict)
    classes: dict[str, dict[str, Term]] = field(default_factory=dict)
    domains: list[tuple[Input, Domain]] = field(default_factory=list)
    truths: list[Input] = field(default_factory=list)
    # Columns that must add up to 1 in each row, and columns that must not fall from one to the next.
    shares: tuple[Input, ...] = ()
    rising: tuple[Input, ...] = ()
    # The classes that have a score column.
    scored: list[str] = field(default_factory=list)
    # Where decisions come from, in words.
    decisions: str | None = None


def bind(model: Model, call: Call, *, with_label: bool = False) -> Bound:
    binder = _Binder(model, call)
    for role, domain in call.reads.items():
        binder.read(role, domain)
    if with_label and "label" not in call.reads:
        binder.read("label", FINITE)
    if call.metric.name == "rows" and binder.task == "ranking" and model.has("score"):
        # The model's own rows are those with a score.
        binder.read("score", FINITE)
    return binder.bound


class _Binder:
    def __init__(self, model: Model, call: Call) -> None:
        self.model, self.call, self.bound = model, call, Bound()
        self.task = model.policy.task
        named = self.task == "multiclass" or model.policy.positive is not None
        self.label_kind: Kind = "amount" if self.task == "ranking" else "class" if named else "flag"

    def column(self, name: str, kind: Kind, domain: Domain = FINITE, *, output: bool = True) -> Column:
        read = Input(name, kind, self.model.side if output else "")
        self.bound.domains.append((read, domain))
        return Column(read.key)

    def role(self, role: str, kind: Kind, domain: Domain = FINITE, *, output: bool = True) -> Column:
        return self.column(self.model.required_name(role), kind, domain, output=output)

    def per_class(self, role: str, terms: Mapping[str, Term]) -> None:
        if self.task == "multilabel" and self.bound.classes and self.bound.classes.keys() != terms.keys():
            problem = (
                f"the labels are for {listed(self.bound.classes)}, but the scores are for {listed(terms)}"
            )
            raise BadData(
                DataError(problem, hint="Map the same classes in columns.labels and columns.scores.")
            )
        for name, term in terms.items():
            self.bound.classes.setdefault(name, {})[role] = term

    def read(self, role: str, domain: Domain) -> None:
        terms = self.bound.terms
        if role in TRUTH_ROLES:
            self.truth(role, domain)
        elif role == "score":
            self.score(domain)
        elif role == "decision":
            self.decision()
        elif role in ("prediction", "lower", "upper", "quantile"):
            terms[role] = self.forecast(role, domain)
        elif role in ("query", "item", "series", "time"):
            self.grouping(role)
        elif role != "reference":
            self.named_column(role, domain)

    def truth(self, role: str, domain: Domain) -> None:
        before = len(self.bound.domains)
        if self.task == "multilabel":
            columns = self.model.class_columns("labels")
            self.per_class(role, {c: self.column(name, "flag", output=False) for c, name in columns.items()})
        else:
            kind = "number" if role == "target" else self.label_kind
            self.bound.terms[role] = self.role(role, kind, domain, output=False)
        self.bound.truths = [read for read, _ in self.bound.domains[before:]]

    def scores(self, domain: Domain) -> dict[str, Column]:
        columns = self.model.class_columns("scores")
        self.bound.scored = list(columns)
        if self.task == "multiclass" and domain.high == 1:
            self.bound.shares = tuple(Input(name, "number", self.model.side) for name in columns.values())
        # A multilabel model's decisions may stand in for its scores.
        kind: Kind = "amount" if self.task == "multilabel" else "number"
        return {c: self.column(name, kind, domain) for c, name in columns.items()}

    def score(self, domain: Domain) -> None:
        terms = self.bound.terms
        if self.task not in ("multiclass", "multilabel"):
            terms["score"] = self.binary_score(domain)
            return
        top_label = self.call.metric.top_label and self.call["average"] is None and self.call["class"] is None
        if top_label and not self.model.columns.scores:
            terms["top_score"] = self.role("top_score", "number", FRACTION)
            terms["decision"] = self.role("prediction", "class")
            return
        scores = self.scores(domain)
        self.per_class("score", scores)
        if top_label:
            terms["top_score"] = apply(_highest, *scores.values())
            terms["decision"] = apply(_winner, *scores.values())

    def binary_score(self, domain: Domain, *, as_stored: bool = False) -> Term:
        if not self.model.columns.top_score:
            return replace(self.role("score", "number", domain), as_stored=as_stored)
        return apply(
            _of_positive, self.role("top_score", "number", FRACTION), self.role("prediction", self.label_kind)
        )

    def decision(self) -> None:
        model, bound = self.model, self.bound
        threshold = model.threshold if self.call["threshold"] is None else self.call["threshold"]
        domain, cut = (NEEDS_THRESHOLD, DEFAULT_THRESHOLD) if threshold is None else (FINITE, threshold)
        has_scores = model.columns.scores if self.task == "multiclass" else model.has("score")
        if self.task == "multilabel":
            scores = self.scores(domain).items()
            self.per_class(
                "decision", {c: apply(np.greater_equal, replace(s, as_stored=True), cut) for c, s in scores}
            )
            bound.decisions = f"scores >= {cut:.15g}"
        elif threshold is None and (model.has("prediction") or not has_scores):
            bound.terms["decision"] = self.role("prediction", self.label_kind)
            bound.decisions = f'column "{model.name("prediction")}"'
        elif self.task == "multiclass":
            bound.terms["decision"] = apply(_winner, *self.scores(FINITE).values())
            bound.decisions = "the highest score"
        else:
            # NumPy compares a plain float in the array's own precision, so a Float32 0.7 meets 0.7.
            bound.terms["decision"] = apply(np.greater_equal, self.binary_score(domain, as_stored=True), cut)
            bound.decisions = f"{model.name('score') or 'score'} >= {cut:.15g}"

    def forecast(self, role: str, domain: Domain) -> Term:
        columns = self.model.columns
        if role == "prediction":
            return self.role("prediction", "number", domain)
        if role == "quantile" and self.call["q"] not in columns.quantiles:
            # A baseline's point forecast, taken for an outer quantile, would lose to any real one.
            if columns.quantiles or (self.model.policy.columns.quantiles and self.call["q"] != 0.5):
                raise self.model.unmapped("quantiles")
            return self.role("prediction", "number", domain)
        if role == "quantile":
            names = [name for _, name in sorted(columns.quantiles.items())]
            own = columns.quantiles[self.call["q"]]
        else:
            names = [self.model.required_name(end) for end in ("lower", "upper")]
            own = self.model.required_name(role)
        self.bound.rising = tuple(Input(name, "number", self.model.side) for name in names)
        return {name: self.column(name, "number") for name in names}[own]

    def grouping(self, role: str) -> None:
        """Queries and series are numbered later, once the table has been surveyed."""
        terms = self.bound.terms
        if role == "time":
            kind: Kind = "order" if "series" in self.call.reads else "time"
            terms[kind] = self.role("time", kind, output=False)
        elif role == "item":
            terms[role] = replace(self.role(role, "id", output=False), as_stored=True)

    def named_column(self, role: str, domain: Domain) -> None:
        if role.startswith("drifting"):
            self.bound.terms["column"] = self.column(self.model.resolve(self.call["column"]), "any")
            return
        kinds = {argument.name: argument.kind for argument in self.call.metric.arguments}
        name = self.call[role] if role in kinds else role.removeprefix("column:")
        # A column is the model's own result only if no role is; otherwise it describes the row.
        output = not self.call.reads.keys() & {"score", "decision", "prediction", "lower", "upper"}
        if output and self.model.mapped_only:
            raise PolicyError(
                f"{self.call} has no baseline in the same rows. Give a baseline file, or its `where`."
            )
        # A user's metric may read anything of a model, such as its latency: a baseline's own comes first.
        output = output or (role not in kinds and self.model.holds(name))
        kind: Kind = "condition" if kinds.get(role) == "sql" else "amount"
        self.bound.terms[role] = self.column(self.model.resolve(name), kind, domain, output=output)


def _of_positive(top_score: Array, decision: Array) -> Array:
    return np.where(decision, top_score, 1 - top_score)


def _highest(*scores: Array) -> Any:
    return np.maximum.reduce(scores)


def _winner(*scores: Array) -> Array:
    """A tie goes to the first class."""
    best, winner = scores[0], np.zeros(len(scores[0]), dtype=np.int32)
    for number, score in enumerate(scores[1:], start=1):
        np.maximum(winner, (score > best) * np.int32(number), out=winner)
        best = np.maximum(best, score)
    return winner
