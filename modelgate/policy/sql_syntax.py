"""Parses SQL with sqlglot, and keeps only the nodes that a policy may use."""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from sqlglot import Token, TokenType, exp, tokenize
from sqlglot.errors import ParseError, TokenError
from sqlglot.parsers.postgres import PostgresParser

from modelgate.errors import did_you_mean
from modelgate.policy.values import Mistake, quoted

MAX_TERMS = 500


class Node(NamedTuple):
    """A column, a literal, or an operator or function with its number of arguments."""

    name: str
    arguments: int = 0
    value: Any = None


def _by_word(groups: dict[str, str]) -> dict[str, str]:
    return {word: group for group, words in groups.items() for word in words.split()}


# What each function takes. "?" marks an optional argument, and "*" one that may be repeated.
FUNCTIONS = _by_word({
    "": "pi",
    "number": "abs sign floor ceil ceiling sqrt cbrt exp ln log2 log10 log1p sin cos tan asin acos atan "
    "degrees radians",
    "number number": "div mod pow power log atan2",
    "number literal?": "round trunc",
    "any*": "coalesce greatest least",
    "any any": "ifnull nullif array_contains",
    "any any any": "if",
    "text": "lower upper reverse length char_length",
    "text*": "concat",
    "literal text*": "concat_ws",
    "text text": "strpos starts_with ends_with string_to_array",
    "text text?": "ltrim rtrim trim",
    "text text text": "replace",
    "text text literal?": "regexp_like",
    "text text count": "split_part",
    "text count": "left right",
    "text count count?": "substr substring",
    "text count literal?": "lpad rpad",
    "text literal": "strptime",
    "time literal": "strftime",
    "literal time": "date_part",
    "list": "array_length",
    "list count": "array_get",
})  # fmt: skip
_OWN_SYNTAX = ("cast", "try_cast", "extract", "position", "substring", "trim")
_ALIASES = {"ceiling": "ceil", "power": "pow", "ifnull": "coalesce", "char_length": "length"}
_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "mod", exp.Neg: "negate",
    exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=",
    exp.NullSafeEQ: "same", exp.NullSafeNEQ: "distinct", exp.And: "and", exp.Or: "or", exp.Not: "not",
    exp.BitwiseAnd: "&", exp.BitwiseOr: "|", exp.BitwiseXor: "xor", exp.Paren: "()", exp.Pos: "()",
    exp.Like: "like", exp.ILike: "ilike", exp.RegexpLike: "regexp_like", exp.RegexpILike: "~*",
    exp.DPipe: "||",
}  # fmt: skip
_TYPES = _by_word({
    "whole": "tinyint smallint mediumint int bigint int128 hugeint utinyint usmallint uint ubigint uinteger "
    "uint128 uhugeint unsigned signed",
    "number": "float double decimal",
    "text": "text char varchar uuid",
    "boolean": "boolean",
    "date": "date",
    "time": "timestamp timestamptz timestampntz datetime",
    "time of day": "time",
})  # fmt: skip
_PARTS = _by_word({
    "millennium": "millennium millennia", "century": "century centuries", "decade": "decade decades",
    "year": "year years y", "isoyear": "isoyear", "quarter": "quarter quarters",
    "month": "month months mon mons mo", "week": "week weeks isoweek w", "day": "day days d dayofmonth",
    "dow": "dow dayofweek", "isodow": "isodow", "doy": "doy dayofyear", "hour": "hour hours h",
    "minute": "minute minutes min mins m", "second": "second seconds sec secs s", "epoch": "epoch",
    "millisecond": "millisecond milliseconds ms", "microsecond": "microsecond microseconds us",
    "nanosecond": "nanosecond nanoseconds ns", "time": "time",
})  # fmt: skip
_UNITS = {"year": "y", "quarter": "q", "month": "mo", "week": "w", "day": "d", "hour": "h", "minute": "m"}
_UNITS |= {"second": "s", "millisecond": "ms", "microsecond": "us"}

