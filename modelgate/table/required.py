from collections.abc import Collection, Iterable

from modelgate.errors import BadData, DataError
from modelgate.readers.source import Source, no_such_column
from modelgate.readers.table import Field
from modelgate.table.roles import DEFAULT_NAMES


def require_columns(source: Source, fields: Iterable[Field], in_sql: Collection[str] = ()) -> None:
    def error(name: str) -> DataError:
        option = "" if name in ("query", "item") else f"--{name} or "
        how = (
            f" Map the role to its column with {option}`columns: {{{name}: ...}}`."
            if name in DEFAULT_NAMES
            else ""
        )
        if name == "prediction":
            how += ' A classifier\'s decisions can also come from the role "score".'
        if name in in_sql:
            how += f" If it is meant as text, SQL needs single quotes: '{name}'."
        return no_such_column(name, source.columns, source.name, how)

    present = set(source.columns)
    if absent := dict.fromkeys(field.name for field in fields if field.name not in present):
        raise BadData(*map(error, absent))
