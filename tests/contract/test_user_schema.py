"""The user's own schema: in a policy, in a file that pandera wrote, and as a pandera object."""

import json
import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pandera.errors
import pandera.polars as pa
import polars as pl
import pytest
from pandera.api.parsers import Parser

import modelgate
from modelgate.policy.digest import digest
from modelgate.policy.load import load_policy
from modelgate.readers.table import BATCH_ROWS


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return name

    return write


def offences(report):
    assert report.verdict == ("invalid" if report.data_errors else "pass")
    return [(error.column, [example.row for example in error.examples]) for error in report.data_errors]


def bad_rows(data, rules, **policy):
    """The rows in which the column x breaks its rules. None stands for the column as a whole."""
    data = data if isinstance(data, str) else pl.DataFrame({"x": data})
    found = offences(modelgate.check(data, {"schema": {"columns": {"x": rules}}, **policy}))
    return sorted({row for _, rows in found for row in rows or [None]})


def test_every_offence_is_reported_with_the_gates_own(write):
    data = write(
        "p.csv", "label,score,age,region,order\n1,.9,40,EU,A1\n0,.2,-3,EU,A2\n2,.8,200,XX,A3\n0,.1,30,,A3\n"
    )
    columns = {
        "age": {"in_range": {"min_value": 18, "max_value": 120}},
        "region": {"isin": ["EU", "US"], "nullable": True},
        "order": {"unique": True, "str_matches": r"^A\d+$"},
    }
    report = modelgate.check(data, {"schema": {"columns": columns}, "checks": ["auc >= 0.8"]})
    assert offences(report) == [("label", [3]), ("age", [2, 3]), ("region", [3]), ("order", [4])]
    age = report.data_errors[1]
    assert (age.problem, age.count, age.examples[0].value) == ("must be at least 18 and at most 120", 2, "-3")


NUMBERS, WORDS = [1, 2, 3, 4], ["ab", "ba", "abc", "é"]


