"""Which runs in a history folder belong to the same gate."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path

from modelgate.gate.naming import measure_name
from modelgate.policy.model import Policy


def gate_name(policy: Policy, history: Path) -> str:
    """Such as "fraud@3fa9c1d2e4b5". Stored runs are found by it, so it must not change between releases."""
    if policy.name:
        label, source = policy.name, ["name", policy.name]
    elif policy.path:
        label, source = Path(policy.path).name, ["file", _portable(Path(policy.path), history)]
    else:
        label, source = "rules", ["rules", *sorted({measure_name(check) for check in policy.checks})]
    # One policy may gate several models, which these tell apart.
    facts = json.dumps([source, policy.task.name, policy.columns, policy.where], sort_keys=True, default=dict)
    return f"{label}@{hashlib.sha256(facts.encode()).hexdigest()[:12]}"


def _portable(file: Path, history: Path) -> str:
    """The same from any working directory, and wherever the checkout is."""
    # The file itself may be a link whose target changes with each edit, as in a Kubernetes ConfigMap.
    file = file.parent.resolve() / file.name
    root = next((folder for folder in file.parents if (folder / ".git").exists()), None)
    return Path(os.path.relpath(file, root.parent if root else history.resolve())).as_posix()
