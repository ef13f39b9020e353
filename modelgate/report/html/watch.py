"""The worst watched results through time, each with its bar and the onset of its alarm."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from modelgate.report import wording
from modelgate.report.html.axis import around, dates
from modelgate.report.html.checks import result_titles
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
    # Points are averaged in groups, counted from the newest, so that only the oldest group can be short.
    size = math.ceil(len(points) / _MOST_POINTS)
    groups = np.split(points, np.arange(len(points) - size, 0, -size)[::-1])
    times, values, bars = np.array([own.mean(axis=0) for own in groups]).T.tolist()
    x = dates(points[0, 0], points[-1, 0])
    y = around([*values, *bars, outcome.upper_bar], seconds=outcome.unit == "seconds")
    plot, standing = Plot(x, y, height=120), wording.standing(outcome, result.status)

    # A bar that follows a baseline differs from period to period.
    moving = list(zip(times, bars, strict=True)) if max(bars) - min(bars) > 1e-9 * abs(bars[0]) else []
    failing_edge = y.high if outcome.operator in ("<", "<=") else y.low
    sides = [([(x.low, bars[0]), *moving, (x.high, bars[-1])], failing_edge)]
    if outcome.upper_bar is not None:
        sides.append(([(x.low, outcome.upper_bar), (x.high, outcome.upper_bar)], y.high))
    for bar, edge in sides:
        plot.area("wrong", [(x.low, edge), *bar, (x.high, edge)])
        plot.line("bar", bar, "bar")
    line = list(zip(times, values, strict=True))
    plot.line("watched", line, "value" if size == 1 else f"mean of {size} values")
    plot.dots(f"value.{standing}", line[-1:], radius=3)
    if result.since:
        onset = datetime.fromisoformat(result.since).replace(tzinfo=UTC).timestamp()
        plot.line(f"onset.{standing}", [(onset, y.low), (onset, y.high)], f"since {result.since}")
    return plot.figure(*result_titles(outcome, result))