@pytest.mark.parametrize(
    ("values", "rules", "rows"),
    [
        (NUMBERS, {"eq": 2}, [1, 3, 4]),
        (NUMBERS, {"ne": 2}, [2]),
        (NUMBERS, {"gt": 2}, [1, 2]),
        (NUMBERS, {"ge": 1.5}, [1]),
        (NUMBERS, {"lt": 2}, [2, 3, 4]),
        (NUMBERS, {"le": 2}, [3, 4]),
        (NUMBERS, {"between": [2, 3]}, [1, 4]),
        (NUMBERS, {"in_range": {"min_value": 1, "max_value": ".inf", "include_min": False}}, [1]),
        (NUMBERS, {"isin": [1, 2.0, 3.5]}, [3, 4]),
        (NUMBERS, {"notin": [4]}, [4]),
        (NUMBERS, {"unique_values_eq": [1, 2, 3]}, [4]),
        (NUMBERS, {"unique_values_eq": [1, 2, 3, 4, 5]}, [None]),
        (NUMBERS, {"checks": {"greater_than": 1, "less_than": {"max_value": 4}}}, [1, 4]),
        (NUMBERS, {"checks": [{"ge": 2}]}, [1]),
        (NUMBERS, {"notin": ["EU"]}, [None]),
        (NUMBERS, {"str_length": 1}, [None]),
        (WORDS, {"str_matches": "x|b"}, [1, 3, 4]),
        (WORDS, {"str_contains": "b."}, [1, 4]),
        (WORDS, {"str_startswith": "a"}, [2, 4]),
        (WORDS, {"str_endswith": "a"}, [1, 3, 4]),
        (WORDS, {"str_length": 1}, [1, 2, 3]),
        (WORDS, {"str_length": {"min_value": 0, "max_value": 2}}, [3]),
        (["", "a"], {"ne": ""}, [1]),
        ([1.0, math.nan, None], {}, [2, 3]),
        ([1.0, math.nan, None], {"nullable": True, "le": 1}, []),
        ([1.0, math.nan, None], {"nullable": True, "ge": {"min_value": 0, "ignore_na": False}}, [2, 3]),
        ([1.0, math.nan, None], {"nullable": True, "unique": True}, [3]),
        ([0.0, -0.0], {"unique": True}, [2]),
        ([None, None], {"dtype": "int64", "nullable": True, "ge": 0}, []),
        (pl.Series([0.1, 0.2], dtype=pl.Float32), {"le": 0.1, "isin": [0.1]}, [2]),
        ([2**53 + 1, 2**53], {"le": 2**53, "unique": True}, [1]),
        ([10**18 + 1, 10**18], {"le": 1e18}, [1]),
        ([Decimal(2**53 + 1), Decimal(2**53)], {"le": 2**53}, [1]),
        ([str(2**53 + 1), "0.5"], {"le": 2**53}, [1]),
        ([2.0**60, 1.5], {"lt": 2**60}, [1]),
        (["EU", " EU"], {"isin": ["EU"]}, [2]),
        ([1767225600000, 1767225600001, 7], {"dtype": "datetime", "le": "2026-01-01"}, [2, 3]),
        ([1767225600000, 1767225600001], {"dtype": "date"}, [2]),
        (pl.Series([2**64 - 1, 1], dtype=pl.UInt64), {"notin": [2**64 - 1, -1, 1e30]}, [1]),
        ([None, None], {"unique": True}, [1, 2]),
        ([1, 300], {"dtype": "int8"}, [2]),
        ([1, 2], {"dtype": "float64"}, []),
        ([1.0, 2.0], {"dtype": "int64"}, [None]),
        ([1.0, 2.7, math.inf], {"dtype": "int64", "coerce": True}, [2, 3]),
        (["1", "2"], {"dtype": "int64"}, [None]),
        (["1", "x", ""], {"dtype": "int64", "coerce": True}, [2, 3]),
        (["9", "20"], {"ge": 18}, [1]),
        ([1, 2], {"dtype": "str"}, [None]),
        ([True, False], {"dtype": "bool", "eq": True}, [2]),
        ([Decimal("1.10"), Decimal("2.50")], {"le": 1.1}, [2]),
        (pl.Series(["a", "b", "a"], dtype=pl.Categorical), {"isin": ["a"], "unique": True}, [2, 3]),
        (pl.Series(["a", "b"], dtype=pl.Enum(["b", "a"])), {"dtype": "Enum(categories=['a'])"}, [2]),
        ([date(2026, 1, 1), date(2026, 1, 2)], {"dtype": "date", "gt": "2026-01-01"}, [1]),
        ([datetime(2026, 1, 1), datetime(2026, 1, 1, 9)], {"dtype": "date"}, [2]),
        ([datetime(2026, 1, 1, 9, tzinfo=UTC)], {"gt": "2026-01-01T10:00:00+01:00"}, [1]),
        ([date(2026, 1, 1)], {"ge": 5}, [None]),
        (["2026-01-01", "soon"], {"dtype": "datetime64[ns]"}, [2]),
        ([timedelta(days=1), timedelta(days=2)], {"dtype": "timedelta64[ns]", "le": 86_400 * 10**9}, [2]),
        ([[1], [1], None], {"dtype": "List(Int64)", "unique": True}, [2, 3]),
        ([[1]], {"dtype": "List(String)"}, [None]),
        ([[1]], {"ge": 0}, [None]),
    ],
)
def test_typed_values(values, rules, rows):
    assert bad_rows(values, rules) == rows


