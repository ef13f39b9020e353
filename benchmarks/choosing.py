"""The cases of `compare` and `threshold`."""

from benchmarks.case import OURS, Case, Gate, M, Program, Target
from benchmarks.policies import AUC

PAIR = {
    "columns": {"score": "model_9"},
    "baseline": {"score": "model_0"},
    "checks": ["auc >= baseline - 0.1"],
}


def command(*words):
    return Program(name=OURS, line=["modelgate", words[0], "{data}", *words[1:]])


# fmt: off
CHOOSING = [
    Case("compare 10 candidates by AUC", "candidates", [10 * M],
         [command("compare", "-m", "auc", "--candidate", "model_*"), Gate(name="one pair", policy=PAIR)],
         [Target("time", 6, ["one pair"]), Target("memory", 6, ["one pair"])]),
    Case("threshold by F1, with a rule", "scores", [10 * M],
         [command("threshold", "-m", "f1", "-r", "precision >= 0.7"), Gate(name="AUC", policy=AUC)],
         [Target("time", 1.5, ["AUC"])], repeats=5),
    Case("threshold by each row's cost", "everything", [10 * M],
         [command("threshold", "-m", "cost(fp=1, fn=weight)"), Gate(name="AUC", policy=AUC)],
         [Target("time", 1.5, ["AUC"])], repeats=5,
         note="Each row's cost must follow its score through the sort."),
]
# fmt: on
