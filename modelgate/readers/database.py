"""The result of a database query, fetched once into a temporary file."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from modelgate.readers.frames import Scan
from modelgate.readers.options import Query
from modelgate.readers.part import Part, refusal, require
from modelgate.readers.secrets import without_secrets
from modelgate.readers.unpack import Scratch

_VARIABLE = re.compile(r"\$\{(\w+)\}")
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
        schema = pl.scan_database(query, uri).collect_schema()
        # Polars knows neither the scale of a NUMERIC nor that a UUID is text.
        as_text = {column for column, dtype in schema.items() if dtype.is_decimal() or dtype == pl.Binary}
        pl.scan_database(query, uri, schema_overrides=dict.fromkeys(as_text, pl.String)).sink_parquet(path)
    except (Exception, pl.exceptions.PanicException) as error:
        cause = " ".join(without_secrets(str(error), _secrets(uri)).partition("Query was:")[0].split())
        raise refusal(name, f"failed: {cause[:500]}") from None
    return Scan(name, pl.scan_parquet(path, glob=False), countable=True, as_text=as_text)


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
