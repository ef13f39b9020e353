import os
import threading
from pathlib import Path

import polars as pl
import pytest

from modelgate.readers.open import describe, same_source
from modelgate.readers.options import Query
from tests.readers.tables import CSV, ROWS, batches, cells, error, rows, table


def test_a_path_that_exists_is_not_a_pattern(save, tmp_path):
    save("x\n1\n", "p1.csv")
    assert cells(save("x\n2\n", "p[1].csv"), "x:number") == [2]
    pl.DataFrame({"x": [3]}).write_parquet(path := tmp_path / "予測 [1]*.parquet")
    assert cells(path, "x:number") == [3]
    assert cells(path.as_uri(), "x:number") == [3]


def test_a_glob_in_a_folder_with_brackets_reads_parts_in_numeric_order(save, tmp_path):
    files = [save(f"x\n{n}\n", f"run[1]/part-{n}.csv") for n in (1, 2, 10)]
    assert cells(tmp_path / "run[1]/*.csv", "x:number") == [1, 2, 10]
    assert table(tmp_path / "run[1]").files == files


def test_parts_are_matched_by_name_and_read_once(save, tmp_path):
    first, second = save("x,y\n1,2\n", "a.csv"), save("Y;z;x\n4,5;0;3\n", "b.csv")
    (tmp_path / "link.csv").symlink_to(first)
    (batch,) = batches([first, second, tmp_path / "*.csv"], "x:number y:auto")
    assert batch.rows() == [(1, 2), (3, 4.5)]
    found = error([first, second], "z:number")
    assert (found.source, found.column) == (str(first), "z")


def test_a_spark_folder(save, tmp_path):
    for folder, x in [("day=1/city=S%C3%A3o", 1), ("day=2/city=__HIVE_DEFAULT_PARTITION__", 2)]:
        save("crc", f"out/{folder}/.part-0.parquet.crc")
        pl.DataFrame({"x": [x]}).write_parquet(tmp_path / "out" / folder / "part-0.parquet")
    save("", "out/_SUCCESS")
    out = tmp_path / "out"
    for source in (out, out / "**/*", sorted(out.glob("day*/*/part*"))):
        found = rows(source, "x:number day:text day:auto day:number city:auto")
        assert found == [(1, "1", 1, 1, "São"), (2, "2", 2, 2, None)]
    assert table(out).rows == 2


def test_one_file_takes_no_columns_from_its_folders(save):
    assert table(save("x\n1\n", "lr=0.1/p.csv")).columns == ["x"]


def test_only_spark_may_leave_an_empty_part(save, tmp_path):
    save("", "part-0.csv")
    save(CSV, "part-1.csv")
    assert error(tmp_path).source == str(tmp_path / "part-0.csv")
    save("", "_SUCCESS")
    assert rows(tmp_path) == ROWS
    failed = save("", "monday.csv")
    assert error(tmp_path).source == str(failed)


def test_parts_with_different_types(save, tmp_path):
    pl.DataFrame(
        {"x": [0.7], "k": [1], "n": [None], "t": [1]}, schema_overrides={"x": pl.Float32}
    ).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"x": [0.1], "k": ["b"], "n": [2], "t": [[1]]}).write_parquet(tmp_path / "b.parquet")
    assert rows(tmp_path, "x:number k:text n:auto") == [(0.7, "1", None), (0.1, "b", 2)]
    assert error(tmp_path, "t:auto").column == "t"
    save("k,n\n007,2.5\n", "c.csv")
    assert rows(tmp_path, "k:text n:auto") == [("1", None), ("b", 2), ("007", 2.5)]


def test_paths_that_lead_nowhere(save, tmp_path):
    assert "holds no data files" in error(tmp_path).problem
    save(CSV, "predictions.csv")
    assert "predictions.csv" in error(tmp_path / "predictons.csv").hint
    assert "matches no files" in error(tmp_path / "*.parquet").problem
    assert "does not exist" in error("").problem


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_as_the_shell_makes_one(tmp_path):
    os.mkfifo(pipe := tmp_path / "63")
    threading.Thread(target=pipe.write_bytes, args=[CSV.encode()], daemon=True).start()
    assert rows(pipe) == ROWS


def test_same_source(save, tmp_path):
    path, copy, frame = save(CSV, "a/p.csv"), save(CSV, "b/p.csv"), pl.DataFrame({"x": [1]})
    assert same_source(path, [f"{tmp_path}/b/../a/*.csv"])
    assert same_source(path, path.parent)
    assert not same_source(path, copy)
    assert same_source(frame, frame)
    assert not same_source(frame, frame.clone())
    assert not same_source(frame, path)
    assert same_source("-", ["-"])
    assert same_source("s3://bucket/out", "s3://bucket/out/")
    assert same_source(Query("${DB}", "select 1"), Query("${DB}", "select 1"))


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("https://me:pa/ss@wo rd@host/p.csv?token=abc", "https://host/p.csv"),
        ("https://host:8080/a@b.csv?abc", "https://host:8080/a@b.csv"),
        ("postgresql://me:123/x@host/db", "postgresql://host/db"),
        (Query("postgresql://me:secret@host/db", "select 1"), "database query"),
        (list("abcde"), "a, b, c and 2 more"),
    ],
)
def test_a_name_holds_no_credential(source, name):
    assert describe(source) == name


@pytest.mark.parametrize("link", [Path.hardlink_to, Path.symlink_to])
def test_parts_that_are_links_to_one_file_all_count(tmp_path, link):
    (tmp_path / "cached").write_text("x,y\n1,2\n")
    (tmp_path / "table").mkdir()
    for name in ("part-0.csv", "part-1.csv"):
        link(tmp_path / "table" / name, tmp_path / "cached")
    assert cells(tmp_path / "table", "x:number") == [1, 1]
