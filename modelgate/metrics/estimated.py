"""A binary metric without labels: each row counts as a positive by the chance that its score gives it.

The chances come from an isotonic regression on the reference table, as in confidence-based performance
estimation. The estimate is blind if scores no longer mean what they did there.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from modelgate.engine.curve import Steps, rank
from modelgate.engine.kernels.counting import bin_between
from modelgate.engine.reducer import Batches, Plan, together
from modelgate.engine.rows import Batch
from modelgate.engine.sums import Moments, Sum
from modelgate.engine.terms import Array, Column, Term, apply
from modelgate.engine.view import Selection, View
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.estimate import Estimate, Influence, Reason
from modelgate.inference.interval import score_interval
from modelgate.metrics.definition import FINITE, Call, Domain

if TYPE_CHECKING:
    import polars as pl

# The calibration's own noise is estimated in this many ranges of the score, of equal weight.
RANGES = 10
# A chance stays this far from 0 and 1, since every row needs a positive weight.
_LEAST = 1e-15
_LABEL, _CHANCE, _RANGE = "\x1festimated label", "\x1festimated chance", "\x1frange of scores"


@dataclass(frozen=True)
class EstimatedCall(Call):
    # The metric as it would be measured with labels.
    labelled: Call = field(kw_only=True)

    def __str__(self) -> str:
        return f"estimated({self.labelled})"


def estimated(call: Call) -> EstimatedCall:
    reads: Mapping[str, Domain] = {"score": FINITE} | {n: d for n, d in call.reads.items() if n != "label"}
    metric = replace(
        call.metric,
        name=f"estimated_{call.metric.name}",
        reads=reads,
        measure=_measure,
        naive=None,
        cannot=call.metric.cannot | {"baseline"},
    )
    return EstimatedCall(metric, call.given, labelled=call)


def isotonic(positives: Array, totals: Array) -> tuple[Array, Array]:
    """Pools neighbours until their shares of positives rise. Gives each pool's first place and share."""
    starts = np.arange(len(totals))
    while not (rises := np.append(True, np.diff(positives / totals) > 0)).all():
        first = np.flatnonzero(rises)
        starts = starts[first]
        positives, totals = np.add.reduceat(positives, first), np.add.reduceat(totals, first)
    return starts, positives / totals


@dataclass(frozen=True, eq=False)
class Calibration:
    # Chances are interpolated between these points.
    scores: tuple[float, ...]
    chances: tuple[float, ...]
    # Where each range but the last ends; and the variance of the mean chance in each.
    edges: tuple[float, ...]
    variances: tuple[float, ...]
    _tables: dict[tuple[Batches, Term], Batches] = field(default_factory=dict, init=False)

    def doubled(self, table: Batches, score: Term) -> Batches:
        """Each row as a positive and as a negative. Estimates share the table, and so its passes."""
        if (table, score) not in self._tables:
            step = partial(_as_both_classes, self.scores, self.chances, self.edges, score)
            self._tables[table, score] = table.map(step, keep="if small")
        return self._tables[table, score]


def _positives_by_score(steps: Steps) -> tuple[Array, Array, Array]:
    some = steps.positive > 0
    return steps.score()[some], steps.positive[some], steps.squares[0][some]


