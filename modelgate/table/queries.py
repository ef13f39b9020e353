"""A run, its judgements and its baseline hold different items. This makes whole queries of their rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from modelgate.engine.reducer import Batches
from modelgate.table.inputs import BASELINE, LABEL_ROW, MODEL_ROW, ROW, UNJUDGED, WHERE
from modelgate.table.labels import COPY, Side, filled_from, join_key, join_labels


def join_judgements(
    run: Side, labels: Side, ids: Sequence[str], query: str, may_describe: Callable[[str], bool]
) -> Batches:
    """`join_labels`, after which what either table says of a query is on all its rows."""
    of_run, of_labels = ([field for field in side[1] if may_describe(field.name)] for side in (run, labels))
    in_both = [field for field in of_run if field.name in labels[0].columns]
    query_key = join_key(query)

    def describe(frame: pl.DataFrame) -> pl.DataFrame:
        frame = _spread(frame, [field.key for field in of_run], ROW, query_key)
        frame = _spread(frame, [field.key for field in of_labels], LABEL_ROW, query_key)
        for field in in_both:
            # The run says nothing of a query that has no results.
            copy = frame.select(pl.when(pl.col(ROW).is_null()).then(COPY + field.key)).to_series()
            frame = frame.with_columns(filled_from(frame[field.key], copy))
        lacks_labels = of_labels and frame[LABEL_ROW].has_nulls()
        unjudged = pl.col(LABEL_ROW).is_null().all().over(query_key) if lacks_labels else pl.lit(False)
        return frame.with_columns(unjudged.alias(UNJUDGED))

    return join_labels(run, (labels[0], [*labels[1], *in_both]), ids, query).map(describe)


def keep_judgements(frame: pl.DataFrame, ids: Sequence[str], query: str) -> pl.DataFrame:
    """For a `where` that picks among a query's results: a judged item that it drops was not retrieved."""
    if frame[WHERE].all(ignore_nulls=False):
        return frame
    keys = [join_key(name) for name in ids]
    # Stacked runs repeat an item.
    is_dropped = ~pl.col(WHERE).fill_null(True).any().over(keys) & pl.struct(keys).is_first_distinct()
    frame = frame.with_columns(pl.when(~is_dropped | pl.col(LABEL_ROW).is_null()).then(ROW))
    return _keep_unretrieved(frame, pl.col(WHERE) & pl.col(ROW).is_not_null(), join_key(query))


def _keep_unretrieved(frame: pl.DataFrame, is_result: pl.Expr, query: str) -> pl.DataFrame:
    """In each query that has a result, whatever `where` says of them."""
    return frame.with_columns(pl.col(WHERE) | (pl.col(ROW).is_null() & is_result.any().over(query)))


def add_baseline_items(
    frame: pl.DataFrame, query: str, of_queries: Sequence[str], *, is_stacked: bool
) -> pl.DataFrame:
    """Make the items that only the baseline retrieved part of their queries."""
    marks = [key for key in (UNJUDGED, WHERE) if key in frame.columns]
    frame = _spread(frame, [*of_queries, *marks], MODEL_ROW, query)
    if is_stacked:
        # The model is judged on a query that only the baseline answers, too.
        frame = _keep_unretrieved(frame, pl.col(BASELINE + ROW).is_not_null(), query)
    return frame.with_columns(pl.col(UNJUDGED).fill_null(True))


def _spread(frame: pl.DataFrame, keys: Sequence[str], row: str, query: str) -> pl.DataFrame:
    """Give the rows with no `row` number each value on which the rest of their query agrees."""
    if not frame[row].has_nulls():
        return frame
    return frame.with_columns(
        pl.when(pl.col(row).is_null() & (pl.col(key).drop_nulls().n_unique().over(query) == 1))
        .then(pl.col(key).drop_nulls().first().over(query))
        .otherwise(pl.col(key))
        .alias(key)
        for key in keys
    )