@pytest.mark.parametrize(
    ("cells", "rules", "rows"),
    [
        ("40 18.7 40.0 x", {"dtype": "int64", "coerce": True}, [2, 4]),
        ("9007199254740993 9007199254740992", {"dtype": "int64", "unique": True}, []),
        ("9007199254740993 9007199254740992", {"isin": [9007199254740993]}, [2]),
        ("9007199254740993 9007199254740992", {"unique": True, "gt": 0}, []),
        ("1234567890123456789 1234567890123456700 0.5", {"le": 1234567890123456700}, [1]),
        ("9007199254740993 9007199254740992.0 1e3", {"dtype": "float64", "le": 2**53}, [1]),
        ("-9007199254740993 1.5 1 9007199254740993", {"between": [-(2**53), 1.2]}, [1, 2, 4]),
        ("9007199254740993 9007199254740992", {"gt": 2**53}, [2]),
        ("9007199254740993 9007199254740992", {"eq": 2**53}, [1]),
        ("01234 1234", {"dtype": "str", "str_length": 5}, [2]),
        ("007 7", {"isin": ["007"]}, [2]),
        ("1.10 1.1", {"isin": ["1.10"]}, [2]),
        ("2.0 3", {"isin": [1, 2]}, [2]),
        ("0.5 1", {"notin": ["0.50"]}, [1]),
        ("007 7 7.0", {"unique": True}, [3]),
        ("9 20 x", {"ge": 18}, [1, 3]),
        ("100 20 0100", {"ge": 18, "str_length": 3}, [2, 3]),
        ("1 NA NaN", {}, [2, 3]),
        ("1 NA NaN", {"dtype": "float64", "nullable": True}, []),
        ("EU NA", {"isin": ["EU", "NA"]}, []),
        ("true FALSE 1 2", {"dtype": "bool"}, [4]),
        ("2026-01-31 2026-02-30 2025-12-31", {"ge": "2026-01-01"}, [2, 3]),
        ("2026-01-31 2026-01-31T09:00", {"dtype": "date"}, [2]),
        ("a", {"dtype": "List(String)"}, [None]),
    ],
)
def test_the_cells_of_a_text_file(write, cells, rules, rows):
    assert bad_rows(write("p.csv", "x,y\n" + "".join(f"{cell},1\n" for cell in cells.split())), rules) == rows


@pytest.mark.parametrize(
    ("cells", "rules", "rows"),
    [
        (["EU", "XX"], {"isin": ["EU"]}, [2]),
        (["EU", "XX"], {"notin": ["XX"]}, [2]),
        (["A1", "A22"], {"str_matches": r"A\d$", "str_length": 2}, [2]),
        (["a", ""], {"dtype": "str"}, [2]),
        (["a", ""], {"isin": ["a"], "nullable": True}, []),
        ([2**60, 2**60 + 1], {"dtype": "int64", "le": 2**60}, [2]),
    ],
)
def test_padded_cells_give_the_clean_files_result(write, cells, rules, rows):
    for pad in ("", " "):
        data = write("p.csv", f"y,{pad}x\n" + "".join(f"1,{pad}{cell}{pad}\n" for cell in cells))
        assert bad_rows(data, rules) == rows


def test_times_that_are_written_as_numbers(write):
    data = write("p.json", '[{"x": 1767225600000}, {"x": null}, {"x": 1767139200000}]')
    assert bad_rows(data, {"dtype": "datetime", "nullable": True, "ge": "2026-01-01"}) == [3]
    assert bad_rows([20260131, 20260231], {"dtype": "date"}, read={"time_format": "%Y%m%d"}) == [2]


def test_integers_too_long_for_a_metric_name_the_limit_and_the_remedies_work():
    data, before = ({"x": [2**60 + 1, 2**60 + 2]} for _ in range(2))
    (error,) = modelgate.check(data, ["max(column=x) >= 0"]).data_errors
    assert "beyond 2^53" in error.problem
    as_text = {"read": {"types": {"x": "text"}}, "checks": ["psi(column=x) <= 0"]}
    assert modelgate.check(data, as_text, drift_from=before).passed
    scaled = {"derive": {"scaled": "x / 1e9"}, "checks": ["max(column=scaled) >= 1e9"]}
    assert modelgate.check(data, scaled).passed


def test_what_a_pandas_index_asks_is_never_skipped():
    pd, library = pytest.importorskip("pandas"), pytest.importorskip("pandera.pandas")
    columns = {"x": library.Column(int)}
    unnamed = library.DataFrameSchema(columns, index=library.Index(int, unique=True))
    with pytest.raises(modelgate.PolicyError, match="An index without a name"):
        modelgate.check(pd.DataFrame({"x": [1, 2]}, index=[0, 0]), schema=unnamed)
    levels = library.MultiIndex([library.Index(int, name=name) for name in "ab"], unique=["a", "b"])
    frame = pd.DataFrame({"a": [1, 1, 1], "b": [1, 2, 1], "x": 0}).set_index(["a", "b"])
    report = modelgate.check(frame, schema=library.DataFrameSchema(columns, index=levels))
    assert offences(report) == [("a, b", [3])]


