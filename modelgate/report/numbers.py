"""Numbers for people: short, but never rounded onto or across the bar that judged them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

# Each unit of time, its length in seconds, and the smallest count for which it is used.
_TIME_UNITS = (("d", 86_400, 3), ("h", 3600, 1), ("m", 60, 2))
_MOST_DIGITS = 15


class Notation(NamedTuple):
    """One way to print a result's numbers, so that they line up and can be compared by eye."""

    decimals: int
    # The significant digits of a number that is too large or small for fixed decimals.
    digits: int = 3
    unit: str = ""
    per_unit: float = 1

    def __call__(self, number: float) -> str:
        return self._bare(number) + self.unit

    def signed(self, number: float) -> str:
        return ("+" if number > 0 else "") + self(number)

    def interval(self, low: float | None, high: float | None) -> str:
        if low is None and high is None:
            return ""
        return f"[{'-inf' if low is None else self(low)}, {'inf' if high is None else self(high)}]"

    def _read_back(self, number: float) -> float:
        """What a reader takes the printed number to be."""
        return float(self._bare(number).replace(",", "")) * self.per_unit

    def _bare(self, number: float) -> str:
        number /= self.per_unit
        if abs(number) >= 1e12 or self.decimals - self.digits > 3:
            return f"{number:z.{self.digits}g}"
        return f"{number:z,.{self.decimals}f}"

    def agreeing(self, numbers: Iterable[float | None], bars: Iterable[float | None]) -> "Notation":
        """Adds digits until each printed number is on its true side of each bar, exact or printed."""
        known = [bar for bar in bars if bar is not None]
        pairs = [(number, bar) for number in numbers if number is not None for bar in known]
        notation = self
        while notation.digits < _MOST_DIGITS and not all(notation._keeps_side(*pair) for pair in pairs):
            notation = notation._replace(decimals=notation.decimals + 1, digits=notation.digits + 1)
        return notation

    def _keeps_side(self, number: float, bar: float) -> bool:
        printed = self._read_back(number)
        return _side(number, bar) == _side(printed, bar) == _side(printed, self._read_back(bar))


def notation_for(size: float, *, whole: bool = False, seconds: bool = False) -> Notation:
    """Three significant digits for a number of about this size."""
    size = abs(size)
    units = ((unit, length) for unit, length, least in _TIME_UNITS if size >= least * length)
    unit, per_unit = next(units, ("s", 1)) if seconds else ("", 1)
    size /= per_unit
    if whole and float(size).is_integer():
        return Notation(0, unit=unit, per_unit=per_unit)
    decimals = 3 if size in (0, 1) else 2 - math.floor(math.log10(size))
    return Notation(max(decimals, 0), unit=unit, per_unit=per_unit)


def about(number: float) -> str:
    """An estimate, to two significant digits."""
    return f"{float(f'{number:.2g}'):,.0f}" if number < 1e12 else f"{number:.2g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _side(number: float, bar: float) -> int:
    return 0 if math.isclose(number, bar, rel_tol=1e-12) else 1 if number > bar else -1