def calibrate(reference: View) -> Plan[Calibration | None]:
    label, score, selection = reference["label"], reference["score"], reference.selection
    sides = yield from together(
        rank(selection, [(side, score)]) for side in (label, apply(np.logical_not, label))
    )
    if not sides[0].rows.all():
        return None
    selection.table.require_room(int(sides[0].rows.sum()), "calibrating on the reference")
    found = [
        [np.concatenate(own) for own in zip(*side.curve.map(_positives_by_score), strict=True)]
        for side in sides
    ]
    values, weights, squares = (np.concatenate(own) for own in zip(*found, strict=True))
    # Both sides are in order already, which a stable sort makes use of.
    order = np.argsort(-values, kind="stable")[::-1]
    values, weights, squares = values[order], weights[order], squares[order]
    is_positive = order < len(found[0][0])
    first = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    pools, chances = isotonic(*(np.add.reduceat(own, first) for own in (weights * is_positive, weights)))
    starts = first[pools]
    points = np.unique([starts, np.append(starts[1:], len(values)) - 1])
    chance_at = chances.repeat(np.diff(starts, append=len(values)))

    below = weights.cumsum()
    edges = np.unique(values[below.searchsorted(np.arange(1, RANGES) / RANGES * below[-1])])
    bounds = [0, *values.searchsorted(edges, "right"), len(values)]
    errors = squares * (is_positive - chance_at) ** 2
    spread, weight, square = (
        np.array([own[a:b].sum() for a, b in pairwise(bounds)]) for own in (errors, weights, squares)
    )
    # A few rows may be fitted without any error, so each range gets that of one more row, at even odds.
    unseen = np.nan_to_num(square / weight) ** 2 / 4
    parts = (
        values[points],
        chance_at[points].clip(_LEAST, 1 - _LEAST),
        edges,
        np.nan_to_num((spread + unseen) / weight**2),
    )
    return Calibration(*(tuple(part.tolist()) for part in parts))


def _as_both_classes(
    scores: Sequence[float],
    chances: Sequence[float],
    edges: Sequence[float],
    score: Term,
    frame: pl.DataFrame,
) -> pl.DataFrame:
    import polars as pl

    values = Batch(frame).rows(Selection(None)).array(score)  # type: ignore[arg-type]
    chance = pl.Series(_CHANCE, np.interp(values, scores, chances))
    frame = frame.with_columns(pl.Series(_RANGE, bin_between(values, edges).astype(np.int8) - 1))
    return pl.concat(
        frame.with_columns(own, pl.lit(label, pl.UInt8).alias(_LABEL))
        for label, own in ((1, chance), (0, 1 - chance))
    )


def _measure(view: View, call: Call) -> Plan[Estimate]:
    assert isinstance(call, EstimatedCall)
    selection, calibration = view.selection, view.calibration
    if calibration is None:
        everywhere = np.full(selection.slice_count, True)
        return Estimate(
            everywhere * np.nan, (Reason(everywhere, "the reference needs rows of both classes"),)
        )
    doubled = replace(
        selection.unclustered,
        table=calibration.doubled(selection.table, view["score"]),
        weight=apply(np.multiply, Column(_CHANCE), selection.weight or 1.0),
    )
    own = replace(view, selection=doubled, inputs={**view.inputs, "label": Column(_LABEL)}, paired=True)
    estimate = yield from call.labelled.metric.measure(own, call.labelled)
    plain = Estimate(estimate.value, estimate.undefined, shown=estimate.shown, threshold=estimate.threshold)
    if (influence := estimate.influence) is None:
        return plain
    variance = yield from _variance(influence, selection.weight, calibration)
    steps = influence.step_down, influence.step_up
    return replace(
        plain,
        ends=lambda tail: score_interval(
            estimate.value, variance, steps, influence.limits, normal_quantile(tail)
        ),
    )


def _variance(influence: Influence, weight: Term | None, calibration: Calibration) -> Plan[Any]:
    """The metric's variance if labels were drawn by their chances, plus that of the calibration."""
    gradient = influence.gradient()
    by_chance = apply(_by_chance, gradient, Column(_LABEL), Column(_CHANCE))
    sampling, moved = yield [
        Sum(influence.selection, apply(np.multiply, apply(np.square, gradient), weight or 1.0)),
        Moments(influence.selection, by_chance, Column(_RANGE), len(calibration.variances), highest=1),
    ]
    return sampling + moved.total**2 @ calibration.variances


def _by_chance(gradient: Array, label: Array, chance: Array) -> Array:
    """A higher chance moves weight from a row's negative copy to its positive one."""
    return np.where(label, gradient, -gradient) / chance
