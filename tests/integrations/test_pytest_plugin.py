import subprocess
import sys
from dataclasses import dataclass, field
from xml.etree import ElementTree

import pytest

import modelgate
from modelgate.testing import assert_passes

CLOSING = "nothing else blocks the gate"
WAIVED = "{check: accuracy >= 0.9, waiver: {until: 2999-01-01, reason: relabelling}}"
WARNED = "{check: precision >= 0.9, severity: warn}"
CONSTANT = "data: predictions.csv\ncolumns: {score: flat}"


@dataclass(eq=False)
class Session:
    code: int = -1
    output: str = ""
    outcomes: dict = field(default_factory=dict)
    failures: dict = field(default_factory=dict)

    def pytest_runtest_logreport(self, report):
        name = report.nodeid.partition("::")[2]
        if report.when == "call" or report.failed:
            self.outcomes[name] = report.outcome if report.when == "call" else "error"
            self.failures[name] = report.longreprtext


@pytest.fixture
def run(project, capsys, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(*arguments):
        session = Session()
        session.code = pytest.main(["-p", "modelgate", "-p", "no:unraisableexception", *arguments], [session])
        session.output = capsys.readouterr().out
        return session

    return run


def test_each_check_is_a_test_from_one_run(gate, run, monkeypatch):
    runs, check = [], modelgate.check
    monkeypatch.setattr(
        modelgate, "check", lambda **given: runs.append(given) or check(**given), raising=False
    )
    gate("recall >= 0.7", "precision >= 0.7")
    session = run()
    assert session.outcomes == {"recall >= 0.7": "passed", "precision >= 0.7": "failed", CLOSING: "passed"}
    assert (session.code, len(runs)) == (1, 1)
    first, second = session.failures["precision >= 0.7"].splitlines()
    assert "0.600" in first
    assert "misses by 0.100" in first
    assert second == "  at model.gate.yaml:4"


def test_only_gate_files_with_data_are_collected(gate, run):
    gate("recall >= 0.7", name="team/a.gate.yml", head="data: ../predictions.csv")
    gate("recall >= 0.99", name="plain.yaml")
    gate("auc >= 0.9", name="company.gate.yaml", head="")
    gate("rows >= 10", name="b.gate.yaml", head="data: predictions.csv\nextends: company.gate.yaml")
    session = run("--strict-markers", "-m", "modelgate")
    assert list(session.outcomes) == ["auc >= 0.9", "rows >= 10", CLOSING, "recall >= 0.7"]
    assert session.code == 0


def test_ids_are_distinct_and_can_be_typed(gate, run):
    gate(
        "recall ≥ 70%",
        "recall >= 0.7",
        "{check: accuracy >= 0.4, by: site}",
        "{check: recall >= 0.7, name: 'a::b [c]'}",
        "{check: recall >= 0.7, where: site = 'east'}",
    )
    names = list(run().outcomes)
    assert len(set(names)) == 6
    assert names[2:5] == [
        "accuracy >= 0.4 by site",
        "a:b (c): recall >= 0.7",
        "recall >= 0.7 (where site = 'east')",
    ]
    for name in names:
        assert set(run(f"model.gate.yaml::{name}").outcomes) == {name, CLOSING}


@pytest.mark.parametrize(
    "selection",
    [["-k", "recall"], ["model.gate.yaml::recall >= 0.7"], ["-k", "not precision and not nothing"]],
)
def test_a_selection_cannot_hide_a_failure(gate, run, selection):
    gate("recall >= 0.7", "precision >= 0.7")
    session = run(*selection)
    assert session.outcomes == {"recall >= 0.7": "passed", CLOSING: "failed"}
    assert "precision" in session.failures[CLOSING]
    assert session.code == 1


def test_rerunning_failures_still_gates_the_rest(gate, run):
    gate("recall >= 0.7", "precision >= 0.7")
    run()
    gate("recall >= 0.7", "precision >= 0.7", head="data: predictions.csv\nthreshold: 0.75")
    assert run("--lf").outcomes == {"precision >= 0.7": "passed", CLOSING: "failed"}


def test_a_gate_with_no_test_selected_is_not_run(gate, run):
    gate("recall >= 0.7", name="good.gate.yaml")
    gate("recall >= 0.7", name="bad.gate.yaml", head="data: absent.csv")
    assert run("-k", "good").code == 0


@pytest.mark.parametrize("selection", [[], ["-k", "recall"]])
def test_a_constant_model_fails(gate, run, selection):
    gate("recall >= 0.7", head=CONSTANT)
    session = run(*selection)
    assert session.outcomes == {"recall >= 0.7": "passed", CLOSING: "failed"}
    assert "allow_constant" in session.failures[CLOSING]


def test_what_does_not_block_is_shown_as_what_it_is(gate, run, project):
    small = "{check: accuracy >= 0.4, by: site, min_rows: 2}"
    gate("recall >= 0.7", WARNED, WAIVED, "auc >= baseline", small)
    session = run("--gate-first-run", "-W", "error", "--junitxml=out.xml")
    assert session.code == 0
    assert "3 passed, 1 skipped, 1 warned, 1 waived" in session.output
    for remark in ("relabelling", "warning; misses by 0.300", "first run", "site=north"):
        assert remark in session.output
    assert len(ElementTree.parse(project / "out.xml").findall(".//skipped")) == 3


@pytest.mark.parametrize(("setting", "outcome"), [("block", "failed"), ("pass", "skipped")])
def test_inconclusive_blocks_unless_the_policy_allows_it(gate, run, setting, outcome):
    gate(f"{{check: recall >= 0.7, confidence: 0.95, inconclusive: {setting}}}")
    session = run()
    assert session.outcomes["recall >= 0.7"] == outcome
    assert "inconclusive" in session.output


@pytest.mark.parametrize(
    ("check", "head", "options", "message"),
    [
        (WARNED, "data: absent.csv", [], "absent.csv"),
        (WAIVED, "data: predictions.csv\ncolumns: {label: id}", [], 'column "id"'),
        ("auc >= baseline", "data: predictions.csv", [], "--gate-first-run"),
        ("auc >= 0.5", "data: predictions.csv", ["--gate-now=soon"], "soon"),
    ],
)
def test_a_gate_that_cannot_run_is_an_error(gate, run, check, head, options, message):
    gate(check, head=head)
    session = run(*options)
    assert (session.code, set(session.outcomes.values())) == (1, {"error"})
    assert message in session.failures[CLOSING]
    assert ".py" not in "".join(session.failures.values())


@pytest.mark.parametrize(
    ("check", "head", "message"),
    [
        ("recal >= 0.7", "data: predictions.csv", 'Did you mean "recall"?'),
        ("recall >= 0.7", "dat: predictions.csv", "model.gate.yaml:1"),
        ("recall >= 0.7", "data: [", "model.gate.yaml"),
    ],
)
def test_a_bad_policy_is_a_collection_error(gate, run, check, head, message):
    gate(check, head=head)
    session = run("-k", "something_else")
    assert session.code == pytest.ExitCode.INTERRUPTED
    assert message in session.output
    assert ".py:" not in session.output


def test_options_reach_the_gate(gate, run, project):
    (project / "old.csv").write_text((project / "predictions.csv").read_text().replace("0.7,", "0.2,"))
    gate("recall >= baseline + 0.25", WAIVED)
    assert run("--gate-baseline=old.csv").code == 0
    assert run("--gate-baseline=old.csv", "--gate-now=2999-01-02").outcomes["accuracy >= 0.9"] == "failed"


def test_history_gives_previous_rules_their_reference(gate, run):
    gate("recall >= 0.4", "recall >= previous")
    assert run("--gate-history=runs", "--gate-first-run").code == 0
    assert run("--gate-history=runs").outcomes["recall >= previous"] == "passed"


def test_paths_hold_after_a_test_changes_directory(gate, run, project):
    (project / "a_test.py").write_text("import os\ndef test_leaves(): os.chdir('..')")
    gate("recall >= 0.7")
    assert set(run("--import-mode=importlib").outcomes.values()) == {"passed"}


def test_xdist_workers_share_one_run(gate, run, project):
    pytest.importorskip("xdist")
    (project / "conftest.py").write_text(
        "import modelgate\n"
        "def counted(**given):\n"
        "    with open('runs', 'a') as file: file.write('x')\n"
        "    return modelgate.api.check(**given)\n"
        "def pytest_collection_finish(): import modelgate.api; modelgate.check = counted\n"
    )
    gate("recall >= 0.7", "auc >= 0.99", "precision >= 0.7", WARNED, WAIVED)
    command = [sys.executable, "-m", "pytest", "-p", "modelgate", "-p", "xdist", "-n2", "-v"]
    done = subprocess.run([*command, "-k", "not auc and not nothing"], capture_output=True, text=True)
    assert "2 failed, 1 passed" in done.stdout
    for text in ("[gw0]", "[gw1]", "1 warned", "1 waived", "relabelling"):
        assert text in done.stdout
    assert (project / "runs").read_text() == "x"


def test_an_idle_plugin_imports_nothing_else(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (project / "test_idle.py").write_text(
        "import sys\nPLUGIN = 'modelgate.integrations.pytest'\n"
        "def test_idle():\n"
        "    heavy = ('modelgate', 'polars', 'numpy', 'yaml', 'pydantic')\n"
        "    loaded = {name for name in sys.modules if name.startswith(heavy)}\n"
        "    assert loaded - {PLUGIN, PLUGIN + '.hooks'} == {'modelgate', 'modelgate.integrations'}\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-p", "modelgate"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_assertion_returns_the_report_or_shows_it(project):
    assert assert_passes("predictions.csv", ["recall >= 0.7"]).rows == 10
    with pytest.raises(AssertionError, match=r"(?s)^FAIL.*precision.*0\.600"):
        assert_passes("predictions.csv", ["precision >= 0.7"])
    with pytest.raises(AssertionError, match=r"^INVALID"):
        assert_passes("predictions.csv", ["recall >= 0.7"], label="absent")
    with pytest.raises(modelgate.PolicyError):
        assert_passes("predictions.csv", ["recal >= 0.7"])


def test_a_gate_file_names_its_own_labels_and_history(gate, run, project):
    (project / "gates").mkdir()
    (project / "gates/labels.csv").write_text(
        "id,truth\n" + "".join(f"{n},{int(n < 8)}\n" for n in range(1, 11))
    )
    head = "data: ../predictions.csv\nlabels: labels.csv\nhistory: runs\ncolumns: {id: id, label: truth}"
    gate("precision >= 1", "recall >= previous", name="gates/model.gate.yaml", head=head)
    run("--collect-only")
    assert not (project / "gates/runs").exists()
    assert [run(*options).code for options in ([], ["--gate-first-run"], [])] == [1, 0, 0]
    assert run("--gate-history=trial", "--gate-first-run").code == 0
    assert [len(list((project / name).iterdir())) for name in ("gates/runs", "trial")] == [3, 1]
