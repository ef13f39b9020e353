import bz2
import gc
import gzip
import io
import json
import lzma
import zipfile
from datetime import date

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from modelgate.readers.table import Field
from tests.readers.tables import COLUMNS, CSV, ROWS, batches, cells, error, rows, table

FRAME = pl.DataFrame(COLUMNS)


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        for title, lines in sheets.items():
            sheet = book.add_worksheet(title)
            for at, line in enumerate(lines):
                sheet.write_row(at, 0, line)
                if line == ["#N/A"]:
                    sheet.write_formula(at, 0, "=NA()", None, "#N/A")
    return buffer.getvalue()


SHEET = [list(COLUMNS), *ROWS]
FILES = {
    "p.csv.gz": gzip.compress(CSV.encode()),
    "p.csv.bz2": bz2.compress(CSV.encode()),
    "p.csv.xz": lzma.compress(CSV.encode()),
    "p.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "p.zip": zipped(p=CSV),
    "p.parquet": written(FRAME.write_parquet),
    "p.feather": written(FRAME.write_ipc),
    "p.arrows": written(FRAME.write_ipc_stream),
    "p.json": FRAME.write_json().encode(),
    "p.jsonl": FRAME.write_ndjson().encode(),
    "p.jsonl.gz": gzip.compress(FRAME.write_ndjson().encode()),
    "p.xlsx": workbook(scores=SHEET),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_by_name_and_from_standard_input(save, monkeypatch, name):
    assert rows(save(FILES[name], name)) == ROWS
    assert [batch.shape for batch in batches(save(FILES[name], name), "")] == [(3, 0)]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FILES[name])))
    assert rows("-") == ROWS


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_file_is_refused(save, name):
    found = error(save(FILES[name][:-12], name))
    assert "truncated" in found.problem or "cut short" in found.hint


def test_standard_input_can_be_read_again_and_leaves_nothing_behind(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    piped = table("-")
    assert [next(piped.batches([Field("score", "number")])).height for _ in range(2)] == [3, 3]
    assert (piped.name, piped.files, len(list(tmp_path.iterdir()))) == ("standard input", [], 1)
    del piped
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_files_that_hold_no_one_table(save):
    assert "2 files" in error(save(zipped(a=CSV, b=CSV), "p.zip")).problem
    assert "Git LFS" in error(save("version https://git-lfs.github.com/spec/v1\n", "p.parquet")).problem


def test_a_large_parquet_file_comes_in_order_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("modelgate.readers.table.BATCH_ROWS", 50)
    monkeypatch.setattr("modelgate.readers.combined.BATCH_ROWS", 100)
    pl.DataFrame({"^x$": range(1000)}).write_parquet(path := tmp_path / "p.parquet", row_group_size=70)
    assert table(path).rows == 1000
    # A batch closes at 75 rows, three quarters of 100, and its last piece is at most a row group of 70.
    *full, last = (batch.height for batch in batches(path, "^x$:number"))
    assert 75 <= min(full) <= max(full) <= 74 + 70
    assert 0 < last <= 74 + 70
    assert cells(path, "^x$:number") == list(range(1000))


@pytest.mark.parametrize("orient", ["records", "columns", "split", "table"])
def test_json_as_pandas_writes_it(save, orient):
    assert rows(save(pd.DataFrame(COLUMNS).to_json(orient=orient, indent=1), "p.json")) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(COLUMNS),
        json.dumps({"predictions": FRAME.to_dicts()}),
        FRAME.write_ndjson(),
        FRAME.write_ndjson().replace("\n", "\r"),
        "\ufeff" + FRAME.write_ndjson().replace("\n", "\r\n\r\n"),
    ],
)
def test_other_shapes_of_json(save, text):
    assert rows(save(text, "p.json")) == ROWS


def test_json_lines_lose_no_late_key_or_odd_value(save):
    path = save('{"x": 1}\n' * 300 + '{"x": 0.5, "g": "new"}\n', "p.jsonl")
    assert rows(path, "x:number g:text")[-2:] == [(1, None), (0.5, "new")]
    assert cells(save('{"x": 1}\n{"x": true}\n{"x": "high"}\n', "p.jsonl"), "x:number") == [
        "1",
        "true",
        "high",
    ]
    assert cells(save('{"x": 1.5}\n{"x": NaN}\n', "p.jsonl"), "x:number", decimal=",") == [1.5, None]


@pytest.fixture(params=["lines", "list", "indented list"])
def save_records(request, save, monkeypatch):
    monkeypatch.setattr("modelgate.readers.json_file.CHUNK_BYTES", 7)

    def write(records):
        if request.param == "lines":
            return save("".join(json.dumps(record) + "\n" for record in records), "p.jsonl")
        return save(json.dumps(records, indent=2 if request.param == "indented list" else None), "p.json")

    return write


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("key", ["g", 'a"x', "é", "x|.", "xx"])
def test_a_late_json_key_is_found_however_it_is_spelled(save_records, key):
    path = save_records([{"x": 1, "n": {key: 0}}, {"x": 2}, {"x": 3}, {"x": 4, key: "new"}])
    assert table(path).columns == ["x", "n", key]
    assert cells(path, f"{key}:text") == [None, None, None, "new"]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("note", ["}, {", [{"x": 7}, {"x": 8}], '"x": 9}\n{'])
