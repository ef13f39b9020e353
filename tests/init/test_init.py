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
    assert "left out (10 today)" in Path("policy.yaml").read_text()


def test_labels_in_another_table_and_a_policy_in_another_folder(cli):
    pl.DataFrame({"id": range(400), "score": SCORE}).write_csv("t.csv")
    pl.DataFrame({"id": range(400), "fraud": TRUTH}).reverse().write_csv("truth.csv")
    assert "--labels FILE" in cli("init t.csv").stderr
    last_line = cli("init t.csv --labels truth.csv -o gates/g.yaml").stdout.splitlines()[-1]
    assert last_line == "  modelgate check -p gates/g.yaml"
    assert cli("check -p gates/g.yaml").exit_code == 0
    piped = cli("init t.csv --labels -", input=Path("truth.csv").read_text())
    assert piped.stdout.endswith("modelgate check -p policy.yaml --labels LABELS\n")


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


WORDS, DECIDED = np.where(TRUTH, "yes", "no"), (SCORE > 0.4) * 1
DAYS = {
    "unique_id": np.repeat(list("abcdefghijklmnopqrst"), 20),
    "ds": [f"2026-01-{n + 1:02}" for n in range(20)] * 20,
}


@pytest.mark.parametrize(
    ("table", "label", "score"),
    [
        (
            {"P_Churn0": 1 - SCORE, "P_Churn1": SCORE, "I_Churn": DECIDED, "Churn": TRUTH * 1},
            "Churn",
            "P_Churn1",
        ),
        ({"P_Churnno": 1 - SCORE, "P_Churnyes": SCORE, "Churn": WORDS}, "Churn", "P_Churnyes"),
        ({"Churn": WORDS, "P (Churn=no)": 1 - SCORE, "P (Churn=yes)": SCORE}, "Churn", "P (Churn=yes)"),
        ({"predict": DECIDED, "p0": 1 - SCORE, "p1": SCORE, "churn": TRUTH * 1}, "churn", "p1"),
        ({"label": DECIDED, "score": SCORE, "outcome": TRUTH * 1}, "outcome", "score"),
        ({"label": TRUTH, "p_stay": 1 - SCORE, "p_leave": SCORE}, "label", "p_leave"),
        (
            {"bad": TRUTH * 1, "EM_PROBABILITY": np.maximum(SCORE, 1 - SCORE), "EM_EVENTPROBABILITY": SCORE},
            "bad",
            "EM_EVENTPROBABILITY",
        ),
    ],
)
def test_guesses_are_tested_against_the_data(cli, table, label, score):
    columns = init(cli, table)["columns"]
    assert (columns["label"], columns["score"]) == (label, score)


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ({"label": TRUTH, "score": 1 - SCORE}, "worse than chance"),
        ({"label": TRUTH, "pred": SCORE < 0.5}, "worse than chance"),
        ({"label": CLASS, "pred": (CLASS + 1) % 3}, "worse than chance"),
        ({"y": AMOUNT, "yhat": -AMOUNT}, "worse than chance"),
        ({"churn": DECIDED, "p0": 1 - SCORE, "p1": SCORE, "monthly": TRUTH * 1}, "what the model decided"),
        ({"label": WORDS, "prediction": WORDS}, "what the model decided"),
        ({"class": SHARES.argmax(1), **{f"p_{n}": SHARES[:, n] for n in range(3)}}, "what the model decided"),
    ],
)
def test_a_guess_that_the_data_refutes_is_refused(cli, table, says):
    pl.DataFrame(table).write_csv("t.csv")
    result = cli("init t.csv")
    assert (result.exit_code, says in result.stderr, Path("policy.yaml").exists()) == (2, True, False)


def test_the_user_overrules_the_tests(cli):
    assert init(cli, {"churn": DECIDED, "score": SCORE}, "--label", "churn")["columns"]["label"] == "churn"
    Path("policy.yaml").unlink()
    assert init(cli, {"label": TRUTH, "score": 1 - SCORE}, "--score", "score")["columns"]["score"] == "score"


