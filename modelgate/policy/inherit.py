"""`extends`: a child takes its parent's settings, and may tighten them but not loosen them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from modelgate.errors import Location, Problem
from modelgate.policy.schema import Schema

if TYPE_CHECKING:
    from modelgate.policy.layers import Layer

# A setting, such as ("threshold",) or ("columns", "label").
KeyPath = tuple[str, ...]

_MERGED_BY_KEY = ("columns", "baseline", "read", "derive")
# Whether a child's value is allowed, given the parent's. A child may change any other key freely.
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
        # For each key, what the first policy to set it had inherited.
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
    """What a policy inherits: the number of checks, the SQL of the filters, and the schemas."""

    checks: int
    filters: Sequence[str]
    schemas: Sequence[Schema]
