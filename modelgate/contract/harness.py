"""lm-evaluation-harness writes a row for each filter of a document. No result may count several of them."""

from __future__ import annotations

from dataclasses import replace

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Engine, Plan, together
from modelgate.errors import BadData, DataError, listed
from modelgate.table.table import CheckRows, Table


def require_one_filter(table: Table) -> None:
    logged = (rows for rows in table.checks.values() if "filter" in rows.numbered)
    Engine().run(together(_require_one(rows) for rows in logged if rows.numbered["filter"].count > 1))


def _require_one(rows: CheckRows) -> Plan[None]:
    selection = replace(rows.model.selection, weight=None)
    documents, filters = rows.numbered["document"], rows.numbered["filter"]
    alone, filtered = yield [
        Counts(selection, (documents.term,), (documents.count,)),
        Counts(selection, (documents.term, filters.term), (documents.count, filters.count)),
    ]
    if len(filtered.rows) > len(alone.rows):
        names = filters.names.to_series().drop_nulls().cast(str).to_list()
        problem = f"has several filters of one document ({listed(names, 8)}), which a check would add up"
        hint = f"Pick one, as in  where: filter = '{names[0]}',  or give each check  by: filter"
        raise BadData(DataError(problem, "filter", hint=hint))
