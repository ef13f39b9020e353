"""Adding a check changes no other check's results, and never turns a non-pass into a pass."""

from tests.laws.cases import ROWS, Case, assert_mostly, assert_same, every_task, results_of, seeds


def law(task, seed):
    case = Case(task, seed).blank_anywhere()
    checks = list(case.checks)
    checks.insert(case.rng.randint(0, len(checks)), added := case.draw_check("added"))
    before, after = case.report(), case.report(checks)
    where = f"{case}, with {added.written()}"

    assert before["verdict"] == "pass" or after["verdict"] != "pass", where
    if after["verdict"] == "invalid":
        return False
    assert before["verdict"] != "invalid", (where, before["data_errors"])
    for check in case.checks:
        # The metric `rows` counts the rows that no check lacks.
        if check.rule != ROWS:
            assert results_of(before, check), where
            assert_same(results_of(before, check), results_of(after, check), where)
    return True


@every_task
def test_adding_a_check_changes_no_other(task):
    assert_mostly([law(task, seed) for seed in seeds(3)], "gave a report")
