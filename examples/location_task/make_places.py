"""Writes places.csv: simulated points around three cities, and two models' guesses at them."""

from pathlib import Path

import numpy as np
import polars as pl

CITIES = {"Lisbon": (38.72, -9.14), "Nairobi": (-1.29, 36.82), "Osaka": (34.69, 135.5)}
ROWS = 450


def places():
    random = np.random.default_rng(0)
    city = random.choice(list(CITIES), ROWS)
    truth = np.array([CITIES[name] for name in city]) + random.normal(0, 0.3, (ROWS, 2))
    points = {
        "": truth,
        "predicted_": truth + random.normal(0, 0.03, (ROWS, 2)),
        "old_": truth + random.normal(0, 0.05, (ROWS, 2)),
    }
    columns = {"city": city}
    for prefix, point in points.items():
        columns[f"{prefix}latitude"], columns[f"{prefix}longitude"] = point.round(4).T
    return pl.DataFrame(columns)


if __name__ == "__main__":
    places().write_csv(Path(__file__).with_name("places.csv"))