def test_a_custom_check_that_returns_nothing_is_told_what_to_return():
    library = pytest.importorskip("pandera.pandas")
    schema = library.DataFrameSchema({"x": library.Column(int, library.Check(lambda values: None))})
    assert "must give true or false" in modelgate.check({"x": [1]}, schema=schema).data_errors[0].problem


@pytest.mark.parametrize(
    ("cells", "dtype", "share"),
    [
        *(("NA NA", dtype, 1) for dtype in ("int64", "float64", "bool", "date", "datetime")),
        ("NA NA", "str", 0),
        ("NA 7", "str", 0),
        ("NA 7", "int64", 0.5),
    ],
)
def test_rules_read_na_as_the_dtype_says(write, cells, dtype, share):
    text = "x,y\n" + "".join(f"{cell},1\n" for cell in cells.split())
    data, before = write("p.csv", text), write("before.csv", text)
    schema = {"columns": {"x": {"dtype": dtype, "nullable": True}}}
    checks = ["missing(column=x) <= reference", "psi(column=x) <= 0"]
    report = modelgate.check(data, {"schema": schema, "checks": checks}, drift_from=before)
    assert [check["value"] for check in report.to_dict()["checks"]] == [share, 0]


def test_a_decimal_comma(write):
    assert bad_rows(write("p.csv", "x;y\n1,5;a\n2,5;b\n"), {"dtype": "float64", "le": 2}) == [2]


def test_whole_table_rules_hold_across_batches_and_parts(write):
    rows = 2 * BATCH_ROWS + 10
    frame = pl.select(x=pl.int_range(rows) % (rows - 1), last=pl.int_range(rows) == rows - 1)
    columns = {"x": {"unique": True}, "last": {"unique_values_eq": [True, False]}}
    assert offences(modelgate.check(frame, {"schema": {"columns": columns}})) == [("x", [rows])]

    write("d/a.csv", "a,b\n1,x\n1,y\n")
    write("d/b.csv", "a,b\n2,x\n1,y\n")
    report = modelgate.check("d", {"schema": {"unique": ["a", "b"]}})
    assert offences(report) == [("a, b", [4])]
    assert report.data_errors[0].examples[0].value == "1, y"


@pytest.mark.parametrize(
    ("schema", "found"),
    [
        ({"columns": {"z": {}}}, [("z", [])]),
        ({"columns": {"z": {"required": False}}}, []),
        ({"columns": {"f_": {"regex": True, "ge": 2}}}, [("f_a", [1])]),
        ({"columns": {"F_A": {"regex": True, "required": False, "ge": 2}}}, [("f_a", [1])]),
        ({"columns": {"g_": {"regex": True}}}, [("g_", [])]),
        ({"api": "polars", "columns": {"f_": {"regex": True}}}, [("^(?:f_)$", [])]),
        ({"columns": {"f_a": {}, "s.n": {"ge": 4}}, "strict": True}, [("f_b", []), ("s.n", [1])]),
        ({"columns": {"f_a": {}}, "strict": "filter"}, []),
        ({"columns": {"f_b": {}, "f_a": {}}, "ordered": True}, [("f_a", [])]),
        ({"columns": {"f_a": {}, "s": {}}, "ordered": True}, []),
        ({"unique": ["f_a", "z"]}, [("z", [])]),
        ({"checks": {"ge": 2}}, [("s", []), ("f_a", [1])]),
        ({"index": [{"name": "f_a", "gt": 1}]}, [("f_a", [1])]),
    ],
)
def test_which_columns(schema, found):
    frame = pl.DataFrame({"f_a": [1], "f_b": [2], "s": [{"n": 3}]})
    assert offences(modelgate.check(frame, {"schema": schema})) == found


