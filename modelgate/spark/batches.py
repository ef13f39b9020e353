"""A table on Spark. Its steps run in the same task as whatever reads them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

import polars as pl

from modelgate.engine.curve import Ordered
from modelgate.engine.distinct import Distinct, Tallies
from modelgate.engine.grouped import Grouped, Members
from modelgate.engine.local import LocalBatches, data_changed, full_join
from modelgate.engine.reducer import Batches, Keep, Need, Reducer, Step
from modelgate.engine.rows import Batch, gathered
from modelgate.engine.terms import Array
from modelgate.engine.values import DistinctCount
from modelgate.engine.view import Selection
from modelgate.errors import DataError, PolicyError
from modelgate.spark import messages
from modelgate.spark.curves import ByRow, curves
from modelgate.spark.frames import FRAME_ROWS, Frames, hashed, merged, partials, partitions_for, stacked
from modelgate.spark.messages import Cache, Incoming, Message, MessageType, explained

T = TypeVar("T")

# The most clusters, queries, series or values of a reference that the driver may hold.
MOST_ON_DRIVER = 5_000_000
# Each curve in an average over classes takes every row through one more shuffle.
MOST_SHUFFLES = 100

_ROWS = Tallies({})


class SparkBatches:
    def __init__(self, frames: Frames, most_rows: Callable[[], int], cache: Cache) -> None:
        """`most_rows` gives an upper bound on the rows, to size shuffles. Calling it may run a Spark job."""
        self._frames, self._most_rows, self._cache = frames, most_rows, cache
        self._rows: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as a placeholder. Reducers refer to their table, but never use it on an executor."""
        return object, ()

    @property
    def schema(self) -> pl.Schema:
        return self._frames.empty.schema

    def answer(self, needs: Sequence[Need | Reducer]) -> list[Any]:
        ordered = [need for need in needs if isinstance(need, Ordered)]
        # A curve may be weighted by what another curve gives each row.
        chained = [need for need in ordered if any(_by_row(need))]
        found: dict[Any, Any] = dict(
            curves(self._frames, [n for n in ordered if n not in chained], self._cache)
        )
        for each in chained:
            found |= curves(self._attached(each.selection, [each]), [each], self._cache)
        # Reducers share one pass. Those that read a value from a curve for each row get one per selection.
        passes: dict[Selection | None, list[Reducer]] = {}
        for need in needs:
            if isinstance(need, Grouped):
                found[need] = _Groups(self._frames, need, partitions_for(self._most_rows()), self._cache)
            elif isinstance(need, DistinctCount):
                found[need] = self._count_distinct(need)
            elif isinstance(need, Reducer):
                term = next(_by_row(need), None)
                passes.setdefault(term.curve.need.selection if term else None, []).append(need)
        for selection, reducers in passes.items():
            answers = (
                self._reduce(reducers)
                if selection is None
                else self._attached(selection, reducers).reduce(reducers)
            )
            found.update(zip(reducers, answers, strict=True))
        return [found[need] for need in needs]

    def _reduce(self, reducers: Sequence[Reducer]) -> list[Any]:
        counts, *answers = self._frames.reduce([_ROWS, *reducers])
        if self._rows not in (None, counts["rows"]):
            raise data_changed()
        self._rows = counts["rows"]
        return answers

    def _count_distinct(self, need: DistinctCount) -> Array:
        """Each value goes to one partition, so that the driver gets only counts."""
        pairs = self._frames.map(lambda frame: need.partial(Batch(frame)))
        shuffled, empty = pairs.shuffled_by(["value"], partitions_for(self._most_rows())), pairs.empty

        def count(incoming: Incoming) -> Iterator[Message]:
            yield Message(MessageType.SUMMARY, need.finish(need.merge([empty, *messages.contents(incoming)])))

        return sum(messages.collect(messages.transform(shuffled, count)), start=need.finish(empty))

    def _attached(self, selection: Selection, needs: Sequence[Need | Reducer]) -> Frames:
        """The selection's rows, with the values from curves that the needs read."""
        terms = list(dict.fromkeys(_by_row(needs)))
        followed = dict.fromkeys(term.curve for term in terms)
        if sum(len(curve.need.pairs) for curve in followed) > MOST_SHUFFLES:
            raise PolicyError(
                f"On Spark, auc and average_precision can average over {MOST_SHUFFLES} classes, or half "
                "as many with a baseline. Use class=each, or the local engine."
            )
        keep = selection.keep
        table = self._frames if keep is None else self._frames.map(lambda frame: frame.filter(frame[keep]))
        for curve in followed:
            table = curve.attach(table, [term for term in terms if term.curve is curve])
        return table

    def map(self, step: Step, *, keep: Keep = "no") -> SparkBatches:
        """Only `first_pass` keeps rows: a step costs less than a second copy of the table."""
        return SparkBatches(self._frames.map(step), self._most_rows, self._cache)

    def first_pass(self, reducers: Sequence[Reducer], then: Step, *, keep: Keep) -> tuple[list[Any], Batches]:
        reducers = [_ROWS, *map(_limited, reducers)]

        def visit(frames: Iterable[pl.DataFrame]) -> Iterator[Message]:
            summaries = []
            for frame in frames:
                summaries.append(partials(reducers, frame))
                yield Message(MessageType.ROWS, then(frame))
            yield from merged(reducers, summaries)

        kept = self._cache.keep(self._frames.transform(visit))
        summaries = messages.only(kept, MessageType.SUMMARY)
        with explained("Spark failed"):
            partitions = summaries.count()
        counts, *answers = replace(self._frames, partitions=partitions).finish(reducers, summaries)
        table = Frames(
            messages.only(kept, MessageType.ROWS), messages.contents, then(self._frames.empty), partitions
        )
        return answers, SparkBatches(table, lambda: counts["rows"], self._cache)

    def sized(self, rows: int) -> Batches:
        """The rows are persisted, so a pass that only counts them is cheap."""
        return self

    def numbered(self, column: str) -> Batches:
        """Rows have no order here. Errors show no row where its number is 0."""
        return self.map(lambda frame: frame.with_columns(pl.lit(0, pl.Int64).alias(column)))

    def join(self, other: Batches, on: Sequence[str], whole: str | None = None) -> Batches:
        assert isinstance(other, SparkBatches)
        rows = self._most_rows() + other._most_rows()
        partitions = partitions_for(rows)

        def address(frame: pl.DataFrame) -> Any:
            return hashed(frame.select(whole or on).cast(pl.String), partitions)

        left, right = self._frames, other._frames
        both = left.scatter(address).union(right.scatter(address, MessageType.OTHER_ROWS))
        empty = {MessageType.ROWS: left.empty, MessageType.OTHER_ROWS: right.empty}
        read = partial(_join_partition, empty, on)
        joined = Frames(messages.shuffle(both, partitions), read, next(read([])), partitions)
        return SparkBatches(joined, lambda: rows, self._cache)

    def regrouped(self, key: str) -> Batches:
        partitions, empty = partitions_for(self._most_rows()), self._frames.empty

        def read(incoming: Incoming) -> Iterator[pl.DataFrame]:
            yield stacked(list(messages.contents(incoming)) or [empty])

        frames = Frames(self._frames.shuffled_by([key], partitions), read, empty, partitions)
        return SparkBatches(frames, self._most_rows, self._cache)

    def repeated(self, columns: Sequence[str], examples: int) -> tuple[int, pl.DataFrame]:
        partitions = partitions_for(self._most_rows())
        table = self._frames if examples else self._frames.map(lambda frame: frame.select(columns))

        def find(incoming: Incoming) -> Iterator[Message]:
            if frames := [stacked(run) for run in gathered(messages.contents(incoming), FRAME_ROWS)]:
                yield Message(MessageType.SUMMARY, LocalBatches.of(frames).repeated(columns, examples))

        found = messages.collect(messages.transform(table.shuffled_by(columns, partitions), find))
        firsts = [first for count, first in found if count] or [pl.DataFrame()]
        return sum(count for count, _ in found), stacked(firsts).head(examples)

    def require_room(self, values: int, purpose: str) -> None:
        if values > MOST_ON_DRIVER:
            raise PolicyError(
                f"On Spark, {purpose} would bring {values:,} values to the driver, which holds at most "
                f"{MOST_ON_DRIVER:,}. Use a smaller table for it, another metric, or the local engine."
            )


