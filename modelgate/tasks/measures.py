"""`mean_of` and `share_of` for other packages. Unlike our own, they check what the function returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from modelgate.errors import PolicyError
from modelgate.metrics import means


def mean_of(function: Callable[..., Any]) -> means.Measure:
    """The weighted mean of a function that takes the metric's inputs, and then its numeric arguments."""
    return means.mean_of(_checked(function, "biuf", "a number"))


def share_of(function: Callable[..., Any]) -> means.Measure:
    """The weighted share of rows for which such a function is true."""
    return means.share_of(_checked(function, "b", "true or false"))


def _checked(function: Callable[..., Any], dtype_kinds: str, wanted: str) -> Callable[..., Any]:
    name = getattr(function, "__name__", repr(function))

    def checked(*inputs: Any) -> Any:
        try:
            values = np.asarray(function(*inputs))
        except TypeError as error:
            raise PolicyError(f"the metric's function {name} cannot take its inputs: {error}") from error
        if values.dtype.kind not in dtype_kinds or values.shape != np.broadcast(*inputs).shape:
            raise PolicyError(f"the metric's function {name} must return {wanted} for each row")
        return values

    return checked
