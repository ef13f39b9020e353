"""What a policy's SQL may say. This is decided when the policy is loaded, before any data is read."""

import random
import subprocess
import sys
from contextlib import suppress

import pytest

from modelgate.policy.sql import columns_read, parse_sql
from modelgate.policy.values import Mistake


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("a > AVG (a)", '"avg" is not a row-wise'),
        ("a in (1) and count(a) > 1", "count"),
        ('"sum"(a)', "not one SQL expression"),
        ('"coalesce"(a, 0)', "not one SQL expression"),
        ("unnest(a)", "unnest"),
        ("greates(a, 0)", 'Did you mean "greatest"'),
        ("log(a)", "log takes 2 arguments, and is given 1"),
        ("round(a, 1, 2)", "takes 1 or 2 arguments"),
        ("coalesce()", "takes 1 or more"),
        ("round(a, b)", "Argument 2 of round"),
        ("extract(moth from t)", 'Did you mean "month"'),
        ("cast(a as dobule)", 'Did you mean "double"'),
        ("t + interval '1.5 days'", "not an interval"),
        ("row_number() over ()", "window"),
        ("random() < 0.5", "repeatable"),
        ("t > current_date", "repeatable"),
        ("t > NOW()", "repeatable"),
        ("*", "name the columns"),
        ("a in (SELECT a FROM read_csv('other.csv'))", "subquery"),
        ("a in (from read_csv('other.csv'))", "not one SQL expression"),
        ("a in (with t as (table u) table t)", "not one SQL expression"),
        ("a > 1 -- or b", "Comments"),
        ("/* why */ a > 1", "Comments"),
        ("a--1", "Comments"),
        ("a > 1; b", "semicolons"),
        ("a = 1 b", "not one SQL expression"),
        ("a > 1 as b", "not one SQL expression"),
        ("a = 'x' 'y'", "not one SQL expression"),
        ("a in (1,, 2)", "not one SQL expression"),
        ("a in ()", "not one SQL expression"),
        ("a ^ 2", "not one SQL expression"),
        ("a > 1e", "not one SQL expression"),
        ("a) or (b", "brackets"),
        ("a = 'x", "not closed"),
        ("`a = 1", "not closed"),
        ("a = ‘x’", "straight quotes"),
        ("a ≥ 1", ">="),
        ("a => 1", ">="),
        ("", "not one SQL expression"),
        pytest.param(" + ".join(["a"] * 251), "too long", id="too long"),
        pytest.param("(" * 400 + "a" + ")" * 400, "nested too deeply", id="too deep"),
    ],
)
def test_what_is_not_one_row_wise_expression_is_refused(text, says):
    with pytest.raises(Mistake, match=says):
        parse_sql(text)


NAMES = "date time order group year end_time end from left user show interval values Index trim both länge"


@pytest.mark.parametrize("name", NAMES.split())
def test_a_keyword_is_a_column_where_a_value_is_due(name):
    text = f"{name} > 1 and abs({name}) - {name} = case when {name} is null then 1 else {name} end"
    assert columns_read(text) == [name]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('"*" + "^a$" + `b c` + "say ""x"""', ["*", "^a$", "b c", 'say "x"']),
        ("s.m.v = s.order.b.c.d.e", ["s.m.v", "s.order.b.c.d.e"]),
        ('s->\'a\' = "s"."b c"', ["s.a", "s.b c"]),
        ("b = 'select (--' or a = b", ["b", "a"]),
        ("extract(year from t) > 1 and d + interval '1' day > date '2026-01-01'", ["t", "d"]),
    ],
)
def test_the_columns_that_sql_reads(text, names):
    assert columns_read(text) == names


def test_any_jumble_of_words_is_parsed_or_is_a_mistake():
    words = "a 1 1.5 'x' n'' \"\" ( ) ( ) [ ] , . :: - + * ~ ! ? : { } @ -> = < ||"
    words += " not is in as null case when then"
    words += " end and between like escape from for distinct cast( trim( extract( position( substring( round("
    words += " interval date array decimal int day leading any \ud800"
    rng = random.Random(0)
    for _ in range(5000):
        with suppress(Mistake):
            parse_sql(" ".join(rng.choices(words.split(), k=rng.randint(1, 7))))


def test_sqlglot_is_imported_only_for_sql_and_polars_not_even_then():
    code = (
        "import sys, modelgate.policy.load, modelgate.policy.sql as sql; assert 'sqlglot' not in sys.modules;"
        "sql.condition('a > 1'); assert 'polars' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
