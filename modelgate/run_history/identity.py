"""Tells when a new gate in a folder is an earlier one, changed in a way that restarts its history."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any, NamedTuple


def fingerprint(gate: str) -> str:
    """The hash at the end of a gate's name."""
    return gate.rpartition("@")[2]


class Identity(NamedTuple):
    """What a report shows of the facts that `gate_name` hashes."""

    gate: str
    policy: str
    data: str
    task: str
    # The policy's `columns` and `where`; None if the report does not hold its policy.
    shaping: dict[str, object] | None

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> Identity:
        policy = report.get("resolved_policy")
        shaping = {key: policy.get(key) for key in ("columns", "where")} if policy else None
        gate, file, data, task = (str(report[key] or "") for key in ("gate", "policy", "data", "task"))
        return cls(gate, file, data, task, shaping)

    @property
    def name(self) -> str:
        """The policy's `name`, its file's name, or "rules"."""
        return self.gate.rpartition("@")[0]

    @property
    def is_named(self) -> bool:
        # A Windows path takes both kinds of slash, and the report may come from either system.
        return self.name != (PureWindowsPath(self.policy).name or "rules")

    def restart_from(self, earlier: Identity) -> str | None:
        """A note, if this gate seems to be that one after a change."""
        if not earlier.gate or not self._resembles(earlier):
            return None
        changed = ["name"] if self.name != earlier.name else []
        changed += ["task"] if self.task != earlier.task else []
        if self.shaping and earlier.shaping:
            changed += [key for key, value in self.shaping.items() if value != earlier.shaping[key]]
        unknown = "columns or where" if self.policy or self.name != "rules" else "rules, columns or where"
        return (
            f"the history restarted: this gate differs from {earlier.gate} in its "
            f"{' and '.join(changed) or unknown}, so previous and trends do not read that gate's runs"
        )

    def _resembles(self, other: Identity) -> bool:
        same_file, same_data = self.policy == other.policy, self.data == other.data
        if self.name != other.name:
            return bool(self.policy) and same_file and same_data
        return self.is_named or (same_file and (bool(self.policy) or same_data))
