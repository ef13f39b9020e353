"""Tables that the caller holds in memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from modelgate.errors import PolicyError
from modelgate.readers.frames import Frame, Scan
from modelgate.readers.part import Part, Wanted, frame_of, reading, refusal
from modelgate.readers.series import as_series, is_pandas
from modelgate.readers.table import batch_rows


def open_in_memory(source: Any, name: str) -> Part:
    if isinstance(source, pl.DataFrame):
        return Frame(name, source)
    if isinstance(source, pl.LazyFrame):
        return Scan(name, source)
    if isinstance(source, Mapping):
        return Arrays(name, list(source.items()))
    if is_pandas(source, "DataFrame"):
        index = source.index
        levels = [(level, at) for at, level in enumerate(index.names) if level is not None]
        named = [(level, index.get_level_values(at)) for level, at in levels if level not in source.columns]
        return Arrays(name, [*named, *source.items()])
    if hasattr(source, "column_names") and hasattr(source, "__arrow_c_stream__"):
        return Arrays(name, list(zip(source.column_names, source.columns, strict=True)))
    if hasattr(source, "__arrow_c_stream__") and not (
        isinstance(source, pl.Series) or is_pandas(source, "Series")
    ):
        with reading(name, "cannot be read", TypeError, ValueError):
            return Frame(name, pl.DataFrame(source))
    raise PolicyError(
        f"cannot read a table from {type(source).__name__}: "
        "pass a path, a Polars, pandas or Arrow table, or a dict of columns"
    )


class Arrays(Part):
    """Columns from another library, each converted only if it is asked for."""

    def __init__(self, name: str, columns: Sequence[tuple[object, Any]]) -> None:
        self.name, self.header = name, [str(key) for key, _ in columns]
        self._arrays = [values for _, values in columns]
        self._converted: dict[int, pl.Series] = {}
        for key, values in columns:
            is_flat = hasattr(values, "__len__") and len(getattr(values, "shape", (0,))) > 0
            if not is_flat or isinstance(values, str | bytes | Mapping | set | frozenset):
                raise refusal(name, f'column "{key}" must be a list or an array, not {type(values).__name__}')
            if len(values) != len(self._arrays[0]):
                lengths = (
                    f'"{self.header[0]}" has {len(self._arrays[0])} values and "{key}" has {len(values)}'
                )
                raise refusal(name, f"its columns differ in length: {lengths}")
        self._rows = len(self._arrays[0]) if columns else 0

    def dtype(self, position: int) -> pl.DataType:
        return self._column(position).dtype

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        frame = frame_of([self._column(at) for at in wanted], self._rows or 0)
        yield from frame.iter_slices(batch_rows(len(wanted)))

    def _column(self, at: int) -> pl.Series:
        if at not in self._converted:
            problem = f'column "{self.header[at]}" cannot be read'
            with reading(self.name, problem, TypeError, ValueError, OverflowError):
                self._converted[at] = as_series(self._arrays[at]).alias(str(at))
        return self._converted[at]
