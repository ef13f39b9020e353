"""`modelgate.schema`: the contract of a policy as a pandera schema, for a user's own frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pandera.polars as pa
import polars as pl

from modelgate.contract.clauses import clauses
from modelgate.contract.schema import pandera_checks, switched_on
from modelgate.contract.schema_columns import compared_values, polars_type
from modelgate.contract.validate import validate
from modelgate.errors import BadData, DataError
from modelgate.metrics.definition import FINITE
from modelgate.policy.load import PolicySource, load_policy
from modelgate.policy.model import Check, Policy
from modelgate.policy.schema import SchemaCheck, SchemaColumn
from modelgate.report.wording import error_lines
from modelgate.table.given import Given, expected_names
from modelgate.table.inputs import Input
from modelgate.table.masks import Masks
from modelgate.table.plan import TablePlan
from modelgate.table.planner import make_plan


def schema(policy: PolicySource) -> pa.DataFrameSchema:
    """The contract as a pandera schema: `validate` accepts the Polars frames that the gate accepts."""
    loaded = load_policy(policy)
    contract = _Contract(_joined_columns(loaded), name=loaded.name or loaded.path)
    contract.policy = loaded
    return contract


class _Contract(pa.DataFrameSchema):
    """The gate applies these columns' checks after it has derived, converted and filtered the rows."""

    policy: Policy

    @classmethod
    def get_backend(cls, check_obj: Any = None, check_type: type | None = None) -> Any:
        return pa.DataFrameSchema.get_backend(check_obj, check_type)

    def validate(self, check_obj: Any, *arguments: Any, **options: Any) -> Any:
        """Unlike plain pandera, it reads a LazyFrame's values, and no environment variable turns it off."""
        frame, own = check_obj.lazy().collect(), _joined_columns(self.policy)
        refusals = [_failing_check(error) for error in _data_errors(self.policy, frame)]
        # The gate does not know of columns that the user has added or changed, so pandera checks those.
        added = {
            name: column for name, column in self.columns.items() if name not in own or column != own[name]
        }
        with switched_on():
            rest = pa.DataFrameSchema(added, [*refusals, *self.checks], unique=self.unique, name=self.name)
            valid = rest.validate(frame, *arguments, **options)
        return valid.lazy() if isinstance(check_obj, pl.LazyFrame) else valid


def _own_checks(policy: Policy) -> list[Check]:
    """The checks, as far as they read this table. A baseline that is not mapped is another table."""
    if policy.baseline:
        return list(policy.checks)
    return [replace(check, rule=replace(check.rule, reference=None)) for check in policy.checks]


def _data_errors(policy: Policy, frame: pl.DataFrame) -> Sequence[DataError]:
    try:
        validate(make_plan(policy, _own_checks(policy), Given(frame), datetime.now(UTC)))
    except BadData as bad:
        return bad.errors
    return ()


def _failing_check(error: DataError) -> pa.Check:
    text = ". ".join(error_lines(replace(error, source=None)))
    return pa.Check(lambda _: False, name="contract", error=text)


def _plans(policy: Policy, absent: str | None) -> Iterator[TablePlan]:
    """A plan for each check, on an empty table with all the policy's columns except the `absent` one."""
    names = [name for name in expected_names(policy) if name != absent and "*" not in name]
    header = Given(pl.DataFrame(schema=dict.fromkeys(names, pl.Float64)))
    for check in _own_checks(policy):
        # A pattern such as "p_*" matches nothing until there is a table.
        with suppress(BadData):
            yield make_plan(policy, [check], header, datetime.now(UTC))


def _joined_columns(policy: Policy) -> dict[str, pa.Column]:
    """The gate's own columns, and those of the policy's schemas. Where two meet, both must hold."""
    columns = _columns(replace(policy, schemas=()))
    for own in (column for schema in policy.schemas for column in schema.columns):
        other = columns.get(own.name, pa.Column(nullable=True, required=False))
        columns[own.name] = pa.Column(
            polars_type(own) or other.dtype,
            [*other.checks, *(_as_check(check, own) for check in own.checks if not check.custom)],
            nullable=own.nullable and other.nullable,
            unique=own.unique or other.unique,
            required=own.required or other.required,
            regex=own.regex,
            name=own.name,
        )
    return columns


def _as_check(check: SchemaCheck, column: SchemaColumn) -> pa.Check:
    arguments = compared_values(check, check.family(column.family))
    options = {"ignore_na": check.ignore_na, "raise_warning": check.raise_warning}
    made: pa.Check = getattr(pa.Check, check.name)(**arguments, **options)
    return made


def _columns(policy: Policy) -> dict[str, pa.Column]:
    """The columns that checks read, each with the clauses that hold on all rows that `where` keeps."""
    checks: dict[str, dict[Any, list[pa.Check]]] = defaultdict(dict)
    present, unique = set(), set()
    # Decisions come from the score, unless the table turns out to have predictions.
    for plan in _plans(policy, absent="prediction"):
        masks = Masks(plan)
        (reading,) = plan.readings.values()
        for read in (*plan.ids, *plan.keys, *reading.inputs):
            if read.type != "condition":
                checks.setdefault(read.name, {})
        for clause in clauses(plan, masks):
            values, is_on_all_rows = clause.values, masks.kept in clause.askers.values()
            if isinstance(values, Input) and values.type in ("flag", "number", "amount") and is_on_all_rows:
                error = clause.offences[-1].error.problem
                checks[values.name][clause.allowed] = pandera_checks(clause.allowed, error=error)
        present |= {
            gap.name for gap, rows in masks.gaps.items() if isinstance(gap, Input) and masks.kept in rows
        }
        unique |= {read.name for read in plan.ids} if len(plan.ids) == 1 else set()
    always = {read.name for plan in _plans(policy, None) for read in plan.model.columns}
    return {
        name: pa.Column(
            # A narrower range says all that "finite" does.
            checks=[
                check for allowed, each in own.items() if allowed != FINITE or len(own) == 1 for check in each
            ],
            nullable=name not in present or bool(policy.max_missing),
            unique=name in unique,
            required=name in always,
            name=name,
        )
        for name, own in checks.items()
    }
