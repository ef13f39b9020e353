"""The model on the reference table, which gives the bar `reference`, calibrates estimates and scales mase."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from modelgate.contract.validate import validate
from modelgate.engine.reducer import Engine, together
from modelgate.engine.view import View
from modelgate.errors import BadData, DataError
from modelgate.gate.measure import measure
from modelgate.gate.measured import Measured
from modelgate.inference.interval import Interval
from modelgate.metrics import registry
from modelgate.metrics.definition import Call
from modelgate.metrics.drift import NO_REFERENCE
from modelgate.metrics.estimated import EstimatedCall, calibrate
from modelgate.metrics.forecasts import GAPS, series_scales
from modelgate.policy.model import Check, Columns, Policy, Rule
from modelgate.readers.source import Source
from modelgate.table.numbering import places
from modelgate.table.planner import plan_for
from modelgate.table.roles import Model, model_of
from modelgate.table.spelling import as_name
from modelgate.table.table import CheckRows, Table


class ReferenceModel:
    """The reference as a table of its own, for the checks that take a bar, calibration or scale from it."""

    def __init__(self, table: Table, source: Source, now: datetime) -> None:
        model = _reference_model(
            table.policy, [check for check in table.checks if needs_model(check)], source
        )
        self._weight = table.policy.columns.get("weight")
        # Each of these maps a check of the data to the one that is run on the reference for it.
        self._bars = {c: _bar_check(c, model) for c in table.checks if c.rule.reference == "reference"}
        self._calibrations = {
            c: _calibration_check(c) for c in table.checks if isinstance(c.rule.call, EstimatedCall)
        }
        self._scalings = {c: _scale_check(c) for c in table.checks if _takes_scales(c)}
        checks = list(
            dict.fromkeys([*self._bars.values(), *self._calibrations.values(), *self._scalings.values()])
        )
        try:
            self._name, self._table = source.name, validate(plan_for(model, checks, now, source))
            _require_same_decisions(table, self._table, self._bars)
        except BadData as bad:
            raise BadData(*(replace(e, source=e.source or source.name) for e in bad.errors)) from None
        plans = (
            measure(self._table.checks[on_reference], table.policy.max_missing)
            for on_reference in self._bars.values()
        )
        self._measured = dict(zip(self._bars.values(), Engine().run(together(plans)), strict=True))
        scales = (
            series_scales(self._table.checks[c].model, c.rule.call["season"]) for c in self._scalings.values()
        )
        self._scales = dict(zip(self._scalings, Engine().run(together(scales)), strict=True))

    def calibrating(self, table: Table) -> Table:
        """The data's table, with what scores meant in the reference, and each series' scale there."""
        checks = dict(table.checks)
        views = {c.where: self._table.checks[c].model for c in self._calibrations.values()}
        calibrations = dict(zip(views, Engine().run(together(map(calibrate, views.values()))), strict=True))
        for check in self._calibrations:
            view = replace(checks[check].model, calibration=calibrations[check.where])
            checks[check] = replace(checks[check], model=view)
        for check, scaling in self._scalings.items():
            checks[check] = _scaled(checks[check], self._scales[check], self._table.checks[scaling].model)
        return replace(table, checks=checks)

    def beside(self, check: Check, measured: Measured) -> Measured:
        """The data's results, each with the reference's value in the same slice."""
        if check not in self._bars:
            return measured
        earlier = self._measured[self._bars[check]]
        # A count against the reference is there to find a lost feed, so it expects all of its slices.
        expected = _large_slices(check, earlier, measured) if check.rule.call.metric.exact else None
        return replace(measured, reference=_in_slices(earlier, measured), expected=expected)

    def notes(self, measured: Mapping[Check, Measured]) -> Iterator[str]:
        for scales in self._scales.values():
            if count := scales["has_gaps"].sum():
                yield f"in {self._name}, {GAPS}: {count:,}"
        for check, on_reference in self._bars.items():
            own, keys = measured[check], ", ".join(map(str, check.by))
            if dropped := [str(key) for key in check.by if key not in on_reference.by]:
                yield f"{self._name} is not sliced by {', '.join(dropped)}, so those slices share a reference"
            known = _large_slices(check, self._measured[on_reference], own)
            gone = 0 if known is None or own.slices is None else int((places(known, own.slices) < 0).sum())
            if gone and own.expected is None:
                yield f"slices by {keys} that only {self._name} has are not checked: {gone:,}"
            if self._weight and not self._table.checks[on_reference].reading.weight:
                yield f'{self._name} has no column "{self._weight}", so its rows count equally'


def needs_model(check: Check) -> bool:
    return (
        check.rule.reference == "reference"
        or isinstance(check.rule.call, EstimatedCall)
        or _takes_scales(check)
    )


def _takes_scales(check: Check) -> bool:
    return bool(check.rule.call["scale"] == "reference")


def _scale_check(check: Check) -> Check:
    """A check that reads whole series, and no predictions."""
    call = check.rule.call
    metric = replace(call.metric, reads=[role for role in call.reads if role != "prediction"])
    return Check(Rule(check.rule.text, replace(call, metric=metric), ">=", 0), check.location)


def _scaled(rows: CheckRows, scales: pl.DataFrame, reference: View) -> CheckRows:
    """The check's rows, in which each series has the scale of its namesake in the reference, or NaN."""
    own, known = rows.model.series_names, reference.series_names
    index = np.zeros(1, dtype=np.intp)
    if own is not None and known is not None:
        index = places(*(pl.DataFrame(list(map(as_name, names))) for names in (own, known)))
    # The last entry is for the series that the reference lacks.
    by_number = np.full(2 if known is None else known.height + 1, np.nan)
    by_number[scales["series"].to_numpy()] = scales["scale"].to_numpy()
    return replace(
        rows,
        model=replace(rows.model, scales=by_number[index]),
        baseline=rows.baseline and replace(rows.baseline, scales=by_number[index]),
        partner=rows.partner and _scaled(rows.partner, scales, reference),
    )


