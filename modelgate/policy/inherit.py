"""`extends`: a child takes its parent's settings, and may tighten them but not loosen them."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from modelgate.errors import Location, Problem
from modelgate.policy import sql
from modelgate.policy.model import Check, Policy
from modelgate.policy.schema import Schema
from modelgate.policy.values import quoted

if TYPE_CHECKING:
    from modelgate.policy.layers import Layer

# A setting, such as ("threshold",) or ("columns", "label").
KeyPath = tuple[str, ...]

_MERGED_BY_KEY = ("columns", "baseline", "read", "derive")
# Whether a child's value is allowed, given the parent's. What is not here is the child's to choose.
_ALLOWED: dict[KeyPath, Callable[[Any, Any], bool]] = {
    ("task",): operator.eq,
    ("match",): operator.eq,
    ("positive",): operator.eq,
    ("classes",): operator.eq,
    ("threshold",): operator.eq,
    ("where",): operator.eq,
    ("derive",): operator.eq,
    ("baseline", "threshold"): operator.eq,
    ("baseline", "where"): operator.eq,
    ("allow_constant",): operator.le,
    ("max_missing",): operator.le,
    ("label_delay",): operator.le,
    # Fewer false alarms make every watch slower to fail.
    ("false_alarms",): operator.ge,
    ("confidence",): lambda child, parent: (child or 0) >= (parent or 0),
    ("inconclusive",): lambda child, parent: child in ("block", parent),
}


class Settings:
    """The top-level keys in force, and where each was set."""

    def __init__(self, locations: dict[KeyPath, Location]) -> None:
        self.values: dict[str, Any] = {}
        self.locations = locations
        # For each key, what there was above the first policy that set it.
        self.inherited: dict[KeyPath, Inherited] = {}

    def add(self, layer: Layer, checks_above: int, problems: list[Problem]) -> None:
        filters = filter(None, [self.values.get("where"), self.values.get("baseline", {}).get("where")])
        above = Inherited(checks_above, list(filters), self.values.get("schemas", ()))
        # Two gates that shared a name would share a history.
        self.values.pop("name", None)
        if checks_above and layer.settings.get("allow_constant") and "allow_constant" not in self.values:
            message = "allow_constant would loosen the inherited checks. Set it in the policy that has them."
            problems.append(Problem(message, layer.node.at("allow_constant").location))
        for name, value in layer.settings.items():
            if name == "schema":
                self.values["schemas"] = (*above.schemas, *value)
            elif name in _MERGED_BY_KEY:
                self.locations[name,] = layer.node.at(name).location
                self.values.setdefault(name, {})
                for inner, item in value.items():
                    self._set(self.values[name], (name, inner), item, layer, problems)
            else:
                self._set(self.values, (name,), value, layer, problems)
        self.inherited = dict.fromkeys(self.locations, above) | self.inherited

    def _set(
        self, values: dict[str, Any], key: KeyPath, value: Any, layer: Layer, problems: list[Problem]
    ) -> None:
        location = layer.node.at(*key).location
        allowed = _ALLOWED.get(key) or _ALLOWED.get(key[:1])
        if allowed and key[-1] in values and not allowed(value, values[key[-1]]):
            change = "changed" if allowed is operator.eq else "loosened"
            hint = ' One of your own checks can have a "where" of its own.' if key == ("where",) else ""
            message = f"{'.'.join(key)} is set at {self.locations[key]}, and cannot be {change} from here."
            problems.append(Problem(message + hint, location))
        else:
            values[key[-1]], self.locations[key] = value, location


class Inherited(NamedTuple):
    """What a policy found in those that it extends: how many checks, the SQL of its filters, and schemas."""

    checks: int
    filters: Sequence[str]
    schemas: Sequence[Schema]


def hiding_faults(policy: Policy, inherited: Mapping[KeyPath, Inherited]) -> Iterator[tuple[KeyPath, str]]:
    """A child's `where` and `derive` must not change what the checks that it inherits mean."""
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
    """A pattern stands for stored columns, which a derived column that reads its own name replaces."""
    patterns = [name for name in named if "*" in name]
    replaces = derived in sql.columns_read(policy.derive[derived])
    return derived in named or _is_among(derived, [each for each in patterns if replaces or each != "*"])


def _named_columns(checks: Sequence[Check], filters: Sequence[str]) -> list[str]:
    named = [column for check in checks for column in check.named_columns()]
    return named + [column for text in filters for column in sql.columns_read(text)]


def _judged_in_where(policy: Policy, checks: Sequence[Check]) -> str | None:
    """A column by which `where` could pick rows according to how the model did."""
    judged = list(_judged_columns(policy, checks))
    judged += sql.with_sources([name for name in policy.derive if _is_among(name, judged)], policy.derive)
    return next((column for column in _read_by_where(policy) if _is_among(column, judged)), None)


def _output_in_weight(policy: Policy) -> str | None:
    outputs = [name for role in policy.task.outputs for name in policy.columns.names(role) or [role]]
    read = sorted(sql.with_sources(policy.columns.names("weight"), policy.derive))
    return next((column for column in read if _is_among(column, outputs)), None)


def _read_by_where(policy: Policy) -> list[str]:
    return sorted(sql.with_sources(sql.columns_read(policy.where or ""), policy.derive))


def _in_schemas(columns: Sequence[str], schemas: Sequence[Schema], policy: Policy) -> str | None:
    """The first of these columns that a schema covers, itself or through a column that is derived from it."""
    for schema in schemas:
        named = [*sql.with_sources([*schema.names, *filter(schema.covers, policy.derive)], policy.derive)]
        if found := next((each for each in columns if schema.covers(each) or _is_among(each, named)), None):
            return found
    return None


def _judged_columns(policy: Policy, checks: Sequence[Check]) -> Iterator[str]:
    """The truth, both models' outputs, and the columns that these checks measure by name."""
    for role in (*policy.task.truths, *policy.task.outputs):
        yield from policy.columns.names(role) or [role]
        yield from policy.baseline.columns.names(role) if policy.baseline else ()
    for check in checks:
        yield from check.measured_columns()


def _is_among(column: str, names_or_patterns: Sequence[str]) -> bool:
    patterns = (re.escape(name).replace(r"\*", ".*") for name in names_or_patterns)
    return any(re.fullmatch(pattern, column, re.IGNORECASE) for pattern in patterns)
