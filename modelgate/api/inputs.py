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
from modelgate.readers.open import paths_of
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
    """The caller's tables, or else the policy's. A Spark DataFrame among them implies that engine."""
    if engine not in (None, "local", "spark"):
        raise PolicyError(f'engine must be "local" or "spark", not {engine!r}.')
    given = Given(
        policy.data if data is None else data,
        policy.labels if labels is None else labels,
        policy.baseline_data if baseline is None else baseline,
        policy.drift_from if drift_from is None else drift_from,
    )
    kinds = (kind for table in _tables(given) for kind in type(table).__mro__)
    on_spark = any(kind.__module__.startswith("pyspark.") for kind in kinds)
    if on_spark and engine == "local":
        raise PolicyError('A Spark DataFrame cannot be read with engine="local". Leave engine out.')
    if not on_spark and engine != "spark":
        return given
    from modelgate.spark.source import open_spark

    return replace(given, opener=open_spark)


def _tables(given: Given) -> list[object]:
    return [given.data, given.labels, given.baseline, given.drift_from]


def _paths(given: Given) -> list[str]:
    return [path for table in _tables(given) for path in paths_of(table) or ()]


def opened_once(given: Given) -> Given:
    """The same tables, kept open. Some commands look at a table first, and a pipe opens only once."""
    opened: dict[int, tuple[set[str], Source]] = {}

    def opener(table: object, expected: Sequence[str], options: ReadOptions) -> Source:
        known, source = opened.get(id(table), (set(), None))
        # Headers are matched to the expected names on opening, so a new name may need a new opening.
        if source is None or not (set(expected) <= known | set(source.columns) or _is_piped(table)):
            source = given.opener(table, expected, options)
            opened[id(table)] = set(expected), source
        return source

    return replace(given, opener=opener)


def pipes(given: Given) -> set[str]:
    """The tables that can be read only once."""
    return {name for name in _paths(given) if _is_piped(name)}


def _is_piped(table: object) -> bool:
    # Unlike Path, os.path does not raise on a name that is too long or cannot be read.
    names = paths_of(table) or ()
    return any(name == "-" or (os.path.exists(name) and Path(name).is_fifo()) for name in names)  # noqa: PTH110


def local_paths(given: Given) -> list[Path]:
    """The folders and files that the tables' names stand for, before any is opened."""
    return [path for name in _paths(given) for path in _on_disk(name)]


def _on_disk(name: str) -> Iterator[Path]:
    # The run itself reports a table that cannot be found.
    with suppress(BadData, OSError, ValueError):
        if name and Path(name).is_dir():
            yield Path(name)
        yield from locate(name)
