"""The report as one offline page of at most 200 kB, with no script."""

from importlib.resources import files

from modelgate.errors import DataError
from modelgate.report import wording
from modelgate.report.charts import Charts
from modelgate.report.html import checks, drift, watch
from modelgate.report.html.figures import figures
from modelgate.report.html.markup import Html, tag
from modelgate.report.html.policy import policy_list
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.report.truncation import Truncated, truncate, truncate_checks
from modelgate.version import __version__

# Bytes for each section. The style sheet and the heading have the rest of the 200 kB.
_SIZES = {
    "problem": 20_000,
    "check": 64_000,
    "policy": 16_000,
    "note": 7_000,
    "trend": 32_000,
    "chart": 38_000,
    "fact": 6_000,
}
_MOST_SLICES = 24


def render_html(report: Report) -> str:
    return page(f"{report.verdict.upper()}: {wording.subject(report)}", fragment(report))


def page(title: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{tag("title", title)}
<style>body {{ margin: 0 }} body > .modelgate {{ min-height: 100vh }}</style>
</head>
<body>
{body}
</body>
</html>
"""


def fragment(report: Report) -> str:
    """The report, to embed in another page such as a notebook. Its styles apply only inside it."""
    outcomes = wording.worst_first(report)
    charts = report.charts or Charts()
    problems = truncate(report.data_errors, _error, _SIZES["problem"], "problem")
    moved = truncate(drift.figures(outcomes), str, _SIZES["check"] // 4, "chart")
    watched = truncate(watch.figures(outcomes), str, _SIZES["check"] // 4, "chart")
    # The charts of drift and of watches share the room of the checks.
    room = _SIZES["check"] - len((moved.shown + watched.shown).encode())
    results = truncate_checks(outcomes, checks.check, room, _MOST_SLICES)
    notes = truncate(report.notes, note, _SIZES["note"], "note")
    return tag(
        "div.modelgate",
        tag("style", style_sheet()),
        header(report.verdict, wording.headline(report), [wording.subject(report), *wording.facts(report)]),
        section("Problems with the data", "div.list", problems),
        section("Checks", "div.list", results, checks.legend(outcomes)),
        section("Notes", "div.notes", notes),
        section("Watches", "div.figures", watched),
        section("What moved", "div.figures", moved, drift.LEGEND),
        section("Trends", "div.figures", _trends(report, outcomes)),
        section("The model", "div.figures", _charts(charts), wording.printable(charts.scope or "", 200)),
        section("The policy", "div.list.policy", policy_list(report, _SIZES["policy"])),
        section("This run", "dl", truncate(_run_facts(report), _fact, _SIZES["fact"], "fact")),
    )


def style_sheet() -> Html:
    return Html(files(__name__).joinpath("style.css").read_text(encoding="utf-8"))


def standing_of(verdict: str) -> str:
    """What gives a verdict its mark and its colour."""
    return "fail" if verdict in ("error", "invalid") else verdict


def badge(verdict: str, label: str | None = None) -> Html:
    return tag("strong", f"{wording.MARKS[standing_of(verdict)]} {(label or verdict).upper()}")


def header(verdict: str | None, headline: str, facts: list[str], label: str | None = None) -> Html:
    about = tag("div", tag("h1", headline), tag("p", " · ".join(facts)))
    if verdict is None:
        return tag("header.skipped", about)
    return tag(f"header.{standing_of(verdict)}", badge(verdict, label), about)


def note(text: str) -> Html:
    return tag("p", wording.printable(text))


def section(title: str, container: str, body: Truncated, aside: str = "") -> str:
    if not body.shown and not body.rest:
        return ""
    heading = tag("div.heading", tag("h2", title), aside)
    return tag("section", heading, tag(container, Html(body.shown)), body.rest and tag("p.rest", body.rest))


def _trends(report: Report, outcomes: list[Outcome]) -> Truncated:
    def trend(outcome: Outcome) -> Html:
        return checks.trend(outcome, report.trends[outcome.measure], report.time)

    return truncate([o for o in outcomes if report.trends.get(o.measure)], trend, _SIZES["trend"], "trend")


def _charts(charts: Charts) -> Truncated:
    drawn = truncate(figures(charts), str, _SIZES["chart"], "chart")
    if charts.problem:
        return Truncated(drawn.shown, f"There are no charts: {wording.printable(charts.problem, 300)}")
    return drawn


def _error(error: DataError) -> Html:
    examples = [tag("code", example) for example in wording.error_examples(error)]
    hint = [tag("p", wording.printable(error.hint))] if error.hint else []
    return tag("article.fail.problem", tag("b", wording.error_text(error)), tag("p", *examples), *hint)


def _run_facts(report: Report) -> list[tuple[str, str]]:
    facts = {
        "Time": f"{report.time:%Y-%m-%d %H:%M:%S} UTC",
        "Task": report.task,
        "Tool": f"modelgate {__version__}",
    }
    if not report.digests:
        return list(facts.items())
    facts["Policy SHA-256"] = report.digests.policy
    if report.digests.model:
        facts["Model SHA-256"] = report.digests.model
    data = [("Data SHA-256", f"{digest}  {name}") for name, digest in report.digests.data.items()]
    return [*facts.items(), *data]


def _fact(fact: tuple[str, str]) -> str:
    return tag("dt", fact[0]) + tag("dd", wording.printable(fact[1], 300))
