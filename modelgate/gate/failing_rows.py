"""The rows behind a run's failures, with the cells that the checks read, as the input spells them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from modelgate.engine.local import LocalBatches
from modelgate.engine.reducer import Engine, Plan, Reducer, ask, together
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array, apply, lookup
from modelgate.engine.view import Selection, View
from modelgate.gate.blame import Blame, blames
from modelgate.gate.measure import measure
from modelgate.gate.measured import Measured, undefined
from modelgate.gate.patterns import KEY
from modelgate.gate.run import Run
from modelgate.metrics.estimated import EstimatedCall
from modelgate.policy.model import Check
from modelgate.readers.source import Source
from modelgate.readers.table import Field
from modelgate.report.outcome import Outcome
from modelgate.report.wording import unique_names
from modelgate.table.columns import LABELS, row_key
from modelgate.table.inputs import ALL_ROW_NUMBERS, BASELINE, LABEL_ROW, ROW, Input
from modelgate.table.numbering import places
from modelgate.table.plan import TablePlan
from modelgate.table.table import CheckRows

# The most rows that are listed for one slice, and for one check. Its failing slices share those equally.
MOST_A_SLICE, MOST_A_CHECK = 10_000, 100_000
_EMPTY = pl.DataFrame(schema={"check": pl.String, "slice": pl.String, "why": pl.String, ROW: pl.Int64})


class Failures(NamedTuple):
    """The failing results of one check."""

    # A column for each slice key; None for the whole table.
    slices: pl.DataFrame | None
    # The slice in words, the `bar` that it missed, and a `sign` that is 1 if the value is above that.
    results: pl.DataFrame

    def only(self, key: str, value: str) -> Failures:
        """Those of one column of a pattern, or of one class."""
        assert self.slices is not None
        own = (self.slices[key] == value).fill_null(False)
        rest = pl.DataFrame([column.filter(own) for column in self.slices if column.name != key])
        return Failures(rest if rest.width else None, self.results.filter(own))


@dataclass(frozen=True, eq=False)
class _Worst(Reducer):
    """For each slice: how many rows are blamed, and the row numbers of the worst few, worst first."""

    selection: Selection
    blame: Blame
    most: int

    def partial(self, batch: Batch) -> tuple[Array, pl.DataFrame]:
        rows = batch.rows(self.selection)
        at = np.flatnonzero(rows.array(self.blame.flag))
        slices = np.broadcast_to(rows.slice, rows.count)[at]
        numbers = {key: rows.series(key).gather(at) for key in ALL_ROW_NUMBERS if key in batch.frame.columns}
        frame = pl.DataFrame({"at": slices, "rank": rows.array(self.blame.rank)[at].astype(float), **numbers})
        return np.bincount(slices, minlength=self.selection.slice_count), self._cut(frame)

    def merge(self, parts: list[tuple[Array, pl.DataFrame]]) -> tuple[Array, pl.DataFrame]:
        counts, frames = zip(*parts, strict=True)
        return np.sum(counts, axis=0), self._cut(pl.concat(frames, how="vertical_relaxed"))

    def _cut(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.sort("at", "rank", descending=[False, True], maintain_order=True)
        return frame.filter(pl.int_range(pl.len()).over("at") < self.most)


def failing_rows(run: Run) -> tuple[pl.DataFrame, list[str]]:
    """The rows, and notes on what was left out. The run's rows must be `numbered`. Raises BadData."""
    table, plan = run.table, run.plan
    assert table is not None
    assert plan is not None
    frames, notes, read = [_EMPTY], [], []
    # The guard against a constant model comes last, and is no check of the policy.
    for check, outcome in zip([*table.policy.checks, None], run.report.outcomes, strict=False):
        if outcome.status not in ("fail", "undefined"):
            continue
        failures = _failures(outcome)
        most = min(MOST_A_SLICE, max(MOST_A_CHECK // max(failures.results.height, 1), 1))
        parts = [(table.checks[c], own) for c, own in _by_column(run, check, failures) if c in table.checks]
        with np.errstate(all="ignore"):
            found = Engine().run(together(_rows_of(rows, own, most) for rows, own in parts))
        listed = [frame for own in found for _, frame in own]
        count, total = sum(map(len, listed)), sum(blamed for own in found for blamed, _ in own)
        name = " ".join(filter(None, [outcome.name or outcome.rule, outcome.scope]))
        if not count:
            notes.append(f"no single rows are listed for: {name}")
        elif count < total:
            notes.append(f"only the worst {count:,} of {total:,} rows are listed for: {name}")
        frames += [frame.with_columns(check=pl.lit(name)) for frame in listed]
        read += [each for rows, _ in parts for each in rows.reading.inputs] if count else []
    return _with_cells(pl.concat(frames, how="diagonal_relaxed"), plan, read), notes


def _failures(outcome: Outcome) -> Failures:
    is_high = pl.lit(outcome.operator in ("<", "<="))
    bar = pl.col("bar")
    if outcome.upper_bar is not None:
        is_high = pl.col("value") > (bar + outcome.upper_bar) / 2
        bar = pl.when(is_high).then(outcome.upper_bar).otherwise(bar)
    slices = outcome.slices
    results = outcome.table if slices is None else outcome.table[outcome.overall :]
    fails = results["status"].cast(pl.String).is_in(["fail", "undefined"])
    words = [
        pl.lit(f"{key.name}=") + pl.lit(key.fill_null("(missing)"))
        for key in ([] if slices is None else slices)
    ]
    results = results.with_columns(
        slice=pl.concat_str(words, separator=", ") if words else pl.lit(None, pl.String),
        bar=bar,
        sign=pl.when(is_high).then(1.0).otherwise(-1.0),
    )
    return Failures(None if slices is None else slices.filter(fails), results.filter(fails))


def _by_column(run: Run, check: Check | None, failures: Failures) -> Iterator[tuple[Check, Failures]]:
    """The check for each column of a pattern, or the check itself, with its failures.

    There is none if the value is not made of single rows in a slice, as with drift and gaps.
    """
    if check is None or check.rollup or (check.rule.across and not check.rule.to):
        return
    call = check.rule.call
    if isinstance(call, EstimatedCall) or any(name.startswith(("drifting", "query")) for name in call.reads):
        return
    if check not in run.expansions:
        yield check, failures
    else:
        yield from ((own, failures.only(KEY, name)) for name, own in run.expansions[check].by_column.items())


def _rows_of(rows: CheckRows, failures: Failures, most: int) -> Plan[list[tuple[int, pl.DataFrame]]]:
    """Some frames of rows, each with the number of rows that it would have without the cap."""
    call, found = rows.reading.model.call, {}

    def of_class(rows: CheckRows, view: View, baseline: View | None) -> Plan[Measured]:
        own = failures.only("class", view.focus) if call["class"] == "each" and view.focus else failures
        if own.results.height and (own.slices is None) == (rows.slices is None):
            found[view.focus or ""] = yield from _in_slices(rows, view, baseline, own, most)
        return undefined(np.zeros(view.selection.slice_count), "only its rows are wanted")

    # This gives each class the views that it was measured with.
    yield from measure(rows, how=of_class)
    return [each for name in sorted(found) for each in found[name]]


def _in_slices(
    rows: CheckRows, view: View, baseline: View | None, failures: Failures, most: int
) -> Plan[list[tuple[int, pl.DataFrame]]]:
    at = (
        np.zeros(1, int)
        if rows.slices is None or failures.slices is None
        else places(failures.slices, rows.slices)
    )
    results, at = failures.results.filter(at >= 0), at[at >= 0]
    sign, bar = np.zeros((2, view.selection.slice_count))
    sign[at], bar[at] = results["sign"], results["bar"]
    # A value that is too good, as after a leak, is not the fault of the worst rows.
    too_good = {"higher": 1, "lower": -1, None: 0}[rows.reading.model.call.metric.direction]
    wanted, found = (sign != 0) & (sign != too_good), []
    words = pl.DataFrame({"at": at.astype(np.int64), "slice": results["slice"]})
    for blame in (yield from blames(rows, view, baseline, sign, bar)):
        if wanted.any():
            own = blame._replace(flag=apply(np.logical_and, blame.flag, lookup(wanted)))
            counts, frame = yield from ask(_Worst(view.selection, own, most))
            frame = frame.cast({"at": pl.Int64}).join(words, "at", maintain_order="left")
            found.append((int(counts.sum()), frame.drop("at", "rank").with_columns(why=pl.lit(blame.why))))
            wanted = wanted & (counts == 0)
    return found


def _with_cells(found: pl.DataFrame, plan: TablePlan, inputs: Sequence[Input]) -> pl.DataFrame:
    """A derived column is shown as the columns that it is made of."""
    numbers = {"row": ROW}
    numbers |= {"labels.row": LABEL_ROW} if plan.model.labels else {}
    numbers |= {"baseline.row": BASELINE + ROW} if plan.baseline else {}
    columns = [found[name] for name in ("check", "slice", "why")]
    columns += [
        found[key].cast(pl.Int64).alias(name) for name, key in numbers.items() if key in found.columns
    ]
    wanted = [*plan.ids, *plan.keys, *inputs]
    if plan.baseline and found[ROW].has_nulls():
        wanted += [read for read in plan.baseline.columns if read.side and read.type == "id"]
    # For each table, by its column of row numbers: its source, and the names to read from it.
    tables: dict[str, tuple[Source, dict[str, None]]] = {}
    for read in wanted if found.height else ():
        for stored in sorted(plan.side_of(read).columns[read].stored, key=lambda each: each.name):
            tables.setdefault(read.side + row_key(stored.table), (stored.source, {}))[1][stored.name] = None
    for key, (source, names) in tables.items():
        prefix = "baseline." * key.startswith(BASELINE)
        for name, cells in _cells(source, list(names), found[key]).items():
            is_taken = any(column.name == prefix + name for column in columns)
            table = (f"{LABELS}." if key.endswith(LABEL_ROW) else "data.") * is_taken
            columns.append(cells.alias(prefix + table + name))
    return pl.DataFrame(dict(zip(unique_names(column.name for column in columns), columns, strict=True)))


def _cells(source: Source, names: Sequence[str], numbers: pl.Series) -> Mapping[str, pl.Series]:
    """The cells of the rows with these numbers. Those of a text file stay text."""
    fields, numbers = [Field(name, "text") for name in names], numbers.cast(pl.Int64)
    is_wanted = pl.col(ROW).cast(pl.Int64).is_in(numbers.unique().implode())
    batches = source.read(fields).numbered(ROW).map(lambda frame: frame.filter(is_wanted))
    assert isinstance(batches, LocalBatches)
    frame = batches.collect("listing the rows")
    # This refuses a file that has changed since it was judged.
    source.release()
    at = pl.Series(np.searchsorted(frame[ROW].to_numpy(), numbers.fill_null(0).to_numpy()))
    at = at.set(numbers.is_null(), None)
    return {field.name: frame[field.key].gather(at) for field in fields}
