"""Puts a baseline that has rows of its own beside the model's: by id, or else row by row."""

from __future__ import annotations

from collections.abc import Collection

import polars as pl

from modelgate.engine.distinct import Tallies
from modelgate.engine.reducer import Batches
from modelgate.table.convert import as_join_key
from modelgate.table.inputs import BASELINE, MODEL_ROW, ROW, WHERE, Input
from modelgate.table.labels import fill_ids, join_key
from modelgate.table.queries import add_baseline_items
from modelgate.table.shaping import Shaping
from modelgate.table.survey import require_unique


def pair(model: Shaping, baseline: Shaping, inputs: Collection[Input]) -> tuple[Batches, int]:
    """The joined rows, and how many of the model's `where` removed on the way."""
    own_inputs = [read for read in inputs if not read.side]
    own = model.batches(own_inputs, numbered=True)
    ids = [Input(name, "id", BASELINE) for name in model.ids]
    other = baseline.batches({*(read for read in inputs if read.side), *ids}, numbered=True)
    keys = {join_key(name): name for name in model.ids} or {join_key(""): "row number"}
    # Set for a ranking with judgements of its own, where the two may retrieve different items.
    query = join_key(model.query) if model.query and model.labels else None
    is_stacked, has_where = baseline.source is model.source, bool(model.where)
    # Stacked models share their ids, so each side is filtered before they meet. Judgements wait until then.
    filters_first = bool(model.where and baseline.where)
    is_out = ~pl.col(WHERE) & (pl.col(ROW).is_not_null() if query else True)
    filtered = own.answer([Tallies({"out": is_out})])[0]["out"] if filters_first else 0

    def keyed(frame: pl.DataFrame, side: str) -> pl.DataFrame:
        reads = [Input(read.name, "id", side) for read in ids]
        values = [as_join_key(frame[read.raw], read.name) for read in reads] or [frame[ROW]]
        return frame.with_columns(value.alias(key) for key, value in zip(keys, values, strict=True))

    def prepare_model(frame: pl.DataFrame) -> pl.DataFrame:
        frame = keyed(frame.remove(is_out) if filters_first else frame, "")
        return frame.with_columns(pl.col(ROW).fill_null(0).alias(MODEL_ROW))

    def prepare_baseline(frame: pl.DataFrame) -> pl.DataFrame:
        frame = keyed(frame.remove(~pl.col(WHERE)) if WHERE in frame.columns else frame, BASELINE)
        return frame.rename(lambda name: name if name in keys or BASELINE in name else BASELINE + name)

    right = other.map(prepare_baseline, keep="if it fits")
    if ids:
        require_unique(right, keys, BASELINE + ROW, baseline.source.name)
    id_fields = {read.raw: read.field for read in own_inputs if read.name in model.ids}
    of_queries = [
        read.raw for read in own_inputs if read.kind != "amount" and model.may_describe_query(read.name)
    ]

    def complete(frame: pl.DataFrame) -> pl.DataFrame:
        frame = fill_ids(frame, id_fields, MODEL_ROW, is_ranking=bool(query))
        if query:
            frame = add_baseline_items(frame, query, of_queries, is_stacked=is_stacked and has_where)
        if has_where:
            # No filter of the model's hides a row that only the baseline has.
            undecided = pl.col(MODEL_ROW).is_null() & pl.col(WHERE).is_null()
            frame = frame.with_columns(pl.col(WHERE) | undecided)
        return frame

    return own.map(prepare_model).join(right, list(keys), query).map(complete), filtered
