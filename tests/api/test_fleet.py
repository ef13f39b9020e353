"""Several gates in one run. The folder of the `cli` fixture has p.csv, whose recall is 30/40."""

import gc
import json
import re
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

import modelgate
from modelgate.api import check_all
from modelgate.gate import run as gate_run
from modelgate.table.table import Table

DATA = "data: ../p.csv\n"
KINDS = {
    "passing": f"{DATA}checks: [recall >= 0.7]",
    "failing": f"{DATA}checks: [recall >= 0.9]",
    "unsure": f"{DATA}confidence: 0.95\nchecks: [recall >= 0.7]",
    "invalid": "data: absent.csv\nchecks: [recall >= 0.7]",
    "broken": f"{DATA}checks: [recal >= 0.7]",
}
REPORTS = ["r.json", "r.html", "r.md", "r.xml", "r.prom"]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")


@pytest.fixture
def gates(cli):
    def make(*kinds, **texts):
        for name, text in ({kind: KINDS[kind] for kind in kinds} | texts).items():
            write(f"g/{name}.gate.yaml", text)

    return make


def verdicts(fleet):
    return {gate.name: gate.verdict for gate in fleet.gates}


def passed_series():
    return re.findall(r"(?m)^modelgate_passed(\{.*\}) (\d)$", Path("r.prom").read_text("utf-8"))


@pytest.mark.parametrize(("count", "code"), [(1, 0), (2, 4), (3, 1), (4, 3), (5, 2)])
def test_the_exit_code_is_that_of_the_worst_gate(cli, gates, count, code):
    gates(*["passing", "unsure", "failing", "invalid", "broken"][:count])
    assert cli("check -p g").exit_code == code


def test_the_summary_has_the_worst_first_and_a_line_for_a_pass(cli, gates):
    gates(*KINDS)
    result = cli("check -p g")
    headline, *lines = result.stdout.splitlines()
    assert (
        headline
        == "ERROR  1 of 5 gates could not run, 1 had invalid data, 1 failed, 1 inconclusive, 1 passed"
    )
    names = [line.split()[0] for line in lines if line[:1].strip()]
    assert names == ["broken", "invalid", "failing", "unsure", "passing"]
    assert "passing  PASS  1 of 1 check passed" in result.stdout
    assert "✓" not in result.stdout
    assert "misses by 0.150" in result.stdout
    assert "g/broken.gate.yaml" in result.stderr.replace("\\", "/")


def test_a_pass_shows_what_it_let_through(gates):
    gates(a=f"{DATA}checks: [recall >= 0.7, {{check: precision >= 0.9, severity: warn}}]")
    fleet = check_all("g")
    assert fleet
    assert all("precision ≥ 0.9" in fleet.render(kind) for kind in ("text", "markdown"))


def test_repeated_policies_each_run_once_on_the_data(cli):
    printed = json.loads(cli("check p.csv -p good.yaml -p strict.yaml -p ./good.yaml --format json").stdout)
    assert [gate["verdict"] for gate in printed["gates"]] == ["pass", "fail"]


def test_options_apply_to_every_gate(gates):
    gates("passing", "invalid")
    fleet = check_all("g", data="p.csv", rules="precision >= 0.7", history="h", model="model.bin")
    assert verdicts(fleet) == {"invalid": "fail", "passing": "fail"}
    assert all(gate.report.digests.model and gate.report.time == fleet.time for gate in fleet.gates)
    assert len(list(Path("h").iterdir())) == 2


def test_a_pattern_that_the_shell_expanded_is_refused(cli, gates):
    gates("passing", "unsure")
    result = cli("check -p g/passing.gate.yaml g/unsure.gate.yaml")
    assert (result.exit_code, "name their folder" in result.stderr) == (2, True)


def test_subfolders_run_but_not_hidden_ones_or_environments(gates):
    gates("passing")
    for folder in ("eu", ".cache", "node_modules", "env"):
        write(f"g/{folder}/a.gate.yml", "data: ../../p.csv\nchecks: [recall >= 0.9]")
    write("g/env/pyvenv.cfg", "")
    assert verdicts(check_all("g")) == {"eu/a": "fail", "passing": "pass"}


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_a_circle_of_links_ends_and_a_dead_link_is_an_error(gates):
    gates("passing")
    Path("g/again").symlink_to(".")
    Path("g/dead.gate.yaml").symlink_to("absent")
    assert verdicts(check_all("g")) == {"dead": "error", "passing": "pass"}


def test_an_empty_folder_is_an_error_even_beside_a_good_one(cli, gates):
    gates("passing")
    Path("empty").mkdir()
    for command in ("check -p empty", "check -p g -p empty"):
        result = cli(command)
        assert (result.exit_code, "holds no *.gate.yaml" in result.output) == (2, True)


