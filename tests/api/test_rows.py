"""`rows=` writes the rows behind a failure."""

import csv
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import modelgate
from modelgate.cli import main
from modelgate.gate import failing_rows
from tests.metrics.tables import shrink_batches

TABLE = """\
id,site,label,score,old,amount,note
007,a,1,0.90,0.8,5,
b,a,1,0.40,0.7,-3,x
c,a,0,0.70,0.1,80,x
d,b,1,0.10,0.2,7,x
e,b,0,0.20,0.9,99,
f,c,1,0.80,0.8,1,x
"""
BROKEN = {"checks": ["nonsense"]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.csv").write_text(TABLE)


def written(path="rows.csv"):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def gate(*checks, data="p.csv", policy=(), **options):
    policy = {"columns": {"id": "id"}, "checks": list(checks), **dict(policy)}
    return modelgate.check(data, policy, **({"rows": "rows.csv"} | options))


@pytest.mark.parametrize(
    ("check", "ids"),
    [
        ("accuracy >= 0.9", "d c b"),
        ("recall >= 0.9", "d b"),
        ("precision >= 0.9", "c"),
        ("recall(class=0) >= 0.9", "c"),
        ("recall(class=each) >= 0.9", "c b d"),
        ("accuracy >= baseline", "b c"),
        ("regressions <= 0", "b c"),
        ("churn <= 0", "b c e"),
        ("max_change <= 0.25", "e c b"),
        ("log_loss <= 0.1", "d c b"),
        ("brier <= baseline - 0.1", "c b d"),
        ("max(column=amount) <= 7", "e c"),
        ("max(column=amount) < 7", "e c d"),
        ("min(column=amount) between 0 and 9", "b"),
        ("missing(column=note) <= 0", "007 e"),
        ('missing(column="n*") <= 0', "007 e"),
        ('count(where="amount > 50") <= 0', "c e"),
        ('share(where="amount > 0") >= 1', "b"),
        ({"check": "accuracy >= 0.4", "by": "site"}, "c b"),
        ({"check": "accuracy >= 0.9", "where": "site = 'a'"}, "c b"),
        ({"check": "recall >= baseline + 0.1", "by": "site"}, "b d"),
        ("accuracy <= 0.1", ""),
        ("rows >= 100", ""),
        ({"check": "gap(accuracy) <= 0.1", "by": "site"}, ""),
    ],
)
def test_the_rows_that_count_against_a_check_come_worst_first(check, ids, monkeypatch):
    shrink_batches(monkeypatch, rows=2)
    report = gate(check, policy={"baseline": {"score": "old"}})
    assert report.verdict == "fail"
    assert [row["id"] for row in written()] == ids.split()
    assert any("no single rows" in note for note in report.notes) == (not ids)


def test_a_row_has_its_numbers_and_cells_from_every_table():
    new = pl.read_csv("p.csv", infer_schema=False)
    new.select("id", "site", "score").write_csv("new.csv")
    new.select("id", "label").reverse().write_csv("labels.csv")
    new.select("id", score="old")[[1, 0, 2, 3, 4, 5]].write_csv("old.csv")
    check = {"check": "regressions <= 0", "by": "site"}
    gate(check, data="new.csv", labels="labels.csv", baseline="old.csv", rows="rows.parquet")
    assert pl.read_parquet("rows.parquet").row(0, named=True) == {
        "check": "regressions <= 0",
        "slice": "site=a",
        "why": "regressed",
        "row": 2,
        "labels.row": 5,
        "baseline.row": 1,
        "id": "b",
        "score": "0.40",
        "site": "a",
        "label": "1",
        "baseline.score": "0.7",
    }


def test_a_row_that_the_model_lost_is_named_by_the_baseline():
    old = pl.read_csv("p.csv")
    gate("churn <= 0", data=old[:5], baseline=old, policy={"max_missing": 0.5})
    assert [(row["row"], row["baseline.id"]) for row in written()] == [("", "f")]


def test_overlap_lists_the_rows_that_the_reference_has():
    gate("overlap(column=id) <= 0", drift_from={"id": ["e", "z"]})
    assert [row["id"] for row in written()] == ["e"]


def test_the_cap_is_stated(monkeypatch):
    monkeypatch.setattr(failing_rows, "MOST_A_SLICE", 2)
    assert "only the worst 2 of 3 rows are listed for: accuracy >= 0.9" in gate("accuracy >= 0.9").notes
    assert [row["id"] for row in written()] == ["d", "c"]


def test_a_spreadsheet_finds_no_formula():
    ids = ["=1+1", "+A1", "-A1", "@SUM(1)", "\t=1", " =2", "-2+3", "-5", "-1.5e3"]
    gate('max(column="=x") <= -9', data={"id": ids, "=x": [-2.5] * 9, "row": [0] * 9})
    assert [row["id"] for row in written()] == [*(f"'{text}" for text in ids[:7]), "-5", "-1.5e3"]
    assert written()[0]["'=x"] == "-2.5"


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_no_earlier_file_stands_for_this_run(name):
    gate("accuracy >= 0.9", rows=name)
    assert gate("accuracy >= 0.4", rows=name).passed
    assert (pl.read_csv if name == "rows.csv" else pl.read_parquet)(name).is_empty()
    assert gate("mean(column=absent) >= 0", rows=name).verdict == "invalid"
    assert not Path(name).exists()
    gate("accuracy >= 0.9", rows=name)
    assert CliRunner().invoke(main, ["check", "p.csv", "--rows", name, "--typo"]).exit_code == 2
    assert not Path(name).exists()


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_a_file_that_is_not_ours_is_not_deleted(name):
    Path(name).write_text("mine")
    gate("mean(column=absent) >= 0", rows=name)
    with pytest.raises(modelgate.PolicyError):
        modelgate.check("p.csv", BROKEN, rows=name)
    assert Path(name).read_text() == "mine"


@pytest.mark.parametrize("policy", [BROKEN, ["rows >= 1"]])
def test_an_input_is_kept_even_if_it_is_an_earlier_file_of_rows(policy):
    gate("accuracy >= 0.9")
    with pytest.raises(modelgate.PolicyError):
        modelgate.check("rows.csv", policy, rows="rows.csv")
    assert len(written()) == 3


@pytest.mark.parametrize("name", ["rows.xlsx", "p.csv", "p.csv/rows.csv", ""])
def test_a_path_that_will_not_do_is_refused(name):
    with pytest.raises(modelgate.PolicyError):
        gate("accuracy >= 0.9", rows=name)
    assert Path("p.csv").read_text() == TABLE


def test_several_gates_share_one_file():
    pl.read_csv("p.csv").write_parquet("p.parquet")
    for name, kind in (("precision", "csv"), ("recall", "parquet")):
        Path(f"{name}.gate.yaml").write_text(f"data: p.{kind}\nchecks: [{name} >= 0.9]\n")
    assert modelgate.check_all(".", rows="rows.csv").exit_code == 1
    found = [(row["gate"], row["row"], row["score"]) for row in written()]
    assert found == [("precision", "3", "0.70"), ("recall", "4", "0.1"), ("recall", "2", "0.4")]


def test_a_file_that_cannot_be_written_is_no_pass(monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    gate("accuracy >= 0.4")
    monkeypatch.setattr("os.fsync", full)
    done = CliRunner().invoke(main, ["check", "p.csv", "-r", "accuracy >= 0.9", "--rows", "rows.csv"])
    assert (done.exit_code, Path("rows.csv").exists()) == (2, False)


@pytest.mark.parametrize(
    ("check", "ids"),
    [("recall >= 0.99", [3]), ("recall(class=0) >= 0.99", [6]), ("accuracy >= 0.99", [3, 6])],
)
def test_with_a_proxy_only_graded_rows_are_known_to_be_wrong(check, ids):
    rows = pl.DataFrame({"id": range(120)}).with_columns(judge=pl.col("id") % 2)
    rows = rows.with_columns(
        label=pl.when(pl.col("id") % 3 == 0).then("judge"),
        prediction=pl.when(pl.col("id").is_between(3, 6)).then(1 - pl.col("judge")).otherwise("judge"),
    )
    gate(check, data=rows, policy={"columns": {"id": "id", "proxy": "judge"}})
    assert sorted(int(row["id"]) for row in written()) == ids


def test_a_repeated_id_is_invalid_and_leaves_no_rows():
    Path("p.csv").write_text(TABLE + "b,a,1,0.40,0.7,-3,x\n")
    (error,) = gate("accuracy >= 0.9").data_errors
    assert (error.problem, error.examples[0].row) == ("must be unique", 7)
    assert not Path("rows.csv").exists()
