"""Runs, judgements and baselines that hold different items, of different types, with weights and slices."""

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import modelgate
from tests.helpers import by_slice, complaint, each, gate, table, write

# The first relevant results are at ranks 2 and 1. Query 3 has no results, and query 4 no judgements.
RUN = table("query item score", (1, 1, 0.9), (1, 2, 0.5), (2, 1, 0.8), (2, 2, 0.2), (4, 1, 0.7))
JUDGED = table("query item label", (1, 2, 1), (1, 3, 1), (2, 1, 1), (3, 1, 1))
# Here they are at ranks 3, 2 and 1, below items that no other table has.
OLD = table(
    "query item score",
    *[(1, 7, 0.9), (1, 8, 0.8), (1, 3, 0.1), (2, 7, 0.9), (2, 1, 0.1), (3, 1, 0.5), (5, 1, 0.5)],
)


def rank(run, *checks, labels=JUDGED, baseline=None, **settings):
    return gate(run, *checks, task="ranking", given={"labels": labels, "baseline": baseline}, **settings)


def described(frame):
    query = pl.col("query")
    return frame.with_columns(lang=query.replace_strict({2: "de"}, default="en"), w=query)


def test_a_row_of_weight_zero_keeps_its_rank():
    rows = [(1, "a", 2, 0, 0), (1, "b", 1, 1, 6), (2, "a", 1, 1, 1), (3, "a", 1, 0, 0)]
    report = rank(
        table("query item score label w", *rows), "mrr >= 0.9", labels=None, columns={"weight": "w"}
    )
    assert each(report, "value") == [(3 * 0.5 + 1 * 1) / 4]
    assert report["notes"] == ["queries whose weights are all 0 count for nothing: 1"]


@pytest.mark.parametrize("sql", ["case when grade = 0 then 0 else 1 end", "coalesce(grade, 0)"])
def test_a_derived_label_judges_only_what_the_labels_do(sql):
    report = rank(RUN, "mrr >= 0.9", labels=JUDGED.rename({"label": "grade"}), derive={"label": sql})
    assert each(report, "value") == [(0.5 + 1 + 0) / 3]


def test_a_derived_label_that_is_still_to_come_is_pending():
    data = table("k prediction t", (1, 1, "2026-01-01"), (2, 0, "2026-01-01"), (3, 1, "2026-03-01"))
    given = {"labels": table("k paid", (1, 5), (2, 0)), "now": "2026-03-02"}
    derive = {"label": "case when paid > 0 then 1 else 0 end"}
    settings = {"columns": {"id": "k", "time": "t"}, "derive": derive, "label_delay": "7d"}
    report = gate(data, "accuracy >= 1", given=given, **settings)
    assert (each(report, "value"), report["pending"]) == ([1], 1)


@pytest.mark.parametrize(
    ("kind", "unretrieved"), [(pl.Int64, "x9"), (pl.Int64, "01"), (pl.Int8, 700), (pl.Enum(["1", "2"]), "z")]
)
def test_an_unretrieved_item_need_not_fit_the_type_of_the_runs(kind, unretrieved):
    run = RUN.cast({"item": pl.String}).cast({"item": kind})
    labels = JUDGED.with_columns(pl.col("item").cast(type(unretrieved)).replace(3, unretrieved))
    baseline = labels.rename({"label": "score"})
    report = rank(run, "recall >= baseline", labels=labels, baseline=baseline, max_missing="40%")
    assert (each(report, "value"), each(report, "reference"), report["missing"]) == ([1.5 / 3], [1], 0)
    assert each(rank(run, "recall >= 0.9", labels=labels), "value") == [1.5 / 3]


@pytest.mark.parametrize("baseline", [OLD.clear(), OLD.with_columns(pl.format("D{}", "item").alias("item"))])
def test_a_baseline_that_retrieves_no_judged_item_is_invalid(baseline):
    assert "no judged item" in complaint(rank(RUN, "mrr >= baseline", baseline=baseline))


def test_judged_queries_with_no_results_are_counted_for_each_model():
    notes = rank(RUN, "mrr >= baseline", baseline=OLD.head(3))["notes"]
    assert "judged queries with no results score 0: 1" in notes
    assert "for the baseline, judged queries with no results score 0: 2" in notes


