"""Exact AUC on Spark, beside Spark ML's evaluator on the same cluster: python -m benchmarks.spark [ROWS].

Both read the same Parquet files, after a warm-up. modelgate's time is the whole gate's: the contract, the
interval and the guards too.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from pyspark.find_spark_home import _find_spark_home
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.sql import SparkSession

import modelgate

MASTER = "local-cluster[2,1,2048]"
RULES = ["auc >= 0.75"]
FILES = 4
WARM_UP_ROWS = 20_000


def write_table(folder, rows):
    random = np.random.default_rng(0)
    label = (random.random(rows) < 0.3).astype(np.int64)
    score = 1 / (1 + np.exp(1 - 1.5 * label - random.normal(size=rows)))
    folder.mkdir()
    for number, part in enumerate(
        pl.DataFrame({"label": label, "score": score}).iter_slices(-(-rows // FILES))
    ):
        part.write_parquet(folder / f"part-{number}.parquet")
    return str(folder)


def with_modelgate(data):
    (check,) = modelgate.check(data, RULES).to_dict()["checks"]
    return check["value"]


def with_spark_ml(**options):
    return lambda data: BinaryClassificationEvaluator(rawPredictionCol="score", **options).evaluate(data)


def session():
    os.environ.update(SPARK_HOME=_find_spark_home(), PYSPARK_PYTHON=sys.executable)
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="127.0.0.1")
    settings = {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    return SparkSession.builder.master(MASTER).config(map=settings).getOrCreate()


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.spark", description=__doc__)
    parser.add_argument("rows", nargs="?", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    contenders = {
        "modelgate": with_modelgate,
        "Spark ML, exact (numBins=0)": with_spark_ml(numBins=0),
        "Spark ML, default (1,000 bins)": with_spark_ml(),
    }
    with tempfile.TemporaryDirectory() as work, session() as spark:
        small = write_table(Path(work, "small"), WARM_UP_ROWS)
        large = write_table(Path(work, "large"), options.rows)
        expected, seconds = with_modelgate(large), {}
        print(f"{options.rows:,} rows on {MASTER}; the local engine's AUC is {expected:.12f}")
        for name, auc in contenders.items():
            auc(spark.read.parquet(small))
            times = []
            for _ in range(options.repeats):
                start = time.perf_counter()
                value = auc(spark.read.parquet(large))
                times.append(time.perf_counter() - start)
            seconds[name], error = statistics.median(times), abs(value - expected)
            ratio, each = seconds[name] / seconds["modelgate"], " ".join(f"{t:.1f}" for t in times)
            print(f"{name:31}{seconds[name]:7.1f} s {ratio:5.1f}x  off by {error:.0e}  ({each})", flush=True)
            if error > 1e-9 and "default" not in name:
                sys.exit(f"{name} gives {value}, and the local engine {expected}")


if __name__ == "__main__":
    main()
