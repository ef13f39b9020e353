"""An exact curve across partitions: each sorts one range of the scores, with the local engine's code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import polars as pl

from modelgate.engine.curve import Ordered, Steps, StepTerms, curve_keys
from modelgate.engine.kernels.sorted_rows import RowSorter
from modelgate.engine.local import data_changed
from modelgate.engine.rows import Batch, Rows, gathered
from modelgate.engine.terms import Array, Column, Term
from modelgate.engine.view import Selection
from modelgate.spark import messages
from modelgate.spark.frames import FRAME_ROWS, Frames, addressed, partitions_for, stacked
from modelgate.spark.messages import Cache, Incoming, Message, MessageType
from modelgate.spark.ranges import RangeOf, Ranges, ScoreSample, range_counts

T = TypeVar("T")


def curves(table: Frames, needs: Sequence[Ordered], cache: Cache) -> dict[Ordered, SparkCurve]:
    """All the curves share two passes: one finds the cuts, and one counts what lies between them."""
    ranges = {need: Ranges.single(need) for need in needs}
    if samples := [ScoreSample(need, n) for need in needs if (n := partitions_for(need.sizes.sum())) > 1]:
        cuts = {sample.need: found for sample, found in zip(samples, table.reduce(samples), strict=True)}
        tallies = iter(table.reduce([counts for each in cuts.items() for counts in range_counts(*each)]))
        ranges |= {need: Ranges.weighed(cuts[need], [next(tallies) for _ in need.pairs]) for need in cuts}
    return {need: SparkCurve(table, need, ranges[need], cache) for need in needs}


class SparkCurve:
    def __init__(self, table: Frames, need: Ordered, ranges: Ranges, cache: Cache) -> None:
        self.need, self._ranges = need, ranges
        self._partitions = max(len(ranges.number), 1)
        arrived = messages.shuffle(table.transform(partial(_scatter, need, ranges)), self._partitions)
        self._pieces = cache.keep(messages.transform(arrived, partial(_sort, need, ranges)))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as a placeholder. A metric's functions refer to the curve, but not on an executor."""
        return object, ()

    def map(self, function: Callable[[Steps], T]) -> list[T]:
        def results(pieces: Iterable[Steps]) -> list[tuple[Any, T]]:
            return [(steps.index, function(steps)) for steps in pieces]

        mapped = messages.transform(
            self._pieces,
            lambda incoming: [Message(MessageType.SUMMARY, results(messages.contents(incoming)))],
        )
        found = dict(
            pair for part in (results(self._ranges.ties), *messages.collect(mapped)) for pair in part
        )
        return [found[index] for index in sorted(found)]

    def by_row(self, cells: StepTerms) -> Term:
        return ByRow(self, cells)

    def attach(self, table: Frames, terms: Sequence[ByRow]) -> Frames:
        """The table with a column for each term. Each row travels to the partition that has its step."""
        ranges, partitions, selection = self._ranges, self._partitions, self.need.selection
        keys, wanted = [term.key for term in terms], [term.cells for term in terms]

        def entry(steps: Steps) -> tuple[Array, Array]:
            return curve_keys(steps.slice, steps.score()), np.array([cells(steps) for cells in wanted])

        def entries(incoming: Incoming) -> Iterator[Message]:
            return (message._replace(content=entry(message.content)) for message in messages.opened(incoming))

        def address(score: Term, frame: pl.DataFrame) -> Array:
            # Every partition knows the ties, so their rows can go to any.
            own = ranges.partition[Batch(frame).rows(selection)[RangeOf(ranges.cuts, score)]]
            return np.where(own < 0, messages.own_partition() % partitions, own)

        ties = [entry(steps) for steps in ranges.ties]
        table = table.map(lambda frame: frame.with_columns(**dict.fromkeys(keys, 0.0)))
        for pair in self.need.pairs:
            both = table.scatter(partial(address, pair[1])).union(messages.transform(self._pieces, entries))
            read = partial(_look_up, selection, pair, keys, ties)
            table = Frames(messages.shuffle(both, partitions), read, table.empty, partitions)
        return table


