"""A check that the threshold must meet. It is judged at a few thresholds, and predicted at the rest."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import polars as pl

from modelgate.choice.ranking import corrected
from modelgate.choice.sweep import Sweep
from modelgate.engine.terms import Array
from modelgate.gate.judge import Bar
from modelgate.gate.measured import Measured
from modelgate.gate.outcomes import Setting, conclude, slice_frame
from modelgate.inference.estimate import Estimate
from modelgate.inference.interval import Interval
from modelgate.policy.model import Check
from modelgate.report.outcome import Outcome
from modelgate.table.numbering import places

# These only rise, or only fall, with the threshold. If any threshold is proven falsely, then so is the one
# nearest to the bar, so trying them all is like trying one.
_MONOTONE = ("recall", "fnr", "specificity", "fpr", "selection_rate")
# Neighbouring thresholds share most of their rows. Luck has about this many fresh tries each time that the
# positive decisions grow e-fold; benchmarks/simulation/choosing.py checks the figure.
_TRIES_PER_GROWTH = 5


class Constraint:
    def __init__(self, check: Check, sweep: Sweep, probe: Measured, setting: Setting, proofs: int) -> None:
        """`probe` is the check at any threshold. `proofs` is how many checks ask for proof."""
        self.sweep, self._setting = sweep, setting
        self._judged = np.full(len(probe.model.value), True)
        self._base: Array | None = None
        if probe.slices is not None and probe.slices.height:
            self._leave_out_slices(check, probe, probe.slices)
        if check.confidence:
            tries: float = proofs
            if check.rule.across or check.rule.call.metric.name not in _MONOTONE:
                growths = math.log(max(probe.sizes.rows.max(), 3))
                tries *= _TRIES_PER_GROWTH * growths * max(self._judged.sum(), 1)
            check = corrected(check, tries)
        self.check = check
        reference = None
        if probe.reference:
            values = probe.reference.value[None]
            reference = Interval(Estimate(self._compared(values, values)[0]))
        self._bar = Bar.of(check.rule, reference)
        # By threshold tried: how far inside the bar the value had to be to pass.
        self._needed_margin: dict[float, float] = {}

    def _leave_out_slices(self, check: Check, probe: Measured, slices: pl.DataFrame) -> None:
        """Finds the small and the waived slices, as those that do not fail a rule which nothing can meet."""
        rule = check.rule
        unmet = replace(
            rule, operator=">", bar=math.inf, upper_bar=None, reference=None, across=None, to=None
        )
        alone = Measured(slices, probe.sizes, Interval(probe.model.estimate))
        outcome = conclude(replace(check, rule=unmet, expect=(), confidence=None), alone, self._setting)
        assert outcome.slices is not None
        statuses = outcome.table["status"][outcome.overall :].gather(places(slices, outcome.slices))
        excused = ["skipped"] if rule.across and not rule.to else ["skipped", "waived"]
        self._judged = ~statuses.is_in(excused).to_numpy()
        if rule.to:
            self._base = places(slice_frame([rule.to], slices.columns), slices)
            self._judged[self._base] = False

    def _compared(self, low: Array, high: Array) -> tuple[Array, Array]:
        """From bounds on each slice's value, bounds on what is held against the bar."""
        across, judged = self.check.rule.across, self._judged
        if across == "ratio":
            low = low.clip(0)
        if self._base is not None:
            return low[:, judged] / high[:, self._base], high[:, judged] / low[:, self._base]
        low, high = low[:, judged], high[:, judged]
        if not across or not judged.any():
            return low, high
        least, most = ([how(end, axis=1, keepdims=True) for end in (low, high)] for how in (np.min, np.max))
        if across == "gap":
            return most[0] - least[1], most[1] - least[0]
        return least[0] / most[1], least[1] / most[0]

    def holds(self, thresholds: Array, half: int | None, *, proven: bool) -> Array:
        """Whether the value meets the bar at each threshold; if `proven`, with room for its interval."""
        values = self.sweep.values(thresholds, half)
        (values, _), needed = self._compared(values, values), self._margin_at(thresholds, proven)
        return np.asarray(self._bar.holds_all(values - needed, values + needed).all(axis=1))

    def may_hold(self, low: Array, high: Array, half: int | None, *, proven: bool) -> Array:
        """Whether the check may hold at some threshold between each `low` and its `high`."""
        least, most, undefined = self.sweep.bounds(low, high, half)
        (least, most), needed = self._compared(least, most), self._margin_at(low, proven)
        misses = self._bar.holds_none(least + needed, most - needed) | np.isinf(needed)
        return np.asarray(~misses.any(axis=1) & ~undefined[:, self._judged].any(axis=1))

    def _margin_at(self, thresholds: Array, proven: bool) -> Array:
        """Between two thresholds that were tried, the margin needed is at least the smaller of theirs."""
        tried = sorted(self._needed_margin) if proven else []
        known = np.array([0, *(self._needed_margin[each] for each in tried), 0])
        by_gap: Array = np.minimum(known[:-1], known[1:])
        return by_gap[np.searchsorted(tried, thresholds, "right"), None]

    def judge(self, threshold: float, measured: Measured) -> Outcome:
        """Judges the check as the gate does, and records the margin that it needed there."""
        outcome = conclude(self.check, measured, self._setting)
        results = outcome.table.filter(pl.col("status").is_in(["pass", "inconclusive", "fail"]))
        margin, proven = results["margin"].to_numpy(), self._proven_margin(results)
        needed = np.nan_to_num(margin.min(initial=np.inf) - proven.min(initial=np.inf))
        # Something else than the interval's width is in the way, such as too few clusters.
        is_barred = not outcome.holds and (outcome.counts["undefined"] or not (proven <= 0).any())
        self._needed_margin[threshold] = math.inf if is_barred else float(needed)
        return outcome

    def _proven_margin(self, results: pl.DataFrame) -> Array:
        if not self.check.confidence:
            return results["margin"].to_numpy()
        rule = self.check.rule
        low, high = (
            pl.coalesce(pl.col(f"difference_{end}") + pl.col("reference"), end, "value")
            for end in ("low", "high")
        )
        if rule.operator in ("<", "<="):
            return results.select(pl.col("bar") - high).to_series().to_numpy()
        upper = math.inf if rule.upper_bar is None else rule.upper_bar
        return results.select(pl.min_horizontal(low - pl.col("bar"), upper - high)).to_series().to_numpy()
