"""The worst watched results through time, each with its bar and the onset of its alarm."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from modelgate.report import wording
from modelgate.report.html.axis import around, dates
from modelgate.report.html.markup import Html
from modelgate.report.html.plot import Plot
from modelgate.report.outcome import STATUSES, Outcome, Result

_MOST_CHARTS, _MOST_OF_A_CHECK = 6, 3
# More points than these are averaged, so that a year by hour fits the page.
_MOST_POINTS = 150


def figures(outcomes: Sequence[Outcome]) -> list[Html]:
    found = [
        (STATUSES.index(result.status), rank, outcome, result)
        for outcome in outcomes
        if outcome.watch
        for rank, result in enumerate(
            outcome.worst(_MOST_OF_A_CHECK, "fail", "inconclusive", "waived", "pass")
        )
        if result.periods
    ]
    found.sort(key=lambda each: each[:2])
    return [_chart(outcome, result) for *_, outcome, result in found[:_MOST_CHARTS]]


def _chart(outcome: Outcome, result: Result) -> Html:
    points = np.array([[each["start"], each["value"], each["bar"]] for each in result.periods or ()])
    # The runs are counted from the newest point, so that they are all of one length but the oldest.
    run = -(-len(points) // _MOST_POINTS)
    runs = np.split(points, np.arange(len(points) - run, 0, -run)[::-1])
    times, values, bars = np.array([own.mean(axis=0) for own in runs]).T.tolist()
    x = dates(points[0, 0], points[-1, 0])
    y = around([*values, *bars, outcome.upper_bar], seconds=outcome.unit == "seconds")
    plot, standing = Plot(x, y, height=120), wording.standing(outcome, result.status)

    # A bar that follows a baseline differs from period to period.
    moving = list(zip(times, bars, strict=True)) if max(bars) - min(bars) > 1e-9 * abs(bars[0]) else []
    sides = [
        (
            [(x.low, bars[0]), *moving, (x.high, bars[-1])],
            y.high if outcome.operator in ("<", "<=") else y.low,
        )
    ]
    if outcome.upper_bar is not None:
        sides.append(([(x.low, outcome.upper_bar), (x.high, outcome.upper_bar)], y.high))
    for bar, edge in sides:
        plot.area("wrong", [(x.low, edge), *bar, (x.high, edge)])
        plot.line("bar", bar, "bar")
    line = list(zip(times, values, strict=True))
    plot.line("watched", line, "value" if run == 1 else f"mean of {run} values")
    plot.dots(f"value.{standing}", line[-1:], radius=3)
    if result.since:
        onset = datetime.fromisoformat(result.since).replace(tzinfo=UTC).timestamp()
        plot.line(f"onset.{standing}", [(onset, y.low), (onset, y.high)], f"since {result.since}")
    titles = [wording.slice_text(result.slice), wording.title(outcome)][not result.slice :]
    return plot.figure(f"{wording.MARKS[standing]} {titles[0]}", *titles[1:])
