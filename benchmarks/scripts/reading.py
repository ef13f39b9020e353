"""How the scripts that use Polars open a table."""

from functools import partial

import polars as pl


def scan_trec(path, columns):
    return pl.scan_csv(path, separator=" ", has_header=False, new_columns=columns).drop("^_.*$")


READERS = {
    "csv": pl.scan_csv,
    "gz": pl.scan_csv,
    "tsv": partial(pl.scan_csv, separator="\t"),
    "arrow": pl.scan_ipc,
    "jsonl": pl.scan_ndjson,
    "json": lambda path: pl.read_json(path).lazy(),
    "xlsx": lambda path: pl.read_excel(path).lazy(),
    "run": partial(scan_trec, columns=["query", "_round", "item", "_rank", "score", "_tag"]),
    "qrels": partial(scan_trec, columns=["query", "_round", "item", "label"]),
}


def read(path, columns):
    """`columns` is a list of names, or empty for all."""
    return READERS.get(path.rpartition(".")[2], pl.scan_parquet)(path).select(columns or pl.all())
