import json
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks import targets
from benchmarks.__main__ import GROUPS, parser, run
from benchmarks.case import FLOOR, OURS, Case, Gate, Target
from benchmarks.judge import lines
from benchmarks.measure import require_agreement
from benchmarks.publish import publish
from benchmarks.workspace import ROOT, Failed, Workspace
from modelgate.policy.load import load_policy

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks need POSIX")
CASES = [case for cases in GROUPS.values() for case in cases]


def figures(seconds, megabytes=100):
    return {"seconds": seconds, "megabytes": megabytes}


def test_a_case_runs_and_is_saved(tmp_path, capsys):
    work = Workspace(tmp_path, dict.fromkeys([OURS, "tables"], Path(sys.executable)))
    options = parser().parse_args(["-k", "process / six metrics, labels", "--sizes", "2k", "--repeats", "1"])
    assert run(work, options) == 0
    (saved,) = (tmp_path / "results").iterdir()
    contenders = json.loads(saved.read_text())["contenders"]
    assert list(contenders) == [OURS, "a bare Polars join", FLOOR]
    assert all(each["seconds"] > 0 and each["megabytes"] > 20 for each in contenders.values())
    assert "× the time; a bare Polars join" in capsys.readouterr().out


def test_every_case_is_well_formed():
    keys = [case.key(rows, "command") for case in CASES for rows in case.rows]
    assert len(set(keys)) == len(keys)
    for case in CASES:
        names = [each.name for each in case.contenders]
        assert names[0] == OURS
        assert {name for target in case.targets for name in target.against} <= set(names)
        for gate in (each for each in case.contenders if isinstance(each, Gate)):
            assert load_policy(json.loads(json.dumps(gate.policy))).checks


@pytest.mark.parametrize("theirs", [{"auc": 0.8001}, {"auc": float("nan")}, {"gini": 0.6}, {}])
def test_other_values_are_refused(theirs):
    require_agreement({"auc": 0.8}, {"auc": 0.8000001})
    with pytest.raises(Failed):
        require_agreement({"auc": 0.8}, theirs)


def test_a_target_is_judged_against_the_fastest_peer_that_ran():
    case = Case("", None, [], [], [Target("faster", 4, ["a", "b", "c"]), Target("peak", 400)])
    contenders = {OURS: figures(1), "a": figures(5), "b": figures(3), "c": {"error": "no wheel"}}
    assert [(line.figure, line.met) for line in lines(case, {"contenders": contenders})] == [
        ("3.00× faster", False),
        ("100 MB", True),
        ("failed: no wheel", None),
    ]


def test_publishing_rewrites_only_the_results(tmp_path):
    work, page = Workspace(tmp_path), Path(shutil.copy(ROOT / "docs" / "speed.md", tmp_path))
    method = page.read_text(encoding="utf-8").partition("## Reading")[2]
    result = {"date": "2027-01-01", "machine": "2 cores", "versions": {"polars-ds": "0.13.0"}}
    result["contenders"] = {OURS: figures(0.5, 300), "polars-ds": figures(2, 900)}
    work.result(targets.HEADLINE.key(10_000_000, "command")).write_text(json.dumps(result))
    publish(work, tmp_path)
    text = page.read_text(encoding="utf-8")
    assert "| 0.50 s | polars-ds 2.00 s | 4.00× faster | ≥ 4 met |" in text
    assert "| 3.00× less memory | ≥ 4 **missed** |" in text
    assert "2 cores. polars-ds 0.13.0." in text
    assert text.endswith(method)
    assert "900 MB" in ElementTree.parse(tmp_path / "images" / "speed.svg").getroot().itertext()
