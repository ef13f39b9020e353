"""One column of pandas, NumPy, Arrow or plain Python, as a Polars series that loses nothing."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import polars as pl

from modelgate.readers.part import POLARS_ERRORS


def is_pandas(value: object, *classes: str) -> bool:
    # pandas may be absent, or half imported by another thread. Either way, the value is not one of its own.
    return isinstance(value, tuple(getattr(sys.modules.get("pandas"), name, ()) for name in classes))


def as_series(values: Any) -> pl.Series:
    if is_pandas(values, "Series", "Index", "Categorical"):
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
    """Plain pandas needs no pyarrow, so neither does this."""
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
