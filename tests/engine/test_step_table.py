"""A curve's values looked up by score, against those of rows that were followed through the sort."""

import numpy as np
import polars as pl
import pytest

import modelgate
from modelgate.engine.kernels import sorted_values, sorting

ROWS = 20_000
SHAPES = {
    "probabilities": lambda logit: 1 / (1 + np.exp(-logit)),
    "both signs": lambda logit: logit,
    "saturated": lambda logit: 1 / (1 + np.exp(-25 * logit)),
    "tied": lambda logit: logit.round(),
    "far from 0": lambda logit: 1e9 + logit,
    "beyond Float32": lambda logit: logit * 1e300,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("metric", ["auc", "average_precision"])
def test_an_average_has_the_same_interval_either_way(monkeypatch, shape, metric):
    random = np.random.default_rng(0)
    labels = random.random((2, ROWS)) < random.random(ROWS) ** 2
    scores = SHAPES[shape](random.normal(size=ROWS) + random.normal(2.0 * labels - 1, 0.5))
    data = pl.DataFrame({"y_a": labels[0], "y_b": labels[1], "p_a": scores[0], "p_b": scores[1]})
    policy = {"task": "multilabel", "columns": {"labels": "y_*", "scores": "p_*"}}

    def reach():
        found = modelgate.evaluate(data, f"{metric}(average=macro)", policy=policy)
        return found.select(pl.col("low", "high") - pl.col("value")).row(0)

    followed = reach()
    monkeypatch.setattr(sorted_values, "FEWEST_ROWS_FOR_TABLE", 1)
    monkeypatch.setattr(sorting, "PIECE", 1024)
    assert reach() == pytest.approx(followed, rel=2e-4)
