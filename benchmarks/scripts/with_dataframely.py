import dataframely as dy
from orders import KEY, PATTERNS, RANGES, SETS
from reading import read  # noqa: F401


def schema(table):
    columns = {KEY: dy.Int64(primary_key=True)}
    for name, (low, high) in RANGES.items():
        columns[name] = (dy.Float64 if name.startswith("amount") else dy.Int64)(min=low, max=high)
    for name, values in SETS.items():
        columns[name] = dy.String(check=lambda column, values=values: column.is_in(values))
    columns |= {name: dy.String(regex=pattern) for name, pattern in PATTERNS.items()}
    return {"rows": type("Orders", (dy.Schema,), columns).validate(table.collect()).height}
