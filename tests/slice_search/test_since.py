import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import modelgate
from modelgate import InvalidData, PolicyError, weak_slices
from modelgate.cli import main
from tests.slice_search.simulate_weak_slices import PLANTED, SINCE, finds_change, finds_change_in_noise

PLACE = np.arange(3000)
LATER, APP = PLACE >= 2400, PLACE % 3 == 0
WHEN = {"time": "at", "since": "2026-09-09"}


def feed(**columns):
    """Ten days of 300 rows. The last two are the later rows, and a third of all are from the app."""
    at = np.datetime64("2026-09-01") + (PLACE // 300).astype("m8[D]")
    return pl.DataFrame({"at": at, "channel": np.where(APP, "app", "web"), "shop": PLACE % 7, **columns})


def said(found):
    return [(each.where, each.rule) for each in found.slices]


def test_a_column_that_went_null_leads_to_its_slice(tmp_path):
    table = feed(x=np.where(LATER & APP, np.nan, PLACE % 11))
    found = weak_slices(table, "missing(column=x)", **WHEN)
    assert said(found) == [("channel = 'app'", "missing(column=x) <= 0.000")]
    level = found.slices[0].level
    assert (level.rows, level.value, level.earlier) == (200, 1, 0)
    assert (found.overall.rows, found.change.value) == (600, pytest.approx(1 / 3))
    assert found.searched == ("channel", "shop")
    assert "rose more than the other rows" in str(found)
    (tmp_path / "p.yaml").write_text(f"checks:\n{found}\n")
    assert modelgate.check(table, tmp_path / "p.yaml").verdict == "fail"


@pytest.mark.parametrize(("shift", "operator"), [(5, "<="), (-5, ">=")])
def test_a_metric_with_no_direction_is_searched_both_ways(shift, operator):
    table = feed(x=10 + (PLACE // 3) % 2 + shift * (LATER & APP))
    assert said(weak_slices(table, "mean(column=x)", **WHEN)) == [
        ("channel = 'app'", f"mean(column=x) {operator} 10.5")
    ]
    found = weak_slices(table, 'share(where="x between 10 and 11")', **WHEN)
    assert [(each.where, each.level.value) for each in found.slices] == [("channel = 'app'", 0)]


@pytest.mark.parametrize(
    ("bad", "change"), [(APP, 0), (LATER, 9), (APP & ~LATER, -3)], ids=["always", "everywhere", "mended"]
)
def test_a_slice_must_have_got_worse_and_more_so_than_the_rest(bad, change):
    error = 1 + 9 * bad + np.random.default_rng(0).uniform(-0.1, 0.1, len(PLACE))
    found = weak_slices(feed(target=PLACE * 1.0, prediction=PLACE + error), "mae", **WHEN)
    assert (found.slices, found.change.value) == ((), pytest.approx(change, abs=0.02))


def test_a_new_slice_is_compared_with_all_earlier_rows():
    table = feed(version=np.where(LATER & APP, "v2", "v1"), x=np.where(LATER & APP, np.nan, 1)).drop(
        "channel"
    )
    assert [each.where for each in weak_slices(table, "missing(column=x)", **WHEN).slices] == [
        "version = 'v2'"
    ]


@pytest.mark.parametrize("metric", SINCE)
def test_a_planted_change_is_found_and_a_healthy_feed_seldom_has_one(metric):
    assert finds_change(metric, 0, 50_000, PLANTED["single"])
    assert sum(finds_change_in_noise(metric, seed, 5000) for seed in range(5)) <= 1


@pytest.mark.parametrize(
    ("options", "error", "says"),
    [
        ({"since": "last night"}, PolicyError, "--since must be a time"),
        ({"time": None}, PolicyError, "--time COLUMN"),
        ({"since": None}, PolicyError, "With --since"),
        ({"baseline": "old.csv"}, PolicyError, "not both"),
        ({"since": "2026-10-01"}, InvalidData, "too few rows since 2026-10-01"),
        ({"since": "2026-01-01"}, InvalidData, "too few rows before 2026-01-01"),
        ({"time": "channel"}, InvalidData, "channel"),
    ],
)
def test_bad_input(options, error, says):
    with pytest.raises(error, match=says):
        weak_slices(feed(x=PLACE % 5), "mean(column=x)", **WHEN | options)


def test_the_policy_names_the_tables(tmp_path):
    noise = np.random.default_rng(0).uniform(0.5, 1.5, len(PLACE))
    feed(id=PLACE, prediction=noise + 9 * (APP & LATER)).write_csv(tmp_path / "new.csv")
    pl.DataFrame({"id": PLACE, "prediction": noise[::-1]}).write_csv(tmp_path / "old.csv")
    pl.DataFrame({"id": PLACE, "target": PLACE % 2 / 100}).write_csv(tmp_path / "truth.csv")
    policy = tmp_path / "p.yaml"
    policy.write_text(
        "data: new.csv\nlabels: truth.csv\nbaseline: {data: old.csv}\ndrift_from: absent.csv\n"
        "columns: {id: id, time: at}\nchecks: [mae <= baseline]\n"
    )

    def first(*options):
        words = ["weak-slices", "-p", str(policy), "-m", "mae", "--format", "json", "--column", "channel"]
        return json.loads(CliRunner().invoke(main, [*words, *options]).stdout)["slices"][0]

    assert first()["check"] == {"check": "mae <= baseline", "where": "channel = 'app'"}
    later = first("--since", "2026-09-09")
    assert (later["rows"], later["baseline"], later["earlier"]) == (200, None, pytest.approx(1, abs=0.05))


def test_an_estimate_is_refused():
    with pytest.raises(PolicyError, match=r"estimated\(auc\) cannot be searched"):
        weak_slices({"score": [0.1, 0.9]}, "estimated(auc)")
