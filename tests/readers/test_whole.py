"""A table that is not whole, or not current, is refused."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import modelgate
from modelgate.errors import BadData
from modelgate.gate.run import measure_all
from modelgate.readers.table import Field
from tests.readers.tables import CSV, ROWS, cells, error, rows, table

LOGS = {
    "Delta": "_delta_log/0.json",
    "Iceberg": "metadata/00001-a.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Spark streaming": "_spark_metadata/0",
}


@pytest.mark.parametrize("kind", LOGS)
def test_files_inside_a_table_with_a_log(save, tmp_path, kind):
    files = [save(CSV, f"t/data/{name}.csv") for name in "ab"]
    save("{}", f"t/{LOGS[kind]}")
    (tmp_path / "link").symlink_to(tmp_path / "t/data")
    for source in (tmp_path / "t/data", tmp_path / "t/*/*.csv", tmp_path / "link", files):
        assert kind in error(source).problem
    assert rows(files[0]) == ROWS


@pytest.mark.parametrize("kind", ["Hudi", "Spark streaming"])
def test_a_table_whose_log_is_not_read(save, tmp_path, kind):
    save(CSV, "t/a.csv")
    save("{}", f"t/{LOGS[kind]}")
    assert kind in error(tmp_path / "t").problem
    assert kind in error(tmp_path).problem


def test_other_metadata_is_no_iceberg_table(save, tmp_path):
    save("{}", "metadata/model.metadata.json")
    assert rows(save(CSV, "data/a.csv").parent) == ROWS


@pytest.mark.parametrize("unfinished", ["out", "out/day=1", "out/day=2"])
def test_a_write_that_has_not_finished(save, tmp_path, unfinished):
    files = [save(CSV, f"out/day=1/part-{n}.csv") for n in (0, 1)]
    save(CSV, f"{unfinished}/_temporary/0/part-2.csv")
    sources = [tmp_path / "out", tmp_path / "out/*/*.csv", tmp_path / "out/**/*.csv"]
    for source in sources if unfinished == "out/day=2" else [*sources, files, files[0].parent]:
        assert "_temporary" in error(source).problem


def rewrite(path):
    path.write_bytes(path.read_bytes().replace(b"0.9", b"0.1"))
    os.utime(path, (1, 1))


@pytest.mark.parametrize("change", [rewrite, lambda path: os.truncate(path, 30), os.remove])
@pytest.mark.parametrize("batches_before", [0, 1])
def test_a_file_that_changes_before_its_pass_ends(save, tmp_path, change, batches_before):
    save(CSV, "a.csv")
    path = save(CSV, "b.csv")
    batches = table(tmp_path, "score").batches([Field("score", "number")])
    for _ in range(batches_before):
        next(batches)
    change(path)
    with pytest.raises(BadData) as raised:
        list(batches)
    (found,) = raised.value.errors
    assert (found.source, found.problem) == (str(path), "changed while it was being read")


@pytest.mark.parametrize("table_name", ["data", "labels", "baseline", "drift_from"])
@pytest.mark.parametrize(
    "change", [rewrite, lambda path: path.with_name("b.csv").write_bytes(path.read_bytes())]
)
def test_an_input_that_changes_after_its_last_pass(save, monkeypatch, table_name, change):
    scores = "id,score\n1,0.9\n2,0.2\n"
    texts = {"data": scores, "labels": "id,label\n1,1\n2,0\n", "baseline": scores, "drift_from": scores}
    folders = {name: save(text, f"{name}/a.csv").parent for name, text in texts.items()}
    policy = {"columns": {"id": "id"}, "checks": ["auc >= baseline", "ks_distance(column=score) <= 0.5"]}
    assert modelgate.check(policy=policy, **folders).passed

    def judge_and_change(*arguments):
        judged = measure_all(*arguments)
        change(folders[table_name] / "a.csv")
        return judged

    monkeypatch.setattr("modelgate.gate.run.measure_all", judge_and_change)
    (found,) = modelgate.check(policy=policy, **folders).data_errors
    assert found.problem == "changed while it was being read"
    assert found.source.startswith(str(folders[table_name]))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("dictionary", [False, True])
@pytest.mark.parametrize("field", ["x", "s.y"])
def test_a_flipped_bit_in_a_page_with_a_checksum(tmp_path, version, dictionary, field):
    x = np.arange(3000.0)
    columns = {"n": x < 9, "x": x, "s": [{"y": value} for value in x]} | {f"c{n}": x for n in range(20)}
    options = {"use_dictionary": dictionary, "data_page_version": version, "data_page_size": 512}
    for name in "ab":
        path = tmp_path / f"{name}.parquet"
        pq.write_table(pa.table(columns), path, 1500, write_page_checksum=True, **options)
    assert cells(tmp_path, f"{field}:number") == [*x, *x]

    chunk = pq.read_metadata(path).row_group(1).column(1 if field == "x" else 2)
    data = bytearray(path.read_bytes())
    data[(chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size - 1] ^= 1
    path.write_bytes(data)
    with pytest.raises(OSError, match="checksum"):
        pq.read_table(path, page_checksum_verification=True)
    for source in (path, tmp_path):
        found = error(source, f"{field}:number")
        assert found.source == str(path)
        assert f'"{field[0]}" does not match its checksum' in found.problem
    assert cells(path, "c0:number") == list(x)
