"""Rules that today's model meets with a little room."""

from __future__ import annotations

import math

from modelgate.metrics.definition import Call
from modelgate.policy.values import spell_number
from modelgate.report.outcome import Result


def rule_for(call: Call, result: Result) -> str | None:
    """A bar just beyond the worse end of the interval; None if a bar there would demand nothing."""
    if result.status == "undefined" or result.value is None:
        return None
    sign = 1 if call.metric.direction == "lower" else -1
    end = result.high if sign > 0 else result.low
    end = result.value if end is None else end
    # Two digits of what is left to gain: 0.9931 gives 0.993, and 1,234 gives 1,300.
    size = min(abs(end), 1 - end) if sign < 0 else end
    decimals = 1 - math.floor(math.log10(size)) if size > 0 else 2
    decimals = decimals if sign > 0 else max(min(decimals, 4), 2)
    bar = round(sign * (math.floor(sign * end * 10**decimals + 1e-9) + 1) / 10**decimals, decimals)
    low, high = call.metric.limits
    if not max(low, 0) < bar < high:
        return None
    return f"{call} {'<=' if sign > 0 else '>='} {spell_number(bar)}"


def missing_budget(missing: int, rows: int) -> str:
    """Today's share of missing rows, rounded up to a whole per cent."""
    return f"{min(math.floor(100 * missing / (missing + rows)) + 1, 99)}%"
