"""Lists the changes between two policies, each check beside the one that took its place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from modelgate.policy.model import Check, Policy
from modelgate.policy.resolved import resolved_check
from modelgate.policy.rules import subject
from modelgate.policy_diff.changes import RANKS, Change, Rank
from modelgate.policy_diff.checks import CheckComparison
from modelgate.policy_diff.schemas import schema_changes
from modelgate.policy_diff.settings import setting_changes


def changes(old: Policy, new: Policy) -> tuple[Change, ...]:
    """The looser ones come first."""
    found = [*setting_changes(old, new), *schema_changes(old.schemas, new.schemas), *_check_changes(old, new)]
    return tuple(sorted(found, key=lambda change: RANKS.index(change.rank)))


def _check_changes(old: Policy, new: Policy) -> Iterator[Change]:
    forward, backward = CheckComparison(old, new), CheckComparison(new, old)
    for was, now in _pairs(old, new):
        before, after = was and resolved_check(was, old), now and resolved_check(now, new)
        rank: Rank
        # Even a check that is written as it was can be loosened, by the checks around it.
        if was and not forward.is_kept(was):
            rank, reason = "looser", forward.why_not_kept(was, now)
        elif before == after:
            continue
        elif now and now.severity == "error" and not backward.is_kept(now):
            rank, reason = "tighter", "the check asks for more" if was else "the check is new"
        else:
            is_warning = all(check.severity == "warn" for check in (was, now) if check)
            rank, reason = "neutral", "a warning blocks nothing" if is_warning else "the checks ask the same"
        yield Change(rank, "checks", before, after, reason)


def _pairs(old: Policy, new: Policy) -> list[tuple[Check | None, Check | None]]:
    """Checks of one metric are paired, the most alike first. That shapes the list, but never the verdict."""
    before, after = ([_features(check, policy) for check in policy.checks] for policy in (old, new))
    candidates = sorted(
        (len(was ^ now), i, j)
        for i, was in enumerate(before)
        for j, now in enumerate(after)
        if _kind(old.checks[i]) == _kind(new.checks[j])
    )
    successors: dict[int, Check] = {}
    unpaired = dict(enumerate(new.checks))
    for _, i, j in candidates:
        if i not in successors and j in unpaired:
            successors[i] = unpaired.pop(j)
    pairs: list[tuple[Check | None, Check | None]] = [
        (was, successors.get(i)) for i, was in enumerate(old.checks)
    ]
    return pairs + [(None, now) for now in unpaired.values()]


def _kind(check: Check) -> object:
    return check.rule.call.metric.name, check.rule.across, check.rule.reference


def _features(check: Check, policy: Policy) -> set[Any]:
    written = {(key, repr(value)) for key, value in resolved_check(check, policy).items()}
    return {*written, subject(check.rule), check.rule.operator, check.by}
