"""The tables that a caller named: which engine reads them, and where they are on disk."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from modelgate.errors import BadData, PolicyError
from modelgate.policy.model import Policy
from modelgate.readers.locate import locate
from modelgate.readers.options import ReadOptions
from modelgate.readers.source import Source
from modelgate.table.given import Given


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
    named = (policy.data, policy.labels, policy.baseline_data, policy.drift_from)
    given = (data, labels, baseline, drift_from)
    tables = [own if table is None else table for own, table in zip(named, given, strict=True)]
    on_spark = any(kind.__module__.startswith("pyspark.") for table in tables for kind in type(table).__mro__)
    if on_spark and engine == "local":
        raise PolicyError('A Spark DataFrame cannot be read with engine="local". Leave engine out.')
    if not on_spark and engine != "spark":
        return Given(tables[0], tables[1], tables[2], tables[3])
    from modelgate.spark.source import open_spark

    return Given(tables[0], tables[1], tables[2], tables[3], opener=open_spark)


def opened_once(given: Given) -> Given:
    """The same tables, for a caller that looks at their columns first. A pipe cannot be opened twice."""
    opened: dict[int, tuple[set[str], Source]] = {}

    def opener(table: object, expected: Sequence[str], options: ReadOptions) -> Source:
        known, source = opened.get(id(table), (set(), None))
        # Headers are matched to the expected names on opening, so a new name may need a new opening.
        if source is None or not (set(expected) <= known | set(source.columns) or _is_piped(table)):
            source = given.opener(table, expected, options)
            opened[id(table)] = set(expected), source
        return source

    return replace(given, opener=opener)


def _is_piped(table: object) -> bool:
    return any(name == "-" or (os.path.exists(name) and Path(name).is_fifo()) for name in _names(table))  # noqa: PTH110


def _names(table: object) -> list[str]:
    given = table if isinstance(table, list | tuple) else [table]
    return [os.fsdecode(name) for name in given if isinstance(name, str | os.PathLike)]


def local_paths(given: Given) -> list[Path]:
    """The folders and files that the tables' names stand for, before any is opened."""
    tables = (given.data, given.labels, given.baseline, given.drift_from)
    return [path for table in tables for name in _names(table) for path in _on_disk(name)]


def _on_disk(name: str) -> Iterator[Path]:
    # The run itself reports a table that cannot be found.
    with suppress(BadData, OSError, ValueError):
        text = name.removeprefix("file://")
        if text and Path(text).is_dir():
            yield Path(text)
        yield from locate(text)
