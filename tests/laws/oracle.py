"""Which rows each result of a case reads and which it lacks, worked out row by row in plain Python."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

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


def answer(where, cells):
    return None if cells[where.column] is None else where.holds(cells[where.column])


def answers(case, check, cells, filters):
    """What each filter says of a row: True, False, or None if it cannot tell."""
    said = [answer(where, cells) for where in filters if where]
    delay = timedelta(days=case.delay_days if case.delay_days and reads_labels(case, check) else 0)
    if delay or check.last_days:
        oldest = delay + timedelta(days=check.last_days or 9999)
        said.append(cells["at"] and delay <= NOW - cells["at"] <= oldest)
    return said


def is_kept_in_baseline(case, row):
    return "baseline" in row.tables and not (case.where and answer(case.where, row.cells) is False)


def rows(case, check):
    """Each selected row, its cells, whether it is missing and whether it is used."""
    compares_rows = check.compares and case.has_baseline_rows
    partners = {"data"} | ({"labels"} if case.has_labels and reads_labels(case, check) else set())
    partners |= {"baseline"} if compares_rows else set()
    for row in case.rows:
        # In a stacked table, the label joins the baseline's row, which the policy's `where` drops.
        is_taken = case.baseline == "stacked" and "baseline" in row.tables
        exists = "data" in row.tables or (case.has_labels and "labels" in row.tables and not is_taken)
        cells = known_cells(case, row)
        said = answers(case, check, cells, [case.where, check.where])
        if False not in said and (exists or (compares_rows and is_kept_in_baseline(case, row))):
            lacks_value = any(cells[name] is None for name in needed_columns(case, check))
            is_missing = lacks_value or None in said or not partners <= row.tables
            # A row of weight 0 counts for nothing, but keeps its place in a series.
            counts = "weight" not in case.describing or cells["w"] != 0 or "shop" in check.rule.reads
            yield row, cells, is_missing, counts and not is_missing


def query_rows(case, check):
    """As `rows`, for a metric of whole queries."""
    queries = defaultdict(list)
    for row in case.rows:
        queries[row.cells["query"]].append(row)
    for own in queries.values():
        tables = set().union(*(tables_of_item(case, row) for row in own))
        described = {
            name: own[0].cells[name] if table_of(case, name) in tables or name in case.in_both else None
            for name in case.reference[0]
        }
        # Beside `model = 'new'` the policy's filter varies within a query, so it picks results.
        filters = [check.where] if case.baseline == "stacked" else [case.where, check.where]
        said = answers(case, check, described, [where for where in filters if where != IN_STOCK])
        if False in said:
            continue
        items = [(row, item) for row in own if (item := item_of(case, check, row))]
        lacks = None in said or any(described[name] is None for name in case.describing.values())
        is_spoilt = lacks or any(item.spoils_query for _, item in items)
        # A query with no judgements is left out, and is not missing.
        is_judged = not case.has_labels or "labels" in tables
        for row, item in items:
            cells = row.cells | described | {"score": item.score, "label": item.label}
            yield row, cells, item.is_blank or (is_spoilt and is_judged), not is_spoilt


def tables_of_item(case, row):
    """The baseline's row of a stacked table describes the query and judges the item, as the model's does."""
    return row.tables | ({"data"} if case.baseline == "stacked" and "baseline" in row.tables else set())


class Item(NamedTuple):
    # None if it was not retrieved, or not judged.
    score: float | None
    label: int | None
    # A blank score or label counts as missing, but the item keeps its place.
    is_blank: bool
    # Without the item the others would move up, so its whole query is missing.
    spoils_query: bool


def item_of(case, check, row):
    """None if the row is neither a result nor a judgement."""
    cells, compares_rows = row.cells, check.compares and case.has_baseline_rows
    kept = [True if where is None else answer(where, cells) for where in (case.where, check.where)]
    is_result = "data" in row.tables and kept[0] is not False
    has_label = table_of(case, "label") in tables_of_item(case, row)
    # A result that the policy's `where` drops stays only if it has a label.
    is_dropped = "data" in tables_of_item(case, row) and not is_result
    is_judgement = has_label and (cells["label"] is not None or (case.has_labels and not is_dropped))
    in_baseline = compares_rows and is_kept_in_baseline(case, row)
    if not (is_result or is_judgement or in_baseline):
        return None
    needed = ["score"] * is_result + ["label"] * (has_label and (is_result or is_judgement))
    needed += ["old_score"] * (in_baseline if compares_rows else check.compares and is_result)
    is_undecided = (is_result or in_baseline) and kept[0] is None
    is_undecided |= is_result and check.where == IN_STOCK and kept[1] is None
    # Two models may retrieve different items only if they share the judgements.
    is_shared = case.has_labels or (case.baseline == "stacked" and is_judgement)
    is_unpaired = compares_rows and not is_shared and ("data" in row.tables) != ("baseline" in row.tables)
    is_picked = is_result and not (check.where == IN_STOCK and kept[1] is False)
    return Item(
        cells["score"] if is_picked else None,
        cells["label"] if has_label else None,
        any(cells[name] is None for name in needed),
        is_undecided or (is_unpaired and (is_result or in_baseline)),
    )


def slice_of(case, check, row, cells):
    """None if no table says where the row belongs. A blank cell is the slice (None,)."""
    key = []
    for column, name_of in (SLICES[each] for each in check.by):
        cell = cells[column]
        if table_of(case, column) not in row.tables and not reads_queries(case, check):
            in_labels = column in case.in_both and "labels" in row.tables
            in_baseline = check.compares and case.has_baseline_rows and is_kept_in_baseline(case, row)
            cell = row.cells[column]
            if cell is None or not (in_labels or (in_baseline and column not in case.only_in_labels)):
                return None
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
        judged = [query for query in queries.values() if any(cells["label"] is not None for cells in query)]
        terms = [(weight(query[0]), reciprocal_rank(query)) for query in judged]
    elif check.rule.metric in OF_ROW:
        terms = [(weight(cells), OF_ROW[check.rule.metric](cells)) for cells in used]
    else:
        return None
    total = sum(w for w, _ in terms)
    return sum(w * term for w, term in terms) / total if total else None
