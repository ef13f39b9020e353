"""Turns Spark's pages of stack traces into their cause."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from modelgate.errors import BadData, DataError, PolicyError
from modelgate.readers.secrets import without_secrets

INSTALL_HINT = 'Install the same modelgate and Polars on every executor, from a clone: pip install ".[spark]"'


@contextmanager
def explained(problem: str, source: str | None = None) -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError) as error:
        if "No module named 'modelgate" in str(error):
            raise PolicyError(f"Spark's executors cannot import modelgate. {INSTALL_HINT}") from None
        cause = without_secrets(_cause(str(error)))[:400]
        raise BadData(DataError(f"{problem}: {cause}", source=source)) from error


def _cause(message: str) -> str:
    """Python's tracebacks end with their cause; Java's begin with it, after a line from Py4J."""
    lines = message.rpartition("Traceback (most recent call last):")[2].strip("\n").splitlines()
    unindented = (line for line in lines if line[:1].strip() and not line.startswith("An error occurred"))
    return next(unindented, "no reason was given").removeprefix(": ")
