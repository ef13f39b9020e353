"""A history folder, from Python."""

from __future__ import annotations

import os
import warnings
from pathlib import Path

import polars as pl

from modelgate.run_history.results import read_results


def history(folder: str | os.PathLike[str]) -> pl.DataFrame:
    """A row for each result of each run in a history folder, by gate and then by time.

    A run with no results, such as an invalid one, has one row. Each file that holds no run is named in a
    warning. A folder that cannot be read raises PolicyError.
    """
    unread: dict[str, str] = {}
    results = read_results(str(Path(folder).expanduser()), unread)
    for name in sorted(unread):
        warnings.warn(unread[name], stacklevel=2)
    return results
