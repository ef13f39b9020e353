"""What Spark reads, and what it refuses."""

import json
import os
import subprocess
import sys

import polars as pl
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import modelgate
from modelgate.cli.group import main
from tests.spark import tables
from tests.spark.tables import assert_same, on_spark

ROWS = ["rows >= 1"]


def problem(data, policy=ROWS, **options):
    (error,) = modelgate.check(data, policy, engine="spark", **options).data_errors
    return error


def test_the_command_reads_partitioned_folders(spark, tmp_path):
    tables.binary().drop_nulls("region").write_parquet(tmp_path / "out", partition_by="region")
    (tmp_path / "policy.yaml").write_text("checks: [{check: brier <= 0.5, by: region}]")
    command = ["check", str(tmp_path / "out"), "-p", str(tmp_path / "policy.yaml")]
    reports = ["--report", str(tmp_path / "report.json"), "--report", str(tmp_path / "report.html")]
    assert CliRunner().invoke(main, [*command, "--engine", "spark", *reports]).exit_code == 0
    expected = modelgate.check(tmp_path / "out", tmp_path / "policy.yaml")
    assert_same(json.loads((tmp_path / "report.json").read_text()), expected.to_dict())
    assert "Calibration" in (tmp_path / "report.html").read_text()


def test_the_command_reads_a_table_through_spark_connect(spark, connect_port, tmp_path):
    pytest.importorskip("grpc", reason="needs pyspark[connect]")
    table = tables.binary()
    on_spark(spark, table).write.saveAsTable("predictions")
    (tmp_path / "policy.yaml").write_text(
        "{columns: {id: id}, baseline: {score: old}, checks: [auc >= baseline]}"
    )
    command = [
        "check",
        "default.predictions",
        "--engine",
        "spark",
        "-p",
        "policy.yaml",
        "--report",
        "report.json",
    ]
    done = subprocess.run(
        [sys.executable, "-c", "from modelgate.cli import run; run()", *command],
        cwd=tmp_path,
        env=os.environ | {"SPARK_REMOTE": f"sc://127.0.0.1:{connect_port}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    expected = modelgate.check(table, tmp_path / "policy.yaml").to_dict()
    assert_same(json.loads((tmp_path / "report.json").read_text()), expected)


def test_invalid_cells_are_counted_over_partitions_and_have_no_row(spark):
    table = pl.DataFrame({"label": [0, 1] * 20, "score": ["high", "0.5", "0.25", "0.75"] * 10})
    error = problem(on_spark(spark, table), ["auc >= 0.5"])
    assert (error.column, error.count) == ("score", 10)
    assert {(example.row, example.value) for example in error.examples} == {(None, "high")}


def test_an_id_that_repeats_in_another_partition(spark):
    table = tables.binary().with_columns(id=pl.int_range(tables.ROWS).replace(1, 0))
    error = problem(on_spark(spark, table), {"columns": {"id": "id"}, "checks": ["auc >= 0.5"]})
    assert (error.problem, error.count, error.examples[0].value) == ("must be unique", 1, "0")


def test_a_table_without_partitions_has_no_rows(spark):
    assert "no rows" in problem(spark.range(5).where("false")).problem


def test_a_failed_task_gives_its_cause(spark):
    data = spark.range(1, numPartitions=1).selectExpr("cast(concat('x', id) as int) as n")
    assert "CAST_INVALID_INPUT" in problem(data, ["mean(column=n) >= 0"]).problem


def test_files_in_subfolders_are_read_too(spark, tmp_path):
    (tmp_path / "more").mkdir()
    for path in (tmp_path / "a.parquet", tmp_path / "more/b.parquet"):
        tables.binary(10).write_parquet(path)
    assert modelgate.check(tmp_path, ROWS, engine="spark").rows == 20


def test_paths_that_cannot_be_read(spark, tmp_path):
    assert "does not exist" in problem(tmp_path / "absent").problem
    assert "does not exist" in problem("no_such.table_name").problem
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log/00000.json").write_text("{}")
    tables.binary(10).write_parquet(tmp_path / "deleted.parquet")
    assert "Delta" in problem(tmp_path / "*.parquet").problem
    # This cluster has no Delta connector, and must not read the folder as Parquet.
    assert "delta" in problem(tmp_path).problem


def test_what_spark_cannot_do_is_refused_by_name(spark, tmp_path, monkeypatch):
    data, other = (on_spark(spark, tables.binary(100, seed)) for seed in (0, 1))
    (tmp_path / "a.csv").write_text("label,score\n1,0.5\n")
    with pytest.raises(modelgate.PolicyError, match=r"not \.csv"):
        modelgate.check(tmp_path / "a.csv", ROWS, engine="spark")
    with pytest.raises(modelgate.PolicyError, match="Spark reads a Spark DataFrame"):
        modelgate.check(tables.binary(10), ROWS, engine="spark")
    with pytest.raises(modelgate.PolicyError, match=r"columns: \{id"):
        modelgate.check(data, ["auc >= baseline"], baseline=other)
    monkeypatch.setattr("modelgate.spark.batches.MOST_ON_DRIVER", 20)
    with pytest.raises(modelgate.PolicyError, match="ks_distance"):
        modelgate.check(data, ["ks_distance(column=score) <= 0.1"], drift_from=other)
    error = problem(data, {"columns": {"cluster": "user"}, "checks": ["auc >= 0.5"]})
    assert (error.column, "more than 20 clusters" in error.problem) == ("user", True)


def test_executors_must_have_the_drivers_versions(spark, monkeypatch):
    monkeypatch.setattr("modelgate.spark.messages._versions", lambda: "modelgate 0 with Polars 0")
    with pytest.raises(modelgate.PolicyError, match="The driver has modelgate 0"):
        modelgate.check(spark.range(1, numPartitions=1), ROWS)


def test_without_pyspark_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    with pytest.raises(modelgate.PolicyError, match=r'pip install "\.\[spark\]"'):
        modelgate.check("predictions.parquet", ROWS, engine="spark")


def test_evaluate_leaves_nothing_persisted(spark):
    table = pl.DataFrame({"label": [0, 1, 0, 1], "score": [0.1, 0.2, 0.3, 0.4]})
    assert modelgate.evaluate(on_spark(spark, table), "auc")["value"].to_list() == [3 / 4]
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


def test_nested_fields_and_dates_whose_order_one_partition_proves(spark):
    days = ["31.01.2026", *["02.01.2026"] * 39]
    table = pl.DataFrame({"m": [{"day": day, "x": at} for at, day in enumerate(days)], "t": days})
    policy = {"checks": [{"check": "mean(column=m.x) >= 0", "by": f"month({c})"} for c in ("t", "m.day")]}
    found = tables.compare(spark, table, policy).to_dict()["checks"]
    assert [(*check["slice"].values(), check["value"]) for check in found] == [("2026-01", 19.5)] * 2
    assert "m.day, m.x" in problem(on_spark(spark, table), ["mean(column=m.y) >= 0"]).hint
    # Each partition has one order of its own.
    both = table.with_columns(t=pl.Series(["31.01.2026", *["01.31.2026"] * 19] * 2))
    assert "both orders" in problem(on_spark(spark, both), policy).problem


@pytest.mark.parametrize(
    ("sign", "word"),
    [
        ("metadata/00001-a.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "streaming"),
        ("data/_temporary/0/_temporary/part-1.parquet", "_temporary"),
        ("data/day=2/_temporary/0/part-1.parquet", "_temporary"),
    ],
)
def test_paths_that_are_not_a_whole_table(spark, tmp_path, sign, word):
    folder = tmp_path / "my table, 1"
    tables.binary(10).with_columns(day=1).write_parquet(folder / "data", partition_by="day")
    (folder / sign).parent.mkdir(parents=True)
    (folder / sign).write_text("{}")
    for given in ("data", "data/*", "data/*/*.parquet"):
        assert word in problem(folder / given).problem


def test_an_empty_part_needs_a_finished_job(spark, tmp_path):
    (folder := tmp_path / "my out").mkdir()
    tables.binary(10).write_parquet(folder / "part-0.parquet")
    (folder / "part-1.parquet").touch()
    assert "is empty" in problem(folder).problem
    (folder / "_SUCCESS").touch()
    assert modelgate.check(folder, ROWS, engine="spark").rows == 10


def test_a_page_that_does_not_match_its_checksum(spark, tmp_path):
    path, rules = tmp_path / "p.parquet", ["mean(column=x) >= 0"]
    table = pl.DataFrame({"x": [1.0, 2.0, 3.0]}).to_arrow()
    pq.write_table(table, path, compression="none", use_dictionary=False, write_page_checksum=True)
    assert modelgate.check(path, rules, engine="spark").passed
    chunk, data = pq.read_metadata(path).row_group(0).column(0), bytearray(path.read_bytes())
    data[chunk.data_page_offset + chunk.total_compressed_size - 2] ^= 1
    path.write_bytes(data)
    assert modelgate.check(path, rules, engine="spark").verdict == "invalid"
