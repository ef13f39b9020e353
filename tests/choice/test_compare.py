import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn import metrics as sk

import modelgate
from benchmarks.simulation import choosing
from modelgate.api.comparison import compare
from modelgate.cli import main
from modelgate.readers import source

random = np.random.default_rng(0)
LABEL, NOISE = random.random(400) < 0.4, random.normal(size=(3, 400))
SCORES = {"weak": 0.3 * LABEL + NOISE[0], "good": 2 * LABEL + NOISE[1], "twin": 1.95 * LABEL + NOISE[2]}
WIDE = pl.DataFrame(
    {"id": range(400), "label": LABEL} | {name: 1 / (1 + np.exp(1 - own)) for name, own in SCORES.items()}
)
NAMES = list(SCORES)
TABLES = {name: WIDE.select("id", "label", score=name) for name in NAMES}


def stacked(tables):
    return pl.concat(table.with_columns(model=pl.lit(name)) for name, table in tables.items())


def summary(found):
    return {each.name: (each.value, each.tied) for each in found.candidates}


@pytest.mark.parametrize(
    ("metric", "reference"),
    [("auc", sk.roc_auc_score), ("f1", lambda y, score: sk.f1_score(y, score >= 0.5))],
)
def test_columns_stacked_rows_and_tables_give_one_answer(metric, reference):
    values = {name: reference(LABEL, WIDE[name].to_numpy()) for name in NAMES}
    shuffled = TABLES | {"weak": TABLES["weak"].reverse()}
    ways = [
        compare(WIDE, metric, candidates="*", id="id"),
        compare(stacked(shuffled), metric, candidates_in="model"),
        compare(shuffled, metric, id="id"),
        compare(stacked(TABLES).drop("label"), metric, candidates_in="model", labels=WIDE["id", "label"]),
        compare(WIDE.drop("label"), metric, candidates=NAMES, id="id", labels=WIDE["id", "label"]),
    ]
    for found in ways:
        assert list(summary(found)) == sorted(NAMES, key=values.get, reverse=True)
        assert summary(found) == {name: (pytest.approx(values[name]), name != "weak") for name in NAMES}
        assert found.candidates[1].difference_interval == pytest.approx(
            ways[0].candidates[1].difference_interval
        )


def test_lower_is_better_for_an_error_and_weights_count():
    data = {"target": [1, 2, 3], "a": [1, 2, 6], "b": [2, 3, 3], "w": [4, 4, 1]}
    assert compare(data, "mae", candidates=["a", "b"]).best.name == "b"
    weighted = compare(data, "mae", candidates=["a", "b"], policy={"columns": {"weight": "w"}})
    assert (weighted.best.name, weighted.best.value) == ("a", pytest.approx(3 / 9))


def test_named_classes_and_score_columns_by_class():
    data = {"label": list("xyzx"), "a": list("xyzz"), "b": list("xxxx")}
    data |= {f"p_{c}": [0.8 if c == own else 0.1 for own in "xyzx"] for c in "xyz"}
    data |= {f"q_{c}": [0.8 if c == own else 0.1 for own in "xyxy"] for c in "xyz"}
    by_class = compare(data, "accuracy", candidates=["b", "a"], task="multiclass")
    by_score = compare(data, "log_loss", candidates=["q_*", "p_*"], task="multiclass")
    assert summary(by_class) == {"a": (0.75, True), "b": (0.5, True)}
    assert (by_score.best.name, by_score.best.value) == ("p_*", pytest.approx(-np.log(0.8)))


def test_decisions_are_not_read_as_scores_where_the_positive_class_is_0():
    data = {"label": [0, 0, 1], "a": [0, 0, 1], "b": [0, 1, 1]}
    assert summary(compare(data, "recall", candidates=["a", "b"], positive=0))["b"][0] == 0.5


def test_a_row_that_one_column_lacks_is_left_out_for_all():
    data = {"label": [1, 0, 1, 0], "a": [1, 0, 1, None], "b": [1, 0, 1, 1]}
    found = compare(data, "accuracy", candidates=["a", "b"], policy={"max_missing": 0.5})
    assert [each.value for each in found.candidates] == [1, 1]
    with pytest.raises(modelgate.InvalidData):
        compare(data, "accuracy", candidates=["a", "b"])


