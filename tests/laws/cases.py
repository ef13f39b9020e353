"""Random tables and policies for every task. A seed gives the same case each time.

A case first draws whole rows, as if one table held everything. It then blanks some cells, takes some
rows out of some tables, and lays the rest out as predictions, labels and a baseline.
Set LAW_SEEDS to try that many cases a task.
"""

import os
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl
import pytest

import modelgate

NOW = datetime(2026, 10, 1)
ANIMALS = ["cat", "dog", "fox"]
TOPICS = ["news", "sport"]


def seeds(usual):
    return range(int(os.environ.get("LAW_SEEDS", usual)))


# Tasks


def binary_row(rng):
    label = int(rng.random() < 0.45)
    score = round(0.3 * label + rng.uniform(0.02, 0.68), 2)
    return {"label": label, "score": score}


def named_row(rng):
    label = rng.choice(["spam", "ham"])
    return {"label": label, "prediction": label if rng.random() < 0.7 else rng.choice(["spam", "ham"])}


def regression_row(rng):
    target = rng.randint(10, 90)
    return {"target": target, "prediction": round(target + rng.uniform(-8, 8), 1)}


def forecast_row(rng):
    row = regression_row(rng)
    return row | {"p10": round(row["prediction"] - 2, 1), "p90": round(row["prediction"] + 7, 1)}


def multiclass_row(rng):
    label = rng.choice(ANIMALS)
    odds = {name: rng.uniform(0.1, 1) + 0.5 * (name == label) for name in ANIMALS}
    return {"label": label} | {f"p_{name}": round(odds[name] / sum(odds.values()), 6) for name in ANIMALS}


def decided_row(rng):
    """Two classes are so rare that one check's rows may hold them and another's not."""
    label, guess = rng.choices([*ANIMALS, "owl", "yak"], [30, 30, 30, 1, 1], k=2)
    return {"label": label, "prediction": label if rng.random() < 0.6 else guess}


def multilabel_row(rng):
    rows = {topic: binary_row(rng) for topic in TOPICS}
    return {f"is_{t}": rows[t]["label"] for t in TOPICS} | {f"p_{t}": rows[t]["score"] for t in TOPICS}


def ranking_row(rng):
    label = rng.choice([0, 0, 1, 2])
    return {"label": label, "score": round(label + rng.uniform(0, 3), 1)}


def graded_row(rng):
    return {"correct": rng.random() < 0.8}


class Rule(NamedTuple):
    metric: str
    bar: str
    # The columns that the metric needs a value in.
    reads: tuple[str, ...]
    compares: bool = False


class Task(NamedTuple):
    settings: dict
    roles: dict
    draw: Callable
    truths: tuple[str, ...]
    outputs: tuple[str, ...]
    # How `baseline:` maps the outputs, when they are the columns old_*.
    old_roles: dict
    rules: list[Rule]


def rules(reads, *texts, compares=True):
    return [Rule(*text.split(" ", 1), tuple(reads.split()), compares) for text in texts]


ANY_COLUMN = [
    *rules("latency", "mean(column=latency) <= 400", "quantile(column=latency,q=0.9) <= 900", compares=False),
    *rules("latency", 'share(where="latency>300") <= 0.9', compares=False),
]
# To drift, a missing value is a value.
DRIFT = rules(
    "", "psi(column=latency) <= 9", "js_distance(column=region) <= 0.9", "ks_distance(column=latency) <= 0.9",
    compares=False,
)  # fmt: skip
ROWS = Rule("rows", ">= 5", ())

