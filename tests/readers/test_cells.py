import polars as pl
import pytest

from modelgate.errors import Example
from tests.readers.tables import batches, cells, error


@pytest.fixture
def column(save):
    return lambda separator, *values: save(f"k{separator}x\n" + "".join(f"a{separator}{v}\n" for v in values))


@pytest.mark.parametrize(
    ("separator", "written", "meant"),
    [
        (",", ["1.234", "2"], [1.234, 2]),
        (",", ["1e-3", "+2", "−3.5", "inf"], [0.001, 2, -3.5, float("inf")]),
        (",", ['"1,234.5"', '"1,000,000"', "1 234.5"], [1234.5, 1e6, 1234.5]),
        (",", ["1"] * 80 + ['"2,5"'], [1] * 80 + [2.5]),
        (";", ["1,234", "0,5", "1,5E-1", "NA"], [1.234, 0.5, 0.15, None]),
        (";", ["5", "1,234"], [5, 1.234]),
        (";", ["1.234", "0.5"], [1.234, 0.5]),
        (";", ["1.234,5", "7"], [1234.5, 7]),
        (";", ["1,234"] * 80 + ["0,5"], [1.234] * 80 + [0.5]),
        (";", ["1"] * 80 + ["2.5"], [1] * 80 + [2.5]),
        ("\t", ["1.234", "12.500"], [1.234, 12.5]),
    ],
)
def test_numbers(column, separator, written, meant):
    assert cells(column(separator, *written), "x:number") == meant


@pytest.mark.parametrize(
    ("separator", "written"),
    [
        (",", ["5", '"1,234"']),
        (",", ["0.5", '"1,234"']),
        (";", ["5", "1.234"]),
        ("\t", ["987", "1.234"]),
        (";", ["0,5", "1.234"]),
        (";", ["0,5", "0.5"]),
        (";", ["0.5", "0,5"]),
    ],
)
@pytest.mark.usefixtures("any_block_size")
def test_a_number_with_two_readings_is_refused(column, separator, written):
    found = error(column(separator, *written), "x:number")
    assert "read.decimal" in found.hint
    assert (found.column, found.examples) == ("x", (Example(2, written[1].strip('"')),))


def test_a_stated_decimal_mark_settles_it(column):
    path = column(";", "1,234", "1.234")
    assert cells(path, "x:number", decimal=",") == [1.234, 1234]
    assert cells(path, "x:number", decimal=".") == [1234, 1.234]
    assert "read.decimal" in error(column(";", "0.5"), "x:number", decimal=",").hint


def test_another_column_can_prove_the_mark(save):
    assert cells(save("x;y\n1,234;0,5\n"), "x:number") == [1.234]


def test_a_cell_that_is_no_number_is_left_for_the_contract(column):
    assert cells(column(";", "0,5", " n.a. ", "NA", "5%"), "x:number") == ["0.5", "n.a.", None, "5%"]


@pytest.mark.parametrize(
    ("written", "dtype", "meant"),
    [
        (["1", "NA", " 2,5"], pl.Float64, [1, None, 2.5]),
        (["7", "007"], pl.String, ["7", "007"]),
        (["True", "FALSE", ""], pl.Boolean, [True, False, None]),
        ([" EU ", "NA", " "], pl.String, ["EU", "NA", None]),
        (["2024-01-31"], pl.String, ["2024-01-31"]),
        (["9007199254740993"], pl.Int64, [9007199254740993]),
        ([""], pl.Float64, [None]),
    ],
)
def test_types_for_sql(column, written, dtype, meant):
    (batch,) = batches(column(";", *written), "x:auto")
    assert (batch["x"].dtype, batch["x"].to_list()) == (dtype, meant)


@pytest.mark.parametrize("first", ["1", "true"])
def test_late_text_in_a_column_for_sql(column, first):
    path = column(",", *[first] * 1500, "A1")
    found = error(path, "x:auto")
    assert found.examples == (Example(1501, "A1"),)
    assert "read.types" in found.hint
    assert cells(path, "x:auto", types={"x": "text"})[-2:] == [first, "A1"]


def test_a_stated_type_wins(column):
    assert cells(column(",", "007"), "x:auto", types={"x": "number"}) == [7]
    assert cells({"x": [7]}, "x:auto", types={"x": "text"}) == ["7"]


def test_the_type_waits_for_the_first_value(column, monkeypatch):
    monkeypatch.setattr("modelgate.readers.blocks.BLOCK_BYTES", 1)
    monkeypatch.setattr("modelgate.readers.combined.BATCH_ROWS", 1)
    assert [batch.dtypes for batch in batches(column(",", "", "", "EU"), "x:auto")] == [[pl.String]] * 3
