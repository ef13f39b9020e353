"""What a missing value or a filter does to a ranking's results and to its queries."""

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import modelgate
from tests.helpers import complaint, each, gate, offences, table

# The relevant results are at ranks 2 and 3 for "tea", at 1 for "jam", and at 2 for "rye".
SEARCHES = table(
    "query item score label stocked market",
    ("tea", "a", 9, 0, False, "uk"),
    ("tea", "b", 8, 1, True, "uk"),
    ("tea", "c", 7, 1, True, "uk"),
    ("jam", "a", 3, 1, False, "uk"),
    ("jam", "b", 2, 0, False, "uk"),
    ("rye", "a", 6, 0, True, "de"),
    ("rye", "b", 5, 1, True, "de"),
)
RUN, JUDGED = SEARCHES.drop("label"), SEARCHES.select("query", "item", "label")
RULES = ["mrr >= 0", "recall >= 0"]

either_layout = pytest.mark.parametrize("apart", [False, True], ids=["one table", "two tables"])


def rank(data, *checks, apart=False, baseline=None, **settings):
    labels = data.select("query", "item", "label") if apart else None
    given = {"labels": labels, "baseline": baseline}
    return gate(data.drop("label") if apart else data, *checks, task="ranking", given=given, **settings)


def without(column, query, item, data=SEARCHES):
    elsewhere = (pl.col("query") != query) | (pl.col("item") != item)
    return data.with_columns(pl.when(elsewhere).then(column))


@either_layout
def test_an_item_with_no_score_was_not_retrieved(apart):
    report = rank(without("score", "tea", "b"), *RULES, apart=apart, max_missing="15%")
    # For "tea", c moves up to rank 2, and is one of two relevant items.
    assert each(report, "value") == approx([(1 / 2 + 1 + 1 / 2) / 3, (1 / 2 + 1 + 1) / 3])
    assert (each(report, "missing"), report["missing"]) == ([1, 1], 1)


@either_layout
def test_an_item_with_no_label_is_unjudged_and_keeps_its_rank(apart):
    report = rank(without("label", "tea", "b"), *RULES, apart=apart, max_missing="15%")
    # For "tea", only c is known to be relevant, at rank 3.
    assert each(report, "value") == approx([(1 / 3 + 1 + 1 / 2) / 3, 1])
    assert (each(report, "missing"), report["missing"]) == ([1, 1], 1)


@either_layout
@pytest.mark.parametrize("column", ["score", "label"])
def test_a_missing_score_or_label_costs_the_budget(column, apart):
    # 1 of 7 rows is 14%.
    report = rank(without(column, "tea", "b"), "mrr >= 0", apart=apart, max_missing="14%")
    assert offences(report) == {column: [2]}


@either_layout
def test_a_query_with_no_scores_at_all_scores_zero(apart):
    data = without("score", "jam", "a", without("score", "jam", "b"))
    report = rank(data, "mrr >= 0", apart=apart, max_missing="30%")
    assert each(report, "value") == approx([(1 / 2 + 0 + 1 / 2) / 3])


@either_layout
@pytest.mark.parametrize(
    ("column", "check", "settings"),
    [
        ("w", "mrr >= 0", {"columns": {"weight": "w"}}),
        ("w", "mrr >= 0", {"where": "w > 0"}),
        ("w", {"check": "mrr >= 0", "where": "w > 0"}, {}),
    ],
    ids=["a weight", "the policy's filter", "the check's filter"],
)
def test_any_other_missing_value_drops_the_whole_query(column, check, settings, apart):
    data = without(column, "tea", "a", SEARCHES.with_columns(w=1))
    report = rank(data, check, apart=apart, max_missing="60%", **settings)
    # Dropping the row alone would move a relevant result of "tea" to the top.
    assert each(report, "value") == [(1 + 1 / 2) / 2]
    assert each(report, "missing") == [3]


@either_layout
def test_a_result_that_names_no_item_keeps_its_rank(apart):
    report = rank(without("item", "tea", "a"), "mrr >= 0", apart=apart, max_missing="30%")
    assert each(report, "value") == approx([(1 / 2 + 1 + 1 / 2) / 3])


