"""Users' own metrics: the weighted mean of a per-row Polars expression."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import and_, or_
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from modelgate.engine.reducer import Plan, ask, both
from modelgate.engine.sums import count_rows
from modelgate.engine.terms import Array, apply
from modelgate.engine.view import View
from modelgate.errors import PolicyError
from modelgate.inference.estimate import Estimate
from modelgate.metrics import registry
from modelgate.metrics.definition import ANY_TASK, FINITE, RATE, UNBOUNDED, Argument, Call, Domain, Metric
from modelgate.metrics.means import mean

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


def _define(function: Callable[..., pl.Expr], name: str, direction: Any, limits: Any) -> Metric:
    if np.shape(limits) != (2,) or not limits[0] < limits[1]:
        raise PolicyError(f'metric "{name}": its limits are (low, high)')
    own = _PerRow.of(function, name)
    arguments = [
        Argument(p.name, default=None if p.default is p.empty else p.default, required=p.default is p.empty)
        for p in own.numbers
    ]
    roles = set(own.roles.values())
    if "decision" in roles and all(argument.name != "threshold" for argument in arguments):
        arguments.append(Argument("threshold"))
    tasks = ("binary",) if roles & {*BINARY_ROLES} else ("regression",) if roles else ANY_TASK
    return Metric(
        name,
        (inspect.getdoc(function) or "Your own metric.").partition("\n")[0],
        f"mean({name}({', '.join(inspect.signature(function).parameters)}))",
        tasks,
        direction,
        (float(limits[0]), float(limits[1])),
        own.reads,
        own.measure,
        tuple(arguments),
        refuse=own.refuse,
    )


@dataclass(frozen=True, eq=False)
class _PerRow:
    function: Callable[..., pl.Expr]
    # The role of each parameter that takes a column, and the parameters that take numbers.
    roles: Mapping[str, str]
    numbers: Sequence[inspect.Parameter]

    @classmethod
    def of(cls, function: Callable[..., pl.Expr], name: str) -> _PerRow:
        parameters = inspect.signature(function).parameters
        if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters.values()):
            raise PolicyError(f'metric "{name}" is given its columns by name, so it cannot use *, ** or /')
        roles = {p: p for p in parameters if p in BINARY_ROLES + REGRESSION_ROLES}
        if roles.keys() & BINARY_ROLES:
            if roles.keys() & {"target", "lower", "upper"}:
                raise PolicyError(f'metric "{name}" mixes the roles of a classifier and of a regressor')
            # A classifier's prediction is its decision.
            roles = {p: "decision" if p == "prediction" else p for p in roles}
        return cls(function, roles, [p for p in parameters.values() if p.name not in roles])

    def _expression(self, call: Call) -> pl.Expr:
        import polars as pl

        columns = {parameter: pl.col(ROLE_PREFIX + role) for parameter, role in self.roles.items()}
        return self.function(**columns, **{p.name: call[p.name] for p in self.numbers})

    def _inputs(self, call: Call) -> dict[str, str]:
        """What the metric reads, by the name that the expression has for it."""
        names = self._expression(call).meta.root_names()
        return {n: n.removeprefix(ROLE_PREFIX) if n.startswith(ROLE_PREFIX) else f"column:{n}" for n in names}

    def _blank(self, call: Call) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame(schema=dict.fromkeys(self._inputs(call), pl.Float64))

    def _guarded(self, call: Call) -> pl.Expr:
        return _null_where_nan_decides(self._expression(call), self._blank(call))

    def reads(self, call: Call) -> Mapping[str, Domain]:
        return dict.fromkeys(self._inputs(call).values(), FINITE)

    def refuse(self, call: Call) -> str | None:
        import polars as pl

        try:
            expression, blank = self._expression(call), self._blank(call)
            schema = blank.schema
            row_wise = bool(schema) and expression.meta.is_row_separable(schema=schema)
            row_wise = row_wise and expression.meta.is_length_preserving(schema=schema)
            (kind,) = blank.select(self._guarded(call) if row_wise else expression).dtypes
        except Exception as error:  # The function is the user's, so this is no bug of ours.
            return f"{call.metric.name} must return a Polars expression of its columns, but: {error}"
        if row_wise and (kind.is_numeric() or kind == pl.Boolean):
            return None
        return f"{call.metric.name} must return a number for each row, from that row alone."

    def measure(self, view: View, call: Call) -> Plan[Estimate]:
        import polars as pl

        read, expression = self._inputs(call), self._guarded(call)
        limits = RATE if self._blank(call).select(expression).dtypes == [pl.Boolean] else call.metric.limits
        term = apply(_evaluator(expression, list(read)), *(view[key] for key in read.values()))
        strays = ask(count_rows(view.selection, apply(_is_outside, term, *limits)))
        estimate, outside = yield from both(mean(view.selection, term, limits), strays)
        return estimate.unless(outside > 0, "on some rows it is missing, infinite or outside its limits")


def _evaluator(expression: pl.Expr, names: list[str]) -> Callable[..., Array]:
    def evaluate(*columns: Array) -> Array:
        import polars as pl

        frame = pl.DataFrame(dict(zip(names, np.broadcast_arrays(*columns), strict=True))).cast(pl.Float64)
        return frame.select(expression.cast(pl.Float64)).to_series().to_numpy()

    return evaluate


def _is_outside(values: Array, low: float, high: float) -> Array:
    return ~(np.isfinite(values) & (values >= low) & (values <= high))


def _null_where_nan_decides(expression: pl.Expr, blank: pl.DataFrame) -> pl.Expr:
    """Polars puts NaN above every number, so that 0/0 > 1 would count as true."""
    import polars as pl

    decides = _nan_decides(expression, blank)
    return expression if decides is None else pl.when(~decides).then(expression)


def _nan_decides(expression: pl.Expr, blank: pl.DataFrame) -> pl.Expr | None:
    """True on rows whose value depends on a comparison with NaN. None if there can be no such row."""
    import polars as pl

    def type_of(part: pl.Expr) -> pl.DataType:
        return blank.lazy().select(part).collect_schema().dtypes()[0]

    operands = expression.meta.pop()[::-1] if expression.meta.root_names() else []
    inner = [_nan_decides(operand, blank) for operand in operands]
    causes = [rows for rows in inner if rows is not None]
    tests = (pl.Expr.is_nan, pl.Expr.is_not_nan, pl.Expr.is_finite, pl.Expr.is_infinite, pl.Expr.is_null)
    asks_about_nan = len(operands) == 1 and any(expression.meta.eq(test(*operands)) for test in tests)
    if type_of(expression) == pl.Boolean and not asks_about_nan:
        computed = (o for o in operands if not o.meta.is_column() and type_of(o).is_float())
        causes += [operand.is_nan().fill_null(False) for operand in computed]
    if not causes:
        return None

    # A branch that is not taken does not count, nor does one side of | or & if the other settles it.
    flags = [pl.lit(False) if rows is None else rows for rows in inner]
    if len(operands) == 3:
        then, otherwise, condition = operands
        if expression.meta.eq(pl.when(condition).then(then).otherwise(otherwise)):
            return flags[2] | pl.when(condition).then(flags[0]).otherwise(flags[1])
    for join in (partial(reduce, or_), partial(reduce, and_), pl.any_horizontal, pl.all_horizontal):
        if len(operands) > 1 and expression.meta.eq(join(operands)):
            return join([pl.when(~flag).then(o) for flag, o in zip(flags, operands, strict=True)]).is_null()
    return pl.any_horizontal(causes)
