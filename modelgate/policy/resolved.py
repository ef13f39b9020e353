"""A policy as it is applied, written out in the keys of a policy file and without secrets."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import is_dataclass
from datetime import date, timedelta
from typing import Any

from modelgate.policy.defaults import non_defaults
from modelgate.policy.model import Check, NamedTable, Policy, Rule, SliceKey
from modelgate.policy.schema import Schema
from modelgate.policy.values import spell_seconds
from modelgate.readers.options import Query
from modelgate.readers.secrets import url_without_secrets, without_secrets

_HIDDEN = "***"
# The fields whose key in a policy file has another name. None is for those that have no key.
_KEYS = {"rule": "check", "waivers": "waiver", "schemas": "schema"} | dict.fromkeys(
    ("inconclusive_passes", "location", "path")
)
_TABLES = ("data", "labels", "baseline_data", "drift_from")
_PROSE = ("description", "owner", "reason", "approved_by")
_SCHEME = r"[A-Za-z][\w+.-]*://"
_CREDENTIAL = (
    r"(?i)((?:password|passwd|pwd|secret\w*|token|(?:api|access|account)_?key\w*)(?:\s*=\s*|\s+(?=')))"
    r"(?:'(?:[^']|'')*'|[^\s;']+)"
)


def resolved(policy: Policy) -> dict[str, Any]:
    """Ready for JSON, and for `load_policy`. A key that has its default is left out, except `task`."""
    keys = {"task": policy.task.name, **_section(policy, without=("task", "checks"))}
    baseline = keys.pop("baseline", {})
    baseline = baseline.pop("columns", {}) | baseline
    if "baseline_data" in keys:
        baseline["data"] = keys.pop("baseline_data")
    if baseline:
        keys["baseline"] = baseline
    if policy.inconclusive_passes:
        keys["inconclusive"] = "pass"
    return keys | {"checks": [resolved_check(check, policy) for check in policy.checks]}


def resolved_check(check: Check, policy: Policy) -> dict[str, Any]:
    """A check says how it is judged, whether it took that from the policy or overrides it."""
    keys = _section(check)
    if policy.confidence and not check.confidence:
        keys["confidence"] = "off"
    if check.inconclusive_passes or policy.inconclusive_passes:
        keys["inconclusive"] = "pass" if check.inconclusive_passes else "block"
    return keys


def _section(section: Any, without: tuple[str, ...] = ()) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, value in non_defaults(section).items():
        key = _KEYS.get(name, name)
        if key is None or key in without:
            continue
        if key in _TABLES:
            keys[key] = _table(value)
        elif key in ("history", "model"):
            keys[key] = _path(value)
        else:
            keys[key] = _with_bare_urls(value) if key in _PROSE else _plain(value)
    return keys


def _plain(value: Any) -> Any:
    match value:
        case str() | int() | float() | None:
            return value
        case Rule():
            return value.text
        case Schema():
            return value.as_mapping()
        case SliceKey() | date():
            return str(value)
        case timedelta():
            return spell_seconds(value.total_seconds())
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
    return _section(value) if is_dataclass(value) else [_plain(item) for item in value]


def _table(table: NamedTable) -> list[str] | dict[str, str]:
    if isinstance(table, Query):
        query = re.sub(_CREDENTIAL, rf"\1{_HIDDEN}", _with_bare_urls(table.query))
        return {"uri": _database(table.uri), "query": query}
    return [_path(path) for path in table]


def _path(path: str) -> str:
    # A token may also follow a # in the URL.
    return re.sub(r"#.*=.*", "", url_without_secrets(path)) if "://" in path else path


def _database(uri: str) -> str:
    """Drivers take a password in too many ways to look for it, so only the server and database are kept."""
    if re.fullmatch(r"\$\{\w+\}", uri):
        return uri
    scheme = re.match(_SCHEME, uri)
    if scheme is None:
        return _HIDDEN
    login, _, address = uri[scheme.end() :].rpartition("@")
    place = re.fullmatch(r"((?:[\w.${}-]*(?::\d+)?)(?:/[\w./${} -]*)?)(?:[?;].*)?", address, re.DOTALL)
    # After a parameter has begun, an @ may be part of a password, and then so is what follows it.
    return scheme[0] + (place[1] if place and "=" not in login else _HIDDEN)


def _with_bare_urls(text: str) -> str:
    if "://" not in text:
        return text
    return without_secrets(re.sub(_SCHEME + r"""[^\s'"]+""", lambda url: _path(url[0]), text))
