"""Metrics that sort, on scores that are hard to sort, in tables that span many batches and pieces."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from tests.metrics.cases import BINARY, quantile
from tests.metrics.tables import measure, shrink_batches

ROWS = 240
SCORES = {
    "heavy ties": lambda raw: raw.round(),
    "saturated": lambda raw: (raw * 3).clip(0, 1),
    "negative, with both zeros": lambda raw: np.where(abs(raw) < 0.5, 0.0 * raw, raw * 1e6),
    "last bits": lambda raw: 0.5 + (raw * 8).round() * np.spacing(0.5),
    "huge and tiny": lambda raw: np.sign(raw) * 10 ** (abs(raw) * 200 - 300).clip(-320, 307),
    "constant": lambda raw: 0 * raw + 0.3,
}
SORTING = ("auc", "ks", "average_precision", "lift", "recall_at", "precision_at")
CALLS = [call for call in BINARY if call.startswith(SORTING)]


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("weighted", [False, True])
def test_awkward_scores(kind, weighted, monkeypatch):
    random = np.random.default_rng(2)
    label = random.random(ROWS) < 0.4
    weight = random.lognormal(0, 1, ROWS) if weighted else np.ones(ROWS)
    score, part = SCORES[kind](random.normal(label)), np.arange(ROWS) % 2
    data = pl.DataFrame({"label": label, "score": score, "w": weight, "part": part, "time": "2026-01-01"})
    settings = {"by": "part", "columns": {"weight": "w"} if weighted else {}}
    own = [*CALLS, "quantile(column=score, q=0.3)"]
    whole = measure("binary", own, data, **settings)
    shrink_batches(monkeypatch)
    found = measure("binary", own, data, **settings)

    for number in (0, 1):
        y, s, w = (values[part == number] for values in (label, score, weight))
        expected = [BINARY[call](y, stats.rankdata(s), None, w) for call in CALLS]
        values = [found[call]["value"][number] for call in own]
        assert values == pytest.approx([*expected, quantile(s, 0.3, w)], rel=1e-9)
    for call in own:
        assert found[call]["low", "high"].to_numpy() == pytest.approx(whole[call]["low", "high"].to_numpy())
