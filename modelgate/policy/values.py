"""Numbers, durations and dates, read from text and spelled again."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from datetime import date

from modelgate.errors import did_you_mean
from modelgate.metrics.definition import Domain

_NUMBER = re.compile(r"([+-]?(?:\d+(?:_\d+)*\.?\d*|\.\d+))(?:[eE]([+-]?\d{1,4}))?\s*(%?)", re.ASCII)
_DURATION = re.compile(r"(\d+(?:\.\d+)?(?:e[+-]?\d+)?)\s*([A-Za-z]+)", re.ASCII)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_UNITS = {
    **_SECONDS,
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
    **dict.fromkeys(("D", "day", "days"), 86400),
    **dict.fromkeys(("H", "hour", "hours"), 3600),
    **dict.fromkeys(("min", "minute", "minutes"), 60),
    **dict.fromkeys(("sec", "second", "seconds"), 1),
}
_LONGEST_DAYS = 36500
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "％": "%", "\u00a0": " ", "\u202f": " ", "\u2009": " "})


class Mistake(ValueError):
    """What is wrong with one value. Whoever catches it knows where that was written."""


def quoted(text: str) -> str:
    """The user's text for a message: one short line, with no terminal codes and nothing of a URI."""
    text = re.sub(r"(://|\b(?:password|pwd)\s*=).*", r"\1...", text, flags=re.DOTALL | re.IGNORECASE)
    short = text if len(text) <= 80 else f"{text[:77]}..."
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in short) + '"'


def without_typography(text: str) -> str:
    """Word processors put minus signs and spaces of their own into numbers."""
    return text.translate(_TYPOGRAPHY).strip()


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(without_typography(text)) is not None


def number(text: str) -> float:
    """A finite number, or a per cent as a fraction."""
    found = _NUMBER.fullmatch(without_typography(text))
    if found is None:
        has_comma = re.fullmatch(r"[+-]?[\d.]*(,\d+)+\s*%?", without_typography(text))
        hint = " Write decimals with a point and thousands with no comma: 0.8, 1000." if has_comma else ""
        raise Mistake(f"{quoted(text)} is not a number.{hint}")
    digits, exponent, percent = found.groups()
    # Moving the exponent keeps 0.7% equal to 0.007, which dividing by 100 would not.
    value = float(f"{digits}e{int(exponent or 0) - 2 * len(percent)}")
    if not math.isfinite(value):
        raise Mistake(f"{quoted(text)} is too large.")
    return value + 0.0  # -0 becomes 0.


def number_in(text: str, domain: Domain) -> float:
    value = number(text)
    if not domain.holds(value):
        hint = percent_hint(text, domain) if domain.high <= 1 else ""
        raise Mistake(f"{quoted(text)} must be {domain}.{hint}")
    return value


def percent_hint(text: str, domain: Domain) -> str:
    if "%" in text or abs(number(text)) <= 1 or not domain.holds(number(f"{text}%")):
        return ""
    return f" Did you mean {text}%?"


def integer(text: str, domain: Domain) -> int:
    if "%" in text or not number(text).is_integer():
        raise Mistake(f"{quoted(text)} is not a whole number.")
    return int(number_in(text, domain))


def seconds(text: str) -> float:
    found = _DURATION.fullmatch(without_typography(text))
    if found is None or found[2] not in _UNITS:
        raise Mistake(
            f"{quoted(text)} is not a duration. Write a number and a unit (s, m, h, d or w), such as 26h."
        )
    value = float(found[1]) * _UNITS[found[2]]
    if value > _LONGEST_DAYS * _UNITS["d"]:
        raise Mistake(f"{quoted(text)} is longer than the limit of {_LONGEST_DAYS}d.")
    return value


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise Mistake(f"{quoted(text)} is not a date. Write year-month-day, such as 2027-03-31.") from None


def flag(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise Mistake(f"{quoted(text)} is neither true nor false.")
    return text.lower() == "true"


def choice(text: str, choices: Sequence[str]) -> str:
    for known in choices:
        if known.lower() == text.lower():
            return known
    raise Mistake(
        f"{quoted(text)} is not one of {', '.join(map(quoted, choices))}.{did_you_mean(text, choices)}"
    )


def spell_number(value: float, *, percent: bool = False) -> str:
    """The shortest text that `number` reads back as the same value."""
    if not percent:
        return repr(value).removesuffix(".0")
    digits, _, exponent = repr(value).partition("e")
    shifted = f"{digits}e{int(exponent or 0) + 2}"
    short = f"{spell_number(float(shifted))}%"
    return short if is_number(short) and number(short) == value else f"{shifted}%"


def spell_seconds(value: float) -> str:
    unit = next((unit for unit, size in _SECONDS.items() if value % size == 0), "s")
    return f"{spell_number(value / _SECONDS[unit])}{unit}"
