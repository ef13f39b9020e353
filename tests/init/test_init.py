from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from modelgate.policy.load import load_policy

RANDOM = np.random.default_rng(0)
SCORE = RANDOM.random(400)
TRUTH = RANDOM.random(400) < SCORE
AMOUNT = RANDOM.normal(100, 20, 400)
CLASS = RANDOM.integers(0, 3, 400)
SHARES = RANDOM.dirichlet([1, 1, 1], 400) * 0.7 + np.eye(3)[CLASS] * 0.3
NOISE = RANDOM.normal(0, 5, 400)
TAGS = {"is_a": TRUTH * 1, "is_b": TRUTH[::-1], "p_a": SCORE, "p_b": SCORE[::-1]}


def init(cli, columns, *options):
    pl.DataFrame(columns).write_csv("t.csv")
    result = cli("init t.csv", *options)
    assert result.exit_code == 0, result.output
    assert cli("check -p policy.yaml").exit_code == 0
    return yaml.safe_load(Path("policy.yaml").read_text("utf-8"))


@pytest.mark.parametrize(
    ("table", "task", "columns", "positive"),
    [
        ({"y_true": TRUTH, "y_pred": SCORE}, "binary", {"label": "y_true", "score": "y_pred"}, None),
        (
            {"age": NOISE, "churned": TRUTH * 1, "p_churn": SCORE},
            "binary",
            {"label": "churned", "score": "p_churn"},
            None,
        ),
        (
            {"label": TRUTH, "prob_0": 1 - SCORE, "prob_1": SCORE},
            "binary",
            {"label": "label", "score": "prob_1"},
            None,
        ),
        (
            {"Actual": np.where(TRUTH, "yes", "no"), "Score": SCORE},
            "binary",
            {"label": "Actual", "score": "Score"},
            "yes",
        ),
        (
            {"label": np.where(TRUTH, "ham", "egg"), "score": SCORE},
            "binary",
            {"label": "label", "score": "score"},
            "ham",
        ),
        (
            {"label": TRUTH, "pred": SCORE > 0.5, "score": np.maximum(SCORE, 1 - SCORE)},
            "binary",
            {"label": "label", "prediction": "pred", "top_score": "score"},
            None,
        ),
        (
            {"area": AMOUNT * 9, "price": AMOUNT, "forecast": AMOUNT + NOISE},
            "regression",
            {"target": "price", "prediction": "forecast"},
            None,
        ),
        (
            {"label": CLASS, **{f"p_{n}": SHARES[:, n] for n in range(3)}},
            "multiclass",
            {"label": "label", "scores": {"0": "p_0", "1": "p_1", "2": "p_2"}},
            None,
        ),
        (
            TAGS,
            "multilabel",
            {"labels": {"a": "is_a", "b": "is_b"}, "scores": {"a": "p_a", "b": "p_b"}},
            None,
        ),
        ({"label": TRUTH, "score": SCORE, **TAGS}, "binary", {"label": "label", "score": "score"}, None),
    ],
)
def test_guesses(cli, table, task, columns, positive):
    policy = init(cli, table)
    assert (policy["task"], policy["columns"], policy.get("positive")) == (task, columns, positive)
    assert cli("lint policy.yaml").stdout.endswith("ok\n")


def test_bars_are_just_clear_of_the_intervals(cli):
    rules = init(cli, {"label": TRUTH, "score": SCORE})["checks"]
    assert len(rules) == 5
    assert cli("check -p policy.yaml", "--format", "json").stdout.count("crosses the bar") == 0
    pl.DataFrame({"label": TRUTH, "score": (SCORE + 0.3) % 1}).write_csv("t.csv")
    assert "5 of 5 checks failed" in cli("check -p policy.yaml").stdout


@pytest.mark.parametrize(
    "name", ["NO", "007", "a: b # c", 'x"\nchecks: []', "größe ✓", "2026-13-45", "null", "~"]
)
def test_names_stay_text(cli, name):
    pl.DataFrame({name: TRUTH, "score": SCORE}).write_parquet("t.parquet")
    assert cli("init t.parquet --label", name).exit_code == 0
    assert yaml.safe_load(Path("policy.yaml").read_text("utf-8"))["columns"]["label"] == name
    assert load_policy("policy.yaml").columns["label"] == name


def test_missing_rows_are_allowed_for_and_said(cli):
    policy = init(cli, {"target": AMOUNT, "prediction": [None] * 10 + list(AMOUNT + NOISE)[10:]})
    assert policy["max_missing"] == "3%"
    assert "10 rows lack a value" in Path("policy.yaml").read_text()


def test_labels_in_another_table_and_a_policy_in_another_folder(cli):
    pl.DataFrame({"id": range(400), "score": SCORE}).write_csv("t.csv")
    pl.DataFrame({"id": range(400), "fraud": TRUTH}).reverse().write_csv("truth.csv")
    assert "--labels FILE" in cli("init t.csv").stderr
    last_line = cli("init t.csv --labels truth.csv -o gates/g.yaml").stdout.splitlines()[-1]
    assert cli(last_line.removeprefix("  modelgate ")).exit_code == 0


def test_piped_data(cli):
    table = Path("p.csv").read_text()
    assert cli("init -", input=table).exit_code == 0
    assert cli("check - -p policy.yaml", input=table).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("p.csv -o good.yaml", 2),
        ("p.csv --task multilabel", 2),
        ("p.csv --task binery", 2),
        ("p.csv --label label --target score", 2),
        ("absent.csv", 3),
        ("p.csv --label lable", 3),
        ("flat.csv", 1),
    ],
)
def test_nothing_is_written_or_overwritten_on_a_refusal(cli, arguments, code):
    Path("flat.csv").write_text("label,score\n" + "1,0.7\n0,0.7\n" * 50)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cli(f"init {arguments}").exit_code == code
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
