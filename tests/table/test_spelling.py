"""A number or a time has one spelling as an id, a slice or a class, and a word for "missing" is no class."""

from datetime import datetime
from math import log

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

import modelgate
from modelgate.table import spelling
from tests.helpers import by_slice, complaint, each, gate, offences, table, write

WORDS = ["NA", "NaN", "NULL", "#N/A"]
NOON = ["2026-04-02T12:00:00", "2026-04-02 12:00:00.000", "2026-04-02T12:00:00Z", "2026-04-02T14:00:00+02:00"]
BY_LINE = {"check": "mae <= 9", "by": "line"}


@pytest.fixture
def csv(tmp_path):
    return lambda *lines, name="p.csv": write(tmp_path / name, *lines)


def errors_on(*lines):
    """The absolute errors are 1, 2, 3 and so on."""
    return table("line target prediction", *[(line, n, 2 * n) for n, line in enumerate(lines, 1)])


def multiclass(data, *checks, **settings):
    return gate(data, *checks, task="multiclass", **settings)


def test_a_whole_number_is_one_slice_and_other_spellings_are_their_own(csv):
    lines = ["2", "2.0", "2.00", "-3.0", "-3", "1.10", "1.1", "007", "7", "20"]
    report = gate(csv(errors_on(*lines).write_csv().strip()), BY_LINE)
    assert by_slice(report) == {"2": 2, "-3": 4.5, "1.10": 6, "1.1": 7, "007": 8, "7": 9, "20": 10}


def test_a_slice_saved_in_two_ways_is_not_two_small_ones(csv):
    first = csv("line,target,prediction", "4,1,1", "4,2,2", "4,3,3", "5,1,31", "5,1,21", name="a.csv")
    second = csv("line,target,prediction", "5.0,1,11", name="b.csv")
    report = gate([first, second], BY_LINE | {"min_rows": 3})
    assert (by_slice(report), report["verdict"]) == ({"4": 0, "5": 60 / 3}, "fail")


def test_an_instant_is_one_slice():
    assert sorted(each(gate(errors_on(*NOON, "2026-04-02T12:00:01"), BY_LINE), "value")) == [10 / 4, 5]


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (["8", "9"], ["9.0", "8.00"]),
        ([8, 9], ["9.0", "8.0"]),
        ([8.0, 1e15], [10**15, 8]),
        ([NOON[3], "2026-04-03T00:00:00Z"], ["2026-04-03", NOON[1]]),
        ([datetime(2026, 4, 2, 12), datetime(2026, 4, 3)], ["2026-04-03T00:00:00", NOON[3]]),
    ],
)
def test_ids_match_across_spellings(own, other):
    labels = {"k": other, "target": [25, 11]}
    report = gate(
        {"k": own, "prediction": [10, 20]}, "mae <= 9", columns={"id": "k"}, given={"labels": labels}
    )
    assert each(report, "value") == [(1 + 5) / 2]


@pytest.mark.parametrize("ids", [["2", "2.0"], NOON[2:]])
def test_two_spellings_of_an_id_are_a_repeat(ids):
    assert list(offences(gate(errors_on(*ids), "mae <= 9", columns={"id": "line"}))) == ["line"]


def test_a_class_has_one_spelling_in_the_truth_the_prediction_and_the_rule(csv):
    data = csv("label,prediction", "2,2.0", "2.0,2", "2,3.0", "3.0,3", "1.1,1.10")
    report = multiclass(data, "accuracy >= 0", "recall(class=2) >= 0", "recall(class=2.0) >= 0")
    assert each(report, "value") == approx([3 / 5, 2 / 3, 2 / 3])


def test_an_instant_is_one_class():
    data = table("label prediction", NOON[:2], NOON[2:], ("2026-04-05", NOON[0]), ("2026-04-05",) * 2)
    assert each(multiclass(data, "accuracy >= 0"), "value") == [3 / 4]


def test_a_score_column_or_positive_may_say_2_point_0():
    data = table("label p_1.0 p_2.0", (1, 0.9, 0.1), (2, 0.2, 0.8), (2, 0.7, 0.3))
    assert each(multiclass(data, "accuracy >= 0", columns={"scores": "p_*"}), "value") == approx([2 / 3])
    assert each(gate(data, "recall >= 0", columns={"score": "p_2.0"}, positive="2.0"), "value") == [1 / 2]


@pytest.mark.parametrize(("stored", "written"), [(2, "2.0"), (2, 2.0), (NOON[0], NOON[3])])
def test_a_policy_may_spell_a_slice_another_way(stored, written):
    waiver = {"slice": written, "until": "2999-01-01", "reason": "The line is being rebuilt."}
    check = {"check": "mae <= 1", "by": "line", "expect": [written], "waiver": waiver}
    assert each(gate(errors_on(stored, stored), check), "status") == ["waived"]


