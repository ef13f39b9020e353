"""From a check's measurements to its Outcome: small, absent and waived slices, gaps and ratios."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from modelgate.engine.terms import Array
from modelgate.errors import BadData, DataError, did_you_mean
from modelgate.gate.judge import judge
from modelgate.gate.measured import Measured, Sizes
from modelgate.gate.naming import measure_name, outcome_of
from modelgate.gate.results import Results, unmeasured
from modelgate.gate.watch import AlarmBudget, judge_watch
from modelgate.inference import across
from modelgate.inference.interval import Interval
from modelgate.policy.model import Check, Slice
from modelgate.report.outcome import Outcome
from modelgate.table.numbering import order_of, places, sorted_names
from modelgate.table.spelling import as_name

NO_PAIR = "it needs two slices that are large enough"

# An earlier run's results for a check's `measure`, in these slices.
Previous = Callable[[str, pl.DataFrame | None], Interval]
# The results of some slices, and those slices' names.
Listing = tuple[pl.DataFrame, pl.DataFrame]


class Setting(NamedTuple):
    """What judging a check needs, beside its own measurements."""

    today: date
    previous: Previous | None = None
    budget: AlarmBudget | None = None
    # How many columns its pattern stands for.
    columns: int = 1


def conclude(check: Check, measured: Measured, setting: Setting) -> Outcome:
    return _Conclusion(check, measured, setting).outcome()


class _Conclusion:
    def __init__(self, check: Check, measured: Measured, setting: Setting) -> None:
        self.check, self.measured, self.setting = check, measured, setting
        self.slices = measured.slices
        # A slice of the reference is never too small: that it has shrunk is what a count should find.
        is_in_reference = self._among(measured.expected)
        # A slice that lost its rows is not a small slice. Any of them might have been of the rarer class.
        sizes = measured.sizes
        few_of_class = (sizes.class_rows + sizes.missing < check.min_class_rows) & ~is_in_reference
        few = (sizes.wanted < check.min_rows) & ~is_in_reference
        self.small = {
            f"fewer than {check.min_class_rows:,} rows of the rarer class": few_of_class,
            f"fewer than {check.min_rows:,} rows": few,
        }
        self.judged = ~(few_of_class | few)

    def _among(self, names: pl.DataFrame | None) -> Array:
        """Which of the results are for one of these slices."""
        found = np.full(len(self.measured.sizes.rows), False)
        if names is not None and self.slices is not None:
            at = places(names, self.slices)
            found[at[at >= 0]] = True
        return found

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
            skipped = Results(self.measured.sizes)
            return self._assemble(self._across(absent), [self._listing(skipped, ~self.judged), *absent])

        measured, shown = self.measured, np.full(slices.height, True)
        if check.rule.to is not None:
            measured, base = self._against(check.rule.to, slices)
            shown[base] = False
        whole = None
        if not (self.judged & shown).any():
            whole = unmeasured(
                measured.sizes.total(np.full(len(shown), True)),
                "every slice is too small" if shown.all() else NO_PAIR,
            )
        return self._assemble(whole, [self._listing(self._judge(measured), shown), *absent])

    def _judge(self, measured: Measured) -> Results:
        check, setting = self.check, self.setting
        if check.rule.reference == "previous":
            assert setting.previous is not None
            measured = replace(measured, reference=setting.previous(measure_name(check), measured.slices))
        measured = measured.compared(check.rule)
        if check.watch:
            assert setting.budget is not None
            return judge_watch(check, measured, setting.budget)
        slices = 1 if measured.slices is None else max(int(self.judged.sum()), 1)
        return judge(check, measured, slices * setting.columns)

    def _listing(self, results: Results, shown: Array) -> Listing:
        assert self.slices is not None
        for reason, small in self.small.items():
            results.mark(small, "skipped", reason)
        self._waive(results, self.slices)
        if shown.all():
            return results.table(), self.slices
        return results.table().filter(shown), self.slices.filter(shown)

    def _absent(self, slices: pl.DataFrame) -> list[Listing]:
        listed = [slice_frame(self.check.expect, slices.columns)] if self.check.expect else []
        listed += [] if self.measured.expected is None else [self.measured.expected]
        if not listed:
            return []
        expected = sorted_names(listed)
        absent = expected.filter(places(expected, slices) < 0)
        if absent.is_empty():
            return []
        results = Results(Sizes.of(np.zeros(absent.height)))
        results.mark(True, "undefined", "this expected slice has no rows")
        self._waive(results, absent)
        return [(results.table(), absent)]

    def _across(self, absent: Sequence[Listing]) -> Results:
        """The one result of a gap or a ratio over all slices."""
        assert self.slices is not None
        chosen = self.judged
        measured, sizes = self.measured, self.measured.sizes.total(chosen)
        if absent:
            return unmeasured(sizes, "an expected slice has no rows")
        if chosen.sum() < 2:
            return unmeasured(sizes, NO_PAIR)
        for whose, interval in (
            ("", measured.model),
            (f" for the {self.check.rule.reference}", measured.reference),
        ):
            if interval and (undefined := np.flatnonzero(chosen & ~interval.estimate.defined)).size:
                first = int(undefined[0])
                why = next((f": {text}" for slices, text in interval.estimate.undefined if slices[first]), "")
                return unmeasured(
                    sizes, f"undefined{whose} in the slice {_describe(self.slices.row(first))}{why}"
                )
        combine = across.gap if self.check.rule.across == "gap" else across.ratio
        reference = measured.reference and combine(measured.reference, chosen)
        return self._judge(Measured(None, sizes, combine(measured.model, chosen), reference))

    def _against(self, to: Slice, slices: pl.DataFrame) -> tuple[Measured, Array]:
        """Each slice's ratio to the slice `to`, and the place of that one."""
        found = places(slice_frame([to], slices.columns), slices)
        if found[0] < 0:
            names = [_describe(row) for row in slices.head(1000).iter_rows()]
            hint = f"The slices are: {'; '.join(names[:20])}.{did_you_mean(_describe(to), names)}"
            problem = (
                f'has no slice "{_describe(to)}", which `{self.check.rule.text}` compares the others with'
            )
            raise BadData(DataError(problem, ", ".join(map(str, self.check.by)), hint=hint))
        base = np.repeat(found, slices.height)
        model, reference = (
            b and across.ratio_to(b, base, _describe(to))
            for b in (self.measured.model, self.measured.reference)
        )
        assert model is not None
        estimate = model.estimate.unless(~self.judged[base], f"the slice {_describe(to)} is too small")
        return replace(self.measured, model=replace(model, estimate=estimate), reference=reference), found

    def _waive(self, results: Results, slices: pl.DataFrame | None) -> None:
        waivers = [waiver for waiver in self.check.waivers if self.setting.today <= waiver.until]
        named = [waiver.slice for waiver in waivers if waiver.slice is not None]
        found = iter(
            places(slice_frame(named, slices.columns), slices) if named and slices is not None else ()
        )
        failing = results.are("fail", "undefined", "inconclusive")
        for waiver in waivers:
            covered = (
                failing if waiver.slice is None else failing & (np.arange(len(failing)) == next(found, -1))
            )
            results.mark(covered, "waived", f"until {waiver.until}: {waiver.reason}")
            failing = failing & ~covered

    def _assemble(self, whole: Results | None, parts: Sequence[Listing]) -> Outcome:
        """`whole` is a result that is about the whole check, if there is one."""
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


def _describe(values: Slice) -> str:
    return ", ".join("null" if value is None else value for value in values)


def slice_frame(values: Sequence[Slice], keys: Sequence[str]) -> pl.DataFrame:
    columns = (as_name(pl.Series(own, dtype=pl.String)) for own in zip(*values, strict=True))
    return pl.DataFrame(dict(zip(keys, columns, strict=True)))
