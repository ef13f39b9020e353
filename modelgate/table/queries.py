"""A run, its judgements and its baseline hold different items. This makes whole queries of their rows.

Every batch here holds whole queries.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import polars as pl

from modelgate.engine.distinct import Tallies
from modelgate.engine.reducer import Batches
from modelgate.errors import BadData, DataError
from modelgate.table.inputs import BASELINE, LABEL_ROW, ROW, UNJUDGED, Input, has_row, kept_by
from modelgate.table.plan import Side, TablePlan

# Gives the rows that the run lacks the labels' own version of these inputs.
Fill = Callable[[pl.DataFrame, Collection[Input]], pl.DataFrame]

# A column that a step needs only while it runs.
_WORKING = "\x1fworking"


def as_whole_queries(plan: TablePlan, side: Side, rows: Batches, fill: Fill) -> Batches:
    """Gives all rows of a query its slice and weight, and keeps the judgements of results filtered out."""
    keys = [replace(read, side="" if side is plan.model else BASELINE).key for read in plan.keys]
    query, where, is_kept = keys[0], side.where, kept_by(side.where)

    def described(rows: Batches, reads: Sequence[Input], among: pl.Expr) -> Batches:
        has = {read.key: pl.all_horizontal(map(has_row, side.rows_of(read))) for read in reads}
        return (
            rows.map(lambda frame: fill(_fill_from_query(frame, has, among, query), reads)) if reads else rows
        )

    if where:
        rows, picks_results = _filters_of_results(
            described(rows, [where], pl.lit(True)), [where], side, pl.lit(True), query
        )
        # A filter that drops nothing, as `rank <= 10` may, is taken to pick results too.
        if picks_results or not rows.answer([Tallies({"out": where.col == 0})])[0]["out"]:
            outputs = [read.key for read in side.columns if read.part == "output"]
            truths = [read.col.is_not_null() for read in side.columns if read.part == "truth"]
            is_judged = pl.all_horizontal(has_row(LABEL_ROW), *truths)
            rows = rows.map(lambda frame: _as_unretrieved(frame, where, is_judged, outputs, keys))
    if side is not plan.model:
        return rows

    reads = [*_describing(plan), *(read for read in side.columns if read.type == "any" and not read.part)]
    rows = described(rows, reads, is_kept)
    # Only a value from the labels is absent because a query has no judgements.
    may_matter = plan.baseline or any(
        LABEL_ROW in side.rows_of(read) for read in [*reads, *filter(None, [where])]
    )
    unjudged = ~has_row(LABEL_ROW).any().over(query) if may_matter else pl.repeat(False, pl.len())
    rows = rows.map(lambda frame: frame.hstack(frame.select(unjudged.alias(UNJUDGED))))

    filters = [read for read in reads if read.part == "query filter"]
    rows, of_results = _filters_of_results(rows, filters, side, is_kept, query)
    _refuse_unfair_filters(plan, of_results)
    # Such a filter removes no row: the task takes the score from each result that it drops.
    answered = {
        r.key: pl.when(r.col.is_not_null() | ~has_row(ROW)).then(pl.lit(1, pl.UInt8)) for r in of_results
    }
    return rows.map(lambda frame: frame.with_columns(**answered)) if answered else rows


def with_baseline_items(plan: TablePlan, rows: Batches) -> Batches:
    """Make the items that only the baseline retrieved part of their queries."""
    assert plan.query is not None
    reads = [*_describing(plan), *filter(None, [plan.model.where])]
    has = dict.fromkeys([UNJUDGED, *(read.key for read in reads)], has_row(ROW, LABEL_ROW))
    is_kept, query = kept_by(plan.model.where), plan.query.key
    # A query that keeps a row is kept, though its `where` has dropped other results.
    among = is_kept | ~(is_kept & has_row(ROW, LABEL_ROW)).any().over(query)

    def complete(frame: pl.DataFrame) -> pl.DataFrame:
        frame = _fill_from_query(frame.with_columns(among.alias(_WORKING)), has, pl.col(_WORKING), query)
        return frame.with_columns(pl.col(UNJUDGED).fill_null(True))

    return rows.map(complete)


def _describing(plan: TablePlan) -> list[Input]:
    return list(dict.fromkeys(read for reading in plan.readings.values() for read in reading.describing))


def _fill_from_query(
    frame: pl.DataFrame, has: dict[str, pl.Expr], among: pl.Expr, query: str
) -> pl.DataFrame:
    """Give the rows that lack a column's table the value on which the rest of their query agrees."""
    spread = []
    for key, is_there in has.items():
        if not frame.select(is_there.all()).item():
            known = pl.when(is_there & among).then(pl.col(key)).drop_nulls()
            agreed = ~is_there & (known.n_unique().over(query) == 1)
            spread.append(pl.when(agreed).then(known.first().over(query)).otherwise(pl.col(key)).alias(key))
    return frame.with_columns(spread)


def _filters_of_results(
    rows: Batches, filters: Sequence[Input], side: Side, among: pl.Expr, query: str
) -> tuple[Batches, list[Input]]:
    """The filters that pick results. The others are the same throughout every query, and pick queries."""
    unsure = {
        f"{read.key}\x1fvaries": pl.when(among).then(read.col)
        for read in filters
        if read not in side.on_outputs
    }
    varying = {}
    if unsure:
        varies = {key: (answer.min() < answer.max()).over(query) for key, answer in unsure.items()}
        rows = rows.map(lambda frame: frame.with_columns(**varies), keep="if it fits")
        (varying,) = rows.answer([Tallies({key: pl.col(key) for key in varies})])
    return rows, [read for read in filters if read in side.on_outputs or varying[f"{read.key}\x1fvaries"]]


def _as_unretrieved(
    frame: pl.DataFrame, where: Input, is_judged: pl.Expr, outputs: Sequence[str], keys: Sequence[str]
) -> pl.DataFrame:
    """A judged item that `where` drops stays as a judgement, once, even if stacked runs repeat it."""
    is_result = has_row(ROW) & kept_by(where)
    frame = frame.with_columns((is_judged & ~is_result.any().over(keys)).alias(_WORKING))
    stays = pl.col(_WORKING) & pl.struct(*keys, _WORKING).is_first_distinct()
    frame = frame.with_columns(stays.alias(_WORKING))
    return frame.with_columns(
        *(pl.when(~pl.col(_WORKING)).then(pl.col(key)).alias(key) for key in (ROW, *outputs)),
        pl.when(pl.col(_WORKING) | ~has_row(ROW))
        .then(1)
        .otherwise(where.col)
        .cast(pl.UInt8)
        .alias(where.key),
    )


def _refuse_unfair_filters(plan: TablePlan, of_results: Collection[Input]) -> None:
    for check, reading in plan.readings.items():
        if reading.scope.where in of_results and reading.baseline and reading.baseline.model.side:
            problem = (
                f"`where: {check.where}` picks among the results of a query, "
                f"and cannot pick among the baseline's for {check.rule.text}"
            )
            raise BadData(DataError(problem, hint="Make it the policy's own `where`, which applies to both."))
