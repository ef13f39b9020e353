"""The report as one offline page of at most 200 kB, with no script."""

from __future__ import annotations

from importlib.resources import files
from typing import TYPE_CHECKING

from modelgate.report import wording
from modelgate.report.budget import fit, fit_checks
from modelgate.report.charts import Charts
from modelgate.report.html import checks
from modelgate.report.html.figures import figures
from modelgate.report.html.markup import Html, tag
from modelgate.version import __version__

if TYPE_CHECKING:
    from modelgate.errors import DataError
    from modelgate.report.model import Report

# Bytes for each section. The style sheet and the heading have the rest of the 200 kB.
_SIZES = {"problem": 20_000, "check": 80_000, "note": 7_000, "trend": 32_000, "chart": 38_000, "fact": 6_000}


def render_html(report: Report) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{tag("title", f"{report.verdict.upper()}: {wording.subject(report)}")}
<style>body {{ margin: 0 }} body > .modelgate {{ min-height: 100vh }}</style>
</head>
<body>
{fragment(report)}
</body>
</html>
"""


def fragment(report: Report) -> str:
    """The report for a page that is not ours: every rule of its style sheet is inside `.modelgate`."""
    outcomes = wording.worst_first(report)
    trending = [outcome for outcome in outcomes if report.trends.get(outcome.measure)]
    trends = fit(
        trending, lambda o: checks.trend(o, report.trends[o.measure], report.time), _SIZES["trend"], "trend"
    )
    notes = fit(report.notes, lambda note: tag("p", wording.printable(note)), _SIZES["note"], "note")
    charts = report.charts or Charts()
    drawn, undrawn = fit(figures(charts), str, _SIZES["chart"], "chart")
    if charts.problem:
        undrawn = f"There are no charts: {wording.printable(charts.problem, 300)}"
    return tag(
        "div.modelgate",
        tag("style", Html(files(__name__).joinpath("style.css").read_text(encoding="utf-8"))),
        _header(report),
        _section(
            "Problems with the data",
            "div.list",
            fit(report.data_errors, _error, _SIZES["problem"], "problem"),
        ),
        _section(
            "Checks",
            "div.list",
            fit_checks(outcomes, checks.check, _SIZES["check"], 24),
            checks.legend(outcomes),
        ),
        _section("Notes", "div.notes", notes),
        _section("Trends", "div.figures", trends),
        _section("The model", "div.figures", (drawn, undrawn), wording.printable(charts.scope or "", 200)),
        _section("This run", "dl", fit(_record(report), _fact, _SIZES["fact"], "fact")),
    )


def _section(title: str, container: str, fitted: tuple[str, str], aside: str = "") -> str:
    body, rest = fitted
    if not body and not rest:
        return ""
    heading = tag("div.heading", tag("h2", title), aside)
    return tag("section", heading, tag(container, Html(body)), rest and tag("p.rest", rest))


def _header(report: Report) -> Html:
    standing = "fail" if report.verdict == "invalid" else report.verdict
    return tag(
        f"header.{standing}",
        tag("strong", f"{wording.MARKS[standing]} {report.verdict.upper()}"),
        tag(
            "div",
            tag("h1", wording.headline(report)),
            tag("p", " · ".join([wording.subject(report), *wording.facts(report)])),
        ),
    )


def _error(error: DataError) -> Html:
    examples = [tag("code", example) for example in wording.error_examples(error)]
    hint = [tag("p", wording.printable(error.hint))] if error.hint else []
    return tag("article.fail.problem", tag("b", wording.error_text(error)), tag("p", *examples), *hint)


def _record(report: Report) -> list[tuple[str, str]]:
    record = {
        "Time": f"{report.time:%Y-%m-%d %H:%M:%S} UTC",
        "Task": report.task,
        "Tool": f"modelgate {__version__}",
    }
    if not report.digests:
        return list(record.items())
    record["Policy SHA-256"] = report.digests.policy
    if report.digests.model:
        record["Model SHA-256"] = report.digests.model
    data = [("Data SHA-256", f"{digest}  {name}") for name, digest in report.digests.data.items()]
    return [*record.items(), *data]


def _fact(fact: tuple[str, str]) -> str:
    return tag("dt", fact[0]) + tag("dd", wording.printable(fact[1], 300))
