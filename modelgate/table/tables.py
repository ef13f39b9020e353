"""Opens the tables of a run, and works out which model reads what from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from modelgate.errors import PolicyError
from modelgate.policy.model import Baseline, Check, Columns, Policy
from modelgate.policy.roles import OUTPUTS
from modelgate.policy.sql import columns_read
from modelgate.readers.options import ReadOptions
from modelgate.readers.source import Opener, Source, open_local
from modelgate.readers.table import Field
from modelgate.table.demand import Demand
from modelgate.table.inputs import BASELINE
from modelgate.table.required import require_columns
from modelgate.table.roles import Model, mapped_names
from modelgate.table.shaping import Shaping

_DEFAULTS = {"regression": ("target", "prediction"), "ranking": ("query", "item", "score", "label")}


@dataclass(frozen=True)
class Given:
    """The tables as the user gave them: paths, URLs, queries or frames."""

    data: object
    labels: object = None
    baseline: object = None
    drift_from: object = None
    opener: Opener = open_local


@contextmanager
def released(given: Given) -> Iterator[Given]:
    """The same tables. Each one that is opened is released at the end."""

    def opener(table: object, expected: Sequence[str], options: ReadOptions) -> Source:
        source = given.opener(table, expected, options)
        stack.callback(source.release)
        return source

    with ExitStack() as stack:
        yield replace(given, opener=opener)


@dataclass(frozen=True)
class Tables:
    model: Shaping
    # The baseline's table, if it has rows of its own.
    baseline: Shaping | None
    reference: Source | None
    demand: Demand

    @property
    def files(self) -> list[Path]:
        sources = (
            self.model.source,
            self.model.labels,
            self.baseline and self.baseline.source,
            self.reference,
        )
        return list(dict.fromkeys(file for source in sources if source for file in source.files))


def expected_names(policy: Policy) -> list[str]:
    """Every column that the policy might read, by which a text file's header is found."""
    names = mapped_names(policy.columns) + list(_DEFAULTS.get(policy.task, ("label", "score", "prediction")))
    names += policy.read.types
    sql = [policy.where, *policy.derive.values()]
    if policy.baseline:
        names += mapped_names(policy.baseline.columns)
        sql.append(policy.baseline.where)
    for check in policy.checks:
        call = check.rule.call
        given = [(a.kind, call[a.name]) for a in call.metric.arguments if isinstance(call[a.name], str)]
        names += [key.column for key in check.by] + [
            value for kind, value in given if kind in ("column", "amount")
        ]
        names += [role.removeprefix("column:") for role in call.reads if role.startswith("column:")]
        sql += [check.where, *(value for kind, value in given if kind == "sql")]
    return list(dict.fromkeys([*names, *(name for text in sql if text for name in columns_read(text))]))


def open_model(policy: Policy, given: Given) -> tuple[Shaping, Model]:
    expected = expected_names(policy)
    source = given.opener(given.data, expected, policy.read)
    labels = None if given.labels is None else given.opener(given.labels, expected, policy.read)
    shaping = Shaping(source, policy.derive, policy.where, labels, options=policy.read)
    model = Model(
        policy, policy.columns, policy.threshold, [*source.columns, *policy.derive], shaping.columns
    )
    outputs = mapped_names(Columns(**{role: getattr(policy.columns, role) for role in OUTPUTS}))
    outputs += filter(None, (model.name("score"), model.name("prediction")))
    typed = [Field(name, "auto") for name in policy.read.types if name not in shaping.columns]
    require_columns(source, typed)
    truths = [model.name("label"), model.name("target")]
    if policy.columns.labels:
        truths += model.class_columns("labels").values()
    shaping = replace(shaping, ids=policy.columns.id, truths=set(filter(None, truths)), outputs=set(outputs))
    if policy.task == "ranking":
        query, item = model.required_name("query"), model.required_name("item")
        shaping = replace(shaping, ids=(query, item), query=query)
    return shaping, model


def open_tables(policy: Policy, checks: Sequence[Check], given: Given) -> Tables:
    if given.labels is not None and not policy.columns.id and policy.task != "ranking":
        raise PolicyError("--labels needs the columns to match rows on. Map them: columns: {id: ...}.")
    shaping, model = open_model(policy, given)
    other, baseline = None, None
    if any(check.rule.reference == "baseline" for check in checks):
        other, baseline = _open_baseline(policy, given, shaping, model)
    demand = Demand(policy)
    for check in checks:
        demand.add(check, model, baseline)
    if other:
        # Row by row, the truth is the only sign that the files line up.
        has_copy = [t for t in demand.truths if t.name in other.columns or not shaping.ids]
        demand.copies = {truth: replace(truth, side=BASELINE) for truth in has_copy}
    reference = None
    if any("reference" in check.rule.call.reads for check in checks):
        reference = given.opener(given.drift_from, expected_names(policy), policy.read)
    return Tables(shaping, other, reference, demand)


def _open_baseline(
    policy: Policy, given: Given, shaping: Shaping, model: Model
) -> tuple[Shaping | None, Model]:
    own = policy.baseline or Baseline()
    mapped = {role: value for role in OUTPUTS if (value := getattr(own.columns, role))}
    in_same_rows = given.baseline is None and not own.where
    # The model's outputs must not stand in for those that the baseline lacks.
    cleared = {role: getattr(Columns(), role) for role in OUTPUTS} if mapped else {}
    threshold = own.threshold if own.threshold is not None or "prediction" in mapped else policy.threshold
    columns = replace(policy.columns, **(cleared | mapped))
    baseline = replace(model, columns=columns, threshold=threshold, mapped_only=bool(mapped) or in_same_rows)
    if in_same_rows:
        # With only a threshold of its own, the baseline is the same score, cut elsewhere.
        own_columns = columns if mapped else replace(columns, score=model.name("score"))
        return None, replace(baseline, columns=own_columns)
    if given.baseline is None:
        return replace(shaping, where=own.where), replace(baseline, side=BASELINE)
    source = given.opener(given.baseline, expected_names(policy), policy.read)
    other = Shaping(source, policy.derive, ids=shaping.ids, options=policy.read)
    where = own.where or (policy.where if policy.where and other.can_compute(policy.where) else None)
    return replace(other, where=where), replace(baseline, available=other.columns, side=BASELINE)
