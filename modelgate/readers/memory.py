"""Tables that the caller holds in memory: Polars, pandas, NumPy, Arrow and plain Python."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from modelgate.errors import PolicyError
from modelgate.readers.frames import Columns, Scan
from modelgate.readers.nested import as_struct
from modelgate.readers.part import POLARS_ERRORS, Part, reading, refusal


def open_in_memory(source: Any, name: str) -> Part:
    if isinstance(source, pl.DataFrame):
        return Columns.of(name, source)
    if isinstance(source, pl.LazyFrame):
        return Scan(name, source)
    if isinstance(source, Mapping):
        return open_arrays(name, list(source.items()))
    if _is_pandas(source, "DataFrame"):
        index = source.index
        levels = [(level, at) for at, level in enumerate(index.names) if level is not None]
        named = [(level, index.get_level_values(at)) for level, at in levels if level not in source.columns]
        return open_arrays(name, [*named, *source.items()])
    if hasattr(source, "column_names") and hasattr(source, "__arrow_c_stream__"):
        return open_arrays(name, list(zip(source.column_names, source.columns, strict=True)))
    if hasattr(source, "__arrow_c_stream__") and not (
        isinstance(source, pl.Series) or _is_pandas(source, "Series")
    ):
        with reading(name, "cannot be read", TypeError, ValueError):
            return Columns.of(name, pl.DataFrame(source))
    raise PolicyError(
        f"cannot read a table from {type(source).__name__}: "
        "pass a path, a Polars, pandas or Arrow table, or a dict of columns"
    )


def open_arrays(name: str, columns: Sequence[tuple[object, Any]]) -> Part:
    """Columns from another library, each converted only if it is asked for."""
    for key, values in columns:
        is_flat = hasattr(values, "__len__") and len(getattr(values, "shape", (0,))) > 0
        if not is_flat or isinstance(values, str | bytes | Mapping | set | frozenset):
            raise refusal(name, f'column "{key}" must be a list or an array, not {type(values).__name__}')
        if len(values) != len(columns[0][1]):
            lengths = f'"{columns[0][0]}" has {len(columns[0][1])} values and "{key}" has {len(values)}'
            raise refusal(name, f"its columns differ in length: {lengths}")

    def column(at: int) -> pl.Series:
        key, values = columns[at]
        with reading(name, f'column "{key}" cannot be read', TypeError, ValueError, OverflowError):
            return as_series(values)

    return Columns(name, [str(key) for key, _ in columns], len(columns[0][1]) if columns else 0, column)


def _is_pandas(value: object, *classes: str) -> bool:
    # pandas may be absent, or half imported by another thread. Either way, the value is not one of its own.
    return isinstance(value, tuple(getattr(sys.modules.get("pandas"), name, ()) for name in classes))


def as_series(values: Any) -> pl.Series:
    """One column as a Polars series that loses nothing."""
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
        return as_series(values.data).scatter(np.flatnonzero(np.ma.getmaskarray(values)), None)
    array = np.asarray(values)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.dtype.kind in "OT":
        return _from_objects(array.tolist())
    if array.dtype.kind == "M" and np.datetime_data(array.dtype)[0] not in ("D", "ms", "us", "ns"):
        array = array.astype("datetime64[us]")
    return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False))


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow, which a user of pandas may not have."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        series = as_series(column.to_numpy())
        return series.fill_nan(None) if dtype.kind == "f" and column.hasnans else series
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if getattr(dtype, "tz", None):
        return as_series(column.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
    if dtype == "category":
        codes = pl.Series(column.cat.codes.to_numpy())
        return as_series(column.cat.categories).gather(codes.replace(-1, None))
    missing = column.isna().to_numpy()
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf":
        filled = column.to_numpy(dtype.numpy_dtype, na_value=False if dtype.kind == "b" else 0)
        return pl.Series(filled).scatter(np.flatnonzero(missing), None)
    objects = column.to_numpy(object, copy=True)
    objects[missing] = None
    return _from_objects(objects.tolist())


def _from_objects(values: list[Any]) -> pl.Series:
    """Finds a type that holds all the values. Polars would go by the first, and turn a later 0.7 into 0."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, np.generic) for kind in kinds):
        if kinds == {np.float32}:
            return pl.Series(values, dtype=pl.Float32)
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 and kinds <= {bool, int, float}:
        numbers = [int(value) if isinstance(value, bool) else value for value in values]
        return pl.Series(numbers, dtype=pl.Float64 if float in kinds else pl.Int64)
    if kinds == {dict}:
        keys = dict.fromkeys(key for value in values for key in value or ())
        fields = {str(key): _from_objects([(value or {}).get(key) for value in values]) for key in keys}
        return as_struct(fields, values)
    if len(kinds) <= 1:
        try:
            if (series := pl.Series(values)).dtype != pl.Object:
                return series
        except (TypeError, ValueError, OverflowError, *POLARS_ERRORS):
            pass
    return pl.Series(
        [None if value is None or value != value else str(value) for value in values], dtype=pl.String
    )
