import polars as pl
import pytest

from modelgate.policy.sql import FUNCTIONS, parse_sql
from modelgate.policy.values import Mistake

TABLE = pl.DataFrame({"a": [1, -2, 3], "s": ["select (", "it's", None], "select": [True, False, True]})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("greatest(a, 0) * 2", [2, 0, 6]),
        ("a IN (1, 3) AND NOT (a > 2)", [True, False, False]),
        ("s = 'select (' or s = 'it''s'", [True, True, None]),
        ('"select"', [True, False, True]),
        ("case when (a > 0) then 'up' else 'down' end", ["up", "down", "up"]),
        ("cast(a as double) / 2", [0.5, -1, 1.5]),
        ("substring(s from 1 for 2)", ["se", "it", None]),
        ("s is not null\nand\u00a0a > 0", [True, False, False]),
        pytest.param(" + ".join(["a"] * 250), [250, -500, 750], id="the longest"),
        pytest.param(f"a in ({', '.join(map(str, range(2000)))})", [True, False, True], id="a long list"),
    ],
)
def test_row_wise_sql(text, expected):
    assert TABLE.select(parse_sql(text)).to_series().to_list() == expected


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("a > AVG (a)", '"avg" is not a row-wise'),
        ("a in (1) and count(a) > 1", "count"),
        ('"sum"(a)', "not a row-wise"),
        ("unnest(a)", "unnest"),
        ("greates(a, 0)", 'Did you mean "greatest"'),
        ("row_number() over ()", "window"),
        ("random() < 0.5", "repeatable"),
        ("t > current_date", "repeatable"),
        ("t > NOW()", "repeatable"),
        ("*", "name the columns"),
        ("a = 1 b", "not one SQL expression"),
        ("a > 1 as b", "not one SQL expression"),
        ("a) or (b", "brackets"),
        ("a = 'x", "not closed"),
        ("a = ‘x’", "straight quotes"),
        ("a ≥ 1", ">="),
        ("", "not one SQL expression"),
        pytest.param(" + ".join(["a"] * 251), "too long", id="too long"),
        pytest.param("(" * 400 + "a" + ")" * 400, "not one SQL expression", id="too deep"),
    ],
)
def test_other_sql_is_refused(text, says):
    with pytest.raises(Mistake, match=says):
        parse_sql(text)


@pytest.mark.parametrize(
    "text",
    [
        "a in (SELECT a FROM read_csv('other.csv'))",
        "a in (from read_csv('other.csv'))",
        "a in (with t as (table u) table t)",
        "a /* ' */ in (select 1) /* ' */",
        "a -- '\n in (select 1) -- '",
        "e'\\'' in (select 1) or e'\\''",
        "$$'$$ in (select 1) or $$'$$",
    ],
)
def test_a_subquery_never_reaches_polars(monkeypatch, text):
    monkeypatch.delattr(pl, "sql_expr")
    with pytest.raises(Mistake):
        parse_sql(text)


SHAPES = ["", "x", "s", "x, 2", "s, 1", "s, 'a'", "x > 1, x, x", "s, 'a', 'b'", "s, 'a', 1", "x as int"]
SHAPES += ["'a' in s", "year from t", "'year', t", "t, '%Y'", "l", "l, 1"]


@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_polars_agrees_that_each_listed_function_is_row_wise(name):
    schema = {"x": pl.Float64, "s": pl.String, "t": pl.Datetime("us"), "l": pl.List(pl.Int64)}
    verdicts = set()
    for arguments in SHAPES:
        try:
            verdicts.add(parse_sql(f"{name}({arguments})").meta.is_row_separable(schema=schema))
        except (Mistake, pl.exceptions.PolarsError):
            continue
    assert verdicts == {True}
