"""A drift result says what moved, in every format."""

import json
from importlib.resources import files

import jsonschema
import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import modelgate
from modelgate.report.findings import percent
from modelgate.report.github import render_annotations
from modelgate.report.html import render_html
from modelgate.report.junit import render_junit
from modelgate.report.markdown import render_markdown
from modelgate.report.text import render_text
from tests.metrics.tables import shrink_batches
from tests.report.samples import ODD_TEXT

PSI = "psi(column=x) <= 0.2"


def check(now, before, rule=PSI, **settings):
    now, before = ({"x": side} if isinstance(side, list) else side for side in (now, before))
    return modelgate.check(now, {"checks": [rule], **settings}, drift_from=before)


def shares(report, at=0):
    return [tuple(share.values()) for share in report.to_dict()["checks"][at]["shares"]]


def test_a_feature_that_went_missing():
    report = check([1, 2] * 35 + [None] * 30, [1, 2] * 50)
    assert shares(report) == [
        ("bin", "1", 0.5, 0.35),
        ("bin", "2", 0.5, 0.35),
        ("missing", "missing", 0, 0.3),
    ]
    for render in (
        render_text,
        render_markdown,
        render_junit,
        lambda r: render_annotations(r)[0],
        render_html,
    ):
        assert "missing: 0% → 30%, 1: 50% → 35%" in render(report).replace("%25", "%")
    assert "missing: 0% -> 30%" in render_text(report, ascii_only=True)
    schema = json.loads(files("modelgate.report").joinpath("report.schema.json").read_text())
    jsonschema.validate(report.to_dict(), schema)


def test_a_rare_new_category_comes_before_larger_moves():
    report = check(["a"] * 90 + ["b"] * 8 + ["missing"] * 2, ["a", "b"])
    assert 'new "missing": 0% → 2%, "b": 50% → 8%, "a": 50% → 90%' in str(report)


def test_ranges_are_named_by_their_edges():
    report = check([0.0] * 5 + [200.0] * 5, [float(n) for n in range(1, 101)])
    assert "up to 10.5: 10% → 50%, above 90.5: 10% → 50%, 10.5 to 20.5: 10% → 0%" in str(report)
    assert "1 to 3: 0% → 100%" in str(check([2], [1, 3]))


def test_many_categories_are_summed_up():
    found = shares(check([f"c{n}" for n in range(50, 150)], [f"c{n}" for n in range(100)]))
    assert [name for kind, name, *_ in found if kind == "rest"] == ["92 more", "47 more new"]
    assert np.sum([share[2:] for share in found], axis=0) == approx([1, 1])


def test_ks_distance_says_where(monkeypatch):
    shrink_batches(monkeypatch)
    before = list(range(100))
    report = check([*range(70), *[200] * 30], before, "ks_distance(column=x) <= 0.1")
    assert shares(report)[-1] == ("gap", "200 or more", 0, 0.3)
    assert shares(report)[-2] == ("bin", "above 90", approx(0.09), 0.3)
    lower = check([*range(40)], before, "ks_distance(column=x) <= 0.1")
    assert str(lower).endswith("; above 39: 60% → 0%")
    assert "missing: 0% → 50%" in str(check(before + [None] * 100, before, "ks_distance(column=x) <= 0.1"))


def test_unseen_names_the_commonest_new_values_and_overlap_names_none():
    now = {"x": ["web", "tv", "kiosk", None, "kiosk"], "w": [5, 1, 1, 1, 2]}
    report = check(now, ["web"], "unseen(column=x) <= 0", columns={"weight": "w"})
    assert 'new "kiosk": 0% → 30%, new "tv": 0% → 10%, missing: 0% → 10%' in str(report)
    leak = check(["Ada"], ["Ada"], "overlap(column=x) <= 0")
    assert "Ada" not in str(leak) + json.dumps(leak.to_dict()) + render_html(leak)


def test_only_the_worst_slices_are_explained():
    now = pl.DataFrame(
        [(g, "b" if row < g else "a") for g in range(30) for row in range(30)], ["g", "x"], orient="row"
    )
    entries = check(now, ["a"], {"check": PSI, "by": "g"}).to_dict()["checks"]
    explained = {int(e["slice"]["g"]): e["shares"][-1]["now"] for e in entries if e["shares"]}
    assert explained == approx({g: g / 30 for g in range(20, 30)})


def test_the_page_draws_the_worst_columns_and_keeps_names_as_text():
    names = [f"{n}{ODD_TEXT * 9}" for n in range(40)]
    now, before = ({f"x{n}": own for n in range(12)} for own in (names[:30], names[10:]))
    page = render_html(check(now, before, 'psi(column="*") <= 0.2'))
    assert 1 <= page.count('class="shares"') <= 6
    assert '<b x="1">' not in page
    assert len(page.encode()) < 200_000


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1, "100%"), (0.3, "30%"), (0.1234, "12.3%"), (2e-6, "0.0002%"), (0.9999, "99.99%")],
)
def test_only_none_and_all_are_rounded_to_the_ends(share, text):
    assert percent(share) == text
