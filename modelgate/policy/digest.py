"""A fingerprint of what a policy demands, to tie a report to it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import is_dataclass, replace
from typing import Any

from modelgate.errors import Location
from modelgate.policy.defaults import non_defaults
from modelgate.policy.model import Policy, Rule
from modelgate.policy.schema import Schema
from modelgate.readers.options import Query


def digest(policy: Policy) -> str:
    """SHA-256, in hex. Where the policy and its data are kept does not count; a query's text does."""
    tables = {name: getattr(policy, name) for name in ("data", "labels", "baseline_data", "drift_from")}
    queries: dict[str, Any] = {
        name: Query("", table.query) if isinstance(table, Query) else None for name, table in tables.items()
    }
    read = replace(policy.read, types=dict(sorted(policy.read.types.items())))
    resolved = replace(policy, path=None, history=None, model=None, read=read, **queries)
    return hashlib.sha256(json.dumps(resolved, default=_plain).encode()).hexdigest()


def _plain(value: Any) -> object:
    if isinstance(value, Rule):
        return value.text
    if isinstance(value, Schema):
        return value.as_mapping()
    if isinstance(value, Location):
        return None
    if not is_dataclass(value):
        return str(value)
    # Defaults are left out, so that a new key in a later release changes no digest.
    items = dict(sorted(non_defaults(value).items()))
    if "columns" in items:
        items["columns"] = dict(sorted(items["columns"].items()))
    return items
