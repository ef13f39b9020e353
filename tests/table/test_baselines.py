import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from modelgate import PolicyError
from tests.helpers import by_slice, complaint, confusion, each, gate, offences, table, write

NEW = table(
    "k target prediction part", (1, 10, 11, "a"), (2, 20, 19, "a"), (3, 30, 33, "b"), (4, 40, 37, "b")
)
OLD = NEW.with_columns(prediction=pl.Series([14, 24, 32, 42]))
BOTH = NEW.with_columns(old=OLD["prediction"])
STACKED = pl.concat([NEW.with_columns(model=pl.lit("new")), OLD.reverse().with_columns(model=pl.lit("old"))])
BY_ID = {"columns": {"id": "k"}}
STACKING = {"where": "model = 'new'", "baseline": {"where": "model = 'old'"}, **BY_ID}
RULE = "mae <= baseline"

FORMS = {
    "columns": (BOTH, {"baseline": {"prediction": "old"}}),
    "row by row": (NEW, {"given": {"baseline": OLD}}),
    "by id": (NEW, {"given": {"baseline": OLD.reverse()}, **BY_ID}),
    "outputs only": (NEW, {"given": {"baseline": OLD.select("k", "prediction")}, **BY_ID}),
    "renamed": (NEW, {"given": {"baseline": BOTH.reverse()}, "baseline": {"prediction": "old"}, **BY_ID}),
    "stacked": (STACKED, STACKING),
    "stacked, with labels": (STACKED.drop("target"), {"given": {"labels": NEW["k", "target"]}, **STACKING}),
}


@pytest.mark.parametrize(("data", "settings"), FORMS.values(), ids=FORMS)
def test_every_form_of_baseline_gives_the_same_comparison(data, settings):
    report = gate(data, RULE, {"check": RULE, "by": "part"}, {"check": RULE, "where": "k > 1"}, **settings)
    assert each(report, "value") == approx([2, 1, 3, 7 / 3])
    assert each(report, "reference") == approx([3, 4, 2, 8 / 3])
    assert each(report, "status") == ["pass", "pass", "fail", "pass"]
    assert report["rows"] == 4


@pytest.mark.parametrize(
    ("rule", "bar", "status"),
    [
        ("mae <= baseline - 1", 2, "pass"),
        ("mae < baseline - 1", 2, "fail"),
        ("mae <= baseline - 50%", 1.5, "fail"),
        ("mae <= baseline + 10%", 3.3, "pass"),
    ],
)
def test_margins(rule, bar, status):
    report = gate(BOTH, rule, baseline={"prediction": "old"})
    assert (each(report, "bar"), each(report, "status")) == (approx([bar]), [status])


def test_a_per_cent_is_of_the_baselines_size_whatever_its_sign():
    data = table("target prediction old", (0, 2, 2), (2, 0, 0.5))
    report = gate(data, "r2 >= baseline + 20%", baseline={"prediction": "old"})
    assert each(report, "reference") + each(report, "bar") == approx([-2.125, -1.7])


def test_a_per_cent_of_zero_is_undefined():
    report = gate(NEW.with_columns(old="target"), "mae >= baseline - 5%", baseline={"prediction": "old"})
    assert each(report, "status") == ["undefined"]


def test_an_undefined_baseline_cannot_be_beaten():
    report = gate(confusion(3, 1, 1, 3, old=0), "precision >= baseline", baseline={"prediction": "old"})
    assert each(report, "status") == ["undefined"]


SCORES = table("label score old", (1, 0.9, 0.4), (1, 0.6, 0.25), (0, 0.2, 0.1))


@pytest.mark.parametrize(
    ("settings", "reference"),
    [
        ({"baseline": {"score": "old"}}, 0),
        ({"baseline": {"score": "old"}, "threshold": 0.3}, 0.5),
        ({"baseline": {"score": "old", "threshold": 0.2}, "threshold": 0.3}, 1),
        ({"baseline": {"threshold": 0.8}}, 0.5),
    ],
)
def test_the_baseline_shares_the_threshold_unless_it_has_its_own(settings, reference):
    assert each(gate(SCORES, "recall >= baseline", **settings), "reference") == [reference]


