"""What must hold for every metric in the table of cases."""

from functools import cache

import numpy as np
import polars as pl
import pytest

from modelgate.metrics.confusion import ConfusionMeasure
from modelgate.tasks.registry import BUILT_IN as TASKS
from tests.metrics import cases
from tests.metrics.tables import CLASSES, EARLIER, ROWS, measure, shrink_batches, table

pytestmark = pytest.mark.parametrize("task", TASKS)

WEIGHTED = {"weight": "weight"}
INTERVAL = ("value", "low", "high")
COMPARISON = (*INTERVAL, "reference", "difference_low", "difference_high", "p_value")
# These count rows whatever their weight; and these add up weights.
ROW_COUNTS, WEIGHT_SUMS = ("rows", "positives", "count", "sum", "duplicates"), ("tp", "fp", "fn", "tn")


def calls(task, where=lambda metric: True):
    """With many classes, a few formulas of the confusion matrix stand for the rest: they share all code."""

    def is_distinct(metric):
        is_formula = isinstance(metric.measure, ConfusionMeasure) and task.startswith("multi")
        return not is_formula or metric.name in ("f1", "mcc", "balanced_accuracy")

    return cases.calls(task, lambda metric: where(metric) and is_distinct(metric))


def assert_same(found, expected, columns=INTERVAL):
    def numbers(frame):
        return np.array([frame[column].to_numpy() for column in columns])

    differing = {
        call: (numbers(frame).tolist(), numbers(expected[call]).tolist())
        for call, frame in found.items()
        if not np.allclose(numbers(frame), numbers(expected[call]), rtol=1e-7, atol=1e-9, equal_nan=True)
    }
    assert found
    assert not differing


@cache
def plain(task):
    return measure(task, calls(task), table(task))


@cache
def weighted(task):
    return measure(task, calls(task), table(task), columns=WEIGHTED)


def comparable(task):
    """The calls that read a model's output."""
    outputs = {"score", "decision", "prediction", "quantile", "lower", "column", "where"}
    outputs |= {"any value", "value or none"}
    own = calls(task, lambda metric: callable(metric.reads) or outputs & metric.reads.keys())
    return [call for call in own if call != "count"]


def compare(task, data, baseline, **settings):
    columns = {"id": "id"} | settings.pop("columns", {})
    return measure(
        task, comparable(task), data, bar=">= baseline", baseline=baseline, columns=columns, **settings
    )


def test_row_order_changes_nothing(task):
    shuffled = table(task).sample(fraction=1, shuffle=True, seed=1)
    assert_same(measure(task, calls(task), shuffled, columns=WEIGHTED), weighted(task))


def test_batching_changes_nothing(task, monkeypatch):
    data, baseline = table(task), table(task, model=1)
    sliced = {"by": "region", "columns": WEIGHTED}
    whole, whole_comparison = plain(task), compare(task, data, baseline, **sliced)
    shrink_batches(monkeypatch)
    assert_same(measure(task, calls(task), data), whole)
    assert_same(compare(task, data, baseline, **sliced), whole_comparison, COMPARISON)


def test_the_spelling_of_labels_changes_nothing(task):
    data, own, settings = table(task), calls(task), {}
    if task == "binary":
        data, settings = (
            data.with_columns(pl.col("label").replace_strict({0: "ok", 1: "bad"})),
            {"positive": "bad"},
        )
    elif task == "multiclass":
        names = dict(zip(CLASSES, ("zebra", "bee", "10"), strict=True))
        data = data.with_columns(pl.col("label").replace(names))
        data = data.rename({f"p_{old}": f"p_{new}" for old, new in names.items()})
    elif task == "multilabel":
        data = data.with_columns(pl.col("^is_.*$").cast(pl.Boolean))
    else:
        data = data.with_columns(pl.format("no. {}", 99 - pl.col("unit")).alias("unit"))
    assert_same(measure(task, own, data, **settings), plain(task))


def test_integer_weights_are_repeated_rows(task):
    def repeated(data):
        copies = data.with_columns(copy=pl.int_ranges(pl.col("weight").cast(pl.Int64))).explode("copy")
        return copies.with_columns(unit=pl.col("unit") + ROWS * pl.col("copy"))

    data, earlier = (frame.with_columns(pl.col("weight").ceil()) for frame in (table(task), EARLIER))
    own = calls(task, lambda metric: metric.name not in ROW_COUNTS)
    found = measure(task, own, data, columns=WEIGHTED, earlier=earlier)
    assert_same(found, measure(task, own, repeated(data), earlier=repeated(earlier)), ["value"])


def test_zero_weights_are_removed_rows(task):
    extra = table(task, seed=3).head(30).with_columns(pl.col("unit") + ROWS, weight=0.0)
    padded = pl.concat([extra, table(task)])
    assert_same(measure(task, calls(task), padded, columns=WEIGHTED), weighted(task))