@pytest.mark.parametrize("max_missing", [0, 0.1])
@pytest.mark.parametrize("spoil", [lambda t: t[1:], lambda t: t.with_columns(~pl.col("label"))])
def test_other_rows_or_another_truth_are_invalid(spoil, max_missing):
    tables = TABLES | {"weak": spoil(TABLES["weak"])}
    for data, column in ((tables, None), (stacked(tables), "model")):
        with pytest.raises(modelgate.InvalidData):
            compare(data, "auc", id="id", candidates_in=column, policy={"max_missing": max_missing})


def test_an_undefined_candidate_never_wins():
    data = {"label": [1, 0, 1], "never": [0, 0, 0], "bad": [0, 1, 0], "nor": [0, 0, 0]}
    found = compare(data, "precision", candidates=["never", "bad"])
    assert summary(found) == {"bad": (0, True), "never": (None, False)}
    assert compare(data, "precision", candidates=["never", "nor"]).exit_code == 1


def test_each_is_gated_by_its_own_column_and_not_by_one_named_prediction():
    found = compare(WIDE.with_columns(prediction="label"), "auc", candidates=NAMES, rules="accuracy >= 0.75")
    assert [each.verdict for each in found.candidates] == ["pass", "pass", "fail"]


def test_a_baseline_file_keeps_its_own_column():
    found = compare(WIDE, "auc", candidates=["weak", "good"], rules="auc > baseline", baseline=TABLES["weak"])
    assert [each.verdict for each in found.candidates] == ["pass", "fail"]


def test_what_one_model_would_prove_the_best_of_ten_does_not():
    label = np.arange(1000) % 2
    data = {"label": label} | {f"m{n}": np.where(np.arange(1000) < 830, label, 1 - label) for n in range(10)}
    policy = {"confidence": 0.95, "checks": ["accuracy >= 0.8"]}
    assert modelgate.check(data, policy, prediction="m0").passed
    assert compare(data, "accuracy", candidates="m*", policy=policy).exit_code == 4
    # A wider interval must not excuse a miss.
    lenient = {"confidence": 0.95, "inconclusive": "pass", "checks": ["accuracy >= 0.854"]}
    assert compare(data, "accuracy", candidates=["m0", "m1"], policy=lenient).exit_code == 1


def test_equal_models_are_tied_and_do_not_pass_by_luck():
    assert list(choosing.best_of(np.random.default_rng(0), 5, 0.3, 4)) == [0, 1, 1]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["-m", "selection_rate", "--candidate", "*"], 2),
        (["-m", "auc"], 2),
        (["-m", "auc", "--candidate", "good"], 2),
        (["-m", "auc", "--candidate", "good", "--candidate", "typo"], 3),
        (["-m", "auc", "--candidate", "good", "--candidate", "label"], 2),
        (["-m", "auc", "--candidate", "good", "--candidate", "weak", "-r", "auc > 0.99"], 1),
    ],
)
def test_exit_codes(tmp_path, options, code):
    WIDE.write_csv(tmp_path / "p.csv")
    assert CliRunner().invoke(main, ["compare", str(tmp_path / "p.csv"), *options]).exit_code == code


def test_reports_keep_names_as_text_and_do_not_outlive_a_broken_run(tmp_path):
    paths = [tmp_path / f"r.{kind}" for kind in ("json", "md", "html")]
    data, options = WIDE.rename({"good": "<b>|x"}), {"rules": "auc > 0.8", "report": paths}
    compare(data, "auc", candidates=["<b>|x", "weak"], **options)
    written, markdown, html = (path.read_text("utf-8") for path in paths)
    assert json.loads(written)["chosen"] == "<b>|x"
    assert r"\<b\>\|x" in markdown
    assert "<b>|x" not in html
    with pytest.raises(modelgate.InvalidData):
        compare(data, "auc", candidates=["typo", "weak"], **options)
    assert not any(path.exists() for path in paths)


def test_a_table_too_large_to_keep_for_a_gate_is_still_read_once(tmp_path, monkeypatch):
    WIDE.write_parquet(tmp_path / "p.parquet")
    monkeypatch.setattr("modelgate.engine.cache.KEPT_BYTES", 0)
    reads, opened = [], source.open_table

    def counting(*arguments):
        table = opened(*arguments)
        batches = table.batches
        monkeypatch.setattr(table, "batches", lambda fields: reads.append(fields) or batches(fields))
        return table

    monkeypatch.setattr(source, "open_table", counting)
    compare(tmp_path / "p.parquet", "auc", candidates=NAMES)
    assert len(reads) == 1


