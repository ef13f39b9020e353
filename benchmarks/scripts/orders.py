"""A table of orders with 20 columns, and what a schema asks of each."""

RANGES = {**{f"amount{n}": (0, 1000) for n in range(8)}, **{f"items{n}": (1, 99) for n in range(5)}}
SETS = {f"region{n}": ["EU", "US", "APAC", "LATAM", "MEA"] for n in range(4)}
PATTERNS = {"sku": r"^[A-Z]{2}-\d+$", "email": r"^[a-z0-9]+@example\.com$"}
KEY = "order"


def table(rows, *, broken=False):
    """If it is `broken`, every cell breaks its check, and every key occurs twice."""
    import numpy as np
    import polars as pl

    random, wrong = np.random.default_rng(0), "?" * broken
    columns = {KEY: random.permutation(rows) // (1 + broken)}
    for name, (low, high) in RANGES.items():
        draw = random.uniform if name.startswith("amount") else random.integers
        columns[name] = draw(low, high, rows).round(2) + 2 * high * broken
    for name, values in SETS.items():
        columns[name] = pl.Series(values).gather(random.integers(len(values), size=rows)) + wrong
    columns["sku"] = f"{wrong}AB-" + pl.Series(random.integers(50_000, size=rows)).cast(pl.String)
    columns["email"] = pl.Series(random.integers(rows, size=rows)).cast(pl.String) + f"@example.com{wrong}"
    return pl.DataFrame(columns)
