"""What each operator and function gives, and what a compiled program promises its caller."""

import math
from datetime import date, datetime, timedelta

import polars as pl
import pytest

from modelgate.errors import BadData, Example
from modelgate.policy.sql import columns_read
from modelgate.policy.sql_syntax import FUNCTIONS
from modelgate.readers.options import ReadOptions
from modelgate.readers.source import open_local
from modelgate.table.columns import DATA, Derived, Stored, row_key
from modelgate.table.sql import Program

# A third row is NULL throughout.
TABLE = pl.DataFrame(
    {
        "x": [2.5, -1.25, math.nan],
        "i": pl.Series([1, -7, None], dtype=pl.Int8),
        "f": pl.Series([0.7, 0.1, None], dtype=pl.Float32),
        "s": [" abc ", "éb.b", None],
        "b": [True, False, None],
        "l": [[1, 2], [3], None],
        "r": [[{"k": "u"}], [], None],
        "d": [date(2026, 1, 4), date(2026, 1, 31), None],
        "t": [datetime(2026, 1, 4, 10, 3, 2, 5000), datetime(2026, 1, 31), None],
        "u": [timedelta(hours=2), timedelta(days=-1), None],
        "nothing": [None] * 3,
    }
).with_columns(z=pl.col("t").dt.replace_time_zone("Asia/Tokyo"))

CASES = {
    "round(x)": [2, -1],
    "round(x, 1)": [2.5, -1.2],
    "trunc(x) + trunc(x, 1)": [4.5, -2.2],
    "floor(x) * 10 + ceil(x) + ceiling(x)": [26, -22],
    "sign(x) * abs(i)": [1, -7],
    "div(i, 2)": [0, -3],
    "div(i, 0.1)": [10, -70],
    "mod(x, 2)": [0.5, -1.25],
    "i % 0": [None, None],
    "(i + 2) / 10 = 0.3": [True, False],
    "i / 0": [math.inf, -math.inf],
    "(i - 1) / 0 > 1": [None, False],
    "i * 100 * 100": [10_000, -70_000],
    "pow(i, -1) * power(i, 2)": [1, -7],
    "pow(2, 200) * i": [2.0**200, -7 * 2.0**200],
    "sqrt(i) + cbrt(8)": [3, None],
    "log(8 * i, 2) + log2(4) + log10(100) + ln(exp(1)) + log1p(0)": [8, None],
    "degrees(asin(i)) + degrees(acos(i)) + degrees(atan(i)) + degrees(atan2(i, 0))": [225, None],
    "sin(pi() / 2) + cos(radians(180)) + tan(0) + i": [1, -7],
    "i & 3 | 4": [5, 5],
    "b + b": [2, 0],
    "b xor true": [False, True],
    "not i - 1": [True, False],
    "f = 0.7 and f >= 0.7 and f in (0.7, 2) and f + 0 = 0.7 and 0.7 <= f": [True, False],
    "f > 0.69999999999": [True, False],
    "i == 1 and i != 2": [True, False],
    "i in (1, null)": [True, None],
    "i not in (x, -7)": [True, False],
    "i in ('1', 'none')": [True, False],
    "i not between 1 and 2": [False, True],
    "i > 0 is not true": [False, True, True],
    "i is distinct from 1": [False, True, True],
    "nothing is not distinct from 1": [False, False, False],
    "b = 'true'": [True, False],
    "if(b, 1, 2)": [1, 2, 2],
    "ifnull(x, 0)": [2.5, -1.25, 0],
    "coalesce(nothing, i, 'x')": ["1", "-7", "x"],
    "nullif(i, 1)": [None, -7],
    "greatest(i, 0)": [1, 0],
    "least(s, 'b')": ["abc", "b"],
    "case i when 1 then 'a' end": ["a", None],
    "cast(x as int)": [2, -1],
    "x::decimal(10, 1)": [2.5, -1.2],
    "cast(i as double precision) / 2": [0.5, -3.5],
    "try_cast(s as int)": [None, None],
    "cast(t as date) = d": [True, True],
    "cast(t as time) > '09:00:00'": [True, False],
    "upper(s) || lower('X') || reverse(s) || i": ["ABCxcba1", "ÉB.Bxb.bé-7"],
    "concat(s, null, x, b)": ["abc2.5true", "éb.b-1.25false", ""],
    "concat_ws('-', s, d)": ["abc-2026-01-04", "éb.b-2026-01-31", ""],
    "length(s) + char_length(s)": [6, 8],
    "left(s, -1) || right(s, 1)": ["abc", "éb.b"],
    "substr(s, 0, 2) || substring(s from 2 for 1) || substr(s, 3)": ["abc", "éb.b"],
    "lpad(s, 5, '0') || rpad(s, 2)": ["00abcab", "0éb.béb"],
    "trim(leading 'a' from s) || rtrim(s, 'bc') || ltrim(' x')": ["bcax", "éb.béb.x"],
    "split_part(s, 'b', 1) || split_part(s, 'b', 9) || split_part(s, 'b', -1)": ["ac", "é"],
    "replace(s, '.', '$1')": ["abc", "éb$1b"],
    "replace('abcd', s, 'x')": ["xd", "abcd"],
    "position('b' in s) * 10 + strpos(s, '.')": [20, 23],
    "starts_with(s, 'a') and ends_with(s, 'c')": [True, False],
    "s like '_b._'": [False, True],
    "s not ilike 'A%'": [False, True],
    "regexp_like(s, '^A', 'i') and s ~ 'c$' and s ~* 'C' and s !~ 'x'": [True, False],
    "l[1] * 10 + array_get(l, -1)": [12, 33],
    "array_get(l, 0)": [None, None],
    "array_length(l)": [2, 1],
    "array_contains(l, i)": [True, False],
    "array_contains([1, 2], i)": [True, False, False],
    "string_to_array(s, 'b')[2]": ["c", "."],
    "r[1].k": ["u", None],
    "extract(dow from t) * 100 + date_part('days', t)": [4, 631],
    "extract(millisecond from t)": [2005, 0],
    "extract(hour from z)": [1, 15],
    "strftime(d, '%d/%m')": ["04/01", "31/01"],
    "strptime(strftime(d, '%d/%m/%Y'), '%d/%m/%Y') = d": [True, True],
    "d + interval '1 month' = date '2026-02-28'": [False, True],
    "t - interval 10 hours >= d": [True, False],
    "(t - d) / interval '1 hour 30 minutes' > 6": [True, False],
    "abs(u) / 2 > 3 * interval '1' hour": [False, True],
    "greatest(d, '2026-01-15')": [datetime(2026, 1, 15), datetime(2026, 1, 31)],
    "1": [1, 1, 1],
    " + ".join(["i"] * 250): [250, -1750],
    f"i in ({', '.join(map(str, range(2000)))})": [True, False],
}


