"""False alarms and delays of watches. Prints the table of docs/watch.md.

Each simulated year is a slice of one table, which goes through the gate once.
"""

import argparse
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from unittest import mock

import numpy as np
import polars as pl

import modelgate
from benchmarks.simulation.feeds import FEEDS, inputs
from modelgate.gate.run import run
from modelgate.inference import detector
from modelgate.policy.load import load_policy
from modelgate.table.given import Given

FALSE_ALARMS = 0.05
START = datetime(2024, 1, 1, tzinfo=UTC)
YEAR = 365
# The nights on which a model is at its bar, then harmed, and then as far on the good side of the bar.
BEFORE, HARMED, MENDED = 60, 120, 60
SIGMA_NIGHTS = 30
# Before this, a feed may not yet have had a weekend or a rare positive.
FIRST_NIGHT = 15
MOST_ROWS = 3_000_000


class Simulation:
    def __init__(self, feed, seed=0):
        self.feed, self.random = feed, np.random.default_rng([seed, *feed.name.encode()])
        drifts = feed.world is inputs
        self.healthy = feed.world(self.random, 1)
        self.earlier = feed.world(self.random, 0) if drifts else self.healthy
        self.rule = self.rule_at_the_truth()

    def policy(self, check, **settings):
        settings = self.feed.settings | settings
        settings["columns"] = self.feed.settings.get("columns", {}) | {"time": "time"}
        return {"checks": [check], "allow_constant": True, **settings}

    def rule_at_the_truth(self):
        rule, is_relative = self.feed.rule, self.feed.rule[-1] != "="
        whole = self.healthy.with_columns(time=START, user=pl.row_index())
        policy = self.policy(rule if is_relative else f"{rule} 0.5")
        report = modelgate.check(whole, policy, drift_from=self.earlier, now=START)
        (truth,) = report.outcomes[0].results()
        return (
            f"{rule} {truth.value - truth.reference:+.12f}" if is_relative else f"{rule} {truth.value:.12f}"
        )

    def tables(self, years, harms):
        """The data and the reference. `harms` has a number for each night, which harms the first slice."""
        feed, random, count = self.feed, self.random, years * self.feed.slices
        traffic = np.repeat([feed.traffic(random, len(harms)) for _ in range(years)], feed.slices, axis=0)
        # A user sends five rows that are all alike.
        copies = 5 if "cluster" in feed.settings.get("columns", ()) else 1
        cell = np.repeat(np.arange(traffic.size), random.poisson(feed.rows / copies * traffic).ravel())
        sample, night = np.divmod(cell, len(harms))
        kinds, kind = np.unique([1, *harms], return_inverse=True)
        population = pl.concat(self.healthy if harm == 1 else feed.world(random, harm) for harm in kinds)
        kind = np.where(sample % feed.slices == 0, kind[1:][night], kind[0])
        data = population[kind * self.healthy.height + random.integers(self.healthy.height, size=len(cell))]
        seconds = ((night + random.random(len(cell))) * 86400).astype("timedelta64[s]")
        time = np.datetime64(START.replace(tzinfo=None), "ms") + seconds
        data = data.with_columns(sample=sample, night=night, time=time, user=pl.row_index())
        size = count * feed.reference
        reference = self.earlier[random.integers(self.earlier.height, size=size)]
        reference = reference.with_columns(sample=np.repeat(np.arange(count), feed.reference))
        return pl.concat([data] * copies), reference if size else None

    def watch(self, tables, years, nights):
        """By night and slice, whether an alarm stands; and the last night's results."""
        check = {"check": self.rule, "by": "sample", "watch": "day", "last": f"{nights}d"}
        # The years share one table, but each is to have the whole chance of a false alarm.
        policy = replace(load_policy(self.policy(check)), false_alarms=FALSE_ALARMS * years)
        given = Given(tables[0], drift_from=tables[1])
        with mock.patch.object(detector, "detect", wraps=detector.detect) as spy:
            report = run(policy, given, START + timedelta(nights)).report
        assert not report.data_errors, report.data_errors
        (outcome,) = report.outcomes
        order = outcome.slices["sample"].cast(pl.Int64).arg_sort()
        raised = np.any([detector.detect(*call.args).raised for call in spy.call_args_list], axis=0)
        return raised[1:-1, order], outcome.table[order]

    def rivals(self, tables, nights):
        """By night and slice, the alarms of a 95% interval that allows for the slices, and of three sigma."""
        check = {"check": self.rule, "by": ["night", "sample"], "confidence": 1 - 0.05 / self.feed.slices}
        policy = self.policy(check)
        del policy["columns"]["time"]
        outcome = modelgate.check(tables[0], policy, drift_from=tables[1]).outcomes[0]
        place = tuple(outcome.slices.cast(pl.Int64).to_numpy().T)
        values, failed = np.full((2, nights, place[1].max() + 1), np.nan)
        values[place], failed[place] = outcome.table["margin"], outcome.table["status"] == "fail"
        usual = np.ma.masked_invalid(values[:SIGMA_NIGHTS])
        outside = values < (usual.mean(axis=0) - 3 * usual.std(axis=0)).filled(-np.inf)
        outside[:SIGMA_NIGHTS] = False
        return failed == 1, outside

    def by_year(self, flags):
        return flags.reshape(-1, self.feed.slices).any(axis=1)

    def false_alarms(self, years, length=2):
        """The shares of healthy years with an alarm on any night: of first years, and of second ones.

        A window that slides has forgotten some evidence, so it alarms at most as often as this one.
        """
        nights, alarmed = length * YEAR, []
        at_once = max(MOST_ROWS // (nights * self.feed.rows * self.feed.slices), 1)
        for done in range(0, years, at_once):
            count = min(at_once, years - done)
            raised, _ = self.watch(self.tables(count, np.ones(nights)), count, nights)
            alarmed.append([self.by_year(year.any(axis=0)) for year in np.split(raised, length)])
        return np.concatenate(alarmed, axis=1).mean(axis=1)

    def replay(self, years):
        """The shares of healthy years that ever get each status, if the gate runs anew on each night."""
        data, reference = self.tables(years, np.ones(YEAR))
        seen = dict.fromkeys(("fail", "undefined", "inconclusive"), False)
        for night in range(FIRST_NIGHT, YEAR + 1):
            _, results = self.watch((data.filter(pl.col("night") < night), reference), years, night)
            for status in seen:
                seen[status] |= self.by_year((results["status"] == status).to_numpy())
        return {status: np.mean(own) for status, own in seen.items()}

    def delays(self, years):
        harms = np.repeat([1, self.feed.harm, 1 / self.feed.harm], [BEFORE, HARMED, MENDED])
        tables = self.tables(years, harms)
        alarms = [self.watch(tables, years, len(harms))[0], *self.rivals(tables, len(harms))]
        watched, interval, sigma = (each[:, :: self.feed.slices] for each in alarms)
        standing = watched[BEFORE + HARMED - 1]
        return Delays(
            *(median_wait(each[BEFORE : BEFORE + HARMED]) for each in (watched, interval, sigma)),
            median_wait(~watched[BEFORE + HARMED :, standing]),
        )

    def rivals_false_alarms(self, years):
        alarms = self.rivals(self.tables(years, np.ones(YEAR)), YEAR)
        return [self.by_year(each.any(axis=0)).mean() for each in alarms]


class Delays(NamedTuple):
    """Median nights, which are infinite if half the years saw nothing."""

    watch: float
    interval: float
    three_sigma: float
    clearing: float


def median_wait(events):
    waits = np.where(events.any(axis=0), events.argmax(axis=0) + 1, np.inf)
    return np.quantile(waits, 0.5, method="higher") if len(waits) else np.inf


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.simulation.watches", description=__doc__)
    parser.add_argument("text", nargs="?", default="", help="run only the feeds whose name holds this")
    parser.add_argument("--years", type=int, default=400)
    parser.add_argument("--only", choices=["tuning", "held-out"])
    parser.add_argument("--replay", action="store_true", help="run the gate anew on every night")
    options = parser.parse_args()
    if not options.replay:
        print("| Feed | Rows a night | Year 1 | Year 2 | Delay | Clears | Interval | Three sigma |")
        print("|---|" + "--:|" * 7)
    for feed in FEEDS:
        if options.text not in feed.name or options.only == ("tuning" if feed.held_out else "held-out"):
            continue
        simulation, name = Simulation(feed), feed.name + " †" * feed.held_out
        years = options.years if feed.slices == 1 else options.years // 4
        if options.replay:
            shares = ", ".join(f"{share:.1%} {status}" for status, share in simulation.replay(years).items())
            print(f"{name}, {years} years: {shares}", flush=True)
            continue
        few = max(years // 10, 10)
        delays = ["–" if np.isinf(nights) else f"{nights:.0f}" for nights in simulation.delays(few)]
        shares = [f"{share:.1%}" for share in simulation.false_alarms(years)]
        rivals = zip(delays[1:3], simulation.rivals_false_alarms(few), strict=True)
        cells = [name, str(feed.rows), *shares, delays[0], delays[3], *(f"{d} ({s:.0%})" for d, s in rivals)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
