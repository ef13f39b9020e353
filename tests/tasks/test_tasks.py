import math

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from modelgate import PolicyError
from tests.helpers import by_slice, complaint, each, gate, offences, table, write

SURE = table("label prediction score", (1, 1, 0.95), (1, 1, 0.6), (0, 0, 0.9), (0, 0, 0.55), (1, 0, 0.7))


def test_top_score_is_turned_into_the_positives_score():
    report = gate(SURE, "auc >= 0.5", "brier <= 1", columns={"top_score": "score"})
    assert each(report, "value") == approx([5 / 6, (0.05**2 + 0.4**2 + 0.1**2 + 0.45**2 + 0.7**2) / 5])


@pytest.mark.parametrize("rule", ["auc >= 0.1", "log_loss <= 9", "recall(threshold=0.58) >= 0.9"])
def test_a_top_score_taken_for_a_score_is_invalid(rule):
    assert "top_score" in complaint(gate(SURE, rule))


def test_high_scores_that_agree_with_the_predictions_are_scores():
    assert gate(SURE.with_columns(prediction=pl.col("score") > 0.8), "auc >= 0.5")["verdict"] == "pass"


def test_an_operating_point_reports_its_threshold():
    data = table("label score", (1, 0.9), (1, 0.8), (0, 0.6), (1, 0.4), (0, 0.2))
    rules = ["recall_at_precision(precision=0.9)", "precision_at_recall(recall=1)", "recall_at_fpr(fpr=0.5)"]
    report = gate(data, *(f"{rule} >= 0.5" for rule in rules))
    assert (each(report, "value"), each(report, "threshold")) == (approx([2 / 3, 0.75, 1]), [0.8, 0.4, 0.4])


def test_costs_are_numbers_or_columns():
    data = table("label prediction loss", (1, 0, 30), (0, 1, 99), (1, 1, 99), (0, 0, 99))
    assert each(gate(data, "cost(fp=2, fn=loss) <= 9"), "value") == [8]
    assert "loss" in offences(gate(data.with_columns(loss=-1), "cost(fp=2, fn=loss) <= 9"))


PETS = table(
    "label p_fox p_cat p_dog g",
    *[("cat", 0.1, 0.7, 0.2, "x"), ("dog", 0.2, 0.3, 0.5, "x"), ("fox", 0.3, 0.6, 0.1, "x")],
    *[("cat", 0.1, 0.8, 0.1, "y"), ("dog", 0.5, 0.1, 0.4, "y"), ("fox", 0.9, 0.05, 0.05, "y")],
)


def multiclass(data, *checks, scores="p_*", **settings):
    return gate(data, *checks, task="multiclass", columns={"scores": scores} if scores else {}, **settings)


@pytest.mark.parametrize("scores", ["p_*", {"dog": "p_dog", "fox": "p_fox", "cat": "p_cat"}])
def test_score_columns_are_matched_to_classes_by_name(scores):
    report = multiclass(PETS, "accuracy >= 0.5", "log_loss <= 1", "top_k_accuracy(k=2) >= 1", scores=scores)
    assert each(report, "value") == approx([4 / 6, -math.log(0.7 * 0.5 * 0.3 * 0.8 * 0.4 * 0.9) / 6, 1])


def test_numbered_classes_are_not_matched_by_their_sorted_position():
    data = table("label p_10 p_2 p_1", (2.0, 0.1, 0.8, 0.1), (10.0, 0.8, 0.1, 0.1), (1.0, 0.1, 0.1, 0.8))
    assert each(multiclass(data, "accuracy >= 1"), "value") == [1]


def test_a_prediction_column_overrules_the_highest_score():
    assert each(multiclass(PETS.with_columns(prediction="label"), "accuracy >= 1"), "value") == [1]


def test_a_tie_goes_to_the_class_that_sorts_first():
    data = table("label p_b p_a", ("a", 0.5, 0.5), ("b", 0.9, 0.1))
    assert each(multiclass(data, "accuracy >= 1"), "value") == [1]