_INFIX = "and or xor in is between like ilike regexp rlike when then else from for".split()  # noqa: SIM905
_VALUES = (TokenType.NUMBER, TokenType.STRING, TokenType.IDENTIFIER, TokenType.R_PAREN, TokenType.R_BRACKET)
# Postgres' parser knows these operators by other tokens.
_RESPELLED = {"~": TokenType.RLIKE, "xor": TokenType.HASH, "->": TokenType.DOT, "->>": TokenType.DOT}
_NO_COMMENTS = "Comments, semicolons and escapes are not supported. Put odd column names in double quotes."
# The error for each thing that is not allowed: a word, a character, or two tokens joined by "~".
_REFUSED = _by_word({
    _NO_COMMENTS: "; # \\ $",
    "Use straight quotes: 'text' and \"column\".": "“ ” ‘ ’ „",
    "SQL's operators are written >=, <=, <> and -.": "=> =< ≥ ≤ ≠ −",
    "A subquery is not allowed: SQL here sees one row at a time and opens no file. Put a column of that "
    "name in double quotes.": "select",
    "A window (OVER) is not allowed: SQL here sees one row at a time.": ")~over",
    "The clock and random numbers are not allowed, since a verdict must be repeatable. For recent rows, give "
    'the check "last".': "now~( random~( current_date current_time current_timestamp localtime "
    "localtimestamp",
    "* is not allowed: name the columns.": "(~* ,~* .~*",
})  # fmt: skip


def parse(text: str) -> tuple[Node, ...]:
    try:
        # Polars takes only text that is valid Unicode.
        text.encode()
        tokens = _tokens(text)
        _refuse_unsupported(text, tokens)
        _mark_names(tokens)
        (tree,) = PostgresParser().parse_into(exp.Condition, tokens[1:], "(" + text)
        # A loop, because a long sum is a deeper tree than Python can recurse through.
        nodes, pending = [], [tree]
        while pending:
            written = pending.pop()
            node, arguments = _node(written)
            nodes += [Node("not", 1)] if written and written.args.get("negate") else []
            nodes += [] if node.name == "()" else [node._replace(arguments=len(arguments))]
            pending += arguments
        return tuple(reversed(nodes))
    except Mistake:
        raise
    except (ParseError, ValueError, ArithmeticError, RecursionError) as error:
        advice = "check its operators, and put column names with spaces in double quotes"
        if isinstance(error.__cause__ or error, RecursionError):
            advice = "it is nested too deeply, so derive it in steps"
        raise Mistake(f"{quoted(text)} is not one SQL expression: {advice}.") from None


def _tokens(text: str) -> list[Token]:
    """The first token is an extra bracket, so that a column called show does not start a command."""
    unclosed = f'A quote is not closed in {quoted(text)}. If it holds " #", quote all of it.'
    text = "(" + text
    try:
        found = iter(tokenize(text))
    except TokenError:
        raise Mistake(unclosed) from None
    tokens = []
    for token in found:
        if token.comments:
            raise Mistake(_NO_COMMENTS)
        if text[token.start] == "`":
            if not (closing := next((other for other in found if text[other.start] == "`"), None)):
                raise Mistake(unclosed)
            token.token_type, token.text = TokenType.IDENTIFIER, text[token.end + 1 : closing.start]
        tokens.append(token)
    return tokens


def _words(tokens: list[Token]) -> list[str]:
    """Each token in lower case, with "'" for whatever is quoted."""
    return [
        "'" if t.token_type in (TokenType.STRING, TokenType.IDENTIFIER) else t.text.lower() for t in tokens
    ]


def _refuse_unsupported(text: str, tokens: list[Token]) -> None:
    """Explains the likely mistakes, of which the parser would only say that it failed."""
    words, depth = _words(tokens), 0
    for before, word in pairwise(words):
        if refused := _REFUSED.keys() & {word, f"{before}~{word}", *word}:
            raise Mistake(_REFUSED[min(refused)])
        if (depth := depth + (word == "(") - (word == ")")) < 0:
            break
    if depth:
        raise Mistake(f"The brackets do not match in {quoted(text)}.")
    if sum(word not in "',.)" and not word[0].isdigit() for word in words[1:]) > MAX_TERMS:
        raise Mistake("This SQL is too long. Use IN (...) for a list of values, or derive it in steps.")


