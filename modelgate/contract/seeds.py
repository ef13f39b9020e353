"""Every seed must have predicted the same rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Engine, Plan, together
from modelgate.errors import BadData, DataError, Example
from modelgate.table.table import CheckRows, Table


def require_whole_seeds(table: Table) -> None:
    seeded = {rows.unfiltered: rows for rows in table.checks.values() if "seed" in rows.numbered}
    Engine().run(together(_require_whole(rows, table.policy.columns["seed"]) for rows in seeded.values()))


def _require_whole(rows: CheckRows, column: str) -> Plan[None]:
    """Ids are unique within a seed already. Without ids, only the numbers of rows can be compared."""
    selection = replace(rows.unfiltered, weight=None)
    numbered = [rows.numbered[role] for role in ("seed", "id") if role in rows.numbered]
    seeds, *ids = yield [Counts(selection, (own.term,), (own.count,)) for own in numbered]
    wanted = len(ids[0].rows) if ids else int(seeds.rows.max(initial=0))
    if (short := np.flatnonzero(seeds.rows < wanted)).size:
        names = numbered[0].names.to_series()
        examples = tuple(
            Example(None, f"{names[int(seeds.index[1][at])]} has {seeds.rows[at]:,.0f}") for at in short[:3]
        )
        hint = "Each seed must predict the same rows. Complete these seeds, or leave them out with `where`."
        raise BadData(
            DataError(f"has seeds that lack some of the {wanted:,} rows", column, None, examples, hint)
        )
