import math

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from scipy.spatial.distance import jensenshannon
from scipy.stats import ks_2samp

from modelgate import PolicyError
from tests.helpers import by_slice, complaint, each, gate, offences, table, write

# From shares of (1/2, 1/2) to (3/4, 1/4).
PSI = 0.25 * math.log(1.5) - 0.25 * math.log(0.5)
RULE = "psi(column=x) <= 0.2"


def drift(now, before, *checks, **settings):
    now, before = ({"x": side} if isinstance(side, list | np.ndarray) else side for side in (now, before))
    return gate(now, *(checks or [RULE]), given={"drift_from": before, "now": "2026-06-15"}, **settings)


@pytest.mark.parametrize(("a", "b"), [("a", "b"), (True, False), (1, 0), (0.5, None), ("a", None)])
def test_shares_of_two_values(a, b):
    report = drift([a] * 30 + [b] * 10, [a] * 50 + [b] * 50, RULE, "js_distance(column=x) <= 0.1")
    assert each(report, "value") == approx([PSI, jensenshannon([3, 1], [1, 1], base=2)])


def test_ks_distance_agrees_with_scipy():
    random = np.random.default_rng(0)
    now, before = random.normal(0.3, 1, 200).round(1), random.normal(0, 1, 300).round(1)
    report = drift(now, before, "ks_distance(column=x) <= 0.1")
    assert each(report, "value") == approx([ks_2samp(now, before).statistic])


@pytest.mark.parametrize(
    ("now", "before"),
    [
        (["a", "new"], ["a", "a"]),
        (["a", "a"], ["a", "gone"]),
        ([1.0, math.nan], [1.0, 1.0]),
        ([None, None], [1.0, 2.0]),
        ([None, None], ["a", "b"]),
        ([1.0, 2.0], [None, None]),
        ([5.0, 5.0], [0.0, 0.0]),
        ([-5.0, -5.0], [0.0, 0.0]),
    ],
    ids=str,
)
def test_new_lost_and_missing_values_are_drift(now, before):
    assert each(drift(now * 20, before * 20), "status") == ["fail"]


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["a", "b", None]).cast(pl.Categorical),
        pl.Series([True, False, None]),
        pl.Series([1, 2, None], dtype=pl.UInt8),
        pl.Series([0.1, 0.7, None], dtype=pl.Float32),
        pl.Series(["0.10", "0.70", None]).cast(pl.Decimal(4, 2)),
        pl.Series(["01", "02", None]),
    ],
    ids=lambda column: str(column.dtype),
)
def test_a_table_has_not_drifted_from_its_own_export(tmp_path, column):
    data = pl.concat([pl.DataFrame({"x": column, "other": 1})] * 20)
    data.write_csv(tmp_path / "before.csv")
    assert each(drift(data, tmp_path / "before.csv"), "value") == [0]


def test_numbers_on_one_side_and_text_on_the_other():
    assert "numbers" in complaint(drift([1.0, 2.0], ["a", "b"]))
    assert "numbers" in complaint(drift(["a", "b"], ["a", "b", "b"], "ks_distance(column=x) <= 0.1"))


def test_the_reference_meets_the_contract_too():
    assert "x" in offences(drift([1.0, 2.0], [1.0, math.inf]))
    assert "x" in offences(drift([1.0, 2.0], {"y": [1.0]}))
    assert "no rows" in complaint(drift([1.0, 2.0], []))


def test_drift_needs_another_table():
    data = table("x", (1,), (2,))
    for given in ({}, {"drift_from": data}):
        with pytest.raises(PolicyError, match="--drift-from"):
            gate(data, RULE, given=given)


NOW = table("x g", *[("a", "p")] * 3, ("b", "p"), ("a", "q"), ("b", "q"))
BEFORE = table("x g", ("a", "p"), ("b", "p"), ("a", "q"), ("b", "q"), ("c", "r"))


def test_each_slice_is_compared_with_its_own_past():
    assert by_slice(drift(NOW, BEFORE, {"check": RULE, "by": "g"})) == approx({"p": PSI, "q": 0})
    assert by_slice(drift(NOW, BEFORE.head(2), {"check": RULE, "by": "g"}), "status")["q"] == "undefined"


