"""Time and peak memory on a large Inspect log: python -m benchmarks.evaluation_log [MEGABYTES].

The log is written as JSON on one line, and as an archive that unpacks to the same size. Nearly all of it is
transcripts that the policy does not read. It exits 1 if a run takes 2 GB of memory or more.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

STOPWATCH = Path(__file__).parent / "scripts" / "stopwatch.py"
MOST_MEGABYTES = 2000
WORDS = [
    "the",
    "tool",
    "call",
    "returned",
    "an",
    "error",
    "so",
    "the",
    "agent",
    "read",
    "the",
    "file",
    "again",
    "and",
    "fixed",
    "it",
    "✓",
]


def write_logs(folder, megabytes):
    draw = random.Random(0)
    events = [{"event": "model", "turn": n, "text": " ".join(draw.choices(WORDS, k=200))} for n in range(50)]
    transcript = json.dumps(events, ensure_ascii=False)
    ids = list(range(megabytes * 10**6 // len(transcript.encode())))
    header = json.dumps({"version": 2, "status": "success", "eval": {"dataset": {"sample_ids": ids}}})
    with (
        (folder / "log.json").open("w", encoding="utf-8") as document,
        zipfile.ZipFile(folder / "log.eval", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr("header.json", header)
        document.write(header[:-1] + ', "samples": [')
        for id in ids:
            scores = json.dumps({"match": {"value": draw.choice("CCCI")}})
            sample = f'{{"id": {id}, "epoch": 1, "scores": {scores}, "events": {transcript}}}'
            archive.writestr(f"samples/{id}_epoch_1.json", sample)
            document.write(", " * bool(id) + sample)
        document.write("]}")
    return len(ids)


def timed(folder, *arguments):
    record = folder / "run.txt"
    command = [sys.executable, STOPWATCH, record, sys.executable, "-m", "modelgate", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    code, seconds, megabytes = record.read_text().split()
    if code != "0":
        sys.exit(f"modelgate {arguments[0]} exited {code}")
    return float(seconds), float(megabytes)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.evaluation_log", description=__doc__)
    parser.add_argument("megabytes", nargs="?", type=int, default=1000)
    size, peaks = parser.parse_args().megabytes, []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"{write_logs(folder, size):,} samples in {size:,} MB")
        for log in ("log.json", "log.eval"):
            policy = folder / f"{log}.yaml"
            for arguments in (["init", folder / log, "-o", policy], ["check", "-p", policy]):
                seconds, megabytes = timed(folder, *arguments)
                print(f"{arguments[0]:<5}  {log}  {seconds:6.1f} s  {megabytes:6.0f} MB")
                peaks.append(megabytes)
    sys.exit(max(peaks) >= MOST_MEGABYTES)


if __name__ == "__main__":
    main()
