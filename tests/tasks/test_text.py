"""The text task. Its weights, slices and baselines are also among the invariants of every metric."""

import random
from collections import Counter

import jiwer
import numpy as np
import polars as pl
import pytest
import sacrebleu
import yaml
from click.testing import CliRunner

import modelgate
from modelgate.cli import main
from modelgate.engine import cache
from modelgate.metrics import text_counts
from modelgate.tasks import text as text_task
from tests.metrics.tables import result, table
from tests.metrics.text_references import TEXT

AWKWARD = [
    *(
        "the",
        "The",
        "a",
        "an",
        "cat",
        "cat",
        "dog",
        "1",
        "2.5",
        "1,000",
        "3-4",
        "x-\ny",
        "à",
        "a\u0300",
        "a²",
    ),
    *(".", ",", "...", "-", "&amp;", "&quot;", "<skipped>", "İ", "ΟΣ", "猫", "🐈", "NA", "\0"),
    *(" ",) * 25,
    *("  ", "\t", "\n", "\r\n", "\xa0", "\x1f", "\u3000", "\u200b"),
]


def texts(target, prediction, **more):
    return pl.DataFrame({"target": target, "prediction": prediction, **more})


def values(data, metrics, **options):
    return modelgate.evaluate(data, metrics, **options)["value"].to_list()


def saved(path, text):
    path.write_text(text, "utf-8")
    return path


def test_awkward_texts_have_the_values_of_the_references(monkeypatch):
    monkeypatch.setattr(text_counts, "_PIECE_BYTES", 4000)
    draw = random.Random(0)
    parts = [draw.choices(AWKWARD, k=draw.randrange(25)) for _ in range(400)]
    target = ["".join(own) for own in parts]
    prediction = ["".join(p if draw.random() < 0.9 else draw.choice(AWKWARD) for p in own) for own in parts]
    data = texts(target, prediction)
    expected = {call: reference(data, np.ones(400)) for call, reference in TEXT.items()} | {
        "wer": jiwer.wer(target, prediction),
        "cer": jiwer.cer(target, prediction),
        "bleu": sacrebleu.corpus_bleu(prediction, [target]).score / 100,
    }
    assert values(data, list(expected)) == pytest.approx(list(expected.values()), rel=1e-12)


def test_more_words_than_fit_in_two_bytes_stay_apart():
    words = [f"w{number}" for number in range(70_000)]
    target = [" ".join(words[at : at + 10]) for at in range(0, 70_000, 10)]
    prediction = [text.replace("0 ", "0x ") for text in target]
    assert values(texts(target, prediction), "wer") == [0.1]


@pytest.mark.parametrize("prediction", ["a b x d e f", "a x c x e", "v w x y z", "a b c d", "a b c d e f g"])
def test_bleu_is_smoothed_and_penalised_as_in_sacrebleu(prediction):
    expected = sacrebleu.corpus_bleu([prediction], [["a b c d e"]]).score / 100
    data = texts(["a b c d e"], [prediction], small=[0.001])
    assert values(data, "bleu") == values(data, "bleu", weight="small") == pytest.approx([expected])


def test_words_said_in_silence_count():
    assert values(texts(["a b", ""], ["a b", "x y z"]), ["wer", "cer"]) == pytest.approx([3 / 2, 5 / 3])


@pytest.mark.parametrize(
    ("rule", "target", "prediction"),
    [("wer <= 1", " ", ""), ("cer <= 1", "", "a"), ("bleu >= 0", "", "a b c d"), ("bleu >= 0", "a b", "a b")],
)
def test_too_few_words_are_undefined(rule, target, prediction):
    assert result(rule, texts([target], [prediction])).status == "undefined"


def test_a_csv_is_read_as_it_is_written(tmp_path):
    path = saved(
        tmp_path / "p.csv", 'id,target,prediction\n1,NA,NA\n2,1.10,1.1\n3,a,\n4,,""\n5, b,b\n6,007,7\n'
    )
    assert values(path, "exact_match", by="id")[-6:] == [1, 0, 0, 1, 0, 0]


