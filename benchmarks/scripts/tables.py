"""Writes one seeded table of made-up predictions: python tables.py KIND ROWS PATH."""

import gzip
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import orders
import polars as pl
import sentences

GROUP_ROWS = 20  # items a query, and steps a series
PARTS = 1000
random = np.random.default_rng(0)


def sigmoid(logit):
    return 1 / (1 + np.exp(-logit))


def names(prefix, codes):
    return pl.Series([f"{prefix}{code}" for code in range(codes.max() + 1)]).gather(codes)


def scores(rows, prevalence=0.3, sharpness=1.0):
    label = (random.permutation(rows) < rows * prevalence).astype(np.int64)
    logit = sharpness * (random.normal(size=rows) + 1.5 * label - 1)
    return pl.DataFrame({"label": label, "score": sigmoid(logit.clip(-30, 30))})


def regions(rows):
    return scores(rows).with_columns(region=names("region ", random.integers(20, size=rows)))


def customers(rows):
    return scores(rows).with_columns(customer=names("customer ", random.permutation(rows) % (rows * 3 // 10)))


def everything(rows):
    table = regions(rows)
    return table.with_columns(
        id=np.arange(rows),
        champion=sigmoid(random.normal(size=rows) + 1.3 * table["label"].to_numpy() - 1),
        weight=random.uniform(0.5, 2, rows),
        store=random.permutation(rows) // 100,
        user=random.integers(rows // 10, size=rows),
        time=np.datetime64("2025-01-01", "ms")
        + random.integers(365 * 86_400_000, size=rows).astype("m8[ms]"),
    )


def candidates(rows):
    label = scores(rows)["label"]
    logits = (random.normal(size=rows) + (1.4 + n / 100) * label.to_numpy() - 1 for n in range(10))
    return pl.DataFrame({"label": label} | {f"model_{n}": sigmoid(own) for n, own in enumerate(logits)})


def truth(rows):
    """The labels of `everything`, in another order."""
    return scores(rows).select("label", id=np.arange(rows)).sample(fraction=1, shuffle=True, seed=0)


def unused(rows):
    filler = pl.Series(random.integers(4, size=rows, dtype=np.int32))
    return scores(rows).with_columns(filler.alias(f"unused{n}") for n in range(200))


def regression(rows):
    target = random.gamma(2, 50, rows) + 1
    return pl.DataFrame({"target": target, "prediction": target * random.lognormal(0, 0.2, rows)})


def regional_regression(rows):
    return regression(rows).with_columns(region=names("region ", random.integers(20, size=rows)))


def forecasts(rows):
    series, step = np.divmod(np.arange(rows), GROUP_ROWS)
    return regression(rows).with_columns(
        series=names("series ", series),
        time=np.datetime64("2025-01-01") + step.astype("m8[D]"),
        lower=pl.col("prediction") * 0.7,
        upper=pl.col("prediction") * 1.4,
    )


def ranking(rows):
    query, item = np.divmod(np.arange(rows), GROUP_ROWS)
    # Tools differ on queries with no relevant item and on tied scores, so there are none.
    label = np.maximum(random.choice(3, rows, p=[0.8, 0.15, 0.05]), item == 0)
    score = np.round((label + random.normal(size=rows)) * 1000) + item / 32
    return pl.DataFrame(
        {"query": names("q", query), "item": names("d", item), "label": label, "score": score}
    )


def multiclass(rows, classes=10):
    label = random.permutation(rows) % classes
    odds = random.lognormal(size=(classes, rows))
    odds[label, np.arange(rows)] *= classes / 2
    shares = odds / odds.sum(axis=0)
    return pl.DataFrame({"label": label} | {f"p_{n}": column for n, column in enumerate(shares)})


def multilabel(rows):
    return pl.DataFrame(
        [column for n in range(5) for column in scores(rows).select(**{f"y_{n}": "label", f"p_{n}": "score"})]
    )


def features(rows, numbers, categories, shift=0.0):
    columns = {f"x{n}": random.normal(shift, size=rows) for n in range(numbers)}
    shares = np.exp(shift * np.arange(8))
    return pl.DataFrame(columns).with_columns(
        names("kind ", random.choice(8, rows, p=shares / shares.sum())).alias(f"c{n}")
        for n in range(categories)
    )


def weak_spot(rows):
    """The model is mostly wrong where x0 is high."""
    table = scores(rows).hstack(features(rows, 7, 3))
    return table.with_columns(score=pl.when(pl.col("x0") > 1.2).then(1 - pl.col("score")).otherwise("score"))


KINDS = {
    "candidates": candidates,
    "orders": orders.table,
    "broken_orders": partial(orders.table, broken=True),
    "scores": scores,
    "tied": lambda rows: scores(rows).with_columns(pl.col("score").round(2).clip(0.01, 0.99)),
    "saturated": partial(scores, sharpness=25.0),
    "sorted": lambda rows: scores(rows).sort("score"),
    "rare": partial(scores, prevalence=0.001),
    "float32": lambda rows: scores(rows).cast({"score": pl.Float32}),
    "text": lambda rows: scores(rows).with_columns(pl.col("label").replace_strict({0: "ham", 1: "spam"})),
    "bad": lambda rows: scores(rows).select(pl.all() + 2),
    "unused": unused,
    "regions": regions,
    "customers": customers,
    "everything": everything,
    "unlabelled": lambda rows: scores(rows).select("score", id=np.arange(rows)),
    "truth": truth,
    "regression": regression,
    "regional_regression": regional_regression,
    "forecasts": forecasts,
    "ranking": ranking,
    "sentences": sentences.table,
    "multiclass": multiclass,
    "classes100": partial(multiclass, classes=100),
    "classes1000": partial(multiclass, classes=1000),
    "multilabel": multilabel,
    "numbers": partial(features, numbers=10, categories=0),
    "before": partial(features, numbers=15, categories=5),
    "after": partial(features, numbers=15, categories=5, shift=0.05),
    "before500": partial(features, numbers=380, categories=120),
    "after500": partial(features, numbers=380, categories=120, shift=0.05),
    "weak": weak_spot,
}


def write_gzip(table, path):
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write(table.write_csv().encode())


def write_parts(table, path):
    path.mkdir()
    for n, part in enumerate(table.iter_slices(-(-table.height // PARTS))):
        part.write_parquet(path / f"part-{n:04}.parquet")


def write_copies(table, path):
    """Ten names for one file: ten times the rows at no cost in disk."""
    path.mkdir()
    table.write_parquet(path / "part-0.parquet")
    for n in range(1, 10):
        (path / f"part-{n}.parquet").hardlink_to(path / "part-0.parquet")


def write_trec(table, path, **columns):
    table.select("query", **columns).write_csv(path, separator=" ", include_header=False)


WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "csv": pl.DataFrame.write_csv,
    "tsv": partial(pl.DataFrame.write_csv, separator="\t"),
    "csv.gz": write_gzip,
    "arrow": pl.DataFrame.write_ipc,
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "xlsx": pl.DataFrame.write_excel,
    "parts": write_parts,
    "copies": write_copies,
    "run": partial(write_trec, round=pl.lit("Q0"), item="item", rank=0, score="score", tag=pl.lit("model")),
    "qrels": partial(write_trec, round=0, item="item", label="label"),
}


def write(kind, rows, path):
    form = path.name.partition(".")[2]
    # An interrupted run must not leave half a table under the final name.
    unfinished = path.parent / "unfinished"
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    WRITERS[form](KINDS[kind](rows // 10 if form == "copies" else rows), unfinished / path.name)
    (unfinished / path.name).rename(path)
    unfinished.rmdir()


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
