"""A check whose `column=` is a pattern is measured as one check a column, and reported as one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from modelgate.errors import listed
from modelgate.gate.measured import Measured, undefined
from modelgate.gate.naming import measure_name, outcome_of
from modelgate.gate.outcomes import Previous, Setting, conclude
from modelgate.inference.interval import Interval
from modelgate.policy.model import Check
from modelgate.policy.rules import has_pattern, reads_reference
from modelgate.policy.sql import with_sources
from modelgate.readers.source import Source
from modelgate.report.outcome import Outcome
from modelgate.table.patterns import Matches, matching_columns
from modelgate.table.roles import Model
from modelgate.table.table import Table

KEY = "column"


class Expansion(NamedTuple):
    check: Check
    matches: Matches
    by_column: Mapping[str, Check]

    @classmethod
    def of(cls, check: Check, model: Model, reference: Source | None) -> Expansion:
        matches = matching_columns(check.rule.call, model, reference if reads_reference(check.rule) else None)
        # The column is the last key of a slice.
        expected = [str(values[-1]) for values in check.expect if values[-1] not in matches.columns]
        absent = matches.absent | dict.fromkeys(expected, "no column of this name matches")
        columns = dict.fromkeys([*matches.columns, *expected])
        return cls(check, matches._replace(absent=absent), {name: _on(check, name) for name in columns})

    @property
    def measurable(self) -> list[Check]:
        return [check for name, check in self.by_column.items() if name not in self.matches.absent]

    def notes(self, table: Table) -> Iterator[str]:
        policy = table.policy
        names = [read.name for rows in table.checks.values() for read in rows.reading.inputs]
        read = with_sources([*names, *policy.columns.names("id")], policy.derive)
        unread = [
            n
            for n in self.matches.with_role
            if n not in read and not any(s.covers(n) for s in policy.schemas)
        ]
        if unread:
            yield f"* leaves out columns that have a role, and no check reads these: {listed(unread, 10)}"
        if unsuited := self.matches.unsuited:
            yield f"{self.check.rule.call} leaves out columns that it does not suit: {listed(unsuited, 10)}"

    def conclude(self, measured: Mapping[Check, Measured], setting: Setting, rows: int) -> Outcome:
        """A result that is about a whole column has null for the other slice keys."""
        names, outcomes = sorted(self.by_column), {}
        for name, check in self.by_column.items():
            own = setting._replace(columns=len(names))
            if setting.previous:
                own = own._replace(previous=partial(_previous, setting.previous, self.check, name))
            absent = self.matches.absent.get(name)
            outcomes[name] = conclude(
                check, undefined(np.array([rows]), absent) if absent else measured[check], own
            )
        keys = next((own.slices.columns for own in outcomes.values() if own.slices is not None), [])
        table = pl.concat([outcomes[name].table for name in names], how="diagonal_relaxed")
        slices = pl.concat([_slices(outcomes[name], keys, name) for name in names])
        outcome = outcome_of(self.check, table, slices)
        return replace(outcome, by=tuple(slices.columns))


def expand(checks: Sequence[Check], model: Model, reference: Source | None) -> dict[Check, Expansion]:
    return {check: Expansion.of(check, model, reference) for check in checks if has_pattern(check.rule)}


def measurable(checks: Sequence[Check], expansions: Mapping[Check, Expansion]) -> list[Check]:
    """The checks, with each pattern replaced by its columns."""
    nested = (expansions[check].measurable if check in expansions else [check] for check in checks)
    return list(dict.fromkeys(check for own in nested for check in own))


def _with_column(slices: pl.DataFrame | None, name: str) -> pl.DataFrame:
    column = pl.Series(KEY, [name])
    return column.to_frame() if slices is None else slices.hstack([column.new_from_index(0, slices.height)])


def _previous(previous: Previous, check: Check, name: str, _: str, slices: pl.DataFrame | None) -> Interval:
    return previous(measure_name(check), _with_column(slices, name))


def _slices(outcome: Outcome, keys: Sequence[str], name: str) -> pl.DataFrame:
    if not keys:
        return _with_column(None, name)
    whole = pl.DataFrame(schema=dict.fromkeys(keys, pl.String)).clear(outcome.overall)
    return _with_column(whole if outcome.slices is None else pl.concat([whole, outcome.slices]), name)


def _on(check: Check, name: str) -> Check:
    call = check.rule.call
    call = replace(call, given=tuple((key, name if key == KEY else value) for key, value in call.given))
    waivers = [
        replace(waiver, slice=waiver.slice and (waiver.slice[:-1] or None))
        for waiver in check.waivers
        if waiver.slice is None or waiver.slice[-1] == name
    ]
    expect = [values[:-1] for values in check.expect if values[-1] == name and values[:-1]]
    rule = replace(check.rule, call=call, text=check.rule.text.replace(str(check.rule.call), str(call), 1))
    return replace(check, rule=rule, waivers=tuple(waivers), expect=tuple(expect))
