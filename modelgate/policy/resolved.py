"""A policy as it is applied, written out in the keys of a policy file."""

from typing import Any

from modelgate.policy.model import Policy


def resolved(policy: Policy) -> dict[str, Any]:
    return {"checks": [{"check": check.rule.text} for check in policy.checks]}
