"""Puts a baseline that has rows of its own beside the model's: by id, or else row by row."""

from __future__ import annotations

from collections.abc import Collection

import polars as pl

from modelgate.data.convert import as_join_key
from modelgate.data.inputs import BASELINE, ROW, WHERE, Input
from modelgate.data.labels import fill_ids, join_key
from modelgate.data.shaping import Shaping
from modelgate.data.survey import Tallies, require_unique
from modelgate.summary.reducer import Batches

# The model's row number, or 0 for a row that only its labels have. Null where only the baseline has the row.
MODEL_ROW = "\x1fmodel row"


def pair(model: Shaping, baseline: Shaping, inputs: Collection[Input]) -> tuple[Batches, int]:
    """The joined rows, and how many of the model's `where` removed on the way."""
    own = model.batches([read for read in inputs if not read.side], numbered=True)
    ids = [Input(name, "id", BASELINE) for name in model.ids]
    other = baseline.batches({*(read for read in inputs if read.side), *ids}, numbered=True)
    keys = {join_key(name): name for name in model.ids} or {join_key(""): "row number"}
    # Stacked models share their ids, so each side is filtered before they meet.
    filters_first = bool(model.where and baseline.where)
    filtered = own.answer([Tallies({"out": ~pl.col(WHERE)})])[0]["out"] if filters_first else 0

    def keyed(frame: pl.DataFrame, side: str) -> pl.DataFrame:
        if WHERE in frame.columns and (side or filters_first):
            frame = frame.filter(pl.col(WHERE).fill_null(True))
        reads = [Input(read.name, "id", side) for read in ids]
        values = [as_join_key(frame[read.raw], read.name) for read in reads] or [frame[ROW]]
        return frame.with_columns(value.alias(key) for key, value in zip(keys, values, strict=True))

    def prepare_model(frame: pl.DataFrame) -> pl.DataFrame:
        return keyed(frame, "").with_columns(pl.col(ROW).fill_null(0).alias(MODEL_ROW))

    def prepare_baseline(frame: pl.DataFrame) -> pl.DataFrame:
        frame = keyed(frame, BASELINE)
        return frame.rename(lambda name: name if name in keys or BASELINE in name else BASELINE + name)

    right = other.map(prepare_baseline, reused=True)
    if ids:
        require_unique(right, keys, BASELINE + ROW, baseline.source.name)
    named = {read.raw: join_key(read.name) for read in inputs if read.name in model.ids and not read.side}

    def complete(frame: pl.DataFrame) -> pl.DataFrame:
        if not frame[MODEL_ROW].has_nulls():
            return frame
        if WHERE in frame.columns:
            frame = frame.with_columns(pl.col(WHERE) | pl.col(MODEL_ROW).is_null())
        return fill_ids(frame, named)

    return own.map(prepare_model).join(right, list(keys)).map(complete), filtered
