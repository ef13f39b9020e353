"""Small tables with heavy ties, and the comparison of the two engines."""

import numpy as np
import polars as pl
import pytest

import modelgate

ROWS = 2000
NOW = "2026-03-01T00:00:00Z"


def _common(random, rows):
    return {
        "id": random.permutation(rows),
        "region": random.choice(["north", "south", "rare", None], rows, p=[0.7, 0.2, 0.04, 0.06]).tolist(),
        "w.eight": random.gamma(2, size=rows) * (random.random(rows) > 0.03),
        "user": random.integers(150, size=rows).astype(str),
        "at": pl.from_epoch(pl.Series(1_772_000_000 - 1200 * np.arange(rows))).dt.replace_time_zone("UTC"),
    }


def binary(rows=ROWS, seed=0):
    random = np.random.default_rng(seed)
    label = random.random(rows) < 0.3
    score, old = (1 / (1 + np.exp(random.normal(1 - skill * label))) for skill in (1.5, 1.2))
    score[random.random(rows) < 0.45] = 0.25
    return pl.DataFrame({"label": label, "score": score, "old": old.round(1), **_common(random, rows)})


def regression(rows=ROWS):
    random = np.random.default_rng(1)
    target = random.gamma(5, size=rows).round(1) + 0.1
    prediction, old = (target * random.lognormal(0, spread, rows) for spread in (0.2, 0.3))
    ends = {"low": prediction * 0.7, "high": prediction * 1.4}
    columns = {"target": target, "prediction": prediction, "old": old, "shop": np.arange(rows) % 25}
    return pl.DataFrame(columns | ends | _common(random, rows))


def multiclass(rows=ROWS // 2):
    random = np.random.default_rng(2)
    label = random.integers(3, size=rows)
    scores = np.exp(random.normal(label[:, None] == np.arange(3)).round())
    scores /= scores.sum(axis=1, keepdims=True)
    columns = {f"p_{name}": scores[:, at] for at, name in enumerate("abc")}
    truths = {f"is_{name}": label == at for at, name in enumerate("abc")}
    return pl.DataFrame({"label": np.array(list("abc"))[label]} | columns | truths | _common(random, rows))


def ranking(rows=ROWS):
    random = np.random.default_rng(3)
    query, label = np.arange(rows) % 90, random.choice(3, rows, p=[0.8, 0.1, 0.1])
    score, old = (random.normal(label * skill).round(1) for skill in (1, 0.7))
    columns = {"query": query, "item": np.arange(rows).astype(str), "market": query % 2}
    return pl.DataFrame(columns | {"label": label, "score": score, "old": old})


def on_spark(spark, table):
    """Three partitions: most of the rows, none, and a few."""
    rows = spark.createDataFrame(table.with_row_index("n").cast({"n": pl.Int32}).to_arrow())
    return rows.repartitionById(3, (rows["n"] % 20 == 0).cast("int") * 2).drop("n")


def assert_same(found, expected):
    """Two JSON reports, to 1e-9."""

    def flat(value, path=()):
        if isinstance(value, dict | list):
            parts = value.items() if isinstance(value, dict) else enumerate(value)
            return {key: leaf for name, part in parts for key, leaf in flat(part, (*path, name)).items()}
        return {path: value}

    keys = ("verdict", "rows", "filtered", "missing", "pending", "checks", "data_errors")
    found, expected = (flat({key: report[key] for key in keys}) for report in (found, expected))
    near = {k: pytest.approx(v, rel=1e-9, abs=1e-12) for k, v in expected.items() if isinstance(v, float)}
    wanted = expected | near
    assert found.keys() == wanted.keys(), found.keys() ^ wanted.keys()
    assert not (differ := {k: (v, wanted[k]) for k, v in found.items() if v != wanted[k]}), differ


def compare(spark, table, policy, **tables):
    """Both engines must agree, on values that exist. Returns Spark's report."""
    expected = modelgate.check(table, policy, now=NOW, **tables).to_dict()
    assert not expected["data_errors"]
    assert sum(check["value"] is not None for check in expected["checks"]) > 0.9 * len(expected["checks"])
    others = {name: on_spark(spark, other) for name, other in tables.items()}
    found = modelgate.check(on_spark(spark, table), policy, now=NOW, **others)
    assert_same(found.to_dict(), expected)
    return found
