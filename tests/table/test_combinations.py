"""Random mixes of joins, filters, gaps and file forms, against the same steps done in plain Python."""

import random

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from tests.helpers import by_slice, gate

IDS = [
    lambda n: n,
    lambda n: n - 30,
    lambda n: n * 10**15,
    lambda n: 2**63 - 1 - n,
    lambda n: f"user {n}",
    lambda n: f"{n:03}",
]


def saved(chance, rows, names, folder):
    """The rows in a new order: as a frame, or as a folder of CSV or Parquet parts."""
    frame = pl.DataFrame(rows).select(names).sample(fraction=1, shuffle=True, seed=chance.randrange(99))
    form = chance.choice(["frame", "csv", "parquet"])
    if form == "frame":
        return frame
    folder.mkdir()
    for number, part in enumerate(frame.iter_slices(chance.choice([25, 100]))):
        getattr(part, f"write_{form}")(folder / f"{number}.{form}")
    return folder


def error_by_shop(rows, forecast):
    def error(own):
        return sum(r["w"] * abs(r["target"] - r[forecast]) for r in own) / sum(r["w"] for r in own)

    return {shop: error([r for r in rows if r["shop"] == shop]) for shop in {r["shop"] for r in rows}}


@pytest.mark.parametrize("seed", range(12))
def test_shaping_agrees_with_plain_python(tmp_path, seed):
    chance = random.Random(seed)

    def number():
        return None if chance.random() < 0.05 else chance.randrange(100) / 4

    def most_of(rows):
        return [row for row in rows if chance.random() > 0.05]

    spell, pair = chance.choice(IDS), chance.choice([1, 2])
    rows = [
        {"k": spell(n // pair), "step": n % pair, "shop": ["a", "b", None][n % 3], "w": chance.randint(1, 3)}
        | {"test": n % 5 > 0, "target": number(), "prediction": number(), "old": number()}
        for n in range(90)
    ]
    ids = ["k", "step"][:pair]
    predicted, labelled, compared = most_of(rows), most_of(rows), most_of(rows)
    report = gate(
        saved(chance, predicted, [*ids, "prediction", "shop", "w", "test"], tmp_path / "new"),
        {"check": "mae <= baseline", "by": "shop"},
        columns={"id": ids, "weight": "w"},
        baseline={"prediction": "old"},
        where="test",
        max_missing="70%",
        given={
            "labels": saved(chance, labelled, [*ids, "target"], tmp_path / "labels"),
            "baseline": saved(chance, compared, [*ids, "old"], tmp_path / "old"),
        },
    )

    joined = [row for row in predicted if row in labelled and row in compared and row["test"]]
    used = [row for row in joined if None not in (row["target"], row["prediction"], row["old"])]
    assert by_slice(report) == approx(error_by_shop(used, "prediction"))
    assert by_slice(report, "reference") == approx(error_by_shop(used, "old"))
    known = sum(row in predicted or row in labelled or row in compared for row in rows)
    filtered = sum(not row["test"] for row in predicted)
    assert (report["rows"], report["filtered"], report["missing"]) == (
        len(used),
        filtered,
        known - filtered - len(used),
    )
