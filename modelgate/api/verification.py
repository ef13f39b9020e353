"""Whether a stored report passed for this model and this policy."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def objections(path: Path, model: str, policy: str | None) -> list[str]:
    """Why the report at `path` is no pass for these digests; nothing if it is one."""
    try:
        report = json.loads(path.read_bytes())
        return list(_objections(report, model, policy))
    except OSError as error:
        return [f"it cannot be read: {error.strerror}"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ["it is damaged, or is not a JSON report of modelgate"]


def _objections(report: Any, model: str, policy: str | None) -> Iterator[str]:
    if report["schema_version"] != 1:
        yield "it is from another version of modelgate"
        return
    if report["verdict"] != "pass":
        yield f"its verdict is {report['verdict']}"
    elif report["data_errors"] or not report["checks"] or any(map(_blocks, report["checks"])):
        yield "it says pass, but its checks do not"
    recorded = report["digests"] or {}
    if not recorded.get("model"):
        yield "it records no model. Run modelgate check with --model"
    elif recorded["model"] != model:
        yield f"it is for another model: it records {recorded['model'][:12]}, and this one is {model[:12]}"
    if policy and recorded.get("policy") != policy:
        yield "it is for another policy, or the policy has changed since"


def _blocks(result: Any) -> bool:
    return result["severity"] != "warn" and result["status"] in ("fail", "undefined")
