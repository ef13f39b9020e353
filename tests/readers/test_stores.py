"""Databases, buckets, and Delta and Iceberg tables. `source .ci/services.sh` starts the servers."""

import gzip
import io
import os
import sqlite3
import struct
import sys
import uuid
from contextlib import closing
from datetime import date
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

import polars as pl
import pyarrow.parquet as pq
import pytest

from modelgate.errors import BadData
from modelgate.readers.options import Query
from modelgate.readers.remote import matching_objects
from modelgate.readers.table import Field
from tests.readers.tables import COLUMNS, CSV, ROWS, cells, error, rows, table

FRAME = pl.DataFrame(COLUMNS)


def server(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set: source .ci/services.sh")


@pytest.fixture
def postgres(monkeypatch):
    pytest.importorskip("polars_database")
    monkeypatch.setenv("PREDICTIONS_DB", server("MODELGATE_TEST_POSTGRES"))
    return lambda query: Query("${PREDICTIONS_DB}", query)


@pytest.fixture
def bucket(monkeypatch):
    """The URL of a new bucket that holds the given objects."""
    endpoint, name = server("MODELGATE_TEST_S3"), uuid.uuid4().hex
    for variable in [variable for variable in os.environ if variable.startswith("AWS_")]:
        monkeypatch.delenv(variable)
    settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy-secret"}
    settings |= {"REGION": "us-east-1", "ALLOW_HTTP": "true", "EC2_METADATA_DISABLED": "true"}
    for variable, value in settings.items():
        monkeypatch.setenv(f"AWS_{variable}", value)

    def fill(objects):
        headers = {"Content-Type": "application/octet-stream", "x-amz-acl": "public-read"}
        for key, body in {
            name: b"",
            **{f"{name}/{quote(key)}": body for key, body in objects.items()},
        }.items():
            build_opener(ProxyHandler({})).open(
                Request(f"{endpoint}/{key}", body, headers, method="PUT")
            ).close()
        return f"s3://{name}"

    return fill


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def test_postgres(postgres):
    values = "(true, 0.9, 'Nord'), (false, 0.25, 'Süd'), (true, 0.2, 'Nord')"
    assert rows(postgres(f"SELECT * FROM (VALUES {values}) t(label, score, region); -- all")) == ROWS
    assert rows(postgres("SELECT 1 AS x WHERE false"), "x:number") == []


def test_postgres_numerics_and_uuids_lose_nothing(postgres):
    key = str(uuid.UUID(int=255))
    query = postgres(f"SELECT 0.123456789012345 AS x, 7::numeric AS n, '{key}'::uuid AS k")
    assert rows(query, "x:number n:text n:auto k:text") == [(0.123456789012345, "7", 7, key)]


def test_a_query_runs_in_the_zone_of_the_users_own_client(postgres, monkeypatch):
    # Tokyo's 1 January starts at 15:00 UTC the day before, so it has the last 9 hours of 31 December.
    hours = "generate_series('2026-12-31 00:00Z'::timestamptz, '2026-12-31 23:00Z', '1 hour') t"
    both = "t::date = '2027-01-01' AND t >= '2027-01-01'"
    query = postgres(f"SELECT count(*) AS n FROM {hours} WHERE {both}")
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    assert cells(query, "n:number") == [9]
    monkeypatch.setenv("PGTZ", "UTC")
    assert cells(query, "n:number") == [0]


def test_postgres_types_and_odd_queries(postgres):
    query = postgres("""SELECT 'a;--' AS "x""y", '1.2.3.4'::inet AS i, '2027-01-01'::date AS d; /* ; */""")
    assert rows(query, 'x"y:text i:text d:text') == [("a;--", "1.2.3.4/32", date(2027, 1, 1))]
    assert cells(postgres("SELECT current_setting('transaction_read_only') r"), "r:text") == ["on"]
    assert "pg_default" in cells(postgres("pg_catalog.pg_tablespace"), "spcname:text")
    assert "multidimensional" in error(postgres("SELECT array[array[1], array[2]] AS x")).problem
    for kind in ("date", "timestamp", "timestamptz"):
        assert "failed" in error(postgres(f"SELECT 'infinity'::{kind} AS x"), "x:text").problem


def test_a_query_that_fails_late_gives_no_rows(postgres):
    query = postgres("SELECT 1 / (3000000 - n) AS x, n::int8 AS n FROM generate_series(1, 3000000) n")
    assert "division by zero" in error(query, "x:number").problem


def test_a_query_runs_once(postgres):
    result = table(postgres("SELECT random() AS x"))
    assert len({next(result.batches([Field("x", "number")])).item() for _ in range(3)}) == 1


def test_a_query_that_fails_or_writes(postgres):
    assert '"nope" does not exist' in error(postgres("SELECT nope")).problem
    assert "failed" in error(postgres("CREATE TABLE made_by_a_policy (x int)")).problem


@pytest.mark.parametrize("password", ["hunter2", "hunter2%40x", "hunter2 x"])
def test_a_wrong_password_is_not_shown(postgres, password):
    address = os.environ["PREDICTIONS_DB"].rpartition("@")[2]
    for uri in (
        f"postgresql://gate:{password}@{address}",
        f"postgresql://gate@{address}?password={password}",
    ):
        found = error(Query(uri, "SELECT 1"))
        assert "failed" in found.problem
        assert "hunter2" not in repr(found)


def test_a_password_that_a_driver_splits_is_not_shown(monkeypatch):
    def driver(query, uri):
        raise RuntimeError(f'no host "ter2@127.0.0.1" for hunt in {uri}')

    pytest.importorskip("polars_database")
    monkeypatch.setattr(pl, "scan_database", driver)
    problem = error(Query("postgresql://gate:hunt@ter2@127.0.0.1/db", "SELECT 1")).problem
    assert problem == 'failed: no host "***@127.0.0.1" for *** in postgresql://127.0.0.1/db'


def test_sqlite(tmp_path):
    pytest.importorskip("polars_database")
    query = Query(f"sqlite:///{tmp_path}/p.db", "SELECT * FROM t")
    assert "does not exist" in error(query).problem
    with closing(sqlite3.connect(tmp_path / "p.db")) as db, db:
        db.execute("CREATE TABLE t (label integer, score real, region text)")
        db.executemany("INSERT INTO t VALUES (?, ?, ?)", ROWS)
    assert rows(query) == ROWS


@pytest.mark.parametrize("declared", ["", "numeric", "integer"])
@pytest.mark.parametrize(
    ("early", "late", "kind"),
    [(None, 0.1 + 0.2, "number"), (1, 0.1 + 0.2, "number"), (None, "late", "text"), (None, 7, "number")],
)
def test_a_sqlite_column_is_not_typed_by_its_first_rows(tmp_path, declared, early, late, kind):
    pytest.importorskip("polars_database")
    with closing(sqlite3.connect(tmp_path / "p.db")) as db, db:
        db.execute(f"CREATE TABLE t (x {declared}, code text)")
        db.executemany("INSERT INTO t VALUES (?, '007')", [(early,)] * 70_000 + [(late,)])
    query = Query(f"sqlite:///{tmp_path}/p.db", "SELECT * FROM t")
    assert rows(query, f"x:{kind} code:text") == [(early, "007")] * 70_000 + [(late, "007")]


def test_an_unset_variable_is_named(monkeypatch):
    monkeypatch.delenv("PREDICTIONS_DB", raising=False)
    assert "PREDICTIONS_DB" in error(Query("${PREDICTIONS_DB}", "SELECT 1")).problem


def test_a_missing_extra_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "polars_database", None)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    monkeypatch.setitem(sys.modules, "pyiceberg.table", None)
    (metadata := tmp_path / "v1.metadata.json").touch()
    assert 'pip install ".[iceberg]"' in error(metadata).hint
    (tmp_path / "_delta_log").mkdir()
    assert 'pip install ".[database]"' in error(Query("sqlite:///p.db", "SELECT 1")).hint
    assert 'pip install ".[delta]"' in error(tmp_path).hint


