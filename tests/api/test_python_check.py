import hashlib
import json
import pickle
from datetime import UTC, datetime

import polars as pl
import pytest

import modelgate
from modelgate.api import digests

FRAME = pl.DataFrame({"label": [1, 1, 0, 0], "score": [0.9, 0.4, 0.6, 0.1]})
RULES = ["recall >= 0.5"]


@pytest.fixture
def table(tmp_path):
    FRAME.write_csv(path := tmp_path / "p.csv")
    return path


def test_every_public_name_loads():
    assert all(getattr(modelgate, name) for name in modelgate.__all__)
    assert set(modelgate.__all__) <= set(dir(modelgate))


def test_one_rule_or_report_needs_no_list(tmp_path):
    assert modelgate.check(FRAME, rules=RULES[0], report=tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["verdict"] == "pass"


@pytest.mark.parametrize("now", ["2026-01-31T10:30+01:00", datetime(2026, 1, 31, 9, 30)])
def test_now_is_in_utc(now):
    assert modelgate.check(FRAME, RULES, now=now).time == datetime(2026, 1, 31, 9, 30, tzinfo=UTC)


def test_enforce_returns_its_frame():
    assert FRAME.pipe(modelgate.enforce, RULES) is FRAME


@pytest.mark.parametrize(
    ("data", "kind"), [(FRAME, modelgate.GateFailed), (FRAME.drop("label"), modelgate.InvalidData)]
)
def test_failures_pickle(data, kind):
    with pytest.raises(kind) as raised:
        modelgate.enforce(data, ["recall >= 0.9"])
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy)) == (kind, str(raised.value))
    assert copy.report.to_dict() == raised.value.report.to_dict()


def test_the_local_engine_refuses_a_spark_frame():
    spark_frame = type("DataFrame", (), {"__module__": "pyspark.sql.connect.dataframe"})()
    with pytest.raises(modelgate.PolicyError, match="Spark DataFrame"):
        modelgate.check(spark_frame, RULES, engine="local")
    with pytest.raises(modelgate.PolicyError, match="engine must be"):
        modelgate.check(FRAME, RULES, engine="dask")


def test_data_is_hashed_only_when_a_report_is_written(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(digests, "file_digest", None)
        report = pickle.loads(pickle.dumps(modelgate.check("p.csv", RULES)))
    monkeypatch.chdir(tmp_path.parent)
    report.write(tmp_path / "r.json")
    written = json.loads((tmp_path / "r.json").read_text())
    assert written["digests"]["data"] == {"p.csv": hashlib.sha256(table.read_bytes()).hexdigest()}
    assert written == report.to_dict()


@pytest.mark.parametrize("change", [lambda path: FRAME.reverse().write_csv(path), lambda path: path.unlink()])
def test_no_digest_is_of_other_bytes_than_were_gated(table, tmp_path, change):
    report = modelgate.check(table, RULES)
    change(table)
    report.write(tmp_path / "r.json")
    written = json.loads((tmp_path / "r.json").read_text())
    assert written["digests"]["data"] == {}
    assert "has changed or gone" in written["notes"][-1]


def test_an_empty_model_is_refused(tmp_path):
    with pytest.raises(modelgate.PolicyError, match="is empty"):
        modelgate.check(FRAME, RULES, model=tmp_path)
