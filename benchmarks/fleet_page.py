"""The page for a fleet of 100 gates with 365 runs each: python -m benchmarks.fleet_page [FOLDER].

It must take under 5 s and 2 MB. Every gate has four checks, and every fifth has one more, on 50 slices. Each
gate runs once, and that report is copied for a year of nights with other values. A FOLDER keeps the history.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

import modelgate
from modelgate.run_history.folder import fingerprint, stamp

GATES, NIGHTS, SLICES = 100, 365, 50
MOST_SECONDS, MOST_BYTES = 5, 2_000_000
NOW = datetime(2026, 10, 1, 9, tzinfo=UTC)
RULES = ["auc >= 0.8", "recall >= 0.7", "precision >= 0.6", "rows >= 1000"]


def first_report(number, random):
    label = random.random(10_000) < 0.4
    score = 1 / (1 + np.exp(1 - 2.2 * label - random.normal(size=len(label))))
    table = {"label": label, "score": score, "store": random.integers(SLICES, size=len(label))}
    waiver = {"until": f"2026-10-{1 + number // 5:02}", "reason": "A new store", "slice": 7}
    sliced = [{"check": "accuracy >= 0.7", "by": "store", "waiver": waiver}] * (number % 5 == 0)
    policy = {"name": f"model-{number:02}", "threshold": 0.5, "owner": "risk", "checks": RULES + sliced}
    with tempfile.TemporaryDirectory() as folder:
        return modelgate.check(table, policy, history=folder).to_dict()


def write_gate(folder, number):
    """A few gates decay until they fail, and each changes its policy once."""
    random = np.random.default_rng(number)
    report = first_report(number, random)
    entries = [entry for entry in report["checks"] if entry["metric"] != "rows"]
    levels = np.array([entry["value"] for entry in entries])
    for night in range(NIGHTS):
        decay = max(night - 300, 0) * 0.003 * (number % 25 == 3)
        for entry, value in zip(entries, levels + random.normal(-decay, 0.01, len(levels)), strict=True):
            entry |= {"value": value, "status": "pass" if value >= entry["bar"] else "fail"}
        verdict = "pass" if all(entry["status"] == "pass" for entry in entries) else "fail"
        moment = NOW - timedelta(days=NIGHTS - 1 - night, hours=3)
        report |= {"time": moment.isoformat(), "verdict": verdict}
        report["digests"]["policy"] = str(int(night > 100 + number)) * 64
        name = f"{stamp(moment)}-1-{verdict}-{fingerprint(report['gate'])}-{night:012x}.json"
        (folder / name).write_text(json.dumps(report, separators=(",", ":")))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        folder, page = parser.parse_args().folder or Path(scratch, "runs"), Path(scratch, "fleet.html")
        if not folder.exists():
            folder.mkdir(parents=True)
            for number in range(GATES):
                write_gate(folder, number)
        command = [sys.executable, "-m", "modelgate", "history", folder, "--now", str(NOW), "--report", page]
        walls, before = [], os.times()
        for _ in range(3):
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            walls.append(time.perf_counter() - start)
        after, seconds, size = os.times(), statistics.median(walls), page.stat().st_size
        cpu = (
            after.children_user + after.children_system - before.children_user - before.children_system
        ) / 3
        stored = [file.stat().st_size for file in folder.iterdir()]
    print(f"History: {len(stored):,} files, {sum(stored) / 1e6:.0f} MB")
    print(f"Page: {seconds:.2f} s, {cpu:.2f} s of CPU, {size / 1e6:.2f} MB")
    return int(seconds >= MOST_SECONDS or size >= MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