@pytest.mark.parametrize("name", ["psi", "ks_distance"])
def test_numbers_in_slices_that_the_reference_lacks_are_undefined(name):
    now, check = table("x g", (1.5, "p"), (2.5, "q")), {"check": f"{name}(column=x) <= 0.1", "by": "g"}
    assert each(drift(now, table("x g", (1.5, "p")), check), "status") == ["pass", "undefined"]
    assert each(drift(now, table("x g", (1.5, "r")), check), "status") == ["undefined", "undefined"]


def test_a_checks_filter_applies_to_both_tables():
    assert each(drift(NOW, BEFORE, {"check": RULE, "where": "g = 'p'"}), "value") == approx([PSI])
    assert each(drift(NOW, BEFORE.tail(3), {"check": RULE, "where": "g = 'p'"}), "status") == ["undefined"]


def test_the_policys_filter_leaves_the_reference_whole():
    assert each(drift(NOW, BEFORE.head(2).drop("g"), where="g = 'p'"), "value") == approx([PSI])


def test_windows_and_periods_are_compared_with_the_whole_reference():
    now = NOW.with_columns(t=pl.col("g").replace({"p": "2026-06-14", "q": "2026-05-01"}))
    checks = {"check": RULE, "last": "7d"}, {"check": RULE, "by": "month(t)"}
    assert each(drift(now, ["a", "b"], *checks, columns={"time": "t"}), "value") == approx([PSI, 0, PSI])


def test_weights_count():
    now = table("x w", ("a", 3), ("b", 1))
    assert each(drift(now, ["a", "b"], columns={"weight": "w"}), "value") == approx([PSI])


def test_a_score_can_be_gated_and_watched_for_drift_at_once():
    now = table("label score", (1, 0.9), (1, 0.9), (0, 0.9), (0, 0.1))
    report = drift(now, {"score": [0.1, 0.9] * 50}, "auc >= 0.7", "psi(column=score) <= 0.2")
    assert each(report, "value") == approx([0.75, PSI])


def test_rows_dropped_as_missing_are_kept_for_drift():
    now = table("label score", (1, 0.9), (0, 0.1), (1, None))
    report = drift(now, {"score": [0.9, 0.1]}, "auc >= 0.7", "psi(column=score) <= 0.2", max_missing="50%")
    assert (each(report, "rows"), report["missing"]) == ([2, 3], 1)


def test_rows_dropped_for_another_check_still_count_as_drift():
    now = {"label": [1, 0] * 20, "score": [0.9, 0.1] * 15 + [None] * 10, "g": ["a"] * 40}
    before = {"score": [0.9, 0.1] * 15 + [None] * 30}
    checks = "auc > 0.5", "ks_distance(column=score) <= 0.1", {"check": "psi(column=score) <= 0.2", "by": "g"}
    report = drift(now, before, *checks, max_missing="25%")
    assert each(report, "value") == approx([1, 0.25, PSI])
    assert (each(report, "rows"), report["missing"]) == ([30, 40, 40], 10)
    assert any("compared with the whole" in note for note in report["notes"])


def test_text_among_drifting_numbers_is_named_with_its_table_and_row(tmp_path):
    stray = write(tmp_path / "stray.csv", "x,y", "1,0", "2,0", "oops,0", "4,0")
    for now, before in ((stray, [1, 2]), ([1, 2], stray)):
        (error,) = drift(now, before)["data_errors"]
        assert (error["source"], error["examples"]) == (str(stray), [{"row": 3, "value": "oops"}])
        assert "psi" not in error["hint"]


def test_the_deciles_are_of_what_a_common_value_leaves():
    rest = [*range(-25, 0), *range(1, 76)]
    # The reference has 10 rows in each decile of the rest. Today they have all moved to the highest.
    report = drift([0] * 900 + [7500] * 100, [0] * 900 + rest, "js_distance(column=x) <= 0.1")
    assert each(report, "value") == approx([jensenshannon([900, *[0] * 9, 100], [900, *[10] * 10], base=2)])


def test_a_value_that_holds_exactly_a_tenth_is_a_bin():
    rest = list(range(90))
    report = drift([40.25] * 10 + rest, [40.5] * 10 + rest, "js_distance(column=x) <= 0.1")
    assert each(report, "value") == approx([jensenshannon([0, 19, *[9] * 9], [10, *[9] * 10], base=2)])


@pytest.mark.parametrize(("codes", "status"), [(20, "fail"), (21, "pass")])
def test_few_distinct_numbers_are_categories(codes, status):
    before = 101 + 2 * (np.arange(840) % codes)
    assert each(drift(before - 1, before, "js_distance(column=x) < 1"), "status") == [status]
