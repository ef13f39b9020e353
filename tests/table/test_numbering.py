"""Slices keep their rows however their values are numbered on the way."""

import numpy as np
import polars as pl
import pytest

import modelgate
from modelgate.table import numbering


@pytest.mark.parametrize("room", [3, 150, numbering.MOST_SHORTENED])
@pytest.mark.parametrize("slices", [128, 129, 300])
def test_new_values_may_come_in_any_batch(monkeypatch, room, slices):
    monkeypatch.setattr(numbering, "MOST_SHORTENED", room)
    monkeypatch.setattr("modelgate.readers.table.BATCH_ROWS", 100)
    monkeypatch.setattr("modelgate.readers.combined.BATCH_ROWS", 100)
    random = np.random.default_rng(0)
    codes = np.sort(np.append(np.arange(slices), random.integers(slices, size=700)))
    data = pl.DataFrame({"shop": [f"shop {code}" for code in codes], "x": random.normal(size=len(codes))})
    found = modelgate.evaluate(data, "mean(column=x)", by="shop")
    expected = data.group_by("shop").agg(pl.mean("x"))
    assert dict(found.select("shop", "value").iter_rows()) == pytest.approx(dict(expected.iter_rows()))
