"""Scores of every size and sign keep their order in the packed keys, on enough rows to sort as floats."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import modelgate

ROWS = 300_000
EDGES = [0.0, -0.0, 5e-324, 1e-310, 1.0, np.nextafter(1, 0), 1.5, 2.0, 1e300, -5e-324, -1.0, -1e300]


@pytest.mark.parametrize("edges", [[], EDGES[:4], EDGES[:6], EDGES], ids=["none", "tiny", "one", "all"])
def test_auc_and_quantiles_with_extreme_scores(edges):
    random = np.random.default_rng(0)
    score = random.random(ROWS)
    if edges:
        score[::3] = random.choice(edges, ROWS // 3)
    label = random.random(ROWS) < 0.3 + 0.4 * (score > 0.5)
    levels = [0, 0.01, 0.1, 0.5, 0.9, 0.99, 1]
    calls = ["auc", *(f"quantile(column=score, q={q})" for q in levels)]
    auc, *quantiles = modelgate.evaluate({"label": label, "score": score}, calls)["value"]
    assert auc == pytest.approx(roc_auc_score(label, score), rel=1e-12)
    expected = np.quantile(score, levels, method="averaged_inverted_cdf")
    assert quantiles == pytest.approx(list(expected), rel=1e-12, abs=1e-320)