def bound(sql, source, **derived):
    return Derived("v", sql, {n: derived.get(n) or Stored(DATA, n, source) for n in columns_read(sql)})


def compiled(column, kind="auto"):
    program = Program(ReadOptions())
    return program, program.add(column, kind)


def batch(program, table):
    columns = {stored.key(kind): table[stored.name] for stored, kind in program.fields}
    return pl.DataFrame({**columns, row_key(DATA): pl.int_range(1, table.height + 1, eager=True)})


SOURCE = open_local(TABLE, (), ReadOptions())


@pytest.mark.parametrize("sql", CASES, ids=lambda sql: sql[:50])
def test_what_sql_gives_however_the_rows_fall_into_batches(sql):
    program, key = compiled(bound(sql, SOURCE))
    whole = program.run(batch(program, TABLE))[key]
    expected = [*CASES[sql], None][:3]
    assert whole.to_list() == (pytest.approx(expected) if whole.dtype.is_float() else expected)
    parts = [program.run(batch(program, part))[key] for part in (TABLE.clear(), *TABLE.iter_slices(1))]
    assert pl.concat(parts).equals(whole, check_dtypes=True)


def test_every_function_has_a_case():
    assert [name for name in FUNCTIONS if not any(f"{name}(" in sql for sql in CASES)] == []


@pytest.mark.parametrize(
    ("sql", "says"),
    [
        ("s + 1", "is used as a number"),
        ("d > 1", "a number value is used as a time"),
        ("i = 1 or 2", "true or false"),
        ("regexp_like(s, '(')", "regex"),
        ("strptime(s, '%Y')", "is used as a time"),
        ("u * u", "a duration value"),
        ("u > interval '1 month'", "calendar interval"),
    ],
)
def test_what_cannot_be_computed_is_explained_without_internal_names(sql, says):
    def compute():
        program, _ = compiled(bound(sql, SOURCE))
        program.run(batch(program, TABLE))

    with pytest.raises(BadData) as raised:
        compute()
    (error,) = raised.value.errors
    assert says in error.problem
    assert sql in error.problem
    assert "\\x1f" not in repr(error)


def test_a_value_that_does_not_fit_is_shown_at_its_row():
    program, _ = compiled(bound("s > 1", SOURCE))
    with pytest.raises(BadData) as raised:
        program.run(batch(program, TABLE).tail(2))
    (error,) = raised.value.errors
    assert (error.column, error.count, error.examples) == ("s", 1, (Example(2, "éb.b"),))


@pytest.mark.parametrize("sql", ["greatest(v, v - 1) + v - v + 1", "coalesce(v, v, 0) + 1"])
def test_a_long_chain_of_derived_columns_is_computed_once_each(sql):
    column = bound("i", SOURCE)
    for _ in range(400):
        column = bound(sql, SOURCE, v=column)
    program, key = compiled(column)
    assert program.run(batch(program, TABLE))[key].to_list()[:2] == [401, 393]


def test_a_program_is_pickled_without_its_sources():
    cloudpickle = pytest.importorskip("pyspark.cloudpickle")
    source = SOURCE._replace(files=(name for name in "generators cannot be pickled"))
    program = Program(ReadOptions())
    keys = [program.add(bound(sql, source), "text") for sql in CASES]
    copy = cloudpickle.loads(cloudpickle.dumps(program))
    assert copy.run(batch(program, TABLE))[keys].equals(program.run(batch(program, TABLE))[keys])
