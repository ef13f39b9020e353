"""Facts about a column, its missing values, and the values that it shares with a reference."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest

from modelgate.metrics import registry
from tests.helpers import by_slice, complaint, each, gate, offences, table, write
from tests.metrics.tables import shrink_batches

BIG = 2**53


def values(data, *names, before=None, **settings):
    data, before = ({"x": side} if isinstance(side, list) else side for side in (data, before))
    rules = [f"{name}(column=x) >= 0" for name in names]
    return each(gate(data, *rules, given={"drift_from": before}, **settings), "value")


def csv(path, *cells):
    return write(path / f"{len(list(path.iterdir()))}.csv", "x,other", *(f"{cell},1" for cell in cells))


def test_facts():
    assert values([5, -2, 7, 7], "min", "max", "sum", "distinct", "duplicates") == [-2, 7, 17, 3, 1]
    assert values([True, False, True], "min", "max", "sum", "distinct") == [0, 1, 2, 2]
    assert values(pl.DataFrame({"x": [0.1, 0.7]}, {"x": pl.Float32}), "min", "max") == [0.1, 0.7]


def test_count_includes_rows_that_await_a_label():
    data = table("t label prediction", ("2026-09-01", 1, 1), ("2026-09-01", 0, 0), ("2026-09-29", None, 1))
    checks = (
        "rows > 0",
        "count > 0",
        {"check": "count > 0", "last": "3d"},
        'count(where="prediction = 7") < 1',
    )
    report = gate(data, *checks, given={"now": "2026-09-30"}, columns={"time": "t"}, label_delay="14d")
    assert each(report, "value") == [2, 3, 1, 0]


@pytest.mark.parametrize("name", ["min", "max", "sum", "distinct", "duplicates"])
def test_a_fact_leaves_out_a_missing_value_only_if_told_to(name):
    rule, data = f"{name}(column=x) <= 5", {"x": [1, None, 1]}
    assert offences(gate(data, rule)) == {"x": [2]}
    assert each(gate(data, {"check": rule, "where": "x is not null"}), "status") == ["pass"]
    empty = pl.DataFrame({"x": [None]}, {"x": pl.Float64})
    assert each(gate(empty, {"check": rule, "where": "x is not null"}), "status") == ["undefined"]


def test_what_is_missing(tmp_path):
    assert values([1.0, None, float("nan"), float("inf")], "missing") == [0.5]
    assert values(["", "NA", None, "a"], "missing") == [0.25]
    assert values(pl.DataFrame({"x": [[1], None]}), "missing") == [0.5]
    assert values(csv(tmp_path, 1, "NA", "", "NULL"), "missing") == [0.75]
    assert values(csv(tmp_path, "EU", "NA", "", " "), "missing") == [0.5]
    assert values(csv(tmp_path, *[1] * 1998, "A1", ""), "missing") == [1 / 2000]
    assert values(csv(tmp_path, "", ""), "missing") == [1]


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([BIG, BIG + 1, -3]),
        pl.Series([2**64 - 1, 2**64 - 2, 1], dtype=pl.UInt64),
        pl.Series([2.0, 0.1, 1e-9]),
        pl.Series([2.0, 0.1, 0.7], dtype=pl.Float32),
        pl.Series([Decimal("2.00"), Decimal("1.10"), Decimal("1.11")]),
        pl.Series(["007", "7", "+7"]),
        pl.Series(["a", "A", "é"], dtype=pl.Categorical),
        pl.Series([date(2026, 1, day) for day in (1, 2, 3)]),
        pl.Series([datetime(2026, 1, 1) + timedelta(seconds=s) for s in (0, 0.5, 60)]),
        pl.Series([datetime(2026, 1, day) for day in (1, 2, 3)]).dt.replace_time_zone("Asia/Tokyo"),
        pl.Series([time(9), time(9, 30), time(9, 30, 0, 500)]),
        pl.Series([True, False]),
    ],
    ids=lambda column: str(column.dtype),
)
def test_a_column_and_its_export_hold_the_same_values(tmp_path, column):
    data, export = pl.DataFrame({"x": column}), tmp_path / "export.csv"
    data.write_csv(export)
    for now, before in ((data, export), (export, data)):
        assert values(now, "distinct", "overlap", "unseen", before=before) == [len(column), 1, 0]


def test_ids_are_told_apart_by_their_spelling(tmp_path):
    assert values(csv(tmp_path, "2.0", "2", "1.10", "1.1"), "distinct") == [3]
    assert values(csv(tmp_path, "1.10", "1.1"), "distinct", read={"types": {"x": "number"}}) == [1]
    assert values(csv(tmp_path, "007", "2.0", " 3", BIG + 1), "overlap", before=[7, 2, 3, BIG]) == [0.5]
    assert values(["", "a", "a "], "distinct") == [2]


def test_ids_that_lost_digits_are_refused(tmp_path):
    for rounded in ({"x": [float(BIG + 1)]}, csv(tmp_path, "9.0072E+15")):
        report = gate(rounded, "overlap(column=x) <= 0", given={"drift_from": {"x": [BIG + 1]}})
        assert "rounded" in complaint(report)


def test_missing_values_can_be_new_but_never_leak(tmp_path):
    assert values([1, None], "unseen", "overlap", before=[1, 2]) == [0.5, 0.5]
    assert values(csv(tmp_path, 1, "NA"), "unseen", "overlap", before=csv(tmp_path, "NA", 2)) == [0.5, 0]
    assert values([None], "unseen", "overlap", before=[1, None]) == [None, None]
    assert values([1], "unseen", "overlap", before=[None]) == [1, None]


def test_values_are_sought_in_the_whole_reference():
    now, before = table("x g", (1, "p"), (2, "p"), (3, "q")), table("x g", (1, "q"), (3, "r"))
    for name, expected in {"overlap": {"p": 0.5, "q": 1}, "unseen": {"p": 0.5, "q": 0}}.items():
        check = {"check": f"{name}(column=x) <= 0", "by": "g", "where": "g <> 'r'"}
        assert by_slice(gate(now, check, given={"drift_from": before})) == expected


def test_repeats_are_found_across_batches_and_within_slices(monkeypatch):
    shrink_batches(monkeypatch)
    data = pl.DataFrame({"x": [f"c{n % 300}" for n in range(400)], "g": ["a"] * 350 + ["b"] * 50})
    assert values(data, "duplicates") == [100]
    assert by_slice(gate(data, {"check": "duplicates(column=x) <= 0", "by": "g"})) == {"a": 50, "b": 0}


def test_a_rule_that_allows_nothing_is_judged_by_its_value():
    rules = "overlap(column=x) <= 0", "missing(column=x) <= 0", "unseen(column=x) <= 0"
    report = gate({"x": [1, 2]}, *rules, given={"drift_from": {"x": [3]}}, confidence=0.95)
    assert each(report, "status") == ["pass", "pass", "fail"]


def test_every_metric_of_a_column_says_which_columns_suit_it():
    for metric in (metric for family in registry.FAMILIES.values() for metric in family):
        assert any(argument.name == "column" for argument in metric.arguments) == bool(metric.column_type)
