"""Everyday policies, each beside the plain Polars script that computes its bare values."""

from benchmarks.case import Case, Gate, K, M, Script, Target, peer
from benchmarks.policies import REGRESSION, sliced

SCRIPT = "the script"
MEANS_AND_SHARES = [
    rule for n in range(10) for rule in (f"mean(column=x{n}) <= 1", f"share(where=x{n} > 1) <= 0.5")
]


def beside_script(name, table, policy, job, columns=(), *, megabytes=None, note=""):
    script = Script(name=SCRIPT, script="plain", job=job, agrees=True)
    targets = [Target("time", 1.3, [SCRIPT]), Target("peak", megabytes)]
    return Case(name, table, [10 * M], [Gate(policy=policy), script], targets, columns, repeats=5, note=note)


# fmt: off
CASES = [
    beside_script("Recall and log loss by 20 regions", "regions",
                  sliced("region", "recall >= 0.1", "log_loss <= 10"), "by_region", megabytes=300),
    beside_script("Recall by day and region", "everything",
                  sliced(["day(time)", "region"], "recall >= 0.1"), "by_day_and_region",
                  ["label", "score", "time", "region"]),
    beside_script("Four regression metrics by region", "regional_regression",
                  sliced("region", *REGRESSION["checks"]), "regression_by_region", megabytes=300,
                  note="R² takes three passes, and the intervals add four sums for each metric."),
    beside_script("Ten means and ten shares", "numbers", {"checks": MEANS_AND_SHARES}, "means_and_shares",
                  megabytes=300, note="The table is too large to keep, so it is read twice."),
    beside_script("Recall with 3 million text clusters", "customers",
                  {"columns": {"cluster": "customer"}, "checks": ["recall >= 0.1"]}, "clustered_recall",
                  note="Half of the time goes to listing, spelling and numbering the clusters."),
    Case("evaluate of two metrics, 200 times in a loop", "scores", [1 * K],
         [Script(name="modelgate", script="with_modelgate", job="loop", in_memory=True),
          peer("scikit-learn", "loop", in_memory=True)],
         [Target("faster", 1, ["scikit-learn"])], repeats=5, max_rows=10 * K,
         note="No step takes over a fifth: pandera, planning, measuring and the frame of results."),
]
# fmt: on
