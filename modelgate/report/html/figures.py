"""The charts of a model, with the baseline's drawn under them."""

from modelgate.report.charts import Breakdown, Charts, Confusion, Curves, Deciles, Fit, Points
from modelgate.report.html.axis import UNIT, Axis, around, linear, log_odds
from modelgate.report.html.markup import Html, tag
from modelgate.report.html.plot import Plot, figure
from modelgate.report.numbers import notation_for
from modelgate.report.wording import printable

MOST_LABELS = 12


def figures(charts: Charts) -> list[Html]:
    model, baseline = charts.model, charts.baseline
    drawn = []
    if model.curves:
        drawn += [draw(model.curves, baseline.curves, model.confusion) for draw in (_roc, _precision_recall)]
        if model.curves.calibration:
            drawn.append(_calibration(model.curves, baseline.curves))
        drawn.append(_sweep(model.curves, model.threshold))
    if model.fit:
        drawn += [_predicted_actual(model.fit, baseline.fit), _residuals(model.fit, baseline.fit)]
    if model.deciles:
        drawn.append(_deciles(model.deciles, baseline.deciles))
    if model.cutoffs:
        drawn.append(_cutoffs(model.cutoffs, baseline.cutoffs))
    if model.labels:
        drawn.append(_labels(model.labels, baseline.labels))
    if model.confusion:
        drawn.append(_confusion("Confusion matrix", model.confusion, charts.weighted))
    if baseline.confusion:
        drawn.append(_confusion("Baseline's confusion matrix", baseline.confusion, charts.weighted))
    return drawn


def _overlay(plot: Plot, model: Points, baseline: Points) -> None:
    plot.line("baseline", baseline, "baseline")
    plot.line("model", model, "model")


def _roc(model: Curves, baseline: Curves | None, in_use: Confusion | None) -> Html:
    plot = Plot(UNIT, UNIT, "false positive rate", "recall")
    plot.line("guide", [(0, 0), (1, 1)], "chance")
    _overlay(plot, model.roc, baseline.roc if baseline else ())
    if in_use:
        (tn, fp), (fn, tp) = in_use.counts
        plot.dots("point", [(fp / (fp + tn), tp / (tp + fn))], "in use")
    return plot.figure("ROC", "Better towards the top left")


def _precision_recall(model: Curves, baseline: Curves | None, in_use: Confusion | None) -> Html:
    plot = Plot(UNIT, UNIT, "recall", "precision")
    plot.line("guide", [(0, model.prevalence), (1, model.prevalence)], "chance")
    _overlay(plot, model.precision_recall, baseline.precision_recall if baseline else ())
    if in_use:
        (_, fp), (fn, tp) = in_use.counts
        plot.dots("point", [(tp / (tp + fn), tp / (tp + fp))] if tp + fp else [], "in use")
    return plot.figure("Precision and recall", "Better towards the top right")


def _calibration(model: Curves, baseline: Curves | None) -> Html:
    theirs = baseline.calibration if baseline else ()
    top = max(map(max, model.calibration + theirs))
    axis = UNIT if top > 0.5 or not top else linear(0, top * 1.1)
    plot = Plot(axis, axis, "mean score", "share of positives")
    plot.line("guide", [(0, 0), (axis.high, axis.high)], "perfect")
    _overlay(plot, model.calibration, theirs)
    plot.dots("point", model.calibration, radius=3)
    return plot.figure("Calibration", "Below the diagonal, scores are too high")


def _sweep(curves: Curves, threshold: float | None) -> Html:
    scores = [score for score, _ in curves.recall] + ([] if threshold is None else [threshold])
    low, high = min(scores), max(scores)
    if curves.saturated:
        axis = log_odds(low, high)
    else:
        axis = UNIT if curves.calibration and high - low > 0.5 else linear(low, high)
    plot = Plot(axis, UNIT, "threshold, on a log-odds scale" if curves.saturated else "threshold", "rate")
    plot.line("model", curves.recall, "recall")
    plot.line("second", curves.precision, "precision")
    if threshold is not None:
        plot.line("guide", [(threshold, 0), (threshold, 1)], f"threshold {threshold:g}")
    return plot.figure("Threshold sweep", "What another threshold would give the model")


