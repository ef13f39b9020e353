import pandera.polars as pa
from orders import KEY, PATTERNS, RANGES, SETS
from reading import read  # noqa: F401


def schema(table):
    columns = {
        KEY: pa.Column(unique=True),
        **{name: pa.Column(checks=pa.Check.in_range(*ends)) for name, ends in RANGES.items()},
        **{name: pa.Column(checks=pa.Check.isin(values)) for name, values in SETS.items()},
        **{name: pa.Column(checks=pa.Check.str_matches(pattern)) for name, pattern in PATTERNS.items()},
    }
    # On a LazyFrame, pandera would look at no value.
    return {"rows": pa.DataFrameSchema(columns).validate(table.collect()).height}
