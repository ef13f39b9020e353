"""Turns a DataFrame, a table name or paths into a Spark DataFrame."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from modelgate.errors import PolicyError
from modelgate.readers.formats import PARQUET_SUFFIXES, format_suffix
from modelgate.readers.open import describe
from modelgate.readers.part import refusal
from modelgate.readers.whole import DELTA_LOG, table_parts
from modelgate.spark.messages import explained

_TABLE_NAME = re.compile(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`))*")
_INSIDE_A_TABLE = re.compile(r"(.+)/[^/]*(?:[=*?{\[][^/]*|\.parquet)")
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
    # A cluster may be set to skip what it cannot read, which would gate a part of the table.
    strict: dict[str, Any] = {"ignoreCorruptFiles": False, "ignoreMissingFiles": False}
    # A Delta table's Parquet files alone would bring back deleted rows.
    for table in dict.fromkeys(map(_table_folder, paths)):
        if _listing(spark, [f"{table}/{DELTA_LOG}/*.json"]):
            if [path.rstrip("/") for path in paths] != [table]:
                raise table_parts(name, describe(table), "a Delta")
            return spark.read.load(table, "delta", **strict)
    files = _listing(spark, paths)
    if not files:
        raise refusal(name, "does not exist, or holds no data", "On Spark, give a path or a table's name.")
    suffixes = set(map(format_suffix, files))
    if suffixes != {".orc"} and (others := suffixes - {"", *PARQUET_SUFFIXES}):
        raise PolicyError(
            f"{name}: on Spark, paths must be Parquet, ORC or Delta, and not {min(others)}. Spark's readers "
            f"of text guess, and pass over broken rows. Convert it, or use the local engine. {_PASS_A_FRAME}"
        )
    kind = "orc" if suffixes == {".orc"} else "parquet"
    data = spark.read.load(paths, kind, recursiveFileLookup=not any("=" in f for f in files), **strict)
    if skipped := sorted(set(files) - set(data.inputFiles())):
        hint = "Keep every file at the same depth, or name the folders one by one."
        raise refusal(name, f"holds files that Spark would skip, such as {describe(skipped[0])}", hint)
    return data


def _table_folder(path: str) -> str:
    """The path without the partitions, patterns and file name at its end."""
    inside = _INSIDE_A_TABLE.fullmatch(path.rstrip("/"))
    return _table_folder(inside[1]) if inside else path.rstrip("/")


def _listing(spark: SparkSession, paths: list[str]) -> list[str]:
    try:
        # Given one path that is a pattern or is absent, Spark would log a stack trace.
        return spark.read.load(paths * 2, "binaryFile", recursiveFileLookup=True).inputFiles()
    except AnalysisException as error:
        if error.getCondition() == "PATH_NOT_FOUND":
            return []
        raise
