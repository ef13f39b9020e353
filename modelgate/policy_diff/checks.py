"""Decides whether a new policy still demands all that a check of the old policy did."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from operator import attrgetter
from typing import Literal

from modelgate.policy.model import Check, Policy, Rule, Slice
from modelgate.policy.rules import limits, reads_reference
from modelgate.policy.sql import parse_sql

# A rule holds its value from below, from above, or, with `between`, from both sides.
Side = Literal["low", "high"]
_STRICT = ("<", ">")
# The fields that change how a check is judged or shown, but not which cells it reads.
_JUDGING = (
    *("location", "name", "owner", "description", "severity"),
    *("confidence", "inconclusive_passes", "waivers", "expect", "min_rows"),
)


class CheckComparison:
    """Assumes that the two policies have the same settings. Those are compared in `settings`."""

    def __init__(self, old: Policy, new: Policy) -> None:
        self.old, self.new = old, new
        self._has_time = "time" in old.columns
        self._has_repeats = bool(old.columns.names("fold", "seed"))

    def is_kept(self, check: Check) -> bool:
        """Whether every table that passes the new policy also passes this check of the old one."""
        if check.severity == "warn":
            # A warning blocks nothing itself, but a table that lacks its columns is invalid.
            return self._cells_read(check) in self._cells_read_by_new
        if any(self._interference(check)):
            return False
        same_metric = [
            each for each in self.new.checks if each.rule.call.metric.name == check.rule.call.metric.name
        ]
        return all(
            any(not any(self._loosenings(check, new, [side])) for new in same_metric)
            for side in _sides(check.rule)
        )

    def why_not_kept(self, old: Check, new: Check | None) -> str:
        """`new` is the check that took its place."""
        if old.severity == "warn":
            return (
                "this warning held the columns that it reads to the contract, and no check reads them so now"
            )
        if new is None:
            return "the check is gone"
        return "; ".join(
            dict.fromkeys([*self._loosenings(old, new, _sides(old.rule)), *self._interference(old)])
        )

    def _loosenings(self, old: Check, new: Check, sides: Iterable[Side]) -> Iterator[str]:
        for rule in CHECK_RULES.values():
            yield from rule(old, new)
        if _measure(old) == _measure(new):
            yield from (why for side in sides for why in _bar(old, new, side))
        if self._has_time and old.confidence and not new.confidence:
            yield "without confidence, the time column is no longer read"

    def _interference(self, check: Check) -> Iterator[str]:
        """The ways in which the new policy's other checks weaken this one."""
        rule = check.rule
        is_floor = _sides(rule) == ["low"] and not (rule.across or rule.reference or check.min_class_rows)
        may_fall = rule.call.metric.complete_rows and self.new.max_missing
        if (
            may_fall
            and not is_floor
            and self._cells_read_by_new - set(map(self._cells_read, self.old.checks))
        ):
            yield "it counts the rows that no check lacks, and another check may now lack more"
        if not check.watch:
            return
        before, after = _watches(self.old), _watches(self.new)
        if after - before:
            yield "there is a new watch, and each one makes the others slower to fail"
        elif rule.reference == "reference" and (
            before != after or self.old.false_alarms < self.new.false_alarms
        ):
            yield "with more of false_alarms to spend, it may accept a reference that was too small"

    @cached_property
    def _cells_read_by_new(self) -> set[str]:
        return set(map(self._cells_read, self.new.checks))

    def _cells_read(self, check: Check) -> str:
        """A key that is equal for checks that read the same cells, and allow the same values in them."""
        rule, call = check.rule, check.rule.call
        by_role = call.reads and not (check.measured_columns() or reads_reference(rule))
        reads = (sorted(call.reads.items()), call.metric.top_label) if by_role else call.metric.name
        own = {name: value for name, value in vars(check).items() if name not in _JUDGING} | {
            "rule": (reads, _arguments(rule), rule.reference, rule.to, call.metric.compares),
            "where": sql_meaning(check.where),
            "by": check.by if rule.to else sorted(map(str, check.by)),
            "min_class_rows": bool(check.min_class_rows),
        }
        # An exact metric, such as a count, has no interval, so it reads no time, fold or seed.
        reads_time, is_fact = self._has_time and bool(check.confidence), call.metric.exact
        return repr([own, reads_time and not is_fact, self._has_repeats and not is_fact])


