"""From a check's measurements to its Outcome: small, absent and waived slices, gaps and ratios."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from modelgate.data.codes import order_of, places, sorted_names
from modelgate.data.convert import as_name
from modelgate.errors import BadData, DataError, did_you_mean
from modelgate.gate.judge import judge
from modelgate.gate.measure import Measured, bar_factor
from modelgate.gate.results import Results, unmeasured
from modelgate.inference import across
from modelgate.inference.interval import Bounds
from modelgate.inference.paired import unpaired_difference
from modelgate.policy.model import Check, Slice
from modelgate.policy.rules import subject
from modelgate.policy.values import spell_seconds
from modelgate.report.outcome import Outcome
from modelgate.summary.terms import Array

# An earlier run's results for a check's `measure`, in these slices.
Previous = Callable[[str, pl.DataFrame | None], Bounds]


def scope_in_words(check: Check) -> str | None:
    parts = [f"where {check.where}"] if check.where else []
    parts += [f"last {spell_seconds(check.last.total_seconds())}"] if check.last else []
    return ", ".join(parts) or None


def measure_name(check: Check) -> str:
    """What stays the same when only the bar is edited."""
    by = f"by {', '.join(map(str, check.by))}" if check.by else None
    return " ".join(filter(None, (subject(check.rule), by, scope_in_words(check))))


def describe(values: Slice) -> str:
    return ", ".join("null" if value is None else value for value in values)


def outcome_of(check: Check, table: pl.DataFrame, slices: pl.DataFrame | None = None) -> Outcome:
    rule = check.rule
    return Outcome(
        rule.text,
        rule.call.metric.name,
        measure_name(check),
        table,
        slices,
        by=tuple(map(str, check.by)),
        operator=rule.operator,
        upper_bar=rule.upper_bar,
        reference=rule.reference,
        severity=check.severity,
        name=check.name,
        location=check.location,
        scope=scope_in_words(check),
        confidence=check.confidence,
        inconclusive_passes=check.inconclusive_passes,
        unit=None if rule.across == "ratio" else rule.call.metric.unit,
    )


def conclude(check: Check, measured: Measured, today: date, previous: Previous | None = None) -> Outcome:
    return _Conclusion(check, measured, today, previous).outcome()


class _Conclusion:
    def __init__(self, check: Check, measured: Measured, today: date, previous: Previous | None) -> None:
        self.check, self.measured, self.today, self.previous = check, measured, today, previous
        self.slices = measured.slices
        self.small = {
            f"fewer than {check.min_class_rows:,} rows of the rarer class": measured.class_rows
            < check.min_class_rows,
            f"fewer than {check.min_rows:,} rows": measured.rows < check.min_rows,
        }
        self.judged = ~np.logical_or(*self.small.values())

    def outcome(self) -> Outcome:
        check, slices = self.check, self.slices
        if slices is None:
            results = self._judge(self.measured)
            for reason, small in self.small.items():
                results.mark(small, "undefined", reason)
            return self._assemble(results, [])
        absent = self._absent(slices)
        if slices.is_empty():
            return self._assemble(None if absent else unmeasured(0, "there are no rows"), absent)
        if check.rule.across and check.rule.to is None:
            skipped = Results(self.measured.rows)
            return self._assemble(self._across(absent), [self._listed(skipped, ~self.judged), *absent])

        measured, shown = self.measured, np.full(slices.height, True)
        if check.rule.to is not None:
            measured, base = self._against(check.rule.to, slices)
            shown[base] = False
        whole = None
        if not (self.judged & shown).any():
            whole = unmeasured(
                measured.rows.sum(), "every slice is too small" if shown.any() else "it needs two slices"
            )
        return self._assemble(whole, [self._listed(self._judge(measured), shown), *absent])

    def _judge(self, measured: Measured) -> Results:
        rule = self.check.rule
        if rule.reference == "previous":
            assert self.previous is not None
            measured = replace(measured, reference=self.previous(measure_name(self.check), measured.slices))
        if measured.reference and not measured.difference:
            factors = np.ones_like(measured.model.value), bar_factor(rule, measured.reference.value)
            difference, excess = (unpaired_difference(measured.model, measured.reference, f) for f in factors)
            measured = replace(measured, difference=difference, excess=excess)
        return judge(self.check, measured, 1 if measured.slices is None else max(int(self.judged.sum()), 1))

    def _listed(self, results: Results, shown: Array) -> tuple[pl.DataFrame, pl.DataFrame]:
        assert self.slices is not None
        for reason, small in self.small.items():
            results.mark(small, "skipped", reason)
        self._waive(results, self.slices)
        return (
            (results.table(), self.slices)
            if shown.all()
            else (results.table().filter(shown), self.slices.filter(shown))
        )

    def _absent(self, slices: pl.DataFrame) -> list[tuple[pl.DataFrame, pl.DataFrame]]:
        if not self.check.expect:
            return []
        expected = sorted_names([_frame(self.check.expect, slices.columns)])
        absent = expected[places(expected, slices).is_null().arg_true()]
        if absent.is_empty():
            return []
        results = Results(np.zeros(absent.height))
        results.mark(True, "undefined", "this expected slice has no rows")
        self._waive(results, absent)
        return [(results.table(), absent)]

    def _across(self, absent: Sequence[tuple[pl.DataFrame, pl.DataFrame]]) -> Results:
        assert self.slices is not None
        chosen = self.judged
        measured, rows = self.measured, self.measured.rows[chosen].sum(keepdims=True)
        if absent:
            return unmeasured(rows[0], "an expected slice has no rows")
        if chosen.sum() < 2:
            return unmeasured(rows[0], "it needs two slices that are large enough")
        for whose, bounds in (
            ("", measured.model),
            (f" for the {self.check.rule.reference}", measured.reference),
        ):
            if bounds and (undefined := np.flatnonzero(chosen & ~bounds.estimate.defined)).size:
                first = int(undefined[0])
                why = next((f": {text}" for slices, text in bounds.estimate.undefined if slices[first]), "")
                return unmeasured(
                    rows[0], f"undefined{whose} in the slice {describe(self.slices.row(first))}{why}"
                )
        combine = across.gap if self.check.rule.across == "gap" else across.ratio
        reference = measured.reference and combine(measured.reference, chosen)
        return self._judge(Measured(None, rows, rows, combine(measured.model, chosen), reference))

    def _against(self, to: Slice, slices: pl.DataFrame) -> tuple[Measured, Array]:
        found = np.flatnonzero(_matching(slices, to))
        if not found.size:
            names = [describe(row) for row in slices.head(1000).iter_rows()]
            hint = f"The slices are: {'; '.join(names[:20])}.{did_you_mean(describe(to), names)}"
            problem = (
                f'has no slice "{describe(to)}", which `{self.check.rule.text}` compares the others with'
            )
            raise BadData(DataError(problem, ", ".join(map(str, self.check.by)), hint=hint))
        base = np.repeat(found, slices.height)
        model, reference = (
            b and across.ratio_to(b, base, describe(to))
            for b in (self.measured.model, self.measured.reference)
        )
        assert model is not None
        estimate = model.estimate.unless(~self.judged[base], f"the slice {describe(to)} is too small")
        return replace(self.measured, model=replace(model, estimate=estimate), reference=reference), found

    def _waive(self, results: Results, slices: pl.DataFrame | None) -> None:
        for waiver in self.check.waivers:
            if self.today <= waiver.until and (waiver.slice is None or slices is not None):
                covered = True if waiver.slice is None or slices is None else _matching(slices, waiver.slice)
                failing = results.are("fail", "undefined", "inconclusive")
                results.mark(covered & failing, "waived", f"until {waiver.until}: {waiver.reason}")

    def _assemble(self, whole: Results | None, parts: Sequence[tuple[pl.DataFrame, pl.DataFrame]]) -> Outcome:
        if whole:
            self._waive(whole, None)
        tables = [whole.table()] if whole else []
        parts = [(table, slices) for table, slices in parts if table.height]
        if not parts:
            return outcome_of(self.check, tables[0])
        table, slices = (pl.concat(frames) for frames in zip(*parts, strict=True))
        if len(parts) > 1 or self.check.rule.call["class"] == "each":
            order = order_of(slices)
            table, slices = table[order], slices[order]
        return outcome_of(self.check, pl.concat([*tables, table]), slices)


def _frame(values: Sequence[Slice], keys: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(
        [
            as_name(pl.Series(own, dtype=pl.String)).alias(key)
            for key, own in zip(keys, zip(*values, strict=True), strict=True)
        ]
    )


def _matching(slices: pl.DataFrame, wanted: Slice) -> Array:
    named = _frame([wanted], slices.columns)
    matches = [slices[column.name].alias("").eq_missing(column[0]).to_numpy() for column in named]
    return np.asarray(np.all(matches, axis=0))
