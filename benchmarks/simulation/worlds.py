"""Populations to sample from. A metric's value on the whole population is its exact truth.

Rows that share a `unit` are sampled together. Columns that start with `old_` are a second model's.
"""

import numpy as np
import polars as pl

ROWS = 100_000


def _units(random, clustered):
    """Each row's unit, and two effects that a cluster's rows share."""
    if not clustered:
        return np.arange(ROWS), np.zeros(ROWS), np.zeros(ROWS)
    unit = np.repeat(np.arange(ROWS), random.geometric(1 / 5, ROWS))[:ROWS]
    return unit, *random.normal(size=(2, ROWS))[:, unit]


def _twin(random, noise, agreement):
    """The second model's noise."""
    return agreement * noise + np.sqrt(1 - agreement**2) * random.normal(size=noise.shape)


def _sigmoid(logit):
    return 1 / (1 + np.exp(-logit))


def _weights(random, kind, *, negative, error):
    if kind == "downsampled":
        return np.where(negative, 20.0, 1.0)
    if kind == "with errors":
        return np.exp(0.5 * (error - error.mean()).clip(max=3 * error.std()) / error.std())
    return random.lognormal(0, 0.7, ROWS)


def binary(random, prevalence=0.4, skill=1.5, agreement=0.8, digits=12, weights=None, clustered=False):
    unit, risk, ease = _units(random, clustered)
    label = random.random(ROWS) < _sigmoid(np.log(prevalence / (1 - prevalence)) + risk)
    sign, noise = 2 * label - 1, random.normal(size=ROWS)
    score = _sigmoid(1.3 * skill * (noise + sign * (skill + ease) / 2)).round(digits)
    old = _sigmoid(skill * (_twin(random, noise, agreement) + sign * (skill + ease / 3) / 2)).round(digits)
    weight = _weights(random, weights, negative=~label, error=abs(label - score))
    return pl.DataFrame({"unit": unit, "label": label, "score": score, "old_score": old, "weight": weight})


def multiclass(random, classes=4, skew=1.0, skill=2.0, weights=None, clustered=False):
    unit, _, ease = _units(random, clustered)
    shares = np.arange(1, classes + 1) ** -skew
    label = random.choice(classes, ROWS, p=shares / shares.sum())
    signal = (label[:, None] == np.arange(classes)) * (skill + 0.7 * ease[:, None])
    noise = random.normal(size=signal.shape)
    columns = {
        "unit": unit,
        "label": label,
        "weight": _weights(random, weights, negative=label == 0, error=0),
    }
    for prefix, own in (("p_", noise), ("old_", _twin(random, noise, 0.8))):
        odds = np.exp(1.5 * (signal + own))
        columns |= {f"{prefix}{c}": p for c, p in enumerate((odds / odds.sum(axis=1, keepdims=True)).T)}
    return pl.DataFrame(columns)


def many_classes(random, classes=300):
    label, guess = random.integers(classes, size=(2, ROWS))
    right = random.random(ROWS) < random.uniform(0.4, 0.9, classes)[label]
    return pl.DataFrame(
        {"unit": np.arange(ROWS), "label": label, "prediction": np.where(right, label, guess)}
    )


def grades(random, noise=0.6, slips=0.0, clustered=False):
    """Five ordered classes. A slip is a grade drawn at random."""
    unit, level, ease = _units(random, clustered)
    quality, cuts = random.normal(size=ROWS) + 0.5 * level, [-1, 0, 0.8, 1.6]
    columns = {"unit": unit, "label": np.digitize(quality, cuts), "weight": random.lognormal(0, 0.7, ROWS)}
    error = random.normal(size=ROWS)
    for name, own in (("prediction", error), ("old_prediction", _twin(random, error, 0.8))):
        grade = np.digitize(quality + noise * np.exp(0.3 * ease) * own, cuts)
        columns[name] = np.where(random.random(ROWS) < slips, random.integers(5, size=ROWS), grade)
    return pl.DataFrame(columns)


def multilabel(random, skill=2.0, clustered=False):
    unit, _, ease = _units(random, clustered)
    topic, difficulty = random.normal(size=(2, ROWS))
    columns = {"unit": unit, "weight": random.lognormal(0, 0.7, ROWS)}
    for c, cut in enumerate((0, 0.7, 1.4)):
        label = topic + random.normal(size=ROWS) > cut
        noise = 0.7 * (difficulty + random.normal(size=ROWS))
        columns[f"is_{c}"] = label
        for prefix, own in (("p_", noise), ("old_", _twin(random, noise, 0.8))):
            columns[f"{prefix}{c}"] = _sigmoid(2 * (2 * label - 1) * ((skill + ease) / 2 + own))
    return pl.DataFrame(columns)


