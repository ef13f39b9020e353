"""Turns each node of a syntax tree into an operand."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import cache, partial

import polars as pl

from modelgate.policy.sql import parse_sql
from modelgate.policy.sql_syntax import FUNCTIONS, Node
from modelgate.table.columns import Column, Derived, Stored
from modelgate.table.sql import functions, numbers
from modelgate.table.sql.comparisons import TESTS, compare, is_in, way_to_compare
from modelgate.table.sql.operands import Operand, Operands, common_type, origins_of, require_read
from modelgate.table.sql.steps import Context, Slot

_BITWISE = {"&": operator.and_, "|": operator.or_, "xor": operator.xor}
_LOGIC = {"and": operator.and_, "or": operator.or_, **_BITWISE}
# Operators that are missing here, such as || and LIKE, take two texts.
_TAKES = {**FUNCTIONS, "field": "struct literal"}


class Compiler(Operands):
    def operand(self, column: Column, known: dict[Column, Operand]) -> Operand:
        """`known` holds the columns that are compiled already, so that each is computed once."""
        pending = [column]
        while pending:
            last = pending[-1]
            if last in known:
                pending.pop()
            elif isinstance(last, Stored):
                known[last] = self.stored(last)
            elif unknown := [read for read in last.reads.values() if read not in known]:
                pending += unknown
            else:
                known[last] = self._derived(last, {name: known[read] for name, read in last.reads.items()})
        return known[column]

    def _derived(self, column: Derived, columns: dict[str, Operand]) -> Operand:
        self.context = Context(column.sql, origins_of(list(columns.values())))
        stack: list[Operand] = []
        for node in parse_sql(column.sql):
            start = len(stack) - node.arguments
            stack[start:] = [
                columns[node.value] if node.name == "column" else self._node(node, stack[start:])
            ]
        return stack[0] if stack[0] in columns.values() else self.trimmed(stack[0])

    def _node(self, node: Node, given: list[Operand]) -> Operand:
        name = node.name
        if name == "literal":
            return self.literal(node.value)
        if (test := self._condition(name, given)) is not None:
            return self.typed(test, origins_of(given))
        if name in ("if", "case", "coalesce", "nullif", "greatest", "least"):
            return self._choice(name, given)
        if name in ("cast", "try_cast"):
            return self._cast(given[0], *node.value, is_strict=name == "cast")
        if name in numbers.EXACT:
            return self._arithmetic(name, given)
        return self._interval(node.value) if name == "interval" else self._function(name, given)

    def _condition(self, name: str, given: list[Operand]) -> Slot | None:
        match name, given:
            case "in", [a, *options]:
                return is_in(self, a, options)
            case _, [a, b] if name in TESTS:
                return compare(self, name, a, b)
            case "between", [a, low, high]:
                return self.step(operator.and_, compare(self, ">=", a, low), compare(self, "<=", a, high))
            case "same" | "distinct", [a, b]:
                both_null = self.step(lambda a, b: ~(a | b), self._is_present(a), self._is_present(b))
                same = self.step(pl.Series.fill_null, compare(self, "=", a, b), both_null)
                return same if name == "same" else self.step(operator.invert, same)
            case "is null", [a]:
                return self.step(operator.invert, self._is_present(a))
            case "not", [a]:
                return self.step(operator.invert, self._cast(a, "boolean").read("boolean"))
            case _, [a, b] if name in ("and", "or") or (name in _LOGIC and a.type == "boolean"):
                return self.step(_LOGIC[name], self.truth(a), self.truth(b))
        return None

    def truth(self, operand: Operand) -> Slot:
        if operand.type not in ("boolean", "null", "text"):
            problem = f"gives a {operand.type} where `{self.context.sql}` needs true or false"
            raise self.context._replace(origins=operand.origins).error(problem, "Compare it with a value.")
        return self.need(operand, "boolean")

    def _is_present(self, operand: Operand) -> Slot:
        return self.step(pl.Series.is_not_null, operand.read("text" if operand.written else operand.type))

    def _choice(self, name: str, given: list[Operand]) -> Operand:
        first, *rest = given
        match name:
            case "if":
                return self.choice([self.truth(test) for test in given[:-1:2]], [*given[1::2], given[-1]])
            case "case":
                tests = [compare(self, "=", first, value) for value in rest[:-1:2]]
                return self.choice(tests, [*rest[1::2], rest[-1]])
            case "coalesce":
                return self.choice([self._is_present(branch) for branch in given[:-1]], given)
            case "nullif":
                return self.choice([compare(self, "=", first, rest[0])], [self.literal(None), first])
        for other in rest:
            # A NULL makes the result NULL, so that clipping hides no missing prediction.
            wins = compare(self, ">=" if name == "greatest" else "<=", first, other)
            sides = sorted([first, other], key=lambda side: bool(side.literals))
            way, sides = way_to_compare(*sides, is_ordered=True), [first, other]
            if way in functions.DTYPES:
                sides = [self.typed(self.need(side, way), side.origins) for side in sides]
            first = self.choice([wins, self.step(operator.invert, wins)], [*sides, self.literal(None)])
        return first

    def _cast(self, a: Operand, to: str, digits: int | None = None, *, is_strict: bool = True) -> Operand:
        wanted = {"whole": "number", "date": "time"}.get(to, to)
        read = partial(self.need, a) if is_strict else a.read
        cast = functions.CASTS.get((a.type, to)) or functions.CASTS.get((a.type, wanted))
        if cast and not (a.is_untyped and wanted == "time"):
            result = self.computed(cast, read(a.type), of=[a])
        else:
            result = self.typed(read(wanted), a.origins)
        if to == "date":
            return self.computed(lambda time: time.dt.date(), result.read("time"), of=[a])
        if to == "whole":
            return self._arithmetic("trunc", [result])
        return result if digits is None else self._arithmetic("round", [result, self.literal(digits)])

    def _arithmetic(self, name: str, given: Sequence[Operand]) -> Operand:
        types = [operand.type for operand in given]
        if name in ("+", "-") and {"time", "duration", "months"}.intersection(types):
            return self._with_times(name, *given)
        if name in ("*", "/", "abs", "negate") and "duration" in types:
            return self._with_durations(name, given)

        @cache
        def result() -> Operand:
            inputs = [self.need(operand, "number") for operand in given]
            return self.typed(self.step(partial(numbers.calculate, name), *inputs), origins_of(given))

        if name != "-" or types != ["text", "text"]:
            return result()
        # Text may hold numbers or times, so the node that uses the difference decides.
        duration = cache(lambda: self._with_times(name, *given))
        return Operand(
            "number", lambda to: (duration() if to == "duration" else result()).read(to), origins_of(given)
        )

    def _with_times(self, name: str, a: Operand, b: Operand) -> Operand:
        """Adds or subtracts. Text is taken for a time."""
        if name == "+" and a.type in ("duration", "months"):
            a, b = b, a
        if b.type == "months":
            by = name.strip("+") + b.literals[0]
            return self.computed(lambda time: time.dt.offset_by(by), self.need(a, "time"), of=[a])
        left = "duration" if a.type == "duration" else "time"
        right = "duration" if "duration" in (a.type, b.type) or name == "+" else "time"
        return self.computed(numbers.EXACT[name][0], self.need(a, left), self.need(b, right), of=[a, b])

    def _with_durations(self, name: str, given: Sequence[Operand]) -> Operand:
        """Scales a duration, or divides one by another, by way of microseconds."""
        durations = [given[0], *(a for a in given[1:] if a.type == "duration")]
        if name == "*":
            durations = [a for a in given if a.type == "duration"][:1]
        micros = partial(self.computed, functions.CASTS["duration", "number"])
        inputs = [micros(self.need(a, "duration"), of=[a]) if a in durations else a for a in given]
        if name == "*" and given[0].type == given[1].type:
            self.refuse("duration", "number")
        number = self._arithmetic(name, inputs)
        if len(durations) == 2:
            return number
        return self.computed(functions.CASTS["number", "duration"], number.read("number"), of=given)

    def _interval(self, length: str) -> Operand:
        if any(unit in length for unit in ("y", "q", "mo")):
            # Months have no fixed length, so they can only be added to a time.
            return Operand("months", partial(self.refuse, "calendar interval"), literals=[length])
        start = pl.Series([0]).cast(functions.DTYPES["time"])
        return self.computed(lambda: start.dt.offset_by(length) - start)

    def _function(self, name: str, given: list[Operand]) -> Operand:
        computed = partial(self.computed, of=given)
        if name in _BITWISE:
            return computed(
                _BITWISE[name], *(self.step(numbers.wholes, self.need(a, "number")) for a in given)
            )
        if name == "array_contains":
            items = self.need(given[0], "list")
            inner = functions.type_of(items.sample.list.first().dtype)
            item = self.need(given[1], given[1].type if inner == "null" else inner)
            return computed(functions.contains, items, item)
        takes = [kind.rstrip("?*") for kind in _TAKES.get(name, "text text").split()]
        takes = [common_type({a.type for a in given})] if name == "array" else takes
        takes += takes[-1:] * len(given)
        literals = {at: a.literals[0] for at, a in enumerate(given) if takes[at] == "literal"}
        inputs = [self._argument(a, "text" if at in literals else takes[at]) for at, a in enumerate(given)]

        def call(*values: pl.Series) -> pl.Series:
            result = functions.call(name, *(literals.get(at, value) for at, value in enumerate(values)))
            return require_read("time", result, values[0]) if name == "strptime" else result

        return computed(call, *inputs)

    def _argument(self, operand: Operand, wanted: str) -> Slot:
        if wanted != "count":
            return self.need(operand, wanted)
        return self.step(lambda number: numbers.floats(number).cast(pl.Int64), self.need(operand, "number"))
