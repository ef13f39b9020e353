import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics

import modelgate

RANDOM = np.random.default_rng(1)
SCORE = RANDOM.random(200)
FRAME = pl.DataFrame(
    {"label": RANDOM.random(200) < SCORE, "score": SCORE, "w": RANDOM.random(200), "site": ["a", None] * 100}
)


def values(*arguments, **options):
    return dict(modelgate.evaluate(*arguments, **options).select("metric", "value").iter_rows())


def test_named_metrics_with_weights_and_a_threshold():
    found = values(FRAME, ["roc_auc", "fbeta(beta=2)"], weight="w", threshold=0.3)
    label, weights = FRAME["label"], {"sample_weight": FRAME["w"]}
    assert found == pytest.approx(
        {
            "auc": metrics.roc_auc_score(label, SCORE, **weights),
            "fbeta(beta=2)": metrics.fbeta_score(label, SCORE >= 0.3, beta=2, **weights),
        }
    )


def test_slices_equal_filtering_by_hand():
    found = modelgate.evaluate(FRAME, "auc", by="site")
    assert found.columns == ["metric", "value", "low", "high", "rows", "reason", "site"]
    assert found["site"].to_list() == ["a", None]
    expected = [metrics.roc_auc_score(FRAME["label"][start::2], SCORE[start::2]) for start in (0, 1)]
    assert found["value"].to_list() == pytest.approx(expected)
    assert ((found["low"] < found["value"]) & (found["value"] < found["high"])).all()


def test_a_slice_column_may_share_a_name_with_a_result():
    found = modelgate.evaluate(FRAME.rename({"site": "metric"}), "auc", by="metric")
    assert found.row(0)[::6] == ("auc", "a")


def test_undefined_values_have_a_reason():
    found = modelgate.evaluate({"label": [0, 0], "score": [0.1, 0.2]}, ["recall", "auc", "accuracy"])
    assert found["value"].to_list() == [0.0, None, 1.0]
    assert found["reason"].is_null().to_list() == [False, False, True]


@pytest.mark.parametrize(
    ("data", "options", "has", "lacks"),
    [
        (FRAME, {}, {"recall", "auc", "log_loss", "rows"}, {"rmse"}),
        ({"label": [0, 1], "prediction": [0, 1]}, {}, {"recall"}, {"auc"}),
        ({"label": [0, 1], "score": [-3, 8]}, {}, {"auc"}, {"recall", "log_loss"}),
        ({"label": [0, 1], "score": [-3, 8]}, {"threshold": 0}, {"auc", "recall"}, {"log_loss"}),
        ({"Target": [0, 2], "prediction": [1, 2]}, {}, {"rmsle", "wape"}, {"mape", "coverage"}),
        (
            {"label": ["a", "b"], "p_a": [0.9, 0.4], "p_b": [0.8, 0.5]},
            {"policy": {"task": "multiclass", "columns": {"scores": "p_*"}}},
            {"accuracy", "auc(average=macro)"},
            {"log_loss"},
        ),
    ],
)
def test_by_default_every_metric_that_the_data_allows(data, options, has, lacks):
    found = values(data, **options).keys()
    assert found >= has
    assert not found & lacks


@pytest.mark.parametrize(
    ("data", "names"),
    [
        ({"label": [0, 1], "score": [-3, 8]}, ["log_loss"]),
        ({"label": [0, 2], "score": [-3, 8]}, None),
        ({"label": [0, 1], "score": [0.5, float("inf")]}, None),
        ({"truth": [0, 1], "score": [0.1, 0.9]}, None),
        ({"label": [0, 1, 0], "prediction": [0, 1, 0], "score": [0.9, 0.8, 0.6]}, ["auc"]),
    ],
)
def test_bad_data_raises(data, names):
    with pytest.raises(modelgate.InvalidData) as raised:
        modelgate.evaluate(data, names)
    assert raised.value.report.verdict == "invalid"


@pytest.mark.parametrize("kind", [list, tuple, np.array, pl.Series, pd.Series, lambda y: np.array(y, bool)])
def test_precision_recall(kind):
    y, y_hat = kind([1, 1, 1, 1, 0, 0]), kind([1, 1, 0, 0, 1, 0])
    result = modelgate.precision_recall(y, y_hat)
    assert (result, type(result[0])) == ((2 / 3, 2 / 4), float)
    assert (list(y), list(y_hat)) == ([1, 1, 1, 1, 0, 0], [1, 1, 0, 0, 1, 0])


def test_precision_recall_is_0_on_a_zero_denominator():
    assert modelgate.precision_recall([0, 0], [0, 0]) == modelgate.precision_recall([1], [0]) == (0.0, 0.0)


@pytest.mark.parametrize(
    ("y", "y_hat", "message"),
    [
        ([1, 0], [1], "differ in length"),
        ([1, 0], [0.9, 0.2], '"y_hat" must be 0 or 1'),
        ([1, None], [1, 0], '"y" .*missing'),
        ([], [], "no rows"),
        (1, 1, "must be a list"),
    ],
)
def test_precision_recall_refuses_bad_input(y, y_hat, message):
    with pytest.raises(ValueError, match=message):
        modelgate.precision_recall(y, y_hat)


def test_an_operating_point_comes_with_its_threshold():
    data = {"label": [1, 1, 0, 1], "score": [0.9, 0.8, 0.6, 0.4]}
    found = modelgate.evaluate(data, ["auc", "recall_at_precision(precision=0.9)"])
    assert found["threshold"].to_list() == [None, 0.8]


def test_mase_is_shown_where_the_times_allow_it():
    data, policy = {"target": [0, 2, 6], "prediction": [1, 3, 7]}, {"columns": {"time": "t"}}
    assert values({**data, "t": [1, 2, 3]}, policy=policy)["mase"] == pytest.approx(1 / 3)
    repeated = values({**data, "t": [1, 1, 2]}, policy=policy)
    assert ("mase" in repeated, repeated["mae"]) == (False, 1)


@pytest.mark.parametrize("kind", [np.array, list])
def test_both_columns_of_predict_proba_get_a_hint(kind):
    report = modelgate.check({"label": [0, 1], "score": kind([[0.8, 0.2], [0.3, 0.7]])}, ["auc >= 0.6"])
    assert "[:, 1]" in report.data_errors[0].hint
