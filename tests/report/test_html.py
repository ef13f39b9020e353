import json
import math
import os
import re
import shutil
import subprocess
from datetime import timedelta
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelgate.report.charts import Charts, Confusion, Curves, Fit, ModelCharts
from modelgate.report.html.axis import around, linear, log_odds
from tests.report.samples import (
    NOW,
    ODD_TEXT,
    REPORTS,
    crowded,
    many_slices,
    mixed,
    odd,
    outcome,
    report,
    result,
)

LINE = tuple((n / 300, math.sqrt(n / 300)) for n in range(301))
BINARY = ModelCharts(
    Curves(LINE, LINE, LINE[::30], LINE, LINE, 0.1), Confusion(("0", "1"), ((8, 1), (2, 4))), 0.5
)
REGRESSION = ModelCharts(fit=Fit(LINE, LINE[::30], (0, 1), ((0.5, 0.0), (0.1, 0.4))))
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def find(self, name):
        return [attributes for _, attributes in self.elements if attributes.get("class") == name]


@pytest.mark.parametrize("build", REPORTS)
def test_the_page_needs_nothing_else(build):
    text = build().render("html")
    assert not re.search(r"<script|<link|<img|src=|href=|url\(|@import", text)
    assert any(build().verdict.upper() in part for part in Page(text).texts)


def test_text_stays_text():
    page = Page(odd().render("html"))
    assert not any(tag == "b" and attributes for tag, attributes in page.elements)
    assert any(part.startswith(ODD_TEXT[:30]) for part in page.texts)


def test_the_page_is_bounded():
    text = crowded(charts=Charts(BINARY, BINARY)).render("html")
    assert len(text.encode()) <= 200_000
    assert re.findall(r"more (\w+) not shown", text) == ["problems", "checks", "notes", "trends", "facts"]


def test_a_forest_plot_shows_the_worst_slices():
    page = Page(report(many_slices(100_000)).render("html"))
    assert [part for part in page.texts if part.startswith("shop=")] == [f"shop={n:06}" for n in range(24)]
    assert "80,000 of 100,000 slices failed; the worst 24 are shown" in page.texts


@pytest.mark.parametrize(("rule", "shaded"), [("m >= 0.8", ("0%", "90%")), ("m <= 0.8", ("90%", "10%"))])
def test_a_check_is_drawn_to_scale(rule, shaded):
    # The axis runs from 0.35 to 0.85: the numbers' range, and an eighth of it on each side.
    page = Page(report(outcome(rule, result("pass", 0.6, (0.4, 0.7)))).render("html"))
    interval, value, wrong = (page.find(name)[-1] for name in ("interval", "value", "wrong"))
    assert (interval["x1"], value["cx"], interval["x2"]) == ("10%", "50%", "70%")
    assert (wrong["x"], wrong["width"]) == shaded


@pytest.mark.parametrize(
    ("model", "titles"),
    [
        (BINARY, ["ROC", "Precision and recall", "Calibration", "Threshold sweep"]),
        (REGRESSION, ["Predicted against actual", "Residuals"]),
    ],
)
def test_charts_overlay_the_baseline(model, titles):
    page = Page(mixed(charts=Charts(model, model)).render("html"))
    assert [plot["aria-label"] for plot in page.find("plot")] == titles
    assert page.find("baseline")


def test_only_checks_with_earlier_runs_have_a_trend():
    page = Page(mixed(trends={"f1": [(NOW - timedelta(days=1), 0.9)]}).render("html"))
    assert [plot["aria-label"] for plot in page.find("plot")] == ["f1 ≥ 0.8"]


def test_ticks_are_round():
    assert [label for _, label in linear(-1200, 4100).ticks] == ["0", "2k", "4k"]
    assert [label for _, label in linear(0, 7200, seconds=True).ticks] == [
        "0h",
        "0.5h",
        "1.0h",
        "1.5h",
        "2.0h",
    ]
    assert log_odds(0.01, 0.99)(0.5) == pytest.approx(0.5)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=3), st.booleans())
def test_any_numbers_get_an_axis(values, seconds):
    axis = around(values, seconds=seconds)
    assert len(axis.ticks) <= 7
    assert all(0 <= axis(value) <= 1 for value in values)


MEASURE = """<script>
const style = selector => getComputedStyle(document.querySelector(selector));
const host = () => ["#host h1", "#host .row", "#host i"].map(style).map(s => [...s].map(p => s[p])).join();
const before = host(), outer = document.querySelector("#outer");
outer.append(document.querySelector("template").content);
document.body.textContent = JSON.stringify({
  untouched: host() == before,
  overflow: outer.scrollWidth - outer.clientWidth,
  page: style(".modelgate").backgroundColor,
  plots: [...document.querySelectorAll(".plot")].filter(plot => plot.clientHeight > 150).length,
});
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
@pytest.mark.parametrize(("width", "dark"), [(1000, False), (360, True)])
def test_in_a_browser_it_fits_and_leaves_a_notebook_alone(tmp_path, width, dark):
    inside = mixed(charts=Charts(BINARY, BINARY))._repr_html_()
    page = tmp_path / "notebook.html"
    page.write_text(
        '<!doctype html><meta charset="utf-8">'
        '<div id="host" style="width:300px"><h1>a</h1><p class="row fail"><i>b</i></p></div>'
        f'<div id="outer" style="width:{width}px"></div><template>{inside}</template>{MEASURE}',
        encoding="utf-8",
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += f" --blink-settings=preferredColorScheme={int(not dark)}"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = [CHROMIUM, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60, check=True).stdout
    seen = json.loads(re.search(r"<body>(\{.*?\})", dom)[1])
    assert (int(re.search(r"\d+", seen.pop("page"))[0]) < 128) == dark
    assert seen == {"untouched": True, "overflow": 0, "plots": 4}
