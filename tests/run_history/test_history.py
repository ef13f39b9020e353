import errno
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Barrier

import numpy as np
import polars as pl
import pytest

import modelgate
from modelgate.run_history import folder as stored_runs
from modelgate.run_history import run as history

ROOT = Path(__file__).parents[2]
START = datetime(2026, 3, 1, tzinfo=UTC)
RULES = ["recall >= 0.5", "recall >= previous - 0.05"]


def caught(hits, of=100, **columns):
    """A table whose recall is hits / of."""
    table = pl.DataFrame({"label": [1] * of + [0], "prediction": [1] * hits + [0] * (of - hits + 1)})
    return table.with_columns(**{name: pl.lit(value, pl.String) for name, value in columns.items()})


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "runs"


@pytest.fixture
def night(runs):
    def night(day, table, policy=RULES, **options):
        return modelgate.check(table, policy, history=runs, now=START + timedelta(days=day), **options)

    return night


def last(report, *keys):
    entry = report.to_dict()["checks"][-1]
    return tuple(entry[key] for key in keys or ("status", "reference"))


def test_previous_is_the_last_passing_run_that_is_not_in_the_future(night, runs):
    assert night(0, caught(90), first_run=True).passed
    assert last(night(1, caught(87))) == ("pass", 0.9)
    assert last(night(2, caught(70))) == ("fail", 0.87)
    assert night(3, caught(70).drop("label")).verdict == "invalid"
    assert last(night(9, caught(99))) == ("pass", 0.87)
    assert last(night(4, caught(70))) == ("fail", 0.87)
    verdicts = [json.loads(file.read_text())["verdict"] for file in sorted(runs.iterdir())]
    assert verdicts == ["pass", "pass", "fail", "invalid", "fail", "pass"]


def test_a_lost_history_is_not_a_pass(night):
    status, reason = last(night(0, caught(90)), "status", "reason")
    assert status == "undefined"
    assert "--first-run" in reason


def test_runs_at_the_same_time_have_an_order(night):
    night(0, caught(80), first_run=True)
    for hits in range(81, 93):
        assert last(night(0, caught(hits))) == ("pass", (hits - 1) / 100)


def test_a_first_run_measures_the_rules_that_it_skips(night):
    policy = ["accuracy >= 0.5", "recall >= previous"]
    assert last(night(0, caught(90), policy, first_run=True), "status", "value", "bar") == (
        "skipped",
        0.9,
        None,
    )
    assert last(night(1, caught(80), policy)) == ("fail", 0.9)
    with pytest.raises(modelgate.PolicyError, match="skips every blocking check"):
        night(2, caught(90), policy[1:], first_run=True)


def test_a_constant_first_run_does_not_become_the_bar(night):
    report = night(0, caught(0), ["rows > 0", "recall >= previous"], first_run=True)
    assert (report.verdict, last(report, "metric", "status")) == ("fail", ("constant_output", "fail"))


def test_a_first_run_stores_the_value_of_a_waived_rule(night):
    waived = {"check": "recall >= previous", "waiver": {"until": "2026-03-01", "reason": "new"}}
    assert night(0, caught(90), ["rows > 0", waived], first_run=True).passed
    assert last(night(1, caught(80), ["rows > 0", waived])) == ("fail", 0.9)


def test_a_warning_gets_its_earlier_value_without_a_first_run(night):
    policy = ["accuracy >= 0.5", {"check": "recall >= previous", "severity": "warn"}]
    assert last(night(0, caught(90), policy)) == ("undefined", None)
    assert last(night(1, caught(95), policy)) == ("pass", 0.9)


def test_results_match_on_measure_and_slice(night):
    def named(check):
        return {"name": "fraud", "checks": ["accuracy >= 0.1", check]}

    first = pl.concat([caught(90, region="EU"), caught(60, region=None), caught(5, 5, region="small")])
    night(0, first, named({"check": "recall >= 0.5", "by": "region", "min_rows": 20}))
    second = pl.concat([caught(70, region=region) for region in ("EU", "new", "small", None)])
    entries = night(1, second, named({"check": "sensitivity > previous", "by": "region"})).to_dict()["checks"]
    assert {entry["slice"]["region"]: (entry["status"], entry["reference"]) for entry in entries[1:]} == {
        "EU": ("fail", 0.9),
        "new": ("undefined", None),
        "small": ("undefined", None),
        None: ("pass", 0.6),
    }
    filtered = named({"check": "accuracy >= previous", "where": "region is not null"})
    assert last(night(2, second, filtered)) == ("undefined", None)


