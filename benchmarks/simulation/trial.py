"""Samples a population many times, and counts the gate's verdicts. Each sample is one slice of a table."""

from typing import NamedTuple

import numpy as np
import polars as pl

import modelgate
from modelgate.metrics import registry

CONFIDENCE = 0.95
# A clearly good model is this many standard errors better than the bar. An ideal test passes 98% of them.
CLEARLY = 4


class Cell(NamedTuple):
    scenario: str
    design: str
    task: str
    call: str
    size: int
    samples: int
    # Shares of the samples: of a model exactly at the bar, and of a clearly good one.
    false_pass: float
    false_fail: float
    good_pass: float | None


def draw(random, population, size, samples):
    """`size` units for each sample, with replacement."""
    starts = np.flatnonzero(np.diff(population["unit"].to_numpy(), prepend=-1))
    chosen = random.integers(len(starts), size=size * samples)
    lengths = np.diff(starts, append=population.height)[chosen]
    unit = np.repeat(np.arange(len(chosen)), lengths)
    rows = np.repeat(starts[chosen] - (np.cumsum(lengths) - lengths), lengths) + np.arange(len(unit))
    return population[rows].with_columns(unit=unit, sample=unit // size)


def gate(scenario, rules, tables, confidence=CONFIDENCE):
    """Each rule's results, with a row for each sample."""
    data, *earlier = tables
    policy = {
        "task": scenario.task,
        "columns": scenario.columns,
        "confidence": confidence,
        "allow_constant": True,
        "checks": [{"check": rules, "by": "sample"}],
    }
    policy |= {"baseline": scenario.baseline} if scenario.baseline else {}
    policy |= {"classes": list(scenario.classes)} if scenario.classes else {}
    report = modelgate.check(data, policy, drift_from=earlier[0] if earlier else None)
    assert not report.data_errors, report.data_errors
    return [outcome.table for outcome in report.outcomes]


def is_difference(scenario):
    """A metric that compares the two models by itself has a plain number as its bar."""
    return scenario.baseline and not metric_of(scenario, scenario.calls[0]).compares


def measured(scenario, results):
    """The values, or against a baseline the differences."""
    return results["value"] - results["reference"] if is_difference(scenario) else results["value"]


def metric_of(scenario, call):
    return next(m for m in registry.find(call.partition("(")[0]) if m.fits(scenario.task))


def rule(scenario, call, sign, bar):
    """None if the bar is beyond what the metric can be."""
    low, high = metric_of(scenario, call).limits
    if not (abs(bar) <= high - low if is_difference(scenario) else low <= bar <= high):
        return None
    written = (
        f"baseline {'-' if bar < 0 else '+'} {abs(bar):.15g}" if is_difference(scenario) else f"{bar:.15g}"
    )
    return f"{call} {'>' if sign > 0 else '<'} {written}"


def passing(results):
    return (results["status"] == "pass").mean()


def error(misses):
    """The standard error, with any bias: how far estimates typically lie from the truth."""
    return np.sqrt(np.nanmean(np.square(misses)))


class Aim(NamedTuple):
    call: str
    # 1 where the rule asks for a high value, and −1 for a low one.
    sign: int
    truth: float


def simulate(scenario, samples, sizes=None):
    """Yields a Cell for each size, metric and direction in which a rule on that metric can point."""
    random = np.random.default_rng(list(scenario.name.encode()))
    populations = [world(random) for world in (scenario.world, scenario.earlier) if world]
    tables = [population.with_columns(sample=0) for population in populations]
    whole = gate(scenario, [rule(scenario, call, 1, 0) for call in scenario.calls], tables)
    aims = [
        Aim(call, sign, measured(scenario, results).item())
        for call, results in zip(scenario.calls, whole, strict=True)
        for sign in {"higher": [1], "lower": [-1], None: [1, -1]}[metric_of(scenario, call).direction]
    ]
    for size in sizes or scenario.sizes:
        count = samples * (2 if size <= 100 else 1)
        tables = [draw(random, population, size, count) for population in populations]
        if "whole reference" in scenario.name:
            tables[1] = populations[1]
        for aim, shares in zip(aims, verdicts(scenario, aims, tables, count), strict=True):
            yield Cell(scenario.name, scenario.design, scenario.task, aim.call, size, count, *shares)


def verdicts(scenario, aims, tables, samples):
    at_bar = gate(scenario, [rule(scenario, *aim) for aim in aims], tables)
    easier = [
        rule(
            scenario, call, sign, truth - sign * CLEARLY * error(measured(scenario, found).to_numpy() - truth)
        )
        for (call, sign, truth), found in zip(aims, at_bar, strict=True)
    ]
    # The rate of good passes needs less precision.
    first = pl.col("sample") < max(samples // 10, 50)
    fewer = [table.filter(first) if "sample" in table else table for table in tables]
    good = iter(gate(scenario, list(filter(None, easier)), fewer) if any(easier) else ())
    for found, easy in zip(at_bar, easier, strict=True):
        # The rule is strict, so an interval that ends exactly at the bar fails it rightly.
        apart = found["low"].ne_missing(found["bar"]) & found["high"].ne_missing(found["bar"])
        false_fail = ((found["status"] == "fail") & apart).mean()
        yield passing(found), false_fail, easy and passing(next(good))
