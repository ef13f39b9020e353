"""Turns a DataFrame, a table name or paths into a Spark DataFrame."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import compress, product
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from modelgate.errors import BadData, PolicyError
from modelgate.readers.formats import PARQUET_SUFFIXES, format_suffix
from modelgate.readers.open import describe
from modelgate.readers.part import EMPTY, refusal
from modelgate.readers.whole import (
    DELTA,
    folders_above,
    is_empty_partition,
    refuse_loose_parts,
    refuse_lost_shards,
    refuse_unfinished,
    table_kind,
)
from modelgate.spark.messages import explained

_TABLE_NAME = re.compile(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`))*")
_SPECIAL = re.compile(r"[*?\[\]{},\\]")
_WILDCARD = re.compile(r"[*?[{]")
# A cluster may be set to skip what it cannot read, and by default it ignores Parquet's checksums.
_STRICT: dict[str, Any] = {
    "ignoreCorruptFiles": False,
    "ignoreMissingFiles": False,
    "parquet.page.verify-checksum.enabled": True,
}
_PASS_A_FRAME = "From Python, read it with Spark and pass the DataFrame."


def data_frame(given: object) -> tuple[DataFrame, str]:
    """The table, and what to call it in a report."""
    name = describe(given)
    if isinstance(given, DataFrame):
        if given.isStreaming:
            raise PolicyError("A streaming DataFrame has no end. Gate each micro-batch, in foreachBatch.")
        return given, name
    several: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    if not several or not all(isinstance(one, str | os.PathLike) and one != "-" for one in several):
        raise PolicyError(f"Spark reads a Spark DataFrame, a table name or paths, and not this: {name}.")
    paths = list(dict.fromkeys(map(os.fsdecode, several)))
    spark = _session()
    with explained("cannot be read", name):
        if len(paths) == 1 and _is_table(spark, paths[0]):
            return spark.table(paths[0]), name
        return _read_files(spark, paths, name), name


def _session() -> SparkSession:
    try:
        return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()
    except Exception as error:  # Py4J, gRPC and the launcher each have errors of their own.
        cause = type(error).__name__
        raise PolicyError(f"Spark did not start ({cause}). Check Java, and Spark's configuration.") from error


def _is_table(spark: SparkSession, name: str) -> bool:
    return bool(_TABLE_NAME.fullmatch(name)) and not Path(name).exists() and spark.catalog.tableExists(name)


def _read_files(spark: SparkSession, paths: list[str], name: str) -> DataFrame:
    if len(paths) == 1 and table_kind(paths[0].rstrip("/"), partial(_holding, spark)) == DELTA:
        return spark.read.load(paths[0], "delta", **_STRICT)
    files = _whole_files(spark, paths, name)
    suffixes = set(map(format_suffix, files))
    if suffixes != {".orc"} and (others := suffixes - {"", *PARQUET_SUFFIXES}):
        raise PolicyError(
            f"{name}: on Spark, paths must be Parquet, ORC or Delta, and not {min(others)}. Spark's readers "
            f"of text guess, and pass over broken rows. Convert it, or use the local engine. {_PASS_A_FRAME}"
        )
    kind = "orc" if suffixes == {".orc"} else "parquet"
    data = spark.read.load(paths, kind, recursiveFileLookup=not any("=" in f for f in files), **_STRICT)
    if skipped := sorted(set(files) - set(data.inputFiles())):
        hint = "Keep every file at the same depth, or name the folders one by one."
        raise refusal(name, f"holds files that Spark would skip, such as {describe(skipped[0])}", hint)
    return data


def _whole_files(spark: SparkSession, paths: list[str], name: str) -> list[str]:
    """The files that the paths stand for, unless they are only a part of a table."""
    found = _files(spark, paths)
    files = [] if found is None else found.inputFiles()
    listing = partial(_holding, spark)
    # Each search is a request to Spark, so one partition stands for its like.
    unlike = {re.sub("=[^/]*", "", file.rpartition("/")[0]): unquote(file) for file in files}
    refuse_loose_parts(name, unlike.values(), listing, [DELTA])
    if len(files) != len(paths):
        refuse_lost_shards(name, files)
    # A folder that is still being written may have no file yet.
    depth = max((file.count("=") for file in files), default=0)
    searched = [folder for path in paths for folder in _searched(path.rstrip("/"), depth)]
    refuse_unfinished(searched, partial(_holding, spark, literal=False))
    if found is None or not files:
        raise refusal(name, "does not exist, or holds no data", "On Spark, give a path or a table's name.")
    # Spark lists an empty file, but makes no row of it.
    filled = {urlsplit(file).path for (file,) in found.select("_metadata.file_path").collect()}
    for file in files:
        if urlsplit(file).path not in filled and not is_empty_partition(unquote(file), listing):
            raise refusal(describe(unquote(file)), EMPTY)
    return files


def _searched(path: str, depth: int) -> list[str]:
    """Patterns of the folders that a glob looks in, and of the path's own folder and partitions."""
    wildcard = _WILDCARD.search(path)
    root = path.rfind("/", 0, wildcard.start()) if wildcard else len(path)
    above = [folder for folder in folders_above(path) if len(folder) >= root]
    is_file = format_suffix(path) in (".orc", *PARQUET_SUFFIXES) and wildcard
    return above if is_file else [*above, *(path + "/*=*" * level for level in range(depth + 1))]


def _holding(
    spark: SparkSession, folders: Sequence[str], patterns: Sequence[str], *, literal: bool = True
) -> Iterator[tuple[str, str]]:
    """A `Listing`. Spark hides names such as _SUCCESS, but it does say whether a path exists."""

    def exists(pair: tuple[str, str]) -> bool:
        folder = _SPECIAL.sub(r"\\\g<0>", pair[0]) if literal else pair[0]
        # A user may not be allowed to look in the folders above the table.
        with suppress(BadData), explained("cannot be listed"):
            return _files(spark, [f"{folder}/{pair[1]}"]) is not None
        return False

    pairs = list(product(folders, patterns))
    with ThreadPoolExecutor(8) as pool:
        return compress(pairs, list(pool.map(exists, pairs)))


def _files(spark: SparkSession, paths: list[str]) -> DataFrame | None:
    """A row for each file, or None if a path matches nothing."""
    try:
        # Given one path that is a pattern or is absent, Spark would log a stack trace.
        files = spark.read.load(paths * 2, "binaryFile", recursiveFileLookup=True)
        # Spark Connect looks at the paths only when it is asked for something.
        files.inputFiles()
    except AnalysisException as error:
        if error.getCondition() == "PATH_NOT_FOUND":
            return None
        raise
    return files
