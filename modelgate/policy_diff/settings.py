"""Ranks the changes to a policy's settings: all but its checks and its schemas."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from modelgate.policy.model import Policy, is_among
from modelgate.policy.resolved import resolved
from modelgate.policy.rules import reads_baseline, reads_reference
from modelgate.policy.sql import columns_read, with_sources
from modelgate.policy_diff.changes import Change, Rank
from modelgate.policy_diff.checks import sql_meaning
from modelgate.report.policy import flat
from modelgate.table.given import expected_names

Ranked = tuple[Rank, str]
# Takes the old and the new policy, and the part of the key after the dot, such as "score" in columns.score.
Ranker = Callable[[Policy, Policy, str], Ranked]

_UNUSED: Ranked = "neutral", "no old check depends on it"
_PATHS = ("data", "labels", "baseline.data", "drift_from", "history", "model")


def setting_changes(old: Policy, new: Policy) -> Iterator[Change]:
    before, after = (flat(resolved(replace(policy, checks=(), schemas=()))) for policy in (old, new))
    for key in before | after:
        was, now = before.get(key), after.get(key)
        if key != "checks" and not any(
            each in _normal_forms(old, key, was) for each in _normal_forms(new, key, now)
        ):
            section, _, name = key.partition(".")
            rank, reason = SETTING_RULES[section](old, new, name)
            unseen = "; only its place in the order, or a secret in it, has changed" if was == now else ""
            yield Change(rank, key, was, now, reason + unseen)


def _normal_forms(policy: Policy, key: str, value: Any) -> list[object]:
    """The forms in which a setting is compared. It is unchanged if the two policies share any of them."""
    if value is None:
        return [None]
    if key in _PATHS:
        # These keep their secrets, since a URL's parameters may pick the table.
        named = getattr(policy, key.replace(".", "_"))
        paths = (named,) if isinstance(named, str) else named
        if not isinstance(paths, tuple):
            return [named]
        # A copy of a policy in another folder names the same files.
        folder = Path(policy.path or "").parent
        return [paths, [path if "://" in path else os.path.relpath(path, folder) for path in paths]]
    if key.startswith("derive."):
        above = list(policy.derive)[: list(policy.derive).index(key.removeprefix("derive."))]
        return [(sql_meaning(value), set(above).intersection(columns_read(value)))]
    return [sql_meaning(value) if key in ("where", "baseline.where") else value]


def _is_read(column: str, policy: Policy) -> bool:
    """Whether a column of this name could play a part. Names are matched in any letter case."""
    if any(schema.strict or schema.ordered for schema in policy.schemas):
        return True
    named = expected_names(replace(policy, derive={}))
    named += [name for name in (column, *policy.derive) if any(s.covers(name) for s in policy.schemas)]
    named += with_sources([name for name in policy.derive if is_among(name, named)], policy.derive)
    return is_among(column, named)


def _always(rank: Rank, reason: str) -> Ranker:
    return lambda old, new, name: (rank, reason)


def _unranked(effect: str) -> Ranked:
    return "looser", f"it changes {effect}, which cannot be ranked"


def _history(old: Policy, new: Policy, name: str) -> Ranked:
    is_read = any(check.rule.reference == "previous" for check in old.checks)
    return _unranked("which earlier runs are compared with") if is_read else _UNUSED


def _drift_from(old: Policy, new: Policy, name: str) -> Ranked:
    is_read = any(reads_reference(check.rule) for check in old.checks)
    return _unranked("the reference table") if is_read else _UNUSED


def _baseline(old: Policy, new: Policy, name: str) -> Ranked:
    # A column that the baseline takes is no longer there for the model's roles and patterns.
    columns = [column for each in (old, new) if each.baseline for column in each.baseline.columns.names(name)]
    takes_column = any("*" in column or _is_read(column, old) for column in columns)
    if name == "where" or takes_column or any(reads_baseline(check.rule) for check in old.checks):
        return _unranked("the baseline")
    return _UNUSED


def _derive(old: Policy, new: Policy, name: str) -> Ranked:
    return _unranked("a column that is read") if _is_read(name, old) else _UNUSED


def _allow_constant(old: Policy, new: Policy, name: str) -> Ranked:
    if new.allow_constant:
        return "looser", "a constant model may now pass"
    return "tighter", "a constant model now fails"


def _max_missing(old: Policy, new: Policy, name: str) -> Ranked:
    if new.max_missing > old.max_missing:
        return "looser", "more rows may be missing"
    return "tighter", "fewer rows may be missing"


def _false_alarms(old: Policy, new: Policy, name: str) -> Ranked:
    if not any(check.watch and check.severity == "error" for check in old.checks):
        return _UNUSED
    if new.false_alarms < old.false_alarms:
        return "looser", "every watch is slower to fail"
    return "tighter", "every watch is quicker to fail"


SETTING_RULES: dict[str, Ranker] = {
    **dict.fromkeys(("owner", "description", "model"), _always("neutral", "it decides nothing")),
    **dict.fromkeys(
        ("confidence", "inconclusive"), _always("neutral", "it is ranked with each check that takes it")
    ),
    **dict.fromkeys(("data", "labels"), _always(*_unranked("the table that is read"))),
    **dict.fromkeys(("where", "label_delay"), _always(*_unranked("the rows that are measured"))),
    **dict.fromkeys(
        ("task", "columns", "positive", "classes", "threshold"), _always(*_unranked("what is measured"))
    ),
    **dict.fromkeys(("name", "history"), _history),
    "read": _always(*_unranked("how files are read")),
    "match": _always(*_unranked("how tables are lined up")),
    "drift_from": _drift_from,
    "baseline": _baseline,
    "derive": _derive,
    "allow_constant": _allow_constant,
    "max_missing": _max_missing,
    "false_alarms": _false_alarms,
}
