"""The user's own schema, against the libraries that do nothing else."""

from benchmarks.case import Case, Gate, M, Target, floor, peer
from benchmarks.scripts.orders import KEY, PATTERNS, RANGES, SETS

COLUMNS = {
    KEY: {"unique": True},
    **{name: {"in_range": list(ends)} for name, ends in RANGES.items()},
    **{name: {"isin": values} for name, values in SETS.items()},
    **{name: {"str_matches": pattern} for name, pattern in PATTERNS.items()},
}
POLICY = {"schema": {"columns": COLUMNS}, "checks": ["rows >= 1"]}
PEERS = ["pandera", "dataframely", "pointblank"]

CASES = [
    Case(
        "A schema of 20 columns",
        "orders",
        [10 * M],
        [Gate(policy=POLICY), *(peer(tool, "schema") for tool in PEERS), floor()],
        [Target("faster", 1, PEERS), Target("leaner", 2, PEERS)],
    ),
    Case(
        "A schema that every cell breaks",
        "broken_orders",
        [10 * M],
        [Gate(policy=POLICY, exit_code=3), Gate(name="a good table", policy=POLICY, table="orders")],
        [Target("time", 1.5, ["a good table"])],
    ),
]
