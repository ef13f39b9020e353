"""SQL on text files, whose cells have no type until SQL uses them."""

import polars as pl
import pytest

import modelgate
from tests.helpers import by_slice, complaint, each, gate, offences, write


def share(tmp_path, text, condition):
    path = tmp_path / "p.csv"
    path.write_text(text)
    return modelgate.check(path, [f'share(where="{condition}") >= 0']).to_dict()


@pytest.mark.parametrize(
    ("text", "condition", "expected"),
    [
        ("z,x\n10,1\n10,1\n7,1\n", "z = '10'", 2 / 3),
        ("z,x\n10,1\n10,1\n7,1\n", "z not in ('10', '8')", 1 / 3),
        ("z,x\n007,1\n7,1\n", "z = '7'", 1 / 2),
        ("month,x\n09,1\n10,1\n", "month = 9", 1 / 2),
        ("a,b\n100,020\n008,020\n100,99\n", "a > b", 2 / 3),
        ("g,x\n09,1\n150,1\n", "(g) > 100", 1 / 2),
        ("a,b\n007,8\n3,[invalid]\n08,08\n", "a = b", 1 / 3),
        ("a,b\n2026-01-01T10:00+02:00,2026-01-01 09:00\n2026-01-03,2026-01-02\n", "a < b", 1 / 2),
        ("a,b\n2026-01-01,2026-01-05\n2026-01-03,2026-01-04\n", "b - a > interval '2 days'", 1 / 2),
        ("d,x\n31.01.2026,1\n02.01.2026,1\n", "d > '2026-01-15'", 1 / 2),
        ("z,x\n10.0,1\n7.0,1\n", "z = '10'", 1 / 2),
        ("v,x\n1.10,1\n1.1,1\n", "v = '1.1'", 1 / 2),
        ("v,x\n1.10,1\n1.1,1\n", "concat('v', coalesce(v, 0)) = 'v1.10'", 1 / 2),
        ("v,x\n1.10,1\n1.1,1\n", "v = 1.1", 1),
        ("k,x\n1234567890123456789,1\n1234567890123456788,1\n", "k = 1234567890123456789", 1 / 2),
        ("k,x\n1234567890123456789,1\n1234567890123456788,1\n", "k % 2 = 1", 1 / 2),
        ("a,b\n1234567890123456789,1234567890123456788\n1,1\n", "a = b", 1 / 2),
        ("a,x\nNA,1\n2,1\n", "a is null and coalesce(a, 5) = 5", 1 / 2),
        ("a,x\nNA,1\nZA,1\n", "a is null", 0),
        ("ms,x\n9,1\ntimeout,1\n", "case when ms = 'timeout' then 1000 else ms end > 10", 1 / 2),
        ("ms,x\n9,1\n?,1\n", "coalesce(nullif(ms, '?'), 0) > 1", 1 / 2),
        ("ms,x\n9,1\n?,1\n", "try_cast(ms as double) is null", 1 / 2),
        ("a;b\n0,5;1\n1,5;1\n", "a > b", 1 / 2),
        ("h,x\nTrue,1\n,1\n", "concat(coalesce(h, false)) = 'true'", 1 / 2),
        ("h,x\nTrue,1\nTrue,1\nFalse,1\n", "h = 'True'", 2 / 3),
        ("h,x\nTRUE,1\nTRUE,1\nFALSE,1\n", "h <> 'TRUE'", 1 / 3),
    ],
)
def test_a_column_is_what_the_sql_takes_it_for(tmp_path, text, condition, expected):
    assert share(tmp_path, text, condition)["checks"][0]["value"] == pytest.approx(expected)


def test_numbers_with_a_stray_word_are_not_compared_as_text(tmp_path):
    (error,) = share(tmp_path, "ms,budget\n1000,900\n1200,900\ntimeout,n/a\n", "ms > budget")["data_errors"]
    assert (error["column"], error["examples"][0]["value"]) == ("ms, budget", "timeout and n/a")


@pytest.mark.parametrize("condition", ["ms > 1", "coalesce(ms, x) > 1", "cast(ms as int) = 1", "-ms < 0"])
def test_a_word_that_is_used_as_a_number_is_shown(tmp_path, condition):
    (error,) = share(tmp_path, "ms,x\n5,1\nslow,1\nNA,1\nslow,1\n", condition)["data_errors"]
    assert (error["count"], error["examples"][0]["value"]) == (2, "slow")
    assert error["column"].startswith("ms")
    assert error["source"].endswith("p.csv")