def test_every_true_class_needs_a_score_column():
    assert offences(multiclass(PETS.drop("p_fox"), "accuracy >= 0.1")) == {"label": [3, 6]}


def test_probabilities_must_add_up_to_one_but_for_rounding():
    assert "add up to 1" in complaint(multiclass(PETS.with_columns(pl.col("p_cat") + 0.1), "log_loss <= 9"))
    assert multiclass(PETS.with_columns(pl.col("p_cat") + 0.01), "log_loss <= 9")["verdict"] == "pass"
    logits = PETS.with_columns(pl.col("^p_.*$").log())
    assert multiclass(logits, "accuracy >= 0.5", "auc(average=macro) >= 0.5")["verdict"] == "pass"


def test_an_average_is_never_implied():
    with pytest.raises(PolicyError, match="macro"):
        multiclass(PETS, "recall >= 0.5")


def test_a_macro_average_covers_the_truth_and_the_predictions():
    data = table("label prediction", ("a", "a"), ("a", "z"), ("b", "b"))
    report = multiclass(data, "recall(average=macro) >= 0.7", "recall(average=micro) >= 0.6", scores=None)
    assert each(report, "value") == approx([0.5, 2 / 3])
    assert "z" in report["notes"][0]


@pytest.mark.parametrize("by", [{}, {"by": "g"}])
def test_a_class_that_does_not_exist_cannot_pass(by):
    assert set(each(multiclass(PETS, {"check": "fp(class=wolf) <= 9", **by}), "status")) == {"undefined"}


def test_each_class_in_each_slice_against_a_baseline():
    data = PETS.with_columns(old=pl.lit("dog"))
    check = {"check": "recall(class=each) >= baseline", "by": "g"}
    report = multiclass(data, check, baseline={"prediction": "old"})
    assert each(report, "slice") == [{"g": g, "class": c} for g in "xy" for c in ("cat", "dog", "fox")]
    assert each(report, "value") == [1, 1, 0, 1, 0, 1]
    assert each(report, "reference") == [0, 1, 0, 0, 1, 0]


def test_a_multiclass_baseline_file_may_order_its_columns_otherwise():
    old = PETS.select("p_dog", "label", "p_fox", "p_cat")
    report = multiclass(
        PETS, "log_loss <= baseline", "f1(average=macro) >= baseline", given={"baseline": old}
    )
    assert each(report, "value") == approx(each(report, "reference"))


def test_a_class_that_only_the_baseline_predicts_does_not_fail_the_model():
    data = table("label prediction old", ("a", "a", "z"), ("b", "b", "b"))
    rules = ["recall(class=each) >= 0.9", "recall(average=macro) >= baseline"]
    assert multiclass(data, *rules, scores=None, baseline={"prediction": "old"})["verdict"] == "pass"


def test_classes_are_slices_for_gaps_sizes_waivers_and_expectations():
    waiver = {"slice": "dog", "until": "2999-01-01", "reason": "new class"}
    check = {"check": "recall(class=each) >= 0.9", "expect": ["owl"], "waiver": waiver}
    statuses = {"cat": "pass", "dog": "waived", "fox": "fail", "owl": "undefined"}
    assert by_slice(multiclass(PETS, check), "status") == statuses
    assert each(multiclass(PETS, "gap(recall(class=each)) <= 0.1"), "value") == [0.5]
    small = {"check": "recall(class=each) >= 0.5", "min_class_rows": 2}
    assert each(multiclass(PETS.head(5), small), "status") == ["pass", "pass", "skipped"]


def test_a_column_called_class_can_hold_the_truth():
    data = PETS.rename({"label": "class"})
    report = gate(
        data, "recall(class=each) >= 0.5", task="multiclass", columns={"label": "class", "scores": "p_*"}
    )
    assert by_slice(report) == {"cat": 1, "dog": 0.5, "fox": 0.5}