def test_a_json_value_that_looks_like_more_rows_is_one_value(save_records, note):
    assert cells(save_records([{"x": 1}, {"note": note, "x": 2}, {}]), "x:number") == [1, 2, None]


@pytest.mark.parametrize(
    ("written", "meant"),
    [([True, False], [True, False]), ([True, 2], ["true", "2"]), ([1, [0]], ["1", "[0]"])],
)
def test_a_json_flag_of_another_type_than_the_first_is_kept(save_records, written, meant):
    assert cells(save_records([{"x": value} for value in written]), "x:flag") == meant


@pytest.mark.usefixtures("any_block_size")
def test_a_json_number_among_text_is_spelled_one_way_even_beside_nan(save_records):
    path = save_records([{"x": 1e-7, "y": 0}, {"x": 1e-7, "y": float("nan")}, {"x": "a"}])
    assert cells(path, "x:text") == ["0.0000001", "0.0000001", "a"]


@pytest.mark.parametrize(
    "second", ['{"x": 01}]', '{"x": 2},]', '{"x": 2} {"x": 3}]', '{"x": "a\nb"}]', '{"x": 2}']
)
def test_a_broken_json_list_is_located_in_the_file_itself(save, second):
    assert "JSON at line 4" in error(save(f'[\n\n{{"x": 1}},\n{second}', "p.json"), "x:number").problem


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("line", ["[1]", '{"x": 1', '{"x": 1}{"x": 2}'])
def test_a_bad_json_line_is_located(save, line):
    assert "line 3" in error(save(f'{{"x": 1}}\n\n{line}\n', "p.jsonl"), "x:number").problem


@pytest.mark.parametrize("text", ["[1, 2]", '{"x": [1], "y": [1, 2]}', "[" * 100_000, "\n"], ids=range(4))
def test_json_that_is_no_table(save, text):
    assert error(save(text, "p.json"), "x:number").column is None


def test_a_sheet_with_titles_and_blank_rows(save):
    lines = [[], ["Score"], [], ["", "Label ", "SCORE", "region"], [0, True, 0.9, "Nord"]]
    lines += [[1, False, "0.25", "Süd"], [2, True, 0.2, "Nord"], [], [" "]]
    assert rows(save(workbook(notes=[["Read me"]], scores=lines), "p.xlsx")) == ROWS


def test_a_sheet_keeps_every_digit_and_odd_cell(save):
    lines = [["x", "k", "day"], [0.123456789012, "007", date(2024, 1, 2)], [1e-12, 7, date(2024, 1, 3)]]
    found = rows(save(workbook(a=lines), "p.xlsx"), "x:number k:text day:auto")
    assert found == [(0.123456789012, "007", "2024-01-02"), (1e-12, "7", "2024-01-03")]
    late = save(workbook(a=[["x"], *[[1]] * 1100, ["high"]]), "p.xlsx")
    assert cells(late, "x:number")[-1] == "high"


def test_a_blank_row_between_the_rows_of_a_sheet_is_missing_values(save):
    assert cells(save(workbook(a=[[], ["x", "y"], [1], [], [2]]), "p.xlsx"), "x:number") == [1, None, 2]


def test_a_last_row_of_errors_is_missing_values_in_its_own_sheet_only(save):
    path = save(workbook(a=[["y", "z"], [1], ["#N/A"]], b=[["x", "z"], [1], [" "]]), "p.xlsx")
    assert (cells(path, "y:number"), cells(path, "x:number")) == ([1, None], [1])


def test_a_blank_row_in_a_sheet_of_one_column_is_a_missing_value(save):
    assert cells(save(workbook(a=[["x"], [1], [], [2]]), "p.xlsx"), "x:number") == [1, None, 2]


def test_a_decimal_mark_applies_to_the_text_of_a_sheet_and_not_its_numbers(save):
    path = save(workbook(a=[["x"], [1.234], ["1.234"], ["0,5"]]), "p.xlsx")
    assert cells(path, "x:number", decimal=",") == [1.234, 1234, 0.5]


def test_choosing_a_sheet(save):
    path = save(workbook(train=SHEET[:2], test=SHEET), "p.xlsx")
    assert "read.sheet: train, test" in error(path).hint
    assert rows(path, sheet="Test") == ROWS
    assert 'no sheet "dev"' in error(path, sheet="dev").problem


def test_sheets_that_are_refused(save):
    assert "row 4, the last" in error(save(workbook(a=[*SHEET, ["total", 1.35]]), "p.xlsx")).problem
    assert "is empty" in error(save(workbook(a=[]), "p.xlsx")).problem


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("gap", [" ", "\t", " \t  "])
def test_trec_files(save, gap):
    run = save('007 Q0 d1 1 2.125 tag\r\n\n 007 Q0 "d2 2 -1 tag '.replace(" ", gap), "a.run")
    assert table(run).columns == ["query", "item", "rank", "score"]
    assert rows(run, "query:text item:text score:number") == [("007", "d1", 2.125), ("007", '"d2', -1)]
    qrels = save("007 0 d1 2\n8 0 d2 0\n".replace(" ", gap), "a.qrels")
    assert rows(qrels, "query:text item:text label:number") == [("007", "d1", 2), ("8", "d2", 0)]