def test_a_gap_has_a_previous(night):
    policy = ["accuracy >= 0.1", {"check": "gap(recall) <= previous", "by": "g"}]
    night(0, pl.concat([caught(75, g="a"), caught(50, g="b")]), policy, first_run=True)
    assert last(night(1, pl.concat([caught(90, g="a"), caught(50, g="b")]), policy)) == ("fail", 0.25)


@pytest.mark.parametrize(
    "excuse", [{"severity": "warn"}, {"waiver": {"until": "2026-03-01", "reason": "new"}}]
)
def test_the_zero_shown_for_an_undefined_metric_is_no_value(night, excuse):
    policy = {
        "name": "n",
        "allow_constant": True,
        "checks": ["rows > 0", {"check": "precision > 0", **excuse}],
    }
    assert night(0, caught(0), policy).passed
    assert last(night(1, caught(9), policy | {"checks": ["precision >= previous"]})) == ("undefined", None)


@pytest.mark.parametrize("stored_level", [0.8, 0.95])
def test_confidence_counts_the_noise_of_both_runs(night, stored_level):
    night(0, caught(8000, 10_000), {"name": "n", "confidence": stored_level, "checks": RULES[:1]})
    policy = {"name": "n", "confidence": 0.99, "checks": ["recall >= previous"]}
    status, interval = last(night(1, caught(7880, 10_000), policy), "status", "difference_interval")
    reach = 2.5758 * np.sqrt((0.8 * 0.2 + 0.788 * 0.212) / 10_000)
    assert status == "inconclusive"
    assert interval == pytest.approx([-0.012 - reach, -0.012 + reach], abs=3e-4)


@pytest.mark.parametrize(
    "change",
    [
        {"name": "other"},
        {"where": "model = 'a'"},
        {"columns": {"prediction": "twin"}},
        {"task": "multiclass"},
    ],
)
def test_gates_that_share_a_folder_are_kept_apart(night, change):
    policy = {"name": "n", "checks": ["accuracy > 0.5", "accuracy >= previous"]}
    table = caught(90, model="a").with_columns(twin="prediction")
    night(0, table, policy, first_run=True)
    other = night(1, table, policy | change)
    assert (last(other), other.trends) == (("undefined", None), {})
    assert night(2, table, policy).passed


def test_without_a_file_the_measures_are_the_gate(night):
    night(0, caught(90), first_run=True)
    assert last(night(1, caught(90), ["recall > 0.1", "recall >= previous - 1%"])) == ("pass", 0.9)
    assert last(night(2, caught(90), ["precision > 0.1", *RULES])) == ("undefined", None)


@pytest.mark.parametrize("in_git", [True, False])
def test_a_policy_file_keeps_its_history_when_edited_or_moved_with_it(tmp_path, monkeypatch, in_git):
    project = tmp_path / "first" / "project"
    for folder in ("a", "b", *[".git"] * in_git):
        (project / folder).mkdir(parents=True)
    for folder in "ab":
        (project / folder / "gate.yaml").write_text(f"checks: {RULES}")
    monkeypatch.chdir(project)
    modelgate.check(caught(90), "a/gate.yaml", history="runs", first_run=True)
    assert last(modelgate.check(caught(90), "b/gate.yaml", history="runs")) == ("undefined", None)

    moved = shutil.copytree(project, tmp_path / "second" / "project")
    cache = shutil.move(moved / "runs", tmp_path / "cache") if in_git else "../runs"
    monkeypatch.chdir(moved / "a")
    Path("gate.yaml").write_text("checks: [precision > 0.1, recall >= previous - 1%]")
    assert last(modelgate.check(caught(90), "gate.yaml", history=cache)) == ("pass", 0.9)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[: len(text) // 2],
        lambda text: "\0" * 100,
        lambda text: "[]",
        lambda text: text.replace('"schema_version": 1', '"schema_version": 2'),
        lambda text: text.replace('"verdict": "pass"', '"verdict": "fail"'),
        lambda text: text.replace('"value":0.9', '"value":-Infinity'),
        lambda text: text.replace('"value":0.9', '"value":"0.9"'),
    ],
)
def test_a_damaged_previous_run_is_named_and_not_skipped(night, runs, damage):
    night(0, caught(60), first_run=True)
    night(1, caught(90))
    file = max(runs.iterdir())
    file.write_text(damage(file.read_text()))
    report = night(2, caught(60))
    assert (report.verdict, last(report)) == ("fail", ("undefined", None))
    assert file.name in last(report, "reason")[0]


