"""Runs one function of a script in this folder, and prints its values as JSON.

The script's `read` opens each table. With `in_memory`, they are loaded first and only the call is timed.
"""

import json
import sys
import time
from importlib import import_module

WARM_UP_ROWS = 2000


def loaded(table):
    return table.collect().rechunk().lazy() if hasattr(table, "collect") else table


def plain(result):
    """A report, a NumPy number, or a Polars frame of slices and their values."""
    if hasattr(result, "verdict"):
        return result.to_dict()
    return dict(result.iter_rows()) if hasattr(result, "iter_rows") else result.item()


def run(script, job, tables, in_memory, warm_up, options):
    module = import_module(script)
    function = getattr(module, job)
    tables = [module.read(path, columns) for path, columns in tables]
    if in_memory:
        tables = [loaded(table) for table in tables]
        if warm_up:
            function(*(table.head(WARM_UP_ROWS) for table in tables), **options)
    start = time.perf_counter()
    values = function(*tables, **options)
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds if in_memory else None, "values": values}, default=plain))


if __name__ == "__main__":
    run(**json.loads(sys.argv[1]))
