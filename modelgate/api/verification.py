"""Whether a stored report passed for this model and this policy, and what it let through."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from modelgate.errors import listed
from modelgate.policy.values import spell_seconds
from modelgate.report.policy import waiver_text
from modelgate.report.wording import slice_text

# The clocks of two machines never quite agree.
_CLOCK_SKEW = timedelta(minutes=1)
_PASSING = ("pass", "waived", "skipped", "inconclusive")


class Verification(NamedTuple):
    # The reasons why the report does not count as a pass. It is empty if the report does.
    objections: list[str]
    # The results that did not block, though they were not shown to hold.
    excused: list[str]


def verify(path: Path, model: str, policy: str | None, max_age: timedelta | None = None) -> Verification:
    """`model` and `policy` are digests."""
    try:
        report = json.loads(path.read_bytes())
        objections = list(_objections(report, model, policy, max_age))
        return Verification(objections, [] if objections else list(_excused(report)))
    except OSError as error:
        return Verification([f"it cannot be read: {error.strerror}"], [])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Verification(["it is damaged, or is not the JSON report of one gate"], [])


def _objections(report: Any, model: str, policy: str | None, max_age: timedelta | None) -> Iterator[str]:
    if "gates" in report:
        yield "it holds several gates. Give the report of the one policy that this model must pass"
        return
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
        hint = ". modelgate diff shows how" if report.get("resolved_policy") else ""
        yield f"it is for another policy, or the policy has changed since{hint}"
    if max_age is not None:
        yield from _staleness(datetime.fromisoformat(report["time"]), max_age)


def _staleness(time: datetime, max_age: timedelta) -> Iterator[str]:
    age, dated = datetime.now(UTC) - time, f"it is dated {time:%Y-%m-%d %H:%M %Z}"
    if age > max_age:
        yield f"{dated}, more than {spell_seconds(max_age.total_seconds())} ago. Run the gate again"
    elif age < -_CLOCK_SKEW:
        yield f"{dated}, which is in the future. Run the gate again, without --now"


def _blocks(result: Any) -> bool:
    return result["severity"] != "warn" and result["status"] not in _PASSING


def _excused(report: Any) -> Iterator[str]:
    """A line for each check and reason, since a check may have skipped thousands of slices."""
    # A result gives its waiver's date and reason, and only the policy says who approved it.
    waivers = {
        (check["check"], f"until {waiver['until']}: {waiver['reason']}", _slice_values(waiver)): waiver
        for check in (report.get("resolved_policy") or {}).get("checks", ())
        for waiver in check.get("waiver", ())
    }
    slices = defaultdict(list)
    for result in report["checks"]:
        rule, status, reason = result["rule"], result["status"], result["reason"]
        if status == "pass":
            continue
        own = waivers.get((rule, reason, tuple(result["slice"].values())))
        if waiver := own or waivers.get((rule, reason, None)):
            reason = waiver_text({key: value for key, value in waiver.items() if key != "slice"})
        word = status if status in _PASSING else "warning"
        slices[word, rule, reason].append(slice_text(result["slice"]))
    for (word, rule, reason), names in slices.items():
        where = f" in {listed(names, 5)}" if any(names) else ""
        yield f"{word}: {rule}{where}" + (f" ({reason})" if reason else "")


def _slice_values(waiver: Any) -> tuple[str | None, ...] | None:
    return tuple(waiver["slice"]) if "slice" in waiver else None
