"""The clauses about missing values and unmatched rows, which `max_missing` relaxes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from modelgate.contract.clauses import offence
from modelgate.engine.distinct import Tallies
from modelgate.errors import DataError
from modelgate.policy.values import spell_seconds
from modelgate.table.first_pass import FirstPass
from modelgate.table.inputs import BASELINE, LABEL_ROW, ROW, Input
from modelgate.table.masks import Gap, Masks, Partner, among
from modelgate.table.offenders import Offence
from modelgate.table.plan import MATCH_HINT, TablePlan

_BUDGET_HINT = "Mend them at the source, or allow some to be left out with `max_missing`."
_UNANSWERED_HINT = "A judged query with no results has no such value, unless the labels have the column too."
_NULL_HINT = (
    "Say what a missing value means, with `is not null` or `coalesce`; or allow some with `max_missing`."
)


def gap_offences(plan: TablePlan, masks: Masks) -> dict[Gap, Offence]:
    offences = {}
    for gap, selected in masks.gaps.items():
        rows = masks.has_gap(gap) & among(selected)
        offences[gap] = _no_value(plan, gap, rows) if isinstance(gap, Input) else _no_partner(plan, gap, rows)
    return offences


def _no_value(plan: TablePlan, read: Input, rows: pl.Expr) -> Offence:
    delay, hint = plan.policy.label_delay, _BUDGET_HINT
    if read.type == "condition":
        hint = (
            f"{_UNANSWERED_HINT} If the row is a result: mend it, or allow some with `max_missing`."
            if plan.query and plan.model.labels
            else _NULL_HINT
        )
        found = offence(plan, read, rows, "is NULL", hint)
        if read.part != "filter":
            return found
        return found._replace(
            error=replace(found.error, column=None, problem=f"`where: {read.name}` is NULL")
        )
    if read.type in ("class", "binary"):
        hint += f" If a word such as NA is a class, say so: read: {{types: {{{read.name}: text}}}}."
    if delay and plan.model.labels and not read.part and plan.origin(read)[1] == LABEL_ROW:
        hint += " Rows that await a label need this column in the predictions."
    problem = "has missing values"
    if delay and read.part == "truth":
        problem = f"is still missing after the label_delay of {spell_seconds(delay.total_seconds())}"
    return offence(plan, read, rows, problem, hint)


def _no_partner(plan: TablePlan, gap: Partner, rows: pl.Expr) -> Offence:
    data, other = plan.model.data.name, plan.model.labels.name if plan.model.labels else ""
    filtered = ""
    if gap in ("no baseline", "only baseline") and (baseline := plan.baseline):
        stacked = baseline.where and baseline.data is plan.model.data
        other = f"the baseline ({baseline.where.name if baseline.where and stacked else baseline.data.name})"
        filtered = (
            " after `where`, which reads each table's own values" if baseline.where and not stacked else ""
        )
    has, lacks = (data, other) if gap in ("no label", "no baseline") else (other, data)
    row = {"no prediction": LABEL_ROW, "only baseline": BASELINE + ROW}.get(gap, ROW)
    hint = f"Both must hold the same rows{filtered}." + (f" {_BUDGET_HINT}" if plan.keys else "")
    names = ", ".join(read.name for read in plan.keys) or None
    shown = pl.concat_str([read.col for read in plan.keys], separator=", ") if plan.keys else pl.lit(None)
    return Offence(rows, DataError(f"has rows that {lacks} lacks", names, hint=hint, source=has), shown, row)


def over_budget(found: FirstPass, gaps: Mapping[Gap, DataError]) -> dict[Gap, DataError]:
    """Those of the gaps that make the table invalid."""
    counts, budget = found.counts, found.plan.policy.max_missing
    if not budget:
        return {gap: _with_share(gap, error, found.size(found.masks.kept)) for gap, error in gaps.items()}
    # Without ids, tables of different lengths cannot be lined up at all.
    if not found.plan.keys and not all(isinstance(gap, Input) for gap in gaps):
        return dict(gaps)
    if counts["unanswered"]:
        # Such a query has few rows, so leaving it out would cost the budget too little.
        return {gap: replace(error, hint=_UNANSWERED_HINT) for gap, error in gaps.items()}
    rows = found.size(found.masks.kept) - counts["unretrieved"]
    # Rows that await a label must not dilute the share of the others.
    young_and_missing = counts["young"] - counts["pending"]
    shares = [(counts["missing"], rows), (counts["missing"] - young_and_missing, rows - counts["young"])]
    for missing, among_rows in shares:
        if missing > budget * among_rows * (1 + 1e-12):
            hint = f"{missing:,} of {among_rows:,} rows lack a value; max_missing allows {budget * 100:g}%."
            return {gap: replace(error, hint=hint) for gap, error in gaps.items()}
    return {}


def _with_share(gap: Gap, error: DataError, rows: int) -> DataError:
    """The share tells a few lost rows, which `max_missing` is for, from a broken export."""
    if not isinstance(gap, Input) or not error.count or error.count > rows:
        return error
    return replace(error, hint=f"That is {100 * error.count / rows:.3g}% of the rows. {error.hint}")


def unequal_lengths(plan: TablePlan) -> list[DataError]:
    """Among tables that are matched by row. Any row may be the lost one, so no filter excuses it."""
    data, *others = sources = [plan.model.data, *plan.second_tables]
    rows, *lengths = (source.read([]).answer([Tallies({})])[0]["rows"] for source in sources)
    hint = "They are matched by row, so both must hold the same rows in the same order."
    return [
        DataError(f"has {length:,} rows, and {data.name} has {rows:,}", hint=hint, source=other.name)
        for other, length in zip(others, lengths, strict=True)
        if length != rows
    ]


def nothing_to_measure(found: FirstPass) -> DataError | None:
    """A table in which there is nothing to measure, or nothing to compare with."""
    plan, counts, sizes = found.plan, found.counts, found.row_counts
    source = plan.model.data.name
    if sizes.rows + sizes.pending == 0 or (plan.is_joined and not counts["predicted"]):
        why = f": `where` kept none of {counts['rows']:,}" if plan.model.where and counts["rows"] else ""
        return DataError(f"there are no rows to evaluate{why}", source=source)
    if plan.baseline and plan.query and plan.model.labels and not counts["judged in baseline"]:
        hint = (
            "Any model would beat it. Check that it has rows, and spells queries and items as the labels do."
        )
        return DataError("the baseline retrieves no judged item", hint=hint, source=plan.baseline.data.name)
    if plan.baseline and not (plan.keys or plan.policy.match or counts["confirmed"]):
        problem = "has no truth that shows its rows to line up with the model's"
        return DataError(problem, hint=MATCH_HINT, source=plan.baseline.data.name)
    if counts["weightless"] and not counts["weighted"]:
        return DataError(
            "is 0 on every row, and weights need a positive sum", plan.policy.columns["weight"], source=source
        )
    return None