def test_the_scale_of_weights_changes_nothing(task):
    own = calls(task, lambda metric: metric.name not in WEIGHT_SUMS)
    data = table(task).with_columns(pl.col("weight") * 1e-40)
    assert_same(measure(task, own, data, columns=WEIGHTED), weighted(task))


def test_equal_weights_are_no_weights(task):
    data, earlier = (frame.with_columns(weight=1) for frame in (table(task), EARLIER))
    assert_same(measure(task, calls(task), data, columns=WEIGHTED, earlier=earlier), plain(task))


def test_a_slice_is_its_rows_alone(task):
    # These read the whole earlier table.
    own = calls(task, lambda metric: metric.name not in ("unseen", "overlap"))
    columns, north = WEIGHTED | {"cluster": "unit"}, pl.col("region") == "north"
    for roles in ({}, columns):
        sliced = measure(task, own, table(task), by="region", columns=roles)
        alone = measure(task, own, table(task).filter(north), earlier=EARLIER.filter(north), columns=roles)
        assert_same({call: frame[1] for call, frame in sliced.items()}, alone)


def test_a_baseline_is_measured_as_the_model_is(task):
    better, worse = table(task), table(task, model=1)
    forward = compare(task, better, worse, columns=WEIGHTED)
    backward = compare(task, worse, better.reverse(), columns=WEIGHTED)
    assert_same(forward, weighted(task))
    mirrored = {
        call: frame.select(
            "p_value",
            value="reference",
            reference="value",
            difference_low=-pl.col("difference_high"),
            difference_high=-pl.col("difference_low"),
        )
        for call, frame in backward.items()
    }
    assert_same(forward, mirrored, ["value", *COMPARISON[3:]])


def test_clusters_of_one_row_are_close_to_no_clusters(task):
    """They differ in Student's quantile, and in the allowance for counts that move in jumps."""
    found = measure(
        task, calls(task), table(task), columns={"cluster": "unit" if task == "ranking" else "id"}
    )
    assert_same(found, plain(task), ["value"])
    for call in calls(task, lambda metric: not metric.exact and metric.name != "mase"):
        width, expected = ((r[call]["high"] - r[call]["low"]).item() for r in (found, plain(task)))
        assert 0.7 * expected <= width <= 1.3 * expected, call


def constant_models(task, data):
    """Every decision that a constant model can make, at the base rates and at other scores."""
    if task == "regression":
        return [{"prediction": value} for value in np.geomspace(1, 40, 200)]
    if task == "binary":
        return [{"score": value} for value in np.linspace(0.005, 0.995, 199)]
    grid = np.random.default_rng(0).random((300, 3))
    grid = grid / grid.sum(axis=1, keepdims=True) if task == "multiclass" else grid
    return [{f"p_{c}": value for c, value in zip(CLASSES, row, strict=True)} for row in grid]


def test_no_constant_model_beats_the_naive_one(task):
    own = cases.calls(task, lambda metric: metric.naive and metric.direction)
    if task in ("ranking", "text"):
        assert not own
        return
    data = table(task)
    constants = pl.DataFrame(constant_models(task, data)).with_row_index("constant")
    crossed = data.drop(constants.columns, strict=False).join(constants, how="cross")
    tried = measure(task, own, crossed, by="constant", columns=WEIGHTED)
    naive = measure(task, own, data, bar=">= naive", columns=WEIGHTED)
    wrong = {}
    for call in own:
        sign = 1 if call in cases.calls(task, lambda metric: metric.direction == "higher") else -1
        best = (tried[call].filter(pl.col("status") != "undefined")["value"] * sign).max()
        found = sign * naive[call]["reference"].item()
        if not best - 1e-9 <= found <= best + 0.03 * max(abs(best), 2):
            wrong[call] = (sign * found, sign * best)
    assert not wrong


@pytest.mark.parametrize(("direction", "bar"), [("higher", ">= 0.9"), ("lower", "<= 0.1")])
def test_one_row_proves_nothing_and_an_undefined_value_says_why(task, direction, bar):
    data = table(task).head(12).with_columns(region="id")
    own = calls(task, lambda metric: not metric.exact and metric.direction in (direction, None))
    if task == "ranking" and direction == "lower":
        own, bar = calls(task), "<= 0.5"
    for columns in ({}, WEIGHTED | {"cluster": "unit"}):
        settings = {"by": "region", "columns": columns, "confidence": 0.95, "bar": bar}
        for call, frame in measure(task, own, data, earlier=data.head(6), **settings).items():
            assert "pass" not in frame["status"], call
            assert frame.filter(pl.col("value").is_null())["status"].is_in(["undefined"]).all(), call
            reasons = frame.filter(status="undefined")["reason"]
            assert not reasons.str.contains("too large").fill_null(True).any(), call


def test_no_rows_are_undefined(task):
    for columns in ({}, WEIGHTED | {"cluster": "unit"}):
        results = measure(task, calls(task), table(task), where="id < 0", columns=columns)
        assert {frame["status"].item() for frame in results.values()} == {"undefined"}