@pytest.mark.parametrize(("stored", "today"), [("2.0", 2), (NOON[2], NOON[3])])
def test_a_stored_run_may_spell_a_slice_another_way(tmp_path, stored, today):
    def run(data, **options):
        checks = ["mae <= 9", {"check": "mae <= previous", "by": "line"}]
        return modelgate.check(data, checks, history=tmp_path, **options).to_dict()

    run(errors_on("marker", "marker"), first_run=True, now="2026-06-01")
    (file,) = tmp_path.glob("*.json")
    file.write_text(file.read_text().replace("marker", stored))
    report = run(errors_on(today, today, today), now="2026-06-02")
    assert (each(report, "status"), each(report, "reference")[1]) == (["pass", "fail"], (1 + 2) / 2)


def test_a_word_for_missing_is_no_class(csv):
    rows = [f"{label},{word}" for word in WORDS for label in (word, "elm")]
    data = csv("label,prediction", "oak,oak", "elm,oak", "elm,elm", *rows)
    report = multiclass(data, "accuracy >= 0.5", max_missing="80%")
    assert (each(report, "value"), each(report, "missing")) == (approx([2 / 3]), [8])


def test_a_word_for_missing_is_refused_with_the_way_to_make_it_a_class():
    report = multiclass(table("label prediction", ("EU", "EU"), ("NA", "EU")), "accuracy >= 0")
    assert offences(report) == {"label": [2]}
    assert "types: {label: text}" in complaint(report)


def test_a_word_for_missing_is_not_the_negative_class():
    data = table("label prediction", ("spam", "spam"), ("NULL", "NULL"))
    assert offences(gate(data, "accuracy >= 1", positive="spam")) == {"label": [2], "prediction": [2]}


@pytest.mark.parametrize(
    "settings",
    [
        {"task": "multiclass", "columns": {"scores": "p_*", "prediction": "prediction"}},
        {"task": "multiclass", "read": {"types": {"label": "text", "prediction": "text"}}},
        {"positive": "NA"},
    ],
    ids=["a score column", "read.types", "positive"],
)
def test_the_policy_can_make_na_a_class(csv, settings):
    rows = ["NA,NA,0.1,0.9", "NA,NA,0.3,0.7", "NA,EU,0.6,0.4", "EU,EU,0.8,0.2"]
    report = gate(csv("label,prediction,p_EU,p_NA", *rows), "accuracy >= 0", **settings)
    assert (each(report, "value"), each(report, "rows")) == ([3 / 4], [4])


def test_making_one_word_a_class_leaves_the_others_missing():
    data = table("label prediction", ("NA", "NA"), ("EU", "EU"), ("NULL", "EU"))
    assert "has missing values" in complaint(gate(data, "accuracy >= 0", positive="NA"))


def test_na_is_an_ordinary_slice_and_id(csv):
    data = csv(errors_on("NA", "EU").write_csv().strip())
    assert by_slice(gate(data, BY_LINE, columns={"id": "line"})) == {"NA": 1, "EU": 2}


def test_a_class_that_another_check_reads_needs_no_score_column_here():
    data = table("label p_a p_b prediction", ("a", 0.9, 0.1, "a"), ("b", 0.4, 0.6, "b"), ("c", 0.5, 0.5, "a"))
    checks = [{"check": "log_loss <= 9", "where": "label <> 'c'"}, "recall(average=macro) >= 0"]
    report = multiclass(data, *checks, columns={"scores": "p_*", "prediction": "prediction"})
    assert each(report, "value") == approx([-(log(0.9) + log(0.6)) / 2, (1 + 1 + 0) / 3])


def test_a_word_that_is_a_true_class_is_a_predicted_one_too():
    table = {"label": ["NA", "EU", "EU"], "prediction": ["NA", "EU", "NA"]}
    policy = {"task": "multiclass", "read": {"types": {"label": "text"}}, "max_missing": "70%"}

    (result,) = modelgate.check(table, policy | {"checks": ["accuracy >= 0.9"]}).to_dict()["checks"]

    assert (result["value"], result["missing"]) == (pytest.approx(2 / 3), 0)


PIECES = [
    "a",
    "7",
    ".",
    "0",
    "+",
    "e",
    " ",
    "\t",
    "\n",
    "\r",
    "\x0b",
    "é",
    "\u00a0",
    "2026-04-02T12:00:00",
    "-",
]
CELLS = st.none() | st.lists(st.sampled_from(PIECES), max_size=4).map("".join)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(CELLS, max_size=3))
def test_text_that_is_taken_for_plain_needs_no_respelling(cells):
    column = pl.Series(cells, dtype=pl.String)
    # A cell that is not plain sends the whole column the long way.
    respelled = spelling.as_name(pl.concat([column, pl.Series([" x"])]))[:-1]
    assert spelling.as_name(column).to_list() == respelled.to_list()


def test_ordinary_ids_are_plain():
    assert spelling.is_plain(pl.Series(["order 17", None, "a.b@example.org"]))
    assert not spelling.is_plain(pl.Series(["17", "1.2e+17"]))
