"""The types of JSON values, of parts, and of nested fields."""

import json
import random
from datetime import date, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from modelgate.errors import BadData
from modelgate.readers.source import no_such_column
from tests.readers.tables import batches, cells, error, rows, table
from tests.readers.test_formats import workbook

NAN, INF = float("nan"), float("inf")


@pytest.fixture(params=["lines", "lines, one sampled", "list", "columns", "split"])
def save_json(request, save, monkeypatch):
    def write(**columns):
        records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        if request.param.startswith("lines"):
            if "sampled" in request.param:
                monkeypatch.setattr("modelgate.readers.json_file._SAMPLE_BYTES", 0)
            return save("".join(json.dumps(record) + "\n" for record in records), "p.jsonl")
        split = {"columns": list(columns), "data": [list(record.values()) for record in records]}
        return save(
            json.dumps({"list": records, "columns": columns, "split": split}[request.param]), "p.json"
        )

    return write


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (["1.10", "", " a ", "NA", None], pl.String),
        ([1, 2**63 - 1, -(2**53) - 1], pl.Int64),
        ([None, 1, 0.5, INF], pl.Float64),
        ([None, True, False], pl.Boolean),
        ([None, None], pl.Null),
        ([[], None, ["a", None]], pl.List(pl.String)),
        ([[[1], []], [None, [2.5]]], pl.List(pl.List(pl.Float64))),
        ([[{"a": 1}, None], None], pl.List(pl.Struct({"a": pl.Int64}))),
        ([None, {"a": None}, {"a": {"b": 1}}], pl.Struct({"a": pl.Struct({"b": pl.Int64})})),
        ([{}, None], pl.Struct({})),
    ],
    ids=str,
)
@pytest.mark.parametrize("beside", [0, NAN])
def test_json_keeps_its_types(save_json, values, dtype, beside):
    path = save_json(x=values, y=[beside] * len(values))
    assert table(path).dtype("x") == dtype
    (batch,) = batches(path, "x:text")
    assert (batch.dtypes, batch.to_series().to_list()) == ([dtype], values)


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([0.5, "0.9", "NA"], ["0.5", "0.9", "NA"]),
        ([1, True], ["1", "true"]),
        ([0.5, 2**53 + 1], ["0.5", "9007199254740993"]),
        ([1, 2**64 - 1], ["1", "18446744073709551615"]),
        ([{"a": 1}, [1], ""], ['{"a": 1}', "[1]", ""]),
    ],
    ids=str,
)
def test_values_of_several_types_are_untyped_cells(save_json, values, text):
    path = save_json(x=values, s=[{"x": value} for value in values])
    for name in ("x", "s.x"):
        assert table(path, name).dtype(name) is None
        assert cells(path, f"{name}:text") == text


def test_stray_text_among_json_numbers(save_json):
    assert cells(save_json(x=[0.5, "0.9", "NA"]), "x:number") == [0.5, 0.9, None]
    assert cells(save_json(x=[0.5, "n/a"]), "x:number") == ["0.5", "n/a"]


def test_columns_that_nobody_asks_for_may_hold_anything(save_json):
    deep = json.loads("[" * 200 + "]" * 200)
    odd = [deep, {str(key): key for key in range(10_100)}, 10**60, "\ud83d"]
    assert cells(save_json(x=[1, 2, 3, 4], odd=odd, deep=[deep] * 4), "x:number") == [1, 2, 3, 4]


@pytest.mark.parametrize("seed", range(12))
def test_random_objects_come_back_as_they_were_written(save_json, seed):
    draw = random.Random(seed)

    def maker(depth):
        if depth and draw.random() < 0.3:
            item = maker(depth - 1)
            return lambda: [item() for _ in range(draw.randrange(3))]
        if depth and draw.random() < 0.6:
            fields = {key: maker(depth - 1) for key in draw.sample(["a", "é", "*", 'q"'], 2)}
            return lambda: draw.choice([None, {key: make() for key, make in fields.items()}])
        choices = draw.choice([[1, -7], [1, 0.25, 1e-9], ["", "}, {", "1"], [True, False]])
        return lambda: draw.choice([None, *choices])

    make = maker(3)
    values = [make() for _ in range(20)]
    assert cells(save_json(x=values, y=[0] * 20), "x:text") == values


