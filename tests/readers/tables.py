"""Reading a source as the gate does. A field is written "name:kind"."""

import pytest

from modelgate.errors import BadData
from modelgate.readers.open import open_table
from modelgate.readers.options import ReadOptions
from modelgate.readers.table import Field

FIELDS = "label:flag score:number region:text"
COLUMNS = {"label": [1, 0, 1], "score": [0.9, 0.25, 0.2], "region": ["Nord", "Süd", "Nord"]}
ROWS = [(1, 0.9, "Nord"), (0, 0.25, "Süd"), (1, 0.2, "Nord")]
CSV = "label,score,region\n1,0.9,Nord\n0,0.25,Süd\n1,0.2,Nord\n"


def table(source, *expected, **options):
    return open_table(source, expected, ReadOptions(**options))


def batches(source, fields=FIELDS, **options):
    fields = [Field(*field.split(":")) for field in fields.split()]
    found = list(table(source, *(field.name for field in fields), **options).batches(fields))
    assert all(batch.columns == [field.key for field in fields] for batch in found)
    return found


def rows(source, fields=FIELDS, **options):
    return [row for batch in batches(source, fields, **options) for row in batch.rows()]


def cells(source, field, **options):
    return [cell for (cell,) in rows(source, field, **options)]


def error(source, fields=FIELDS, **options):
    with pytest.raises(BadData) as raised:
        rows(source, fields, **options)
    (found,) = raised.value.errors
    assert found.source
    return found
