"""Which rows each result of a case reads and which it lacks, worked out row by row in plain Python."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from tests.laws.cases import ANIMALS, IN_STOCK, NOW, SLICES, TOPICS


@dataclass
class Result:
    # The cells of the rows that it is computed on; and how many rows it lacks.
    used: list[dict] = field(default_factory=list)
    missing: int = 0
    # The rows that it would have if it lacked none.
    selected: int = 0


def results(case, check):
    """Keyed by the tuple of a slice's values."""
    found = defaultdict(Result)
    for row, cells, is_missing, is_used in (query_rows if reads_queries(case, check) else rows)(case, check):
        key = slice_of(case, check, row, cells)
        if key is not None:
            result = found[key]
            result.missing += is_missing
            result.selected += is_missing or is_used
            result.used += [cells] * is_used
    return dict(found)


def reads_queries(case, check):
    return case.is_ranking and "score" in check.rule.reads


def table_of(case, name):
    if name in case.only_in_labels:
        return "labels"
    return "baseline" if name.startswith("old_") and case.has_baseline_rows else "data"


def known_cells(case, row):
    return {name: cell if table_of(case, name) in row.tables else None for name, cell in row.cells.items()}


def needed_columns(case, check):
    names = [*check.rule.reads, *case.describing.values()]
    return names + [f"old_{name}" for name in names if check.compares and name in case.task.outputs]


def reads_labels(case, check):
    names = [*needed_columns(case, check), *(SLICES[key][0] for key in check.by)]
    names += [check.where.column] if check.where else []
    names += [name for name in SLICES if f"column={name}" in check.rule.metric]
    return any(name in (*case.task.truths, *case.only_in_labels) for name in names)


def answers(case, check, cells, filters):
    """What each filter says of a row: True, False, or None if it cannot tell."""
    said = [None if cells[each.column] is None else each.holds(cells[each.column]) for each in filters if each]
    delay = timedelta(days=case.delay_days if case.delay_days and reads_labels(case, check) else 0)
    if delay or check.last_days:
        oldest = delay + timedelta(days=check.last_days or 9999)
        said.append(cells["at"] and delay <= NOW - cells["at"] <= oldest)
    return said


def is_kept_in_baseline(case, row):
    where = case.where
    is_dropped = where and row.cells[where.column] is not None and not where.holds(row.cells[where.column])
    return "baseline" in row.tables and not is_dropped


def rows(case, check):
    """Each selected row, its cells, whether it is missing and whether it is used."""
    compares_rows = check.compares and case.has_baseline_rows
    partners = {"data"} | ({"labels"} if case.has_labels and reads_labels(case, check) else set())
    partners |= {"baseline"} if compares_rows else set()
    for row in case.rows:
        exists = "data" in row.tables or (case.has_labels and "labels" in row.tables)
        cells = known_cells(case, row)
        said = answers(case, check, cells, [case.where, check.where])
        if False not in said and (exists or (compares_rows and is_kept_in_baseline(case, row))):
            lacks_value = any(cells[name] is None for name in needed_columns(case, check))
            is_missing = lacks_value or None in said or not partners <= row.tables
            # A row of weight 0 counts for nothing, but keeps its place in a series.
            counts = "weight" not in case.describing or cells["w"] != 0 or "shop" in check.rule.reads
            yield row, cells, is_missing, counts and not is_missing


def query_rows(case, check):
    """As `rows`. An item with no score was not retrieved, and a query that lacks anything else goes whole."""
    queries = defaultdict(list)
    for row in case.rows:
        if "data" in row.tables or (case.has_labels and "labels" in row.tables):
            queries[row.cells["query"]].append(row)
    for own in queries.values():
        tables = set().union(*(row.tables for row in own))
        for row in own:
            # What describes the query reaches all its rows.
            cells = known_cells(case, row)
            for name in case.reference[0]:
                cells[name] = row.cells[name] if table_of(case, name) in tables else None
            filters = [each for each in (case.where, check.where) if each != IN_STOCK]
            said = answers(case, check, cells, filters)
            if IN_STOCK in (case.where, check.where) and cells["stock"] == 0:
                cells["score"] = None
            if False not in said:
                is_spoilt = None in said or any(cells[name] is None for name in case.describing.values())
                is_blank = any(row.cells[name] is None and table_of(case, name) in row.tables for name in ("label", "score"))
                yield row, cells, is_spoilt or is_blank, not is_spoilt


def slice_of(case, check, row, cells):
    """None if no table says where the row belongs. A blank cell is the slice (None,)."""
    key = []
    for column, name_of in (SLICES[each] for each in check.by):
        cell = cells[column]
        if cell is None and table_of(case, column) not in row.tables and not reads_queries(case, check):
            if column not in case.in_both or "labels" not in row.tables or row.cells[column] is None:
                return None
            cell = row.cells[column]
        key.append(None if cell is None else name_of(cell))
    return tuple(key)


# Values


def is_right(cells):
    if "p_cat" in cells:
        return cells["label"] == max(ANIMALS, key=lambda name: cells[f"p_{name}"])
    if "p_news" in cells:
        return all(cells[f"is_{topic}"] == (cells[f"p_{topic}"] >= 0.5) for topic in TOPICS)
    return cells["label"] == (cells["prediction"] if "prediction" in cells else cells["score"] >= 0.5)


def reciprocal_rank(query):
    retrieved = [cells for cells in query if cells["score"] is not None]
    ranked = sorted(retrieved, key=lambda cells: (cells["score"], cells["item"]), reverse=True)
    return next((1 / rank for rank, cells in enumerate(ranked, 1) if cells["label"]), 0)


OF_ROW = {
    "accuracy": is_right,
    "mae": lambda cells: abs(cells["target"] - cells["prediction"]),
    "mean(column=latency)": lambda cells: cells["latency"],
    "mean(column=correct)": lambda cells: cells["correct"],
}


def value(case, check, used):
    """None for a metric that is not worked out here, or with nothing to average."""

    def weight(cells):
        return cells["w"] if "weight" in case.describing else 1

    if check.rule.metric == "mrr":
        queries = defaultdict(list)
        for cells in used:
            queries[cells["query"]].append(cells)
        terms = [(weight(query[0]), reciprocal_rank(query)) for query in queries.values()]
    elif check.rule.metric in OF_ROW:
        terms = [(weight(cells), OF_ROW[check.rule.metric](cells)) for cells in used]
    else:
        return None
    total = sum(w for w, _ in terms)
    return sum(w * term for w, term in terms) / total if total else None
