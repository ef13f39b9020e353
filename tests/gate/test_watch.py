"""Watched checks. Unless a test draws its rows, each day's errors are an exact count."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import modelgate
from modelgate.errors import PolicyError
from tests.helpers import by_slice, complaint, each, gate

START = datetime(2026, 1, 1, tzinfo=UTC)
DAY = timedelta(1)
ACCURACY = "accuracy >= 0.9"


def feed(errors, rows=100, start=START, step=DAY, **constants):
    """Rows spread evenly over each step, the first `errors` of them wrong. None is a step with no rows."""
    step_of, place = np.divmod(np.arange(len(errors) * rows), rows)
    wrong = np.array(errors, dtype=float)[step_of]
    seconds = pl.Series((step_of + (place + 0.5) / rows) * step.total_seconds()).cast(pl.Int64)
    label = place % 2
    table = pl.DataFrame({"place": place, "label": label, "prediction": label ^ (place < wrong)})
    table = table.with_columns(
        t=start + pl.duration(seconds=seconds), **{k: pl.lit(v) for k, v in constants.items()}
    )
    return table.filter(~np.isnan(wrong))


def amounts(scales, rows=100):
    random = np.random.default_rng(0)
    return feed([0] * len(scales), rows).with_columns(x=random.gamma(2, np.repeat(scales, rows) / 2))


def watch(data, now, rule=ACCURACY, *, given=None, settings=None, columns=None, **options):
    """`now` may be a number of days from the start."""
    now = START + now * DAY if isinstance(now, int | float) else now
    check = {"check": rule, "watch": "day", **options}
    columns = {"time": "t", **(columns or {})}
    return gate(data, check, given={"now": now, **(given or {})}, columns=columns, **(settings or {}))


def said(report):
    """The status of the one result; or, if it fails, since when."""
    (result,) = report["checks"]
    return result["since"] if result["status"] == "fail" else result["status"]


BREAKS = [5] * 20 + [40] * 5


def test_a_break_fails_since_its_first_day_and_shows_the_newest_value():
    report = watch(feed(BREAKS), 25)
    assert (said(report), each(report, "value"), each(report, "rows")) == ("2026-01-21", [0.6], [2500])


@pytest.mark.parametrize(
    ("errors", "false_alarms", "status"), [(25, "5%", "pass"), (27, "5%", "fail"), (25, "50%", "fail")]
)
def test_one_day_needs_evidence_of_a_year_of_days_over_the_chance(errors, false_alarms, status):
    # Against 0.1, the rates 0.16 and 0.22 have likelihood ratios of 717 and 7,934 for 25 errors in 100.
    # The mean over all five rates is 1,744, and 10,670 for 27 errors. An alarm needs 7,300, or 730.
    assert each(watch(feed([errors]), 1, settings={"false_alarms": false_alarms}), "status") == [status]


def test_the_chance_is_shared_among_slices():
    data = pl.concat([feed([27], region="a"), feed([0], region="b")])
    assert by_slice(watch(data, 1, by="region"), "status") == {"a": "pass", "b": "pass"}


def test_an_alarm_stands_over_empty_days_and_ends_once_the_model_is_mended():
    data = feed([5, None, None, 5, 40, 40, None, None, 5, 5, 5, 5])
    assert said(watch(data.filter(pl.col("t") < START + 8 * DAY), 8)) == "2026-01-05"
    assert said(watch(data, 12)) == "pass"


def test_a_day_that_is_not_over_is_not_read():
    data = feed([5] * 5 + [90])
    assert (said(watch(data, 5.99)), said(watch(data, 6))) == ("pass", "2026-01-06")
    assert said(watch(feed([5]), 0.9)) == "undefined"


def test_last_leaves_out_older_days_and_the_one_that_it_cuts():
    data = feed([90, 90, 10, 10, 10])
    assert said(watch(data, 5)) == "2026-01-01"
    assert said(watch(data, 5, last="90h")) == "pass"


@pytest.mark.parametrize(
    ("period", "step", "steps", "since"),
    [
        ("hour", timedelta(hours=1), (30, 3), "2026-01-02T06:00Z"),
        # The 14th of January 2026 is a Wednesday.
        ("week", DAY, (13, 14), "2026-01-12"),
        ("month", DAY, (40, 55), "2026-02-01"),
    ],
)
def test_other_periods(period, step, steps, since):
    data = feed([5] * steps[0] + [40] * steps[1], step=step)
    assert said(watch(data, START + sum(steps) * step, watch=period)) == since


def test_each_slice_has_its_own_alarm_and_waivers_and_sizes_apply():
    parts = {"a": BREAKS, "b": [5] * 25, "c": BREAKS, "d": [None] * 24 + [90]}
    data = pl.concat(feed(errors, region=name) for name, errors in parts.items())
    waiver = {"slice": {"region": "c"}, "until": "2026-03-01", "reason": "known"}
    report = watch(data, 25, by="region", waiver=waiver, min_rows=200, expect=["a", "e"])
    assert by_slice(report, "status") == {
        "a": "fail",
        "b": "pass",
        "c": "waived",
        "d": "skipped",
        "e": "undefined",
    }


def test_each_class():
    data = feed(BREAKS).with_columns(prediction=pl.col("prediction") & pl.col("label"))
    assert by_slice(watch(data, 25, "recall(class=each) >= 0.9"), "status") == {"0": "pass", "1": "fail"}


def test_weights_decide():
    data = feed([5] * 25).with_columns(
        w=pl.when(pl.col("place") < 5, pl.col("t") > START + 15 * DAY).then(20).otherwise(1)
    )
    assert said(watch(data, 25)) == "pass"
    assert said(watch(data, 25, columns={"weight": "w"})) == "2026-01-16"


def test_errors_of_one_cluster_are_one_piece_of_evidence():
    data = feed([0] * 10 + [150], rows=1000).with_columns(user=pl.row_index() // 50)
    assert said(watch(data, 11)) == "2026-01-11"
    assert said(watch(data, 11, columns={"cluster": "user"})) == "pass"


def test_rows_enter_when_their_labels_are_due():
    delay = {"label_delay": "5d"}
    data = feed(BREAKS + [5] * 5)
    pending = data.with_columns(label=pl.when(pl.col("t") < START + 25 * DAY).then("label"))
    assert said(watch(feed(BREAKS), 25, settings=delay)) == "pass"
    assert said(watch(pending, 30, settings=delay)) == "2026-01-21"


def test_the_bar_allows_for_a_lucky_reference():
    def against(rows, errors):
        reference = feed([rows // 10], rows).drop("t")
        return watch(feed([errors] * 60), 60, "accuracy >= reference", given={"drift_from": reference})

    assert (said(against(100, 15)), said(against(100, 30))) == ("pass", "2026-01-01")
    report = against(10_000, 15)
    assert (said(report), each(report, "reference")) == ("2026-01-01", [0.9])
    # The standard error is 0.003, and the tail of 2.5% is 1.96 of those.
    assert each(report, "bar") == pytest.approx([0.894], abs=3e-4)


def test_a_baseline_is_compared_day_by_day():
    old = feed([5] * 10 + [40] * 5 + [5] * 10)["prediction"]
    settings = {"baseline": {"prediction": "old"}}
    data = feed([5] * 10 + [40] * 5 + [5] * 5 + [40] * 5).with_columns(old=old)
    assert said(watch(data.head(1500), 15, "accuracy >= baseline - 0.01", settings=settings)) == "pass"
    assert said(watch(data, 25, "accuracy >= baseline - 0.01", settings=settings)) == "2026-01-21"


def test_a_naive_model():
    assert said(watch(feed([5] * 20), 20, "accuracy >= naive + 0.3")) == "pass"
    assert said(watch(feed([5] * 15 + [50] * 5), 20, "accuracy >= naive + 0.3")) == "2026-01-16"


@pytest.mark.parametrize(("scale", "verdict"), [(1, "pass"), (0.3, "2026-01-21"), (3, "2026-01-21")])
def test_both_sides_of_a_range(scale, verdict):
    assert said(watch(amounts([1] * 20 + [scale] * 4), 24, "mean(column=x) between 0.8 and 1.2")) == verdict


def test_a_pattern_watches_each_column():
    data = amounts([1] * 20 + [3] * 4).with_columns(x_old=amounts([1] * 24)["x"])
    assert by_slice(watch(data, 24, 'mean(column="x*") <= 1.2'), "status") == {"x": "fail", "x_old": "pass"}


def test_drift_is_measured_from_the_same_slice_of_the_reference():
    def regions(a, b):
        return pl.concat(
            [
                amounts(a, 400).with_columns(region=pl.lit("a")),
                amounts(b, 400).with_columns(region=pl.lit("b")),
            ]
        )

    data, reference = regions([1] * 10, [5] * 7 + [1] * 3), regions([1] * 3, [5] * 3)
    for rule in ("psi(column=x) <= 0.1", "ks_distance(column=x) <= 0.1"):
        report = watch(data, 10, rule, by="region", given={"drift_from": reference})
        assert by_slice(report, "reason") == {"a": None, "b": "has missed the bar since 2026-01-08"}


def test_drift_is_seen_in_a_thin_feed():
    # The means differ by 1.1 standard deviations, and one day's 20 rows could not show it.
    given = {"drift_from": amounts([1], 2000)}
    assert each(watch(amounts([1.8] * 100, 20), 100, "psi(column=x) <= 0.2", given=given), "status") == [
        "fail"
    ]


def test_a_far_quantile_is_seen_in_a_thin_feed():
    # A twentieth of this gamma distribution lies above 2.37.
    assert each(watch(amounts([1] * 100, 20), 100, "quantile(column=x, q=0.99) <= 2.37"), "status") == [
        "fail"
    ]


def test_a_query_lies_in_the_day_of_its_newest_row():
    # Each query has a row before midnight and one after it, and only the first is relevant.
    before = feed([0] * 20 + [100] * 3).with_columns(query=pl.row_index(), item=0, t=pl.col("t") - DAY)
    before = before.with_columns(
        score=pl.when(pl.col("label") == pl.col("prediction")).then(2).otherwise(0), label=1
    )
    after = before.with_columns(item=1, score=1, label=0, t=pl.col("t") + DAY)
    data = pl.concat([before, after]).drop("prediction")
    assert said(watch(data, 23, "hit_rate(k=1) >= 0.9", settings={"task": "ranking"})) == "2026-01-21"


def test_queries_that_last_for_weeks_are_refused():
    data = feed(BREAKS).select("t", "label", query="place", item=pl.row_index(), score="prediction")
    report = watch(data, 25, "hit_rate(k=1) >= 0.9", settings={"task": "ranking"})
    assert "most queries span over 7 days" in complaint(report)


def test_prompts_that_are_asked_every_day_have_a_value_on_each():
    # Each of 50 prompts has two samples a day, and 5 of them, and later 40, get one wrong.
    data = feed(BREAKS).with_columns(q=pl.col("place") % 50, ok=pl.col("label") == pl.col("prediction"))
    report = watch(data, 25, "pass_all(column=ok, k=2) >= 0.7", columns={"cluster": "q"})
    assert (said(report), each(report, "value")) == ("2026-01-21", [pytest.approx(0.2)])


def test_a_feed_that_has_stopped_shows_no_value():
    report = watch(feed([5] * 5), 20, "recall >= 0.8")
    assert (said(report), each(report, "value")) == ("undefined", [None])


@pytest.mark.parametrize("columns", [{}, {"weight": "w"}])
def test_a_bar_that_allows_nothing_fails_on_one_row_of_the_newest_day(columns):
    data = feed([0, 0, 1, 0], w=2)
    assert said(watch(data.head(300), 3, "accuracy >= 1", columns=columns)) == "2026-01-03"
    assert said(watch(data, 4, "accuracy >= 1", columns=columns)) == "pass"


def test_a_feed_has_stopped_after_its_longest_gap_and_a_day():
    data = feed([5, 5, None, None, 5, 5])
    assert (said(watch(data, 8.9)), said(watch(data, 9.1))) == ("pass", "undefined")


@pytest.mark.parametrize("by", [{}, {"by": "region"}])
def test_a_stray_old_row_does_not_excuse_a_stall(by):
    stalled = pl.concat([feed([0], 1, START - 200 * DAY, region="a"), feed([5] * 10, region="a")])
    data = pl.concat([stalled, feed([5] * 13, region="b")]) if by else stalled
    assert each(watch(data.filter(pl.col("t") < START + 11 * DAY), 10.9, **by), "status")[0] == "pass"
    assert each(watch(data, 13, **by), "status")[0] == "undefined"


@pytest.mark.parametrize(("gaps", "last_day_allowed"), [(1, 8), (2, 31)])
def test_a_long_gap_excuses_more_than_a_week_only_if_it_has_happened_twice(gaps, last_day_allowed):
    days = [5, *[*[None] * 30, 5] * gaps]
    statuses = [said(watch(feed(days), len(days) + last_day_allowed + more)) for more in (-0.1, 0.1)]
    assert statuses == ["pass", "undefined"]


@pytest.mark.parametrize("others", [100, 2])
def test_a_slice_that_stops_is_undefined_however_few_rows_the_others_have(others):
    data = pl.concat([feed([5] * 20, region="a"), feed([0] * 23, others, region="b")])
    assert by_slice(watch(data, 23, by="region"), "status") == {"a": "undefined", "b": "pass"}


def test_a_rare_slice_has_not_stopped():
    data = pl.concat([feed([5] * 60, region="a"), feed([0, 0], 1, region="b")])
    assert by_slice(watch(data, 60, by="region"), "status") == {"a": "pass", "b": "pass"}


@pytest.mark.parametrize(
    ("rule", "column"),
    [
        ("precision >= 0.8", "prediction"),
        ("mcc >= 0.5", "prediction"),
        ("recall >= 0.8", "label"),
        ("auc >= 0.8", "label"),
    ],
)
def test_old_days_do_not_vouch_for_a_metric_that_has_nothing_left_to_count(rule, column):
    data = feed([5] * 22).with_columns(score=pl.col("prediction") * 0.9)
    assert said(watch(data, 22, rule)) == "pass"
    data = data.with_columns(pl.col(column) * (pl.col("t") < START + 20 * DAY))
    assert said(watch(data, 22, rule)) not in ("pass", "inconclusive")


@pytest.mark.parametrize(
    ("decision", "flattered", "missed"),
    [(0, "fpr <= 0.1", "recall >= 0.9"), (1, "recall >= 0.9", "fpr <= 0.1")],
)
def test_old_days_do_not_vouch_for_a_model_that_has_turned_constant(decision, flattered, missed):
    is_late = pl.col("t") >= START + 20 * DAY
    data = feed([5] * 22).with_columns(prediction=pl.when(is_late).then(decision).otherwise("prediction"))
    assert [said(watch(data, 22, rule)) for rule in (flattered, missed)] == ["undefined", "2026-01-21"]
    assert said(watch(data, 22, flattered, settings={"allow_constant": True})) == "pass"
    rightly = data.with_columns(label=pl.when(is_late).then(decision).otherwise("label"))
    assert said(watch(rightly, 22, flattered)) == "pass"


def test_a_day_that_lost_its_labels_is_not_hidden_by_the_years_budget():
    data, budget = feed([5, None] * 20), {"max_missing": "5%"}
    lost = data.with_columns(label=pl.when(pl.col("t") < START + 38.4 * DAY).then("label"))
    few = data.with_columns(label=pl.when(pl.col("place") < 97).then("label"))
    assert (said(watch(lost, 40, settings=budget)), said(watch(few, 40, settings=budget))) == (
        "undefined",
        "pass",
    )


@pytest.mark.parametrize("by", [{}, {"by": "region"}])
def test_predictions_that_never_came_are_not_hidden_by_the_years_budget(by):
    # The 59th day is a Saturday, and weekends have a third of the rows.
    is_weekend, is_last = pl.col("t").dt.weekday() > 5, pl.col("t") >= START + 58 * DAY
    data = (
        feed([15] * 59, 1500, region="a")
        .filter(~is_weekend | (pl.col("place") % 3 == 0))
        .with_row_index("id")
    )
    few, half = pl.col("id") % 10_000 == 0, is_last & (pl.col("id") % 4 < 2)

    def status(predictions, labels=data, columns=()):
        given, settings = {"labels": labels.select("id", "label", *columns)}, {"max_missing": "5%"}
        return said(
            watch(predictions.drop("label"), 59, given=given, settings=settings, columns={"id": "id"}, **by)
        )

    assert status(data.filter(~half)) == "undefined"
    assert status(data.filter(~few)) == "pass"
    # An even loss of 1% is within the budget, but only the labels' times can show that it is even.
    even = pl.col("id") % 100 == 0
    assert status(data.filter(~even)) == "undefined"
    assert status(data.filter(~even).drop("t"), columns=["t"]) == "pass"
    assert status(data.filter(~half).drop("t"), columns=["t"]) == "undefined"
    # A quiet day has lost nothing.
    assert status(data.filter(~half), data.filter(~half)) == "pass"


@pytest.mark.parametrize(("quiet", "scale", "days"), [(2, 10, 2), (20, 1.4, 15)])
def test_an_old_outlier_does_not_blind_a_watch(quiet, scale, days):
    data = amounts([1] * (10 + quiet) + [scale] * days)
    data[950, "x"] = 1e9
    assert each(watch(data, 10 + quiet + days, "mean(column=x) <= 1.1"), "status") == ["fail"]


@pytest.mark.parametrize(("healthy", "verdict"), [(0, "inconclusive"), (20, "2026-01-21")])
def test_a_column_that_turns_constant_does_not_pass(healthy, verdict):
    data = amounts([1] * healthy + [0] * 3).with_columns(pl.col("x") + 0.1)
    assert said(watch(data, healthy + 3, "mean(column=x) >= 0.9")) == verdict


def test_a_few_lucky_rows_do_not_end_an_alarm():
    data = pl.concat([feed([50] * 10), feed([0], 4, START + 10 * DAY)]).with_columns(score="prediction")
    assert said(watch(data, 11, "auc >= 0.8")) == "2026-01-01"


def test_scores_that_lose_their_calibration():
    data = feed([10] * 10 + [50] * 3).with_columns(score=0.1 + 0.8 * pl.col("prediction"))
    assert said(watch(data, 13, "ece <= 0.05")) == "2026-01-11"


def test_a_small_lasting_miss_of_a_skewed_mean_is_seen_in_a_thin_feed():
    # One day's standard error is 0.16, and the year's is 0.008.
    assert each(watch(amounts([1] * 360, 20), 360, "mean(column=x) <= 0.92"), "status") == ["fail"]


@pytest.mark.parametrize(("bar", "verdict"), [(30, "pass"), (15, "2026-01-01")])
def test_totals_stay_within_a_day_when_days_are_pooled(bar, verdict):
    # Each of five shops has 20 rows a day, which are too high by 1 on average.
    data = amounts([1] * 40).select("t", shop=pl.col("place") % 5, target=5.0, prediction=5 + pl.col("x"))
    report = watch(data, 40, f"mae <= {bar}", rollup="shop", settings={"task": "regression"})
    assert (said(report), each(report, "value")) == (verdict, pytest.approx([20], abs=2))


def test_a_checks_own_weight_and_slices_of_deciles():
    data = feed([5] * 25).with_columns(w=pl.when(pl.col("place") < 5).then(20).otherwise(1))
    assert said(watch(data, 25, weight="w")) == "2026-01-01"
    assert each(watch(data, 25, by="decile(place)"), "status") == ["fail"] + ["pass"] * 9


def test_a_catastrophe_in_the_first_days_fails():
    assert said(watch(amounts([10, 10]), 2, "mean(column=x) <= 1.2")) == "2026-01-01"


@pytest.mark.parametrize(
    ("rule", "options", "says"),
    [
        ("rows >= 5", {}, "has no interval"),
        ("accuracy >= previous", {}, "needs a fixed bar"),
        ("gap(accuracy) <= 0.1", {"by": "label"}, "cannot be watched"),
        (ACCURACY, {"by": "month(t)"}, "cannot be sliced by"),
        (ACCURACY, {"last": "1d"}, "at least two days"),
    ],
)
def test_what_cannot_be_watched(rule, options, says):
    with pytest.raises(PolicyError, match=says):
        watch(feed([5]), 1, rule, **options)


def test_too_many_cells_are_refused():
    report = modelgate.check(
        feed([5], 1000),
        {"columns": {"time": "t"}, "checks": [{"check": ACCURACY, "by": "place", "watch": "hour"}]},
        now=START + DAY,
    )
    assert "Use fewer slices" in report.data_errors[0].hint
