"""SQL agrees with plain Python on exact integers, whatever the brackets and the format."""

import operator
import random

import polars as pl
import pytest

from tests.helpers import gate

ROWS = 24
INTEGERS = [0, 1, -1, 2, 3, -7, 10, 255, 2**31, -(2**31), 4_000_000_000, 2**53 - 1, 2**53, 2**53 + 1]
INTEGERS += [1234567890123456789, 1234567890123456788, 2**63 - 1, -(2**63)]
OR, AND, NOT, IS, COMPARISON, SUM, PRODUCT, SIGN, ATOM = range(9)


class TooLarge(Exception):
    """Whole numbers are exact only up to 38 digits."""


def strict(function):
    def of(*values):
        result = None if None in values else function(*values)
        if abs(result or 0) > 10**37:
            raise TooLarge
        return result

    return of


def quotient(a, b):
    return None if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def both(a, b):
    return False if False in (a, b) else None if None in (a, b) else True


def either(a, b):
    return True if True in (a, b) else None if None in (a, b) else False


equal, at_most = strict(operator.eq), strict(operator.le)
remainder = strict(lambda a, b: None if b == 0 else a - b * quotient(a, b))


def infix(symbol, level, kind, function):
    return f"{{}} {symbol} {{}}", level, [(kind, level), (kind, level + 1)], function


def call(template, kinds, function):
    return template, ATOM, [(kind, OR) for kind in kinds], function


# For numbers (n) and truth values (t): the SQL, how tightly it binds, what it takes, and what it means.
FORMS = {
    "n": [
        infix("+", SUM, "n", strict(operator.add)),
        infix("-", SUM, "n", strict(operator.sub)),
        infix("*", PRODUCT, "n", strict(operator.mul)),
        infix("%", PRODUCT, "n", remainder),
        ("- {}", SIGN, [("n", SIGN)], strict(operator.neg)),
        call("abs({})", "n", strict(abs)),
        call("div({}, {})", "nn", strict(quotient)),
        call("pow({}, 2)", "n", strict(lambda a: a * a)),
        call("cast({} as int)", "n", strict(int)),
        call("round({})", "n", strict(int)),
        call("greatest({}, {})", "nn", strict(max)),
        call("least({}, {}, {})", "nnn", strict(min)),
        call("coalesce({}, {})", "nn", lambda a, b: b if a is None else a),
        call("nullif({}, {})", "nn", lambda a, b: None if equal(a, b) else a),
        call("if({}, {}, {})", "tnn", lambda test, a, b: a if test else b),
        call("case when {} then {} end", "tn", lambda test, a: a if test else None),
        call("case {} when {} then {} else 5 end", "nnn", lambda a, b, c: c if equal(a, b) else 5),
    ],
    "t": [
        infix("=", COMPARISON, "n", equal),
        infix("<>", COMPARISON, "n", strict(operator.ne)),
        infix("<", COMPARISON, "n", strict(operator.lt)),
        infix(">=", COMPARISON, "n", strict(operator.ge)),
        infix("and", AND, "t", both),
        infix("or", OR, "t", either),
        infix("is distinct from", IS, "n", operator.ne),
        ("not {}", NOT, [("t", NOT)], strict(operator.not_)),
        ("{} is null", IS, [("n", SUM)], lambda a: a is None),
        ("{} is not true", IS, [("t", COMPARISON)], lambda a: a is not True),
        ("{} in ({}, {})", COMPARISON, [("n", SUM)] * 3, lambda a, b, c: either(equal(a, b), equal(a, c))),
        (
            "{} between {} and {}",
            COMPARISON,
            [("n", SUM)] * 3,
            lambda a, low, high: both(at_most(low, a), at_most(a, high)),
        ),
    ],
}


def expression(rng, table, kind, depth, level=OR):
    """SQL with the fewest brackets, the same with brackets everywhere, and its value on each row."""
    if kind == "n" and (depth <= 0 or rng.random() < 0.15):
        leaf = rng.choice([*table, *table, rng.choice(INTEGERS), rng.choice([*INTEGERS, None])])
        sql = "null" if leaf is None else str(leaf)
        return sql, f"({sql})", table.get(leaf, [leaf] * ROWS)
    template, own, takes, function = rng.choice(FORMS[kind] if depth > 0 else FORMS[kind][:4])
    bare, bracketed, values = zip(
        *(expression(rng, table, kind, depth - 1, level) for kind, level in takes), strict=True
    )
    sql = template.format(*bare)
    return sql if own >= level else f"({sql})", f"({template.format(*bracketed)})", [*map(function, *values)]


@pytest.mark.parametrize("seed", range(40))
def test_sql_agrees_with_python(tmp_path, seed):
    rng = random.Random(seed)
    # Some tables have only integers that a float holds exactly, until they are multiplied.
    pool = [None, None, *INTEGERS[: rng.choice([11, len(INTEGERS)])]]
    table = {name: [1, *rng.choices(pool, k=ROWS - 1)] for name in "abc"}
    frame = pl.DataFrame({"row": range(ROWS), **table})
    frame.write_csv(tmp_path / "p.csv")
    derive, expected = {}, []
    while len(derive) < 6:
        try:
            *spellings, values = expression(rng, table, rng.choice("nt"), rng.randint(1, 4))
        except TooLarge:
            continue
        for sql in spellings:
            derive[f"v{len(derive)}"] = sql
            expected.append([str(value).lower() for value in values])
    derive |= {f"{name}_text": f"coalesce(cast({name} as text), 'none')" for name in derive}
    checks = [{"check": "rows >= 1", "by": ["row", f"v{at}_text"]} for at in range(len(expected))]

    for data in (frame, tmp_path / "p.csv"):
        found = [[None] * ROWS for _ in expected]
        report = gate(data, *checks, derive=derive)
        assert not report["data_errors"], report["data_errors"]
        for result in report["checks"]:
            (_, row), (name, value) = result["slice"].items()
            found[int(name[1])][int(row)] = value
        for at, values in enumerate(expected):
            assert found[at] == values, derive[f"v{at}"]