def _limited(reducer: Reducer) -> Reducer:
    """Puts a limit on distinct clusters, queries and series, since the driver has to hold them all."""
    if not isinstance(reducer, Distinct) or reducer.limit:
        return reducer
    names = ", ".join(key.rpartition("\x1f")[2] for key in reducer.keys)
    problem = f"gives more than {MOST_ON_DRIVER:,} clusters, queries or series, which is too many for Spark"
    hint = "Use a coarser column, or gate a share of them, chosen with `where`."
    return replace(reducer, limit=(MOST_ON_DRIVER, DataError(problem, names, hint=hint)))


def _by_row(recipe: Any) -> Iterator[ByRow]:
    """The ByRow terms inside reducers and terms. One that is missed fails later, as a missing column."""
    if isinstance(recipe, ByRow):
        yield recipe
    elif isinstance(recipe, list | tuple):
        yield from (term for part in recipe for term in _by_row(part))
    elif is_dataclass(recipe):
        yield from _by_row([getattr(recipe, field.name) for field in fields(recipe)])


def _join_partition(
    empty: dict[MessageType, pl.DataFrame], on: Sequence[str], incoming: Incoming
) -> Iterator[pl.DataFrame]:
    arrived = groupby(messages.opened(incoming), lambda message: message.kind)
    sides = empty | {kind: stacked(message.content for message in own) for kind, own in arrived}
    yield full_join(sides[MessageType.ROWS], sides[MessageType.OTHER_ROWS], on)


class _Groups:
    """Each partition holds whole groups."""

    def __init__(self, table: Frames, need: Grouped, partitions: int, cache: Cache) -> None:
        members = table.map(lambda frame: need.partial(Batch(frame)))
        self._need, self._rows = need, cache.keep(members.shuffled_by(["group"], partitions))
        self._empty = members.empty

    def map(self, function: Callable[[Members], T]) -> list[T]:
        need, empty = self._need, self._empty

        def describe(incoming: Incoming) -> Iterator[Message]:
            rows = need.merge(list(messages.contents(incoming)) or [empty])
            return (Message(MessageType.SUMMARY, result) for result in need.finish(rows).map(function))

        return messages.collect(messages.transform(self._rows, describe))
