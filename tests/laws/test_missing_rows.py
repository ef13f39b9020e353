"""Blanking cells or removing partners never gives a pass in which a result lost more than its budget."""

import polars as pl
import pytest
from scipy.stats import binom

from tests.helpers import by_slice, gate
from tests.laws import oracle
from tests.laws.cases import ROWS, Case, assert_mostly, every_task, results_of, seeds

# The gate holds a Wilson bound at 0.025 against the budget. The exact test leaves it some room.
TAIL = 0.01


def lost_too_many(case, result, slices):
    """By the one-sided exact binomial test."""
    return binom.sf(result.missing - 1, result.selected, case.max_missing) < TAIL / slices


def slice_key(entry):
    return tuple(value for key, value in entry["slice"].items() if key != "class")


def assert_results(case, check, entries):
    """Returns whether some result lost too many rows."""
    expected = oracle.results(case, check)
    lost = {key for key, result in expected.items() if lost_too_many(case, result, len(expected))}
    for entry in entries:
        key, where = slice_key(entry), f"{entry} in {case}"
        if check.by and not key:
            # This one result stands for all the slices that are large enough.
            large = [
                key for key, result in expected.items() if result.selected >= check.more.get("min_rows", 0)
            ]
            if entry["status"] in ("pass", "inconclusive"):
                assert lost.isdisjoint(large), where
                # With class=each, a row is counted once for each class.
                if "class=each" not in check.text:
                    assert entry["rows"] == sum(len(expected[key].used) for key in large), where
                    assert entry["missing"] == sum(expected[key].missing for key in large), where
            continue
        result = expected.get(key, oracle.Result())
        counts = len(result.used), result.missing
        assert (entry["rows"], entry["missing"]) == counts, f"{counts} in {where}"
        if entry["status"] == "skipped":
            assert result.selected < check.more["min_rows"], where
        elif key in lost:
            assert entry["status"] == "undefined", where
        elif entry["status"] != "undefined" and (value := oracle.value(case, check, result.used)) is not None:
            assert entry["value"] == pytest.approx(value), f"{value} in {where}"
    if not check.is_across:
        assert set(expected) <= {slice_key(entry) for entry in entries}, (list(expected), check.name, case)
    return bool(lost)


def law(task, seed):
    """Returns whether the case gave a report, and whether one of its results lost too many rows."""
    case = Case(task, seed, damage=1)
    report = case.report()
    if report["verdict"] == "invalid":
        return False, False
    checks = [check for check in case.checks if check.rule != ROWS]
    lost = [check for check in checks if assert_results(case, check, results_of(report, check))]
    return True, bool(lost)


@every_task
def test_no_result_passes_that_lost_too_many_rows(task):
    reported, lost = zip(*(law(task, seed) for seed in seeds(5)), strict=True)
    assert_mostly(reported, "gave a report")
    assert any(lost), "no result lost too many rows, so the budget was never tried"


@pytest.mark.parametrize("baseline", ["file", "stacked"])
def test_a_skipped_row_counts_against_the_slice_that_another_table_gives_it(baseline):
    """The model skips 18 of the 20 rows of region b. Random cases seldom have all three tables."""
    rows = pl.DataFrame({"id": range(100), "prediction": range(100), "region": ["a"] * 80 + ["b"] * 20})
    labels, settings = rows.select("id", target="prediction"), {}
    if baseline == "file":
        data, given = rows.head(82), {"labels": labels, "baseline": rows}
    else:
        models = rows.head(82).with_columns(model=pl.lit("new")), rows.with_columns(model=pl.lit("old"))
        data, given = pl.concat(models).drop("region"), {"labels": labels.with_columns(rows["region"])}
        settings = {"where": "model = 'new'", "baseline": {"where": "model = 'old'"}}
    check = {"check": "mae <= baseline", "by": "region"}
    report = gate(data, check, given=given, columns={"id": "id"}, max_missing=0.2, **settings)
    assert by_slice(report, "missing") == {"a": 0, "b": 18}
    assert by_slice(report, "status") == {"a": "pass", "b": "undefined"}
