import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

import modelgate
from modelgate import weak_slices
from modelgate.cli.weak_slices import weak_slices as command
from modelgate.errors import InvalidData, PolicyError
from tests.slice_search.simulate_weak_slices import CASES, PLANTED, cries_wolf, finds, make_table, select

ROWS = 1200
PLACE = np.arange(ROWS)
WEAK = PLACE % 4 == 0


def errors(weak=WEAK, **columns):
    """A regression that is off by about 10 in the weak rows, and by about 1 elsewhere."""
    random = np.random.default_rng(1)
    target = random.normal(size=len(weak))
    error = random.uniform(0.5, 1.5, len(weak)) * np.where(weak, 10, 1)
    return pl.DataFrame({"target": target, "prediction": target + error, **columns})


def either(weak, other, dtype=None):
    return pl.Series([weak if each else other for each in WEAK], dtype=dtype)


def pasted(found, data, tmp_path, head="", **options):
    """The results of the printed text, put under `checks:` in a policy file."""
    policy = tmp_path / "pasted.yaml"
    policy.write_text(f"{head}checks:\n{found}\n", encoding="utf-8")
    report = modelgate.check(data, policy, **options)
    assert report.verdict == "fail", str(report)
    return [(entry["rows"], pytest.approx(entry["value"])) for entry in report.to_dict()["checks"]]


def levels(found):
    return [(each.level.rows, each.level.value) for each in found.slices]


@pytest.mark.parametrize("shape", PLANTED)
@pytest.mark.parametrize("case", CASES)
def test_finds_a_planted_slice(case, shape):
    assert finds(case, 0, 10_000, PLANTED[shape])


def test_noise_seldom_has_a_weak_slice():
    alarms = [cries_wolf(case, seed, 1000) for case in CASES for seed in range(10)]
    assert np.mean(alarms) <= 0.05


def test_values_are_those_of_the_slice_and_repeat():
    table = make_table("auc", 0, 6000, PLANTED["single"])
    found = weak_slices(table, "auc")
    (only,) = found.slices
    inside = table.filter(select(table, PLANTED["single"]))
    assert (only.where, only.level.rows) == (PLANTED["single"], inside.height)
    assert only.level.value == pytest.approx(roc_auc_score(inside["label"], inside["score"]))
    assert found.overall.value == pytest.approx(roc_auc_score(table["label"], table["score"]))
    assert only.confirmation.inside.rows + only.confirmation.outside.rows == pytest.approx(3000, rel=0.05)
    assert weak_slices(table, "auc") == found