def test_a_score_is_tested_against_labels_in_another_table(cli):
    pl.DataFrame({"id": range(400), "p_stay": 1 - SCORE, "p_leave": SCORE}).write_csv("t.csv")
    pl.DataFrame({"id": range(400), "left": TRUTH}).reverse().write_parquet("truth.parquet")
    assert cli("init t.csv --labels truth.parquet").exit_code == 0
    assert load_policy("policy.yaml").columns["score"] == "p_leave"
    assert yaml.safe_load(Path("policy.yaml").read_text())["labels"] == "truth.parquet"


@pytest.mark.parametrize("options", ["", "--id unique_id --id ds"])
def test_a_forecast_is_joined_on_its_series_and_date(cli, options):
    pl.DataFrame({**DAYS, "ARIMA": AMOUNT + NOISE, "ETS": AMOUNT - NOISE}).write_csv("t.csv")
    pl.DataFrame({**DAYS, "y": AMOUNT}).reverse().write_csv("truth.csv")
    assert "other models: ETS" in cli(f"init t.csv --labels truth.csv {options}").stdout
    columns = yaml.safe_load(Path("policy.yaml").read_text())["columns"]
    assert columns == {
        "target": "y",
        "prediction": "ARIMA",
        "time": "ds",
        "series": "unique_id",
        "id": [*DAYS],
    }


def test_the_ends_of_an_interval_are_not_the_forecast(cli):
    table = {"y": AMOUNT, "yhat_lower": AMOUNT - 9, "yhat_upper": AMOUNT + 9, "yhat_mid": AMOUNT + NOISE}
    columns = init(cli, table)["columns"]
    assert columns == {"target": "y", "prediction": "yhat_mid", "lower": "yhat_lower", "upper": "yhat_upper"}


def test_stacked_models_are_told_apart_and_a_feature_called_model_is_not(cli):
    one = pl.DataFrame({"id": range(400), "price": AMOUNT, "prediction": AMOUNT + NOISE})
    stacked = pl.concat(one.with_columns(model=pl.lit(name)) for name in ("it's", "new"))
    assert init(cli, stacked)["where"] == "\"model\" = 'it''s'"
    assert "model=new" in cli("evaluate t.csv -m mae --by model").stdout
    Path("policy.yaml").unlink()
    assert "where" not in init(cli, one.with_columns(model=pl.Series(WORDS), doors=pl.Series(CLASS)))


@pytest.mark.parametrize("models", [("a", "b"), ("1", "2")])
def test_na_is_no_stacked_model(cli, models):
    one = pl.DataFrame({"id": range(400), "price": AMOUNT, "prediction": AMOUNT + NOISE})
    init(cli, pl.concat(one.with_columns(model=pl.lit(name)) for name in ("NA", *models)))
    assert f"these models are stacked: {', '.join(models)}\n" in Path("policy.yaml").read_text()


