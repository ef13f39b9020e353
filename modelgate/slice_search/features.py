"""The columns that may be sliced by, as a policy's SQL sees them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from modelgate.engine.terms import Array
from modelgate.errors import BadData, DataError, PolicyError
from modelgate.policy.model import Policy
from modelgate.policy.sql import columns_read, with_sources
from modelgate.readers.source import no_such_column
from modelgate.slice_search.bins import MOST_BINS, is_nameable
from modelgate.slice_search.evaluated import ROW_NUMBERS, EvaluatedRows, collect
from modelgate.table.given import Given
from modelgate.table.inputs import Input
from modelgate.table.plan import TablePlan
from modelgate.table.planner import make_plan
from modelgate.table.read import read_inputs

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx|row)s?$|^unnamed)|[a-z]I[dD]$")
# A name such as "credit_score" does not match, since it is as likely to be an input.
_OUTCOME_NAME = re.compile(
    r"(?i)^(y_\w+|truth|actual|(baseline|champion|challenger|old|new|model)_score)$"
    r"|(^|_)(pred|predicted|prediction|proba?|logit|label)(_|$)"
)


class Features:
    """`frame` has the columns to search, on the evaluated rows. `left_out` says why others are not."""

    def __init__(self, plan: TablePlan, chosen: Sequence[str], table: EvaluatedRows) -> None:
        self._plan, data, labels = plan, plan.model.data, plan.model.labels
        self.left_out: dict[str, str] = {}
        columns = list(
            dict.fromkeys([*data.columns, *(labels.columns if labels else ()), *plan.policy.derive])
        )
        barred, suspect = _role_columns(plan.policy, columns)
        for name in chosen:
            if name not in columns:
                raise BadData(no_such_column(name, columns, data.name))
            if name in barred:
                raise PolicyError(
                    f'"{name}" cannot be searched: it is or follows from the truth, an output or an id.'
                )
        names = [name for name in dict.fromkeys(chosen or columns) if name not in barred]
        if not chosen:
            outcomes = [name for name in names if name in suspect or _OUTCOME_NAME.search(name)]
            self.left_out |= dict.fromkeys(outcomes, "it may be the truth or a model's output")
            self.left_out |= {name: why for name, why in _circular(plan, table).items() if name in names}
        self.left_out |= {name: "SQL cannot name it" for name in names if not is_nameable(name)}

        whole, numbers = self._read(
            [name for name in names if name not in self.left_out], strict=bool(chosen)
        )
        # A `where` that is NULL is an error, even on a row that is then left out.
        self.nullable = {column.name for column in whole if column.has_nulls()}
        frame = whole
        if whole.width and not numbers.equals(table.row_numbers):
            on = numbers.columns
            joined = table.row_numbers.join(
                numbers.with_row_index(), on, "left", nulls_equal=True, maintain_order="left"
            )
            frame = whole[joined["index"]]
        for column in frame:
            if why := _why_unsearchable(column, table.groups, chosen=bool(chosen)):
                self.left_out[column.name] = why
        self.frame = frame.drop(self.left_out.keys() & frame.columns)
        if not self.frame.width:
            reasons = "".join(f" {name}: {why}." for name, why in list(self.left_out.items())[:10])
            hint = f"Add columns that describe each row, such as the model's inputs.{reasons}"
            raise BadData(DataError("has no column to slice by", hint=hint, source=data.name))

    def _read(self, names: Sequence[str], *, strict: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The columns as they were read, and each row's numbers in its tables."""
        if not names:
            return pl.DataFrame(), pl.DataFrame()
        reads = [Input(name, "any") for name in names]
        try:
            frame = collect(read_inputs(self._plan, reads))
        except BadData as bad:
            # A column that nobody asked for must not stop the search.
            unread = {error.column: f"it {error.problem}" for error in bad.errors if error.column in names}
            if strict or not unread:
                raise
            self.left_out |= {str(name): why for name, why in unread.items()}
            return self._read([name for name in names if name not in unread], strict=False)
        columns = {read.name: frame[read.key] for read in reads}
        whole = pl.DataFrame(
            {name: c.fill_nan(None) if c.dtype.is_float() else c for name, c in columns.items()}
        )
        return whole, frame.select(pl.selectors.by_name(*ROW_NUMBERS, require_all=False))

    def select(self, conditions: Sequence[str]) -> list[Array]:
        """The rows that meet each condition. The same code runs a check's `where`, so the two agree."""
        if not conditions:
            return []
        reads = [Input(sql, "condition") for sql in conditions]
        found = collect(read_inputs(make_plan(Policy(()), [], Given(self.frame), self._plan.now), reads))
        return [found[read.raw].fill_null(False).to_numpy() for read in reads]


def _role_columns(policy: Policy, columns: Sequence[str]) -> tuple[set[str], set[str]]:
    """Columns with a role and those derived from them; and those that a role is derived from."""
    roles = policy.columns.names() + (policy.baseline.columns.names() if policy.baseline else [])
    # A column named for another task's truth or output is very likely one too.
    defaults = ["label", "target", "score", "prediction"]
    defaults += [name for name, role in policy.task.roles.items() if role.by_name]
    patterns = [name for name in roles if "*" in name]
    barred = {*roles, *defaults, *(name for name in columns if any(fnmatchcase(name, p) for p in patterns))}
    # These say which forecast a row is, and are worth slicing by even when they make up its id.
    barred -= set(policy.columns.names("time", "series"))
    sources = with_sources(barred, policy.derive)
    for names in (barred, sources):
        _add_derived(names, policy)
    return barred, sources


def _circular(plan: TablePlan, table: EvaluatedRows) -> dict[str, str]:
    """Columns whose slices would only repeat the question, as "x is null" does for missing(column=x)."""
    policy, (check,) = plan.policy, plan.readings
    measured = set() if policy.task.truths_read(table.call) else set(check.measured_columns())
    _add_derived(measured, policy)
    times = policy.columns.names("time") if table.since else []
    reasons = dict.fromkeys(sorted(measured), "the metric reads it")
    return reasons | dict.fromkeys(times, "--since splits by it")


def _add_derived(names: set[str], policy: Policy) -> None:
    for name, sql in policy.derive.items():
        if names.intersection(columns_read(sql)):
            names.add(name)


def _why_unsearchable(column: pl.Series, groups: Array | None, *, chosen: bool) -> str | None:
    kinds = (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Date, pl.Datetime)
    if not (column.dtype.is_numeric() or column.dtype in kinds):
        return f"it holds {column.dtype.base_type()} values"
    if not chosen and _is_id(column):
        return "it looks like an id"
    if groups is not None:
        pairs = pl.DataFrame({"group": groups, "value": column})
        if pairs.n_unique() > np.count_nonzero(np.bincount(groups)):
            return "it varies within a query or series"
    return None


def _is_id(column: pl.Series) -> bool:
    head = column.head(10_000).drop_nulls()
    distinct = head.n_unique()
    if _ID_NAME.search(column.name):
        return distinct > min(MOST_BINS, len(head) / 2)
    if not column.dtype.is_numeric() or not distinct or distinct < len(head):
        return False
    # Whole numbers that never repeat, and either rise or leave few gaps: a row number.
    values = column.drop_nulls().cast(pl.Float64).to_numpy()
    return bool(
        (values == np.floor(values)).all() and (np.ptp(values) < 2 * len(values) or column.is_sorted())
    )
