import pointblank as pb
from orders import KEY, PATTERNS, RANGES, SETS
from reading import read  # noqa: F401


def schema(table):
    frame = table.collect()
    plan = pb.Validate(frame).rows_distinct(columns_subset=[KEY])
    for name, (low, high) in RANGES.items():
        plan = plan.col_vals_between(name, low, high)
    for name, values in SETS.items():
        plan = plan.col_vals_in_set(name, values)
    for name, pattern in PATTERNS.items():
        plan = plan.col_vals_regex(name, pattern)
    assert plan.interrogate(collect_extracts=False, collect_tbl_checked=False).all_passed()
    return {"rows": frame.height}
