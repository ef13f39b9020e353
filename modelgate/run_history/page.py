"""A fleet as one offline page, with no script."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime
from importlib.resources import files
from operator import itemgetter

from modelgate.report.charts import Point
from modelgate.report.html import header, note, page, section, style_sheet
from modelgate.report.html.axis import around, dates
from modelgate.report.html.checks import mark, trend_plot
from modelgate.report.html.markup import Html, join, tag
from modelgate.report.numbers import counted, notation_for
from modelgate.report.truncation import Truncated, truncate
from modelgate.report.wording import printable
from modelgate.run_history.fleet import STATES, Change, Fleet, Gate, spell_age
from modelgate.run_history.summaries import CheckState, Waiver

# Bytes for each part, which the gates share. With their headings, 100 gates stay under 2 MB.
_SIZES = {"trend": 1_100_000, "check": 350_000, "change": 120_000, "waiver": 150_000, "note": 30_000}
# A trend with more runs is drawn from the lowest and the highest value in each of this many stretches.
_STRETCHES = 40
_STRIP_DAYS = 60
_MOST_OPEN = 3


def fleet_page(fleet: Fleet) -> str:
    own_style = Html(files("modelgate.run_history").joinpath("page.css").read_text(encoding="utf-8"))
    waivers = [
        (waiver, gate) for gate in fleet.gates if gate.state != "replaced" for waiver in gate.last.waivers
    ]
    waivers.sort(key=lambda pair: pair[0].until)
    gates = (_gate(gate, fleet, place) for place, gate in enumerate(fleet.gates))
    body = tag(
        "div.modelgate",
        tag("style", style_sheet(), own_style),
        _header(fleet),
        section(
            "Gates",
            "div.list",
            Truncated(join(*gates), ""),
            f"Each day's worst verdict, for {_STRIP_DAYS} days",
        ),
        section(
            "Waivers",
            "div.list",
            truncate(waivers, lambda pair: _waiver(*pair, fleet.now), _SIZES["waiver"], "waiver"),
        ),
        section("Notes", "div.notes", truncate(fleet.notes, note, _SIZES["note"], "note")),
    )
    return page(fleet.headline, body)


def _header(fleet: Fleet) -> Html:
    state = fleet.gates[0].state if fleet.gates else "empty"
    facts = [printable(fleet.folder, 200), counted(sum(len(gate.runs) for gate in fleet.gates), "run")]
    return header(fleet.standing, fleet.headline, [*facts, f"as of {fleet.now:%Y-%m-%d %H:%M} UTC"], state)


def _gate(gate: Gate, fleet: Fleet, place: int) -> Html:
    standing, last, share = STATES[gate.state], gate.last, max(len(fleet.gates), 10)
    summary = tag(
        f"summary.row.{standing}",
        mark(standing),
        tag("div.what", tag("b", printable(gate.title, 100)), tag("small", printable(gate.summary, 200))),
        tag("div.number", tag("b", gate.state), tag("small", f"{spell_age(gate.age)} ago")),
        _strip(gate, fleet.now),
    )
    facts = [
        last.description,
        last.owner and f"Owner: {last.owner}",
        f"{counted(len(gate.runs), 'run')} since {gate.runs[0].time:%Y-%m-%d}",
        f"the last at {gate.runs[-1].time:%Y-%m-%d %H:%M} UTC, on {last.identity.data}",
    ]
    problems = [CheckState(problem, "", "fail", None, [], "") for problem in last.problems]
    # An invalid run has no checks to list, but the earlier runs still have their trends.
    measures = {check.measure: check for check in reversed(gate.last_judged.checks)}
    drawn = [check for check in gate.last_judged.checks if measures[check.measure] is check]
    drawn = [check for check in drawn if any(check.measure in run.values for run in gate.runs)]
    body = tag(
        "div.gate",
        tag("p.rest", " · ".join(printable(fact, 200) for fact in facts if fact)),
        _part("div", truncate([*problems, *last.checks], _check, _SIZES["check"] // share, "check")),
        _part("div.changes", truncate(gate.changes[::-1], _change, _SIZES["change"] // share, "change")),
        _part(
            "div.figures",
            truncate(drawn, lambda check: _trend(check, gate, fleet.now), _SIZES["trend"] // share, "trend"),
        ),
    )
    is_open = len(fleet.gates) == 1 or (standing == "fail" and place < _MOST_OPEN and len(fleet.gates) <= 10)
    return tag("details", summary, body, **({"open": ""} if is_open else {}))


def _part(container: str, body: Truncated) -> Html:
    return join(body.shown and tag(container, Html(body.shown)), body.rest and tag("p.rest", body.rest))


def _strip(gate: Gate, now: datetime) -> Html:
    """A cell for each day up to now, so that days without a run leave a gap."""
    order, by_day = list(STATES), {}
    recent = (run for run in gate.runs if (now.date() - run.time.date()).days < _STRIP_DAYS)
    for run in sorted(recent, key=lambda run: -order.index(run.verdict)):
        by_day[_STRIP_DAYS - 1 - (now.date() - run.time.date()).days] = STATES[run.verdict]
    # Passes are drawn lower, so that colour is not the only difference.
    paths = (
        tag(f"path.{standing}", d=cells)
        for standing, top in (("pass", 8), ("inconclusive", 4), ("fail", 0))
        if (cells := "".join(f"M{day}.5 {top}V16" for day, own in by_day.items() if own == standing))
    )
    box = {"viewBox": f"0 0 {_STRIP_DAYS} 18", "preserveAspectRatio": "none", "aria_hidden": "true"}
    return tag("svg.strip", tag("rect.wrong", y=17, width=_STRIP_DAYS, height=1), *paths, **box)


def _check(check: CheckState) -> Html:
    number = ""
    if check.value is not None:
        notation = notation_for(check.value, whole=abs(check.value) > 1).agreeing([check.value], check.bars)
        number = tag("div.number", tag("b", notation(check.value)))
    what = tag("div.what", printable(check.title, 300), tag("small", printable(check.remarks, 300)))
    return tag(f"div.row.slice.{check.standing}", mark(check.standing), what, number)


def _change(change: Change) -> Html:
    return tag("p", tag("b", f"{change.time:%Y-%m-%d} "), printable(change.text, 400))


def _waiver(waiver: Waiver, gate: Gate, now: datetime) -> Html:
    standing = "waived" if waiver.until >= now.date() else "fail"
    title = [tag("b", printable(gate.title, 100)), tag("span", printable(waiver.check, 300))]
    what = tag("div.what", *title, tag("small", printable(waiver.why, 300)))
    return tag(
        "article", tag(f"div.row.waiver.{standing}", mark(standing), what, tag("div", waiver.term(now)))
    )


def _trend(check: CheckState, gate: Gate, now: datetime) -> Html:
    points = [
        (run.time.timestamp(), run.values[check.measure]) for run in gate.runs if check.measure in run.values
    ]
    # The axis runs to now, so that the line of a gate that has stopped ends early.
    x = dates(points[0][0], now.timestamp())
    line = _thinned(points)
    y = around([value for _, value in line] + check.bars)
    plot = trend_plot(x, y, check.bars)
    for change in gate.changes[-10:]:
        if (time := change.time.timestamp()) > points[0][0]:
            plot.line("baseline", [(time, y.low), (time, y.high)], "policy changed")
    plot.line("model", line)
    plot.dots("point", points[:-1] if len(points) <= 12 else [], radius=2)
    plot.dots(f"value.{'skipped' if gate.is_overdue else check.standing}", points[-1:])
    runs = counted(len(points), "run")
    return plot.figure(printable(check.measure, 200), f"The worst slice, {runs}" if check.is_sliced else runs)


def _thinned(points: Sequence[Point]) -> list[Point]:
    """Fewer points that keep both ends, and every dip and peak."""
    step = math.ceil(len(points) / _STRETCHES)
    stretches = (points[start : start + step] for start in range(0, len(points), step))
    extremes = (pick(own, key=itemgetter(1)) for own in stretches for pick in (min, max))
    return sorted({points[0], *extremes, points[-1]})