TASKS = {
    "binary": Task(
        {"task": "binary"},
        {},
        binary_row,
        ("label",),
        ("score",),
        {"score": "old_score"},
        rules("label score", "accuracy >= 0.3", "recall >= 0.6", "auc >= 0.5", "log_loss <= 2")
        + rules("score", "selection_rate >= 0.05")
        + rules("label", "prevalence >= 0.05", compares=False),
    ),
    "positive": Task(
        {"task": "binary", "positive": "spam"},
        {},
        named_row,
        ("label",),
        ("prediction",),
        {"prediction": "old_prediction"},
        rules("label prediction", "accuracy >= 0.3", "precision >= 0.7", "f1 >= 0.2")
        + rules("prediction", "selection_rate >= 0.05"),
    ),
    "regression": Task(
        {"task": "regression"},
        {},
        regression_row,
        ("target",),
        ("prediction",),
        {"prediction": "old_prediction"},
        rules("target prediction", "mae <= 7", "rmse <= naive", "wape <= 0.5", "r2 >= 0.2"),
    ),
    "forecast": Task(
        {"task": "regression"},
        {"series": "shop", "lower": "p10", "upper": "p90", "quantiles": {"0.1": "p10", "0.9": "p90"}},
        forecast_row,
        ("target",),
        ("prediction", "p10", "p90"),
        {"prediction": "old_prediction", "lower": "old_p10", "upper": "old_p90"}
        | {"quantiles": {"0.1": "old_p10", "0.9": "old_p90"}},
        rules("target prediction", "mae <= 7")
        + rules("target prediction shop at", "mase(season=1) <= 1")
        # One quantile is read with the others, since they must not cross.
        + rules("target p10 p90", "coverage >= 0.2", "pinball(q=0.9) <= 3")
        + rules("p10 p90", "interval_width <= 20"),
    ),
    "multiclass": Task(
        {"task": "multiclass"},
        {"scores": "p_*"},
        multiclass_row,
        ("label",),
        ("p_cat", "p_dog", "p_fox"),
        {"scores": "old_p_*"},
        rules(
            "label p_cat p_dog p_fox",
            *("accuracy >= 0.3", "f1(average=macro) >= 0.7", "recall(class=each) >= 0.1", "log_loss <= 2"),
        ),
    ),
    "rare classes": Task(
        {"task": "multiclass"},
        {},
        decided_row,
        ("label",),
        ("prediction",),
        {"prediction": "old_prediction"},
        rules(
            "label prediction", "accuracy >= naive", "f1(average=macro) >= 0.3", "recall(class=each) >= 0.1"
        )
        + rules("prediction", "selection_rate(class=each) <= 0.9"),
    ),
    "multilabel": Task(
        {"task": "multilabel"},
        {"labels": "is_*", "scores": "p_*"},
        multilabel_row,
        ("is_news", "is_sport"),
        ("p_news", "p_sport"),
        {"scores": "old_p_*"},
        rules(
            "is_news is_sport p_news p_sport",
            *("accuracy >= 0.1", "f1(average=micro) >= 0.7", "recall(class=each) >= 0.1"),
        ),
    ),
    "ranking": Task(
        {"task": "ranking"},
        {},
        ranking_row,
        ("label",),
        ("score",),
        {"score": "old_score"},
        rules("label score", "mrr >= 0.2", "mrr >= 0.8", "ndcg@3 >= 0.2", "recall@2 >= 0.1"),
    ),
    "any column": Task(
        {},
        {},
        graded_row,
        (),
        ("correct",),
        {},
        rules("correct", "mean(column=correct) >= 0.4") + ANY_COLUMN + DRIFT,
    ),
}
every_task = pytest.mark.parametrize("task", TASKS)


# Policies


class Filter(NamedTuple):
    sql: str
    column: str
    holds: Callable


TEST_SPLIT = Filter("split = 'test'", "split", lambda split: split == "test")
FILTERS = [
    Filter("amount > 30", "amount", lambda amount: amount > 30),
    Filter("region <> 'EU'", "region", lambda region: region != "EU"),
    Filter("device = 'phone'", "device", lambda device: device == "phone"),
]
# In a ranking the filters above pick queries, and this one picks results.
IN_STOCK = Filter("stock > 0", "stock", lambda stock: stock > 0)