@pytest.mark.usefixtures("any_block_size")
def test_a_short_trec_line(save):
    path = save("1 0 d1 2\n\n1  d2 0\n", "a.qrels")
    assert "row 2 (line 3) has 3 fields" in error(path, "label:number").problem


def test_merged_cells_have_the_value_of_their_range(tmp_path):
    frame = pd.DataFrame({"k": ["EU", "EU", "US", "US"], "n": [1, 2, 1, 2], "x": [1, None, 3, 4]})
    path = tmp_path / "p.xlsx"
    frame.set_index(["k", "n"]).to_excel(path, engine="xlsxwriter", startrow=2, startcol=26)
    assert rows(path, "k:text x:number") == [("EU", 1), ("EU", None), ("US", 3), ("US", 4)]


def test_merging_adds_no_rows(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "p.xlsx") as book:
        sheet = book.add_worksheet()
        for cell_range, value in {"A1:C1": "Title", "A2:A3": "x", "B2:B3": "y", "A4:B5": 7}.items():
            sheet.merge_range(cell_range, value)
        sheet.merge_range("F4:G9", "")
    assert rows(path, "x:number y:number") == [(7, 7)]


def formulas(*results):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row("B1", ["x", "y"])
        for at, result in enumerate(results, 1):
            sheet.write(at, 1, at)
            sheet.write_formula(at, 2, f"=B{at + 1}-1", None, result)
    return buffer.getvalue()


def edited(book, old, new):
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        return zipped(**{name: archive.read(name).replace(old, new) for name in archive.namelist()})


@pytest.mark.parametrize("stored", [b"<v>0</v>", b"<v></v>", b"<v />", b""])
def test_formulas_that_were_never_calculated(save, stored):
    path = save(edited(formulas(0, 0), b"<v>0</v></c></row>", stored + b"</c></row>"), "p.xlsx")
    assert 'never calculated, such as C2 in the column "y"' in error(path, "y:number").problem
    assert cells(path, "x:number") == [1, 2]


def test_formulas_with_results(save):
    assert cells(save(formulas(0, 1), "p.xlsx"), "y:number") == [0, 1]
    saved_by_excel = edited(formulas(0), b' fullCalcOnLoad="1"', b"")
    assert cells(save(saved_by_excel, "p.xlsx"), "y:number") == [0]


def test_a_named_range_index_in_parquet_is_a_column(tmp_path):
    for name, index in {"a": pd.RangeIndex(2, name="id"), "b[1]": pd.RangeIndex(9, 5, -2, name="id")}.items():
        pd.DataFrame({"x": [1, 2]}, index).to_parquet(tmp_path / f"{name}.parquet")
    assert rows(tmp_path, "id:auto x:number") == [(0, 1), (1, 2), (9, 1), (7, 2)]


def test_a_range_index_without_a_name_or_of_other_rows_is_no_column(tmp_path):
    frame, path = pd.DataFrame({"x": [1, 2]}), tmp_path / "p.parquet"
    for stored in (pa.table(frame), pa.table(frame.rename_axis("id")).slice(1)):
        pq.write_table(stored, path)
        assert table(path).columns == ["x"]


@pytest.mark.parametrize("name", ["p.arff", "p.txt"])
def test_arff_is_named(save, name):
    text = "% Iris\n\n@RELATION iris\n@ATTRIBUTE x NUMERIC\n@ATTRIBUTE y {a,b}\n@DATA\n1,a\n"
    assert "is an ARFF file" in error(save(text, name)).problem


def open_document(*lines):
    """An .ods file. A cell is a number, text, or its own markup."""

    def cell(value):
        if not isinstance(value, str):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        text = f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return value if value.startswith("<") else text

    body = "".join(f"<table:table-row>{''.join(map(cell, line))}</table:table-row>" for line in lines)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{body}</table:table>')
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        (1, "<table:covered-table-cell/>", "empty cells"),
        (1, '<table:table-cell table:formula="of:=[.A3]"/>', "empty cells"),
        (0, 0, "nothing but zeros"),
    ],
)
def test_other_workbooks_are_refused_where_a_cell_is_in_doubt(save, first, second, said):
    path = save(open_document(["x", "y"], [0.5, first], [0.25, second]), "p.ods")
    assert cells(path, "x:number") == [0.5, 0.25]
    assert f'{said} in the column "y"' in error(path, "y:number").problem


def test_other_workbooks_are_refused_for_a_row_that_may_hold_errors(save):
    path = save(open_document(["x", "y"], [1, 2], ["<table:table-cell/>"], [3, 4]), "p.ods")
    assert "a blank row, row 3" in error(path, "x:number").problem