def test_a_file_without_data_is_left_out_only_as_a_parent(gates):
    gates(base="checks: [recall >= 0.7]", child=f"{DATA}extends: base.gate.yaml")
    fleet = check_all("g")
    assert verdicts(fleet) == {"child": "pass"}
    assert "base.gate.yaml names no data" in str(fleet)
    assert verdicts(check_all("g", data="p.csv")) == {"base": "pass", "child": "pass"}
    assert verdicts(check_all(["g", "g/base.gate.yaml"]))["base"] == "error"
    gates(forgotten="checks: [recall >= 0.7]")
    assert verdicts(check_all("g")) == {"child": "pass", "forgotten": "error"}


@pytest.mark.parametrize("name", ["a.gates.yaml", "a_gate.yaml", "a.GATE.yaml", "a.gate.yam", "a.gate"])
def test_a_misspelt_ending_is_an_error(gates, name):
    gates("passing")
    write(f"g/{name}", KINDS["failing"])
    assert verdicts(check_all("g")) == {"passing": "pass", name: "error"}


def test_a_gate_in_json_is_an_error_but_a_report_is_not(gates):
    gates("passing")
    check_all("g", report="g/all.gate.json")
    write("g/a.gate.json", json.dumps({"data": "../p.csv", "checks": ["recall >= 0.9"]}, indent=2))
    assert verdicts(check_all("g")) == {"passing": "pass", "a.gate.json": "error"}


def test_another_policy_gets_a_note_unless_it_is_extended(gates):
    gates(child=f"{DATA}extends: base.yaml")
    write("g/base.yaml", "checks: [recall >= 0.7]")
    write("g/other.yaml", KINDS["failing"])
    write("g/settings.yaml", "learning_rate: 0.1")
    fleet = check_all("g")
    assert (fleet.passed, [Path(note.split()[0]).name for note in fleet.notes]) == (True, ["other.yaml"])


@pytest.mark.parametrize("error", [RuntimeError("hunter2"), SystemExit(0)])
def test_a_bug_stops_one_gate_and_keeps_its_text_out(gates, monkeypatch, error):
    gates("failing", "passing")
    validate = gate_run.validate

    def crash(plan, *rest):
        if "failing" in plan.policy.path:
            raise error
        return validate(plan, *rest)

    monkeypatch.setattr(gate_run, "validate", crash)
    fleet = check_all("g", report=REPORTS)
    assert (verdicts(fleet), fleet.exit_code) == ({"failing": "error", "passing": "pass"}, 70)
    assert not any("hunter2" in Path(name).read_text("utf-8") for name in REPORTS)


def test_a_history_that_cannot_be_written_spoils_only_its_gate(gates):
    gates("passing", a=f"history: ../p.csv/runs\n{KINDS['passing']}")
    assert verdicts(check_all("g")) == {"a": "invalid", "passing": "pass"}


def test_gates_may_share_a_name_but_not_a_history_too(gates):
    gates("passing", a=f"name: fraud\n{KINDS['passing']}", b=f"name: fraud\n{KINDS['failing']}")
    fleet = check_all("g", report="r.prom")
    assert [gate.verdict for gate in fleet.gates] == ["pass", "fail", "pass"]
    assert len(dict(passed_series())) == 3
    assert [gate.verdict for gate in check_all("g", history="h").gates] == ["error", "error", "pass"]
    assert len(list(Path("h").iterdir())) == 1


def test_gates_cannot_share_standard_input(cli):
    result = cli("check - -p good.yaml -p strict.yaml", input=Path("p.csv").read_text())
    assert (result.exit_code, "only once" in result.stdout) == (2, True)


def test_json_holds_each_gates_own_report_and_meets_its_schema(gates):
    gates(*KINDS)
    fleet = check_all("g", now="2026-01-31").to_dict()
    folder = files("modelgate.report")
    jsonschema.validate(fleet, json.loads((folder / "fleet.schema.json").read_text()))
    by_name = {gate["name"]: gate for gate in fleet["gates"]}
    alone = modelgate.check(policy=Path("g/failing.gate.yaml"), now="2026-01-31").to_dict()
    assert by_name["failing"]["report"] == alone
    assert [(error["line"], "recal" in error["message"]) for error in by_name["broken"]["errors"]] == [
        (2, True)
    ]


def test_a_folder_of_one_gate_has_the_same_shape_which_verify_refuses(cli, gates):
    gates("passing")
    assert cli("check -p g --model model.bin --report r.json").exit_code == 0
    assert len(json.loads(Path("r.json").read_text())["gates"]) == 1
    assert cli("verify r.json --model model.bin").exit_code == 1


