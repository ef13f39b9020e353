"""What every format says about one check: the few results worth showing, in words."""

from __future__ import annotations

from math import floor, isclose, log10
from typing import TYPE_CHECKING, Any, NamedTuple

from modelgate.report.numbers import Notation, about, counted, notation_for
from modelgate.report.wording import printable, slice_counts, slice_text, standing

if TYPE_CHECKING:
    from modelgate.report.outcome import Outcome, Result

_MOST_MOVED = 3


class Finding(NamedTuple):
    """A result in words. Every text except `standing` may be empty."""

    result: Result
    standing: str
    slice: str
    value: str
    interval: str
    remarks: str

    def __str__(self) -> str:
        measured = f"{self.value} {self.interval}".strip()
        return ", ".join(part for part in (self.slice, measured, self.remarks) if part)


def findings(outcome: Outcome, limit: int = 5) -> list[Finding]:
    """The worst few results, or else the narrowest pass; then a few that were waived or skipped."""
    results = outcome.worst(limit, "fail", "undefined", "inconclusive") or outcome.worst(1, "pass")
    return findings_around(outcome, results, min(limit, 3))


def findings_around(outcome: Outcome, results: list[Result], set_aside: int) -> list[Finding]:
    """The overall result, then `results`, then up to `set_aside` waived and as many skipped results."""
    results = results + outcome.worst(set_aside, "waived") + outcome.worst(set_aside, "skipped")
    return [_finding(outcome, result) for result in outcome.led_by_overall(results)]


def summary_lines(outcome: Outcome, limit: int = 5) -> list[str]:
    """Plain lines for a message. The first one sums the check up."""
    tally = [] if outcome.overall else [slice_counts(outcome)]
    return [*tally, *(str(found) or found.standing for found in findings(outcome, limit))]


def _finding(outcome: Outcome, result: Result) -> Finding:
    number = _notation(outcome, result)
    return Finding(
        result,
        standing(outcome, result.status),
        slice_text(result.slice),
        "" if result.value is None else number(result.value),
        number.interval(result.low, result.high),
        "; ".join(_status_remarks(outcome, result, number) + _context_remarks(outcome, result, number)),
    )


def _notation(outcome: Outcome, result: Result) -> Notation:
    size = result.value or result.high or result.reference or 0
    exact = result.low is None and result.high is None and not result.reference
    number = notation_for(size, whole=exact, seconds=outcome.unit == "seconds")
    shown = [result.value, result.low, result.high]
    if result.reference is not None and result.bar is not None:
        # A bar from a reference is rounded in print too, so a number that equals it needs no extra digits.
        shown = [each for each in shown if each is not None and not isclose(each, result.bar, rel_tol=1e-12)]
    return number.agreeing(shown, (result.bar, outcome.upper_bar))


def _status_remarks(outcome: Outcome, result: Result, number: Notation) -> list[str]:
    said = ["warning"] if standing(outcome, result.status) == "warning" else []
    reason = printable(result.reason or "", 400)
    if result.status == "fail" and result.margin is not None and result.margin <= 0:
        miss = -result.margin
        on_the_bar = result.value is not None and any(
            bar is not None and number(bar) == number(result.value) for bar in (result.bar, outcome.upper_bar)
        )
        said.append("equals the bar" if on_the_bar else f"misses by {number.agreeing([miss], [0])(miss)}")
    if result.status not in ("pass", "fail"):
        allowed = result.status == "inconclusive" and outcome.inconclusive_passes
        status = f"{result.status}, which the policy allows" if allowed else result.status
        reason = f"{status}: {reason}" if reason else status
    if reason:
        said.append(reason)
    if result.rows_needed is not None and outcome.evidence:
        times = max(result.rows_needed / result.rows, 1.1)
        growth = about(times) if times >= 10 else f"{times:.2g}"
        said.append(f"about {growth} times as many {outcome.evidence} would settle it")
    elif result.rows_needed is not None:
        said.append(f"about {about(result.rows_needed)} rows would settle it")
    return said


def _context_remarks(outcome: Outcome, result: Result, number: Notation) -> list[str]:
    said = []
    if result.reference is not None:
        said.append(", ".join(_comparison(outcome, result, result.reference, number)))
    if result.threshold is not None:
        # The threshold is not rounded, because people copy it into production.
        said.append(f"at threshold {result.threshold!r}")
    if result.slice and result.status in ("fail", "inconclusive"):
        said.append(counted(result.rows, "row"))
    if not result.slice and outcome.slices is not None:
        said.append(slice_counts(outcome))
    if result.shares and result.status != "pass" and (moved := what_moved(result.shares)):
        said.append(", ".join(moved))
    return said


def what_moved(shares: list[dict[str, Any]]) -> list[str]:
    """Such as "missing: 0% → 30%". Missing values and new categories come first, however few their rows."""
    moved = [share for share in shares if percent(share["before"]) != percent(share["now"])]
    moved.sort(key=lambda share: -round(abs(share["now"] - share["before"]), 12))
    notable = [share for share in moved if share["kind"] in ("gap", "new") or _is_notably_missing(share)]
    room = 0 if any(share["kind"] == "gap" for share in notable) else max(_MOST_MOVED - len(notable), 1)
    shown = notable + [share for share in moved if share not in notable][:room]
    return [f"{share_name(share)}: {percent(share['before'])} → {percent(share['now'])}" for share in shown]


def _is_notably_missing(share: dict[str, Any]) -> bool:
    """A column that always has gaps has a few more or fewer each day, which is no news."""
    return bool(share["kind"] == "missing" and abs(share["now"] - share["before"]) > share["before"] / 10)


def share_name(share: dict[str, Any], limit: int = 40) -> str:
    """A category is quoted, so that one called "missing" is not taken for missing values."""
    name = printable(share["name"], limit)
    return {"category": f'"{name}"', "new": f'new "{name}"'}.get(share["kind"], name)


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    nearest_end = min(share, 1 - share)
    decimals = max(1, -floor(log10(100 * nearest_end))) if nearest_end > 1e-11 else 1
    return f"{100 * share:z.{decimals}f}".rstrip("0").removesuffix(".") + "%"


def _comparison(outcome: Outcome, result: Result, reference: float, number: Notation) -> list[str]:
    said = [f"{outcome.reference or 'reference'} {number(reference)}"]
    if result.bar is not None and result.bar != reference:
        said.append(f"bar {number(result.bar)}")
    ends = result.difference_low, result.difference_high
    if outcome.confidence and result.value is not None and result.bar is not None and ends != (None, None):
        difference = result.value - reference
        number = number.agreeing((difference, *ends), [result.bar - reference])
        said.append(f"difference {number.signed(difference)} {number.interval(*ends)}")
    if result.p_value is not None:
        p = notation_for(0.1).agreeing([result.p_value], [0.05, 0.01])
        said.append("p < 0.001" if result.p_value < 0.001 else f"p = {p(result.p_value)}")
    return said
