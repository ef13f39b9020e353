"""A year by day in 50 slices, beside the same check without `watch`: python -m benchmarks.watch [ROWS].

Each time is that of the whole command on a Parquet file. Both checks read the last 365 days.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

RULES = ("accuracy >= 0.7", "mean(column=latency) <= 40", "auc >= 0.8")
SLICES = 50
MOST_RATIO = 1.5


def write_table(path, rows, uneven):
    random = np.random.default_rng(0)
    label, sizes = random.random(rows) < 0.3, np.arange(1, SLICES + 1) ** -float(uneven)
    seconds = np.sort(random.integers(365 * 86400, size=rows)).astype("timedelta64[s]")
    columns = {
        "time": np.datetime64("2026-01-01", "ms") + seconds,
        "region": pl.Series([f"region {n}" for n in range(SLICES)]).gather(
            random.choice(SLICES, rows, p=sizes / sizes.sum())
        ),
        "label": label * 1,
        "score": 1 / (1 + np.exp(1 - 1.5 * label - random.normal(size=rows))),
        "latency": random.lognormal(3, 1, rows),
    }
    pl.DataFrame(columns).write_parquet(path)


def seconds_of(data, check):
    """By the clock, and of CPU."""
    policy = data.with_name("gate.yaml")
    policy.write_text(
        json.dumps({"columns": {"time": "time"}, "checks": [{"by": "region", "last": "365d", **check}]})
    )
    command = [sys.executable, "-m", "modelgate", "check", data, "-p", policy, "--now", "2027-01-01"]
    start, cpu = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, sum(os.times()[2:4]) - cpu


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.watch", description=__doc__)
    parser.add_argument("rows", nargs="?", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--uneven", action="store_true", help="make the nth slice 1/n of the largest")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        data = Path(work, "year.parquet")
        write_table(data, options.rows, options.uneven)
        print(f"{options.rows:,} rows; the target is a ratio of at most {MOST_RATIO}")
        for rule in RULES:
            checks = {"check": rule}, {"check": rule, "watch": "day"}
            runs = [[seconds_of(data, check) for check in checks] for _ in range(options.repeats)]
            plain, watched = np.median(runs, axis=0)
            clock, cpu = watched / plain
            print(
                f"{rule:28} {plain[0]:.2f} s, watched {watched[0]:.2f} s: {clock:.2f} times, {cpu:.2f} in CPU"
            )


if __name__ == "__main__":
    main()
