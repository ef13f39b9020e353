"""The feeds that watches are simulated on. Each model's true value is exactly at its bar until it is harmed.

The scenarios were fixed before the method was tuned, and those that are `held_out` were never tuned on.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

ROWS = 200_000


def decisions(random, harm, error=0.1, prevalence=0.5, classes=2):
    """`harm` multiplies the errors. The old model makes the same mistakes on half the rows."""
    label = (random.random(ROWS) < prevalence) * 1 if classes == 2 else random.integers(classes, size=ROWS)
    luck, other, coin = random.random((3, ROWS))
    columns = {
        "label": label,
        "prediction": (label + (luck < error * harm)) % classes,
        "old_prediction": (label + (np.where(coin < 0.5, luck, other) < error)) % classes,
        "weight": random.lognormal(0, 0.7, ROWS),
    }
    return pl.DataFrame(columns)


def scores(random, harm, skill=1.5, prevalence=0.4):
    label, (noise, other) = random.random(ROWS) < prevalence, random.normal(size=(2, ROWS))
    logits = {"score": noise + (label - 0.5) * skill / harm}
    logits["old_score"] = 0.9 * noise + 0.436 * other + (label - 0.5) * skill
    return pl.DataFrame({"label": label} | {name: 1 / (1 + np.exp(-skill * x)) for name, x in logits.items()})


def amounts(random, harm, spread=1.0, zeros=0.0):
    """`cost` should be low, and `gain` high."""
    amount = random.lognormal(0, spread, ROWS) * (random.random(ROWS) >= zeros)
    return pl.DataFrame({"cost": amount * harm, "gain": amount / harm})


def errors(random, harm):
    target = 60 + 10 * random.normal(size=ROWS)
    return pl.DataFrame({"target": target, "prediction": target + 3 * harm * random.standard_t(5, ROWS)})


def inputs(random, harm):
    """A harm of 0 is the population that drift is measured from."""
    number = 0.4 * harm + random.normal(size=ROWS)
    return pl.DataFrame({"number": number, "flag": np.where(number > 0, "a", "b")})


def even(random, nights):
    return np.ones(nights)


def uneven(random, nights):
    return random.lognormal(-0.5, 1, nights)


def weekdays(random, nights):
    return (np.arange(nights) % 7 < 5) * 1.4


@dataclass(frozen=True)
class Feed:
    name: str
    world: Callable
    # A rule up to its bar. A number is added that puts the true value at the bar.
    rule: str
    # The mean number of rows a night, and how the nights differ.
    rows: int
    traffic: Callable = even
    harm: float = 1.5
    slices: int = 1
    # The size of each year's own sample of the reference table.
    reference: int = 0
    settings: dict = field(default_factory=dict)
    held_out: bool = False


WEIGHTED = {"columns": {"weight": "weight"}}
CLUSTERED = {"columns": {"cluster": "user"}}
MULTICLASS, REGRESSION = {"task": "multiclass"}, {"task": "regression"}
OLD_DECISIONS = {"baseline": {"prediction": "old_prediction"}}
OLD_SCORES = {"baseline": {"score": "old_score"}}
held_out = partial(Feed, held_out=True)
FEEDS = [
    Feed("accuracy 0.9", decisions, "accuracy >=", 100),
    Feed("accuracy 0.99", partial(decisions, error=0.01), "accuracy >=", 50, harm=3),
    Feed("accuracy, 50 slices", decisions, "accuracy >=", 10, harm=3, slices=50),
    Feed("accuracy, weights", decisions, "accuracy >=", 50, uneven, 2, settings=WEIGHTED),
    Feed("recall, rare positives", partial(decisions, prevalence=0.01), "recall >=", 50, weekdays, 5),
    Feed("F1", decisions, "f1 >=", 50, uneven, 2),
    Feed("AUC 0.86", scores, "auc >=", 100, harm=1.25),
    Feed("AUC, rare positives", partial(scores, prevalence=0.03), "auc >=", 100, weekdays),
    Feed("skewed mean, at most", amounts, "mean(column=cost) <=", 50),
    Feed("skewed mean, at least", amounts, "mean(column=gain) >=", 50),
    Feed("skewed mean, at least, uneven", amounts, "mean(column=gain) >=", 30, uneven),
    Feed("95th percentile", amounts, "quantile(column=cost, q=0.95) <=", 100),
    Feed("PSI", inputs, "psi(column=number) <=", 100, harm=2, reference=2000),
    Feed("PSI of a flag, small reference", inputs, "psi(column=flag) <=", 100, harm=3, reference=200),
    Feed("accuracy against the reference", decisions, "accuracy >= reference", 50, harm=2, reference=1000),
    Feed(
        "accuracy against a baseline", decisions, "accuracy >= baseline", 50, harm=2, settings=OLD_DECISIONS
    ),
    held_out("precision, uneven", partial(decisions, prevalence=0.2), "precision >=", 50, uneven, 2),
    held_out("accuracy, clusters", decisions, "accuracy >=", 100, weekdays, 2, settings=CLUSTERED),
    held_out(
        "macro F1", partial(decisions, classes=4), "f1(average=macro) >=", 50, harm=2, settings=MULTICLASS
    ),
    held_out("AUC 0.98, uneven", partial(scores, skill=3), "auc >=", 100, uneven, 1.25),
    held_out("AUC, 50 slices", scores, "auc >=", 10, harm=2, slices=50),
    held_out("average precision", partial(scores, prevalence=0.1), "average_precision >=", 100),
    held_out("log loss", scores, "log_loss <=", 50, weekdays),
    held_out("recall at 10% FPR", scores, "recall_at_fpr(fpr=0.1) >=", 100),
    held_out("RMSE", errors, "rmse <=", 50, uneven, settings=REGRESSION),
    held_out("mostly zeros, at least", partial(amounts, zeros=0.9), "mean(column=gain) >=", 100, harm=2),
    held_out("very skewed, at least", partial(amounts, spread=1.5), "mean(column=gain) >=", 100, weekdays, 2),
    held_out("median", amounts, "quantile(column=gain, q=0.5) >=", 30, uneven),
    # This was held out, and alarmed too often. The method was then changed.
    Feed("KS distance", inputs, "ks_distance(column=number) <=", 100, uneven, 2, reference=500),
    held_out("JS distance", inputs, "js_distance(column=number) <=", 300, weekdays, 2, reference=500),
    held_out("AUC against the reference", scores, "auc >= reference", 100, weekdays, reference=1000),
    held_out("AUC against a baseline", scores, "auc >= baseline", 100, harm=1.15, settings=OLD_SCORES),
]