def _reference_model(policy: Policy, checks: Sequence[Check], source: Source) -> Model:
    """The reference stands alone and is from another time, so neither `where` nor `label_delay` applies."""
    bare = model_of(policy, source)
    read = {name for check in checks for name in check.rule.call.reads}
    lacking = [
        role
        for role in ("weight", "cluster", "time", "fold", "seed")
        if not all(map(bare.holds, policy.columns.names(role)))
    ]
    # Ids matter only where rows repeat.
    lacking += [] if ({"fold", "seed"} & policy.columns.keys()) - {*lacking} else ["id"]
    dropped = {*lacking} - ({"time"} if read & {"time", "series"} else set())
    columns = Columns({role: name for role, name in policy.columns.items() if role not in dropped})
    types = {name: type for name, type in policy.read.types.items() if name in bare.available}
    own = replace(policy, columns=columns, read=replace(policy.read, types=types))
    own = replace(own, checks=(), where=None, label_delay=None, baseline=None, match=None, schemas=())
    return model_of(own, source)


def _bar_check(check: Check, model: Model) -> Check:
    """A check that measures the same as this one, in those of its slices that the reference has."""
    by = tuple(key for key in check.by if (key.is_decile or not key.period) and model.holds(key.column))
    call = check.rule.call
    if _takes_scales(check):
        # The reference's own rows give it those scales.
        call = replace(call, given=tuple(pair for pair in call.given if pair[0] != "scale"))
    rule = replace(
        check.rule, call=call.labelled if isinstance(call, EstimatedCall) else call, reference=None
    )
    return Check(
        rule,
        check.location,
        by=by,
        where=check.where,
        confidence=check.confidence,
        weight=check.weight,
        rollup=check.rollup,
    )


def _calibration_check(check: Check) -> Check:
    """A check that reads the labels and the scores."""
    (auc,) = registry.find("auc")
    return Check(Rule("auc", Call(auc), ">=", 0), check.location, where=check.where)


def _require_same_decisions(data: Table, earlier: Table, bars: Mapping[Check, Check]) -> None:
    for check, on_reference in bars.items():
        own, other = (
            data.checks[check].reading.model.decisions,
            earlier.checks[on_reference].reading.model.decisions,
        )
        if own != other:
            problem = f"its decisions would come from {other}, and the data's come from {own}"
            raise BadData(DataError(problem, hint="Map `prediction`, or set `threshold`, for both tables."))


def _large_slices(check: Check, earlier: Measured, measured: Measured) -> pl.DataFrame | None:
    """Those of the reference, if it is sliced as the data is."""
    if earlier.slices is None or measured.slices is None or earlier.slices.columns != measured.slices.columns:
        return None
    return earlier.slices.filter(earlier.sizes.rows[: earlier.slices.height] >= check.min_rows)


def _in_slices(earlier: Measured, measured: Measured) -> Interval:
    count = len(measured.sizes.rows)
    index = np.zeros(count, dtype=np.intp)
    if earlier.slices is not None and measured.slices is not None and measured.slices.height:
        index = places(pl.DataFrame([measured.slices[key] for key in earlier.slices.columns]), earlier.slices)
    found = earlier.model.take(index)
    absent = (index < 0) | (earlier.sizes.rows[index] == 0)
    estimate = replace(found.estimate, undefined=()).unless(absent, NO_REFERENCE)
    return replace(found, estimate=replace(estimate, undefined=estimate.undefined + found.estimate.undefined))