def regression(random, tails="normal", weights=None, clustered=False):
    unit, level, ease = _units(random, clustered)
    noise = random.normal(size=ROWS)
    stretch = {
        "normal": 1,
        "t(5)": np.sqrt(5 / random.chisquare(5, ROWS)),
        "outliers": np.where(random.random(ROWS) < 0.01, 10, 1),
    }[tails] * np.exp(0.3 * ease)
    signal = 60 + 10 * random.normal(size=ROWS) + 5 * level
    target = (signal + 4 * stretch * noise).clip(10)
    prediction = signal + 2 * random.normal(size=ROWS) + level
    half_width = 8 * random.lognormal(0, 0.3, ROWS)
    columns = {
        "unit": unit,
        "target": target,
        "prediction": prediction,
        "old_prediction": signal + 2 * random.normal(size=ROWS),
        "lower": prediction - half_width,
        "upper": prediction + half_width,
        "weight": _weights(random, weights, negative=None, error=abs(target - prediction)),
    }
    return pl.DataFrame(columns)


def claims(random, rate=0.3, spread=0.7):
    """Insurance claims for each year of exposure: mostly 0, and log-normal in size."""
    risk, noise = random.normal(size=(2, ROWS))
    exposure = random.uniform(0.1, 1, ROWS)
    count = random.poisson(2 * rate * exposure * np.exp(0.7 * risk - 0.25))
    columns = {
        "target": count * random.lognormal(-(spread**2) / 2, spread, ROWS) / exposure,
        "prediction": 2 * rate * np.exp(0.6 * risk + 0.3 * noise - 0.25),
        "old_prediction": 2 * rate * np.exp(0.5 * risk + 0.4 * _twin(random, noise, 0.8) - 0.25),
    }
    return pl.DataFrame({"unit": np.arange(ROWS), "weight": exposure, **columns})


def evaluations(random, weights=None, clustered=False):
    """A table with no model's roles: latencies, ratings that are nearly all 5, and flags."""
    unit, load, ease = _units(random, clustered)
    latency = np.exp(3 + 0.6 * random.normal(size=ROWS) + 0.3 * load)
    slip = random.normal(size=ROWS) + 0.5 * ease
    columns = {
        "latency": latency,
        "rating": 5 - np.digitize(slip, [1.2, 1.5, 1.7, 1.9]),
        "correct": slip < 1.9,
        "remark": np.where(slip < 1.5, 1, np.nan),
    }
    weight = _weights(random, weights, negative=None, error=latency)
    return pl.DataFrame({"unit": unit, "weight": weight, **columns})


def forecasts(random):
    unit, step = np.divmod(np.arange(ROWS), 8)
    target = random.normal(size=(ROWS // 8, 8)).cumsum(axis=1).ravel()
    errors = random.lognormal(0, 0.4, ROWS)[unit] * random.normal(size=(2, ROWS))
    columns = {"prediction": target + errors[0], "old_prediction": target + errors.sum(axis=0) * 0.7}
    weight = random.lognormal(0, 0.7, ROWS)[unit]
    return pl.DataFrame({"unit": unit, "step": step, "target": target, "weight": weight, **columns})


def ranking(random, skill=1.0):
    unit, item = np.divmod(np.arange(ROWS), 8)
    label = np.where(item == 0, 1, random.choice(3, ROWS, p=[0.85, 0.1, 0.05]))
    noise = random.normal(size=ROWS)
    columns = {"score": skill * label + noise, "old_score": skill * label + _twin(random, noise, 0.9)}
    weight = random.lognormal(0, 0.7, ROWS)[unit]
    return pl.DataFrame({"unit": unit, "item": item, "label": label, "weight": weight, **columns})


def texts(random, slips=0.15, run_on=0.0, clustered=False):
    """Sentences in which some words are changed or lost. A share of the predictions `run_on` in a loop."""
    unit, _, ease = _units(random, clustered)
    row = np.repeat(np.arange(ROWS), random.lognormal(2, 0.6, ROWS).astype(int) + 1)
    rate = slips * np.exp(0.7 * random.normal(size=ROWS) + 0.4 * ease - 0.3)[row]
    word, wrong = random.zipf(1.3, (2, len(row))) % 2000
    noise = random.random(len(row))
    columns = {"target": pl.Series(word).cast(pl.String)}
    old_noise = np.where(random.random(len(row)) < 0.6, noise, random.random(len(row)))
    for name, own in (("prediction", noise), ("old_prediction", old_noise)):
        said = pl.Series(np.where(own < rate, wrong, word)).cast(pl.String)
        columns[name] = said.set(pl.Series(own < rate / 5), None)
    frame = (
        pl.DataFrame(columns).group_by(pl.Series("row", row), maintain_order=True).agg(pl.all().str.join(" "))
    )
    loops = (
        pl.col(name) + pl.Series(np.where(random.random(ROWS) < run_on, " 1 2 3" * 10, ""))
        for name in ("prediction", "old_prediction")
    )
    return frame.with_columns(*loops, unit=unit, weight=random.lognormal(0, 0.7, ROWS))


def drifting(random, shift=0.0, clustered=False):
    """A number, a common category, one with a long tail, and one that only a shift brings."""
    unit, level, _ = _units(random, clustered)
    number = shift + random.normal(size=ROWS) + level
    columns = {
        "kind": np.digitize(number, [-0.5, 0.5]),
        "tail": np.exp(0.8 * number).astype(int).clip(0, 30),
        "novel": random.random(ROWS) < 0.12 * shift,
    }
    frame = pl.DataFrame(columns).cast(pl.String)
    return frame.with_columns(unit=unit, number=number, weight=random.lognormal(0, 0.7, ROWS))
