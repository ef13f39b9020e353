"""What the reports say of a watch."""

import json
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from jsonschema import Draft202012Validator

import modelgate
from tests.gate.test_watch import ACCURACY, BREAKS, DAY, START, feed

SCHEMA = json.loads((Path(modelgate.__file__).parent / "report/report.schema.json").read_text("utf-8"))


def check(data, now, report=None, **options):
    checks = [{"check": ACCURACY, "by": "region", "watch": "day", **options}, "rows >= 1"]
    return modelgate.check(data, {"columns": {"time": "t"}, "checks": checks}, now=now, report=report)


def regions(**options):
    return check(
        pl.concat([feed(BREAKS, region="<b>"), feed([5] * 25, region="c")]), START + 25 * DAY, **options
    )


def test_json_has_since_and_the_measure_says_that_it_is_watched():
    report = regions().to_dict()
    Draft202012Validator(SCHEMA).validate(report)
    assert [entry.get("since", "no key") for entry in report["checks"]] == ["2026-01-21", None, "no key"]
    assert report["checks"][0]["measure"] == "accuracy by region watched by day"
    assert regions(last="30d").outcomes[0].scope == "watched by day, last 30d"


def test_a_waived_alarm_keeps_its_onset():
    report = regions(waiver={"until": "2026-03-01", "reason": "known"})
    assert [(r.status, r.since) for r in report.outcomes[0].results()] == [
        ("waived", "2026-01-21"),
        ("pass", None),
    ]


@pytest.mark.parametrize("suffix", ["md", "xml", "html"])
def test_each_format_says_since_when(suffix, tmp_path):
    report = regions(report=tmp_path / f"report.{suffix}")
    for text in (str(report), (tmp_path / f"report.{suffix}").read_text("utf-8").replace("\\", "")):
        assert "since 2026-01-21" in text
        assert "watched by day" in text


def test_the_worst_results_have_their_values_through_time():
    periods = regions().outcomes[0].worst(1)[0].periods
    assert [each["value"] for each in periods] == pytest.approx([0.95] * 20 + [0.6] * 5)
    assert periods[1] == {"start": (START + DAY).timestamp(), "value": 0.95, "bar": 0.9}


def test_a_rule_that_allows_nothing_passes_without_a_caveat():
    assert modelgate.check(feed([0]), ["accuracy >= 1"]).outcomes[0].results()[0].reason is None


def test_a_skipped_slice_has_no_gauge(tmp_path):
    data = pl.concat([feed([5], region="a"), feed([1], 2, region="b")])
    modelgate.check(
        data, {"checks": [{"check": ACCURACY, "by": "region", "min_rows": 9}]}, report=tmp_path / "r.html"
    )
    assert (tmp_path / "r.html").read_text("utf-8").count('class="gauge"') == 1


def test_a_long_watch_by_hour_fits_the_page(tmp_path):
    hour, path = timedelta(hours=1), tmp_path / "report.html"
    data = pl.concat(feed([0, 1] * 500 + [8] * 20, 10, step=hour, region=f"<{n}>") for n in range(5))
    check(data, START + 1020 * hour, path, watch="hour")
    page = path.read_text("utf-8")
    assert page.count('class="onset fail"') == 2 * 3
    assert "<0>" not in page
    assert len(page.encode()) < 200_000
