import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import modelgate
from modelgate.engine.local import LocalBatches
from modelgate.engine.terms import Column, apply
from modelgate.engine.view import Selection, View
from modelgate.errors import BadData, DataError
from modelgate.gate.charts import charts
from modelgate.tasks.registry import BUILT_IN
from tests.report.samples import mixed

ROWS = 20_000
BINARY, MULTICLASS, REGRESSION = (BUILT_IN[name] for name in ("binary", "multiclass", "regression"))


def view(batches=1, classes=(), **columns):
    frame = pl.DataFrame(columns).cast({pl.Boolean: pl.UInt8})
    table = LocalBatches.of(list(frame.iter_slices(-(-frame.height // batches))))
    inputs = {role: Column(role) for role in columns}
    selection = Selection(table, weight=inputs.pop("weight", None))
    if "score" in inputs:
        inputs["decision"] = apply(np.greater_equal, inputs["score"], 0.5)
    return View(selection, inputs, {name: {} for name in classes}, exclusive=bool(classes))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def classified(centre=-1):
    random = np.random.default_rng(1)
    log_odds = random.normal(centre, 2, ROWS)
    return random.random(ROWS) < sigmoid(log_odds), log_odds, random.uniform(0.1, 3, ROWS)


def page(drawn):
    return mixed(charts=drawn).render("html")


def test_a_small_table_by_hand():
    model = charts(BINARY, view(label=[True, False, True, False], score=[0.9, 0.6, 0.4, 0.1])).model
    assert set(model.curves.roc) == {(0, 0), (0, 0.5), (0.5, 0.5), (0.5, 1), (1, 1)}
    assert {(0.5, 1), (0.5, 0.5), (1, 2 / 3), (1, 0.5)} <= set(model.curves.precision_recall)
    assert model.confusion.counts == ((1, 1), (1, 1))


SCALES = {
    "probabilities": sigmoid,
    "saturated": lambda x: sigmoid(5 * x),
    "raw": lambda x: 1000 + x / 100,
    "heavy tails": lambda x: np.sinh(10 * x),
    "tied": lambda x: sigmoid(x).round(1),
}


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(("weighted", "batches"), [(False, 1), (True, 11)])
def test_curves_agree_with_scikit_learn(scale, weighted, batches):
    label, log_odds, weight = classified()
    score, weight = SCALES[scale](log_odds), weight if weighted else np.ones(ROWS)
    drawn = charts(BINARY, view(batches, label=label, score=score, **{"weight": weight} if weighted else {}))
    curves = drawn.model.curves
    auc = metrics.roc_auc_score(label, score, sample_weight=weight)
    average_precision = metrics.average_precision_score(label, score, sample_weight=weight)
    assert metrics.auc(*np.transpose(curves.roc)) == pytest.approx(auc, abs=0.001)
    assert metrics.auc(*np.transpose(curves.precision_recall)) == pytest.approx(average_precision, abs=0.003)
    for threshold, recall in curves.recall[::20]:
        assert recall == pytest.approx(np.average(score[label] >= threshold, weights=weight[label]))
    for threshold, precision in curves.precision[::20]:
        taken = score >= threshold
        assert precision == pytest.approx(np.average(label[taken], weights=weight[taken]))
    expected = metrics.confusion_matrix(label, score >= 0.5, sample_weight=weight)
    np.testing.assert_allclose(drawn.model.confusion.counts, expected)
    assert curves.saturated == (scale == "saturated")
    assert bool(curves.calibration) == (scale not in ("raw", "heavy tails"))
    assert "Threshold sweep" in page(drawn)


def test_calibration_tells_a_true_model_from_an_overconfident_baseline():
    label, log_odds, _ = classified()
    drawn = charts(BINARY, *(view(label=label, score=sigmoid(k * log_odds)) for k in (1, 3)))
    true, overconfident = (np.ptp(m.curves.calibration, axis=1).max() for m in (drawn.model, drawn.baseline))
    assert true < 0.04 < 0.15 < overconfident


def test_many_classes_keep_the_commonest():
    label = np.repeat(np.arange(30), np.arange(1, 31))
    decision = np.where(label == 29, 0, label)
    names = [f"c{n}" for n in range(30)]
    confusion = charts(MULTICLASS, view(classes=names, label=label, decision=decision)).model.confusion
    assert confusion.classes == (*names[19:], "(19 others)")
    assert np.diag(confusion.counts).tolist() == [*range(20, 30), 0, 190]
    assert confusion.counts[10][11] == 30


def test_a_fit_agrees_with_numpy():
    random = np.random.default_rng(2)
    target, weight = random.normal(100, 20, ROWS), random.uniform(0.1, 3, ROWS)
    prediction = 2 * target
    prediction[0] = 1e12
    fit = charts(REGRESSION, view(7, target=target, prediction=prediction, weight=weight)).model.fit
    grid, *_ = np.histogram2d(prediction, target, len(fit.density), [fit.span] * 2, weights=weight)
    np.testing.assert_allclose(fit.density, grid / weight.sum(), atol=1e-12)
    assert fit.span[1] < 500
    assert fit.outside == pytest.approx(1 - grid.sum() / weight.sum())
    assert [predicted / actual for predicted, actual in fit.means] == pytest.approx([2] * len(fit.means))
    errors, heights = np.transpose(fit.residuals)
    bars, _ = np.histogram(prediction - target, errors[::2], weights=weight)
    np.testing.assert_allclose(heights[1:-1:2] * np.diff(errors[::2]), bars / weight.sum(), atol=1e-12)
    assert fit.residuals_outside == pytest.approx(1 - bars.sum() / weight.sum())


@pytest.mark.parametrize(
    "values", [[0.0, 0.0], [1.0, 1.0], [0.0, 1.0], [1e-320, 2e-320], [-1.7e308, 1.7e308], [1e15, 1e15 + 1]]
)
@pytest.mark.parametrize("label", [[False, True], [True, True]])
def test_degenerate_tables_still_give_a_page(values, label):
    binary = view(label=label, score=values)
    regression = view(target=np.where(label, *values), prediction=values)
    for task, each in ((BINARY, binary), (REGRESSION, regression)):
        assert "nan" not in page(charts(task, each, each))


def test_only_the_inputs_at_hand_are_drawn():
    model = charts(BINARY, view(label=[True, False], decision=[True, True])).model
    assert (model.curves, model.confusion.counts) == (None, ((0, 1), (0, 1)))


def test_a_table_that_has_gone_costs_only_the_charts():
    def read():
        raise BadData(DataError("no such file"))

    gone = View(Selection(LocalBatches(read)), {"label": Column("label"), "score": Column("score")})
    assert "There are no charts: no such file" in page(charts(BINARY, gone))


TABLE = {
    "label": [1, 1, 1, 0, 0, 0],
    "score": [0.9, 0.6, 0.2, 0.7, 0.3, 0.1],
    "old": [0.9, 0.1, 0.2, 0.7, 0.8, 0.1],
    "shop": list("abaabb"),
}


def test_a_run_draws_the_whole_table_at_the_policys_threshold():
    checks = [
        {"check": "recall(threshold=0.8) >= 0.1", "where": "shop = 'a'"},
        "precision(threshold=0.8) >= 0.1",
        {"check": "recall >= baseline", "by": "shop"},
    ]
    drawn = modelgate.check(TABLE, {"baseline": {"score": "old"}, "checks": checks}).plain(charts=True).charts
    assert (drawn.model.threshold, drawn.scope) == (0.5, None)
    assert drawn.model.confusion.counts == ((2, 1), (1, 2))
    assert drawn.baseline.confusion.counts == ((1, 2), (2, 1))
    assert metrics.auc(*np.transpose(drawn.model.curves.roc)) == pytest.approx(6 / 9)


def test_rows_that_no_check_reads_are_not_drawn():
    table = TABLE | {"score": [0.9, None, 0.2, 0.7, None, None]}
    drawn = (
        modelgate.check(table, {"checks": [{"check": "recall >= 0.1", "where": "shop = 'a'"}]})
        .plain(charts=True)
        .charts
    )
    assert (drawn.model.confusion.counts, drawn.scope) == (((0, 1), (1, 1)), "where shop = 'a'")


@pytest.mark.parametrize("rule", ["prevalence >= 0.1", "mean(column=score) >= 0"])
def test_checks_that_read_no_model_draw_nothing(rule):
    assert "<figure" not in modelgate.check(TABLE, [rule]).render("html")