def test_an_empty_cell_stays_an_empty_answer_through_sql(tmp_path):
    path = saved(tmp_path / "p.csv", "target,said\na,A\nb,\nna,NA\nc,ERROR\n")
    derive = {"prediction": "lower(nullif(said, 'ERROR'))"}
    found = result("exact_match >= 0", path, derive=derive, max_missing=0.3)
    assert (found.value, found.rows) == (pytest.approx(2 / 3), 3)


def test_null_is_missing_where_a_table_can_say_so(tmp_path):
    path = saved(tmp_path / "p.jsonl", '{"target":"a","prediction":"a"}\n{"target":"b","prediction":null}\n')
    for data in (path, texts(["a", "b"], ["a", None])):
        assert modelgate.check(data, ["exact_match >= 0"]).verdict == "invalid"


def test_null_is_missing_among_texts_and_numbers(tmp_path):
    lines = ['{"target":"a","prediction":"a"}', '{"target":7,"prediction":7}', '{"target":null}']
    assert modelgate.check(saved(tmp_path / "p.jsonl", "\n".join(lines)), ["wer <= 1"]).verdict == "invalid"
    parts = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    texts(["a", None], ["a", None]).write_parquet(parts[0])
    pl.DataFrame({"target": [7], "prediction": [7]}).write_parquet(parts[1])
    assert modelgate.check(parts, ["exact_match >= 1"]).verdict == "invalid"


@pytest.mark.parametrize("rule", ["wer <= 12", "cer < 5", "wer between 0 and 12", "wer <= previous + 3"])
def test_a_bar_in_per_cent_needs_its_sign(rule):
    with pytest.raises(modelgate.PolicyError, match=r"Did you mean \d+%"):
        modelgate.check(texts(["a", "b"], ["x", "y"]), [rule])


def test_labels_are_joined_and_a_lost_row_is_no_empty_answer(tmp_path):
    labels = saved(tmp_path / "labels.csv", "id,target\n3,\n2,c d\n1,a b\n")
    policy = {"columns": {"id": "id"}, "checks": ["wer <= 1"]}
    whole = saved(tmp_path / "whole.csv", "id,prediction\n1,a b\n2,\n3,x\n")
    assert modelgate.check(whole, policy, labels=labels).outcomes[0].table["value"].item() == 3 / 4
    short = saved(tmp_path / "short.csv", "id,prediction\n1,a b\n2,\n")
    assert modelgate.check(short, policy, labels=labels).verdict == "invalid"


def test_a_baseline_must_have_the_very_same_targets():
    new, old = texts(["Yes", "no"], ["Yes", "no"]), texts(["yes", "no"], ["yes", "x"])
    (error,) = modelgate.check(new, ["exact_match >= baseline"], baseline=old).data_errors
    assert "differs from the truth" in error.problem


def test_clusters_widen_the_interval_and_pairing_narrows_it():
    data = table("text").with_columns(old=pl.col("prediction").str.replace(r"^cat \S+", "x"))
    copies = pl.concat([data] * 4)
    for metric in ("wer", "bleu"):
        alone = result(f"{metric} >= 0", copies)
        clustered = result(f"{metric} >= 0", copies, columns={"cluster": "id"})
        assert clustered.high - clustered.low > 1.9 * (alone.high - alone.low)
    paired = result("bleu > baseline", copies, baseline={"prediction": "old"}, confidence=0.95)
    assert paired.status == "pass"
    assert paired.difference_high - paired.difference_low < (alone.high - alone.low) / 2


