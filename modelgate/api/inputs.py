"""The tables that a caller named: which engine reads them, and where they are on disk."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from modelgate.data.tables import Given
from modelgate.errors import BadData, PolicyError
from modelgate.policy.model import Policy
from modelgate.sources.locate import locate


def given_tables(
    policy: Policy,
    data: object,
    labels: object = None,
    baseline: object = None,
    drift_from: object = None,
    engine: str | None = None,
) -> Given:
    """Without `engine`, Spark runs if any table is a Spark DataFrame."""
    if engine not in (None, "local", "spark"):
        raise PolicyError(f'engine must be "local" or "spark", not {engine!r}.')
    tables = (policy.data if data is None else data, labels, baseline, drift_from)
    on_spark = any(kind.__module__.startswith("pyspark.") for table in tables for kind in type(table).__mro__)
    if on_spark and engine == "local":
        raise PolicyError('A Spark DataFrame cannot be read with engine="local". Leave engine out.')
    if not on_spark and engine != "spark":
        return Given(*tables)
    from modelgate.spark.source import open_spark

    return Given(*tables, opener=open_spark)


def local_paths(given: Given) -> list[Path]:
    """The folders and files that the tables' names stand for, before any is opened."""
    tables = (given.data, given.labels, given.baseline, given.drift_from)
    names = [name for table in tables for name in (table if isinstance(table, list | tuple) else [table])]
    return [path for name in names if isinstance(name, str | os.PathLike) for path in _on_disk(name)]


def _on_disk(name: str | os.PathLike[str]) -> Iterator[Path]:
    # What cannot be found is the run's to report, as invalid data.
    with suppress(BadData, OSError, ValueError):
        text = os.fsdecode(name).removeprefix("file://")
        if text and Path(text).is_dir():
            yield Path(text)
        yield from locate(text)
