"""Makes nightly.csv and nightly_reference.csv: a fraud model's scores, with every column simulated."""

from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

NOW = datetime(2026, 10, 1)
HERE = Path(__file__).parent


def payments(random: np.random.Generator, rows: int) -> pl.DataFrame:
    device = random.choice(["phone", "desktop", "tablet"], rows, p=[0.5, 0.3, 0.2])
    amount = random.lognormal(4, 1, rows).round(2)
    label = random.random(rows) < 0.25
    # The planted weakness: the model knows nothing about large payments from tablets.
    skill = np.where((device == "tablet") & (amount >= 50), 0, 2.5)
    score = 1 / (1 + np.exp(0.3 - skill * (label - 0.5) - random.normal(size=rows)))
    region = random.choice(["EU", "US", "APAC"], rows)
    return pl.DataFrame(
        {"region": region, "device": device, "amount": amount, "score": score.round(3), "label": label * 1}
    )


if __name__ == "__main__":
    random = np.random.default_rng(0)
    payments(random, 1000).drop("label").write_csv(HERE / "nightly_reference.csv")
    table = payments(random, 3000)
    minutes_old = pl.Series(np.sort(random.integers(1, 92 * 24 * 60, table.height))[::-1])
    is_labelled = minutes_old > pl.Series(random.integers(1, 14 * 24 * 60, table.height))
    table.select(
        (NOW - pl.duration(minutes=minutes_old)).alias("scored_at"),
        pl.exclude("label"),
        pl.when(is_labelled).then("label"),
    ).write_csv(HERE / "nightly.csv", datetime_format="%Y-%m-%dT%H:%MZ")
