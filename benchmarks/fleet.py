"""Small gates in one command, beside a command for each: python -m benchmarks.fleet [GATES].

Exits 1 unless one command takes at most a quarter of the time, and its memory does not grow with the gates.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.workspace import SCRIPTS

POLICY = """\
data: {name}.parquet
checks:
  - auc >= 0.75
  - precision >= 0.4
  - {{check: recall >= 0.3, by: region}}
"""
SMALL_ROWS, LARGE_ROWS = 10_000, 500_000
MOST_TIME, MOST_MEMORY = 0.25, 1.25


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def write_gates(folder: Path, gates: int, rows: int) -> list[Path]:
    folder.mkdir()
    for number in range(gates):
        random = np.random.default_rng(number)
        label = (random.random(rows) < 0.3).astype(np.int64)
        score = 1 / (1 + np.exp(1 - 1.5 * label - random.normal(size=rows)))
        table = pl.DataFrame({"label": label, "score": score, "region": random.integers(8, size=rows)})
        table.write_parquet(folder / f"model-{number}.parquet")
        (folder / f"model-{number}.gate.yaml").write_text(POLICY.format(name=f"model-{number}"))
    return sorted(folder.glob("*.gate.yaml"))


def check(work: Path, policies: list[Path], *options: str) -> Cost:
    """One command, which must pass."""
    figures = work / "figures.txt"
    command = [
        sys.executable,
        "-m",
        "modelgate",
        "check",
        *(f"--policy={path}" for path in policies),
        *options,
    ]
    stopwatch = [sys.executable, "-I", "-S", SCRIPTS / "stopwatch.py", figures]
    done = subprocess.run([*stopwatch, *command], capture_output=True, text=True, check=True)
    code, seconds, megabytes = figures.read_text().split()
    if int(code):
        sys.exit(done.stdout + done.stderr)
    return Cost(float(seconds), float(megabytes))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gates", type=int, nargs="?", default=30)
    gates = parser.parse_args().gates
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        small = write_gates(work / "small", gates, SMALL_ROWS)
        check(work, small[:1])
        apart = sum(check(work, [policy]).seconds for policy in small)
        together = check(work, [work / "small"]).seconds
        print(f"{gates} gates of {SMALL_ROWS:,} rows: {apart:.1f} s apart, {together:.1f} s in one command")
        print(f"  {together / apart:.2f} of the time; the target is at most {MOST_TIME}")

        large, page = write_gates(work / "large", gates, LARGE_ROWS), f"--report={work / 'page.html'}"
        few, many = (check(work, policies, page).megabytes for policies in (large[:3], large))
        print(f"Gates of {LARGE_ROWS:,} rows, with HTML: {few:.0f} MB for 3, {many:.0f} MB for {gates}")
        print(f"  {many / few:.2f} of the memory; the target is at most {MOST_MEMORY}")
    return int(together / apart > MOST_TIME or many / few > MOST_MEMORY)


if __name__ == "__main__":
    sys.exit(main())