def test_a_damaged_file_that_cannot_be_the_previous_run_is_a_note(night, runs):
    night(0, caught(90), first_run=True)
    night(1, caught(90))
    min(runs.iterdir()).write_text("{")
    report = night(2, caught(90))
    assert report.passed
    assert min(runs.iterdir()).name in report.notes[-1]


def test_a_renamed_report_counts_and_other_json_blocks(night, runs):
    night(0, caught(90), first_run=True)
    next(runs.iterdir()).rename(runs / "renamed.json")
    (runs / "README.txt").write_text("Nightly runs")
    assert last(night(1, caught(90))) == ("pass", 0.9)
    (runs / "settings.json").write_text("{}")
    report = night(2, caught(90))
    assert not report.passed
    assert "settings.json" in last(report, "reason")[0]


def test_trends_hold_the_worst_slice_of_each_run(night):
    policy = [{"check": ["recall >= 0.6", "fnr <= 0.4"], "by": "g"}]
    for day, hits in enumerate([75, 50, 80]):
        report = night(day, pl.concat([caught(hits, g="a"), caught(70, g="b")]), policy)
    days = [START, START + timedelta(days=1)]
    assert pickle.loads(pickle.dumps(report)).trends == {
        "recall by g": list(zip(days, [0.7, 0.5], strict=True)),
        "fnr by g": list(zip(days, [0.3, 0.5], strict=True)),
    }
    assert "Trends" in report.render("html")


def test_a_long_history_opens_few_files(night, runs, monkeypatch):
    night(0, caught(90), first_run=True)
    night(1, caught(10))
    failed = max(runs.iterdir())
    for copy in range(500):
        os.link(failed, failed.with_stem(f"{failed.stem}{copy}"))
    opened, read = [], stored_runs.read_report
    monkeypatch.setattr(stored_runs, "read_report", lambda path: opened.append(path) or read(path))
    assert last(night(2, caught(90))) == ("pass", 0.9)
    assert len(opened) == history.TREND_RUNS + 1


