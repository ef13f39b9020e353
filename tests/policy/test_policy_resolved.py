"""The resolved policy says all that the policy does, and no secret."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from modelgate.policy import keys
from modelgate.policy.document import IN_PYTHON
from modelgate.policy.load import load_policy
from modelgate.policy.resolved import resolved

WAIVER = {"until": "2030-01-31", "reason": "a new market", "slice": ["EU", None], "approved_by": "Ana"}
CHECK = {
    "check": "recall >= baseline - 2%",
    "name": "no region is worse off",
    "severity": "warn",
    "by": ["region", "month(at)"],
    "min_rows": 30,
    "min_class_rows": 5,
    "expect": [["EU", "2026-01"]],
    "waiver": [WAIVER],
    "confidence": 0.9,
    "inconclusive": "block",
    "where": "age < 60",
    "last": "36h",
    "weight": "amount",
    "owner": "Bo",
    "description": "Regions differ.",
}
WATCH = {
    "check": "recall >= 0.5",
    "watch": "day",
    "last": "365d",
    "confidence": "off",
    "inconclusive": "pass",
}
READ = {
    "encoding": "cp1252",
    "sheet": "2026",
    "records": "results.rows",
    "separator": "\t",
    "decimal": ",",
    "types": {"zip": "text"},
    "time_format": "%d/%m/%Y",
}
EVERY_KEY = {
    "task": "binary",
    "name": "credit",
    "owner": "credit-risk",
    "description": "Before each release.",
    "data": {"uri": "${DATABASE}", "query": "select * from scores"},
    "labels": ["a.csv", "b.csv"],
    "drift_from": ["s3://bucket/train.parquet"],
    "history": "runs",
    "model": "model.bin",
    "columns": {"score": "p_bad", "time": "at", "id": ["loan"]},
    "match": "id",
    "positive": "bad",
    "threshold": 0.0,
    "allow_constant": True,
    "baseline": {"score": "old", "threshold": 0.25, "where": "model = 'old'", "data": ["old.csv"]},
    "confidence": 0.95,
    "inconclusive": "pass",
    "read": READ,
    "derive": {"z": "age + 1", "a": "z * 2"},
    "where": "model = 'new'",
    "schema": [
        {
            "columns": {
                "age": {"dtype": "int64", "checks": [{"value": 7, "options": {"check_name": "equal_to"}}]}
            }
        },
        {"columns": {"loan": {"unique": True}}, "strict": True},
    ],
    "max_missing": 0.007,
    "label_delay": "14d",
    "false_alarms": 0.01,
    "checks": [CHECK, WATCH],
}
OTHER_TASKS = [
    {"task": "multiclass", "classes": ["low", "high"], "checks": [{"check": "accuracy >= 0.5"}]},
    {"task": "regression", "checks": [{"check": "mae <= 1", "by": ["decile(size)"], "rollup": ["day"]}]},
]


def meaning(policy):
    checks = [replace(check, location=IN_PYTHON) for check in policy.checks]
    return replace(policy, path=None, checks=checks, schemas=[replace(s, path=None) for s in policy.schemas])


def assert_loads_again(policy):
    again = load_policy(json.loads(json.dumps(resolved(policy))))
    assert meaning(again) == meaning(policy)
    assert list(again.derive) == list(policy.derive)


def test_every_key_is_written_out():
    assert resolved(load_policy(EVERY_KEY)) == EVERY_KEY
    assert [resolved(load_policy(each)) for each in OTHER_TASKS] == OTHER_TASKS
    assert {*EVERY_KEY, *OTHER_TASKS[0], "extends"} == set(keys.POLICY)
    assert {*CHECK, *WATCH, *OTHER_TASKS[1]["checks"][0]} == set(keys.CHECK)
    assert set(WAIVER) == set(keys.WAIVER)
    assert set(READ) == set(keys.READ)
    assert set(EVERY_KEY["data"]) == set(keys.QUERY)
    assert set(EVERY_KEY["baseline"]) >= keys.BASELINE.keys() - keys.COLUMNS.keys()


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[2] / "policies").glob("*.yaml")), ids=str)
def test_a_ready_made_policy_loads_again(path):
    assert_loads_again(load_policy(path))


def test_random_policies_load_again():
    chance = random.Random(1)

    def some(section, *kept):
        return {key: value for key, value in section.items() if key in kept or chance.random() < 0.5}

    for _ in range(100):
        check = some(CHECK | {"waiver": some(WAIVER, "until", "reason")}, "check", "by")
        plain = f"mean(column='a \"b\"') between {-chance.random()} and {chance.random() * 1e20}"
        varied = {"checks": [check, plain], "read": some(READ, "sheet"), "threshold": chance.gauss() / 1e7}
        assert_loads_again(load_policy(some(EVERY_KEY | varied, "checks", "columns")))


def test_it_holds_what_is_inherited_and_what_options_add(tmp_path):
    (tmp_path / "base.yaml").write_text("confidence: 0.9\nchecks: [ROC_AUC ≥ 80%]", encoding="utf-8")
    (tmp_path / "child.yaml").write_text("extends: base.yaml\nconfidence: 0.99")
    assert resolved(load_policy(tmp_path / "child.yaml", rules=["recall>.5"], columns={"score": "p"})) == {
        "task": "binary",
        "columns": {"score": "p"},
        "confidence": 0.99,
        "checks": [{"check": "auc >= 0.8", "confidence": 0.9}, {"check": "recall > 0.5", "confidence": 0.99}],
    }


URLS = [
    "https://ann:hunter2@host/a.csv",
    "https://hunter2@host/a.csv",
    "https://ann:hunter2/x@hunter2@host/a.csv",
    "https://host/a.csv?X-Amz-Signature=hunter2&v=1",
    "https://host/a.csv?hunter2",
    "https://host/a.csv#access_token=hunter2",
    "s3://key:hunter2/hunter2@host/a.csv",
    "az://host/a.csv?sv=1&sig=hunter2",
]
URIS = [
    "postgresql://ann:hunter2@host:5432/db",
    "postgresql://ann:a@hunter2/?#@host/db",
    "postgresql://host/db?password=hunter2",
    "postgresql://host/db?password=a@hunter2",
    "postgresql://ann:hunter2",
    "mssql://host;PWD={a;hunter2}",
    "Driver=x;Server=host;PWD=hunter2",
    "host=host password=hunter2",
]
QUERIES = [
    "select * from dblink('host=a password=hunter2', 'select 1')",
    "select * from read_csv('https://host/a.csv?sig=hunter2')",
    "create secret (type s3, secret 'a''hunter2'); select 1",
]


@pytest.mark.parametrize(
    "table",
    [
        *URLS,
        *({"uri": uri, "query": "select 1"} for uri in URIS),
        *({"uri": "sqlite:///a.db", "query": query} for query in QUERIES),
    ],
)
def test_no_table_gives_a_secret_away(table):
    tables = {"data": table, "labels": table, "drift_from": table, "baseline": {"data": table}}
    written = resolved(load_policy(tables | {"checks": "auc >= 0.8"}))
    assert "hunter2" not in json.dumps(written)
    assert resolved(load_policy(written)).keys() == written.keys()


@pytest.mark.parametrize("url", URLS)
def test_no_other_key_gives_a_secret_away(url):
    waiver = {"until": "2030-01-01", "reason": f"See {url} first.", "approved_by": url}
    check = {"check": "auc >= 0.8", "waiver": waiver, "description": url}
    written = resolved(load_policy({"model": url, "history": url, "owner": url, "checks": [check]}))
    assert "hunter2" not in json.dumps(written)
    assert written["checks"][0]["waiver"][0]["reason"].endswith("host/a.csv first.")


def test_a_database_keeps_its_server_and_name():
    policy = load_policy({"data": {"uri": URIS[0], "query": "select 1"}, "checks": "auc >= 0.8"})
    assert resolved(policy)["data"] == {"uri": "postgresql://host:5432/db", "query": "select 1"}
