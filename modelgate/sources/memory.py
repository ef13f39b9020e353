"""Tables that the caller holds in memory."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from modelgate.errors import PolicyError
from modelgate.sources.frames import Frame, Scan
from modelgate.sources.part import POLARS_ERRORS, Part, Wanted, frame_of, reading, refusal
from modelgate.sources.table import HELD_ROWS


def open_in_memory(source: Any, name: str) -> Part:
    if isinstance(source, pl.DataFrame):
        return Frame(name, source)
    if isinstance(source, pl.LazyFrame):
        return Scan(name, source)
    if isinstance(source, Mapping):
        return Arrays(name, list(source.items()))
    if _is_pandas(source, "DataFrame"):
        index = source.index
        levels = [(level, at) for at, level in enumerate(index.names) if level is not None]
        named = [(level, index.get_level_values(at)) for level, at in levels if level not in source.columns]
        return Arrays(name, [*named, *source.items()])
    if hasattr(source, "column_names") and hasattr(source, "__arrow_c_stream__"):
        return Arrays(name, list(zip(source.column_names, source.columns, strict=True)))
    if hasattr(source, "__arrow_c_stream__") and not (
        isinstance(source, pl.Series) or _is_pandas(source, "Series")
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
        yield from frame_of([self._column(at) for at in wanted], self._rows or 0).iter_slices(HELD_ROWS)

    def _column(self, at: int) -> pl.Series:
        if at not in self._converted:
            problem = f'column "{self.header[at]}" cannot be read'
            with reading(self.name, problem, TypeError, ValueError, OverflowError):
                self._converted[at] = _series(self._arrays[at]).alias(str(at))
        return self._converted[at]


def _is_pandas(value: object, *classes: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, name) for name in classes))


def _series(values: Any) -> pl.Series:
    if _is_pandas(values, "Series", "Index", "Categorical"):
        return _from_pandas(sys.modules["pandas"].Series(values, copy=False))
    if (
        isinstance(values, pl.Series)
        or hasattr(values, "__arrow_c_stream__")
        or hasattr(values, "__arrow_c_array__")
    ):
        return pl.Series(values)
    if not hasattr(values, "__array__"):
        return _from_objects(list(values))
    if np.ma.isMaskedArray(values):
        return _series(values.data).scatter(np.flatnonzero(np.ma.getmaskarray(values)), None)
    array = np.asarray(values)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.dtype.kind in "OT":
        return _from_objects(array.tolist())
    if array.dtype.kind == "M" and np.datetime_data(array.dtype)[0] not in ("D", "ms", "us", "ns"):
        array = array.astype("datetime64[us]")
    return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False))


def _from_pandas(column: Any) -> pl.Series:
    """Plain pandas needs no pyarrow, so neither does this."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        series = _series(column.to_numpy())
        return series.fill_nan(None) if dtype.kind == "f" and column.hasnans else series
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if getattr(dtype, "tz", None):
        return _series(column.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
    if dtype == "category":
        codes = pl.Series(column.cat.codes.to_numpy())
        return _series(column.cat.categories).gather(codes.replace(-1, None))
    missing = column.isna().to_numpy()
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf":
        filled = column.to_numpy(dtype.numpy_dtype, na_value=False if dtype.kind == "b" else 0)
        return pl.Series(filled).scatter(np.flatnonzero(missing), None)
    objects = column.to_numpy(object, copy=True)
    objects[missing] = None
    return _from_objects(objects.tolist())


def _from_objects(values: list[Any]) -> pl.Series:
    """One type that loses nothing: Polars would go by the first value, and make 0 of a later 0.7."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, np.generic) for kind in kinds):
        if kinds == {np.float32}:
            return pl.Series(values, dtype=pl.Float32)
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 and kinds <= {bool, int, float}:
        return pl.Series(list(map(_plus_zero, values)), dtype=pl.Float64 if float in kinds else pl.Int64)
    if len(kinds) <= 1:
        try:
            if (series := pl.Series(values)).dtype != pl.Object:
                return series
        except (TypeError, ValueError, OverflowError, *POLARS_ERRORS):
            pass
    return pl.Series(
        [None if value is None or value != value else str(value) for value in values], dtype=pl.String
    )


def _plus_zero(value: float | None) -> float | None:
    return None if value is None else value + 0