@either_layout
@pytest.mark.parametrize("on_check", [False, True], ids=["on the policy", "on the check"])
@pytest.mark.parametrize(
    ("where", "mrr", "recall"),
    [
        # It is the same throughout each query, so "rye" is left out.
        ("market = 'uk'", (1 / 2 + 1) / 2, 1),
        # It varies within "tea", where b moves to the top. It empties "jam".
        ("stocked", (1 + 0 + 1 / 2) / 3, (1 + 0 + 1) / 3),
        # It is the same throughout each query, but is derived from the score. It empties "jam".
        ("sure", (1 / 2 + 0 + 1 / 2) / 3, (1 + 0 + 1) / 3),
    ],
)
def test_a_filter_picks_queries_or_results(where, mrr, recall, on_check, apart):
    check, settings = (
        ({"check": RULES, "where": where}, {}) if on_check else ({"check": RULES}, {"where": where})
    )
    report = rank(SEARCHES, check, apart=apart, derive={"sure": "score > 4"}, **settings)
    assert each(report, "value") == approx([mrr, recall])


def test_a_checks_filter_takes_no_judgement_away_and_no_result_from_another_check():
    report = rank(SEARCHES, {"check": "recall >= 0", "where": "item <> 'c'"}, "recall >= 0")
    assert each(report, "value") == approx([(1 / 2 + 1 + 1) / 3, 1])


def test_a_query_that_only_another_stacked_model_answered_scores_zero():
    ours = RUN.filter(pl.col("query") != "jam").with_columns(model=1)
    stacked = pl.concat([ours, RUN.with_columns(model=2)])
    report = gate(stacked, "mrr >= 0", task="ranking", where="model = 1", given={"labels": JUDGED})
    assert each(report, "value") == approx([(1 / 2 + 0 + 1 / 2) / 3])


# Its order is the reverse, so its first relevant results are at ranks 1, 2 and 1.
REVERSED = RUN.with_columns(-pl.col("score"))


def test_a_checks_filter_cannot_pick_among_the_results_of_a_baseline_file():
    check = {"check": "mrr >= baseline", "where": "stocked"}
    assert "the policy's own `where`" in complaint(rank(SEARCHES, check, apart=True, baseline=REVERSED))
    report = rank(SEARCHES, "mrr >= baseline", apart=True, baseline=REVERSED, where="stocked")
    assert each(report, "value") + each(report, "reference") == approx([(1 + 0 + 1 / 2) / 3, (1 + 0 + 1) / 3])


def test_a_checks_filter_can_pick_the_queries_of_a_baseline_file():
    check = {"check": "mrr >= baseline", "where": "market = 'de'"}
    report = rank(SEARCHES, check, apart=True, baseline=REVERSED)
    assert (each(report, "value"), each(report, "reference")) == ([1 / 2], [1])


def test_a_checks_filter_picks_the_results_of_a_baseline_in_the_same_rows():
    check = {"check": "mrr >= baseline", "where": "stocked"}
    data = SEARCHES.with_columns(old=-pl.col("score"))
    report = gate(data, check, task="ranking", baseline={"score": "old"})
    assert each(report, "value") + each(report, "reference") == approx([(1 + 0 + 1 / 2) / 3, (1 + 0 + 1) / 3])


def test_a_query_with_one_young_result_waits_as_a_whole():
    table = {
        "query": ["a", "a", "b", "b"],
        "item": ["x", "y", "x", "y"],
        "score": [2, 1, 2, 1],
        "label": [0, 1, 0, 1],
        "t": ["2026-03-01", *["2026-01-01"] * 3],
    }
    policy = {"task": "ranking", "columns": {"time": "t"}, "label_delay": "7d", "checks": ["mrr >= 0.7"]}

    (result,) = modelgate.check(table, policy, now="2026-03-02").to_dict()["checks"]

    # Only b counts. Without its young result alone, a would score 1.
    assert (result["value"], result["rows"]) == (0.5, 2)


def test_a_filter_that_drops_no_result_leaves_a_query_without_results_at_zero():
    run = {"query": ["a", "a"], "item": ["x", "y"], "score": [2, 1], "rank": [1, 2]}
    judged = {"query": ["a", "b"], "item": ["x", "x"], "label": [1, 1]}
    policy = {"task": "ranking", "where": "rank <= 10", "checks": ["mrr >= 0.7"]}

    assert modelgate.check(run, policy, labels=judged).to_dict()["checks"][0]["value"] == 0.5


def test_another_models_rows_do_not_make_a_query_recent():
    table = {"model": ["new", "new", "old", "old"], "query": ["a"] * 4, "item": ["x", "y"] * 2}
    table |= {"score": [2, 1] * 2, "label": [1, 0] * 2, "t": ["2025-01-01"] * 2 + ["2026-03-01"] * 2}
    check = {"check": "mrr >= 0.5", "last": "30d"}
    policy = {"task": "ranking", "columns": {"time": "t"}, "where": "model = 'new'", "checks": [check]}

    assert modelgate.check(table, policy, now="2026-03-02").to_dict()["checks"][0]["status"] == "undefined"
