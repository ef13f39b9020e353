"""The two distributions behind the worst drift results, one drawn over the other."""

from collections.abc import Sequence

from modelgate.report.findings import percent, share_name
from modelgate.report.html.checks import result_titles
from modelgate.report.html.markup import Html, short, tag
from modelgate.report.html.plot import figure, legend_entry
from modelgate.report.outcome import STATUSES, Outcome, Result

_MOST_CHARTS = 6


def _bars(before: float, now: float) -> list[Html]:
    return [
        tag("rect.before", width=f"{short(100 * before)}%", height="100%") if before else Html(),
        tag("rect.now", width=f"{short(100 * now)}%", y=4, height=6) if now else Html(),
    ]


LEGEND = tag("p.legend", legend_entry(_bars(1, 0)[0], "reference"), legend_entry(_bars(0, 1)[1], "now"))


def figures(outcomes: Sequence[Outcome]) -> list[Html]:
    """`unseen` has shares of new values alone, which make no distribution."""
    drifting = (outcome for outcome in outcomes if outcome.is_explained and outcome.metric != "unseen")
    found = [
        (outcome, result)
        for outcome in drifting
        for result in outcome.worst(_MOST_CHARTS, "fail", "inconclusive", "waived", "pass")
        if result.shares
    ]
    found.sort(key=lambda pair: (STATUSES.index(pair[1].status), pair[1].margin or 0))
    return [_overlay(*pair) for pair in found[:_MOST_CHARTS]]


def _overlay(outcome: Outcome, result: Result) -> Html:
    shares = [share for share in result.shares or () if share["kind"] != "gap"]
    most = max(max(share["before"], share["now"]) for share in shares)
    cells = []
    for share in shares:
        before, now = share["before"], share["now"]
        bars = tag("svg", *_bars(before / most, now / most), aria_hidden="true")
        cells += [tag("span", share_name(share)), bars, tag("small", f"{percent(before)} → {percent(now)}")]
    return figure(*result_titles(outcome, result), tag("div.shares", *cells))
