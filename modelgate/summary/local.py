"""A table on this machine: streamed in batches, and kept between passes only while it is small."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from modelgate.errors import BadData, DataError
from modelgate.summary import sorted_values
from modelgate.summary.curve import Ordered
from modelgate.summary.memory import require_memory
from modelgate.summary.reducer import Batches, Need, Reducer, Step, merge_all
from modelgate.summary.rows import Batch
from modelgate.summary.sorted_rows import RowSorter
from modelgate.summary.sorting import sort_all
from modelgate.summary.threads import in_parallel

# A table that takes more than this, once reduced to the columns in use, is read again for each pass.
KEPT_BYTES = 200 << 20
# NumPy is quickest on arrays that stay in the cache; Polars and pandera on far larger ones.
CHUNK_ROWS = 1 << 17
FRAME_ROWS = 1 << 20


class LocalBatches:
    def __init__(
        self, read: Callable[[], Iterable[pl.DataFrame]], rows: int | None = None, *, held: bool = False
    ) -> None:
        """`read` gives at least one frame. `held` says that they are in memory already."""
        self._read, self._rows, self._held = read, rows, held

    @classmethod
    def of(cls, frames: Sequence[pl.DataFrame]) -> LocalBatches:
        return cls(lambda: frames, sum(frame.height for frame in frames), held=True)

    def _batches(self, size: int = FRAME_ROWS) -> Iterator[Batch]:
        start = 0
        for frame in self._read():
            if self._rows is not None and start + frame.height > self._rows:
                raise _changed()
            for offset in range(0, max(frame.height, 1), size):
                yield Batch(frame if frame.height <= size else frame.slice(offset, size), start + offset)
            start += frame.height
        if self._rows not in (None, start):
            raise _changed()
        self._rows = start

    def answer(self, needs: Sequence[Need | Reducer]) -> list[Any]:
        reducers = [self._reducer(need) for need in needs]
        size = max(CHUNK_ROWS, 8 * max(reducer.width for reducer in reducers))
        partials = in_parallel(lambda batch: [r.partial(batch) for r in reducers], self._batches(size))
        return _finish(reducers, partials)

    def _reducer(self, need: Need | Reducer) -> Reducer:
        if isinstance(need, Reducer):
            return need
        assert isinstance(need, Ordered)
        assert self._rows is not None  # Its sizes came from an earlier pass.
        return sorted_values.ValueSorter(need) if sorted_values.suits(need) else RowSorter(need, self._rows)

    def map(self, step: Step) -> Batches:
        return LocalBatches(lambda: in_parallel(step, self._read()), held=self._held)

    def survey(self, reducers: Sequence[Reducer], then: Step) -> tuple[list[Any], Batches]:
        kept: list[pl.DataFrame] | None = []

        def visit(batch: Batch) -> tuple[list[Any], Batch, pl.DataFrame | None]:
            return [r.partial(batch) for r in reducers], batch, None if kept is None else then(batch.frame)

        def partials() -> Iterator[list[Any]]:
            nonlocal kept
            size = 0.0
            for states, batch, frame in in_parallel(visit, self._batches()):
                if kept is not None and frame is not None:
                    kept.append(frame)
                    size += frame.estimated_size()
                    seen = (batch.start or 0) + batch.frame.height
                    if not self._held and size * (self._rows or seen) > KEPT_BYTES * seen:
                        kept = None
                yield states

        answers = _finish(reducers, partials())
        return answers, self.map(then) if kept is None else LocalBatches.of(kept)

    def numbered(self, column: str) -> Batches:
        def read() -> Iterator[pl.DataFrame]:
            for batch in self._batches():
                first = (batch.start or 0) + 1
                yield batch.frame.with_columns(pl.int_range(first, first + batch.frame.height).alias(column))

        return LocalBatches(read, self._rows, held=self._held)

    def collect(self, purpose: str) -> pl.DataFrame:
        frames = []
        size = 0
        for batch in self._batches():
            frames.append(batch.frame)
            size += int(batch.frame.estimated_size())
            # A join builds a hash table and a copy, beside what is held already.
            require_memory(2 * size, purpose)
        return pl.concat(frames, how="vertical_relaxed", rechunk=False)

    def join(self, other: Batches, on: Sequence[str]) -> Batches:
        assert isinstance(other, LocalBatches)
        left, right = self.collect("joining the tables"), other.collect("joining the tables")
        if left.select(on).equals(right.select(on)):
            joined = left.hstack(right.drop(on))
        else:
            joined = left.join(right, on=on, how="full", coalesce=True, maintain_order="left_right")
        return LocalBatches.of([joined])

    def repeated(self, columns: Sequence[str], examples: int) -> tuple[int, pl.DataFrame]:
        """Sorts hashes, then confirms the few candidates: far quicker than a hash table of the ids."""

        def hashes(batch: Batch) -> pl.Series:
            return batch.frame.select(columns).hash_rows()

        require_memory(16 * (self._rows or 0), "checking that ids are unique")
        ordered = np.concatenate([part.to_numpy() for part in in_parallel(hashes, self._batches())])
        sort_all([ordered])
        twice = pl.Series(np.unique(ordered[1:][ordered[1:] == ordered[:-1]])).implode()
        if not twice.list.len().item():
            return 0, pl.DataFrame()
        candidates = pl.concat(in_parallel(lambda b: b.frame.filter(hashes(b).is_in(twice)), self._batches()))
        repeats = candidates.filter(~pl.struct(columns).is_first_distinct())
        return repeats.height, repeats.head(examples)


def _finish(reducers: Sequence[Reducer], partials: Iterable[Sequence[Any]]) -> list[Any]:
    states = merge_all(reducers, partials)
    return [reducer.finish(state) for reducer, state in zip(reducers, states, strict=True)]


def _changed() -> BadData:
    hint = "Run the gate after the table has been written in full."
    return BadData(DataError("the data changed while it was being read", hint=hint))