def test_it_covers_the_rows_that_where_keeps_and_derived_columns(write):
    data = write("p.csv", "a,keep\n1,0\n1,1\n2,1\n9,1\n")
    rules = {"dtype": "int64", "unique": True, "le": 10}
    assert bad_rows(data, rules, derive={"x": "a * 2"}, where="keep = 1") == [4]
    assert bad_rows(data, {"dtype": "int64"}, derive={"x": "a / 2"}) == [1, 2, 4]
    assert bad_rows(data, {"eq": True}, derive={"x": "a < 5"}) == [4]


def test_a_column_of_the_labels_is_judged_on_their_rows(write):
    data = write("p.csv", "id,prediction\n1,1\n2,0\n3,1\n4,1\n")
    labels = write("l.csv", "id,label,x\n2,0,5\n1,1,-1\n")
    schema = {"columns": {"x": {"ge": 0, "unique": True}, "prediction": {"isin": [0, 1]}}}
    policy = {"columns": {"id": "id"}, "max_missing": 0.6, "schema": schema, "checks": ["recall >= 0.5"]}
    report = modelgate.check(data, policy, labels=labels)
    assert offences(report) == [("x", [2])]
    assert report.data_errors[0].source == "l.csv"


def test_it_covers_a_rankings_results_and_judgements():
    run = {"query": ["q", "q"], "item": ["a", "b"], "score": [0.9, -1.0]}
    judged = {"query": ["q", "q"], "item": ["a", "c"], "label": [1, 7]}
    schema = {"columns": {"score": {"ge": 0}, "label": {"le": 3}}}
    policy = {"task": "ranking", "schema": schema, "checks": ["mrr >= 0.5"]}
    assert offences(modelgate.check(run, policy, labels=judged)) == [("score", [2]), ("label", [2])]


def test_it_does_not_cover_the_table_to_drift_from():
    policy = {"schema": {"columns": {"x": {"unique": True}}}, "checks": ["psi(column=x) <= 9"]}
    assert modelgate.check({"x": [1, 2]}, policy, drift_from={"x": [1, 1, 2, 2]}).passed


def test_evaluate_is_held_to_it():
    with pytest.raises(modelgate.InvalidData):
        modelgate.evaluate({"label": [0, 1], "score": [0.1, 0.9]}, policy={"schema": {"checks": {"gt": 0}}})


def test_a_warning_is_a_note():
    rules = {"ge": {"min_value": 2, "raise_warning": True}}
    report = modelgate.check({"x": [1, 2]}, {"schema": {"columns": {"x": rules}}})
    assert report.passed
    assert report.notes == ('the schema warns that column "x" must be at least 2; rows that do not: 1',)


def test_pandera_cannot_be_switched_off():
    with pandera.config.config_context(validation_enabled=False):
        assert bad_rows([1], {"ge": 2}) == [1]


def built(library):
    check = library.Check
    return library.DataFrameSchema(
        {
            "age": library.Column(int, [check.ge(18), check.lt(121, error="Nobody is that old.")]),
            "zip": library.Column(str, [check.str_matches("0"), check.str_matches(r"\d+$")], unique=True),
            "kind": library.Column(str, check.isin(["a", "b", "😀"]), nullable=True),
            "f_.*": library.Column(float, check.in_range(0, 1), regex=True),
        },
        strict=True,
    )


@pytest.mark.parametrize("api", ["polars", "pandas"])
@pytest.mark.parametrize("form", ["yaml", "full yaml", "json", "object"])
def test_what_pandera_wrote(write, api, form):
    pytest.importorskip(api)
    schema = built(pytest.importorskip(f"pandera.{api}"))
    text = schema.to_json() if form == "json" else schema.to_yaml(minimal=form == "yaml")
    given = {"schema": schema} if form == "object" else {"policy": {"schema": write(f"s.{form[-4:]}", text)}}
    assert modelgate.check(write("p.csv", "age,zip,kind,f_1\n18,01,a,0.5\n120,02,,1\n"), **given).passed
    report = modelgate.check(write("p.csv", "age,zip,kind,f_1\n17,01,c,0.5\n121,01,,2\n"), **given)
    assert sorted(offences(report)) == [("age", [1]), ("age", [2]), ("f_1", [2]), ("kind", [1]), ("zip", [2])]
    assert "Nobody is that old." in str(report)


