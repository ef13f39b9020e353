"""Everything that is asked of Spark: to run Python on partitions, and to move and keep what it yields.

Spark sees only parcels, which are rows of an address, a kind and pickled content. The content is a whole
frame or summary, so columns keep their Polars names and types, and the JVM never handles a single row.
"""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple
from zipimport import zipimporter

import pyarrow as pa
from pyspark import TaskContext, cloudpickle

from modelgate.errors import BadData, PolicyError
from modelgate.spark.failures import INSTALL_HINT, explained
from modelgate.version import __version__

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_SCHEMA = pa.schema({"address": pa.int32(), "kind": pa.int32(), "content": pa.binary()})


class Kind(IntEnum):
    """After a shuffle, a partition gets its parcels in this order."""

    ERROR = 0
    SUMMARY = 1
    ROWS = 2
    OTHER_ROWS = 3


class Parcel(NamedTuple):
    kind: Kind
    content: Any
    # The partition that a shuffle takes it to.
    address: int = 0


# What a partition holds: a user's rows, or parcels.
Incoming = Iterable[pa.RecordBatch]
Work = Callable[[Incoming], Iterable[Parcel]]


def transform(data: DataFrame, work: Work) -> DataFrame:
    """The parcels that `work` makes of each partition. Nothing runs until they are collected."""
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
        # Raised, it would be retried, and reach the driver as the text of a traceback.
        yield _packed(Parcel(Kind.ERROR, error))
    _forget_archives()


def _forget_archives() -> None:
    """Before each task, PySpark has every cached zip importer read its archive anew, for 0.2 s in all."""
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]


def _task() -> TaskContext:
    task = TaskContext.get()
    assert task is not None
    return task


def own_partition() -> int:
    return _task().partitionId()


def _packed(parcel: Parcel) -> pa.RecordBatch:
    columns = [[parcel.address], [int(parcel.kind)], [pickle.dumps(parcel.content, 5)]]
    return pa.record_batch(columns, schema=_SCHEMA)


def _unpacked(address: int, kind: int, content: Any) -> Parcel:
    if kind == Kind.ERROR:
        raise pickle.loads(content)
    return Parcel(Kind(kind), pickle.loads(content), address)


def opened(incoming: Incoming) -> Iterator[Parcel]:
    for batch in incoming:
        for address, kind, content in zip(*batch.columns, strict=True):
            yield _unpacked(address.as_py(), kind.as_py(), content.as_buffer())


def contents(incoming: Incoming) -> Iterator[Any]:
    return (parcel.content for parcel in opened(incoming))


def only(parcels: DataFrame, kind: Kind) -> DataFrame:
    return parcels.where(f"kind in ({Kind.ERROR}, {kind})")


def shuffle(parcels: DataFrame, partitions: int) -> DataFrame:
    """An address depends on the content alone, so a partition that is lost comes back the same."""
    return parcels.repartitionById(partitions, "address").sortWithinPartitions("kind")


def collect(parcels: DataFrame) -> list[Any]:
    with explained("Spark failed"):
        rows = parcels.collect()
    return [_unpacked(*row).content for row in rows]


class Cache:
    """What a run has persisted."""

    def __init__(self) -> None:
        self._kept: list[DataFrame] = []

    def keep(self, parcels: DataFrame) -> DataFrame:
        with explained("Spark failed"):
            self._kept.append(parcels.persist())
        return parcels

    def release(self) -> None:
        with explained("Spark failed"):
            while self._kept:
                self._kept.pop().unpersist()
