"""The data contract of a policy, as a pandera schema for a user's own frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context

from modelgate.api.arguments import in_utc
from modelgate.engine.reducer import Engine
from modelgate.errors import BadData, DataError
from modelgate.gate.top_score import refuse_top_score, suspect_score
from modelgate.metrics.definition import FINITE, Domain
from modelgate.policy.load import PolicySource, load_policy
from modelgate.policy.model import Check, Policy
from modelgate.readers.names import Names
from modelgate.report.wording import error_lines
from modelgate.table.contract import value_clauses
from modelgate.table.convert import convert
from modelgate.table.demand import Demand
from modelgate.table.inputs import Input, Scope
from modelgate.table.load import load
from modelgate.table.roles import Model
from modelgate.table.tables import Given, open_tables


def schema(policy: PolicySource) -> pa.DataFrameSchema:
    """The contract as a pandera schema: `validate` accepts the Polars frames that the gate accepts."""
    loaded = load_policy(policy)
    contract = _Contract(_columns(loaded), name=loaded.name or loaded.path)
    contract.policy = loaded
    return contract


class _Contract(pa.DataFrameSchema):
    """Its columns hold what is true of any table. The rest depends on the table, so the gate is asked."""

    policy: Policy

    @classmethod
    def get_backend(cls, check_obj: Any = None, check_type: type | None = None) -> Any:
        return pa.DataFrameSchema.get_backend(check_obj, check_type)

    def validate(self, check_obj: Any, *arguments: Any, **options: Any) -> Any:
        """Unlike plain pandera, it reads a LazyFrame's values, and no environment variable turns it off."""
        frame = check_obj.lazy().collect()
        # The gate finds a column whatever its letter case and spacing.
        places = Names(list(self.columns)).positions(frame.columns)
        renamed = {frame.columns[places[name][0]]: name for name in self.columns if name in places}
        with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
            valid = super().validate(frame.rename(renamed), *arguments, **options)
            refusals = [_failing_check(error) for error in _data_errors(self.policy, frame)]
            pa.DataFrameSchema(checks=refusals, name=self.name).validate(frame, *arguments, **options)
        valid = valid.rename({name: own for own, name in renamed.items()})
        return valid.lazy() if isinstance(check_obj, pl.LazyFrame) else valid


def _own_checks(policy: Policy) -> list[Check]:
    """A baseline that the policy does not map is another table, with no say in this one."""
    if policy.baseline:
        return list(policy.checks)
    return [replace(check, rule=replace(check.rule, reference=None)) for check in policy.checks]


def _data_errors(policy: Policy, frame: pl.DataFrame) -> Sequence[DataError]:
    given = Given(frame, drift_from=frame)
    try:
        dataset = load(open_tables(policy, _own_checks(policy), given), in_utc(None))
        if suspect := Engine().run(suspect_score(dataset)):
            refuse_top_score(dataset, suspect, given)
    except BadData as bad:
        return bad.errors
    return ()


def _failing_check(error: DataError) -> pa.Check:
    text = ". ".join(error_lines(replace(error, source=None)))
    return pa.Check(lambda _: False, name="contract", error=text)


def _columns(policy: Policy) -> dict[str, pa.Column]:
    # Decisions come from whichever of these the table has, so only what both tables need is sure.
    demand, other = (_demand(policy, present) for present in (["score"], ["score", "prediction"]))
    reads_every_row = not policy.where and not policy.max_missing
    checks: dict[str, list[pa.Check]] = defaultdict(list)
    never_null = set()
    for read in demand.inputs:
        if read not in other.inputs or read.kind == "condition" or read.name in policy.derive:
            continue
        domains = [d for d, scopes in demand.required.get(read, {}).items() if Scope() in scopes]
        domains = [d for d in domains if reads_every_row and Scope() in other.required[read].get(d, ())]
        checks[read.name] += _value_checks(read, [FINITE, *domains] if domains else [], policy)
        never_null |= {read.name} if domains else set()
    unique = {reads[0].name for reads in demand.unique if len(reads) == 1} & never_null
    return {
        name: pa.Column(checks=own, nullable=name not in never_null, unique=name in unique)
        for name, own in checks.items()
    }


def _demand(policy: Policy, present: list[str]) -> Demand:
    demand, model = Demand(policy), Model(policy, policy.columns, policy.threshold, present, present)
    for check in policy.checks:
        # A pattern such as "p_*" matches nothing until there is a table.
        with suppress(BadData):
            demand.add(check, model, None)
    return demand


def _value_checks(read: Input, domains: list[Domain], policy: Policy) -> list[pa.Check]:
    clauses = {problem: holds for domain in domains for holds, problem, _ in value_clauses(read, domain)}
    return [
        pa.Check(partial(_holds, read, holds, policy.read.time_format), name=problem, error=problem)
        for problem, holds in clauses.items()
    ]


def _holds(read: Input, holds: pl.Expr, time_format: str | None, data: pa.PolarsData) -> pl.LazyFrame:
    values = convert(data.lazyframe.select(read.name).collect().to_series(), read, time_format)
    return values.to_frame(read.key).lazy().select(holds.fill_null(False))
