"""Dates as people write them, such as 31.01.2026 or Jan 31, 2026 9:30 AM. Their order is never guessed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date
from functools import lru_cache

import polars as pl

# For each layout, the orders, such as "dmy", that fit all of a column's dates in that layout.
# A date's layout is its spelling without the values: 31.01.2026 and 2.1.2026 are both "n.n.Y".
Orders = Mapping[str, frozenset[str]]

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: at for at, name in enumerate(_NAMES.split(), 1) for end in (3, 4, None)}
# The years from 40 to 68 are left out, since they could be in either century.
_SHORT_YEARS = {str(year)[2:]: year for year in range(1969, 2040)}
_PART = r"(?:[0-9]{1,4}(?:st|nd|rd|th)?|[a-z]{3,9})"
# Three parts, perhaps after a weekday. The one group is the date.
DATE = rf"(?i)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({_PART}(?:[-./, ]+{_PART}){{2}})"
# The groups are the hour, the rest of the time, AM or PM, and the zone.
_CLOCK = r"(?:,? +(?:at )?|T)([0-9]{1,2})(:[0-9:.]+)\s?([AP]M)?\s?(UTC|GMT|Z|[+-][0-9:]+)?"


def dates_in(text: pl.Series) -> list[str]:
    """The distinct dates that the cells begin with."""
    return text.unique().str.extract(DATE).drop_nulls().unique().to_list()


@lru_cache(1 << 16)
def readings(written: str) -> dict[str, date]:
    """The dates that this text can mean, by the order of day, month and year that each assumes."""
    parts = re.findall(r"[0-9]+|[^\W\d]{3,}", written.lower())
    found = {}
    for order in ("dmy", "mdy", "ymd"):
        day, month, year = (parts[order.index(letter)] for letter in "dmy")
        if len(day) <= 2 and (len(month) <= 2 or month in _MONTHS):
            with suppress(KeyError, ValueError):
                full_year = int(year) if len(year) == 4 else _SHORT_YEARS[year]
                found[order] = date(full_year, _MONTHS.get(month) or int(month), int(day))
    return found


def _layout(written: str) -> str:
    layout = written.lower()
    for part, letter in (("[a-z]{3,}", "M"), ("[0-9]{4}", "Y"), ("[0-9]+[a-z]*", "n")):
        layout = re.sub(part, letter, layout)
    return layout


def needs_order(written: str) -> bool:
    """Whether only the rest of the column can tell which of its numbers is the day."""
    layout = _layout(written)
    return bool(readings(written)) and not (layout.startswith("Y") or ("Y" in layout and "M" in layout))


def column_orders(dates: Iterable[str]) -> Orders:
    """The orders that fit all of a column's dates. If the dates contradict each other, none is left."""
    orders: dict[str, frozenset[str]] = {}
    for written in dates:
        if own := frozenset(readings(written)):
            layout = _layout(written)
            orders[layout] = orders.get(layout, own) & own
    return orders


def _only_reading(written: str, orders: Callable[[], Orders]) -> date | None:
    """The date, or None if it is in doubt. `orders` reads the whole column, so it is the last resort."""
    own = readings(written)
    possible = orders().get(_layout(written), ()) if needs_order(written) else own
    days = {day for order, day in own.items() if order in possible}
    return days.pop() if len(days) == 1 else None


def in_doubt(text: pl.Series, orders: Callable[[], Orders]) -> pl.Series:
    """Which cells hold a valid date whose day the column does not settle."""
    doubtful = [one for one in dates_in(text) if readings(one) and not _only_reading(one, orders)]
    return text.str.extract(DATE).is_in(doubtful)


def respelled(text: pl.Series, orders: Callable[[], Orders]) -> pl.Series:
    """The cells as ISO text, or null where a cell is no date or its day is in doubt."""
    groups = text.str.extract_groups(f"{DATE}(?:{_CLOCK})?$").struct.unnest()
    written, hours, minutes, half, zone = groups.get_columns()
    known = written.drop_nulls().unique()
    days = pl.Series([_only_reading(one, orders) for one in known], dtype=pl.Date).cast(pl.String)
    hour = pl.lit(hours).cast(pl.Int16)
    is_pm = pl.lit(half).str.to_uppercase() == "PM"
    # An hour such as 13 AM becomes 99, which is then refused.
    hour = pl.when(is_pm.is_null()).then(hour).when(hour > 12).then(99).otherwise(hour % 12 + 12 * is_pm)
    clock = " " + hour.cast(pl.String).str.zfill(2) + pl.lit(minutes) + pl.lit(zone).fill_null("")
    day = pl.lit(written).replace_strict(known, days, default=None, return_dtype=pl.String)
    return pl.select(day + clock.fill_null("")).to_series()