def test_a_schema_that_pandera_inferred(write):
    pd, library = pytest.importorskip("pandas"), pytest.importorskip("pandera.pandas")
    frame = pd.DataFrame({"n": [1, 3], "x": [0.5, None], "s": ["a", "b"], "b": [True, False]})
    frame = frame.assign(t=pd.to_datetime(["2026-01-01", "2026-01-03"]), c=pd.Categorical(["u", "v"]))
    policy = {"schema": write("s.yaml", library.infer_schema(frame).to_yaml())}
    assert modelgate.check(frame, policy).passed
    assert modelgate.check(write("p.csv", frame.to_csv(index=False)), policy).passed
    assert offences(modelgate.check(frame.assign(n=[1, 4]), policy)) == [("n", [2])]


def test_a_model_with_checks_that_need_the_whole_frame():
    class Orders(pa.DataFrameModel):
        low: int = pa.Field(ge=0)
        high: int

        @pa.check("low")
        def below_twice_the_mean(cls, data):  # noqa: N805
            return data.lazyframe.select(pl.col(data.key) <= 2 * pl.col(data.key).mean())

        @pa.dataframe_check
        def in_order(cls, data):  # noqa: N805
            return data.lazyframe.select(pl.col("low") <= pl.col("high"))

    assert modelgate.check({"low": [1, 2], "high": [1, 2]}, schema=Orders).passed
    report = modelgate.check({"low": [1, 2, 30], "high": [0, 2, 30]}, schema=Orders)
    assert offences(report) == [("low", [3]), (None, [1])]


@pytest.mark.parametrize(
    ("function", "found"),
    [
        (lambda values: values > 0, []),
        (lambda values: values > 1, [("x", [1])]),
        (lambda values: values.mean() > 5, [("x", [])]),
        (lambda values: 1 / 0, [("x", [])]),
        (lambda values: None, [("x", [])]),
    ],
)
def test_a_custom_check_of_pandas(function, found):
    pytest.importorskip("pandas")
    library = pytest.importorskip("pandera.pandas")
    # Its name is that of a built-in check.
    check = library.Check(function, name="isin", statistics={"allowed_values": [1, 3]})
    schema = library.DataFrameSchema({"x": library.Column(float, check, nullable=True)})
    assert offences(modelgate.check({"x": [1.0, None, 3.0]}, schema=schema)) == found


@pytest.mark.parametrize(
    "function",
    [lambda data: 1 / 0, lambda data: False, lambda data: None, lambda data: data.lazyframe.select("x")],
)
def test_a_custom_check_that_raises_or_gives_no_yes_never_passes(function):
    report = modelgate.check({"x": [1, 2]}, schema=pa.DataFrameSchema(checks=pa.Check(function)))
    assert offences(report) == [(None, [])]


@pytest.mark.parametrize(
    ("schema", "says"),
    [
        ({"columns": {}}, "takes a DataFrameSchema"),
        (pa.DataFrameSchema({"x": pa.Column(int, default=0)}), "default: This option is not supported"),
        (pa.DataFrameSchema({"x": pa.Column(int)}, drop_invalid_rows=True), "drop_invalid_rows"),
        (pa.DataFrameSchema({"x": pa.Column(int, parsers=Parser(lambda data: data))}), "Parsers"),
    ],
)
def test_an_object_that_cannot_be_run(schema, says):
    with pytest.raises(modelgate.PolicyError, match=says):
        modelgate.check({"x": [1]}, schema=schema)


