"""Policies that name their labels, baseline, reference, history and model."""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import modelgate

# Against the labels, the model is right on 3 of 4 rows, and the baseline on 2.
FILES = {
    "new.csv": "id,prediction,x\n1,1,a\n2,0,a\n3,1,b\n4,1,b\n",
    "old.csv": "id,prediction\n1,0\n2,0\n3,1\n4,1\n",
    "labels/part-1.csv": "id,label\n1,1\n2,0\n",
    "labels/part-2.csv": "id,label\n3,1\n4,0\n",
    "reference.csv": "x\na\nb\n",
    "model.bin": "weights",
}
INPUTS = {
    "data": "new.csv",
    "labels": "labels",
    "baseline": {"data": "old.csv"},
    "drift_from": "reference.csv",
    "history": "runs",
    "model": "model.bin",
}
CHECKS = ["accuracy > baseline", "psi(column=x) <= 0.1"]
POLICY = "g/gate.yaml"


@pytest.fixture
def policy(cli):
    """Writes the policy, beside its inputs and away from the working directory."""
    Path("g/labels").mkdir(parents=True)
    for name, text in FILES.items():
        Path("g", name).write_text(text)

    def write(**changes):
        Path(POLICY).write_text(json.dumps({**INPUTS, "columns": {"id": "id"}, "checks": CHECKS} | changes))
        return POLICY

    return write


def values(report):
    accuracy, psi = report.to_dict()["checks"]
    return accuracy["value"], accuracy["reference"], psi["value"]


@pytest.mark.parametrize("labels", ["labels", "labels/*.csv", ["labels/part-1.csv", "labels/part-2.csv"]])
def test_every_input_is_found_beside_the_policy(policy, labels):
    report = modelgate.check(policy=policy(labels=labels))
    assert values(report) == (0.75, 0.5, 0)
    assert report.digests.model == hashlib.sha256(b"weights").hexdigest()
    assert len(list(Path("g/runs").iterdir())) == 1


def test_an_inherited_path_is_beside_the_file_that_names_it(policy):
    policy()
    Path("child.yaml").write_text("extends: g/gate.yaml\nbaseline: {data: worse.csv}")
    Path("worse.csv").write_text("id,prediction\n1,0\n2,1\n3,1\n4,1\n")
    assert values(modelgate.check(policy="child.yaml")) == (0.75, 0.25, 0)
    assert Path("g/runs").is_dir()


def test_options_win(policy):
    absent = dict.fromkeys(INPUTS, "absent") | {"baseline": {"data": "absent"}}
    options = {key: f"g/{name}" for key, name in (INPUTS | {"baseline": "old.csv"}).items()}
    assert values(modelgate.check(policy=policy(**absent), **options)) == (0.75, 0.5, 0)
    assert not Path("g/absent").exists()


def test_each_table_may_be_a_url(policy):
    urls = {key: Path("g", INPUTS[key]).resolve().as_uri() for key in ("labels", "drift_from")}
    report = modelgate.check(policy=policy(**urls, baseline={"data": Path("g/old.csv").resolve().as_uri()}))
    assert values(report) == (0.75, 0.5, 0)


def test_each_table_may_be_a_query_whose_secret_stays_out_of_the_report(policy, monkeypatch):
    pytest.importorskip("polars_database", reason="needs the database extra")
    with closing(sqlite3.connect("hush.db")) as database, database:
        database.execute("create table t (id integer, label integer, prediction integer, x text)")
        database.execute("insert into t values (1,1,0,'a'), (2,0,0,'a'), (3,1,1,'b'), (4,0,1,'b')")
    monkeypatch.setenv("DB", "sqlite:///hush.db")
    labels, old, reference = (
        {"uri": "${DB}", "query": f"select {columns} from t"}
        for columns in ("id, label", "id, prediction", "x")
    )
    report = modelgate.check(policy=policy(labels=labels, baseline={"data": old}, drift_from=reference))
    assert values(report) == (0.75, 0.5, 0)
    assert "hush" not in report.render("json") + report.render("html")


def test_a_baseline_that_does_not_exist_yet_needs_first_run(policy):
    path = policy(baseline={"data": "released/*.csv"})
    assert modelgate.check(policy=path).verdict == "invalid"
    first = modelgate.check(policy=path, first_run=True, report="r.json")
    assert (first.verdict, [outcome.status for outcome in first.outcomes]) == ("pass", ["skipped", "pass"])


def test_an_absent_model_is_blamed_on_the_policy(policy):
    with pytest.raises(modelgate.PolicyError, match=r"gate.yaml: model: .*absent.bin cannot be read"):
        modelgate.check(policy=policy(model="absent.bin"))


@pytest.mark.parametrize("key", ["labels", "baseline", "drift_from", "model"])
def test_a_report_cannot_overwrite_a_named_input(policy, key):
    Path("g/input.json").write_text("[]")
    path = policy(**{key: {"data": "input.json"} if key == "baseline" else "input.json"})
    with pytest.raises(modelgate.PolicyError, match="it is an input"):
        modelgate.check(policy=path, report="g/input.json")
    assert Path("g/input.json").read_text() == "[]"


def test_a_report_cannot_overwrite_a_schema(policy):
    Path("g/schema.json").write_text('{"columns": {"x": {"isin": ["a", "b"]}}}')
    with pytest.raises(modelgate.PolicyError, match="it is an input"):
        modelgate.check(policy=policy(schema="schema.json"), report="g/schema.json")


def test_a_report_cannot_join_or_replace_the_runs_of_the_history(policy):
    modelgate.check(policy=policy(), report="g/runs/page.html")
    (stored,) = Path("g/runs").glob("*.json")
    text = stored.read_text()
    for report in (stored, "g/runs/latest.json"):
        with pytest.raises(modelgate.PolicyError, match="run of the history"):
            modelgate.check(policy=POLICY, report=report)
    assert stored.read_text() == text


def test_evaluate_reads_the_named_tables_that_it_needs_and_keeps_no_run(policy, cli):
    path = policy(baseline={"data": "absent.csv"})
    assert modelgate.evaluate(metrics=["accuracy", "psi(column=x)"], policy=path)["value"].to_list() == [
        0.75,
        0,
    ]
    printed = json.loads(cli(f"evaluate -p {path} -m accuracy --format json").stdout)
    assert printed["metrics"][0]["value"] == 0.75
    assert cli(f"evaluate -p {path}").exit_code == 0
    assert not Path("g/runs").exists()


def test_evaluate_may_measure_the_reference_itself(policy):
    found = modelgate.evaluate("g/old.csv", "accuracy", policy=policy(drift_from="old.csv"))
    assert found["value"].to_list() == [0.5]
