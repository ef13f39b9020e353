"""The numbers behind the HTML report's charts.

A first pass takes a rough look at the values, only to choose thresholds and bins that suit their scale.
A second adds up every row, so that each point drawn is exact.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from modelgate.engine.counts import Counts
from modelgate.engine.kernels.counting import bin_between
from modelgate.engine.reducer import Engine, Plan, both, together
from modelgate.engine.terms import Apply, Array, Term, apply
from modelgate.engine.view import View
from modelgate.errors import BadData
from modelgate.gate.chart_sums import BandSums, RoughQuantiles, ScoreBins
from modelgate.gate.naming import scope_in_words
from modelgate.metrics import registry
from modelgate.metrics.definition import Call
from modelgate.report.charts import (
    Breakdown,
    Charts,
    Confusion,
    Curves,
    Deciles,
    Fit,
    ModelCharts,
    Point,
    Points,
)
from modelgate.table.table import CheckRows, Table
from modelgate.tasks.base import Task

MOST_CLASSES = 12
BANDS = 36
CUTOFFS = (1, 2, 3, 5, 10, 20, 50, 100)


def table_charts(table: Table) -> Charts:
    """Only columns and rows that a check reads are drawn, since the contract has validated no others."""
    labelled = [
        rows
        for check, rows in table.checks.items()
        # A row-by-row comparison keeps the rows that one model lacks, and those cannot be drawn.
        if rows.reading.model.truths and not (check.rule.call.metric.compares and table.policy.max_missing)
    ]
    if not labelled:
        return Charts()

    def rank(rows: CheckRows) -> tuple[bool, bool]:
        """Checks on the whole table come first, and among them those at the policy's own threshold."""
        check = rows.reading.check
        return bool(check.where or check.last), check.rule.call["threshold"] is not None

    first, *others = sorted(labelled, key=rank)
    # Another check's columns can be drawn too if it reads the same rows, and numbers the classes alike.
    classes = list(first.model.classes)
    drawn = [first, *(r for r in others if r.unsliced == first.unsliced and list(r.model.classes) == classes)]

    def merged(views: list[View]) -> View:
        """One view with the inputs of them all. Where two have the same role, the earlier wins."""
        inputs = {role: term for view in reversed(views) for role, term in view.inputs.items()}
        if cut := _score_and_threshold(inputs.get("decision")):
            inputs.setdefault("score", apply(np.asarray, cut[0], float))
        classes = {
            name: {
                role: term for view in reversed(views) for role, term in view.classes.get(name, {}).items()
            }
            for name in views[0].classes
        }
        return replace(views[0], selection=first.unsliced, inputs=inputs, classes=classes, paired=False)

    baselines = [rows.baseline for rows in drawn if rows.baseline]
    found = charts(
        table.policy.task, merged([rows.model for rows in drawn]), merged(baselines) if baselines else None
    )
    return replace(found, scope=scope_in_words(first.reading.check))


def _score_and_threshold(decision: Term | None) -> tuple[Term, float] | None:
    """None unless the decision is a score compared with a threshold."""
    if isinstance(decision, Apply) and decision.function is np.greater_equal:
        return decision.arguments[0], decision.arguments[1]
    return None


def charts(task: Task, model: View, baseline: View | None = None) -> Charts:
    """Those of the task's charts that the inputs allow. Each view is of one slice, with no missing value."""
    try:
        with np.errstate(all="ignore"):
            own, other = Engine().run(both(_charts(task, model), _charts(task, baseline)))
    except BadData as bad:
        # A large table is read again, and may have gone since the verdict.
        return Charts(problem=bad.errors[0].problem)
    return Charts(own, other, weighted=model.selection.weight is not None)


def _charts(task: Task, view: View | None) -> Plan[ModelCharts]:
    if view is None:
        return ModelCharts()
    makers: dict[str, Callable[[View], Plan[Any]]] = {
        "curves": _curves,
        "confusion": _confusion,
        "fit": _fit,
        "deciles": _deciles,
        "cutoffs": _cutoffs,
        "labels": _labels,
    }
    made = yield from together(makers[name](view) for name in task.charts)
    cut = _score_and_threshold(view.inputs.get("decision"))
    return ModelCharts(**dict(zip(task.charts, made, strict=True)), threshold=cut[1] if cut else None)