def sql_meaning(text: str | None) -> str | None:
    """A key that is equal for two expressions that differ only in their layout."""
    return text and repr(parse_sql(text))


def _arguments(rule: Rule) -> list[tuple[str, object]]:
    sql = {argument.name for argument in rule.call.metric.arguments if argument.kind == "sql"}
    return [(name, sql_meaning(str(value)) if name in sql else value) for name, value in rule.call.given]


def _measure(check: Check) -> object:
    """A key that is equal for checks that measure the same thing, and compare it with the same thing."""
    rule = check.rule
    # The history finds an earlier value by the spelling of these, so for `previous` that counts too.
    spelling = (rule.call.given, check.where, check.by) if rule.reference == "previous" else None
    return (
        rule.call.metric.name,
        _arguments(rule),
        rule.across,
        _slice_identity(check, rule.to),
        rule.reference,
        spelling,
    )


def _slice_identity(check: Check, values: Slice | None) -> object:
    """A key for a slice that does not depend on the order of `by`."""
    return values and (frozenset(zip(check.by, values, strict=False)), values[len(check.by) :])


def _watches(policy: Policy) -> Counter[object]:
    """All that decides how many results share `false_alarms`."""
    scope = attrgetter("watch", "where", "last", "by", "weight", "min_rows", "min_class_rows", "expect")
    return Counter(
        repr([_measure(c), c.rule.operator, scope(c)]) for c in dict.fromkeys(policy.checks) if c.watch
    )


def _sides(rule: Rule) -> list[Side]:
    return ["low", "high"] if rule.operator == "between" else ["low" if rule.operator[0] == ">" else "high"]


def _strictness(rule: Rule, side: Side) -> float:
    """The bar or margin on this side, with the sign that makes a higher one harder to meet."""
    return rule.bar if side == "low" else -(rule.bar if rule.upper_bar is None else rule.upper_bar)


def _bar(old: Check, new: Check, side: Side) -> Iterator[str]:
    """Why the new bar may be easier to meet on this side."""
    was, now = old.rule, new.rule
    if side not in _sides(now):
        yield f"nothing holds the value from {'below' if side == 'low' else 'above'} any more"
        return
    if was.relative and not now.relative:
        yield f"a per cent of a {was.reference} of 0 is undefined, and the new rule may pass there"
        return
    height = _strictness(now, side)
    if now.relative and not was.relative:
        # The reference may be as near to 0, or as far from it, as the metric allows.
        height = min(0, height * max(map(abs, limits(now))))
    if (height, now.operator in _STRICT) < (_strictness(was, side), was.operator in _STRICT):
        yield "the bar is easier to meet" if was.relative == now.relative else "the bar may be easier to meet"
    elif (was.bar, was.upper_bar, was.relative) == (now.bar, now.upper_bar, now.relative):
        return
    elif old.watch:
        yield "a watch with another bar gathers other evidence, so it may fail later"
    elif now.relative and _deciding_level(old) and _is_lenient(old) == _is_lenient(new):
        yield "another per cent margin has another interval, which may be easier to clear"
    elif _deciding_level(old) and not _is_lenient(old) and _may_allow_nothing(now):
        yield "a rule that allows nothing is judged by its value, so it passes on fewer rows"


def _may_allow_nothing(rule: Rule) -> bool:
    """Whether the bar may lie at the metric's limit, as in recall >= 1.

    The limits of a column's mean depend on the data. For flags, they are 0 and 1.
    """
    if rule.reference or rule.across:
        return False
    low, high = limits(rule)
    narrowed = [value for _, value in rule.call.given] + [0, 1] if math.isinf(low) else []
    floors = "low" in _sides(rule) and _strictness(rule, "low") in (high, *narrowed)
    return floors or ("high" in _sides(rule) and -_strictness(rule, "high") in (low, *narrowed))