def _mark_names(tokens: list[Token]) -> None:
    """Marks each word that stands in a value's place as a column or a function, even if SQL reserves it."""
    words, is_value_due = ["", *_words(tokens), ""], True
    for at, token in enumerate(tokens[1:], 2):
        before, word, after = words[at - 1 : at + 2]
        if not is_value_due:
            token.token_type = _RESPELLED.get(word, token.token_type)
            is_symbol = not word[:1].isalpha() and token.token_type not in _VALUES
            is_value_due = word in _INFIX or (is_symbol and word not in ("::", "!"))
        elif word == "," or (word == ")" and before != "("):
            raise ParseError("An argument is left out.")
        elif before in (".", "->", "->>") and token.token_type != TokenType.NUMBER:
            token.token_type, is_value_due = TokenType.IDENTIFIER, False
        elif word in ("null", "true", "false") or (word, after) == ("distinct", "from"):
            is_value_due = False
        elif token.token_type != TokenType.VAR and not word.isidentifier():
            is_value_due = token.token_type not in _VALUES
        elif _opens_value(words[at - 2], before, word, after):
            continue
        elif after == "(":
            # Under its own name, sqlglot would reorder or fill in the arguments as some database does.
            token.token_type, token.text = TokenType.VAR, f"_{_function(word)}"
        else:
            token.token_type, is_value_due = TokenType.IDENTIFIER, False


def _opens_value(earlier: str, before: str, word: str, after: str) -> bool:
    """Whether the word is a keyword that a value follows. The other arguments are its neighbours."""
    return (
        word in ("not", "case")
        or (word in _OWN_SYNTAX and after == "(")
        or (before, word) == ("case", "when")
        or (word, after) == ("array", "[")
        or (word in ("date", "time", "timestamp", "interval") and (after == "'" or after.isdigit()))
        or (word in ("leading", "trailing", "both") and (earlier, before) == ("trim", "("))
    )


def _function(name: str) -> str:
    if name not in FUNCTIONS:
        raise Mistake(
            f"{quoted(name)} is not a row-wise function. SQL here sees one row at a time, so it has no "
            f"aggregates.{did_you_mean(name, [*FUNCTIONS, *_OWN_SYNTAX])}"
        )
    return name


def _node(tree: exp.Expr | None) -> tuple[Node, list[Any]]:  # noqa: C901
    """What the root of this tree does, and the trees of its arguments."""
    match tree:
        case exp.Null() | exp.Boolean() | exp.Literal() | exp.Neg(this=exp.Literal(is_string=False)):
            return Node("literal", value=_literal(tree)), []
        case exp.Column() | exp.Dot() if names := _path(tree):
            return Node("column", value=".".join(names)), []
        case exp.Dot(expression=exp.Identifier()):
            return Node("field"), [tree.this, exp.Literal.string(tree.expression.name)]
        case exp.Anonymous(this=str()):
            return _call(tree.name[1:], tree.expressions)
        case exp.Is(expression=exp.Null()):
            return Node("is null"), [tree.this]
        case exp.Is(expression=exp.Boolean()):
            return Node("same"), [tree.this, tree.expression]
        case exp.In() if tree.expressions:
            return Node("in"), [tree.this, *tree.expressions]
        case exp.Between() if not tree.args.get("symmetric"):
            return Node("between"), [tree.this, tree.args["low"], tree.args["high"]]
        case exp.Case():
            pairs = [part for branch in tree.args["ifs"] for part in (branch.this, branch.args["true"])]
            pairs.append(tree.args.get("default") or exp.Null())
            return (Node("case"), [tree.this, *pairs]) if tree.this else (Node("if"), pairs)
        case exp.Cast() if set(filter(tree.args.get, tree.args)) <= {"this", "to", "safe"}:
            name = "try_cast" if isinstance(tree, exp.TryCast) else "cast"
            return Node(name, value=_type(tree.to)), [tree.this]
        case exp.Interval(this=exp.Literal()):
            return Node("interval", value="".join(_interval(f"{tree.name} {tree.text('unit')}".strip()))), []
        case exp.Extract():
            return _call("date_part", [exp.Literal.string(tree.name), tree.expression])
        case exp.StrPosition() if not tree.args.get("position"):
            return _call("strpos", [tree.this, tree.args["substr"]])
        case exp.Substring():
            return _call("substr", [tree.this, tree.args.get("start"), tree.args.get("length")])
        case exp.Trim():
            name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(tree.args.get("position") or "", "trim")
            return _call(name, [tree.this, tree.expression])
        case exp.Bracket():
            return _call("array_get", [tree.this, *tree.expressions])
        case exp.Array() if tree.expressions:
            return Node("array"), tree.expressions
        case exp.Expr() if type(tree) in _OPERATORS:
            return Node(_OPERATORS[type(tree)]), list(filter(None, (tree.this, tree.expression)))
    raise ParseError("This is not supported.")


