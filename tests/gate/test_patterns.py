"""Patterns in `column=`."""

from datetime import date

import polars as pl
import pytest

import modelgate
from tests.helpers import by_slice, complaint, each, gate, table, write

DATA = table(
    "label score f_a f_b note day",
    (1, 0.9, 1, None, "x", date(2026, 1, 1)),
    (0, 0.1, 3, 2, "y", date(2026, 1, 2)),
    (1, 0.8, 5, None, "x", date(2026, 1, 3)),
    (0, 0.3, 7, 4, None, date(2026, 1, 4)),
)


def test_a_pattern_gives_one_result_a_column():
    report = gate(DATA, 'missing(column="f_*") <= 10%')
    assert each(report, "slice") == [{"column": "f_a"}, {"column": "f_b"}]
    assert (each(report, "value"), report["verdict"]) == ([0, 0.5], "fail")


def test_a_star_is_every_suitable_column_without_a_role():
    assert by_slice(gate(DATA, 'missing(column="*") <= 1')) == {"day": 0, "f_a": 0, "f_b": 0.5, "note": 0.25}
    report = gate(
        DATA.drop("f_b"), 'max(column="*") <= 20', derive={"twice": "2 * f_a", "big": "upper(note)"}
    )
    assert by_slice(report) == {"f_a": 7, "twice": 14}
    assert any("note, day, big" in note for note in report["notes"])
    drift = gate(DATA, 'psi(column="*") <= 1', given={"drift_from": DATA.clone()})
    assert list(by_slice(drift)) == ["f_a", "f_b", "note"]


def test_a_bad_cell_does_not_take_a_column_out_of_a_star(tmp_path):
    path = write(tmp_path / "p.csv", "a,b,zip", "1,1,0123", "2,oops,0456", "3,3,0789")
    assert "b " in complaint(gate(path, 'max(column="*") <= 5'))
    assert by_slice(gate(path, 'max(column="*") <= 5', read={"types": {"b": "text"}})) == {"a": 3}


def test_a_column_that_turned_into_text_is_still_compared():
    data = DATA.select("f_b", f_a=pl.lit("n/a!"))
    assert "f_a" in complaint(gate(data, 'ks_distance(column="*") <= 1', given={"drift_from": DATA}))


@pytest.mark.parametrize("rule", ['psi(column="f_*") <= 9', 'missing(column="f_*") <= reference + 0.5'])
def test_a_column_that_only_one_table_has_is_undefined(rule):
    report = gate(DATA.rename({"f_b": "f_c"}), rule, given={"drift_from": DATA})
    assert by_slice(report, "status") == {"f_a": "pass", "f_b": "undefined", "f_c": "undefined"}
    assert by_slice(report, "reason")["f_b"] == "the data has no such column"


def test_a_pattern_that_matches_nothing_is_invalid():
    assert "g_* matches no column" in complaint(gate(DATA, 'missing(column="g_*") <= 0'))


def test_slices_waivers_and_expected_columns():
    waiver = {"until": "2999-01-01", "reason": "known", "slice": {"label": 1, "column": "f_b"}}
    report = gate(DATA, {"check": 'missing(column="f_*") <= 0', "by": "label", "waiver": waiver})
    assert by_slice(report, "status") == {
        ("0", "f_a"): "pass",
        ("1", "f_a"): "pass",
        ("0", "f_b"): "pass",
        ("1", "f_b"): "waived",
    }
    whole = {"check": 'missing(column="f_*") <= 0', "waiver": waiver | {"slice": "f_b"}, "expect": ["f_z"]}
    assert by_slice(gate(DATA, whole), "status") == {"f_a": "pass", "f_b": "waived", "f_z": "undefined"}


def test_a_rule_that_allows_nothing_is_judged_by_value_in_each_column():
    report = gate(DATA, 'missing(column="f_*") <= 0', confidence=0.95)
    assert each(report, "status") == ["pass", "fail"]


def test_each_column_has_its_own_previous_value(tmp_path):
    rules = ['missing(column="f_*") <= previous', "count >= 1"]
    gate(DATA, *rules, given={"history": tmp_path, "first_run": True})
    report = gate(DATA.head(3), *rules, given={"history": tmp_path})
    assert each(report, "reference")[:2] == [0, 0.5]
    assert each(report, "status")[:2] == ["pass", "fail"]


def test_headers_of_the_reference_match_in_any_letter_case(tmp_path):
    earlier = write(tmp_path / "r.csv", "F_A", *"1357")
    report = gate(DATA.drop("f_b"), 'psi(column="f_*") <= 0.1', given={"drift_from": earlier})
    assert by_slice(report) == {"f_a": 0}


def test_evaluate_lists_each_column():
    found = modelgate.evaluate(DATA, 'missing(column="f_*")')
    assert found.select("metric", "value").rows() == [
        ("missing(column=f_a)", 0),
        ("missing(column=f_b)", 0.5),
    ]


def test_a_star_covers_nested_fields_and_missing_lists():
    data = pl.DataFrame({"a": [1, 2], "s": [{"x": 1, "t": {"y": 1}}, None], "tags": [[1], None]})
    assert by_slice(gate(data, 'missing(column="*") <= 0')) == {"a": 0, "s.t.y": 0.5, "s.x": 0.5, "tags": 0.5}


def test_a_note_names_the_columns_with_a_role_that_nothing_reads():
    rule = 'missing(column="*") <= 1'
    assert gate(DATA, rule, "prevalence >= 0.1")["notes"] == [
        "* leaves out columns that have a role, and no check reads these: score"
    ]
    assert gate(DATA, rule, "auc >= 0.6")["notes"] == []


def test_a_star_finds_the_header_under_a_title(tmp_path):
    path = write(tmp_path / "p.csv", "Orders of May", "", "a,b,c", "1,2,3", "4,,6")
    assert by_slice(gate(path, 'missing(column="*") <= 0')) == {"a": 0, "b": 0.5, "c": 0}
