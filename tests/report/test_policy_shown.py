"""A reviewer can tell from a report what was measured, on which rows, and against what."""

import re
from html import unescape
from xml.etree import ElementTree

import pytest

import modelgate

ODD = "<script>alert(1)</script> ``` </details> @all \x1b[2J"
DATA = {"id": [1, 2, 3, 4], "p_bad": [0.9, 0.2, 0.1, 0.3], "age": [30, 30, 70, 30], "site": list("aaab")}
LABELS = {"id": [1, 2, 3, 4], "label": [1, 0, 1, 0]}
WAIVER = {"until": "2999-01-01", "reason": "too new", "slice": "b", "approved_by": "Ana"}
POLICY = {
    "owner": "credit-risk",
    "description": ODD,
    "columns": {"score": "p_bad", "id": "id"},
    "labels": "usual.csv",
    "where": "age < 60",
    "schema": {"columns": {"age": {"in_range": [18, 120]}}},
    "checks": [{"check": "auc >= 0.9", "by": "site", "owner": "fair-lending", "waiver": WAIVER}],
}


@pytest.fixture(scope="module")
def report():
    return modelgate.check(DATA, POLICY, labels=LABELS, baseline="unread.csv")


def shown(report, format):
    text = report.render(format)
    if format == "junit":
        return "\n".join(f"{p.get('name')}: {p.get('value')}" for p in ElementTree.XML(text).iter("property"))
    return unescape(re.sub("<.*?>", "", text.replace("<dd>", ": "))) if format == "html" else text


@pytest.mark.parametrize("format", ["html", "markdown", "junit"])
def test_the_whole_policy_is_shown(report, format):
    text = shown(report, format)
    for said in (
        "owner: credit-risk",
        "inputs.labels: dict of columns",
        "where: age < 60",
        "columns.score: p_bad",
        "schema.columns.age: in_range(min_value: 18, max_value: 120)",
        "owner: fair-lending",
        "waiver: until 2999-01-01 for b, approved by Ana: too new",
        ODD.replace("\x1b", r"\x1b"),
    ):
        assert said in text


def test_users_text_is_no_markup(report):
    assert "<script" not in report.render("html")
    before, _, after = report.render("markdown").split("\n````")
    assert "script" not in before + after


def test_the_terminal_shows_the_filter(report):
    assert "3 rows, where age < 60, 1 filtered out" in str(report).splitlines()[0]


def test_only_the_tables_that_are_read_are_named(report):
    assert report.to_dict()["inputs"] == {"data": "dict of columns", "labels": "dict of columns"}


def test_a_long_policy_is_cut_short_and_says_so():
    checks = [{"check": f"count >= {n}", "description": "<" * 900} for n in range(100)]
    policy = {"derive": {f"c{n}": f"'{'<' * 900}'" for n in range(20)}, "where": "age < 60", "checks": checks}
    report = modelgate.check(DATA, policy)
    for format, size in (("html", 200_000), ("markdown", 65_536)):
        assert len(report.render(format).encode()) < size
        assert "where: age < 60" in shown(report, format)
        assert "not shown" in shown(report, format)
