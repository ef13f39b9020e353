"""The numbers behind the charts by decile, by cut-off and by label."""

import numpy as np
import polars as pl
import pytest

import modelgate
from tests.helpers import table


def drawn(data, title, **policy):
    report = modelgate.check(data, policy).plain(charts=True)
    assert title in report.render("html")
    return report.charts.model


def test_deciles_have_equal_weight_and_keep_ties_together():
    # The three rows at 1 have half the weight, and so fill the first five deciles.
    rows = [(0, 1, 2), (3, 1, 2), (9, 1, 1), *((2 * p, p, 1) for p in range(2, 7))]
    data = table("target prediction w", *rows)
    found = drawn(data, "Actual against expected", checks=["mae < 1"], columns={"weight": "w"}).deciles
    assert found.expected == ((1, 1), (6, 2), (7, 3), (8, 4), (9, 5), (10, 6))
    assert found.actual == ((1, 3), (6, 4), (7, 6), (8, 8), (9, 10), (10, 12))


def test_ndcg_by_cut_off():
    data = table("query item label score", ("q", "a", 0, 2), ("q", "b", 1, 1))
    found = dict(drawn(data, "nDCG by cut-off", task="ranking", checks=["mrr > 0"]).cutoffs.values)
    assert (found["1"], found["2"]) == pytest.approx((0, 1 / np.log2(3)))


@pytest.mark.parametrize(("metric", "values"), [("f1", {"a": 1, "b": 2 / 3}), ("auc", {"a": 1, "b": 0.5})])
def test_labels_show_what_the_checks_read(metric, values):
    data = pl.DataFrame(
        {"is_a": [1, 0, 0], "is_b": [1, 1, 0], "p_a": [0.9, 0.1, 0.2], "p_b": [0.9, 0.1, 0.2]}
    )
    policy = {"task": "multilabel", "columns": {"labels": "is_*", "scores": "p_*"}}
    found = drawn(data, f"{metric.upper()} by label", checks=[f"{metric}(average=macro) > 0"], **policy)
    assert dict(found.labels.values) == pytest.approx(values)