def test_a_database_uri_is_no_path():
    found = error("postgresql://gate:hunter2@127.0.0.1/db")
    assert "query" in found.hint
    assert "hunter2" not in repr(found)


def overwritten_delta(location):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(location, FRAME.with_columns(score=0.0), partition_by="region")
    deltalake.write_deltalake(location, FRAME, partition_by="region", mode="overwrite")


def test_a_delta_table_is_read_by_its_log(tmp_path):
    overwritten_delta(tmp_path / "delta")
    folder = (tmp_path / "delta").rename(tmp_path / "my predictions")
    assert sorted(rows(folder)) == sorted(ROWS)
    assert [file.is_file() for file in table(folder).files] == [True, True]
    for inside in ("*/*.parquet", "region=Nord"):
        assert "Delta" in error(folder / inside).problem


def test_objects_in_a_bucket(bucket):
    objects = {"p[1].parquet": parquet(FRAME), "p1.parquet": parquet(FRAME.head(1))}
    url = bucket(
        objects | {"p.csv.gz": gzip.compress(CSV.replace(",", ";").encode()), "bad.csv": b"x,y\n1,2,3\n"}
    )
    assert rows(f"{url}/p[1].parquet") == rows(f"{url}/p.csv.gz") == ROWS
    assert rows(url.replace("s3:/", os.environ["AWS_ENDPOINT_URL"]) + "/p1.parquet") == ROWS[:1]
    assert "row 1 (line 2) has 3 fields" in error(f"{url}/bad.csv", "x:number").problem
    assert "not found" in error(f"{url}/absent.parquet").problem
    assert "matches no" in error(f"{url}/absent/*.parquet").problem


