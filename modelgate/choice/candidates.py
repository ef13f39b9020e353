"""Finds the candidates of a comparison: in columns, in stacked rows, or in a table each."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import combinations
from typing import NamedTuple

from modelgate.contract.validate import validate
from modelgate.errors import BadData, DataError, PolicyError, listed
from modelgate.metrics.definition import Call
from modelgate.policy.load import load_policy
from modelgate.policy.model import Baseline, Columns, Policy, SliceKey
from modelgate.policy.schema import Schema
from modelgate.policy.sql import columns_read, with_sources
from modelgate.readers.open import describe, same_source
from modelgate.readers.source import no_such_column
from modelgate.table.columns import DATA
from modelgate.table.given import Given
from modelgate.table.inputs import Input
from modelgate.table.origins import Origins
from modelgate.table.patterns import names_matching, type_of
from modelgate.table.planner import make_plan, open_model
from modelgate.table.roles import Model

# A key of `columns` that is no role. A column that it lists cannot play the role that it is named after.
_UNUSED = "unused"


class Entry(NamedTuple):
    """A candidate, and the policy and tables that would gate it alone."""

    name: str
    policy: Policy
    given: Given


def in_columns(policy: Policy, given: Given, wanted: Sequence[str], call: Call) -> list[Entry]:
    """Where a model has a column for each class, a pattern is one candidate. Elsewhere it is several."""
    task = policy.task
    model, _, _ = open_model(replace(policy, columns=Columns(policy.columns | {_UNUSED: wanted})), given)
    model = replace(model, policy=policy, columns=policy.columns)
    role = _role(policy, call)
    by_class = role is not None and task.roles[role].shape == "classes"
    names = wanted if by_class else [name for pattern in wanted for name in _matching(model, pattern)]
    _refuse_own_output(model)
    return [
        Entry(name, _with_output(model, given, role or _deciding_role(model, name), name), given)
        for name in dict.fromkeys(names)
    ]


def _refuse_own_output(model: Model) -> None:
    """To `check`, such a column is the model's output. Here it would be one model's, for every candidate."""
    policy, outputs = model.policy, model.policy.task.outputs
    named = {check.rule.text: check.named_columns() for check in policy.checks}
    named["`where`"] = columns_read(policy.where) if policy.where else []
    named["The weight"] = policy.columns.names("weight")
    own = {name for name in model.names(outputs) if name in model.available}
    for reader, columns in named.items():
        if shared := own & with_sources(columns, policy.derive):
            raise PolicyError(
                f'{reader} reads the column "{min(shared)}", so every candidate would be judged by one '
                "model's output. Give each its own file, or stack their rows and use --candidates-in."
            )


def _matching(model: Model, pattern: str) -> list[str]:
    if pattern in model.available:
        return [pattern]
    task = model.policy.task
    taken = ["id", *model.names(role for role in task.roles if role not in task.outputs)]
    if names := [name for name in names_matching(pattern, model.available) if name not in taken]:
        return names
    raise BadData(no_such_column(pattern, model.available, model.source.name))


def _role(policy: Policy, call: Call) -> str | None:
    """The role that a candidate's column plays. None if it may hold either scores or decisions."""
    task, calls = policy.task, [call, *(check.rule.call for check in policy.checks)]
    read = {name for each in calls for name in task.outputs_read(each)}
    if not task.outputs_read(call):
        raise PolicyError(f"{call} reads no output of a model, so it cannot tell columns apart.")
    if "decision" in task.from_outputs:
        is_cut = policy.threshold is not None or any(each["threshold"] is not None for each in calls)
        if "score" in read or is_cut or "prediction" not in task.outputs:
            return "score" if "score" in task.outputs else "scores"
        return None if "score" in task.outputs else "prediction"
    # What a task makes from its outputs, such as a quantile, it can make from the first alone.
    roles = {name if name in task.outputs else next(iter(task.outputs)) for name in read}
    if len(roles) > 1:
        raise PolicyError(
            f"A candidate would need a column for each of {listed(sorted(roles))}. "
            "Give each its own file, or stack their rows and use --candidates-in."
        )
    return roles.pop()