@pytest.mark.parametrize(
    "run",
    [RUN, described(RUN), described(RUN).cast({"lang": pl.Categorical, "w": pl.Float32})],
    ids=["labels", "both", "both in unlike types"],
)
def test_what_describes_a_query_reaches_all_its_rows(run):
    def compare(check="mrr >= baseline", **settings):
        return rank(run, check, labels=described(JUDGED), baseline=OLD, **settings)

    sliced = compare({"check": "mrr >= baseline", "by": "lang"})
    assert by_slice(sliced) == {"de": 1, "en": 0.25}
    assert by_slice(sliced, "reference") == approx({"de": 0.5, "en": 2 / 3})
    english = "lang = 'en'"
    for report in (compare(where=english), compare({"check": "mrr >= baseline", "where": english})):
        assert (each(report, "value"), each(report, "reference")) == ([0.25], approx([2 / 3]))
    weighted = compare(columns={"weight": "w", "cluster": "lang"})
    assert each(weighted, "value") == approx([(0.5 + 2 * 1 + 3 * 0) / 6])
    assert each(weighted, "reference") == approx([(1 / 3 + 2 * 0.5 + 3 * 1) / 6])


def test_a_weight_that_varies_among_the_judgements_is_not_guessed_for_other_items():
    labels = JUDGED.with_columns(w="item").vstack(table("query item label w", (2, 5, 0, 9)))
    assert "w has missing values" in complaint(
        rank(RUN, "mrr >= 0.1", labels=labels, columns={"weight": "w"})
    )


def test_stacked_runs_share_their_judgements():
    stacked = pl.concat([RUN.with_columns(m=pl.lit("new")), OLD.with_columns(m=pl.lit("old"))])
    policy = {
        "task": "ranking",
        "columns": {"id": ["query", "item"]},
        "where": "m = 'new'",
        "baseline": {"where": "m = 'old'"},
        "checks": ["mrr >= baseline", "recall >= baseline"],
    }
    report = modelgate.check(stacked, policy, labels=JUDGED).to_dict()
    assert each(report, "value") == [1.5 / 3, 1.5 / 3]
    assert each(report, "reference") == approx([(1 / 3 + 0.5 + 1) / 3, 2.5 / 3])
    assert report["rows"] == RUN.height


def test_a_filter_on_results_leaves_their_querys_judgements():
    judged = JUDGED.head(3)
    assert each(rank(RUN, "recall >= 0.9", labels=judged, where="score > 0.6"), "value") == [0.5]
    stacked = pl.concat([RUN.with_columns(m=1), OLD.with_columns(m=2), OLD.with_columns(m=3)])
    assert each(rank(stacked, "recall >= 0.9", labels=judged, where="m = 1"), "value") == [0.75]
    assert each(rank(RUN, "recall >= 0.9", labels=judged, where="item < 3"), "value") == [0.75]


def test_the_query_may_be_the_cluster():
    assert each(rank(RUN, "mrr >= 0.1", columns={"cluster": "query"}), "value") == [0.5]


def test_rows_are_the_models_results():
    report = rank(RUN, "rows >= 6", "mrr >= baseline", baseline=OLD)
    assert (each(report, "value")[0], report["rows"]) == (5, 5)


def test_more_queries_are_what_would_settle_it():
    policy = {"task": "ranking", "confidence": 0.95, "checks": ["mrr >= 0.4"]}
    assert "times as many queries would settle it" in str(modelgate.check(RUN, policy, labels=JUDGED))


def test_scores_that_only_tell_queries_apart_are_constant():
    flat = RUN.with_columns(score="query")
    assert each(rank(flat, "mrr >= 0.1"), "status") == ["pass", "fail"]
    assert rank(flat, "mrr >= 0.1", allow_constant=True)["verdict"] == "pass"
    # With one result a query, or with one query whose scores differ, the model does rank.
    for run in (flat.filter(item=1), flat.with_columns(score=pl.Series([1, 1, 3, 2, 4]))):
        assert rank(run, "mrr >= 0.1")["verdict"] == "pass"


def test_relevance_may_be_true_and_false_in_a_csv(tmp_path):
    clicks = write(tmp_path / "p.csv", "query,item,score,label", "1,a,0.9,False", "1,b,0.1,True")
    assert each(rank(clicks, "mrr >= 0.1", labels=None), "value") == [0.5]


@pytest.mark.parametrize(("run", "qrels"), [("run.txt", "qrels.dev.tsv"), ("x.trec", "qrels.txt")])
def test_trec_files_are_known_by_their_first_line(tmp_path, run, qrels):
    run = write(tmp_path / run, *(f"{q} Q0 {item} 1 {score} tag" for q, item, score in RUN.rows()))
    qrels = write(tmp_path / qrels, *(f"{q}\t0\t{item}\t{label}" for q, item, label in JUDGED.rows()))
    assert each(rank(run, "mrr >= 0.1", labels=qrels), "value") == [0.5]


def test_a_repeated_judgement_says_what_to_do():
    assert "one judgement of each item" in complaint(rank(RUN, "mrr >= 0.1", labels=JUDGED.vstack(JUDGED)))