@pytest.mark.parametrize(
    "condition",
    [
        "a = b",
        "a <> b",
        "a in (b, 'x')",
        "nullif(a, b) is null",
        "case a when b then true else false end",
        "a is distinct from b",
        "coalesce(a, '') = coalesce(b, '')",
    ],
)
@pytest.mark.parametrize("cells", ["1.10,1.1", "007,7", '"1,000",1000', "2026-01-01,2026-01-01T00:00"])
def test_cells_that_are_equal_only_as_numbers_or_times_are_refused(tmp_path, condition, cells):
    assert "read.types" in complaint(share(tmp_path, f"a,b\n{cells}\nx,x\n", condition))


@pytest.mark.parametrize(("kind", "expected"), [("text", [1 / 3, 2 / 3]), ("number", [2 / 3, 1 / 3])])
def test_a_declared_type_settles_it(tmp_path, kind, expected):
    data = write(tmp_path / "p.csv", "a,b", "1.10,1.1", "2,2", "1234567890123456789,1234567890123456788")
    checks = 'share(where="a = b") >= 0', 'share(where="a > b") >= 0'
    assert each(gate(data, *checks, read={"types": {"a": kind, "b": kind}}), "value") == expected


def test_a_stored_string_is_text():
    data = {"gold": ["1.10", "18", "3", "4"], "answer": ["1.1", "18", "[invalid]", ""]}
    assert each(gate(pl.DataFrame(data), 'share(where="gold = answer") >= 0'), "value") == [0.25]


def test_a_slice_made_of_text_keeps_the_spelling_of_its_cells(tmp_path):
    data = write(tmp_path / "p.csv", "ver,x", "1.1,1", "1.10,1", "1.1,1")
    report = gate(data, {"check": "rows >= 1", "by": "v"}, derive={"v": "concat('v', ver)"})
    assert by_slice(report) == {"v1.1": 2, "v1.10": 1}


def test_cells_that_pass_through_a_choice_are_read_as_their_role_reads_them(tmp_path):
    data = write(tmp_path / "p.csv", "target;a;b", "1;0,5;9", "1;NA;2,5")
    assert each(gate(data, "mae <= 9", derive={"prediction": "coalesce(a, b)"}), "value") == [1]


def test_a_renamed_column_hands_a_bad_cell_to_the_contract(tmp_path):
    data = write(tmp_path / "p.csv", "target,a,keep", "1,2,true", "1,oops,false")
    assert offences(gate(data, "mae <= 9", derive={"prediction": "a"})) == {"prediction": [2]}
    assert each(gate(data, "mae <= 9", derive={"prediction": "a"}, where="keep"), "value") == [1]


def test_brackets_do_not_make_a_product_wrap():
    data = pl.DataFrame({"a": [4_000_000_000] * 2, "b": [0, 1]})
    assert each(gate(data, 'share(where="(a - b) * (a - b) > 100") >= 0'), "value") == [1]


def test_nesting_costs_no_more_than_its_length():
    nested = "greatest(" * 18 + "x" + "".join(f", {bar})" for bar in range(18))
    assert each(gate({"x": [1, 50]}, f'share(where="{nested} > 20") >= 0'), "value") == [0.5]


def test_a_type_for_a_column_that_is_not_there_is_refused():
    report = modelgate.check({"zip": [1]}, {"read": {"types": {"zpi": "text"}}, "checks": ["rows >= 1"]})
    assert [error.column for error in report.data_errors] == ["zpi"]


def test_a_product_of_whole_numbers_does_not_wrap():
    policy = {"derive": {"area": "side * side"}, "checks": ["mean(column=area) >= 0"]}
    assert modelgate.check({"side": [2**40]}, policy).to_dict()["checks"][0]["value"] == 2.0**80


def test_a_column_of_nothing_but_na_must_be_given_a_type(tmp_path):
    (error,) = share(tmp_path, "a,x\nNA,1\nNA,1\n", "a is null")["data_errors"]
    assert (error["column"], "read.types" in error["hint"]) == ("a", True)
    for kind, expected in (("number", 1), ("text", 0)):
        policy = {"read": {"types": {"a": kind}}, "checks": ['share(where="a is null") >= 0']}
        assert modelgate.check(tmp_path / "p.csv", policy).to_dict()["checks"][0]["value"] == expected


