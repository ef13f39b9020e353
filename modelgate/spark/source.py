"""Opens a Spark DataFrame, a table name or paths as a source for the gate."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec

from modelgate.errors import PolicyError
from modelgate.readers.options import ReadOptions
from modelgate.readers.source import Source


def open_spark(given: object, expected: Sequence[str], options: ReadOptions) -> Source:
    if not all(map(find_spec, ("pyspark", "pyarrow", "pandas"))):
        hint = 'Install it from a clone of modelgate:  pip install ".[spark]"'
        raise PolicyError(f'Spark needs the "spark" extra, which is not installed. {hint}')
    from modelgate.spark.columns import source_of
    from modelgate.spark.locate import data_frame

    return source_of(*data_frame(given), expected, options)