def _curves(view: View) -> Plan[Curves | None]:
    if not view.inputs.keys() >= {"label", "score"}:
        return None
    classes = apply(np.logical_not, view["label"]), view["label"]
    negatives, positives = yield [RoughQuantiles(view.selection, view["score"], among) for among in classes]
    if not len(negatives) or not len(positives):
        return None
    seen = np.concatenate([negatives, positives])
    probabilities = bool(seen.min() >= 0 and seen.max() <= 1)
    inner = np.unique(seen[(seen > 1e-15) & (seen < 1 - 1e-15)])
    saturated = probabilities and len(inner) > 1 and bool(np.mean(abs(positives - 0.5) > 0.48) > 0.5)
    if saturated:
        odds = np.geomspace(inner[0] / (1 - inner[0]), inner[-1] / (1 - inner[-1]), 60)
        swept = odds / (1 + odds)
    else:
        swept = np.linspace(*_span(seen), 60)
    edges = np.unique(np.concatenate([_spaced(negatives, 80), _spaced(positives, 100), swept]))
    bins = yield [ScoreBins(view.selection, view["score"], among, tuple(edges.tolist())) for among in classes]
    (negative, _), (positive, _) = bins
    weight, scores = bins[0] + bins[1]
    calibration = _calibration(weight, scores, positive, len(seen)) if probabilities else ()

    # From here on, from the highest threshold down to one that takes every row.
    fp, tp, thresholds = negative[::-1].cumsum(), positive[::-1].cumsum(), np.append(edges[::-1], -np.inf)
    recall, precision = tp / tp[-1], tp / (tp + fp)
    shown = (thresholds >= swept[0]) & (thresholds <= swept[-1])
    return Curves(
        roc=((0, 0), *_points(fp / fp[-1], recall)),
        precision_recall=_stepped(_points(recall, precision)),
        calibration=calibration,
        recall=_points(thresholds[shown], recall[shown]),
        precision=_points(thresholds[shown], precision[shown]),
        prevalence=float(precision[-1]),
        saturated=saturated,
    )


def _stepped(points: Points) -> Points:
    """A straight line across a jump in recall would promise a precision that no threshold gives."""
    path: list[Point] = []
    for recall, precision in points:
        if not path or recall - path[-1][0] > 0.02:
            path.append((path[-1][0] if path else 0, precision))
        path.append((recall, precision))
    return tuple(path)


def _calibration(weight: Array, scores: Array, positive: Array, rows: int) -> Points:
    # Groups of equal weight would lump together the few high scores of a rare event.
    variance = np.nan_to_num(scores * (1 - scores / weight)).clip(0)
    size = np.sum([part / (part.sum() or 1) for part in (weight, scores, variance)], axis=0)
    return _means(size, weight, scores, positive, rows)


def _confusion(view: View) -> Plan[Confusion | None]:
    if not view.inputs.keys() >= {"label", "decision"}:
        return None
    names = list(view.classes) if view.exclusive else ["negative", "positive"]
    (tally,) = yield [
        Counts(view.selection, (view.inputs["label"], view.inputs["decision"]), (len(names),) * 2)
    ]
    _, actual, predicted = tally.index
    if len(names) > MOST_CLASSES:
        commonest = np.sort(
            np.argsort(-np.bincount(actual, tally.weight, len(names)), kind="stable")[: MOST_CLASSES - 1]
        )
        place = np.full(len(names), MOST_CLASSES - 1)
        place[commonest] = range(MOST_CLASSES - 1)
        actual, predicted = place[actual], place[predicted]
        names = [*(names[i] for i in commonest), f"({len(names) - len(commonest):,} others)"]
    counts = np.zeros((len(names), len(names)))
    np.add.at(counts, (actual, predicted), tally.weight)
    if set(names) <= set(view.class_order):
        order = [names.index(name) for name in view.class_order if name in names]
        names, counts = [names[at] for at in order], counts[np.ix_(order, order)]
    return Confusion(tuple(names), tuple(map(tuple, counts.tolist())))


def _fit(view: View) -> Plan[Fit | None]:
    if not view.inputs.keys() >= {"target", "prediction"}:
        return None
    selection, actual, predicted = view.selection, view["target"], view["prediction"]
    residual = apply(np.subtract, predicted, actual)
    *seen, residuals = yield [RoughQuantiles(selection, term) for term in (actual, predicted, residual)]
    if not len(residuals) or not max(abs(values).max() for values in seen) < 1e150:
        return None
    span, reach = _padded(_span(np.concatenate(seen))), _padded(_span(residuals))
    bars = int(np.clip(np.sqrt(len(residuals)) * 1.5, 5, 48))
    across, up = (apply(_band, term, *span, BANDS) for term in (predicted, actual))
    cells, errors, *sums = yield [
        Counts(selection, (across, up), (BANDS + 2, BANDS + 2)),
        Counts(selection, (apply(_band, residual, *reach, bars),), (bars + 2,)),
        *(BandSums(selection, across, BANDS + 2, term) for term in (predicted, actual)),
    ]
    grid, total = cells.dense(cells.weight)[0], cells.weight.sum()
    inside, weight = grid[1:-1, 1:-1] / total, grid.sum(axis=1)[1:-1]
    below, *shares, above = errors.dense(errors.weight)[0] / total
    heights = np.pad(np.repeat(shares, 2), 1) * bars / (reach[1] - reach[0])
    return Fit(
        residuals=_points(np.linspace(*reach, bars + 1).repeat(2), heights),
        # Grouping by the root of the weight lets the line reach into a long tail.
        means=_means(np.sqrt(weight), weight, sums[0][1:-1], sums[1][1:-1], len(residuals)),
        span=span,
        density=tuple(map(tuple, inside.tolist())),
        outside=max(round(1 - float(inside.sum()), 12), 0),
        residuals_outside=float(below + above),
    )