def test_separate_slices_are_each_found_once():
    table = errors((PLACE % 8 == 0) | (PLACE % 7 == 0), a=PLACE % 8, twin=PLACE % 8, b=PLACE % 7)
    assert {each.where for each in weak_slices(table, "mae").slices} == {"a = 0", "b = 0"}
    assert len(weak_slices(table, "mae", top=1).slices) == 1
    assert [each.where for each in weak_slices(table, "mae", columns="twin").slices] == ["twin = 0"]
    assert all(each.level.rows >= 400 for each in weak_slices(table, "mae", min_rows=400).slices)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ('say "when"', either("O'Brien: #1", "x")),
        ("select", either("two\nlines\x1b[31m\u202e\\", "x")),
        ("null", either("", "x")),
        ("not", either("${HOME} -- é", "x", pl.Categorical)),
        ("- a: [b]", either(None, "x")),
        ("true", either(False, True)),
        ("Größe", either(float("nan"), 1.0)),
        ("date", either(0.1, 0.7, pl.Float32)),
        ("interval", either(-1e-9, 1e30)),
        ("huge", either(-1e30, 1.5)),
        ("long", either(2**62 + 1, 2**62)),
        ("price", either(Decimal("1.10"), Decimal("2.20"))),
        ("day", either(date(2026, 1, 2), date(2026, 1, 1))),
        ("at", either(datetime(2026, 1, 2, 0, 30, tzinfo=UTC), datetime(2026, 1, 1, 23, tzinfo=UTC))),
        ("iso", either("2026-01-02T00:00:00", "2026-01-01T23:00:00")),
        ("gaps", pl.Series([5 if i % 4 == 0 else None if i % 4 == 1 else 3 for i in PLACE])),
    ],
)
def test_a_pasted_check_selects_exactly_the_weak_rows(name, column, tmp_path):
    table = errors().with_columns(column.alias(name))
    found = weak_slices(table, "mae")
    error = (table["prediction"] - table["target"]).filter(WEAK).mean()
    assert pasted(found, table, tmp_path) == levels(found) == [(ROWS // 4, pytest.approx(error))]
    assert str(found).replace("\n", "").isprintable()


def test_text_files_keep_codes_and_get_round_edges(tmp_path):
    amount = np.random.default_rng(2).uniform(0, 1000, ROWS)
    file = tmp_path / "p.csv"
    errors(WEAK & (amount >= 500), zip=either("007", "7"), amount=amount).write_csv(file)
    found = weak_slices(file, "mae")
    assert [each.where for each in found.slices] == ["zip = '007' and amount >= 500"]
    assert pasted(found, file, tmp_path) == levels(found)


def test_a_column_that_is_mostly_zero_is_cut_above_zero():
    table = errors(refund=WEAK * np.random.default_rng(3).exponential(size=ROWS))
    assert [each.where for each in weak_slices(table, "mae").slices] == ["refund > 0"]


def test_a_time_in_another_zone_is_cut_where_the_check_cuts_it(tmp_path):
    times = pl.Series([datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=int(i) / 5) for i in PLACE])
    table = errors(PLACE >= 7 * 24 * 5, at=times.dt.convert_time_zone("Asia/Tokyo"))
    found = weak_slices(table, "mae")
    assert pasted(found, table, tmp_path) == levels(found)
    assert found.slices[0].level.rows == 3 * 24 * 5


def test_truth_outputs_ids_and_unreadable_columns_are_never_sliced_by():
    table = errors(
        np.less(PLACE, 300),
        row=PLACE,
        serial=PLACE + 10_000,
        y_pred=PLACE < 300,
        vector=[[1.0]] * ROWS,
        store_id=PLACE % 3,
    ).rename({"prediction": "raw"})
    derive = {"prediction": "raw + 0", "residual": "prediction - target", "twice": "raw * 2"}
    found = weak_slices(table, "mae", policy={"derive": derive})
    assert (found.slices, found.searched) == ((), ("store_id",))
    assert set(found.left_out) == {"raw", "twice", "row", "serial", "y_pred", "vector"}
    with pytest.raises(PolicyError, match='"residual" cannot be searched'):
        weak_slices(table, "mae", policy={"derive": derive}, columns=["residual"])


def test_a_column_that_cannot_be_read_is_left_out_unless_asked_for(tmp_path):
    file = tmp_path / "p.csv"
    errors(day=either("01/02/2026", "03/04/2026"), kind=either("a", "b")).write_csv(file)
    found = weak_slices(file, "mae")
    assert [each.where for each in found.slices] == ["kind = 'a'"]
    assert "in doubt" in found.left_out["day"]
    with pytest.raises(InvalidData):
        weak_slices(file, "mae", columns=["day"])


def test_rows_stay_lined_up_through_joins_filters_and_weights(tmp_path):
    table = errors(id=PLACE, kind=either("a", "b"), split=PLACE % 3, w=PLACE % 5)
    labels = table.select("id", "target").reverse()
    baseline = table.select("id", "split", prediction=pl.col("target") + 1).sample(ROWS, shuffle=True, seed=0)
    head = "columns: {id: id, weight: w}\nwhere: split > 0\n"
    (policy := tmp_path / "p.yaml").write_text(head)
    options = {"labels": labels, "baseline": baseline}
    found = weak_slices(table.drop("target"), "mae", policy=policy, **options)
    (only,) = found.slices
    assert only.check == {"check": "mae <= baseline", "where": "kind = 'a'"}
    assert only.level.rows == (WEAK & (PLACE % 3 > 0) & (PLACE % 5 > 0)).sum()
    assert only.level.baseline == pytest.approx(1)
    assert pasted(found, table.drop("target"), tmp_path, head, **options) == levels(found)


def test_a_baseline_finds_losses_and_not_hard_rows_or_smaller_gains():
    policy = {"baseline": {"prediction": "old"}}
    table = errors(kind=either("a", "b"))
    for old in (pl.col("prediction"), pl.col("target") + 11):
        assert not weak_slices(table.with_columns(old=old), "mae", policy=policy).slices
        assert weak_slices(table.with_columns(old=old), "mae", policy=policy, baseline=False).slices
    same_elsewhere = table.with_columns(old=pl.when(pl.Series(WEAK)).then("target").otherwise("prediction"))
    assert [each.where for each in weak_slices(same_elsewhere, "mae", policy=policy).slices] == ["kind = 'a'"]


def test_ranking_is_sliced_by_whole_queries(tmp_path):
    query, item = np.divmod(np.arange(4 * ROWS), 4)
    label, weak = item == query % 3, query % 4 == 0
    table = pl.DataFrame(
        {"query": query, "item": item, "label": label * 1, "score": (label != weak) * 1.0}
    ).with_columns(language=query % 4, position=item)
    found = weak_slices(table, "mrr", task="ranking")
    assert [each.where for each in found.slices] == ["language = 0"]
    assert found.left_out == {"position": "it varies within a query or series"}
    assert pasted(found, table, tmp_path, "task: ranking\n") == levels(found)


def test_many_classes():
    label = PLACE % 3
    table = pl.DataFrame({"label": label, "prediction": (label + WEAK) % 3, "kind": either("a", "b")})
    for metric in ("f1(average=macro)", "recall(class=2)"):
        (only,) = weak_slices(table, metric, policy={"task": "multiclass"}).slices
        assert (only.where, only.level.value) == ("kind = 'a'", 0)


def test_named_classes_and_a_threshold():
    table = pl.DataFrame({"label": np.where(PLACE % 3, "ham", "spam"), "kind": either("a", "b")})
    table = table.with_columns(score=np.where(PLACE % 3, 0, np.where(WEAK, 6, 9)))
    (only,) = weak_slices(table, "recall", positive="spam", threshold=7).slices
    assert only.check == {"check": "recall >= 0.750", "where": "kind = 'a'"}


def test_mase_is_sliced_by_whole_series():
    series, time = np.divmod(np.arange(4 * ROWS), 20)
    table = errors(series % 4 == 1, sku=series, time=time, kind=series % 4)
    found = weak_slices(
        table, "mase", policy={"task": "regression", "columns": {"series": "sku", "time": "time"}}
    )
    assert [each.where for each in found.slices] == ["kind = 1"]


def test_empty_constant_and_unnameable_columns_are_left_out():
    useless = {
        "one": 1,
        "inf": np.inf,
        "none": either(None, None, pl.Float64),
        "blank": either(None, None, pl.String),
    }
    table = errors(**useless, kind=WEAK, **{"*": WEAK, "^k.*$": WEAK})
    found = weak_slices(table, "mae")
    assert [each.where for each in found.slices] == ["kind = true"]
    assert set(found.left_out) == {*useless, "*", "^k.*$"}


def test_a_perfect_model_has_no_weak_slice():
    table = pl.DataFrame({"label": PLACE % 2, "prediction": PLACE % 2, "kind": either("a", "b")})
    assert str(weak_slices(table, "accuracy")).startswith("# No weak slice")


@pytest.mark.parametrize(
    ("metric", "message"),
    [("bias", "how well"), ("rows", "how well"), ("max_error", "cannot be searched"), ("rsme", "rmse")],
)
def test_metrics_that_cannot_be_searched(metric, message):
    with pytest.raises(PolicyError, match=message):
        weak_slices(errors(kind=either("a", "b")), metric)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (errors(), {}, "no column to slice by"),
        (errors(kind=WEAK).head(30), {}, "too few rows"),
        (errors(kind=WEAK), {"columns": ["kynd"]}, 'Did you mean "kind"'),
        (errors(kind=WEAK).with_columns(target=None), {}, "missing"),
    ],
)
def test_data_that_cannot_be_searched(table, options, message):
    with pytest.raises(InvalidData, match=message):
        weak_slices(table, "mae", **options)


def test_the_command(tmp_path):
    file = str(tmp_path / "p.csv")
    errors(kind=either("é", "b")).rename({"target": "sales"}).write_csv(file)
    arguments = [file, "-m", "MAE", "--target", "sales"]
    printed = json.loads(CliRunner().invoke(command, [*arguments, "--format", "json"]).stdout)
    assert [(each["where"], each["rows"]) for each in printed["slices"]] == [("kind = 'é'", 300)]
    assert "  where: kind = 'é'\n" in CliRunner().invoke(command, arguments).stdout
    assert """  where: "kind = '\\xE9'"\n""" in CliRunner(charset="ascii").invoke(command, arguments).stdout
