"""The resolved policy in words, for every format. Users' text comes out printable."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from modelgate.report.truncation import truncate
from modelgate.report.wording import printable

if TYPE_CHECKING:
    from modelgate.report.model import Report

# A key of the policy, and its value as text.
Entry = tuple[str, str]

# These come first, so that a page that runs out of room still has them.
_FIRST = ("name", "description", "owner", "data", "labels", "where", "baseline", "drift_from", "columns")


def settings(report: Report) -> list[Entry]:
    """The tables that were read, which options may have given; and all of the policy but its checks."""
    policy = dict(report.resolved_policy or {})
    policy.pop("checks", None)
    schemas = policy.pop("schema", ())
    ordered = {key: policy[key] for key in _FIRST if key in policy} | policy
    entries = [(f"inputs.{key}", name) for key, name in report.inputs.items()]
    entries += [(key, text(value)) for key, value in flat(ordered).items()]
    for schema in schemas:
        entries += [(f"schema.columns.{name}", _schema_text(own)) for name, own in schema["columns"].items()]
        if rest := {key: value for key, value in schema.items() if key != "columns"}:
            entries.append(("schema", _schema_text(rest)))
    return [(printable(key, 200), printable(value)) for key, value in entries]


def _schema_text(keys: Mapping[str, Any]) -> str:
    plain = text({key: value for key, value in keys.items() if key != "checks"})
    return ", ".join(filter(None, [plain, *map(schema_check_text, keys.get("checks", ()))])) or "not null"


def schema_check_text(check: Mapping[str, Any]) -> str:
    """Such as "in_range(min_value: 18, max_value: 120)"."""
    keys = {key: value for key, value in check.items() if key != "options"} | check["options"]
    return f"{keys.pop('check_name')}({text(keys)})"


def checks(report: Report) -> list[tuple[str, list[Entry]]]:
    """Each check's rule, and its options."""
    return [
        (printable(check["check"]), [(key, printable(value)) for key, value in options(check)])
        for check in (report.resolved_policy or {}).get("checks", ())
    ]


def flat(policy: Mapping[str, Any]) -> dict[str, Any]:
    """Each setting of a section under a key of its own, such as "columns.score"."""
    keys: dict[str, Any] = {}
    for key, value in policy.items():
        is_section = key in ("columns", "baseline", "read", "derive")
        keys |= {f"{key}.{inner}": item for inner, item in value.items()} if is_section else {key: value}
    return keys


def options(check: Mapping[str, Any]) -> Iterator[Entry]:
    for key, value in check.items():
        if key == "waiver":
            yield from ((key, waiver_text(waiver)) for waiver in value)
        elif key != "check":
            yield key, text(value)


def check_text(check: Mapping[str, Any]) -> str:
    return "; ".join([check["check"], *map(": ".join, options(check))])


def waiver_text(waiver: Mapping[str, Any]) -> str:
    scope = f" for {text(waiver['slice'])}" if "slice" in waiver else ""
    approval = f"approved by {waiver['approved_by']}" if "approved_by" in waiver else "no approver named"
    return f"until {waiver['until']}{scope}, {approval}: {waiver['reason']}"


def text(value: object, *, inner: bool = False) -> str:
    """Much as YAML has it on one line. Only an `inner` list or mapping needs its brackets."""
    if isinstance(value, Mapping):
        said = ", ".join(f"{key}: {text(item, inner=True)}" for key, item in value.items())
        return f"{{{said}}}" if inner else said
    if isinstance(value, list):
        said = ", ".join(text(item, inner=True) for item in value)
        return f"[{said}]" if inner and len(value) != 1 else said
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def markdown(report: Report, size: int) -> str:
    """A folded block of about `size` bytes at most."""
    lines = [f"{key}: {value}" for key, value in settings(report)]
    for rule, own in checks(report):
        lines += [f"check: {rule}", *(f"  {key}: {value}" for key, value in own)]
    if not lines:
        return ""
    return f"<details><summary>The policy</summary>\n\n{code_block(lines, size, 'text')}\n\n</details>"


def code_block(lines: list[str], size: int, language: str) -> str:
    """Markdown in which nothing of these printable lines is markup."""
    shown, rest = truncate(lines, "{}\n".format, size, "line")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    return f"{fence}{language}\n{shown}{fence}\n{rest}".rstrip()


def properties(report: Report) -> list[Entry]:
    """For JUnit, in which each needs a name of its own."""
    entries = [(f"policy.{key}", value) for key, value in settings(report)]
    for number, check in enumerate((report.resolved_policy or {}).get("checks", ()), 1):
        entries.append((f"policy.checks.{number}", printable(check_text(check), 5000)))
    return entries
