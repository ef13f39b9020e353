"""A column of the same name in the other table changes nothing."""

import pytest

from tests.laws.cases import SLICES, TASKS, Case, assert_mostly, assert_same, findings, seeds


def wrong_values(case, values):
    """A stale copy holds the values of other rows. Junk would be invalid if it were read."""
    kind = case.rng.choice(["stale", "stale", "words", "numbers", "blank"])
    pool = {"stale": values, "words": ["junk", "n/a?"], "numbers": [-7, 99], "blank": [None]}[kind]
    return lambda: case.rng.choice(pool)


def add_copies(case, records, names, is_exempt=lambda record, name: False):
    stored_as = {stored: name for name, stored in case.stored_as.items()} | {"band": "store"}
    for name in names:
        if name not in records[0]:
            draw = wrong_values(case, [row.cells.get(stored_as.get(name, name), "old") for row in case.rows])
            for record in records:
                record[name] = None if is_exempt(record, name) else draw()


def law(task, seed):
    case = Case(task, seed, labels=True).blank_anywhere()
    tables = case.tables()
    expected = case.report(tables=tables)

    def ids(record):
        return tuple(record[name] for name in case.ids)

    predicted = {ids(row.cells) for row in case.rows if "data" in row.tables and None not in ids(row.cells)}
    sliced_by = {SLICES[key][0] for check in case.checks for key in check.by}

    def places_row(record, name):
        """For a row that the predictions lack, the labels' copy is meant to say where it belongs."""
        describes_query = case.is_ranking and name in case.reference[0]
        return ids(record) not in predicted and (name in sliced_by or describes_query)

    add_copies(case, tables["labels"], [*tables["data"][0], *case.task.outputs, "band"], places_row)
    truths = [*case.task.truths, *(case.stored_as.get(name, name) for name in case.task.truths)]
    add_copies(case, tables["data"], truths)

    report = case.report(tables=tables)
    assert_same(findings(report), findings(expected), (case, report["data_errors"]))
    return report["verdict"] != "invalid"


@pytest.mark.parametrize("task", [name for name, task in TASKS.items() if task.truths])
def test_a_copy_in_the_other_table_changes_nothing(task):
    assert_mostly([law(task, seed) for seed in seeds(3)], "gave a report")