def _deciding_level(check: Check) -> float | None:
    """The confidence at which its interval decides; None if its value does."""
    return None if check.rule.call.metric.exact else check.confidence


def _is_lenient(check: Check) -> bool:
    """Whether it fails only a model that is proven to miss the bar."""
    return bool(_deciding_level(check)) and check.inconclusive_passes


def _confidence(old: Check, new: Check) -> Iterator[str]:
    def demand(check: Check) -> float:
        # The wider the interval, the harder it is to prove a pass, and the harder to prove a failure.
        return (_deciding_level(check) or 0) * (-1 if _is_lenient(check) else 1)

    if demand(new) < demand(old):
        yield "it takes more proof to fail a model" if _is_lenient(new) else "it takes less proof to pass"


def _rule(old: Check, new: Check) -> Iterator[str]:
    if _measure(old) != _measure(new):
        yield "it measures something else, or compares it with something else"


def _severity(old: Check, new: Check) -> Iterator[str]:
    if new.severity == "warn":
        yield "it no longer blocks"


def _by(old: Check, new: Check) -> Iterator[str]:
    if set(old.by) != set(new.by):
        yield "it has other slices, and a model can pass in those and fail in the old ones"


def _where(old: Check, new: Check) -> Iterator[str]:
    if sql_meaning(old.where) != sql_meaning(new.where) or old.last != new.last:
        yield "it reads other rows"


def _smallest_slice(old: Check, new: Check) -> Iterator[str]:
    if new.min_rows > old.min_rows or new.min_class_rows > old.min_class_rows:
        yield "it skips more slices"
    elif (new.min_rows, new.min_class_rows) != (old.min_rows, old.min_class_rows):
        yield "it may pass a table in which every slice was too small for the old check"


def _expect(old: Check, new: Check) -> Iterator[str]:
    was, now = ({_slice_identity(check, each) for each in check.expect} for check in (old, new))
    if was - now:
        yield "an expected slice may now be absent"
    if (now - was) & {_slice_identity(new, waiver.slice) for waiver in new.waivers}:
        yield "a slice that is both expected and waived lets a check with no rows pass"


def _waivers(old: Check, new: Check) -> Iterator[str]:
    """Today's date plays no part, so that two stored reports compare the same on any day."""
    for waiver in new.waivers:
        covering = (None, _slice_identity(new, waiver.slice))
        if not any(
            each.until >= waiver.until and _slice_identity(old, each.slice) in covering
            for each in old.waivers
        ):
            yield "a waiver is new, wider or longer"


def _regrouping(old: Check, new: Check) -> Iterator[str]:
    if old.weight != new.weight:
        yield "rows have other weights, which cannot be ranked"
    if set(old.rollup) != set(new.rollup):
        yield "rows are added up in other groups, which cannot be ranked"


def _watch(old: Check, new: Check) -> Iterator[str]:
    if old.watch != new.watch:
        yield "a watch can be ranked only against a watch of the same period"
    elif old.watch and new.inconclusive_passes > old.inconclusive_passes:
        yield "a miss on too few rows no longer blocks"


def _no_effect(old: Check, new: Check) -> Iterator[str]:
    return iter(())


# For each key of a check: why a model may pass the new one and fail the old. `_bar` ranks the bars.
CHECK_RULES: dict[str, Callable[[Check, Check], Iterator[str]]] = {
    "check": _rule,
    "severity": _severity,
    "by": _by,
    "where": _where,
    "last": _where,
    "watch": _watch,
    "weight": _regrouping,
    "rollup": _regrouping,
    "min_rows": _smallest_slice,
    "min_class_rows": _smallest_slice,
    "expect": _expect,
    "confidence": _confidence,
    "inconclusive": _confidence,
    "waiver": _waivers,
    "name": _no_effect,
    "owner": _no_effect,
    "description": _no_effect,
}
