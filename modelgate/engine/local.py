"""A table on this machine: streamed in batches, and kept between passes only while it is small."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from modelgate.engine.cache import BatchCache
from modelgate.engine.curve import Ordered
from modelgate.engine.kernels import sorted_values
from modelgate.engine.kernels.hashing import Index, find_rows, fingerprint
from modelgate.engine.kernels.sorted_rows import RowSorter
from modelgate.engine.kernels.sorting import repeated_values
from modelgate.engine.memory import require_frame, require_memory
from modelgate.engine.reducer import Batches, Keep, Need, Reducer, Step, merge_all
from modelgate.engine.rows import Batch, gathered
from modelgate.engine.sums import count_rows
from modelgate.engine.terms import Array
from modelgate.engine.threads import in_parallel
from modelgate.engine.view import Selection
from modelgate.errors import BadData, DataError

# NumPy is quickest on arrays that stay in the cache; Polars and pandera on far larger ones.
CHUNK_ROWS = 1 << 18
FRAME_ROWS = 1 << 20

# Whoever shows progress sets this. It gets the rows read in this pass, and the table's rows if known.
watcher: ContextVar[Callable[[int, int | None], None] | None] = ContextVar("watcher", default=None)


class LocalBatches:
    def __init__(
        self,
        read: Callable[[], Iterable[pl.DataFrame]],
        rows: int | None = None,
        *,
        held: bool = False,
        steps: Sequence[Step] = (),
    ) -> None:
        """`read` yields at least one frame. `rows` is their total, and `held` means they are in memory."""
        self._read, self._source_rows, self._held, self._steps = read, rows, held, steps
        # A step may drop rows, so then their number is known only after a full pass.
        self._rows = None if steps else rows
        self._cache: BatchCache | None = None

    @classmethod
    def of(cls, frames: Sequence[pl.DataFrame]) -> LocalBatches:
        return cls(lambda: frames, sum(frame.height for frame in frames), held=True)

    def _source(self) -> Iterator[pl.DataFrame]:
        done = 0
        for frame in self._read():
            done += frame.height
            yield frame
            if show := watcher.get():
                show(done, self._source_rows)
        if self._source_rows not in (None, done):
            raise data_changed()
        self._source_rows = done

    def _apply_steps(self, frame: pl.DataFrame) -> pl.DataFrame:
        for step in self._steps:
            frame = step(frame)
        return frame

    def _batches(self, size: int = FRAME_ROWS) -> Iterator[Batch]:
        start = 0
        cache, self._cache = self._cache, None
        for frame in in_parallel(self._apply_steps, self._source()) if self._steps else self._source():
            if cache:
                cache.offer(frame, frame.height)
            if self._rows is not None and start + frame.height > self._rows:
                raise data_changed()
            spans = list(_spans(frame, size))
            if len(spans) <= 1:
                yield Batch(frame, start)
            else:
                yield from (Batch(frame.slice(at, end - at), start + at) for at, end in spans)
            start += frame.height
        if self._rows not in (None, start):
            raise data_changed()
        self._rows = start
        if cache and (frames := cache.frames):
            self._read, self._source_rows, self._held, self._steps = lambda: frames, start, True, ()

    def answer(self, needs: Sequence[Need | Reducer]) -> list[Any]:
        if self._rows is not None and list(needs) == [count_rows(Selection(self))]:
            return [np.array([float(self._rows)])]
        # The system counts a buffer as used only once it is filled, so all sorters are checked together.
        require_memory(sum(self._memory(n) for n in needs if isinstance(n, Ordered)), "ordering the scores")
        reducers = [self._reducer(need) for need in needs]
        # A partial state with many cells is costly however few rows it covers, so it gets larger batches.
        rows = min(8 * max(reducer.width for reducer in reducers), 2 * FRAME_ROWS)
        batches = self._batches(CHUNK_ROWS) if rows <= CHUNK_ROWS else self._larger_batches(rows)
        return _finish(reducers, in_parallel(lambda batch: [r.partial(batch) for r in reducers], batches))

    def _larger_batches(self, rows: int) -> Iterator[Batch]:
        start = 0
        for frames in gathered((batch.frame for batch in self._batches()), rows // 2):
            yield (batch := Batch(pl.concat(frames, rechunk=False), start))
            start += batch.frame.height

    def _memory(self, need: Ordered) -> float:
        by_value = sorted_values.suits(need)
        return sorted_values.ValueSorter.memory(need) if by_value else RowSorter.memory(need, self._rows or 0)

    def _reducer(self, need: Need | Reducer) -> Reducer:
        if isinstance(need, Reducer):
            return need
        assert isinstance(need, Ordered)
        assert self._rows is not None  # Its sizes came from an earlier pass.
        return sorted_values.ValueSorter(need) if sorted_values.suits(need) else RowSorter(need, self._rows)

    def map(self, step: Step, *, keep: Keep = "no") -> LocalBatches:
        # Steps are chained, except that a table which is to be cached must see its own batches go by.
        if self._cache:
            mapped = LocalBatches(lambda: (b.frame for b in self._batches()), held=self._held, steps=[step])
        else:
            mapped = LocalBatches(self._read, self._source_rows, held=self._held, steps=[*self._steps, step])
        mapped._cache = None if keep == "no" else BatchCache(self._source_rows, self._held, keep)
        return mapped

    def first_pass(self, reducers: Sequence[Reducer], then: Step, *, keep: Keep) -> tuple[list[Any], Batches]:
        cache = BatchCache(self._source_rows, self._held, keep)

        def visit(batch: Batch) -> tuple[list[Any], int, pl.DataFrame | None]:
            states = [reducer.partial(batch) for reducer in reducers]
            return states, batch.frame.height, None if cache.frames is None else then(batch.frame)

        def partials() -> Iterator[list[Any]]:
            for states, rows, frame in in_parallel(visit, self._batches()):
                if frame is not None:
                    cache.offer(frame, rows)
                yield states

        answers = _finish(reducers, partials())
        return answers, self.map(then) if cache.frames is None else LocalBatches.of(cache.frames)

    def sized(self, rows: int) -> Batches:
        self._rows = rows
        return self

    def numbered(self, column: str) -> Batches:
        def read() -> Iterator[pl.DataFrame]:
            for batch in self._batches():
                first = (batch.start or 0) + 1
                end = first + batch.frame.height
                numbers = pl.int_range(first, end, dtype=pl.UInt32 if end < 2**32 else pl.Int64, eager=True)
                yield pl.DataFrame([*batch.frame.get_columns(), numbers.alias(column)])

        return LocalBatches(read, self._rows, held=self._held)

    def collect(self, purpose: str) -> pl.DataFrame:
        frames = []
        for batch in self._batches():
            frames.append(batch.frame)
            require_frame(frames, purpose, bytes_a_row=40)
        return pl.concat(frames, how="vertical_relaxed", rechunk=False)

    def require_room(self, values: int, purpose: str) -> None:
        require_memory(64 * values, purpose)

    def join(self, other: Batches, on: Sequence[str], whole: str | None = None) -> Batches:
        assert isinstance(other, LocalBatches)
        left, right = self.collect("joining the tables"), other.collect("joining the tables")
        joined = full_join(left, right, on)
        # Steps run in parallel only across batches.
        parts = [] if whole else list(joined.iter_slices(2 * CHUNK_ROWS))
        return LocalBatches.of(parts or [joined])

    def regrouped(self, key: str) -> Batches:
        return LocalBatches.of([self.collect("grouping the rows")])

    def repeated(self, columns: Sequence[str], examples: int) -> tuple[int, pl.DataFrame]:
        """Sorts fingerprints, then confirms the few candidates: far quicker than a hash table of the ids."""

        def prints_of(batch: Batch) -> Array:
            return fingerprint([batch.frame[name] for name in columns])

        rows = sum(batch.frame.height for batch in self._batches()) if self._rows is None else self._rows
        require_memory(9 * rows, "checking that ids are unique")
        prints = np.empty(rows, dtype=np.int64)

        def fill(batch: Batch) -> None:
            prints[batch.start :][: batch.frame.height] = prints_of(batch)

        list(in_parallel(fill, self._batches(CHUNK_ROWS)))
        twice = repeated_values(prints)
        if not len(twice):
            return 0, pl.DataFrame()
        index = Index(twice)
        candidates = pl.concat(
            in_parallel(lambda batch: batch.frame.filter(index.find(prints_of(batch)) >= 0), self._batches()),
            how="vertical_relaxed",
        )
        keys = pl.DataFrame([candidates[name] for name in columns]).rechunk()
        places, order = index.find(fingerprint(keys.get_columns())), np.arange(keys.height, dtype=np.uint32)
        # The last write to a slot wins, so writing backwards leaves the first row with each fingerprint.
        firsts = np.empty(len(twice), dtype=np.uint32)
        firsts[places[::-1]] = order[::-1]
        later = np.flatnonzero(firsts[places] != order)
        if not keys[later].equals(keys[firsts[places[later]]]):
            # Two different keys share a fingerprint.
            later = np.flatnonzero(~keys.to_struct().is_first_distinct().to_numpy())
        return len(later), candidates[later[:examples]]


def full_join(left: pl.DataFrame, right: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    """The rows of `left` in order, then those of `right` that found no partner.

    The keys of `right` must be unique. A null key matches nothing.
    """
    as_text = [pl.col(key).cast(pl.String) for key in on if left.schema[key] != right.schema[key]]
    left, right = left.with_columns(as_text), right.with_columns(as_text)
    wanted, known = (pl.DataFrame([side[key] for key in on]) for side in (left, right))
    if wanted.equals(known):
        return left.hstack(right.drop(on))
    places = find_rows(wanted, known)
    unmatched = np.ones(right.height, dtype=bool)
    unmatched[places.drop_nulls().to_numpy()] = False
    joined = left.hstack(list(in_parallel(lambda column: column.rechunk().gather(places), right.drop(on))))
    return pl.concat([joined, right.filter(unmatched)], how="diagonal") if unmatched.any() else joined


def _spans(frame: pl.DataFrame, size: int) -> Iterator[tuple[int, int]]:
    """Spans of at most `size` rows. They follow Polars' chunks, so that NumPy gets them without a copy."""
    chunks = max((column.chunk_lengths() for column in frame), key=len, default=[])
    ends = accumulate(chunks) if chunks and frame.height / len(chunks) > size / 4 else [frame.height]
    for first, last in pairwise([0, *ends]):
        yield from pairwise([*range(first, last, size), last])


def _finish(reducers: Sequence[Reducer], partials: Iterable[Sequence[Any]]) -> list[Any]:
    states = merge_all(reducers, partials)
    return [reducer.finish(state) for reducer, state in zip(reducers, states, strict=True)]


def data_changed(source: str | None = None) -> BadData:
    hint = "Run the gate after the table has been written in full."
    return BadData(DataError("changed while it was being read", hint=hint, source=source))
