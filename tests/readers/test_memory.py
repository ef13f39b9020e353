import subprocess
import sys
import types
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from modelgate.errors import PolicyError
from modelgate.readers.memory import as_series
from tests.readers.tables import COLUMNS, ROWS, batches, cells, error, rows, table


@pytest.mark.parametrize("make", [dict, pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table, pa.record_batch])
def test_each_kind_of_table(make):
    source = make({name.title() + " ": values for name, values in COLUMNS.items()})
    assert rows(source) == ROWS
    assert [batch.shape for batch in batches(source, "")] == [(3, 0)]


@pytest.mark.parametrize(
    "dtype", [pl.Boolean, pl.UInt8, pl.Float32, pl.Decimal(3, 1), pl.Categorical, pl.Enum(["1"])]
)
@pytest.mark.parametrize("height", [0, 1])
def test_types_are_handed_over_as_stored(dtype, height):
    column = pl.Series("x", ["1"] if dtype in (pl.Categorical, pl.Enum) else [1]).cast(dtype).head(height)
    (batch,) = batches(column.to_frame(), "x:number x:text x:auto")
    assert (batch.height, batch.dtypes) == (height, [dtype] * 3)


def test_a_polars_frame_is_not_copied():
    frame = pl.DataFrame({"x": np.arange(600_000.0)})
    found = batches(frame, "x:number")
    assert sum(batch.height for batch in found) == 600_000
    assert all(np.shares_memory(batch.to_series().to_numpy(), frame["x"].to_numpy()) for batch in found)


@pytest.mark.parametrize(
    ("values", "meant"),
    [
        ([0, 0.7, None], [0, 0.7, None]),
        ([True, 2], [1, 2]),
        ([1, "a", float("nan")], ["1", "a", None]),
        ([np.int64(1), np.float64(0.5)], [1, 0.5]),
        ([Decimal("0.5"), Decimal("0.125")], [Decimal("0.5"), Decimal("0.125")]),
        (range(2), [0, 1]),
        (np.array([[1], [2]]), [1, 2]),
        (np.array([1, 2], ">i4"), [1, 2]),
        (np.array(["a", None], object), ["a", None]),
        (np.ma.array([1, 2], mask=[False, True]), [1, None]),
        (pa.array([1, None]), [1, None]),
        (pd.Series([0.5, np.nan]), [0.5, None]),
        (pd.Series([2**60 + 1, None], dtype="Int64"), [2**60 + 1, None]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series(["a", np.nan, pd.NA], dtype=object), ["a", None, None]),
        (pd.Series(["a", None], dtype="string[pyarrow]"), ["a", None]),
        (pd.Series(["b", None, "a"], dtype="category"), ["b", None, "a"]),
        (pd.Series(pd.cut([1], [0, 2])), ["(0, 2]"]),
        (pd.to_datetime(["2024-01-01 01:00+01:00", None]), [datetime(2024, 1, 1, tzinfo=UTC), None]),
    ],
)
def test_columns_convert_without_loss(values, meant):
    assert cells({"x": values}, "x:auto") == meant


def test_a_named_index_is_a_column_and_unused_columns_are_left_alone():
    frame = pd.DataFrame({"k": ["a"], "x": [1], 0: [object()], "z": [1j]}).set_index("k")
    assert table(frame).columns == ["k", "x", "0", "z"]
    assert rows(frame, "k:text x:number") == [("a", 1)]


def test_repeated_pandas_columns():
    assert cells(pd.DataFrame([[1, 1.0]], columns=["x", "x"]), "x:number") == [1]
    assert "two columns" in error(pd.DataFrame([[1, 2]], columns=["x", "x"]), "x:number").problem


def test_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from tests.readers.tables import COLUMNS, ROWS, rows
frame = pd.DataFrame(COLUMNS)
assert rows(frame) == rows(frame.convert_dtypes()) == rows(frame.astype("category")) == ROWS
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=False).returncode
        == 0
    )


def test_columns_that_make_no_table():
    assert '"x" has 2 values and "y" has 1' in error({"x": [1, 2], "y": [1]}).problem
    assert "list or an array" in error({"x": "abc"}).problem
    assert "list or an array" in error({"x": 1}).problem


def test_a_lazy_frame_that_fails():
    frame = pl.LazyFrame({"x": ["a"]})
    assert "conversion" in error(frame.cast(pl.Int8), "x:number").problem
    assert "nope" in error(frame.select("nope"), "x:number").problem


@pytest.mark.parametrize("source", [None, 7, [], [{"x": 1}], np.ones((2, 2)), pl.Series([1]), pd.Series([1])])
def test_anything_else_is_the_callers_mistake(source):
    with pytest.raises(PolicyError):
        table(source)


def test_arrays_are_read_while_another_thread_is_importing_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", types.ModuleType("pandas"))
    assert as_series([1, 2]).to_list() == [1, 2]
