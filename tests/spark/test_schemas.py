"""The user's own schema, across Spark's partitions."""

import pandera.polars as pa
import polars as pl
import pytest

import modelgate
from tests.spark.tables import on_spark


def test_whole_table_rules_hold_across_partitions(spark):
    row = pl.int_range(1000)
    table = pl.select(id=(row % 998).cast(pl.String), kind=row // 500, age=row / 10, half=row % 500)
    columns = {
        "id": {"unique": True, "str_matches": r"\d+$"},
        "kind": {"dtype": "int64", "unique_values_eq": [0, 1]},
        "age": {"lt": 99.7},
    }
    policy = {"schema": {"columns": columns, "unique": ["kind", "half"]}, "where": "half <> 7"}
    report = modelgate.check(on_spark(spark, table).repartitionByRange(4, "age"), policy)
    assert [(error.column, error.count) for error in report.data_errors] == [("age", 3), ("id", 2)]


def test_a_custom_check_is_refused(spark):
    schema = pa.DataFrameSchema(checks=pa.Check(lambda _: True))
    with pytest.raises(modelgate.PolicyError, match="cannot be given the whole table"):
        modelgate.check(on_spark(spark, pl.DataFrame({"x": [1]})), schema=schema)
