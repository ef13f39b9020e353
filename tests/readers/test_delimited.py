import csv
import io
import random

import polars as pl
import pytest

from modelgate.errors import BadData, Example
from tests.readers.tables import CSV, ROWS, batches, cells, error, rows, table

pytestmark = pytest.mark.usefixtures("any_block_size")

GERMAN = CSV.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CSV,
    "byte-order mark": "\ufeff" + CSV,
    "byte-order mark and quote": '\ufeff"label"' + CSV[5:],
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "CRCRLF": CSV.replace("\n", "\r\r\n"),
    "mixed line ends": CSV.replace("Süd\n", "Süd\r"),
    "no last line end": CSV.rstrip(),
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "decimal commas": GERMAN,
    "quoted decimal commas": 'label,score,region\n1,"0,9",Nord\n0,"0,25",Süd\n1,"0,2",Nord\n',
    "all quoted": "".join('"' + line.replace(",", '","') + '"\r\n' for line in CSV.splitlines()),
    "padded": 'label , score , region\n 1 , 0.9 , "Nord" \n0,\u00a00.25\t,Süd\n1,.2,Nord\n',
    "other case": CSV.replace("label,score", "LABEL,Score"),
    "titles": 'Score\n"Model 7, "final\nthreshold,0.5\n\n' + CSV,
    "a title with separators": "Score;;\n;;\n" + GERMAN,
    "sep=": "sep=;\n" + GERMAN,
    "blank rows": "\n" + CSV.replace("\n", "\n\n") + " \n",
    "bare separators": CSV + ',,\n"","",""\n\n , , \n,\n',
    "index column": ",label,score,region\n0,1,0.9,Nord\n1,0,0.25,Süd\n2,1,0.2,Nord\n",
    "empty last columns": CSV.replace("\n", ",,\n"),
    "R write.table": '"label" "score" "region"\n"1" 1 0.9 "Nord"\n"2" 0 0.25 "Süd"\n"5" 1 0.2 "Nord"\n',
    "R without quotes": "label\tscore\tregion\n1\t1\t0.9\tNord\n2\t0\t0.25\tSüd\n3\t1\t0.2\tNord\n",
    "labels as 1.0": CSV.replace("\n1,", "\n1.0,"),
    "labels as TRUE": CSV.replace("\n1,", "\nTRUE,").replace("\n0,", "\n false,"),
    "repeated column": "label,score,region,score\n1,0.9,Nord,0.9\n0,0.25,Süd,0.25\n1,0.2,Nord,0.2\n",
    "exact name wins": "label,Score,region,score\n1,1,Nord,0.9\n0,2,Süd,0.25\n1,3,Nord,0.2\n",
    "notes": 'label,score,region,note\n1,0.9,Nord,"a, ""b""\n\nc"\n0,0.25,Süd,5" disk\n1,0.2,Nord,\n',
    "wrapped heading": 'label,"a\nnote",score,region\n1,,0.9,Nord\n0,,0.25,Süd\n1,,0.2,Nord\n',
    "Total further up": "shop,label,score,region\nTotal,1,0.9,Nord\nB,0,0.25,Süd\nC,1,0.2,Nord\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_saved_reads_as_the_clean_one(save, form):
    assert rows(save(SAVED[form])) == ROWS


@pytest.mark.parametrize(
    "form", ["clean", "semicolons", "a title with separators", "sep=", "bare separators", "index column"]
)
def test_columns_and_rows_are_found_with_no_names_to_go_by(save, form):
    path = save(SAVED[form])
    assert table(path, "nothing").columns == ["label", "score", "region"]
    assert sum(batch.height for batch in batches(path, "")) == 3


NOTES = "label,score,region,note\n1,0.9,N,a\n"
BROKEN = {
    "long row": (NOTES + "\n0,0,95,S,b\n1,0.1,N,c\n", "row 2 (line 4) has 5 fields"),
    "short row": (NOTES + "0,0.9,S\n", "row 2 (line 3) has 3 fields"),
    "long and short": (NOTES + "0,0,9,S,b\n1,0.1,N\n", "row 2 (line 3) has 5 fields"),
    "long among quotes": (NOTES + '0,0,9,"S,",b\n', "row 2 (line 3) has 5 fields"),
    "bare decimal commas": (GERMAN.replace(";", ","), "row 1 (line 2) has 4 fields"),
    "unclosed quote": (NOTES + '0,0.1,S,"b\n1,0.2,N,c\n', "row 2 (line 3) has a quote that is never closed"),
    "two opening quotes": (NOTES + '0,0.1,S,"b\n1,0.2,N,"c\n', "row 2 (line 3) has an unclosed quote"),
    "ditto marks": (NOTES + '0,0.1,S,"\n1,0.2,N,"\n', "row 2 (line 3) has a stray quote"),
    "after a long note": (NOTES + '0,0.1,S,"b\nc"\n1\n', "row 3 (line 5) has 1 field,"),
    "totals": (NOTES + " TOTAL,1,,\n,,,\n\n", "row 2, the last, is a totals row"),
    "second header": (CSV + CSV, "row 4 (line 5) repeats the header"),
    "quote in the header": ('"' + CSV, "stray quote in its header, on line 1"),
    "header below data": ("1,0.5,Ost\n" + CSV, "rows of data above its header"),
    "empty": ("", "is empty"),
    "blank": ("\ufeff\n ,\n", "is empty"),
}


