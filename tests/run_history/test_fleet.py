import json
import shutil
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import modelgate
from modelgate.cli import main
from modelgate.run_history.folder import stamp
from modelgate.run_history.page import _thinned
from tests.run_history.test_history import START, caught

STORED = Path(__file__).parents[1] / "stored" / "version-1"
WAIVER = {"until": "2026-03-10", "reason": "new market", "slice": "b", "approved_by": "Ana"}
WAIVED = {"check": "recall >= 0.8", "by": "g", "waiver": WAIVER}
REGIONS = pl.concat([caught(90, g="a"), caught(60, g="b")])


@pytest.fixture
def night(tmp_path):
    def night(day, name, table=None, checks=("recall >= 0.8",), **policy):
        policy |= {"name": name, "checks": list(checks)}
        table = caught(90) if table is None else table
        return modelgate.check(table, policy, history=tmp_path, now=START + timedelta(days=day))

    return night


def run(folder, day, *options):
    now = str(START + timedelta(days=day))
    return CliRunner().invoke(main, ["history", str(folder), "--now", now, *map(str, options)])


def fleet(folder, day):
    return json.loads(run(folder, day, "--format", "json").stdout)


def states(folder, day):
    return [(gate["gate"], gate["state"]) for gate in fleet(folder, day)["gates"]]


def rewrite(file, change):
    report = json.loads(file.read_text())
    change(report)
    file.write_text(json.dumps(report))