def test_twenty_runs_at_once_lose_nothing(night, runs, monkeypatch):
    night(0, caught(50), first_run=True)
    together, fsync = Barrier(20, timeout=60), os.fsync

    def sync_once_all_are_writing(file):
        together.wait()
        fsync(file)

    monkeypatch.setattr(os, "fsync", sync_once_all_are_writing)
    with ThreadPoolExecutor(20) as pool:
        assert all(pool.map(lambda hits: night(1, caught(hits)), range(51, 71)))
    stored = [json.loads(file.read_text())["checks"][0]["value"] for file in runs.iterdir()]
    assert sorted(stored) == [hits / 100 for hits in range(50, 71)]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_run_killed_while_writing_leaves_the_history_readable(night, runs):
    night(0, caught(90), first_run=True)
    script = f"""
import os, signal, modelgate
def die_halfway(file):
    os.ftruncate(file, 100)
    os.kill(os.getpid(), signal.SIGKILL)
os.fsync = die_halfway
modelgate.check({{"label": [1, 0], "prediction": [1, 0]}}, {RULES}, history={str(runs)!r}, now="2026-03-02")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == -signal.SIGKILL
    assert len(list(runs.iterdir())) == 2
    assert last(night(2, caught(90))) == ("pass", 0.9)


def test_a_full_disk_is_no_pass_and_leaves_the_history_readable(night, runs, monkeypatch):
    def full(file):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    night(0, caught(90), first_run=True)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        report = night(1, caught(99))
    assert report.exit_code == 3
    assert "the history cannot be written: No space left" in str(report)
    assert len(list(runs.iterdir())) == 1
    assert last(night(2, caught(90))) == ("pass", 0.9)


def test_a_history_must_be_a_local_folder(night, runs):
    runs.write_text("")
    assert night(0, caught(90), first_run=True).verdict == "invalid"
    for name in ("", "s3://bucket/runs"):
        with pytest.raises(modelgate.PolicyError, match="needs a folder"):
            modelgate.check(caught(90), RULES, history=name)


def stored_table(hits):
    table = pl.concat([caught(hits, region="EU"), caught(hits - 10, region="Zürich")])
    return table.select("label", "region", decision="prediction", score="prediction")


def test_a_run_stored_by_version_1_is_found_and_read(runs):
    shutil.copytree(ROOT / "tests/stored/version-1", runs)
    report = modelgate.check(stored_table(90), ROOT / "tests/stored/gate.yaml", history=runs, now=START)
    assert [entry["reference"] for entry in report.to_dict()["checks"]] == [None, 0.9, 0.8, 1.0]
    assert report.trends["accuracy"] == [(datetime(2026, 1, 1, tzinfo=UTC), 172 / 202)]
    assert report.passed


EXCUSES = [{"severity": "warn"}, {"waiver": {"until": "2026-03-03", "reason": "incident"}}]


@pytest.mark.parametrize("excuse", EXCUSES)
def test_an_excused_slice_keeps_its_earlier_value(night, excuse):
    def regions(a, b):
        return pl.concat([caught(a, g="a"), caught(b, g="b")])

    policy = [{"check": rule, "by": "g"} | own for rule, own in zip(RULES, ({}, excuse), strict=True)]
    night(0, regions(90, 80), policy, first_run=True)
    assert night(1, regions(60, 82), policy).passed
    assert night(2, regions(61, 84), policy).passed
    entries = night(3, regions(61, 84), policy).to_dict()["checks"][-2:]
    assert [(entry["status"], entry["reference"]) for entry in entries] == [("fail", 0.9), ("pass", 0.84)]


@pytest.mark.parametrize("excuse", EXCUSES)
def test_previous_holds_a_result_steady_that_misses_another_bar(night, excuse):
    policy = ["rows > 0", {"check": "recall >= 0.99", **excuse}, RULES[1]]
    night(0, caught(70), policy, first_run=True)
    assert last(night(1, caught(80), policy)) == ("pass", 0.7)
    assert last(night(2, caught(70), policy)) == ("fail", 0.8)


@pytest.mark.parametrize("excuse", EXCUSES)
def test_a_new_previous_rule_does_not_start_from_an_excused_night(night, excuse):
    policy = {"name": "n", "checks": ["rows > 0", {"check": "recall >= 0.8", **excuse}]}
    night(0, caught(90), policy)
    assert night(1, caught(60), policy).passed
    assert last(night(2, caught(60), policy | {"checks": RULES})) == ("fail", 0.9)


@pytest.mark.parametrize("excuse", [{"inconclusive": "pass"}, EXCUSES[0]])
def test_an_inconclusive_result_does_not_lower_the_bar(night, excuse):
    policy = ["rows > 0", {"check": "recall >= previous", "confidence": 0.95, **excuse}]
    night(0, caught(380, 400), policy, first_run=True)
    assert last(night(1, caught(3, 4), policy)) == ("inconclusive", 0.95)
    assert last(night(2, caught(4, 4), policy)) == ("inconclusive", 0.95)
    assert last(night(3, caught(120, 400), policy)) == ("fail", 0.95)


def test_a_result_that_was_always_inconclusive_keeps_its_oldest_value(night):
    policy = {"name": "n", "confidence": 0.95, "inconclusive": "pass", "checks": ["recall >= 0.88"]}
    night(0, caught(90), policy)
    night(1, caught(3, 4), policy)
    policy["checks"] = ["recall >= previous"]
    assert last(night(2, caught(88), policy)) == ("inconclusive", 0.9)
    assert last(night(3, caught(1000, 1000), policy)) == ("pass", 0.9)
    assert last(night(4, caught(90), policy)) == ("fail", 1.0)
