"""Decides, batch by batch, whether a table is held between passes or read again."""

from __future__ import annotations

import math

import polars as pl

from modelgate.engine.memory import is_worth_dropping
from modelgate.engine.reducer import Keep

# A table that takes more than this, once reduced to the columns in use, is read again for each pass.
KEPT_BYTES = 200 << 20


class BatchCache:
    """Holds on to frames, until it is clear that the whole table would be too large."""

    def __init__(self, source_rows: int | None, held: bool, keep: Keep) -> None:
        """A source that is `held` is in memory already, so its frames are always kept."""
        self.frames: list[pl.DataFrame] | None = []
        self._source_rows, self._held = source_rows, held
        self._most = KEPT_BYTES if keep == "if small" else math.inf
        self._size = self._seen = 0.0

    def offer(self, frame: pl.DataFrame, source_rows: int) -> None:
        if not self._held and self._outgrows(frame, source_rows):
            self.frames = None
        if self.frames is not None:
            self.frames.append(frame)

    def _outgrows(self, frame: pl.DataFrame, source_rows: int) -> bool:
        before = self._size
        # Polars leaves the 16 bytes that point to each text out of its estimate.
        self._size += frame.estimated_size() + 16 * frame.height * frame.dtypes.count(pl.String())
        self._seen += source_rows
        too_large = self._size * (self._source_rows or self._seen) > self._most * self._seen
        return too_large or is_worth_dropping(self._size, before)
