"""The result of a database query, fetched once into a temporary file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from modelgate.errors import BadData
from modelgate.readers.frames import Scan
from modelgate.readers.options import Query
from modelgate.readers.part import POLARS_ERRORS, Part, refusal, require
from modelgate.readers.secrets import without_secrets
from modelgate.readers.unpack import Scratch

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://", re.I)
_MYSQL = re.compile(r"(mysql|mariadb)(\+\w+)?://", re.I)
_PASSWORD = re.compile(
    r"://[^:]*:(.*)@|(?:pass\w*|pwd|secret|token|key)\s*=\s*(\{.*\}|'.*'|[^&;]*)", re.I | re.S
)


def run_query(source: Query, name: str, scratch: Scratch) -> Part:
    if unset := [variable for variable in _VARIABLE.findall(source.uri) if not os.environ.get(variable)]:
        raise refusal(name, f"needs the environment variable {unset[0]}, which is not set")
    uri = _VARIABLE.sub(lambda match: os.environ[match[1]], source.uri).strip()
    require("polars_database", "database", name)
    # SQLite would create the file.
    if (file := re.fullmatch(r"sqlite:///([^?]+)", uri)) and not Path(unquote(file[1])).is_file():
        raise refusal(name, f"names the SQLite file {file[1]}, which does not exist")
    # The line end keeps a closing comment from swallowing what Polars puts after the query.
    query, path = source.query + "\n", scratch.new()
    try:
        as_text = _fetch(query, uri, path)
        if _MYSQL.match(uri):
            from modelgate.readers.mysql import refuse_local_times

            refuse_local_times(query, uri, name)
    except BadData:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = " ".join(without_secrets(str(error), _secrets(uri)).partition("Query was:")[0].split())
        raise refusal(name, f"failed: {cause[:500]}") from None
    return Scan(name, pl.scan_parquet(path, glob=False), countable=True, as_text=as_text)


def _fetch(query: str, uri: str, path: Path) -> set[str]:
    """Write the result as Parquet, and return the columns of text that has no type yet."""
    schema = pl.scan_database(query, uri).collect_schema()
    # Polars knows neither the scale of a NUMERIC nor that a UUID is text.
    as_text = {column for column, dtype in schema.items() if dtype.is_decimal() or dtype == pl.Binary}
    overrides = dict.fromkeys(as_text, pl.String())
    if postgres := _POSTGRES.match(uri):
        _fetch_postgres(query, f"postgresql://{uri[postgres.end() :]}", {**schema, **overrides}, path)
        return as_text
    try:
        pl.scan_database(query, uri, schema_overrides=overrides).sink_parquet(path)
    except POLARS_ERRORS:
        if not uri.lower().startswith("sqlite"):
            raise
        # In SQLite each cell has its own type, and the driver guesses a column's from the first rows.
        # If a later cell does not fit, the slower driver of Python's own reads them all as text.
        as_text = {column for column, dtype in schema.items() if dtype != pl.String}
        overrides = dict.fromkeys(schema, pl.String())
        pl.scan_database(query, uri, driver="sqlite3", schema_overrides=overrides).sink_parquet(path)
    return as_text


def _fetch_postgres(query: str, uri: str, schema: Mapping[str, pl.DataType], path: Path) -> None:
    """Polars would set the session's time zone to UTC, which changes the rows that `t::date` selects."""
    # The driver's DB-API module would import pyarrow and pandas, which take 90 MB.
    from adbc_driver_manager import AdbcConnection, AdbcStatement
    from adbc_driver_postgresql import connect  # type: ignore[import-untyped]
    from sqlglot import TokenType, tokenize

    tokens = [token for token in tokenize(query, "postgres") if token.token_type != TokenType.SEMICOLON]
    statement = query[: tokens[-1].end + 1]
    # Polars also takes the name of a table, such as public.predictions.
    is_table = len(tokens) % 2 and all(token.token_type == TokenType.DOT for token in tokens[1::2])
    source = statement if is_table else f"({statement})"
    columns = ", ".join(_postgres_column(column, dtype) for column, dtype in schema.items())
    with connect(uri) as database, AdbcConnection(database) as session, AdbcStatement(session) as command:
        command.set_sql_query("SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY")
        command.execute_update()
        command.set_sql_query(f"SELECT {columns} FROM {source} AS result")
        stream, _ = command.execute_query()
        pl.scan_arrow_c_stream(stream).cast(pl.Schema(schema)).sink_parquet(path)


def _postgres_column(column: str, dtype: pl.DataType) -> str:
    """SQL for a column, in a type that the driver hands over as it is."""
    name = '"' + column.replace('"', '""') + '"'
    if dtype == pl.String:
        return f"{name}::text AS {name}"
    if isinstance(dtype, pl.List):
        cast = "::text[]" if dtype.inner == pl.String or dtype.inner.is_decimal() else ""
        # The driver would flatten an array of arrays. Removing from one is an error.
        flat = f"CASE WHEN array_ndims({name}) > 1 THEN array_remove({name}, NULL) ELSE {name} END"
        return f"{flat}{cast} AS {name}"
    # The driver would turn 'infinity' into some date. Subtracting it from itself is an error.
    return f"{name} + ({name} - {name}) AS {name}" if dtype in (pl.Date, pl.Datetime) else name


def _secrets(uri: str) -> set[str]:
    """Its passwords, and their pieces: a driver splits one at an unescaped @ or /, and may quote a piece."""
    passwords = {
        form
        for match in _PASSWORD.finditer(uri)
        for found in match.groups("")
        for form in (found, unquote(found))
    }
    return passwords | {
        piece for password in passwords for piece in re.split(r"[@/:?#&;\s{}']", password) if len(piece) > 1
    }