TAGS = table("y_a y_b p_b p_a", (1, 0, 0.2, 0.9), (1, 1, 0.4, 0.6), (0, 1, 0.8, 0.1), (0, 0, 0.1, 0.7))
TAGGING = {"task": "multilabel", "columns": {"labels": "y_*", "scores": "p_*"}}


def test_multilabel():
    report = gate(TAGS, "accuracy >= 0.5", "hamming_loss <= 0.3", "recall(class=each) >= 0.5", **TAGGING)
    assert each(report, "value") == [0.5, 0.25, 1, 0.5]
    assert each(gate(TAGS, "recall(average=micro) >= 1", threshold=0.4, **TAGGING), "value") == [1]


def test_multilabel_needs_a_score_and_a_flag_for_every_label():
    assert "labels are for" in complaint(gate(TAGS.drop("p_b"), "hamming_loss <= 0.3", **TAGGING))
    assert "y_b" in offences(gate(TAGS.with_columns(y_b=2), "hamming_loss <= 0.3", **TAGGING))


def test_multilabel_decisions_may_be_true_and_false_in_a_csv(tmp_path):
    TAGS.with_columns(pl.col("p_a", "p_b") >= 0.5).write_csv(tmp_path / "p.csv")
    assert each(gate(tmp_path / "p.csv", "hamming_loss <= 0.3", **TAGGING), "value") == [0.25]


def test_multilabel_patterns_may_overlap():
    data = TAGS.rename({"p_a": "y_a_score", "p_b": "y_b_score"})
    report = gate(
        data, "hamming_loss <= 0.3", task="multilabel", columns={"labels": "y_*", "scores": "y_*_score"}
    )
    assert each(report, "value") == [0.25]


def test_multilabel_with_labels_and_a_baseline_in_their_own_tables():
    data = TAGS.with_row_index("k")
    given = {"labels": data["k", "y_a", "y_b"].reverse(), "baseline": data.select("k", p_a="y_a", p_b="y_b")}
    columns = {"id": "k", **TAGGING["columns"]}
    report = gate(
        data["k", "p_a", "p_b"], "hamming_loss <= baseline", task="multilabel", columns=columns, given=given
    )
    assert (each(report, "value"), each(report, "reference")) == ([0.25], [0])


def run_file(path, **results):
    lines = [f"{q} Q0 {item} {i} {-i} run" for q, items in results.items() for i, item in enumerate(items, 1)]
    return write(path, *lines)


@pytest.fixture
def search(tmp_path):
    qrels = write(tmp_path / "judged.qrels", "q1 0 a 2", "q1 0 b 0", "q1 0 c 1", "q2 0 d 1")

    def check(results, *checks, baseline=None, **settings):
        given = {"labels": qrels, "baseline": baseline and run_file(tmp_path / "old.run", **baseline)}
        return gate(
            run_file(tmp_path / "new.run", **results), *checks, task="ranking", given=given, **settings
        )

    return check


def test_unjudged_items_are_irrelevant_and_unretrieved_ones_still_count(search):
    report = search({"q1": "xab", "q2": "d"}, "mrr >= 0", "recall@10 >= 0", "precision@2 >= 0", "ndcg@3 >= 0")
    ndcg = (2 / math.log2(3)) / (2 + 1 / math.log2(3))
    assert each(report, "value") == approx([0.75, 0.75, 0.5, (ndcg + 1) / 2])


def test_a_judged_query_with_no_results_scores_zero(search):
    assert each(search({"q1": "ac"}, "map >= 0.9"), "value") == [0.5]


def test_a_query_with_no_judgements_is_left_out_with_a_note(search):
    report = search({"q1": "ac", "q2": "d", "q3": "xy"}, "map >= 0.9")
    assert each(report, "value") == [1]
    assert "no judged item" in report["notes"][0]


