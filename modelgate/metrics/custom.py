"""Users' own metrics: the weighted mean of a per-row Polars expression."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from modelgate.errors import PolicyError
from modelgate.inference.estimate import Estimate
from modelgate.metrics import registry
from modelgate.metrics.definition import FINITE, TASKS, UNBOUNDED, Argument, Call, Domain, Metric, Task
from modelgate.metrics.means import mean
from modelgate.summary.reducer import Plan, ask, both
from modelgate.summary.sums import count_rows
from modelgate.summary.terms import Array, apply
from modelgate.summary.view import View

if TYPE_CHECKING:
    import polars as pl

F = TypeVar("F", bound=Callable[..., "pl.Expr"])

BINARY_ROLES = ("label", "score", "decision")
REGRESSION_ROLES = ("target", "prediction", "lower", "upper")
# Keeps a role apart from a column of the same name.
ROLE_PREFIX = "\x1f"


def metric(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    direction: Literal["higher", "lower"] | None = None,
    limits: tuple[float, float] = UNBOUNDED,
) -> Any:
    """Register a function that returns a per-row Polars expression as the metric of its mean.

    Parameters named for a role (label, score, decision; target, prediction, lower, upper) receive
    that column. The others are the rule's numeric arguments. `limits` bound each row's value.
    """

    def register(function: F) -> F:
        registry.register(_define(function, name or function.__name__, direction, limits))
        return function

    return register if function is None else register(function)


def _define(
    function: Callable[..., pl.Expr], name: str, direction: Any, limits: tuple[float, float]
) -> Metric:
    if direction not in ("higher", "lower", None) or not limits[0] < limits[1]:
        raise PolicyError(
            f'metric "{name}": direction is "higher", "lower" or None, and limits are (low, high)'
        )
    parameters = inspect.signature(function).parameters
    is_binary = any(role in parameters for role in BINARY_ROLES)
    if is_binary and any(role in parameters for role in ("target", "lower", "upper")):
        raise PolicyError(f'metric "{name}" mixes the roles of a classifier and of a regressor')
    # A classifier's prediction is its decision.
    roles = {
        p: "decision" if is_binary and p == "prediction" else p
        for p in parameters
        if p in BINARY_ROLES + REGRESSION_ROLES
    }
    own = [p for p in parameters.values() if p.name not in roles]
    arguments = [
        Argument(p.name, default=None if p.default is p.empty else p.default, required=p.default is p.empty)
        for p in own
    ]
    if "decision" in roles.values() and "threshold" not in parameters:
        arguments.append(Argument("threshold"))

    def expression(call: Call) -> pl.Expr:
        import polars as pl

        columns = {parameter: pl.col(ROLE_PREFIX + role) for parameter, role in roles.items()}
        return function(**columns, **{p.name: call[p.name] for p in own})

    def inputs(call: Call) -> dict[str, str]:
        """What the metric reads, by the name that the expression has for it."""
        names = expression(call).meta.root_names()
        return {n: n.removeprefix(ROLE_PREFIX) if n.startswith(ROLE_PREFIX) else f"column:{n}" for n in names}

    def reads(call: Call) -> Mapping[str, Domain]:
        return dict.fromkeys(inputs(call).values(), FINITE)

    def refuse(call: Call) -> str | None:
        import polars as pl

        try:
            schema = pl.Schema(dict.fromkeys(inputs(call), pl.Float64()))
            row_wise = bool(schema) and expression(call).meta.is_row_separable(schema=schema)
            pl.DataFrame(schema=schema).select(expression(call))
        except Exception as error:  # The function is the user's, so this is no bug of ours.
            return f"{name} must return a Polars expression of its columns, but: {error}"
        return None if row_wise else f"{name} must return a value for each row, from that row alone."

    def measure(view: View, call: Call) -> Plan[Estimate]:
        read = inputs(call)
        term = apply(_evaluator(expression(call), list(read)), *(view[key] for key in read.values()))
        strays = ask(count_rows(view.selection, apply(_is_outside, term, *limits)))
        estimate, outside = yield from both(mean(view.selection, term, limits), strays)
        return estimate.unless(outside > 0, "on some rows it is missing, infinite or outside its limits")

    tasks: tuple[Task, ...] = ("binary",) if is_binary else ("regression",) if roles else TASKS
    summary = (inspect.getdoc(function) or "Your own metric.").partition("\n")[0]
    formula = f"mean({function.__name__}({', '.join(parameters)}))"
    return Metric(
        name, summary, formula, tasks, direction, limits, reads, measure, tuple(arguments), refuse=refuse
    )


def _evaluator(expression: pl.Expr, names: list[str]) -> Callable[..., Array]:
    def evaluate(*columns: Array) -> Array:
        import polars as pl

        frame = pl.DataFrame(dict(zip(names, np.broadcast_arrays(*columns), strict=True))).cast(pl.Float64)
        return frame.select(expression.cast(pl.Float64)).to_series().to_numpy()

    return evaluate


def _is_outside(values: Array, low: float, high: float) -> Array:
    return ~(np.isfinite(values) & (values >= low) & (values <= high))