def _predicted_actual(model: Fit, baseline: Fit | None) -> Html:
    low, high = model.span
    axis = linear(low, high)
    plot = Plot(axis, axis, "predicted", "actual")
    plot.cells(model.density)
    plot.line("guide", [(low, low), (high, high)], "perfect")
    for name, fit in (("baseline", baseline), ("model", model)):
        inside = [point for point in fit.means if low <= min(point) and max(point) <= high] if fit else []
        plot.line(name, inside, name if baseline else "mean actual")
    return plot.figure("Predicted against actual", "Shaded by rows" + _outside(model.outside))


def _residuals(model: Fit, baseline: Fit | None) -> Html:
    theirs = baseline.residuals if baseline else ()
    errors, densities = zip(*model.residuals, *theirs, strict=True)
    y = Axis(0, max(densities) * 1.05 or 1, ())
    plot = Plot(linear(min(0, *errors), max(0, *errors)), y, "predicted − actual", "density")
    plot.area("cells.faint", model.residuals)
    plot.line("guide", [(0, 0), (0, y.high)], "no error")
    _overlay(plot, model.residuals, theirs)
    return plot.figure("Residuals", "Above zero is too high" + _outside(model.residuals_outside))


def _deciles(model: Deciles, baseline: Deciles | None) -> Html:
    theirs = baseline.actual if baseline else ()
    x = Axis(0.5, 10.5, tuple((decile, str(decile)) for decile in range(1, 11)))
    y = around(mean for _, mean in (*model.actual, *model.expected, *theirs))
    plot = Plot(x, y, "decile of the prediction", "mean")
    plot.line("baseline", theirs, "actual, in the baseline's deciles")
    plot.line("second", model.expected, "expected")
    plot.line("model", model.actual, "actual")
    plot.dots("point", model.actual, radius=3)
    return plot.figure("Actual against expected", "Better if the lines agree, and rise steeply")


def _cutoffs(model: Breakdown, baseline: Breakdown | None) -> Html:
    ticks = tuple(enumerate(name for name, _ in model.values))
    own, theirs = (tuple(enumerate(v for _, v in each.values)) if each else () for each in (model, baseline))
    plot = Plot(Axis(-0.5, len(ticks) - 0.5, ticks), UNIT, "cut-off, k", f"{model.metric}@k")
    _overlay(plot, own, theirs)
    plot.dots("point", own, radius=3)
    return plot.figure(f"{model.metric} by cut-off", "How good the first k results are")


def _labels(model: Breakdown, baseline: Breakdown | None) -> Html:
    weakest = sorted(model.values, key=lambda pair: pair[1])[:MOST_LABELS]
    theirs = dict(baseline.values) if baseline and baseline.metric == model.metric else {}
    ticks = tuple((-at, printable(name, 14)) for at, (name, _) in enumerate(weakest))
    plot = Plot(UNIT, Axis(0.5 - len(ticks), 0.5, ticks), model.metric, height=min(36 * len(ticks), 216))
    for at, (name, value) in enumerate(weakest):
        other = ((0, -at - 0.3), (theirs[name], -at - 0.3)) if name in theirs else ()
        _overlay(plot, ((0, -at), (value, -at)), other)
        plot.dots("point", [(value, -at)], radius=3)
    shown = f"The weakest {MOST_LABELS} of {len(model.values):,}" if model.values[MOST_LABELS:] else ""
    return plot.figure(f"{model.metric} by label", shown or "The weakest first")


def _outside(share: float) -> str:
    return f"; {share * 100:.2g}% are off the chart" if share else ""


def _confusion(title: str, confusion: Confusion, weighted: bool) -> Html:
    names = [printable(name, 18) for name in confusion.classes]
    rows = [tag("tr", tag("td"), *(tag("th", tag("span", name), scope="col") for name in names))]
    for name, counts in zip(names, confusion.counts, strict=True):
        cells = [_cell(count, count / (sum(counts) or 1)) for count in counts]
        rows.append(tag("tr", tag("th", name, scope="row"), *cells))
    table = tag("table.confusion" if len(names) <= 3 else "table.confusion.large", *rows)
    caption = f"{'Weight' if weighted else 'Rows'} by true (down) and predicted class"
    return figure(title, caption, tag("div.scroll", table))


def _cell(count: float, share: float) -> Html:
    if not count:
        return tag("td.zero", "0")
    number = notation_for(count, whole=True)(count)
    return tag("td", number, tag("small", f"{share:.1%}"), style=f"--share:{share:.2f}")
