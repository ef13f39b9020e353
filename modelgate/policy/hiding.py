"""Refuses a child policy whose `where`, weight or `derive` could hide a failure from inherited checks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from modelgate.policy import sql
from modelgate.policy.inherit import Inherited, KeyPath
from modelgate.policy.model import Check, Policy, is_among
from modelgate.policy.schema import Schema
from modelgate.policy.values import quoted


def hiding_faults(policy: Policy, inherited: Mapping[KeyPath, Inherited]) -> Iterator[tuple[KeyPath, str]]:
    """Each fault, with the key that it should be reported at."""
    for key, above in inherited.items():
        checks = policy.checks[: above.checks]
        match key:
            case ["where"] if checks and (column := _judged_in_where(policy, checks)):
                problem = f"where picks rows by {quoted(column)}, which could hide failures"
                yield key, f"{problem} from the inherited checks. Put it on your own checks."
            case ["where"] if column := _in_schemas(_read_by_where(policy), above.schemas, policy):
                problem = f"where picks rows by {quoted(column)}, which could hide breaches"
                yield key, f"{problem} of the inherited schema. Put it on your own checks."
            case ["columns", "weight"] if checks and (column := _output_in_weight(policy)):
                problem = f"The weight depends on {quoted(column)}, which could hide failures"
                yield key, f"{problem} from the inherited checks. Give your own checks a weight."
            case ["derive", name] if _in_schemas([name], above.schemas, policy):
                problem = f"{quoted(name)} is covered by an inherited schema, so it cannot be derived here."
                yield key, f"{problem} Derive it in the policy that has the schema, or choose another name."
            case ["derive", name] if _is_named(name, policy, _named_columns(checks, above.filters)):
                problem = (
                    f"{quoted(name)} is named by an inherited where or check, so it cannot be derived here."
                )
                yield key, f"{problem} Derive it in the policy that names it, or choose another name."


def _is_named(derived: str, policy: Policy, named: Sequence[str]) -> bool:
    """Whether a derived column is among the `named` ones.

    A lone * means only the stored columns. It covers a derived column that reads its own name, since that
    replaces a stored one.
    """
    patterns = [name for name in named if "*" in name]
    replaces = derived in sql.columns_read(policy.derive[derived])
    return derived in named or is_among(derived, [each for each in patterns if replaces or each != "*"])


def _named_columns(checks: Sequence[Check], filters: Sequence[str]) -> list[str]:
    named = [column for check in checks for column in check.named_columns()]
    return named + [column for text in filters for column in sql.columns_read(text)]


def _judged_in_where(policy: Policy, checks: Sequence[Check]) -> str | None:
    """A column by which `where` could pick rows according to how the model did."""
    judged = list(_judged_columns(policy, checks))
    judged += sql.with_sources([name for name in policy.derive if is_among(name, judged)], policy.derive)
    return next((column for column in _read_by_where(policy) if is_among(column, judged)), None)


def _output_in_weight(policy: Policy) -> str | None:
    outputs = [name for role in policy.task.outputs for name in policy.columns.names(role) or [role]]
    read = sorted(sql.with_sources(policy.columns.names("weight"), policy.derive))
    return next((column for column in read if is_among(column, outputs)), None)


def _read_by_where(policy: Policy) -> list[str]:
    return sorted(sql.with_sources(sql.columns_read(policy.where or ""), policy.derive))


def _in_schemas(columns: Sequence[str], schemas: Sequence[Schema], policy: Policy) -> str | None:
    """The first of these columns that a schema covers, itself or through a column that is derived from it."""
    for schema in schemas:
        named = [*sql.with_sources([*schema.names, *filter(schema.covers, policy.derive)], policy.derive)]
        if found := next((each for each in columns if schema.covers(each) or is_among(each, named)), None):
            return found
    return None


def _judged_columns(policy: Policy, checks: Sequence[Check]) -> Iterator[str]:
    """The truth, both models' outputs, and the columns that these checks measure by name."""
    for role in (*policy.task.truths, *policy.task.outputs):
        yield from policy.columns.names(role) or [role]
        yield from policy.baseline.columns.names(role) if policy.baseline else ()
    for check in checks:
        yield from check.measured_columns()