@pytest.mark.parametrize(
    "policy",
    [
        {"checks": ["mean(column=score) >= 0.1"]},
        {"checks": [{"check": "precision >= 0.1", "where": "sure"}], "derive": {"sure": "score > 0.7"}},
        {"checks": [{"check": "count >= 1", "by": "decile(score)"}]},
        {"checks": ["auc >= 0.5"], "where": "score > 0.1"},
        {"checks": ["auc >= 0.5"], "columns": {"weight": "w"}, "derive": {"w": "score"}},
    ],
)
def test_no_candidate_is_judged_by_the_output_of_another(policy):
    with pytest.raises(modelgate.PolicyError, match='reads the column "score"'):
        compare(WIDE.rename({"good": "score"}), "auc", candidates=["score", "weak"], policy=policy)


def test_the_name_of_a_role_stands_for_each_candidate():
    table = WIDE.with_columns(pl.col("weak") / 10)
    found = compare(table, "auc", candidates=["good", "weak"], rules="mean(column=score) >= 0.2")
    assert [each.verdict for each in found.candidates] == ["pass", "fail"]


def test_each_candidate_meets_the_schema_of_the_score():
    policy = {"checks": ["auc >= 0.5"], "schema": {"columns": {"score": {"le": 1}}}}
    table = WIDE.rename({"good": "score"}).with_columns(pl.col("weak") * 10)
    assert compare(table, "auc", candidates=["score", "twin"], policy=policy)
    with pytest.raises(modelgate.InvalidData, match='"weak"'):
        compare(table, "auc", candidates=["score", "weak"], policy=policy)


def test_a_row_weighs_the_same_for_every_candidate():
    tables = {name: table.with_columns(w=pl.col("id") / 7 + 1) for name, table in TABLES.items()}
    options = {"candidates_in": "model", "policy": {"columns": {"weight": "w"}}}
    assert compare(stacked(tables | {"weak": tables["weak"].reverse()}), "auc", **options)
    with pytest.raises(modelgate.InvalidData, match="differs between the candidates"):
        compare(stacked(tables | {"weak": tables["weak"].with_columns(w=1.0)}), "auc", **options)


def test_a_pattern_does_not_take_the_id_for_a_model():
    assert sorted(summary(compare(WIDE, "auc", candidates="*"))) == sorted(NAMES)


def test_an_estimate_ranks_no_models():
    with pytest.raises(modelgate.PolicyError, match="needs a reference table"):
        compare(WIDE, "estimated(auc)", candidates=NAMES)


@pytest.mark.parametrize("names", [("1.0", "1.10", "007"), (1, 2, 2**62), (1.0, 0.5, 2.0)])
def test_candidates_may_be_named_by_numbers(names, tmp_path):
    table = stacked(TABLES).with_columns(pl.col("model").replace_strict(NAMES, names))
    table.write_csv(tmp_path / "p.csv")
    values = sorted((sk.roc_auc_score(LABEL, WIDE[name]) for name in NAMES), reverse=True)
    for data in (table, tmp_path / "p.csv"):
        found = compare(data, "auc", candidates_in="model")
        assert [each.value for each in found.candidates] == pytest.approx(values)


@pytest.mark.parametrize(("better", "best"), [("higher", "a"), ("lower", "b")])
def test_grades_are_ranked_in_the_direction_that_is_given(better, best):
    tables = {name: WIDE.select("id", ok=pl.col("id") % 10 < right) for name, right in (("a", 9), ("b", 6))}
    for found in (
        compare(tables, "mean(column=ok)", id="id", better=better),
        compare(stacked(tables), "mean(column=ok)", candidates_in="model", better=better),
    ):
        assert summary(found) == {
            "a": (pytest.approx(0.9), best == "a"),
            "b": (pytest.approx(0.6), best == "b"),
        }


@pytest.mark.parametrize(
    ("metric", "better"), [("auc", "lower"), ("auc", "up"), ("mean(column=score)", None)]
)
def test_a_direction_must_be_known_and_agree_with_the_metric(metric, better):
    with pytest.raises(modelgate.PolicyError, match="--better"):
        compare(TABLES, metric, id="id", better=better)
