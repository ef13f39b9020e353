"""Users' own metrics."""

import numpy as np
import polars as pl
import pytest

import modelgate
from modelgate.metrics import registry
from tests.metrics.tables import measure, result, table


@pytest.fixture(autouse=True)
def fresh_registry(monkeypatch):
    monkeypatch.setattr(registry, "_own", {})
    yield
    registry.load_plugins.cache_clear()


def test_it_gets_weights_slices_a_baseline_and_an_interval_as_ours_do():
    @modelgate.metric(direction="lower", limits=(0, float("inf")))
    def miss(target, prediction):
        return (target - prediction).abs()

    settings = {"by": "region", "bar": "<= baseline", "columns": {"weight": "weight", "cluster": "id"}}
    found = measure(
        "regression", ["miss", "mae"], table("regression"), baseline=table("regression", model=1), **settings
    )
    numbers = ("value", "low", "high", "reference", "difference_low", "difference_high", "p_value")
    assert found["miss"][numbers].to_numpy() == pytest.approx(found["mae"][numbers].to_numpy())


def test_arguments_other_columns_and_the_threshold():
    @modelgate.metric(name="profit")
    def _profit(label, decision, fee, margin=0.5):
        return decision * (label * pl.col("amount") * margin - fee)

    data = {"label": [1, 1, 0, 0], "score": [0.9, 0.4, 0.6, 0.1], "amount": [100, 40, 7, 9]}
    assert result("profit(fee=2) >= 0", data).value == (48 - 2) / 4
    assert result("Profit(fee=2, margin=1, threshold=0.3) >= 0", data).value == (98 + 38 - 2) / 4
    with pytest.raises(modelgate.PolicyError, match="needs fee="):
        modelgate.check(data, ["profit >= 0"])
    assert (
        modelgate.check({"label": [1, 0], "score": [0.9, 0.1]}, ["profit(fee=2) >= 0"]).verdict == "invalid"
    )


def test_limits_give_a_perfect_sample_an_honest_interval():
    @modelgate.metric(limits=(0, 1))
    def right(label, prediction):
        return label == prediction

    found = result("right >= 0.95", {"label": [0, 1] * 15, "prediction": [0, 1] * 15}, confidence=0.95)
    assert found.status == "inconclusive"
    assert found.low == pytest.approx(30 / (30 + 1.959964**2) - 0.25 / 30)


def test_it_needs_no_role():
    modelgate.metric(lambda: pl.col("cost") / pl.col("tokens"), name="price")
    assert result("price <= 1", {"cost": [1, 3], "tokens": [10, 10]}).value == pytest.approx(0.2)


@pytest.mark.parametrize(
    "function",
    [lambda score: 1 / score, lambda score: score * 3, lambda score: pl.when(score > 0).then(score)],
    ids=["infinite", "outside its limits", "missing"],
)
def test_a_bad_value_on_one_row_is_undefined(function):
    modelgate.metric(function, name="odd", limits=(0, 2))
    assert result("odd >= 0", {"score": [0.0, 0.9]}).status == "undefined"


@pytest.mark.parametrize(
    ("function", "options", "says"),
    [
        (lambda score: score, {"name": "AUC"}, "taken"),
        (lambda score: score, {"name": "gap"}, "taken"),
        (lambda score: score, {"name": None}, "plain name"),
        (lambda score: score, {"direction": "up"}, "direction"),
        (lambda score: score, {"limits": (1, 0)}, "limits"),
        (lambda score: score, {"limits": 1}, "limits"),
        (lambda label, target: label - target, {}, "mixes"),
        (lambda *columns: columns[0], {}, "by name"),
        (lambda score, /: score, {}, "by name"),
        (lambda score: score.mean(), {}, "each row"),
        (lambda score: score - score.mean(), {}, "each row"),
        (lambda score: score.cum_sum(), {}, "each row"),
        (lambda score: score.filter(score > 0.5), {}, "each row"),
        (lambda score: pl.lit(1), {}, "each row"),
        (lambda score: pl.col("a", "b"), {}, "odd must"),
        (lambda score: pl.when(score > 0).then(pl.lit("high")), {}, "number"),
        (lambda score: 0.5, {}, "Polars expression"),
        (lambda score: np.nonsense(score), {}, "nonsense"),
    ],
)
def test_a_bad_definition_is_a_policy_error(function, options, says):
    def use():
        modelgate.metric(function, **{"name": "odd"} | options)
        modelgate.check({"score": [0.1, 0.9], "a": [1, 2], "b": [3, 4]}, ["odd >= 0"])

    with pytest.raises(modelgate.PolicyError, match=says):
        use()


