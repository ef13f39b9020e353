"""A table as its executors see it: each partition gives Polars frames."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from modelgate.engine.reducer import Reducer, Step, merge_all
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array
from modelgate.spark import messages
from modelgate.spark.messages import Incoming, Message, MessageType

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

FRAME_ROWS = 1 << 19
# A shuffle aims at partitions of the first size. Once there are plenty, they grow up to the second.
PARTITION_ROWS, MOST_PARTITION_ROWS, PLENTY = 1 << 20, 1 << 22, 256
# The most summaries that one task, or the driver, merges.
FAN_IN = 32

Reader = Callable[[Incoming], Iterable[pl.DataFrame]]


@dataclass(frozen=True)
class Frames:
    data: DataFrame
    read: Reader
    # The columns, with no rows.
    empty: pl.DataFrame
    # How many partitions there are; 1 until they have been counted.
    partitions: int = 1

    def map(self, step: Step) -> Frames:
        read = self.read
        return replace(self, read=lambda incoming: map(step, read(incoming)), empty=step(self.empty))

    def transform(self, work: Callable[[Iterable[pl.DataFrame]], Iterable[Message]]) -> DataFrame:
        read = self.read
        return messages.transform(self.data, lambda incoming: work(read(incoming)))

    def scatter(
        self, address: Callable[[pl.DataFrame], Array], kind: MessageType = MessageType.ROWS
    ) -> DataFrame:
        """The rows, in messages for a shuffle."""
        return self.transform(lambda frames: (p for f in frames for p in addressed(f, address(f), kind)))

    def shuffled_by(self, keys: Sequence[str], partitions: int) -> DataFrame:
        """Messages in which all rows with the same keys are in one partition."""
        return messages.shuffle(
            self.scatter(lambda frame: hashed(frame.select(keys), partitions)), partitions
        )

    def reduce(self, reducers: Sequence[Reducer]) -> list[Any]:
        summaries = self.transform(lambda frames: merged(reducers, (partials(reducers, f) for f in frames)))
        return self.finish(reducers, summaries)

    def finish(self, reducers: Sequence[Reducer], summaries: DataFrame) -> list[Any]:
        """Executors merge the partitions' summaries as a tree, until few are left for the driver."""
        count = self.partitions
        while count > FAN_IN:
            count = -(-count // FAN_IN)
            summaries = messages.transform(
                messages.shuffle(summaries, count), lambda own: merged(reducers, messages.contents(own))
            )
        found = messages.collect(summaries) or [partials(reducers, self.empty)]
        return [r.finish(state) for r, state in zip(reducers, merge_all(reducers, found), strict=True)]


def partials(reducers: Sequence[Reducer], frame: pl.DataFrame) -> list[Any]:
    batch = Batch(frame)
    return [reducer.partial(batch) for reducer in reducers]


def merged(reducers: Sequence[Reducer], found: Iterable[Sequence[Any]]) -> Iterator[Message]:
    """A partition's one summary, addressed to the next level of the tree. An empty partition has none."""
    stream = iter(found)
    if (first := next(stream, None)) is not None:
        states = merge_all(reducers, chain([first], stream))
        yield Message(MessageType.SUMMARY, states, messages.own_partition() // FAN_IN)


def partitions_for(rows: float) -> int:
    return int(max(1, min(-(-rows // PARTITION_ROWS), PLENTY), -(-rows // MOST_PARTITION_ROWS)))


def addressed(
    frame: pl.DataFrame, addresses: Array, kind: MessageType = MessageType.ROWS
) -> Iterator[Message]:
    """A message for each address. Rows whose address is negative go nowhere."""
    column = "\x1faddress"
    parts = frame.with_columns(pl.Series(column, addresses)).partition_by(column, as_dict=True)
    return (Message(kind, part.drop(column), to) for (to,), part in parts.items() if to >= 0)


def hashed(keys: pl.DataFrame, partitions: int) -> Array:
    return (keys.hash_rows() % partitions).to_numpy().astype(np.int32)


def stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="vertical_relaxed", rechunk=True)
