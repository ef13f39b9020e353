"""A job that will not fit is refused, and counts do not wrap."""

import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import polars as pl
import pytest

import modelgate
from modelgate.engine import memory
from modelgate.engine.counts import Counts
from modelgate.engine.distinct import Tallies
from modelgate.engine.local import LocalBatches
from modelgate.engine.memory import free_memory
from modelgate.engine.rows import Batch
from modelgate.engine.sums import count_rows
from modelgate.engine.terms import Column
from modelgate.engine.view import Selection

MACHINE = {"proc/meminfo": "MemTotal: 99 kB\nMemAvailable:   10 kB\n"}
V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"
LIMITS = "Max data size    {}    unlimited    bytes\nMax address space    {}    unlimited    bytes\n"
STATUS = {"proc/self/status": "VmPeak:\t 9 kB\nVmSize:\t 4 kB\nVmData:\t 1 kB\n"}


@pytest.mark.parametrize(
    ("files", "free"),
    [
        ({}, 10240),
        (
            {
                "proc/self/cgroup": "0::/pod/job\n",
                f"{V2}/pod/job/memory.max": "max\n",
                f"{V2}/pod/job/memory.current": "800\n",
                f"{V2}/pod/memory.max": "1000\n",
                f"{V2}/pod/memory.current": "900\n",
                f"{V2}/pod/memory.stat": "anon 300\nfile 600\ninactive_file 200\nactive_file 50\n",
            },
            1000 - 900 + 200 + 50,
        ),
        (
            {
                "proc/self/cgroup": "5:cpu:/\n4:memory:/docker/seen-from-the-host\n0::/\n",
                f"{V1}/memory.limit_in_bytes": "1000\n",
                f"{V1}/memory.usage_in_bytes": "700\n",
                f"{V1}/memory.stat": "inactive_file 1\ntotal_inactive_file 100\ntotal_active_file 20\n",
            },
            1000 - 700 + 100 + 20,
        ),
        ({"proc/self/limits": LIMITS.format("unlimited", "unlimited")} | STATUS, 10240),
        ({"proc/self/limits": LIMITS.format(3000, "unlimited")} | STATUS, 3000 - 1024),
        ({"proc/self/limits": LIMITS.format("unlimited", 5000)} | STATUS, 5000 - 4096),
    ],
)
def test_free_memory_is_the_least_that_any_limit_leaves(tmp_path, files, free):
    for name, text in (MACHINE | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert free_memory(tmp_path) == free


def test_other_systems_are_not_guessed_at(tmp_path):
    assert free_memory(tmp_path) is None


ROWS = 2000
INDEX = np.arange(ROWS)
TABLE = pl.DataFrame({"label": INDEX % 2, "score": INDEX / ROWS, "n": INDEX, "query": INDEX // 10})


@pytest.fixture
def free(monkeypatch):
    monkeypatch.setattr(memory, "NEGLIGIBLE", 1)
    monkeypatch.setattr(memory, "WORKING_ROOM", 0)
    return lambda bytes_a_row: monkeypatch.setattr(memory, "free_memory", lambda: bytes_a_row * ROWS)


def refusal(*arguments, **options):
    (error,) = modelgate.check(*arguments, **options).data_errors
    assert "--engine spark" in error.hint
    return error.problem


@pytest.mark.parametrize(
    ("settings", "rule", "purpose"),
    [
        ({}, "auc >= 0.5", "ordering"),
        ({"columns": {"weight": "n"}}, "auc >= 0.5", "ordering"),
        ({"columns": {"id": "n"}}, "brier <= 0.5", "ids are unique"),
        ({"columns": {"cluster": "n"}}, "brier <= 0.5", "distinct"),
    ],
)
def test_what_grows_with_the_rows_is_refused(free, settings, rule, purpose):
    free(4)
    assert modelgate.check(TABLE, ["brier <= 0.5"]).passed
    assert purpose in refusal(TABLE, settings | {"checks": [rule]})


def test_joins_and_groups_are_refused(free):
    free(40)
    policy = {"columns": {"id": "n"}, "checks": ["brier <= 0.5"]}
    assert "joining" in refusal(TABLE.drop("label"), policy, labels=TABLE.select("n", "label"))
    assert "grouping" in refusal(TABLE, {"task": "ranking", "columns": {"item": "n"}, "checks": ["mrr > 0"]})


def test_curves_that_fit_one_at_a_time_are_weighed_together(free):
    free(20)
    rules = ["auc >= 0.5", "quantile(column=n, q=0.5) >= 0"]
    assert all(modelgate.check(TABLE, [rule]).passed for rule in rules)
    assert "ordering" in refusal(TABLE, rules)


def test_a_table_is_read_again_if_there_is_no_room_to_keep_it(free):
    reads = Counter()
    for bytes_a_row in (1000, 4):
        free(bytes_a_row)
        source = LocalBatches(lambda room=bytes_a_row: reads.update([room]) or [TABLE], ROWS)
        _, table = source.first_pass([Tallies({})], lambda frame: frame, keep="if small")
        assert table.answer([Tallies({})]) == [Counter(rows=ROWS)]
    assert reads == {1000: 1, 4: 2}


def test_an_allocation_that_fails_is_the_same_refusal(monkeypatch):
    monkeypatch.setattr("modelgate.engine.kernels.sorting.sort_all", lambda _: np.empty(1 << 59))
    assert "more memory" in refusal(TABLE, ["auc >= 0.5"])


CAPPED = """
import re, resource, sys
from pathlib import Path
import modelgate
from modelgate.cli import run

assert modelgate.check(sys.argv[2], ["rows > 0"]).passed
used = int(re.search(r"VmData:\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (1 << 30),) * 2)
run()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's limits")
def test_the_command_refuses_under_a_real_cap(tmp_path):
    index = pl.int_range(1_000_000)
    pl.select(label=index % 2 == 0, score=index % 1000 / 1000).write_parquet(tmp_path / "a.parquet")
    # Each check sorts the rows for itself: 200 of them take about 2 GB.
    checks = [f"{{check: auc > 0.1, where: score > {number}e-6}}" for number in range(1, 201)]
    (tmp_path / "policy.yaml").write_text(f"checks: [{', '.join(checks)}]")
    command = [sys.executable, "-c", CAPPED, "check", "a.parquet", "-p", "policy.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3
    assert "ordering the scores needs about" in done.stdout + done.stderr


def test_counts_stay_exact_past_two_to_the_32():
    batch = Batch(pl.DataFrame({"flag": pl.Series([1, 1, 0], dtype=pl.UInt8)}))
    selection = Selection(LocalBatches.of([batch.frame]))

    def doubled(reducer):
        state = one = reducer.partial(batch)
        for _ in range(33):
            state = reducer.merge([state, state])
        return reducer.finish(reducer.merge([state, one]))

    copies = 2**33 + 1
    assert doubled(Tallies({"on": pl.col("flag") == 1})) == Counter(rows=3 * copies, on=2 * copies)
    assert doubled(count_rows(selection)).tolist() == [3 * copies]
    assert doubled(Counts(selection, (Column("flag"),), (2,))).rows.tolist() == [copies, 2 * copies]


def test_a_join_of_more_rows_than_a_frame_can_number_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "MOST_FRAME_ROWS", ROWS - 1)
    policy = {"columns": {"id": "n"}, "checks": ["brier <= 0.5"]}
    assert "at most 1,999 rows" in refusal(TABLE.drop("label"), policy, labels=TABLE.select("n", "label"))


def test_parquet_files_with_more_rows_than_polars_can_count_are_refused(tmp_path):
    pl.select(label=pl.repeat(True, 1 << 24)).write_parquet(tmp_path / "0.parquet", row_group_size=1 << 24)
    for number in range(1, 257):
        shutil.copy(tmp_path / "0.parquet", tmp_path / f"{number}.parquet")
    assert "2^32 rows" in refusal(tmp_path, ["rows > 0"])