def test_junit_has_a_suite_for_each_gate(gates):
    gates("broken", "failing", "passing")
    root = ElementTree.fromstring(check_all("g").render("junit"))
    assert root.attrib == {"tests": "3", "failures": "1", "errors": "1"}
    counts = {suite.get("name"): (suite.get("failures"), suite.get("errors")) for suite in root}
    assert counts == {"broken": ("0", "1"), "failing": ("1", "0"), "passing": ("0", "0")}


def test_html_has_each_gates_charts_one_style_sheet_and_no_markup_from_a_name(gates):
    gates("broken", "passing", a=f"name: <script>\n{KINDS['failing']}")
    check_all("g", report="r.html")
    page = Path("r.html").read_text("utf-8")
    assert [page.count(text) for text in ("<details", "<details open", ">The model<", "--page: #f")] == [
        3,
        2,
        2,
        1,
    ]
    assert "<script>" not in page


def test_markdown_and_annotations_keep_within_githubs_limits(cli, gates):
    rules = ", ".join(f"x{number}{'x' * 900} >= 1" for number in range(30))
    gates("failing", **{f"bad{number}": f"{DATA}checks: [{rules}]" for number in range(2)})
    errors = re.findall(r"(?m)^::error .*", cli("check -p g --format github").stdout)
    assert (len(errors), sum("title=failing" in line for line in errors)) == (10, 1)
    fleet = check_all("g")
    many = type(fleet)(fleet.time, fleet.gates * 400, ("note " * 200,) * 100)
    assert len(many.render("markdown").encode()) < 65_536


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_it(gates):
    gates(*KINDS, odd=f"name: 'a\"b\\c'\n{KINDS['passing']}")
    check_all("g", report="r.prom")
    done = subprocess.run(
        ["promtool", "check", "metrics"], input=Path("r.prom").read_bytes(), capture_output=True
    )
    assert done.returncode == 0, done.stderr


def test_a_gate_that_breaks_keeps_its_series(gates):
    gates(a=f"name: fraud\n{KINDS['passing']}", b=KINDS["passing"])
    check_all("g", report="r.prom")
    (first, _), second = passed_series()
    gates(a=f"name: fraud\n{KINDS['broken']}")
    check_all("g", report="r.prom")
    assert passed_series() == [(first, "0"), second]


@pytest.mark.parametrize("kind", ["passing", "broken"])
def test_an_interrupt_leaves_no_earlier_verdict(gates, monkeypatch, kind):
    gates(a=KINDS[kind], b=KINDS["passing"])
    check_all("g", report=REPORTS)
    labels = [own for own, _ in passed_series()]

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(gate_run, "validate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        check_all("g", report=REPORTS)
    assert [name for name in REPORTS if Path(name).exists()] == ["r.prom"]
    assert passed_series() == [(own, "0") for own in labels]


@pytest.mark.parametrize("rule", ["recall", "recal"])
def test_a_report_overwrites_no_gates_input_even_if_its_policy_is_broken(gates, rule):
    gates("passing", z=f"data: z.json\nchecks: [{rule} >= 0.7]")
    write("g/z.json", '[{"label": 1}]')
    with pytest.raises(modelgate.PolicyError, match="an input"):
        check_all("g", report="g/z.json")
    assert Path("g/z.json").read_text() == '[{"label": 1}]'


def test_no_table_outlives_its_gate(gates):
    gates("passing", "failing")
    gc.collect()
    gc.disable()
    try:
        before = sum(type(each) is Table for each in gc.get_objects())
        fleet = check_all("g", report="r.html")
        assert (len(fleet.gates), sum(type(each) is Table for each in gc.get_objects())) == (2, before)
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("kind", "error"),
    [
        ("failing", modelgate.GateFailed),
        ("invalid", modelgate.InvalidData),
        ("broken", modelgate.PolicyError),
    ],
)
def test_raise_for_verdict(gates, kind, error):
    gates("passing", kind)
    fleet = check_all("g")
    assert not fleet
    with pytest.raises(error):
        fleet.raise_for_verdict()


def test_python_slips_are_refused(gates):
    gates("passing")
    with pytest.raises(modelgate.PolicyError, match="check_all"):
        modelgate.check(policy="g")
    for policies in ([], {"checks": ["recall >= 0.7"]}, [["recall >= 0.7"]]):
        with pytest.raises(modelgate.PolicyError, match="takes a folder"):
            check_all(policies)
    with pytest.raises(TypeError, match="lables"):
        check_all("g", lables="l.csv")
