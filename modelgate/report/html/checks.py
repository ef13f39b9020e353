"""Each check as value, interval and bar; a sliced one as a forest plot; and its trend over runs."""

from collections.abc import Sequence
from datetime import datetime

from modelgate.report import wording
from modelgate.report.findings import Finding, findings_around
from modelgate.report.html.axis import Axis, around, dates
from modelgate.report.html.markup import Html, short, tag
from modelgate.report.html.plot import Plot, legend_entry
from modelgate.report.numbers import counted
from modelgate.report.outcome import Outcome, Result

_MOST_RUNS = 90


def legend(outcomes: Sequence[Outcome]) -> Html:
    interval = tag("line.interval", x1=1, x2=21, y1=6, y2=6) + tag("circle.value", cx=11, cy=6, r=3.5)
    bar = tag("rect.wrong", width=14, height=12) + tag("line.bar", x1=14, x2=14, y2=12)
    entries = [
        legend_entry(Html(interval), "value and interval"),
        legend_entry(Html(bar), "bar, with the failing side shaded"),
    ]
    if references := sorted({outcome.reference for outcome in outcomes if outcome.reference}):
        entries.append(legend_entry(tag("circle.reference", cx=11, cy=6, r=4), " or ".join(references)))
    return tag("p.legend", *entries)


def check(outcome: Outcome, limit: int) -> Html:
    judged = outcome.worst(limit, "fail", "undefined", "inconclusive", "pass")
    shown = findings_around(outcome, judged, min(limit, 8))
    drawn = [found.result for found in shown if _has_gauge(found.result)]
    ends = (end for r in drawn for end in (r.value, r.low, r.high, r.bar, r.reference, outcome.upper_bar))
    axis = around(ends, seconds=outcome.unit == "seconds")
    title = [tag("b", wording.rule_text(outcome))]
    if outcome.name:
        title = [tag("b", wording.printable(outcome.name, 200)), tag("span", wording.rule_text(outcome))]
    standing = wording.standing(outcome)
    rows = []
    if not outcome.overall:
        rest = outcome.table.height - len(shown)
        tally = wording.slice_counts(outcome) + (f"; the worst {len(shown)} are shown" if rest else "")
        rows.append(tag(f"div.row.{standing}", mark(standing), tag("div.what", *title, tag("small", tally))))
    for found in shown:
        rows.append(_row(outcome, found, title, axis))
        # The scale goes under the last gauge.
        if drawn and found.result is drawn[-1]:
            ticks = (tag("text", label, x=_percent(axis(value)), y=12) for value, label in axis.ticks)
            rows.append(tag("div.row.scale", tag("svg", *ticks, aria_hidden="true")))
    return tag(f"article.{standing}", *rows)


def _row(outcome: Outcome, found: Finding, title: list[Html], axis: Axis) -> Html:
    level = f"at {outcome.confidence * 100:g}% confidence" if outcome.confidence and found.interval else ""
    remarks = "; ".join(filter(None, [found.remarks, "" if found.slice else level]))
    label = [tag("span", found.slice)] if found.slice else title
    return tag(
        f"div.row.{found.standing}{'.slice' if found.slice else ''}",
        mark(found.standing),
        tag("div.what", *label, tag("small", remarks)),
        tag("div.number", tag("b", found.value), tag("small", found.interval)) if found.value else "",
        _gauge(outcome, found.result, axis) if _has_gauge(found.result) else "",
    )


def _measured(result: Result) -> bool:
    return result.value is not None and result.status != "undefined"


def mark(standing: str) -> Html:
    return tag("i", wording.MARKS[standing], role="img", aria_label=standing)


def result_titles(outcome: Outcome, result: Result) -> tuple[str, str]:
    """The title and the caption of a chart of one result."""
    sign, check = wording.MARKS[wording.standing(outcome, result.status)], wording.title(outcome)
    return (f"{sign} {wording.slice_text(result.slice)}", check) if result.slice else (f"{sign} {check}", "")


def _has_gauge(result: Result) -> bool:
    """A skipped slice is small, and its wide interval would stretch the axis."""
    return _measured(result) and result.status != "skipped"


def _gauge(outcome: Outcome, result: Result, axis: Axis) -> Html:
    """The value, interval and bar on a line. Positions are percentages, so dots stay round at any width."""
    parts = []
    lower, upper = (None, result.bar) if outcome.operator in ("<", "<=") else (result.bar, outcome.upper_bar)
    for bar, edge in ((lower, 0), (upper, 1)):
        if bar is not None:
            at = axis(bar)
            parts += [
                tag("rect.wrong", x=_percent(min(at, edge)), width=_percent(abs(at - edge)), height="100%"),
                tag("line.bar", x1=_percent(at), x2=_percent(at), y2="100%"),
            ]
    if result.low is not None or result.high is not None:
        low = 0 if result.low is None else axis(result.low)
        high = 1 if result.high is None else axis(result.high)
        parts.append(tag("line.interval", x1=_percent(low), x2=_percent(high), y1="50%", y2="50%"))
    for style, number in (("reference", result.reference), ("value", result.value)):
        if number is not None:
            parts.append(tag(f"circle.{style}", cx=_percent(axis(number)), cy="50%", r=4.5))
    return tag("div.gauge", tag("svg", *parts, aria_hidden="true"))


def _percent(share: float) -> str:
    return f"{short(share * 100)}%"


def trend_plot(x: Axis, y: Axis, bars: Sequence[float]) -> Plot:
    plot = Plot(x, y, height=96)
    for bar in bars:
        plot.line("guide", [(x.low, bar), (x.high, bar)], "bar")
    return plot


def trend(outcome: Outcome, earlier: Sequence[tuple[datetime, float]], now: datetime) -> Html:
    (worst,) = outcome.worst(1)
    past = [(time.timestamp(), value) for time, value in sorted(earlier)[-_MOST_RUNS:]]
    present = [(now.timestamp(), worst.value or 0)] if _measured(worst) else []
    points = sorted(past + present)
    # A bar that follows a reference differed from run to run, so it is not drawn.
    bars = [] if outcome.reference else [bar for bar in (worst.bar, outcome.upper_bar) if bar is not None]
    y = around([value for _, value in points] + bars, seconds=outcome.unit == "seconds")
    plot = trend_plot(dates(points[0][0], points[-1][0]), y, bars)
    plot.line("model", points)
    plot.dots("point", past if len(past) <= 12 else [], radius=2)
    plot.dots(f"value.{wording.standing(outcome)}", present, "this run")
    runs = counted(len(past), "earlier run")
    return plot.figure(wording.title(outcome), runs if outcome.overall else f"The worst slice, {runs}")