def test_a_listing_opens_no_object(tmp_path):
    damaged = [tmp_path / f"{number:04}.gz" for number in range(1100)]
    for path in damaged:
        path.write_bytes(gzip.compress(CSV.encode())[:20])
    with pytest.raises((OSError, pl.exceptions.PolarsError)):
        pl.scan_lines(damaged, include_file_paths="path").select("path").collect()
    assert matching_objects(f"{tmp_path}/*") == [path.as_posix() for path in damaged]


def test_a_folder_in_a_bucket(bucket):
    parts = {f"out/day={day}/part-0.parquet": parquet(FRAME.head(1)) for day in (2, 10)}
    url = bucket(parts | {"out/_SUCCESS": b"{}", "out/day=2/.part-0.parquet.crc": b"crc"})
    for source in ("out", "out/", "out/*/*.parquet"):
        assert cells(f"{url}/{source}", "day:text") == ["2", "10"]


@pytest.mark.parametrize("given", ["t", "t/data", "t/data/*.parquet"])
@pytest.mark.parametrize(
    ("sign", "word"),
    [
        ("metadata/00001-a.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "streaming"),
        ("data/_temporary/0/part-1.parquet", "_temporary"),
    ],
)
def test_a_table_in_a_bucket_that_is_not_whole(bucket, given, sign, word):
    url = bucket({"t/data/part-0.parquet": parquet(FRAME), f"t/{sign}": b"{}"})
    assert word in error(f"{url}/{given}").problem


@pytest.mark.parametrize("given", ["out", "out/*/*.parquet"])
def test_a_partition_in_a_bucket_that_is_still_being_written(bucket, given):
    url = bucket(
        {"out/day=1/part-0.parquet": parquet(FRAME), "out/day=2/_temporary/0/part-0.parquet": b"PAR1"}
    )
    assert "_temporary" in error(f"{url}/{given}").problem


def test_an_object_that_is_added_during_a_run(bucket):
    opened = table(bucket({"out/a.parquet": parquet(FRAME)}) + "/out")
    opened.snapshot.check_at_end()
    bucket({"out/b.parquet": parquet(FRAME)})
    with pytest.raises(BadData, match="changed"):
        opened.snapshot.check_at_end()


def test_a_parquet_file_on_the_web_has_its_checksums_verified(bucket):
    options = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(FRAME.to_arrow(), buffer := io.BytesIO(), **options)
    good = buffer.getvalue()
    bad = good.replace(struct.pack("<d", 0.25), struct.pack("<d", 0.5))
    url = bucket({"good.parquet": good, "bad.parquet": bad}).replace("s3:/", os.environ["AWS_ENDPOINT_URL"])
    assert rows(f"{url}/good.parquet") == ROWS
    assert "checksum" in error(f"{url}/bad.parquet").problem


def test_a_delta_table_in_a_bucket(bucket):
    overwritten_delta(url := bucket({}) + "/delta")
    assert sorted(rows(url)) == sorted(ROWS)
    assert "Delta" in error(f"{url}/region=Nord/*.parquet").problem


@pytest.fixture
def iceberg(tmp_path):
    """A partitioned table whose first rows have been overwritten."""
    sql = pytest.importorskip("pyiceberg.catalog.sql", reason="needs .[iceberg] and pyiceberg[sql-sqlite]")
    with sql.SqlCatalog("c", uri="sqlite:///:memory:", warehouse=f"file://{tmp_path}/my tables") as catalog:
        catalog.create_namespace("n")
        made = catalog.create_table("n.t", FRAME.to_arrow().schema)
        with made.update_spec() as spec:
            spec.add_identity("region")
        made.append(FRAME.with_columns(score=0.0).to_arrow())
        made.overwrite(FRAME.to_arrow())
        yield made


def test_an_iceberg_table_is_read_by_its_metadata(iceberg):
    folder = Path(iceberg.location().removeprefix("file://"))
    overwritten = iceberg.metadata_location.removeprefix("file://")
    assert sorted(rows(folder)) == sorted(ROWS)
    assert [file.suffix for file in table(folder).files] == [".json", ".parquet", ".parquet"]
    for inside in ("data", "data/*/*.parquet", "data/region=Nord"):
        assert "Iceberg" in error(folder / inside).problem

    iceberg.delete("score < 0.21")
    with iceberg.update_schema() as schema:
        schema.rename_column("score", "p")
    assert sorted(rows(folder, "p:number region:text")) == [(0.25, "Süd"), (0.9, "Nord")]
    assert sorted(rows(overwritten)) == sorted(ROWS)


def test_an_iceberg_table_that_is_in_doubt_or_has_lost_a_file(iceberg):
    current = Path(iceberg.metadata_location.removeprefix("file://"))
    current.with_name("00001-failed.metadata.json").write_text("{}")
    assert "which version is current" in error(current.parents[1]).problem
    table(current).files[-1].unlink()
    assert "Iceberg" in error(current).problem
