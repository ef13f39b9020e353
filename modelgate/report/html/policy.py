"""The resolved policy on the page: what was measured, on which rows, and against what."""

from modelgate.report import policy
from modelgate.report.html.markup import Html, join, tag
from modelgate.report.model import Report
from modelgate.report.truncation import Truncated, truncate


def policy_list(report: Report, size: int) -> Truncated:
    """The settings may take half of the `size` bytes, and the checks have the rest."""
    settings = truncate(policy.settings(report), _entry, size // 2, "setting")
    checks = truncate(policy.checks(report), _check, size - len(settings.shown.encode()), "check")
    shown = settings.shown and tag("article", tag("dl", Html(settings.shown)))
    return Truncated(shown + checks.shown, f"{settings.rest} {checks.rest}".strip())


def _check(check: tuple[str, list[policy.Entry]]) -> Html:
    rule, options = check
    return tag("article", tag("b", rule), tag("dl", *map(_entry, options)) if options else "")


def _entry(entry: policy.Entry) -> Html:
    return join(tag("dt", entry[0]), tag("dd", entry[1]))
