"""The fields inside a column of objects, as columns named a.b.c."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import polars as pl

from modelgate.readers.names import Names
from modelgate.readers.part import Part, Wanted, frame_of


class _Place(NamedTuple):
    """A column, or a field that the keys in `path` lead to from a column."""

    name: str
    position: int
    path: tuple[str, ...] = ()
    dtype: pl.DataType | None = None


def with_nested(part: Part, names: Names) -> Part:
    """The part, with one more column for each nested field that the names ask for."""
    header = [name.strip() for name in part.header]
    fields = [
        field
        for at, name in enumerate(header)
        if names.below(name)
        for field in _fields(_Place(name, at, (), part.dtype(at)), names)
        if field.name not in header
    ]
    if not fields:
        return part
    # Where a name matches no field, the fields beside it become columns too, so that the error can list them.
    unmatched = names.absent_from([*header, *(field.name for field in fields)])
    fields = [
        field
        for field in fields
        if names.count([field.name]) or unmatched.below(field.name.removesuffix("." + field.path[-1]))
    ]
    return _Nested(part, fields)


def _fields(parent: _Place, names: Names) -> Iterator[_Place]:
    def child(key: str, dtype: pl.DataType) -> _Place:
        return _Place(f"{parent.name}.{key}", parent.position, (*parent.path, key), dtype)

    wanted = names.below(parent.name)
    if parent.dtype == pl.Null:
        # A parent that is null on every row has no known fields, and any that it might have are null.
        yield from (child(key, pl.Null()) for key in wanted if "*" not in key)
    elif wanted and isinstance(parent.dtype, pl.Struct):
        for key, dtype in pl.Schema(parent.dtype.to_schema()).items():
            yield (field := child(key, dtype))
            yield from _fields(field, names)


class _Nested(Part):
    def __init__(self, part: Part, fields: Sequence[_Place]) -> None:
        self._part = part
        self._places = [*(_Place(name, at) for at, name in enumerate(part.header)), *fields]
        self.name, self.header = part.name, [place.name for place in self._places]

    def count(self) -> int | None:
        return self._part.count()

    def dtype(self, position: int) -> pl.DataType | None:
        _, column, path, dtype = self._places[position]
        if not path:
            return self._part.dtype(column)
        return None if self._part.is_untyped(column, path) else dtype

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        places = {str(at): self._places[at] for at in wanted}
        for frame in self._part.read({place.position: pl.String for place in places.values()}):
            columns = {key: reduce(_field, at.path, frame[str(at.position)]) for key, at in places.items()}
            yield frame_of(columns, frame.height)


def _field(parent: pl.Series, key: str) -> pl.Series:
    # `struct.field` would take a key such as * or ^a$ for a pattern.
    return parent if parent.dtype == pl.Null else parent.struct.unnest().get_column(key)


def as_struct(fields: dict[str, pl.Series], objects: Sequence[object]) -> pl.Series:
    """The fields as one column, which is null where the object is None."""
    present = pl.Series([one is not None for one in objects], dtype=pl.Boolean)
    return pl.select(pl.when(present).then(frame_of(fields, len(objects)).to_struct())).to_series()