def test_the_models_outputs_do_not_stand_in_for_the_baselines():
    data = SCORES.with_columns(prediction="label", was=0)
    assert "threshold" in complaint(gate(data, "recall >= baseline", baseline={"score": "old"}))
    told = {"score": "old", "threshold": 0.5}
    assert each(gate(data, "recall >= baseline", baseline=told), "reference") == [0]
    with pytest.raises(PolicyError, match="score"):
        gate(data, "auc >= baseline", baseline={"prediction": "was"})


@pytest.mark.parametrize("settings", [{}, BY_ID], ids=["row by row", "by id"])
@pytest.mark.parametrize(
    ("new", "old"),
    [
        (NEW, OLD.head(3)),
        (NEW.head(3), OLD),
        (NEW, OLD.clear()),
        (NEW, OLD.with_columns(pl.col("target") + 1)),
    ],
    ids=["fewer rows", "more rows", "no rows", "another truth"],
)
def test_both_files_must_hold_the_same_rows_and_truth(new, old, settings):
    assert "same rows" in complaint(gate(new, RULE, given={"baseline": old}, **settings))


def test_files_without_ids_must_line_up():
    assert "target" in offences(gate(NEW, RULE, given={"baseline": OLD.reverse()}))
    assert "target" in offences(gate(NEW, RULE, given={"baseline": OLD.drop("target")}))
    assert gate(NEW, RULE, given={"baseline": OLD.head(3)}, max_missing="50%")["verdict"] == "invalid"


def test_a_large_truth_that_differs_a_little_is_another_truth():
    new, old = (t.with_columns(pl.col("target", "prediction") + 10**9) for t in (NEW, OLD))
    assert "target" in offences(gate(new, RULE, given={"baseline": old.reverse()}))


def test_the_same_truth_may_be_spelt_another_way(tmp_path):
    old = write(tmp_path / "old.csv", "label,prediction", "2.0,1.0", "1.0,1.0")
    new = table("label prediction", (2, 2), (1, 1))
    for settings in ({"positive": "2"}, {"task": "multiclass"}):
        assert each(gate(new, "accuracy > baseline", given={"baseline": old}, **settings), "reference") == [
            0.5
        ]


def test_stacked_models_must_have_the_same_rows_and_truth():
    assert "k" in offences(gate(STACKED.head(7), RULE, **STACKING))
    assert "k" in offences(gate(STACKED.head(4), RULE, **STACKING))
    assert "unique" in complaint(gate(STACKED.vstack(STACKED.tail(1)), RULE, **STACKING))
    shifted = STACKED.with_columns(pl.col("target") + (pl.col("model") == "old"))
    assert "target" in offences(gate(shifted, RULE, **STACKING))


def test_a_bad_baseline_value_is_reported_at_its_own_file_and_row(tmp_path):
    old = write(tmp_path / "old.csv", "k,prediction", "4,inf", "3,1", "2,1", "1,1")
    report = gate(NEW, RULE, given={"baseline": old}, **BY_ID)
    assert offences(report) == {"prediction": [1]}
    assert "old.csv" in complaint(report)


def test_missing_rows_are_dropped_for_both_models():
    new, old = NEW.with_columns(pl.col("prediction").replace(11, None)), OLD.head(3)
    report = gate(new, RULE, "rows >= 1", given={"baseline": old}, max_missing="50%", **BY_ID)
    assert (each(report, "value"), each(report, "reference"), report["missing"]) == ([2, 2], [3, None], 2)


@pytest.mark.parametrize("old", [OLD, OLD.drop("part"), OLD.head(2), OLD.head(2).drop("part")])
def test_where_picks_the_same_rows_of_a_baseline_file(old):
    report = gate(NEW, RULE, given={"baseline": old}, where="part = 'a'", **BY_ID)
    assert (each(report, "reference"), report["rows"], report["filtered"]) == ([4], 2, 2)


def test_a_baseline_file_is_derived_as_the_model_is():
    report = gate(NEW, RULE, given={"baseline": OLD}, derive={"prediction": "prediction + 1"})
    assert each(report, "reference") == [4]