# For each slice key: the column that it reads, and the slice of a value.
SLICES = {
    "region": ("region", str),
    "device": ("device", str),
    "store": ("store", str),
    "version": ("version", str),
    "band": ("amount", lambda amount: str(int(amount // 50))),
    "month(at)": ("at", lambda at: f"{at:%Y-%m}"),
}


@dataclass
class Check:
    name: str
    rule: Rule
    text: str
    by: tuple[str, ...] = ()
    where: Filter | None = None
    last_days: int | None = None
    more: dict = field(default_factory=dict)

    @property
    def compares(self):
        return "baseline" in self.text

    @property
    def is_across(self):
        return self.text.startswith(("gap", "ratio"))

    def written(self):
        keys = {
            "by": list(self.by),
            "where": self.where and self.where.sql,
            "last": self.last_days and f"{self.last_days}d",
        }
        return {"check": self.text, "name": self.name} | {k: v for k, v in keys.items() if v} | self.more


# Cases


@dataclass
class Row:
    cells: dict
    # The tables that hold it, of data, labels and baseline.
    tables: set[str]


class Case:
    def __init__(self, task, seed, *, labels=None, damage=0.7):
        """`labels` says whether the truth has its own table, and `damage` is the chance of missing rows."""
        self.name, self.task = f"{task}, seed {seed}", TASKS[task]
        self.rng = rng = random.Random(self.name)
        self.is_ranking, self.is_forecast = task == "ranking", task == "forecast"
        self.ids = ["query", "item"] if self.is_ranking else ["id"]

        has_labels = (self.chance(0.5) and bool(self.task.truths)) if labels is None else labels
        # The columns that the labels' table has and the predictions lack; and those that both have.
        self.only_in_labels = [*self.task.truths, *self.some(["device", "w"], 0.3)] if has_labels else []
        self.in_both = self.some(["region", "store"], 0.4) if has_labels else []
        self.has_labels = has_labels
        self.baseline = rng.choice([None, "file", "stacked", "columns" if self.task.old_roles else None])

        self.where = rng.choice([None, None, TEST_SPLIT, IN_STOCK if self.is_ranking else None])
        self.delay_days = 10 if self.task.truths and self.chance(0.3) else None
        self.describing = {
            role: name for role, name in [("weight", "w"), ("cluster", "user")] if self.chance(0.35)
        }
        self.confidence = rng.choice(
            [{}, {}, {"confidence": 0.9}, {"confidence": 0.9, "inconclusive": "pass"}]
        )
        # Derived truths and outputs, and their stored columns. Some replace a column of the same name.
        derivable = [name for name in (*self.task.truths, *self.task.outputs) if name != "correct"]
        self.stored_as = {name: rng.choice([name, f"raw_{name}"]) for name in self.some(derivable, 0.3)}

        self.rows = self._draw_rows()
        self.derive = {"band": "floor(amount / 50)"}
        for name, stored in self.stored_as.items():
            # Neither function changes a value that the rows hold.
            is_text = isinstance(self.rows[0].cells[name], str)
            self.derive[name] = f"lower({stored})" if is_text else f"greatest({stored}, 0)"
        self.reference = [self._draw_context() | {"latency": rng.randint(50, 500)} for _ in range(60)]
        self.checks = [self.draw_check(f"check {n}") for n in range(rng.randint(1, 3))]

        self._withhold_young_labels()
        self.max_missing = 0
        if self.chance(damage):
            self.max_missing = rng.choice([0.2, 0.25, 0.3])
            self._damage()
        elif self.chance(0.5):
            self._lose(rng.choice(["region", "store"]), self.some(self.rows, 0.05))

    def __repr__(self):
        return f"{self.name}: {self.policy()}"

    def chance(self, probability):
        return self.rng.random() < probability

    def some(self, items, probability):
        return [item for item in items if self.chance(probability)]

    def _draw_context(self):
        rng = self.rng
        return {
            "region": rng.choices(["EU", "US", "APAC"], [9, 8, 3])[0],
            "device": rng.choice(["phone", "desk"]),
            "store": rng.choice([2, 7, 10]),
            "version": rng.choice(["1.1", "1.10", "007"]),
            "amount": rng.randint(2, 198) / 2,
            "split": rng.choices(["test", "train"], [6, 1])[0],
            "at": NOW - timedelta(days=rng.randrange(60), hours=12),
            "w": rng.choice([0, 0.5, 1, 1, 1, 2, 3]),
            "user": f"u{rng.randrange(40)}",
        }

    def _draw_rows(self):
        rng, task, rows = self.rng, self.task, []
        queries = [self._draw_context() for _ in range(40)]
        for n in range(160 if self.is_ranking else 120):
            if self.is_ranking:
                cells = {"query": f"q{n // 4}", "item": f"d{n % 4}", **queries[n // 4]}
            else:
                cells = {"id": n, **self._draw_context()}
            if self.is_forecast:
                cells |= {"shop": f"s{n % 3}", "at": NOW - timedelta(days=n // 3, hours=12)}
            old = task.draw(rng)
            cells |= task.draw(rng) | {f"old_{name}": old[name] for name in task.outputs}
            cells |= {"latency": rng.randint(50, 500), "stock": rng.choice([0, 1, 5, 9])}
            rows.append(Row(cells, {"data", "labels", "baseline"}))
        rng.shuffle(rows)
        return rows

    def draw_check(self, name):
        rng = self.rng
        others = [ROWS] if self.is_ranking else [ROWS, *ANY_COLUMN, *DRIFT]
        rule = rng.choice(self.task.rules if self.chance(0.8) else others)
        check = Check(name, rule, f"{rule.metric} {rule.bar}")
        if self.chance(0.6):
            check.by = tuple(rng.sample(["region", *SLICES][self.chance(0.7) :], 1))
            if self.chance(0.25) and check.by != ("device",):
                check.by += ("device",)
            if self.chance(0.4):
                check.more["min_rows"] = rng.choice([5, 12, 25])
        if self.baseline and rule.compares and self.chance(0.6):
            check.text = f"{rule.metric} {rule.bar[:2]} baseline"
        elif check.by and rule in self.task.rules and rule not in DRIFT and self.chance(0.25):
            check.text = f"gap({rule.metric}) <= 0.9"
            if rule.metric != "r2" and "column" not in rule.metric and self.chance(0.5):
                check.text = f"ratio({rule.metric}) >= 0.1"
        if self.chance(0.35):
            picks_results = self.is_ranking and not check.compares and self.chance(0.4)
            check.where = IN_STOCK if picks_results else rng.choice(FILTERS)
        if self.chance(0.25):
            check.last_days = rng.choice([14, 30])
        if self.chance(0.2):
            check.more["severity"] = "warn"
        return check

    def _withhold_young_labels(self):
        if self.delay_days:
            young = [row for row in self.rows if NOW - row.cells["at"] < timedelta(days=self.delay_days)]
            self._lose("labels" if self.has_labels else self.task.truths[0], self.some(young, 0.6))

    def _damage(self):
        """A few rows lose something at random, and often most of one small group does."""
        rng, check = self.rng, self.checks[0]
        partners = ["data", "labels"] * self.has_labels + ["data", "baseline"] * self.has_baseline_rows
        read = [name for name in check.rule.reads if name not in ("shop", "at")]
        columns = [*self.task.truths, *self.task.outputs, *(f"old_{name}" for name in self.task.outputs)]
        columns += ["latency", "region", "device", "store", "amount", "split", "at", "w", "user", "stock"]
        for lost in rng.sample(columns, 4) + self.some(partners, 0.5):
            self._lose(lost, rng.sample(self.rows, 1 if self.is_ranking else 2))
        if self.chance(0.8):
            # The region APAC is small enough to lose most of its rows within the table's budget.
            if not check.is_across and self.chance(0.6):
                check.by, check.where, check.last_days = ("region",), None, None
            groups = {}
            for row in self.rows:
                keys = [SLICES[key] for key in check.by or ["region"]]
                if all(row.cells[column] is not None for column, _ in keys):
                    groups.setdefault(tuple(name(row.cells[column]) for column, name in keys), []).append(row)
            # A few rows stay, so that only the budget can make the result undefined.
            most = min(groups.values(), key=len)[4:][: int(0.6 * self.max_missing * len(self.rows))]
            self._lose(rng.choice(read * 3 + partners or columns), most)

    def _lose(self, lost, rows):
        """Take these rows out of a table, or blank one of their cells."""
        if self.is_ranking and lost in self.reference[0] and lost != "latency":
            # What describes a query is the same in all its rows.
            queries = {row.cells["query"] for row in rows}
            rows = [row for row in self.rows if row.cells["query"] in queries]
        for row in rows:
            if lost in row.cells:
                row.cells[lost] = None
            row.tables.discard(lost)

    def blank_anywhere(self):
        """Gaps that the oracle does not model: in an id, or in one row's description of its query."""
        if self.max_missing and self.chance(0.4):
            row = self.rng.choice(self.rows)
            row.cells[self.rng.choice([*self.ids, "region", "amount", "w"])] = None
        return self

    @property
    def has_baseline_rows(self):
        return self.baseline in ("file", "stacked")

    def policy(self, checks=None):
        roles = self.task.roles | self.describing | {"time": "at"}
        if not self.is_ranking or self.baseline == "stacked":
            roles["id"] = self.ids
        policy = self.task.settings | self.confidence | {"columns": roles, "derive": self.derive}
        kept = [self.where.sql] if self.where else []
        if self.baseline == "columns":
            policy["baseline"] = self.task.old_roles
        elif self.baseline == "stacked":
            policy["baseline"] = {"where": " and ".join(["model = 'old'", *kept])}
            kept = ["model = 'new'", *kept]
        optional = {
            "where": " and ".join(kept),
            "max_missing": self.max_missing,
            "label_delay": self.delay_days and f"{self.delay_days}d",
        }
        policy |= {key: value for key, value in optional.items() if value}
        return policy | {"checks": [check.written() for check in checks or self.checks]}

    def tables(self):
        """The arguments of `modelgate.check` that are tables, each as a list of records."""
        old = {name: f"old_{name}" for name in self.task.outputs}
        names = [name for name in self.rows[0].cells if name not in (*old.values(), *self.only_in_labels)]

        def records(table, names, read_from):
            return [
                {self.stored_as.get(name, name): row.cells[read_from.get(name, name)] for name in names}
                for row in self.rows
                if table in row.tables
            ]

        tables = {
            "data": records("data", [*names, *(old.values() if self.baseline == "columns" else ())], {})
        }
        if self.baseline == "file":
            tables["baseline"] = records("baseline", names, old)[::-1]
        elif self.baseline == "stacked":
            tables["data"] = [record | {"model": "new"} for record in tables["data"]]
            tables["data"] += [record | {"model": "old"} for record in records("baseline", names, old)]
        if self.has_labels:
            tables["labels"] = records("labels", [*self.ids, *self.only_in_labels, *self.in_both], {})[::-1]
        truths_and_outputs = {self.stored_as.get(name, name): None for name in self.stored_as}
        return tables | {"drift_from": [record | truths_and_outputs for record in self.reference]}

    def report(self, checks=None, tables=None):
        """The JSON report. A table is a list of records, or anything else that the gate reads."""
        given = {
            name: frame(table) if isinstance(table, list) and isinstance(table[0], dict) else table
            for name, table in (tables or self.tables()).items()
        }
        if not any(check.rule in DRIFT for check in checks or self.checks):
            del given["drift_from"]
        return modelgate.check(given.pop("data"), self.policy(checks), now=NOW, **given).to_dict()


def frame(records):
    return pl.DataFrame(records, infer_schema_length=None)


# Reports


def results_of(report, check):
    return [result for result in report["checks"] if result["name"] == check.name]


def differences(left, right, path=""):
    """Where two parts of reports differ by more than rounding."""
    if isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
        return [found for key in left for found in differences(left[key], right[key], f"{path}.{key}")]
    if isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        return differences(dict(enumerate(left)), dict(enumerate(right)), path)
    expected = pytest.approx(right, rel=1e-6, abs=1e-9) if isinstance(right, float) else right
    return [] if left == expected else [f"{path}: {left!r} is not {right!r}"]


def findings(report):
    """A report without the names of its sources. Of invalid data, only that it is invalid."""
    if report["verdict"] == "invalid":
        return {"verdict": "invalid"}
    keys = ("verdict", "task", "rows", "filtered", "missing", "pending", "decisions", "checks")
    notes = [re.sub(r"(the whole of) .*", r"\1 the reference", note) for note in report["notes"]]
    return {key: report[key] for key in keys} | {"notes": notes}


def assert_mostly(outcomes, what):
    """A law about reports would also hold for a gate that refused everything."""
    assert sum(outcomes) > len(outcomes) / 2, f"only {sum(outcomes)} of {len(outcomes)} cases {what}"


def assert_same(left, right, where):
    found = differences(left, right)
    assert not found, f"{[each[:200] for each in found[:3]]} in {where}"
