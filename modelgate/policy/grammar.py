"""The syntax of a rule. Everything stays text here: `rules` gives it a meaning."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from modelgate.policy.model import Operator, Slice
from modelgate.policy.values import Mistake, quoted, without_typography

MAX_RULE_LENGTH = 10_000
NULLS = ("null", "Null", "NULL", "~")

_OPERATORS: dict[str, Operator] = {
    **dict.fromkeys((">=", "≥", "⩾", "≧"), ">="),
    **dict.fromkeys(("<=", "≤", "⩽", "≦"), "<="),
    ">": ">",
    "<": "<",
}
_MEANT = {"=>": ">=", "=<": "<="}
_NAME = r"[^\W\d]\w*(?:[-^.]\w+)*"
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "„": "“", "”": "”"}
_BRACKETS = {"(": ")", "[": "]"}
# scikit-learn's scorers carry their average in their name, as f1_macro does.
_SCORER = re.compile(
    r"(f1|precision|recall|jaccard|roc_auc)(?:_ovr)?_(macro|micro|weighted|ovr|ovo)", re.IGNORECASE
)


class CallSyntax(NamedTuple):
    name: str
    arguments: dict[str, str]
    estimated: bool = False


class RuleSyntax(NamedTuple):
    call: CallSyntax
    operator: Operator
    # One bar, or the two of `between`.
    bars: tuple[str, ...]
    across: Literal["gap", "ratio"] | None = None
    to: Slice | None = None


def looks_like_rule(text: str) -> bool:
    return re.search(r"[<>≥≤]|\sbetween\s", text, re.IGNORECASE) is not None


def parse_rule(text: str) -> RuleSyntax:
    name, parts, rest = _split_call(text)
    if name.lower() not in ("gap", "ratio"):
        return RuleSyntax(_call(name, parts), *_comparison(rest))
    if not parts or re.match(r"\w+\s*=", parts[0]):
        raise Mistake(f"{name} takes a metric first, as in {name}(recall).")
    options = _arguments(parts[1:])
    if unknown := sorted(options.keys() - {"to"}):
        raise Mistake(f"Give the metric its own arguments, as in {name}(metric({unknown[0]}=...)).")
    across: Literal["gap", "ratio"] = "gap" if name.lower() == "gap" else "ratio"
    if options and across == "gap":
        raise Mistake("to= belongs to ratio. A gap is the largest value minus the smallest.")
    to = _slice(options["to"]) if options else None
    return RuleSyntax(parse_call(parts[0]), *_comparison(rest), across, to)


def parse_call(text: str) -> CallSyntax:
    name, parts, rest = _split_call(text)
    if name.lower() in ("gap", "ratio"):
        raise Mistake(f"{name} is not a metric: it can only start a rule.")
    if rest:
        raise Mistake(f"Expected a metric alone, but {quoted(rest)} follows {name}.")
    return _call(name, parts)


def spell_slice(values: Slice) -> str:
    """A slice as `to=` takes it."""
    words = [spell_value(value) for value in values]
    return words[0] if len(words) == 1 else f"({', '.join(words)})"


def spell_value(value: str | None) -> str:
    """The text of an argument, in quotes if it needs them."""
    if value is None:
        return "null"
    if re.fullmatch(r"[\w.+-]+", value) and value not in NULLS:
        return value
    return '"' + value.replace('"', '""') + '"'


def _split_call(text: str) -> tuple[str, list[str], str]:
    """The name, the arguments in its brackets or after its @, and what follows."""
    if len(text) > MAX_RULE_LENGTH:
        raise Mistake(f"A rule may have at most {MAX_RULE_LENGTH:,} characters.")
    found = re.match(rf"\s*({_NAME})\s*(?:@\s*([\w.]+)\s*)?", text)
    if found is None:
        hint = " Inside [ ], a decimal comma splits a rule: write 0.8." if text.isdigit() else ""
        raise Mistake(f"A rule starts with a metric, as in recall >= 0.8.{hint}")
    rest = text[found.end() :]
    parts, rest = _split_arguments(rest) if rest.startswith("(") else ([], rest)
    return found[1], [*parts, f"k={found[2]}"] if found[2] else parts, rest.strip()


def _split_arguments(text: str) -> tuple[list[str], str]:
    """The comma-separated parts inside the bracket that starts `text`, and what follows it."""
    parts: list[str] = []
    closers: list[str] = []
    start, at = 1, 0
    while at < len(text):
        char = text[at]
        # An apostrophe inside a word, as in men's, opens nothing.
        if char in _QUOTES and not text[at - 1].isalnum():
            at = _closing_quote(text, at)
        elif char in _BRACKETS:
            closers.append(_BRACKETS[char])
        elif char == "," and len(closers) == 1:
            parts.append(text[start:at].strip())
            start = at + 1
        elif char == closers[-1]:
            closers.pop()
            if not closers:
                last = text[start:at].strip()
                return [*parts, last] if last else parts, text[at + 1 :]
        at += 1
    raise Mistake(f'A closing "{closers[-1]}" is missing.')


def _closing_quote(text: str, start: int) -> int:
    closer = _QUOTES[text[start]]
    found = re.compile(f"(?:[^{closer}]|{closer}{closer})*+{closer}").match(text, start + 1)
    if found is None:
        raise Mistake('A quote is not closed. If the rule holds " #", put all of it in quotes.')
    return found.end() - 1


def _unquote(text: str) -> str:
    if text[:1] not in _QUOTES or _closing_quote(text, 0) != len(text) - 1:
        return text
    return text[1:-1].replace(text[-1] * 2, text[-1])


def _arguments(parts: list[str]) -> dict[str, str]:
    arguments: dict[str, str] = {}
    for part in parts:
        found = re.fullmatch(r"(\w+)\s*=\s*(.*)", part, re.DOTALL)
        if found is None:
            hint = " Write decimals with a point." if arguments and part.isdigit() else ""
            raise Mistake(f"Write each argument as key=value, not {quoted(part)}.{hint}")
        key = found[1].lower()
        if key in arguments:
            raise Mistake(f"{key}= is given twice.")
        if not _unquote(found[2]).strip():
            raise Mistake(f"{key}= has no value.")
        arguments[key] = found[2]
    return arguments


def _call(name: str, parts: list[str]) -> CallSyntax:
    if name.lower() == "estimated":
        if len(parts) != 1 or re.match(r"\w+\s*=|estimated\b", parts[0], re.IGNORECASE):
            raise Mistake("estimated takes one metric, as in estimated(auc) or estimated(fbeta(beta=2)).")
        return parse_call(parts[0])._replace(estimated=True)
    arguments = {key: _unquote(value) for key, value in _arguments(parts).items()}
    if (scorer := _SCORER.fullmatch(name)) and "average" not in arguments:
        return CallSyntax(scorer[1], arguments | {"average": scorer[2].lower().replace("ovr", "macro")})
    return CallSyntax(name, arguments)


def _slice(text: str) -> Slice:
    parts, rest = _split_arguments(text) if text[0] in _BRACKETS else ([text], "")
    if rest or not parts or not all(map(_unquote, parts)):
        raise Mistake("to= takes one slice, as in to=male, or to=(EU, phone) for a cross.")
    return tuple(None if part in NULLS else _unquote(part) for part in parts)


def _comparison(text: str) -> tuple[Operator, tuple[str, ...]]:
    text = " ".join(without_typography(text).split())
    if text.lower().startswith("between"):
        found = re.fullmatch(r"between (.+?) and (.+)", text, re.IGNORECASE)
        if found is None:
            raise Mistake("Write between with two bars, as in prevalence between 1% and 5%.")
        return "between", found.groups()
    bar = text.lstrip("<>=!≥≤⩾⩽≧≦ ")
    sign = text.removesuffix(bar).replace(" ", "")
    if sign in _MEANT:
        raise Mistake(f"{sign} is not an operator. Did you mean {_MEANT[sign]}?")
    if sign not in _OPERATORS:
        found_instead = f", not {quoted(text)}" if text else ""
        raise Mistake(f"Expected >=, >, <=, < or between, and a bar, after the metric{found_instead}.")
    if not bar:
        raise Mistake(f"A bar must follow {sign}.")
    if looks_like_rule(bar):
        raise Mistake("A rule makes one comparison. Write each as a check of its own, or use between.")
    return _OPERATORS[sign], (bar,)