SOME_ZEROS = {"target": [0, 2, 4], "prediction": [0, 2.5, 3]}


@pytest.mark.parametrize(
    "compare",
    [
        lambda ratio: ratio >= 0.9,
        lambda ratio: ~(ratio < 0.9),
        lambda ratio: ratio.is_between(0.9, 2),
        lambda ratio: (ratio.abs() >= 0.9).cast(pl.Float64) * 2,
        lambda ratio: np.sqrt(ratio) >= 0.9,
        lambda ratio: pl.when(ratio >= 0.9).then(1).otherwise(0),
        lambda ratio: pl.when(ratio.is_nan()).then(ratio >= 0.9).otherwise(False),
        lambda ratio: pl.when(ratio.is_finite()).then(False).otherwise(ratio >= 0.9),
        lambda ratio: (ratio >= 0.9) | ratio.is_finite(),
        lambda ratio: (ratio >= 0.9) & ratio.is_nan(),
        lambda ratio: (ratio >= 0.9).fill_null(True),
    ],
)
def test_a_comparison_with_nan_is_undefined(compare):
    modelgate.metric(lambda target, prediction: compare(prediction / target), name="near")
    assert result("near >= 0", SOME_ZEROS).status == "undefined"


@pytest.mark.parametrize(
    "compare",
    [
        lambda ratio, target: ratio.fill_nan(1) >= 0.9,
        lambda ratio, target: ratio.is_nan() | (ratio >= 0.9),
        lambda ratio, target: ~ratio.is_finite() | (ratio >= 0.9),
        lambda ratio, target: (target == 0) | (ratio >= 0.9),
        lambda ratio, target: pl.when(target > 0).then(ratio >= 0.9).otherwise(True),
        lambda ratio, target: pl.when(target == 0).then(True).when(ratio >= 0.9).then(True).otherwise(False),
        lambda ratio, target: pl.when(target > 0, ratio < 0.9).then(False).otherwise(True),
        lambda ratio, target: ~((target != 0) & (ratio < 0.9)),
        lambda ratio, target: (ratio >= 0.9) | (target < 0) | (target == 0),
    ],
)
def test_it_can_say_what_nan_means_and_is_then_a_rate(compare):
    modelgate.metric(lambda target, prediction: compare(prediction / target, target), name="near")
    found = result("near >= 0", SOME_ZEROS)
    assert found.value == pytest.approx(2 / 3)
    assert 0 <= found.low < found.high <= 1


@pytest.mark.parametrize("derive", [{}, {"seconds": "ms / 1000"}])
@pytest.mark.parametrize(("own", "expected"), [({"ms": [1, 1]}, 0.751), ({}, 9.75)])
def test_a_baseline_is_measured_on_its_own_column_if_it_has_one(derive, own, expected):
    seconds = pl.col("seconds") if derive else pl.col("ms") / 1000
    modelgate.metric(lambda target, prediction: (target - prediction).abs() + seconds, name="slow")
    report = modelgate.check(
        {"target": [1, 2], "prediction": [1, 3], "ms": [9000, 9000]},
        {"derive": derive, "checks": ["slow <= baseline"]},
        baseline={"target": [1, 2], "prediction": [1, 3.5], **own},
    )
    (found,) = report.to_dict()["checks"]
    assert (found["value"], found["reference"]) == pytest.approx((9.5, expected))


def install(folder, monkeypatch, module, source):
    """A distribution whose entry point is this module."""
    (folder / f"{module}.py").write_text(source)
    info = folder / f"{module}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[modelgate.metrics]\nteam = {module}\n")
    monkeypatch.syspath_prepend(folder)
    registry.load_plugins.cache_clear()


def test_an_entry_point_registers_it(tmp_path, monkeypatch):
    source = "import modelgate\n@modelgate.metric\ndef doubled(score):\n    return 2 * score\n"
    install(tmp_path, monkeypatch, "team_metrics", source)
    assert result("doubled >= 0", {"score": [0.25, 0.75]}).value == 1


def test_a_broken_entry_point_is_named(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, "broken_metrics", "raise RuntimeError('no licence')")
    with pytest.raises(modelgate.PolicyError, match=r"broken_metrics.*no licence"):
        modelgate.check({"score": [0.25, 0.75]}, ["doubled >= 0"])