@pytest.mark.parametrize(
    ("name", "text"),
    [("p.jsonl", '{"x": 1}\n{"x": 1, "x": 0}\n'), ("p.json", '[{"x": 1}, {"x": 1, "x": 0}]')],
)
def test_a_repeated_json_key_is_refused(save, monkeypatch, name, text):
    monkeypatch.setattr("modelgate.readers.json_file._SAMPLE_BYTES", 0)
    assert '"x" twice' in error(save(text, name), "x:number").problem


def test_one_json_line_is_one_row(save):
    assert cells(save('{"x": [1, 2]}\n', "p.jsonl"), "x:text") == [[1, 2]]


NESTED = [{"m": {"v": 1}, "p": 0.5}, {"m": None, "p": 1}, None]


@pytest.fixture(params=["jsonl", "parquet", "polars", "lazy", "arrow", "pandas", "dict"])
def nested(request, tmp_path):
    frame = pl.DataFrame({"s": NESTED}, strict=False)
    if request.param in ("jsonl", "parquet"):
        write = frame.write_ndjson if request.param == "jsonl" else frame.write_parquet
        write(path := tmp_path / f"p.{request.param}")
        return path
    others = {"polars": frame, "lazy": frame.lazy(), "arrow": frame.to_arrow(), "dict": {"s": NESTED}}
    return others.get(request.param, pd.DataFrame({"s": NESTED}))


def test_a_dotted_name_is_a_nested_field(nested):
    assert rows(nested, "s.m.v:number S.P:number") == [(1, 0.5), (None, 1), (None, None)]
    assert table(nested, "s.m.v").columns == ["s", "s.m.v"]
    assert table(nested, "s.m.v").dtype("s.m.v") == pl.Int64
    assert table(nested, "s.m.*").columns == ["s", "s.m.v"]
    assert table(nested, "*").columns == ["s", "s.m", "s.m.v", "s.p"]


def test_a_misspelt_field_is_told_the_fields(nested):
    hint = no_such_column("s.m.vv", table(nested, "s.m.vv").columns, "p").hint
    assert hint == 'The fields of s.m are: s.m.v. Did you mean "s.m.v"?'


def test_a_column_of_that_very_name_wins():
    assert cells(pl.DataFrame({"a": [{"b": 1}], "a.b": [2]}), "a.b:number") == [2]


def test_a_null_parent_gives_a_null_field(save):
    hidden = pa.StructArray.from_arrays([pa.array([1, 2])], ["b"], mask=pa.array([False, True]))
    assert cells(pa.table({"a": hidden}), "a.b:number") == [1, None]
    parts = [save('{"a": null}\n', "1.jsonl"), save('{"a": {"b": {"c": 1}}}\n', "2.jsonl")]
    assert cells(parts, "a.b.c:number") == [None, 1]


def test_the_type_of_a_column_in_several_parts(save, tmp_path):
    first = {"i": [1], "n": [None], "k": [1], "t": [date(2026, 1, 2)], "only": [1]}
    second = {"i": [0.5], "n": ["a"], "k": ["2.5"], "t": ["31.01.2026"]}
    for day, columns in enumerate([first, second]):
        pl.DataFrame(columns).write_parquet(tmp_path / f"day={day}/p.parquet", mkdir=True)
    parts = table(tmp_path)
    assert [parts.dtype(name) for name in ("i", "n", "k", "day")] == [pl.Float64, pl.String, None, None]
    assert [parts.guess(name) for name in ("i", "n", "k", "day")] == ["number", "text", "number", "number"]
    assert rows(tmp_path, "k:number t:time") == [(1, datetime(2026, 1, 2)), (2.5, datetime(2026, 1, 31))]
    for ask in (parts.dtype, parts.guess):
        with pytest.raises(BadData, match="in other parts"):
            ask("only")


def test_a_sheet_gives_what_the_same_csv_file_does(save):
    values = [7, 1.234, 0.1 + 0.7, 1e-7, 123456789012345, 1e15, -2.5, "007", "NA", "null", "1.10"]
    sheet = save(workbook(a=[["x"], *([value] for value in values)]), "p.xlsx")
    written = "7 1.234 0.7999999999999999 0.0000001 123456789012345 1000000000000000 -2.5 007 NA null 1.10"
    text = save("x\n" + written.replace(" ", "\n"))
    assert rows(sheet, "x:text x:number x:flag") == rows(text, "x:text x:number x:flag")