def test_a_baseline_run_may_retrieve_other_items_and_queries(search):
    report = search(
        {"q1": "ax", "q2": "yd"}, "mrr > baseline", "map > baseline", baseline={"q1": "zwbc", "q9": "a"}
    )
    assert each(report, "value") == [0.75, 0.5]
    assert each(report, "reference") == [0.125, 0.0625]


def test_a_run_can_be_sliced_and_filtered_by_query(search):
    results = {"q1": "xa"}
    assert by_slice(search(results, {"check": "mrr >= 0.5", "by": "query"})) == {"q1": 0.5, "q2": 0}
    assert each(search(results, "recall >= 0.5", where="query = 'q1'"), "value") == [0.5]


def test_an_item_may_be_retrieved_once(search):
    assert "unique" in complaint(search({"q1": "aa"}, "map >= 0.1"))


def test_a_constant_run_fails_even_with_unretrieved_items():
    run, judged = (
        table("query item score", (1, 1, 1), (1, 2, 1)),
        table("query item label", (1, 2, 1), (1, 1, 0), (1, 3, 1)),
    )
    assert each(gate(run, "mrr >= 1", task="ranking", given={"labels": judged}), "status") == ["pass", "fail"]


def test_ties_go_by_item_descending_as_text():
    data = table("query item score label", (1, 10, 0.5, 1), (1, 9, 0.5, 0), (1, 8, 0.1, 0))
    assert each(gate(data, "mrr >= 0.1", task="ranking"), "value") == [0.5]


def test_a_querys_slice_and_weight_reach_its_unretrieved_items():
    run = table("query item score g w", (1, "a", 0.9, "x", 3), (1, "b", 0.1, "x", 3), (2, "a", 0.5, "y", 1))
    judged = table("query item label", (1, "a", 1), (1, "c", 1), (2, "a", 1))
    checks = "recall >= 0.5", {"check": "recall >= 0.5", "by": "g"}
    report = gate(run, *checks, task="ranking", columns={"weight": "w"}, given={"labels": judged})
    assert each(report, "value") == [2.5 / 4, 0.5, 1]


def test_a_missing_score_is_not_an_unretrieved_item():
    run, judged = (
        table("query item score", (1, "a", 0.9), (1, "b", None)),
        table("query item label", (1, "a", 1)),
    )
    assert offences(gate(run, "mrr >= 1", task="ranking", given={"labels": judged})) == {"score": [2]}


def test_the_query_is_the_unit_of_evidence():
    data = table("query item score label", *[(q, i, -i, int(i == 0)) for q in range(3) for i in range(300)])
    assert gate(data, "mrr >= 0.9", task="ranking", confidence=0.95)["verdict"] == "inconclusive"


SERIES = table(
    "s t target prediction",
    *[("a", 10, 7, 6), ("a", 8, 1, 2), ("a", 9, 3, 4), ("b", 9, 20, 22), ("b", 8, 10, 12), ("b", 10, 30, 32)],
)
FORECASTING = {"columns": {"series": "s", "time": "t"}}


@pytest.mark.parametrize("t", [pl.col("t"), pl.date(2099, 1, "t")], ids=["steps", "future dates"])
def test_mase_orders_each_series_by_time(tmp_path, t):
    SERIES.with_columns(t=t).write_csv(tmp_path / "p.csv")
    for data in (SERIES.with_columns(t=t), tmp_path / "p.csv"):
        report = gate(data, "mase <= 1", "mase(season=2) <= 1", **FORECASTING)
        assert each(report, "value") == approx([(1 / 3 + 2 / 10) / 2, (1 / 6 + 2 / 20) / 2])


def test_mase_needs_one_row_for_each_series_and_time():
    assert "unique" in complaint(gate(SERIES, "mase <= 1", columns={"time": "t"}))


def test_a_series_with_no_scale_makes_mase_undefined():
    assert each(gate(SERIES.head(4), "mase <= 1", **FORECASTING), "status") == ["undefined"]