@pytest.mark.parametrize(
    ("rules", "says"),
    [
        ("greater_then: 18", 'Did you mean "greater_than"'),
        ("checks: {greater_then: 18}", 'Did you mean "greater_than"'),
        ("checks: [{options: {check_name: is_monotonic}}]", '"is_monotonic" is not a supported check'),
        ("ge: eighteen", "Expected numbers or dates"),
        ("ge: null", '"min_value" is missing'),
        ("dtype: int64, isin: [a]", '"a" is not a number'),
        ("dtype: int46", "not a supported type"),
        ("dtype: int64, str_length: 3", "is for text"),
        ("in_range: {min_value: 1}", '"max_value" is missing'),
        ("in_range: [5, 1]", "No value lies between"),
        ("ge: {min_value: 1, groupby: y}", '"groupby" is not a supported'),
        ("isin: EU", "Expected a list"),
        ("str_matches: '(a'", "unclosed group"),
        ("str_length: {}", "Give min_value"),
        ("nullable: maybe", "neither true nor false"),
        ("default: 0", "not supported"),
    ],
)
def test_a_mistake_is_located(write, rules, says):
    write("s.yaml", f"columns:\n  y: {{}}\n  x: {{{rules}}}\n")
    with pytest.raises(modelgate.PolicyError) as raised:
        load_policy(write("gate.yaml", "schema: s.yaml\n"))
    (problem,) = raised.value.problems
    assert str(problem.location) == "s.yaml:3"
    assert says in problem.message


@pytest.mark.parametrize(
    ("schema", "says"),
    [
        ("absent.yaml", 'Cannot read the schema "absent.yaml"'),
        ("", "Expected"),
        ("[]", "Expected"),
        ("{columns: {}}", "asks for nothing"),
        ("{columns: [a]}", "write each name"),
        ("{columns: {a: int64}}", "key: value"),
        ("{age: {ge: 0}}", 'Unknown key "age"'),
        ("{columns: {'[': {regex: true}}}", "not a regular expression"),
        ("{index: [{ge: 0}], unique: a}", "An index without a name"),
        ("{index: [{unique: true}], unique: a}", "An index without a name"),
    ],
)
def test_a_schema_that_makes_no_sense(write, schema, says):
    with pytest.raises(modelgate.PolicyError, match=f"gate.yaml:1: .*{says}"):
        load_policy(write("gate.yaml", f"schema: {schema}\nchecks: [rows >= 1]\n"))


def test_extends_adds_schemas_up_and_cannot_hide_a_breach(write):
    write("team/s.yaml", "columns: {x: {ge: 0}}")
    write("team/base.yaml", "schema: s.yaml")
    child = {"extends": "team/base.yaml", "schema": {"columns": {"x": {"le": 5, "nullable": True}}}}
    assert offences(modelgate.check({"x": [-1, 9, None]}, child)) == [("x", [3]), ("x", [1]), ("x", [2])]
    for hiding in ({"where": "x >= 0"}, {"derive": {"x": "0"}}, {"derive": {"y": "x"}, "where": "y > 0"}):
        with pytest.raises(modelgate.PolicyError, match="inherited schema"):
            load_policy(child | hiding)


def test_the_digest_follows_what_the_schema_asks(write):
    inline = load_policy({"schema": {"columns": {"x": {"dtype": "str", "isin": ["007", 7, 1.5]}}}})
    text = json.dumps(inline.schemas[0].as_mapping())
    assert '["007", 7, 1.5]' in text
    assert digest(load_policy({"schema": write("s.json", text)})) == digest(inline)
    assert digest(load_policy({"schema": write("s.json", text.replace("007", "07"))})) != digest(inline)


def test_the_joined_schema():
    columns = {
        "score": {"ge": 0.1},
        "age": {"dtype": "int64", "ge": 18},
        "f_": {"regex": True, "isin": ["a"]},
    }
    schema = modelgate.schema({"schema": {"columns": columns}, "checks": ["log_loss <= 1"]})
    assert [check.name for check in schema.columns["score"].checks] == [
        "in_range",
        "greater_than_or_equal_to",
    ]
    frame = pl.DataFrame({"label": [0, 1], "score": [0.2, 0.7], "age": [18, 40], "f_1": ["a", "a"]})
    assert schema.validate(frame).equals(frame)
    with pytest.raises(pandera.errors.SchemaError, match="must be at least 18"):
        schema.validate(frame.with_columns(age=17))


def test_a_report_cannot_overwrite_a_schema_file(write):
    policy = {"schema": write("s.json", '{"columns": {"x": {}}}')}
    with pytest.raises(modelgate.PolicyError, match="is an input of this run"):
        modelgate.check({"x": [1]}, policy, report="s.json")