@pytest.mark.parametrize("rule", ["wer <= 0.3", "bleu >= 0.4", "token_f1 >= 0.7"])
def test_a_watch_finds_the_days_that_went_wrong(rule):
    days = pl.concat(table("text", seed=day).with_columns(t=pl.datetime(2026, 1, day)) for day in range(1, 9))
    cut_short = pl.when(pl.col("t").dt.day() > 6).then(pl.col("prediction").str.head(12))
    broken = days.with_columns(prediction=cut_short.otherwise("prediction"))
    policy = {"columns": {"time": "t"}, "checks": [{"check": rule, "watch": "day"}]}
    verdicts = [modelgate.check(data, policy, now="2026-01-09").verdict for data in (days, broken)]
    assert verdicts == ["pass", "fail"]


def test_each_row_is_counted_once(monkeypatch, tmp_path):
    counted, wer = Counter(), text_counts.wer

    def counting(target, prediction):
        counted["rows"] += len(target)
        return wer(target, prediction)

    monkeypatch.setattr(text_counts, "wer", counting)
    monkeypatch.setattr(cache, "KEPT_BYTES", 0)
    table("text").write_csv(tmp_path / "p.csv")
    checks = ["wer <= 0.9", {"check": "wer <= 0.8", "by": "region"}, {"check": "wer < 1", "where": "id > 9"}]
    assert modelgate.check(tmp_path / "p.csv", {"confidence": 0.95, "checks": checks}).passed
    assert counted["rows"] == 120


@pytest.mark.parametrize("prediction", [["x"] * 3, [""] * 3, ["", " ", "\n"], ["x", None, "x"]])
def test_a_constant_output_fails(prediction):
    report = modelgate.check(texts(["a", "b", "c"], prediction), {"max_missing": 0.5, "checks": ["wer <= 2"]})
    assert report.verdict == "fail"
    assert "the prediction is the same on every row" in str(report)


def test_a_text_that_is_too_long_is_refused_by_its_row():
    assert result("cer <= 1", texts(["a" * 100_000], ["a" * 99_999])).value == 1e-5
    report = modelgate.check(texts(["a", "b" * 3_000_000], ["a", "c" * 100_001]), ["cer <= 1"])
    assert {(e.column, each.row, each.value) for e in report.data_errors for each in e.examples} == {
        ("target", 2, "3000000"),
        ("prediction", 2, "100001"),
    }
    assert "bbb" not in str(report)


def test_texts_cannot_be_rolled_up():
    with pytest.raises(modelgate.PolicyError, match="texts cannot be added up"):
        modelgate.check(table("text"), [{"check": "wer <= 1", "rollup": "region"}])


def test_only_some_metrics_need_the_extra(monkeypatch):
    monkeypatch.setattr(text_task, "find_spec", lambda name: None)
    data = texts(["a b", "c"], ["a", "c"])
    with pytest.raises(modelgate.PolicyError, match=r'pip install "\.\[text\]"'):
        modelgate.check(data, ["wer <= 1"])
    assert values(data, ["exact_match", "token_f1"]) == pytest.approx([1 / 2, 5 / 6])


@pytest.mark.parametrize("options", [[], ["--task", "text"], ["--target", "reference"]])
def test_init_finds_the_texts(tmp_path, options):
    data, policy = tmp_path / "p.csv", tmp_path / "policy.yaml"
    table("text").rename({"target": "reference", "prediction": "hypothesis"}).write_csv(data)
    assert CliRunner().invoke(main, ["init", str(data), "-o", str(policy), *options]).exit_code == 0
    written = yaml.safe_load(policy.read_text("utf-8"))
    assert written["task"] == "text"
    assert written["columns"] == {"target": "reference", "prediction": "hypothesis"}


def test_init_takes_long_names_that_repeat_for_classes(tmp_path):
    names = ["card was lost", "wants a refund", "cannot log in"] * 20
    texts(names, [*names[:-6], *names[:6][::-1]]).rename({"target": "truth"}).write_csv(tmp_path / "p.csv")
    CliRunner().invoke(main, ["init", str(tmp_path / "p.csv"), "-o", str(tmp_path / "policy.yaml")])
    assert yaml.safe_load((tmp_path / "policy.yaml").read_text("utf-8"))["task"] == "multiclass"
