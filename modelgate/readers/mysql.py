"""Refuses a MySQL query whose rows depend on the session's time zone, which Polars always sets to UTC."""

from __future__ import annotations

from collections.abc import Collection

import polars as pl
from sqlglot import exp, parse_one

from modelgate.readers.part import refusal

# The server's offset from UTC, half a year apart, since a zone may be UTC in winter only.
_OFFSETS = " UNION ".join(
    f"SELECT TIMESTAMPDIFF(MINUTE, '{day}', CONVERT_TZ('{day}', '+00:00', @@global.time_zone)) AS minutes"
    for day in ("2026-01-01", "2026-07-01")
)
_TIMESTAMPS = (
    "SELECT LOWER(table_name) AS owner, LOWER(column_name) AS name FROM information_schema.columns "
    "WHERE data_type = 'timestamp'"
)
_NOW = ("now", "sysdate", "current_timestamp", "localtime", "localtimestamp")
_LOCAL_FUNCTIONS = (*_NOW, "curdate", "curtime", "current_date", "current_time", "from_unixtime")


def refuse_local_times(query: str, uri: str, name: str) -> None:
    if pl.scan_database(_OFFSETS, uri).collect().to_series().to_list() == [0]:
        return
    if found := local_time(query, pl.scan_database(_TIMESTAMPS, uri).collect().rows()):
        hint = (
            "Name the zone, as in  CONVERT_TZ(t, '+00:00', @@global.time_zone)  for the server's, or"
            "  CONVERT_TZ(t, '+00:00', '+00:00')  for UTC. For the clock, t is UTC_TIMESTAMP()."
        )
        raise refusal(
            name, f"uses {found}, which would be in UTC here, and the server has another zone", hint
        )


def local_time(query: str, timestamps: Collection[tuple[str, str]]) -> str | None:
    """A part of the query that depends on the zone. `timestamps` are the TIMESTAMP columns, by table."""
    tree = parse_one(query, "mysql")
    tables = {table.name.lower() for table in tree.find_all(exp.Table)}
    columns = {column for table, column in timestamps if table in tables}
    # A subquery may hand such a column on under another name.
    columns |= {
        own.alias.lower()
        for own in tree.find_all(exp.Alias)
        if own.this.name.lower() in columns and isinstance(own.this, exp.Column)
    }

    def is_instant(side: exp.Expr) -> bool:
        if isinstance(side, exp.Add | exp.Sub) and isinstance(side.expression, exp.Interval):
            return is_instant(side.this)
        return side.name.lower() in columns if isinstance(side, exp.Column) else _name(side) in _NOW

    def is_same_in_any_zone(node: exp.Expr) -> bool:
        """Whether it states its zone, or compares two instants, as t > NOW() - INTERVAL 1 DAY does."""
        is_comparison = isinstance(node, exp.GT | exp.GTE | exp.LT | exp.LTE | exp.EQ)
        return isinstance(node, exp.ConvertTimezone) or (
            is_comparison and is_instant(node.this) and is_instant(node.expression)
        )

    for node in tree.walk(prune=is_same_in_any_zone):
        # A column that is only selected, sorted or tested for NULL is the same instant in any zone.
        is_computed = not isinstance(node.parent, exp.Select | exp.Alias | exp.Ordered | exp.Is)
        if isinstance(node, exp.Column) and is_instant(node) and is_computed:
            return node.sql("mysql")
        if isinstance(node, exp.Func) and _name(node) in _LOCAL_FUNCTIONS:
            return node.sql("mysql")
    return None


def _name(function: exp.Expr) -> str:
    return function.sql("mysql").partition("(")[0].lower()