def _literal(tree: exp.Expr) -> bool | int | float | str | None:
    if isinstance(tree, exp.Null | exp.Boolean) or tree.is_string:
        return tree.args.get("this")
    digits = f"-{tree.this.name}" if isinstance(tree, exp.Neg) else tree.name
    # A number is whole however it is written, as 1e18 is.
    is_whole = abs(float(digits)) < 1e38 and Decimal(digits) == int(Decimal(digits))
    return int(Decimal(digits)) if is_whole else float(digits)


def _path(tree: exp.Expr) -> list[str]:
    """The names in a.b.c, or none if it starts with something other than a column."""
    parts = list(tree.flatten()) if isinstance(tree, exp.Dot) else [tree]
    names = [name for part in parts for name in (part.parts if isinstance(part, exp.Column) else [part])]
    return [name.name for name in names] if all(isinstance(name, exp.Identifier) for name in names) else []


def _call(name: str, given: list[Any]) -> tuple[Node, list[Any]]:
    takes, arguments = FUNCTIONS[_function(name)].split(), list(filter(None, given))
    least = sum(not kind.endswith("?") for kind in takes)
    most = math.inf if "*" in FUNCTIONS[name] else len(takes)
    if not least <= len(arguments) <= most:
        count = f"{least}" if least == most else f"{least} or {'more' if most == math.inf else most}"
        raise Mistake(f"{name} takes {count} argument{'s' * (most != 1)}, and is given {len(arguments)}.")
    for at, (kind, argument) in enumerate(zip(takes, arguments, strict=False), 1):
        is_digits = name in ("round", "trunc")
        fits = isinstance(argument, exp.Literal) and (
            argument.name.isdigit() if is_digits else argument.is_string
        )
        if kind.startswith("literal") and not fits:
            raise Mistake(
                f"Argument {at} of {name} must be {'0, 1, 2 or so' if is_digits else 'text in quotes'}."
            )
    if name == "date_part":
        arguments[0] = exp.Literal.string(_one_of(_PARTS, arguments[0].name, "a part of a time"))
    return Node(_ALIASES.get(name, name)), arguments


def _one_of(known: dict[str, str], word: str, what: str) -> str:
    if word.lower() not in known:
        raise Mistake(f"{quoted(word)} is not {what}.{did_you_mean(word, known)}")
    return known[word.lower()]


def _type(written: exp.DataType) -> tuple[str, int | None]:
    """The type, and for a decimal the digits that it keeps after the point."""
    name = written.text("kind") or written.this.name.lower()
    sizes = [size.name for size in written.expressions] if name == "decimal" else []
    if not all(map(str.isdigit, sizes)):
        raise ParseError("These are not sizes.")
    return _one_of(_TYPES, name, "a type"), int([*sizes, "0"][1]) if sizes else None


def _interval(text: str) -> Iterator[str]:
    """Turns 1 day 2 hours into 1d2h, as Polars writes it."""
    parts = ["".join(run) for word in text.replace(",", " ").split() for _, run in groupby(word, str.isdigit)]
    if not parts or len(parts) % 2 or not all(map(str.isdigit, parts[::2])) or "." in text:
        raise Mistake(
            f"{quoted(text)} is not an interval. Write whole numbers and units, as in '1 day 2 hours'."
        )
    units = {word: _UNITS[part] for word, part in _PARTS.items() if part in _UNITS}
    for count, unit in zip(parts[::2], parts[1::2], strict=True):
        yield count + _one_of(units, unit, "a unit of time")