def _deciding_role(model: Model, name: str) -> str:
    """Numbers are scores. Decisions of 0 and 1 are their own scores, unless classes are other numbers."""
    policy = model.policy
    column = Origins(policy, model.source).wholly_from(DATA, Input(name, "any"))
    may_be_classes = re.fullmatch(r"(?i)false|-?(?!1(\.0*)?$)[\d.]+", policy.positive or "")
    return "score" if column and type_of(column, policy) == "number" and not may_be_classes else "prediction"


def _with_output(model: Model, given: Given, role: str, name: str) -> Policy:
    """The policy for a model whose only output is this column."""
    policy = model.policy
    outputs, baseline = policy.task.outputs, policy.baseline or Baseline()
    columns = {key: mapped for key, mapped in policy.columns.items() if key not in outputs}
    columns |= {role: name, _UNUSED: tuple(other for other in outputs if other != role)}
    if (given.baseline is not None or baseline.where) and not baseline.columns:
        # A baseline with rows of its own keeps the column that the policy gave it.
        own = Columns({role: policy.columns.get(role, role)})
        policy = replace(policy, baseline=replace(baseline, columns=own))
    schemas = policy.schemas
    if name in model.available and (usual := model.name(role)) not in (None, name):
        applied = (_applied_to(name, schema, str(usual)) for schema in policy.schemas)
        schemas += tuple(schema for schema in applied if schema.columns)
    return replace(policy, columns=Columns(columns), schemas=schemas)


def _applied_to(name: str, schema: Schema, usual: str) -> Schema:
    """What the schema asks of the model's usual column, asked of a candidate's."""
    columns = (replace(each, name=name, regex=False) for each in schema.columns if each.matching([usual]))
    return Schema(tuple(columns), coerce=schema.coerce, path=schema.path, for_pandas=schema.for_pandas)


def in_rows(policy: Policy, given: Given, column: str, now: datetime) -> list[Entry]:
    """One for each value of the column."""
    (counting,) = load_policy(["rows >= 1"]).checks
    counting = replace(counting, by=(SliceKey(column),))
    # Only the names are read here. Roles and schemas are for one candidate's rows, and are checked there.
    whole = Policy((counting,), columns=Columns({_UNUSED: ("id",)}), read=policy.read, derive=policy.derive)
    if given.labels is None:
        whole = replace(whole, where=policy.where, max_missing=policy.max_missing)
    plan = make_plan(whole, [counting], replace(given, labels=None), now)
    slices = validate(plan).checks[counting].slices
    assert slices is not None
    if slices[column].has_nulls():
        raise BadData(DataError("must name a candidate on every row", column))
    if "id" not in policy.columns and not policy.task.query_and_item:
        if "id" not in plan.model.data.columns:
            raise PolicyError("Stacked candidates are matched row by row. Name the column to match on: --id.")
        policy = replace(policy, columns=Columns(policy.columns | {"id": ("id",)}))
    return [Entry(name, replace(policy, where=_only(policy, column, name)), given) for name in slices[column]]


def _only(policy: Policy, column: str, value: str) -> str:
    name, text = column.replace('"', '""'), value.replace("'", "''")
    # As a name, 2.0 is 2, but SQL sees a cell as it is spelled.
    is_whole = re.fullmatch(r"-?\d+", text)
    own = f'"{name}" ' + (f"in ('{text}', '{text}.0', '{text}.00')" if is_whole else f"= '{text}'")
    return f"({policy.where}) and {own}" if policy.where else own


def in_tables(policy: Policy, given: Given, tables: Mapping[str, object]) -> list[Entry]:
    for one, other in combinations(tables.values(), 2):
        if same_source(one, other):
            raise PolicyError(f"{describe(one)} is given twice. Give each candidate once.")
    return [Entry(name, policy, replace(given, data=table)) for name, table in tables.items()]
