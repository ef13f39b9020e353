"""The file of the rows behind a failure, as Parquet or as a CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import io
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from modelgate.report.wording import unique_names

# A file that starts with these columns, or with a fleet's `gate` and then these, is taken to be ours.
_FIRST_COLUMNS = ["check", "slice", "why", "row"]
# A spreadsheet takes text that starts like this for a formula, unless it is a number.
_FORMULA = r"^(\s*[-+=@－＋＝＠]|[\t\r\n])"
_NUMBER = r"^ *[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)? *$"


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def render_rows(rows: pl.DataFrame, path: Path) -> bytes:
    file = io.BytesIO()
    if _is_csv(path):
        names = unique_names(_without_formulas(pl.Series(rows.columns)))
        pl.DataFrame(dict(zip(names, (_without_formulas(_as_text(c)) for c in rows), strict=True))).write_csv(
            file
        )
    else:
        rows.write_parquet(file)
    return file.getvalue()


def holds_rows(path: Path) -> bool:
    """Whether modelgate wrote this file."""
    try:
        with path.open("rb") as file:
            if _is_csv(path):
                columns = file.readline(100).decode("latin-1").rstrip().split(",")
            else:
                columns = list(pl.read_parquet_schema(file))
    except pl.exceptions.PolarsError:
        return False
    return _FIRST_COLUMNS in (columns[:4], columns[1:5])


def of_gates(by_gate: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Several gates' rows as one table. A column whose type differs from gate to gate becomes text."""
    types: dict[str, set[pl.DataType]] = {}
    for column in (column for rows in by_gate.values() for column in rows):
        types.setdefault(column.name, set()).add(column.dtype)
    frames = []
    for gate, rows in by_gate.items():
        columns = [_as_text(column) if len(types[column.name]) > 1 else column for column in rows]
        names = unique_names(["gate", *rows.columns])
        columns.insert(0, pl.Series([gate] * rows.height, dtype=pl.String))
        frames.append(pl.DataFrame(dict(zip(names, columns, strict=True))))
    return pl.concat(frames, how="diagonal")


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return cells.cast(pl.String)


def _without_formulas(text: pl.Series) -> pl.Series:
    """An apostrophe in front keeps a cell from being run."""
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(is_formula.fill_null(False), text)