BOUNDS = table("target lo hi", (5, 5, 8), (9, 4, 8), (1, 0, 2), (0, 1, 2))
RANGES = {"columns": {"lower": "lo", "upper": "hi", "quantiles": {0.1: "lo", 0.9: "hi"}}}


def test_intervals_and_quantiles_need_no_point_forecast():
    report = gate(BOUNDS, "coverage >= 0.5", "interval_width <= 3", "pinball(q=0.9) <= 1", **RANGES)
    assert each(report, "value") == approx([0.5, 2.5, (0.3 + 0.9 + 0.1 + 0.2) / 4])


@pytest.mark.parametrize("rule", ["coverage >= 0.5", "interval_width <= 3", "pinball(q=0.9) <= 1"])
def test_crossed_bounds_are_invalid(rule):
    assert offences(gate(BOUNDS.with_columns(pl.col("lo").replace(4, 9)), rule, **RANGES)) == {"lo": [2]}


def test_a_quantile_that_is_not_mapped():
    with pytest.raises(PolicyError, match=r"0\.1, 0\.9"):
        gate(BOUNDS, "pinball(q=0.5) <= 1", **RANGES)


def test_any_column_can_be_gated_without_labels(tmp_path):
    data = write(tmp_path / "p.csv", "ok,ms,judge", "True,10,A", "false,20,B", "TRUE,30,A", "true,900,A")
    rules = [
        "mean(column=ok) >= 0.7",
        "quantile(column=ms, q=0.5) <= 30",
        "share(where=\"judge = 'A'\") >= 0.7",
    ]
    assert each(gate(data, *rules), "value") == [0.75, 25, 0.75]


def test_a_share_of_an_unknown_condition_is_invalid():
    assert list(offences(gate({"x": [1, None]}, 'share(where="x > 5") <= 0')).values()) == [[2]]


@pytest.mark.parametrize("settings", [{"task": "multiclass"}, {"positive": "2"}])
def test_na_among_numbered_classes_is_missing(tmp_path, settings):
    data = write(tmp_path / "p.csv", "label,prediction", "1,1", "2,2", "2,1", "NA,NA")
    report = gate(data, "accuracy >= 0.7", max_missing="25%", **settings)
    assert (each(report, "value"), report["missing"]) == (approx([2 / 3]), 1)


def test_one_checks_classes_do_not_depend_on_another_check():
    data = table("label prediction g", ("a", "a", 1), ("b", "b", 1), ("c", "c", 2))
    check = {"check": "recall(class=each) >= 1", "where": "g = 1"}
    alone, beside = (multiclass(data, check, *more, scores=None) for more in ([], ["accuracy >= 1"]))
    assert alone["checks"] == beside["checks"][:-1]


def test_a_run_with_no_results_is_invalid():
    run, judged = table("query item score", (1, 1, 0.5)).clear(), table("query item label", (1, 1, 1))
    assert "no rows" in complaint(gate(run, "rows >= 1", task="ranking", given={"labels": judged}))


def test_a_column_of_a_run_can_be_compared_with_a_baseline_runs():
    run = table("query item score", (1, 1, 0.5), (1, 2, 0.25))
    given = {"baseline": run.with_columns(score=0.25)}
    assert each(gate(run, "mean(column=score) >= baseline", task="ranking", given=given), "reference") == [
        0.25
    ]


def test_a_class_whose_rows_are_all_missing_does_not_vanish():
    data = table("label prediction", ("a", "a"), ("b", "b"), ("c", None))
    report = multiclass(data, "recall(class=each) >= 1", scores=None, max_missing="50%")
    assert by_slice(report, "status") == {"a": "pass", "b": "pass", "c": "undefined"}


def test_a_slice_with_no_judged_query_says_so(search):
    report = search({"q1": "ac", "q3": "xy"}, {"check": "map >= 0.9", "by": "query"})
    assert by_slice(report, "status")["q3"] == "undefined"
    assert "too large" not in by_slice(report, "reason")["q3"]