@pytest.mark.parametrize("form", BROKEN)
def test_a_broken_file_is_refused_with_the_cause_and_the_row(save, form):
    text, says = BROKEN[form]
    assert says in error(save(text)).problem


@pytest.mark.parametrize("form", ["bare decimal commas", "second header", "quote in the header", "totals"])
def test_a_broken_file_is_refused_when_only_its_rows_are_counted(save, form):
    text, says = BROKEN[form]
    assert says in error(save(text), "").problem


@pytest.mark.parametrize("header", ["label,score,score", "label,Score,SCORE"])
def test_two_different_columns_with_one_needed_name(save, header):
    path = save(header + "\n1,0.5,0.5\n0,0.1,0.9\n")
    found = error(path, "score:number")
    assert (found.column, found.examples) == ("score", (Example(2, "0.1"),))
    assert cells(path, "label:flag") == [1, 0]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(save, encoding):
    path = save(CSV.encode(encoding))
    assert "read.encoding" in error(path).hint
    assert rows(path, encoding=encoding) == ROWS


def test_a_late_undecodable_byte_is_located(save, monkeypatch):
    monkeypatch.setattr("modelgate.readers.blocks.BLOCK_BYTES", 4096)
    path = save(b"a,b\n" + b"1,x\n" * 9000 + b"1,\xfc\n")
    assert "line 9002 has the byte 0xFC" in error(path, "a:number").problem


@pytest.mark.parametrize("encoding", ["ascii", "no-such-codec"])
def test_a_wrong_encoding_is_refused(save, encoding):
    assert "read.encoding" in error(save(CSV), encoding=encoding).hint


def test_a_stated_separator(save):
    assert rows(save(CSV.replace(",", "^")), separator="^") == ROWS


def test_a_stated_separator_leaves_a_file_that_has_another_readable(save):
    assert rows(save(CSV), separator="^") == ROWS


def test_a_stated_separator_wins_wherever_it_yields_a_name(save):
    assert cells(save("x\n0,5\n"), "x:number", separator=";") == [0.5]
    assert table(save("x^a,y,z\n"), "x", "y", "z", separator="^").columns == ["x", "a,y,z"]


def test_names_match_by_composition_and_pattern(save):
    assert cells(save("re\u0301gion,x\na,1\n"), "région:text") == ["a"]
    assert table(save("Run;7;b\nid;p_cat;p_dog\n1;1;0\n"), "p_*").columns == ["id", "p_cat", "p_dog"]


def test_missing_cells(save):
    path = save('k,x\na,NA\nb,\nc,""\nd,NaN\ne,NULL\nf,#N/A\n')
    assert cells(path, "x:number") == [None] * 6
    assert cells(path, "x:text") == ["NA", None, None, "NaN", "NULL", "#N/A"]


def test_one_column_keeps_its_missing_value(save):
    # pandas writes it as "", and Polars as a blank line. One blank line at the end is no row.
    assert cells(save('x\n1\n""\n\n2\n\n'), "x:number") == [1, None, None, 2]


@pytest.mark.parametrize("lost", [",", '"",""', " , "])
def test_bare_separators_before_more_data_are_missing_values(save, any_block_size, lost):
    text = "\n".join(["x,y", lost, "1,2", lost, "", lost, "3,4", lost, lost, ""])
    assert cells(save(text), "x:number") == [None, 1, None, None, 3]
    assert "row 8 (line 10) has 3 fields" in error(save(text + "5,6,7\n"), "x:number").problem


@pytest.mark.parametrize("lost", [",", ",,,,"])
def test_bare_separators_are_a_row_however_many_there_are(save, lost):
    assert cells(save(f"x,y,z\n1,2,3\n{lost}\n4,5,6\n{lost}\n"), "x:number") == [1, None, 4]


def test_one_column_as_several_kinds(save):
    assert rows(save("x,y\n007,a\n"), "x:number x:text x:auto") == [(7, "007", "007")]


def test_a_header_alone_gives_one_empty_batch(save):
    (batch,) = batches(save("label,score,region"))
    assert (batch.height, batch.dtypes) == (0, [pl.Float64, pl.Float64, pl.String])


def test_whatever_the_csv_module_writes_is_read_back(save):
    rng = random.Random(4)
    for _ in range(25):
        written = [
            [f"r{n}", *("".join(rng.choices('ab,;" \né', k=rng.randrange(4))) for _ in "ab")]
            for n in range(6)
        ]
        text = io.StringIO()
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(text, delimiter=rng.choice(",;\t"), quoting=quoting).writerows([["k", "x", "y"], *written])
        assert rows(save(text.getvalue()), "k:text y:text") == [(k, y or None) for k, _, y in written]


def test_quotes_are_followed_across_long_lines(save):
    notes = ['"' + "x," * n + '""y"' for n in range(70)]
    text = "note,x,y\n" + "".join(f"{note},{n},{note}\n" for n, note in enumerate(notes))
    assert cells(save(text), "x:number") == list(range(70))
    assert "row 51 (line 52) has 4" in error(save(text.replace(",50,", ",5,0,")), "x:number").problem


def test_damage_never_escapes_as_another_exception(save):
    rng, refused = random.Random(4), 0
    for _ in range(60):
        data = bytearray(rng.choice(list(SAVED.values())).encode())
        for _ in range(3):
            data[rng.randrange(len(data))] = rng.choice(b'",;\n\r\0\xff.')
        try:
            rows(save(bytes(data)))
        except BadData:
            refused += 1
    assert 0 < refused < 60
