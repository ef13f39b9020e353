"""Made-up sentences of about 20 words, and two models' copies of them with some words changed or lost."""

import numpy as np
import polars as pl

VOCABULARY = 50_000


def table(rows):
    random = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlucmfwyp"))
    known = pl.Series(["".join(random.choice(letters, size)) for size in random.integers(2, 9, VOCABULARY)])
    row = np.repeat(np.arange(rows), random.integers(5, 36, rows))
    # As in real text, a word's frequency falls with its rank.
    true, wrong = (VOCABULARY ** random.random((2, len(row)))).astype(int) - 1
    marks = pl.Series(["", ",", "."]).gather(random.choice(3, len(row), p=[0.9, 0.05, 0.05]))
    columns = {"row": row, "target": known.gather(true) + marks}
    for name, rate in (("prediction", 0.15), ("old", 0.17)):
        draw = random.random(len(row))
        said = known.gather(np.where(draw < rate, wrong, true)) + marks
        columns[name] = said.set(pl.Series(draw < rate / 5), None)
    return pl.DataFrame(columns).group_by("row", maintain_order=True).agg(pl.all().str.join(" ")).drop("row")
