"""Every request to Spark: running Python on partitions, and moving and keeping what that yields.

Spark sees only messages, which are rows of an address, a type and pickled content. The content is a whole
frame or summary, so columns keep their Polars names and types, and the JVM never handles a single row.
"""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple
from zipimport import zipimporter

import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.errors import PySparkException

from modelgate.errors import BadData, DataError, PolicyError
from modelgate.readers.secrets import without_secrets
from modelgate.version import __version__

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

try:
    from py4j.protocol import Py4JError
except ModuleNotFoundError:  # pyspark-client speaks only Spark Connect, and comes without Py4J.
    Py4JError = PySparkException

INSTALL_HINT = 'Install the same modelgate and Polars on every executor, from a clone: pip install ".[spark]"'
_SCHEMA = pa.schema({"address": pa.int32(), "kind": pa.int32(), "content": pa.binary()})


class MessageType(IntEnum):
    """After a shuffle, a partition gets its messages in this order."""

    ERROR = 0
    SUMMARY = 1
    ROWS = 2
    OTHER_ROWS = 3


class Message(NamedTuple):
    kind: MessageType
    content: Any
    # The partition that a shuffle takes it to.
    address: int = 0


# What a partition holds: a user's rows, or messages.
Incoming = Iterable[pa.RecordBatch]
Work = Callable[[Incoming], Iterable[Message]]


def transform(data: DataFrame, work: Work) -> DataFrame:
    """The messages that `work` makes of each partition. Nothing runs until they are collected."""
    job, versions = cloudpickle.dumps(work), _versions()  # type: ignore[no-untyped-call]
    return data.mapInArrow(
        lambda incoming: _run(job, versions, incoming), "address int, kind int, content binary"
    )


@cache
def _versions() -> str:
    return f"modelgate {__version__} with Polars {version('polars')}"


def _run(job: bytes, versions: str, incoming: Incoming) -> Iterator[pa.RecordBatch]:
    # Spark runs a Python process for each core, so each must not start a thread for every core.
    os.environ.setdefault("POLARS_MAX_THREADS", str(_task().cpus()))
    import numpy as np

    try:
        if versions != _versions():
            raise PolicyError(f"The driver has {versions}, and an executor {_versions()}. {INSTALL_HINT}")
        with np.errstate(all="ignore"):
            yield from map(_packed, pickle.loads(job)(incoming))
    except (BadData, PolicyError) as error:
        # If this were raised, Spark would retry the task, and the driver would get only a traceback.
        yield _packed(Message(MessageType.ERROR, error))
    _forget_archives()


def _forget_archives() -> None:
    """Saves 0.2 s a task: before each one, PySpark makes every cached zip importer reread its archive."""
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]


def _task() -> TaskContext:
    task = TaskContext.get()
    assert task is not None
    return task


def own_partition() -> int:
    return _task().partitionId()


def _packed(message: Message) -> pa.RecordBatch:
    columns = [[message.address], [int(message.kind)], [pickle.dumps(message.content, 5)]]
    return pa.record_batch(columns, schema=_SCHEMA)


def _unpacked(address: int, kind: int, content: Any) -> Message:
    if kind == MessageType.ERROR:
        raise pickle.loads(content)
    return Message(MessageType(kind), pickle.loads(content), address)


def opened(incoming: Incoming) -> Iterator[Message]:
    for batch in incoming:
        for address, kind, content in zip(*batch.columns, strict=True):
            yield _unpacked(address.as_py(), kind.as_py(), content.as_buffer())


def contents(incoming: Incoming) -> Iterator[Any]:
    return (message.content for message in opened(incoming))


def only(messages: DataFrame, kind: MessageType) -> DataFrame:
    return messages.where(f"kind in ({MessageType.ERROR}, {kind})")


def shuffle(messages: DataFrame, partitions: int) -> DataFrame:
    """An address depends on the content alone, so a partition that is lost comes back the same."""
    return messages.repartitionById(partitions, "address").sortWithinPartitions("kind")


def collect(messages: DataFrame) -> list[Any]:
    with explained("Spark failed"):
        rows = messages.collect()
    return [_unpacked(*row).content for row in rows]


class Cache:
    """The DataFrames that a run has persisted, so that it can release them at its end."""

    def __init__(self) -> None:
        self._kept: list[DataFrame] = []

    def keep(self, messages: DataFrame) -> DataFrame:
        with explained("Spark failed"):
            self._kept.append(messages.persist())
        return messages

    def release(self) -> None:
        with explained("Spark failed"):
            while self._kept:
                self._kept.pop().unpersist()


@contextmanager
def explained(problem: str, source: str | None = None) -> Iterator[None]:
    """Turns Spark's pages of stack traces into an error that gives their cause."""
    try:
        yield
    except (PySparkException, Py4JError) as error:
        if "No module named 'modelgate" in str(error):
            raise PolicyError(f"Spark's executors cannot import modelgate. {INSTALL_HINT}") from None
        if "PERSIST TABLE is not supported" in str(error):
            raise PolicyError(
                "This Spark forbids persist, which modelgate needs so that every pass sees the same rows. "
                "On Databricks, use classic compute instead of serverless, or pass frame.toArrow()."
            ) from None
        cause = without_secrets(_cause(str(error)))[:400]
        raise BadData(DataError(f"{problem}: {cause}", source=source)) from error


def _cause(message: str) -> str:
    """Python's tracebacks end with their cause; Java's begin with it, after a line from Py4J."""
    lines = message.rpartition("Traceback (most recent call last):")[2].strip("\n").splitlines()
    unindented = (line for line in lines if line[:1].strip() and not line.startswith("An error occurred"))
    return next(unindented, "no reason was given").removeprefix(": ")