class ByRow(Term):
    """A column that a table has once its curve has attached it."""

    def __init__(self, curve: SparkCurve, cells: StepTerms) -> None:
        self.curve, self.cells, self.key = curve, cells, f"\x1fby row {id(self)}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, (self.key,)

    def values(self, rows: Rows) -> Array:
        return rows.column(self.key)


def _scatter(need: Ordered, ranges: Ranges, frames: Iterable[pl.DataFrame]) -> Iterator[Message]:
    for frame in frames:
        rows = Batch(frame).rows(need.selection)
        shared = {} if need.selection.slice is None else {"slice": rows.series(need.selection.slice)}
        weight = {} if need.selection.weight is None else {"weight": rows.array(need.selection.weight)}
        for positive, score in need.pairs:
            columns = {"positive": rows.array(positive).astype(np.uint8), "score": rows.array(score)}
            own = pl.DataFrame(columns | shared | weight)
            yield from addressed(own, ranges.partition[rows[RangeOf(ranges.cuts, score)]])


def _sort(need: Ordered, ranges: Ranges, incoming: Incoming) -> Iterator[Message]:
    own, frames = messages.own_partition(), list(messages.contents(incoming))
    if sum(map(len, frames)) != ranges.rows[own : own + 1].sum():
        raise data_changed()
    if not frames:
        return
    batch, given = Batch(stacked(frames)), need.selection
    del frames
    selection = Selection(
        given.table, None, given.slice and "slice", given.slice_count, given.weight and Column("weight")
    )
    rows, positive = batch.rows(selection), Column("positive")
    sizes = np.bincount(2 * rows.slice + rows[positive], minlength=need.sizes.size).reshape(-1, 2)
    sorter = RowSorter(Ordered(selection, ((positive, Column("score")),), False, sizes), rows.count)
    sorter.partial(batch)
    before = np.zeros(sizes.shape)
    before[ranges.first_slice[own]] = ranges.before[own]
    pieces = sorter.finish(None, before).map(lambda steps: steps)
    yield Message(MessageType.SUMMARY, _as_one(ranges.number[own], pieces), own)


def _as_one(index: int, pieces: Sequence[Steps]) -> Steps:
    """Joins a partition's pieces, since each piece sends results of its own to the driver."""

    def joined(part: Callable[[Steps], Any]) -> Any:
        return np.concatenate([part(steps) for steps in pieces], axis=-1)

    each = joined(lambda t: np.broadcast_to(t.slice, len(t.tp)))
    starts = np.flatnonzero(np.diff(each, prepend=-1))
    cells = list(joined(lambda t: (t.positive, t.tied, t.between)))
    unweighted = all(steps.squares[0] is steps.positive for steps in pieces)
    squares = cells if unweighted else list(joined(lambda t: t.squares))
    tp, fp, score = joined(lambda t: (t.tp, t.fp, t.score()))
    return Steps(index, each[starts], starts, cells[0], cells[1], cells[2], squares, tp, fp, score.view)


def _look_up(
    selection: Selection,
    pair: tuple[Term, Term],
    keys: Sequence[str],
    ties: Sequence[tuple[Array, Array]],
    incoming: Incoming,
) -> Iterator[pl.DataFrame]:
    """Adds to each row the values of its step, which is the first one at or below its score."""
    entries = list(ties)
    for kind, arrived in groupby(messages.opened(incoming), lambda message: message.kind):
        if kind == MessageType.SUMMARY:
            entries += [message.content for message in arrived]
            continue
        entries.sort(key=lambda entry: (entry[0][0].real, entry[0][0].imag))
        steps, values = (np.concatenate(part, axis=-1) for part in zip(*entries, strict=True))
        for frame in map(stacked, gathered((message.content for message in arrived), FRAME_ROWS)):
            rows = Batch(frame).rows(selection)
            own = curve_keys(rows.slice, rows.array(pair[1]))
            step = np.searchsorted(steps, own)
            cell = np.where(rows[pair[0]], 0, np.where(steps[step] == own, 1, 2))
            yield frame.with_columns(
                frame[key] + pl.Series(v) for key, v in zip(keys, values[:, cell, step], strict=True)
            )
