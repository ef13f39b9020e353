"""Evaluations of language models. `python -m benchmarks.simulation.judges` simulates a corrected judge."""

import argparse
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

import modelgate
from benchmarks.simulation import worlds

# The share of wrong answers that a judge lets through, and of right ones that it flags.
JUDGES = {"good": (0.1, 0.02), "weak": (0.4, 0.15), "copies the model": (1.0, 0.0)}
MEAN = "mean(column=right, proxy=judged_right)"
# Half of the labels are positive and the model errs alike on both, so each of these is the same rate.
CALLS = (MEAN, "accuracy", "precision", "recall", "f1")
LABELS = (30, 50, 100, 200, 600)
CLUSTER_ROWS = 5


def samples(random, skill=0.5, clustered=True):
    """Three to six samples of each prompt. Prompts differ much in how hard they are."""
    prompts = worlds.ROWS // 5
    unit = np.repeat(np.arange(prompts), random.integers(3, 7, prompts))
    passed = skill + 1.5 * random.normal(size=prompts)[unit] + random.normal(size=len(unit)) > 0
    return pl.DataFrame({"unit": unit, "passed": passed, "weight": random.lognormal(0, 0.7, prompts)[unit]})


def transcripts(random, clustered=False):
    """Sentences of any length, and a few silences in which words were heard."""
    unit = np.arange(worlds.ROWS) // (CLUSTER_ROWS if clustered else 1)
    words = random.geometric(1 / 12, worlds.ROWS) - 1
    errors = random.poisson((1 + words) * random.gamma(2, 0.06, worlds.ROWS)[unit])
    weight = random.lognormal(0, 0.7, worlds.ROWS)
    return pl.DataFrame({"unit": unit, "words": words, "errors": errors, "weight": weight})


class Study(NamedTuple):
    rate: float
    judge: str
    labels: int
    # "plain", "weights" or "clusters". Whole clusters are graded, and their rows are right or wrong together.
    design: str = "plain"
    rows: int = 2000

    def draw(self, count):
        random = np.random.default_rng(list(repr(self).encode()))
        size, alike = count * self.rows, CLUSTER_ROWS if self.design == "clusters" else 1
        right, draw = random.random((2, size // alike)).repeat(alike, axis=1)
        right, label = right < self.rate, random.random(size) < 0.5
        lets_through, flags = JUDGES[self.judge]
        judged_right = np.where(right, draw >= flags, draw < lets_through)
        prediction, row = label == right, np.arange(size)
        return pl.DataFrame(
            {
                "sample": row // self.rows,
                "unit": row // alike,
                "weight": random.lognormal(0, 0.7, size),
                "prediction": prediction,
                "judged_right": judged_right,
                "judged_label": prediction == judged_right,
                "right": right,
                "label": label,
            }
        ).with_columns(
            pl.when(pl.row_index() % self.rows < self.labels * alike).then(pl.col("right", "label"))
        )

    def verdicts(self, rules, count, *, proxy=True):
        """For each rule, the shares of `count` samples that pass and that fail."""
        data = self.draw(count)
        columns = {"weights": {"weight": "weight"}, "clusters": {"cluster": "unit"}}.get(self.design, {})
        policy = {
            "columns": columns | ({"proxy": "judged_label"} if proxy else {}),
            "confidence": 0.95,
            "checks": [{"check": rules, "by": "sample"}],
        }
        report = modelgate.check(data if proxy else data.drop_nulls("label"), policy)
        assert not report.data_errors, report.data_errors
        return [
            [(o.table["status"] == status).mean() for status in ("pass", "fail")] for o in report.outcomes
        ]

    def mistakes(self, count):
        """The highest shares of false passes and of false failures, over the metrics, exactly at the bar."""
        return np.max(self.verdicts([f"{call} > {self.rate}" for call in CALLS], count), axis=0)

    def power(self, margin, count, *, proxy=True):
        return self.verdicts([f"accuracy > {self.rate - margin}"], count, proxy=proxy)[0][0]


def labels_needed(study, margin, count, *, proxy):
    """For a model that is `margin` above the bar to pass four times in five."""
    low, high = 20, 1000
    while high > 1.04 * low + 1:
        middle = round((low * high) ** 0.5)
        is_enough = study._replace(labels=middle).power(margin, count, proxy=proxy) >= 0.8
        low, high = (low, middle) if is_enough else (middle, high)
    return high


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=400)
    count = parser.parse_args().samples
    print("False passes / false failures in per cent, with", *LABELS, "true grades")
    for design, rate, judge in product(("plain", "weights", "clusters"), (0.8, 0.97), JUDGES):
        studies = [Study(rate, judge, labels, design) for labels in LABELS]
        shares = (100 * s.mistakes(count) for s in studies if design == "plain" or s.labels in (30, 200))
        print(f"{design}, {rate}, {judge}:", *("{:.1f} / {:.1f}".format(*own) for own in shares), sep="   ")
    print("True grades for 80% power among 5,000 rows: alone, and with the judge")
    for rate, judge, margin in (
        (0.8, "good", 0.05),
        (0.8, "good", 0.12),
        (0.8, "weak", 0.05),
        (0.97, "good", 0.03),
    ):
        study = Study(rate, judge, 0, rows=5000)
        needed = (labels_needed(study, margin, count, proxy=proxy) for proxy in (False, True))
        print(f"{rate}, {judge}, a margin of {margin}:", *needed)


if __name__ == "__main__":
    main()
