"""`by: decile(COLUMN)`: ten slices of equal weight, which can be cut only once the rows have been read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelgate.engine.kernels.counting import bin_between
from modelgate.engine.reducer import Batches, Plan, ask
from modelgate.engine.sums import count_rows
from modelgate.engine.terms import Array, Column
from modelgate.engine.view import Selection
from modelgate.metrics.quantiles import quantiles
from modelgate.table.reading import slice_inputs

if TYPE_CHECKING:
    from modelgate.table.table import CheckRows

# Rows with no value come last, as a slice of their own.
_NAMES = pl.Series([*map(str, range(1, 11)), None])
_SLICE = "\x1fslice and decile"


def by_decile(rows: CheckRows) -> Plan[CheckRows]:
    """The deciles are those of all the check's rows, whatever its other slice keys. Ties go to the lower."""
    keys, own = rows.reading.check.by, rows.model.selection
    (key,) = (key for key in keys if key.is_decile)
    (read,) = slice_inputs((key,))
    at = yield from quantiles(rows.unsliced.unclustered, Column(read.key))
    edges = at(list(np.arange(1, 10) / 10))[:, 0].tolist()
    count = own.slice_count * len(_NAMES)
    cells = own.table.map(partial(_with_cells, read.key, edges, own.slice, np.arange(count)))
    sizes = yield from ask(count_rows(_sliced(rows.missing[1] if rows.missing else own, cells, count)))
    present = np.flatnonzero(sizes)
    numbers = (np.cumsum(sizes > 0) - 1).clip(0)
    table = own.table.map(partial(_with_cells, read.key, edges, own.slice, numbers))
    sliced = partial(_sliced, table=table, count=max(len(present), 1))

    names = {str(key): _NAMES.gather(present % len(_NAMES))}
    names |= {} if rows.slices is None else rows.slices[present // len(_NAMES)].to_dict()
    return replace(
        rows,
        model=replace(rows.model, selection=sliced(own)),
        baseline=rows.baseline and replace(rows.baseline, selection=sliced(own)),
        slices=pl.DataFrame({str(each): names[str(each)] for each in keys}),
        missing=rows.missing and (sliced(rows.missing[0]), sliced(rows.missing[1])),
        missing_by_class={role: sliced(selection) for role, selection in rows.missing_by_class.items()},
    )


def _sliced(selection: Selection, table: Batches, count: int) -> Selection:
    return replace(selection, table=table, slice=_SLICE, slice_count=count)


def _with_cells(
    column: str, edges: Sequence[float], slice: str | None, numbers: Array, frame: pl.DataFrame
) -> pl.DataFrame:
    values = frame[column].cast(pl.Float64).to_numpy()
    cells = (bin_between(values, edges).astype(np.intp) - 1) % len(_NAMES)
    cells += frame[slice].to_numpy() * len(_NAMES) if slice else 0
    return frame.with_columns(pl.Series(_SLICE, numbers.take(cells)))