def test_any_column_can_be_compared_with_a_baseline_file():
    rules = ["mean(column=prediction) <= baseline", 'share(where="prediction > 20") <= baseline']
    report = gate(NEW, *rules, given={"baseline": OLD}, **BY_ID)
    assert (each(report, "value"), each(report, "reference")) == ([25, 0.5], [28, 0.75])


def test_a_baseline_rule_needs_a_baseline():
    with pytest.raises(PolicyError, match="--first-run"):
        gate(NEW, "mae <= 9", RULE)


def test_the_data_cannot_be_its_own_baseline(tmp_path):
    NEW.write_csv(tmp_path / "p.csv")
    (tmp_path / "link.csv").symlink_to(tmp_path / "p.csv")
    for data, baseline in ((tmp_path / "p.csv", str(tmp_path / "link.csv")), (NEW, NEW)):
        with pytest.raises(PolicyError, match="itself"):
            gate(data, RULE, given={"baseline": baseline})


def test_identical_predictions_get_a_note():
    assert "identical" in " ".join(gate(NEW, RULE, given={"baseline": NEW.clone()})["notes"])
    assert "identical" not in " ".join(gate(NEW, RULE, given={"baseline": OLD})["notes"])


def test_a_first_run_skips_comparisons_and_needs_no_baseline_column():
    rules = [RULE, "mae <= 1", "mae <= previous"]
    report = gate(NEW, *rules, baseline={"prediction": "old"}, given={"first_run": True})
    assert (each(report, "status"), report["verdict"]) == (["skipped", "fail", "skipped"], "fail")


@pytest.mark.parametrize("others", [[], [{"check": "mae <= 9", "severity": "warn"}]])
def test_a_first_run_needs_another_blocking_check(others):
    with pytest.raises(PolicyError, match="blocking"):
        gate(NEW, RULE, *others, given={"first_run": True})


def test_naive_is_the_best_constant_for_each_metric():
    data = table("target prediction", (1, 2), (2, 2), (9, 7))
    report = gate(data, "mae < naive", "mse < naive", "max_error < naive")
    assert each(report, "reference") == approx([8 / 3, 38 / 3, 4])


def test_naive_is_chosen_in_each_slice():
    data = pl.concat([confusion(1, 1, 1, 7, g="rare"), confusion(6, 0, 1, 3, g="common")])
    report = gate(data, {"check": "accuracy > naive", "by": "g"})
    assert by_slice(report, "reference") == approx({"common": 0.6, "rare": 0.8})
    assert by_slice(report, "status") == {"common": "pass", "rare": "fail"}


def test_everything_at_once(tmp_path):
    """Rows 1 to 3 count. The others are filtered, pending, unlabelled or unknown to the baseline."""
    new = table(
        "k score w split t",
        *[(1, 0.9, 1, "test", "2026-01-01"), (2, 0.2, 3, "test", "2026-01-01")],
        *[(3, 0.1, 4, "test", "2026-01-02"), (4, None, 1, "train", "2026-01-01")],
        *[(5, 0.9, 1, "test", "2026-01-30"), (6, 0.9, 1, "test", "2026-01-01")],
        (7, 0.9, 1, "test", "2026-01-01"),
    )
    new.write_parquet(tmp_path / "new.parquet")
    labels = write(tmp_path / "truth.csv", "k,label", "7,1", "3,0", "2,1", "1,1")
    old = write(tmp_path / "old.csv", "k,score", "6,0.5", "5,0.5", "3,0.7", "2,0.8", "1,0.3")
    report = gate(
        tmp_path / "new.parquet",
        "accuracy > baseline",
        columns={"id": "k", "weight": "w", "time": "t"},
        where="split = 'test'",
        max_missing="40%",
        label_delay="7d",
        given={"labels": labels, "baseline": old, "now": "2026-01-31"},
    )
    assert (each(report, "value"), each(report, "reference")) == ([5 / 8], [3 / 8])
    assert [report[count] for count in ("rows", "filtered", "pending", "missing")] == [3, 1, 1, 2]
