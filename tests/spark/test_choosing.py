import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import modelgate


def test_models_and_thresholds_are_chosen_on_spark(spark, tmp_path):
    random = np.random.default_rng(0)
    label = random.integers(2, size=300)
    scores = {name: random.normal(size=300) + lead * label for name, lead in (("good", 2), ("weak", 0.3))}
    pl.DataFrame({"label": label} | scores).write_parquet(tmp_path / "p.parquet")
    frame = spark.read.parquet(str(tmp_path / "p.parquet"))

    found = modelgate.compare(frame, "auc", candidates=["weak", "good"])
    expected = [(pytest.approx(sk.roc_auc_score(label, own)), name == "good") for name, own in scores.items()]
    assert [(each.value, each.tied) for each in found.candidates] == expected

    best = max(((scores["good"] >= cut) == label).mean() for cut in scores["good"])
    assert modelgate.threshold(frame, "accuracy", score="good").value == pytest.approx(best)
