"""The bar `reference`."""

import polars as pl
import pytest

from modelgate import PolicyError
from tests.helpers import by_slice, complaint, confusion, each, gate, table

EARLIER = pl.concat([confusion(tp=18, fn=2, tn=5, region="EU"), confusion(tp=5, fn=5, tn=5, region="US")])
TODAY = pl.concat([confusion(tp=7, fn=3, tn=5, region="EU"), confusion(tp=6, fn=4, tn=5, region="US")])


def against(data, *checks, earlier=EARLIER, **settings):
    return gate(data, *checks, given={"drift_from": earlier}, **settings)


def test_the_bar_is_the_same_metric_on_the_reference():
    (result,) = against(TODAY, "recall >= reference - 0.05")["checks"]
    assert (result["value"], result["status"]) == (13 / 20, "fail")
    assert (result["reference"], result["bar"]) == pytest.approx((23 / 30, 23 / 30 - 0.05))


def test_each_slice_has_its_own_bar_and_a_new_slice_has_none():
    data = pl.concat([TODAY, confusion(tp=9, tn=1, region="APAC")])
    report = against(data, {"check": "recall >= reference", "by": "region"})
    assert by_slice(report, "reference") == {"APAC": None, "EU": 0.9, "US": 0.5}
    assert by_slice(report, "status") == {"APAC": "undefined", "EU": "fail", "US": "pass"}


def test_a_key_that_the_reference_lacks_shares_the_bar_of_the_other_keys():
    data = pl.concat([TODAY.with_columns(app=pl.lit(name)) for name in "ab"])
    report = against(data, {"check": "recall >= reference", "by": ["app", "region"]})
    assert each(report, "reference") == [0.9, 0.5, 0.9, 0.5]
    assert any("not sliced by app" in note for note in report["notes"])


def test_a_checks_where_applies_to_both_tables_and_the_policys_to_the_data():
    own = against(TODAY, {"check": "recall >= reference", "where": "region = 'US'"})
    top = against(TODAY, "recall >= reference", where="region = 'US'")
    assert each(own, "reference") + each(top, "reference") == pytest.approx([0.5, 23 / 30])


def test_classes_and_gaps_are_compared_with_their_own():
    earlier = table("label prediction", *map(tuple, ["aa", "aa", "aa", "ab", "bb", "ba"]))
    data = table("label prediction", *map(tuple, ["aa", "ab", "bb", "bb"]))
    report = against(data, "recall(class=each) >= reference", earlier=earlier, task="multiclass")
    assert by_slice(report, "reference") == {"a": 0.75, "b": 0.5}
    gap = against(TODAY, {"check": "gap(recall) <= reference", "by": "region"})
    assert each(gap, "value") + each(gap, "reference") == pytest.approx([0.1, 0.4])


def test_under_confidence_a_small_reference_proves_little():
    data, rule = confusion(tp=9000, fn=1000, tn=1), "recall >= reference - 0.05"
    verdicts = [
        against(data, rule, earlier=confusion(tp=9 * n, fn=n, tn=1), confidence=0.95)["verdict"]
        for n in (2, 900)
    ]
    assert verdicts == ["inconclusive", "pass"]


def test_an_undefined_reference_is_no_bar():
    (result,) = against(TODAY, "recall >= reference", earlier=confusion(tn=5, fp=1))["checks"]
    assert result["status"] == "undefined"
    assert "for the reference" in result["reason"]


def test_the_reference_meets_the_contract_too(tmp_path):
    EARLIER.with_columns(label=pl.col("label") * 2).write_csv(tmp_path / "valid.csv")
    assert "valid.csv label" in complaint(
        against(TODAY, "recall >= reference", earlier=tmp_path / "valid.csv")
    )
    assert "label is not in" in complaint(
        against(TODAY, "recall >= reference", earlier=EARLIER.drop("label"))
    )


def test_both_tables_decide_the_same_way():
    scored = EARLIER.rename({"prediction": "score"})
    assert "score >= 0.5" in complaint(against(TODAY, "recall >= reference", earlier=scored))


def test_the_reference_is_required_and_drift_cannot_take_it_as_a_bar():
    with pytest.raises(PolicyError, match="--drift-from"):
        gate(TODAY, "recall >= reference")
    with pytest.raises(PolicyError, match="compares with the reference already"):
        against(TODAY, "psi(column=region) <= reference")


def test_a_count_expects_every_slice_of_the_reference():
    data = TODAY.filter(region="EU")
    report = against(
        data, {"check": ["count >= reference - 50%", "recall >= reference - 0.5"], "by": "region"}
    )
    assert each(report, "status") == ["pass", "undefined", "pass"]
    assert any("slices by region that only" in note for note in report["notes"])
    small = against(
        data, {"check": "count >= reference - 50%", "by": "region", "min_rows": 16}, earlier=EARLIER
    )
    assert "US" not in by_slice(small)


def test_a_reference_without_the_weight_says_so():
    report = against(TODAY.with_columns(w=2), "recall >= reference", columns={"weight": "w"})
    assert any('no column "w"' in note for note in report["notes"])