def _deciles(view: View) -> Plan[Deciles | None]:
    """As `by: decile(prediction)`; but on a large table each cut is at one of some rough quantiles."""
    if not view.inputs.keys() >= {"target", "prediction"}:
        return None
    selection, predicted = view.selection, view["prediction"]
    (seen,) = yield [RoughQuantiles(selection, predicted)]
    if not len(seen) or not abs(seen).max() < 1e150:
        return None
    values = np.unique(seen)
    # Each bin ends with one of the values, so that ties go to the lower decile.
    ends = tuple(np.nextafter(values, np.inf).tolist())
    ((weight, sums),) = yield [ScoreBins(selection, predicted, apply(np.isfinite, predicted), ends)]
    last = weight.cumsum().searchsorted(np.arange(1, 10) / 10 * weight.sum() * (1 - 1e-12))
    last = last.clip(max=len(values) - 1)
    decile = apply(bin_between, predicted, tuple(values[last].tolist()))
    (actual,) = yield [BandSums(selection, decile, 11, view["target"])]
    of_bin = 1 + last.searchsorted(np.arange(len(weight)))
    weight, expected = (np.bincount(of_bin, own, 11) for own in (weight, sums))
    return Deciles(*(_points(np.arange(11), total / weight) for total in (actual, expected)))


def _cutoffs(view: View) -> Plan[Breakdown | None]:
    if "query" not in view.inputs:
        return None
    (ndcg,) = registry.find("ndcg")
    return (yield from _breakdown("nDCG", {str(k): (view, Call(ndcg, (("k", k),))) for k in CUTOFFS}))


def _labels(view: View) -> Plan[Breakdown | None]:
    read = next(iter(view.classes.values()), {}).keys()
    for name in ("f1", "auc"):
        call = Call(registry.find(name)[0])
        if read >= call.reads.keys():
            each = {label: (replace(view, focus=label), call) for label in view.classes}
            return (yield from _breakdown(name.upper(), each))
    return None


def _breakdown(title: str, parts: Mapping[str, tuple[View, Call]]) -> Plan[Breakdown | None]:
    found = yield from together(call.metric.measure(view, call) for view, call in parts.values())
    values = [(name, float(own.value[0])) for name, own in zip(parts, found, strict=True) if own.defined[0]]
    return Breakdown(title, tuple(values)) if values else None


def _band(values: Array, low: float, high: float, bands: int) -> Array:
    """From 1 to `bands` between low and high; 0 below, and one more above."""
    place: Array = values - (low - (high - low) / bands)
    place *= bands / (high - low)
    np.clip(place, 0, bands + 1, out=place)
    return place.astype(np.intp)


def _span(values: Array) -> Point:
    """The range, without the few values that would squeeze all others into a corner."""
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    room = (high - low) / 2 or np.inf
    near = values[(values >= low - room) & (values <= high + room)]
    return float(near.min()), float(near.max())


def _padded(span: Point) -> Point:
    room = max((span[1] - span[0]) / 50, abs(span[1]) * 1e-9)
    room = room if room > 1e-150 else 1
    return span[0] - room, span[1] + room


def _spaced(values: Array, count: int) -> Array:
    return np.quantile(values, np.linspace(0, 1, count), method="nearest")


def _means(size: Array, weight: Array, x: Array, y: Array, rows: int) -> Points:
    """Pool neighbouring bins into groups of about equal `size`, and turn their sums into means."""
    groups = int(np.clip(np.sqrt(rows) / 3, 3, 12))
    group = ((size.cumsum() - size / 2) / (size.sum() or 1) * groups).astype(int).clip(0, groups - 1)
    weight, x, y = (np.bincount(group, sums) for sums in (weight, x, y))
    return _points(x / weight, y / weight)


def _points(x: Array, y: Array) -> Points:
    defined = np.isfinite(x) & np.isfinite(y)
    return tuple(zip(x[defined].tolist(), y[defined].tolist(), strict=True))
