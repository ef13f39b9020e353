"""The roles `fold` and `seed`."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from benchmarks.simulation import repeats
from modelgate import PolicyError
from tests.helpers import complaint, confusion, each, gate

ROWS = confusion(tp=415, fn=85, fp=85, tn=415).with_row_index("id").with_columns(k=pl.col("id") % 5)
SEEDED = {"id": "id", "seed": "s"}


def interval(data, rule="accuracy >= 0.8", **columns):
    return each(gate(data, rule, columns=columns), "interval")[0]


def seeded(*tables):
    return pl.concat(table.with_columns(s=pl.lit(number)) for number, table in enumerate(tables))


def test_folds_count_as_half_as_many_rows():
    half = stats.binomtest(415, 500).proportion_ci(method="wilson")
    # The interval is Wilson's, widened by half a row.
    assert interval(ROWS, fold="k") == pytest.approx([half.low - 0.0005, half.high + 0.0005])


@pytest.mark.parametrize("columns", [{"id": "id", "fold": "k"}, {"fold": "k", "seed": "s"}])
def test_repeating_the_cross_validation_proves_no_more(columns):
    repeated = seeded(*(ROWS.with_columns(pl.col("k") + 5 * n) for n in range(4)))
    assert interval(repeated, **columns) == pytest.approx(interval(ROWS, fold="k"), abs=0.0004)


def test_a_fold_that_repeats_an_id_is_invalid():
    report = gate(pl.concat([ROWS, ROWS.head(1)]), "accuracy >= 0.8", columns={"id": "id", "fold": "k"})
    assert "id, k" in complaint(report)


def test_rows_that_are_held_out_more_often_than_others_are_invalid():
    again = ROWS.filter(pl.col("label") == pl.col("prediction")).with_columns(pl.col("k") + 5)
    report = gate(pl.concat([ROWS, again]), "accuracy >= 0.9", columns={"id": "id", "fold": "k"})
    assert "some ids in 2 folds, and others in only 1" in complaint(report)


def test_seeds_add_their_spread_to_the_noise_of_the_rows():
    random = np.random.default_rng(0)
    losses = random.normal(10, 1, 20_000) + random.normal(0, 0.02, (4, 1)) + random.normal(0, 1, (4, 20_000))
    data = seeded(*(pl.DataFrame({"id": np.arange(20_000), "loss": own}) for own in losses))
    rows, seeds = stats.sem(losses.mean(axis=0)), stats.sem(losses.mean(axis=1))
    reach = np.hypot(1.96 * rows, stats.t.ppf(0.975, 3) * seeds)
    low, high = interval(data, "mean(column=loss) <= 11", **SEEDED)
    assert ((low + high) / 2, (high - low) / 2) == pytest.approx((losses.mean(), reach), rel=0.03)


def test_the_value_is_the_mean_of_the_seeds_own():
    table = repeats.trials(repeats.trained, 200, 3, 1).with_columns(pl.col("score") + 5 * pl.col("seed"))
    parts = table.partition_by("seed")
    own, other = (np.mean([roc_auc_score(p["label"], p[name]) for p in parts]) for name in ("score", "other"))
    report = gate(
        table,
        "auc >= baseline",
        "auc >= naive",
        columns={"id": "id", "seed": "seed"},
        baseline={"score": "other"},
    )
    assert each(report, "value") + each(report, "reference") == pytest.approx([own, own, other, 0.5])


def test_one_seed_proves_nothing():
    report = gate(seeded(ROWS), "accuracy >= 0.5", columns=SEEDED, confidence=0.95)
    assert each(report, "reason") == ["one seed says nothing about the next"]


@pytest.mark.parametrize("columns", [SEEDED, {"seed": "s"}])
def test_a_seed_that_lacks_rows_is_invalid(columns):
    report = gate(seeded(ROWS, ROWS.head(999)), "accuracy >= 0.5", columns=columns)
    assert "lack some of the 1,000 rows" in complaint(report)


def test_seeds_with_as_many_but_other_rows_are_invalid():
    report = gate(seeded(ROWS.head(999), ROWS.tail(999)), "accuracy >= 0.5", columns=SEEDED)
    assert "lack some" in complaint(report)


@pytest.mark.parametrize(
    ("truth", "rule", "settings"),
    [
        ({"label": [0, 1, 1]}, "accuracy >= 0.5", {}),
        ({"label": ["a", "b", "c"]}, "accuracy >= 0.5", {"task": "multiclass"}),
        ({"target": [1.5, 2.5, 3.5]}, "mae <= 9", {}),
        ({"target": ["a", "b", "c"]}, "exact_match >= 0.5", {}),
    ],
)
@pytest.mark.parametrize("role", ["seed", "fold"])
def test_an_id_whose_truth_differs_between_its_copies_is_invalid(truth, rule, settings, role):
    first = pl.DataFrame(truth).with_columns(prediction=pl.first(), id=pl.Series([7, 8, 9]))
    shuffled, columns = first.with_columns(id=pl.Series([8, 7, 9])), {"id": "id", role: "s"}
    assert gate(seeded(first, first), rule, columns=columns, **settings)["verdict"] == "pass"
    (error,) = gate(seeded(first, shuffled), rule, columns=columns, **settings)["data_errors"]
    assert [example["value"] for example in error["examples"]] == ["7", "8"]


def test_seeds_join_one_table_of_labels_and_a_baseline_with_or_without_seeds():
    data, wrong = seeded(ROWS, ROWS), ROWS.with_columns(prediction=1 - pl.col("label"))
    with_labels = gate(
        data.drop("label"), "accuracy >= 0.8", columns=SEEDED, given={"labels": ROWS["id", "label"]}
    )
    assert each(with_labels, "value") == pytest.approx([0.83])
    for baseline, value in ((wrong, 0), (seeded(ROWS, wrong), 0.415)):
        report = gate(data, "accuracy > baseline", columns=SEEDED, given={"baseline": baseline})
        assert each(report, "reference") == pytest.approx([value])


def test_a_watch_takes_no_seeds():
    with pytest.raises(PolicyError, match="watch cannot be combined with the role seed"):
        gate(ROWS, {"check": "accuracy >= 0.8", "watch": "day"}, columns={"time": "t", "seed": "s"})


@pytest.mark.parametrize(("draw", "role"), [(repeats.cross_validated, "fold"), (repeats.trained, "seed")])
def test_the_promise_holds_where_plain_rows_break_it(draw, role):
    shares = repeats.false_passes(repeats.trials(draw, 100, 3, 100), role)
    assert max(share for (_, mapped), share in shares.items() if mapped) <= 0.05 < shares["accuracy", False]


def test_a_naive_model_is_tried_under_seeds_too():
    report = gate(seeded(ROWS, ROWS), "accuracy >= 0.4", columns=SEEDED)
    assert report["verdict"] == "pass"
    assert "a naive model" in " ".join(report["notes"])


def test_a_truth_may_differ_between_seeds_by_rounding():
    first = pl.DataFrame({"id": [1, 2], "target": [0.3, 1.7], "prediction": [0.4, 1.5]})
    rounded = first.with_columns(pl.col("target").cast(pl.Float32).cast(pl.Float64))
    assert gate(seeded(first, rounded), "mae <= 1", columns={"id": "id", "seed": "s"})["verdict"] == "pass"
