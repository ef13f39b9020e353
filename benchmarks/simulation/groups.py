"""Gaps and ratios. They use `by` themselves, so each sample's slices are combined here, as the gate does."""

from functools import cache

import numpy as np
import polars as pl

import modelgate
from benchmarks.simulation import worlds
from benchmarks.simulation.scenarios import ROWS
from benchmarks.simulation.trial import CLEARLY, CONFIDENCE, Cell, draw, error
from modelgate.inference import across
from modelgate.inference.estimate import Estimate
from modelgate.inference.interval import Interval

CALLS = ("selection_rate", "recall", "fpr", "auc", "brier")
# Each slice's prevalence and skill. In the last, every slice is alike, so that any gap is noise.
GROUPS = {
    "groups, two slices": [(0.4, 1.5), (0.25, 2.5)],
    "groups, five slices": [(0.4, 1.5), (0.4, 1.5), (0.3, 2), (0.25, 2.5), (0.25, 2.5)],
    "groups, five like slices": [(0.4, 1.5)] * 5,
}
TAIL = (1 - CONFIDENCE) / 2


def slice_results(data, groups):
    """A function from a tail to the value and its ends: by call, field, sample and group."""

    @cache
    def at(tail):
        check = {"check": [f"{call} >= 0" for call in CALLS], "by": "slice"}
        report = modelgate.check(data, {"confidence": 1 - 2 * tail, "checks": [check]})
        order = report.outcomes[0].slices["slice"].cast(int).arg_sort()
        fields = [
            outcome.table[order].select(pl.when(pl.col("low").is_not_null()).then("value"), "low", "high")
            for outcome in report.outcomes[: len(CALLS)]
        ]
        return np.array([frame.to_numpy().T for frame in fields]).reshape(len(CALLS), 3, -1, groups)

    return at


def combined(at, call, sample):
    """The value and its ends, for the gap, the ratio, and the ratio of the first slice to the last."""
    values = at(TAIL)[call, 0, sample]
    slices = Interval(Estimate(values), lambda tail: tuple(at(tail)[call, 1:, sample]))
    everything, last = np.full(len(values), True), np.full(len(values), -1)
    if np.isnan(values).any():
        return np.full((3, 3), np.nan)
    with np.errstate(all="ignore"):
        found = (
            across.gap(slices, everything),
            across.ratio(slices, everything),
            across.ratio_to(slices, last, ""),
        )
        ends = [[each.value[0], *(end[0] for end in each.at(TAIL))] for each in found]
    return np.where([[each.estimate.defined[0]] for each in found], ends, np.nan)


def simulate_groups(name, samples, sizes=ROWS):
    random = np.random.default_rng(list(name.encode()))
    made = {options: worlds.binary(random, *options) for options in dict.fromkeys(GROUPS[name])}
    populations = [made[options] for options in GROUPS[name]]
    count = len(populations)
    whole = pl.concat(population.with_columns(slice=group) for group, population in enumerate(populations))
    truth = slice_results(whole, count)
    for size in sizes:
        drawn = (
            draw(random, population, size, samples).with_columns(slice=pl.col("sample") * count + group)
            for group, population in enumerate(populations)
        )
        at = slice_results(pl.concat(drawn), count)
        for number, call in enumerate(CALLS):
            bars = combined(truth, number, 0)[:, 0]
            found = np.array([combined(at, number, sample) for sample in range(samples)])
            for form, sign, which in (
                ("gap({})", -1, 0),
                ("ratio({})", 1, 1),
                ("ratio({}, to)", 1, 2),
                ("ratio({}, to)", -1, 2),
            ):
                value, low, high = sign * (found[:, which] - bars[which]).T
                near, far = np.minimum(low, high), np.maximum(low, high)
                shares = np.mean(near > 0), np.mean(far < 0), np.mean(near > -CLEARLY * error(value))
                yield Cell(name, "plain", "binary", form.format(call), size, samples, *shares)
