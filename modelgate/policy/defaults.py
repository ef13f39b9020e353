"""Finds what a policy sets, as opposed to what it leaves at the default."""

from dataclasses import MISSING, fields
from typing import Any


def non_defaults(item: Any) -> dict[str, Any]:
    """The fields of a dataclass whose values are not their defaults, in the order of their definition."""
    found = {}
    for field in fields(item):
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if (value := getattr(item, field.name)) != default:
            found[field.name] = value
    return found
