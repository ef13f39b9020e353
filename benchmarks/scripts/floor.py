"""What any gate on these libraries must pay: their imports, and reading the columns."""

import numpy as np  # noqa: F401
import pandera.polars  # noqa: F401
from reading import read  # noqa: F401


def columns(*tables):
    for table in tables:
        for _ in table.collect_batches(maintain_order=False):
            pass
    return {}