def test_repeated_ids_are_noted(cli):
    init(cli, {"user_id": np.arange(400) // 4, "label": TRUTH, "score": SCORE})
    assert '"user_id" repeats' in Path("policy.yaml").read_text()


def test_grades_with_no_truth(cli):
    rules = init(cli, {"correct": TRUTH, "rating": CLASS + 1, "latency_ms": AMOUNT})["checks"]
    assert [rule.split(" >= ")[0] for rule in rules] == ["mean(column=correct)", "mean(column=rating)"]


def test_nested_fields_are_candidates(cli):
    rows = [{"gold": bool(y), "out": {"best": {"score": p}}} for y, p in zip(TRUTH, SCORE, strict=True)]
    pl.DataFrame(rows).write_ndjson("t.jsonl")
    assert cli("init t.jsonl").exit_code == 0
    assert load_policy("policy.yaml").columns["score"] == "out.best.score"


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_trec_files_are_known_by_their_content(cli, gap):
    Path("run.txt").write_text(
        "".join(f"{n // 9} Q0 d{n} 1 {p} x\n" for n, p in enumerate(SCORE)).replace(" ", gap)
    )
    Path("qrels.txt").write_text("".join(f"{n // 9} 0 d{n} {y:d}\n" for n, y in enumerate(TRUTH.tolist())))
    assert "ranking" in cli("init run.txt --labels qrels.txt").stdout
    assert "ndcg" in cli("evaluate run.txt --labels qrels.txt -m ndcg(k=3)").stdout


def test_other_models_are_named_even_a_perfect_one(cli):
    table = {"label": TRUTH, "p_champion": SCORE, "p_challenger": SCORE / 4 + TRUTH / 2}
    assert init(cli, table)["columns"]["score"] == "p_champion"
    assert "other models: p_challenger" in Path("policy.yaml").read_text()


@pytest.mark.parametrize("output", [{"score": SCORE}, {"p": SCORE * 8 - 4}, {"pred": (SCORE > 0.5) * 1}])
@pytest.mark.parametrize("slip", [2, -1, 0.5])
def test_a_slip_in_a_binary_truth_is_bad_data(cli, output, slip):
    truth = np.where(np.arange(400) == 7, slip, TRUTH)
    pl.DataFrame({"label": truth, **output}).write_csv("t.csv")
    for command in ("evaluate t.csv", "init t.csv"):
        result = cli(command)
        assert (result.exit_code, "row 8" in result.output) == (3, True)
        assert "--task regression" in result.stderr


def test_a_misspelt_class_is_bad_data(cli):
    truth = ["yse", *np.where(TRUTH, "yes", "no")[1:]]
    pl.DataFrame({"actual": truth, "score": SCORE}).write_csv("t.csv")
    result = cli("evaluate t.csv")
    assert (result.exit_code, "row 1" in result.output) == (3, True)


def test_a_rare_value_is_no_slip_if_the_model_or_the_user_knows_it(cli):
    truth = np.where(np.arange(400) < 3, 2, TRUTH)
    pl.DataFrame({"y": truth, "pred": np.where(np.arange(400) < 2, 2, SCORE > 0.5)}).write_csv("t.csv")
    assert "multiclass" in cli("evaluate t.csv").stdout
    pl.DataFrame({"y": truth, "pred": SCORE}).write_csv("t.csv")
    assert "--task regression" in cli("evaluate t.csv").stderr
    assert "rmse" in cli("evaluate t.csv --task regression").stdout


@pytest.mark.parametrize("labels", ["", "--labels truth.csv"])
def test_a_ranking_score_is_tested_within_each_query(cli, labels):
    # Queries with more relevant items have far lower scores, so over all rows the score ranks backwards.
    query = np.arange(400) // 10
    score = SCORE - 10 * np.bincount(query, TRUTH)[query]
    table = pl.DataFrame({"query": query, "item": range(400), "label": TRUTH * 1, "score": score})
    table.filter(label=1).drop("score").write_csv("truth.csv")
    table = table.drop("label") if labels else table
    table.with_columns(score=-score).write_csv("t.csv")
    assert "worse than chance" in cli(f"init t.csv {labels}").stderr
    assert cli(f"init t.csv {labels} --score score -o bad.yaml").exit_code == 0
    table.write_csv("t.csv")
    assert cli(f"init t.csv {labels}").exit_code == 0


@pytest.mark.parametrize("labels", ["", "--labels truth.csv"])
def test_multilabel_scores_are_tested_against_chance(cli, labels):
    table = pl.DataFrame({"id": range(400), **TAGS}).with_columns(p_a=1 - SCORE, p_b=1 - SCORE[::-1])
    table.drop("p_a", "p_b").reverse().write_csv("truth.csv")
    (table.drop("is_a", "is_b") if labels else table).write_csv("t.csv")
    assert "worse than chance" in cli(f"init t.csv {labels}").stderr
    assert cli(f"init t.csv {labels} --task multilabel").exit_code == 0
