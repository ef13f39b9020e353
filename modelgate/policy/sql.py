"""SQL in a policy: one expression of one row, which opens no file and always gives the same answer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from modelgate.errors import did_you_mean
from modelgate.policy.values import Mistake, quoted

if TYPE_CHECKING:
    import polars as pl

MAX_TERMS = 500

# Listed, because Polars cannot tell what is row-wise until it knows the columns' types.
FUNCTIONS = frozenset(
    """abs acos asin atan atan2 cbrt ceil ceiling cos degrees div exp floor ln log log10 log1p log2 mod pi
    pow power radians round sign sin sqrt tan trunc
    coalesce greatest if ifnull least nullif cast try_cast
    char_length concat concat_ws ends_with left length lower lpad ltrim position regexp_like replace reverse
    right rpad rtrim split_part starts_with string_to_array strpos substr substring trim upper
    date_part extract strftime strptime array_contains array_get array_length""".split()  # noqa: SIM905
)
_BEFORE_BRACKET = frozenset(
    "and or xor not in between like ilike case when then else from for decimal numeric varchar".split()  # noqa: SIM905
)
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`""")
# Matched with quoted text blanked. The first two keep our idea of what is quoted the same as Polars'.
_REFUSED = {
    r"""\w['"]|&['"]|[$#\\;]|--|/\*|//""": "Comments, semicolons, escapes and prefixed strings are not "
    "supported. Put a space before a quote, and odd column names in double quotes.",
    r"[“”‘’„]": "Use straight quotes: 'text' and \"column\".",
    r"\bselect\b|\(\s*(from|with|table|values)\b": "A subquery is not allowed: SQL here sees one row at "
    "a time and opens no file. Put a column of that name in double quotes.",
    r"\)\s*over\b": "A window (OVER) is not allowed: SQL here sees one row at a time.",
    r"\b(now\s*\(|random\s*\(|current_(date|time|timestamp)\b|localtime(stamp)?\b)": "The clock and random "
    'numbers are not allowed, since a verdict must be repeatable. For recent rows, give the check "last".',
    r"(^|[(,.])\s*\*": "* is not allowed: name the columns.",
    r"=>|=<|[≥≤≠−]": "SQL's operators are written >=, <=, <> and -.",
}


@lru_cache(maxsize=256)
def parse_sql(text: str) -> pl.Expr:
    """Raises `Mistake`, a ValueError, unless the text is one row-wise expression."""
    _screen(text)
    import polars as pl

    try:
        # In brackets, a stray last word is an error and not an alias.
        return pl.sql_expr(f"({text})")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, UnicodeError) as error:
        detail = str(error).partition("\n")[0]
        if detail.startswith("unable to parse"):
            detail = "check its operators, and put column names with spaces in double quotes"
        raise Mistake(f"{quoted(text)} is not one SQL expression: {detail}.") from None


def columns_read(text: str) -> list[str]:
    return list(dict.fromkeys(parse_sql(text).meta.root_names()))


def with_sources(columns: Iterable[str], derive: Mapping[str, str]) -> set[str]:
    """These columns, and all that `derive` makes them from."""
    found = set(columns)
    for name, text in reversed(list(derive.items())):
        if name in found:
            found.update(columns_read(text))
    return found


def expression(text: str) -> str:
    """The text itself, once it is known to be good."""
    parse_sql(text)
    return text.strip()


def condition(text: str) -> str:
    if not columns_read(text):
        raise Mistake(f"{quoted(text)} reads no column. Single quotes make text; double quotes, a column.")
    return text.strip()


def _screen(text: str) -> None:
    """Runs before Polars sees the text, because its parser opens the files that a subquery names."""
    if re.search("['\"`]", _QUOTED.sub("", text)):
        raise Mistake(f'A quote is not closed in {quoted(text)}. If it holds " #", put all of it in quotes.')
    bare = _QUOTED.sub("''", text).lower()
    for pattern, message in _REFUSED.items():
        if re.search(pattern, bare):
            raise Mistake(message)
    for name in re.findall(r"(\b\w+|')\s*\(", bare):
        if name not in FUNCTIONS | _BEFORE_BRACKET:
            raise Mistake(
                f"{quoted(name)} is not a row-wise function. SQL here sees one row at a time, so it has no "
                f"aggregates.{did_you_mean(name, FUNCTIONS)}"
            )
    if len(re.findall(r"\b[a-z_]\w*|[^\w\s',.)]", bare)) > MAX_TERMS:
        raise Mistake("This SQL is too long. Use IN (...) for a list of values, or derive it in steps.")
    depth = 0
    for bracket in re.findall(r"[()]", bare):
        depth += 1 if bracket == "(" else -1
        if depth < 0:
            break
    if depth:
        raise Mistake(f"The brackets do not match in {quoted(text)}.")