@pytest.mark.parametrize(
    "condition",
    [
        "cast(store as text) = '7'",
        "store::varchar = '7'",
        "concat('s', store) = 's7'",
        "concat_ws('-', name, store) = 'ab-7'",
        "store || '' = '7'",
        "concat(store + 1, '/', price) = '8/1.5'",
        "lpad(cast(store as text), 3, '0') = '007'",
        "coalesce(store, 'none') = '7'",
        "case when price > 0 then store else 'none' end = '7'",
        "concat(store, case when store > 7.5 then 'x' else 'y' end) = '7y'",
        "concat(lpad(name, store, '.'), '') = '.....ab'",
        "concat(left(name, price - 0.5), '') = 'a'",
    ],
)
def test_a_whole_number_is_text_without_a_decimal_point(tmp_path, condition):
    assert share(tmp_path, "store,price,name\n7,1.5,ab\n8,2.5,ab\n", condition)["checks"][0]["value"] == 0.5


DAYS = "d,x\n2026-01-05,1\n2026-03-01,1\n2026-01-01,1\n2025-12-01,1\n"


@pytest.mark.parametrize(
    "condition",
    [
        "d >= '02/01/2026'",
        "d >= '2026-1-2'",
        "'2026-1-2' <= d",
        "d <= '2026-01'",
        "d = '20260105'",
        "d < '2026-13-01'",
        "d between '2026-01-01' and '2026-1-31'",
        "d not in ('2026-01-01', '5 Jan 2026')",
    ],
)
def test_dates_are_not_compared_as_text_with_another_spelling(tmp_path, condition):
    (error,) = share(tmp_path, DAYS, condition)["data_errors"]
    assert (error["column"], "is not an ISO time" in error["problem"]) == ("d", True)


@pytest.mark.parametrize("condition", ["d = 'v2'", "d in ('2026-01-05b')", "d = '2026-01-05'"])
def test_names_may_be_dates_in_part(condition):
    names = pl.DataFrame({"d": ["2026-01-05", "2026-01-05b", "v2", "v3"]})
    assert each(gate(names, f'share(where="{condition}") >= 0'), "value") == [0.25]
    assert gate(names, """share(where="d > '2026-1-2'") >= 0""")["verdict"] == "invalid"


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("extract(month from d) = 1", 2),
        ("date_part('dow', d) = 1", 2),
        ("strftime(d, '%Y') = '2026'", 3),
        ("strftime(d, '%Y-%m-%d') = '2026-01-05'", 1),
        ("cast(d as date) >= '2026-01-02'", 2),
        ("d - interval '1 day' >= '2026-01-01'", 2),
        ("extract(year from strptime(d, '%Y-%m-%d')) = 2025", 1),
        ("left(d, 7) = '2026-01'", 2),
        ("d like '2026-01%'", 2),
        ("d <> 'unknown'", 4),
    ],
)
def test_iso_text_serves_as_a_time_and_as_text(tmp_path, condition, rows):
    assert share(tmp_path, DAYS, condition)["checks"][0]["value"] == rows / 4


def test_a_time_function_takes_text_that_is_all_missing():
    data = pl.DataFrame({"d": [None, None]}, {"d": pl.String})
    assert modelgate.check(data, ['share(where="extract(month from d) is null") >= 1']).passed


def test_text_in_double_quotes_gets_a_hint():
    report = modelgate.check({"site": ["west"]}, {"where": 'site = "west"', "checks": ["rows >= 1"]})
    assert "single quotes: 'west'" in report.data_errors[0].hint


def test_json_keeps_its_strings_objects_and_lists(tmp_path):
    data = write(
        tmp_path / "p.jsonl",
        '{"gold": "1.10", "answer": "1.1", "s": {"m": {"v": 1}}, "tags": ["a", "b"]}',
        '{"gold": "", "answer": "", "s": {"m": {"v": 0}}, "tags": ["c"]}',
    )
    conditions = "gold = answer", "s.m.v = 1", "array_contains(tags, 'a')"
    assert each(gate(data, *(f'share(where="{sql}") >= 0' for sql in conditions)), "value") == [0.5] * 3