class Page(HTMLParser):
    def __init__(self, folder, day):
        super().__init__()
        self.tags, self.text = set(), ""
        assert run(folder, day, "--report", folder / ".page.html").exit_code == 0
        self.feed((folder / ".page.html").read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_failing_gates_come_first(night, tmp_path):
    night(0, "e")
    night(5, "a")
    night(5, "b", checks=["recall >= 0.8", {"check": "recall >= 0.95", "severity": "warn"}])
    night(5, "c", caught(90).drop("label"))
    night(5, "d", caught(70))
    expected = [("d", "fail"), ("c", "invalid"), ("e", "overdue"), ("b", "warning"), ("a", "pass")]
    assert states(tmp_path, 6) == expected
    assert [tuple(line.split()[1:3]) for line in run(tmp_path, 6).stdout.splitlines()[3:]] == expected
    assert states(tmp_path, 1) == [("e", "pass")]
    assert fleet(tmp_path, 1)["notes"] == ["4 later runs left out"]


@pytest.mark.parametrize(
    ("days", "last_quiet_day"),
    [
        ([0], 2),
        ([0, 0.01, 0.02], 2.02),
        ([0, 1, 2], 3.5),
        ([0, 7, 14], 24.5),
        ([day for day in range(26) if day % 7 < 5], 29.5),
        ([*range(10), *range(16, 26)], 26.5),
    ],
    ids=["once", "trials", "nightly", "weekly", "weekdays", "an outage"],
)
def test_a_gate_that_has_stopped_is_overdue(tmp_path, days, last_quiet_day):
    report = json.loads(next(STORED.iterdir()).read_text())
    for time in (START + timedelta(days=day) for day in days):
        (tmp_path / f"{stamp(time)}.json").write_text(json.dumps(report | {"time": time.isoformat()}))
    assert states(tmp_path, last_quiet_day - 0.01) == [("stored", "pass")]
    assert states(tmp_path, last_quiet_day + 0.01) == [("stored", "overdue")]


def test_the_frame_has_a_row_for_each_result_and_for_an_invalid_run(night, tmp_path):
    night(1, "n", REGIONS.drop("label"))
    night(0, "n", REGIONS, [WAIVED, "rows between 1 and 500"])
    frame = modelgate.history(tmp_path)
    assert frame.select("gate", "verdict", "slice", "status", "value", "bar", "upper_bar").rows() == [
        ("n", "pass", "g=a", "pass", 0.9, 0.8, None),
        ("n", "pass", "g=b", "waived", 0.6, 0.8, None),
        ("n", "pass", None, "pass", 202, 1, 500),
        ("n", "invalid", None, None, None, None, None),
    ]
    assert 'column "label"' in frame["reason"][-1]
    (tmp_path / "empty").mkdir()
    assert modelgate.history(tmp_path / "empty").schema == frame.schema


def test_a_released_history_opens_whole():
    frame = modelgate.history(STORED)
    assert frame["value"].to_list() == [172 / 202, 0.9, 0.8, 1.0]
    assert set(frame["time"]) == {datetime(2026, 1, 1, tzinfo=UTC)}
    assert "2026-01-01" in run(STORED, 0, "--gate", "stored").stdout


@pytest.mark.parametrize("has_policy", [True, False])
def test_waivers_and_changes_of_policy(night, tmp_path, has_policy):
    night(0, "n", REGIONS, ["recall >= 0.5"])
    night(1, "n", REGIONS, [WAIVED])
    night(2, "n", REGIONS.drop("label"), [WAIVED])
    for file in [] if has_policy else tmp_path.iterdir():
        rewrite(file, lambda report: report.pop("resolved_policy"))
    (gate,) = fleet(tmp_path, 2)["gates"]
    known = {"rule": "recall >= 0.8", "slice": "g=b", "approved_by": "Ana" if has_policy else None}
    assert gate["waivers"] == [WAIVER | known]
    (change,) = gate["changes"]
    assert change["time"].startswith("2026-03-02")
    assert "removed recall >= 0.5, added recall >= 0.8 by g" in change["text"]
    assert "until 2026-03-10 (7 days left)" in Page(tmp_path, 2).text
    assert "until 2026-03-10 (expired)" in Page(tmp_path, 10).text


def test_a_restart_gets_a_note(night, tmp_path):
    def notes(report):
        return [note for note in report.notes if "restarted" in note]

    old = night(0, "n", caught(70))
    assert not notes(night(1, "other"))
    (note,) = notes(night(1, "n", where="label >= 0"))
    assert f"differs from {old.gate} in its where" in note
    assert note in Page(tmp_path, 1).text
    # The old gate may be a second model, so its failure shows until it is overdue.
    assert states(tmp_path, 1)[0] == ("n", "fail")
    assert not notes(night(2, "n", where="label >= 0"))
    assert states(tmp_path, 2.5) == [("n", "pass"), ("other", "pass"), ("n", "replaced")]


DAMAGE = {
    "cut short": lambda file: file.write_text(file.read_text()[:200]),
    "foreign": lambda file: file.write_text("[1]"),
    "newer": lambda file: rewrite(file, lambda report: report.update(schema_version=99)),
    "another verdict": lambda file: rewrite(file, lambda report: report.update(verdict="fail")),
    "a word for a value": lambda file: rewrite(file, lambda report: report["checks"][0].update(value="x")),
    "a number for a slice": lambda file: rewrite(file, lambda report: report["checks"][0].update(slice=3)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_last_run_is_named_and_is_no_pass(night, tmp_path, damage):
    night(0, "n")
    night(1, "n")
    DAMAGE[damage](file := max(tmp_path.iterdir()))
    before = file.read_bytes()
    assert states(tmp_path, 1) == [("n", "damaged")]
    assert file.name in Page(tmp_path, 1).text
    with pytest.warns(UserWarning, match=file.name):
        assert modelgate.history(tmp_path).height == 1
    assert file.read_bytes() == before


def test_foreign_files_are_named(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "folder.json").mkdir()
    (tmp_path / "notes.txt").touch()
    modelgate.check(caught(90), ["recall > 0"], report=tmp_path / "report.json")
    names = [Path(note.partition(" is ")[0]).name for note in fleet(tmp_path, 0)["notes"]]
    assert names == ["folder.json", "notes.txt", "report.json"]


def test_users_text_stays_text(night, tmp_path):
    text = '"><script>\x1b[2J'
    check = {
        "check": "recall >= 1",
        "name": text,
        "by": "g",
        "waiver": {"until": "2026-01-01", "reason": text},
    }
    night(0, text, caught(90, g=text), [check], owner=text, description=text)
    page = Page(tmp_path, 0)
    assert "script" not in page.tags
    assert '"><script>\\x1b[2J' in page.text
    assert "\x1b" not in page.text + CliRunner().invoke(main, ["history", str(tmp_path)], color=True).stdout


def test_a_long_trend_keeps_a_bad_night():
    points = [(day, 0.1 if day == 123 else 0.9) for day in range(1000)]
    thinned = _thinned(points)
    assert {points[0], points[123], points[-1]} <= set(thinned)
    assert len(thinned) < 100


@pytest.mark.parametrize(
    ("folder", "options", "says"),
    [
        (STORED / "absent", [], "the history cannot be read"),
        (STORED, ["--gate", "storde"], 'Did you mean "stored"?'),
        (STORED, ["--report", "page.json"], "ends in .html"),
    ],
)
def test_a_bad_command_line(folder, options, says):
    result = run(folder, 0, *options)
    assert (result.exit_code, says in result.stderr) == (2, True)


def test_gates_whose_files_have_one_name_go_by_their_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for region in ("eu", "us"):
        Path("gates", region).mkdir(parents=True)
        Path("gates", region, "fraud.gate.yaml").write_text("checks: [recall >= 0.8]")
    modelgate.check_all("gates", data=caught(90), history="runs", now=START)
    shown = run("runs", 1, "--gate", "eu/fraud").stdout
    assert str(Path("gates/eu/fraud.gate.yaml")) in shown
    assert shown.startswith("1 gate:")
