"""The numbers behind the HTML report's charts. Each is small whatever the size of the table."""

from dataclasses import dataclass

Point = tuple[float, float]
Points = tuple[Point, ...]


@dataclass(frozen=True)
class Confusion:
    classes: tuple[str, ...]
    # Rows, or weight, by true class and then by predicted class. A binary one lists the positive last.
    counts: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Curves:
    """What a binary classifier's scores can do, from the highest threshold to the lowest."""

    # (false positive rate, recall), (recall, precision) and (mean score, share of positives).
    roc: Points
    precision_recall: Points
    # Empty unless the scores are probabilities.
    calibration: Points
    # (threshold, recall) and (threshold, precision).
    recall: Points
    precision: Points
    prevalence: float
    # Whether scores crowd so near 0 or 1 that thresholds are best drawn by their log-odds.
    saturated: bool = False


@dataclass(frozen=True)
class Fit:
    """A regressor's predictions against the truth."""

    # The outline of a histogram: (predicted − actual, density).
    residuals: Points
    # (mean predicted, mean actual) in bands of the prediction.
    means: Points
    # A square grid from `span[0]` to `span[1]` on both axes: shares of rows, by predicted and then actual.
    span: Point
    density: tuple[tuple[float, ...], ...]
    # The shares of rows that lie too far out for the grid, and for the histogram.
    outside: float = 0.0
    residuals_outside: float = 0.0


@dataclass(frozen=True)
class Deciles:
    """(decile, mean) of the target and of the prediction. A decile that ties leave empty is absent."""

    actual: Points
    expected: Points


@dataclass(frozen=True)
class Breakdown:
    """One metric's values, by cut-off or by label. Undefined ones are absent."""

    metric: str
    values: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class ModelCharts:
    curves: Curves | None = None
    confusion: Confusion | None = None
    # The score threshold behind the confusion matrix, if it came from one.
    threshold: float | None = None
    fit: Fit | None = None
    deciles: Deciles | None = None
    cutoffs: Breakdown | None = None
    labels: Breakdown | None = None


@dataclass(frozen=True)
class Charts:
    model: ModelCharts = ModelCharts()
    baseline: ModelCharts = ModelCharts()
    weighted: bool = False
    # Which rows are drawn, in words, if not all of them.
    scope: str | None = None
    # Why there are no charts, if the data could not be read for them.
    problem: str | None = None
