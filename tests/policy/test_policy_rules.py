import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelgate.errors import PolicyError
from modelgate.metrics import registry
from modelgate.policy.grammar import parse_rule
from modelgate.policy.load import load_calls, load_policy
from modelgate.policy.rules import bind_rule
from modelgate.policy.values import Mistake
from modelgate.tasks.registry import BUILT_IN

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def rule(text, task="binary"):
    return bind_rule(parse_rule(text), BUILT_IN[task])


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("recall ≥ 0.8", "recall >= 0.8"),
        ("  ROC_AUC>75 % ", "auc > 0.75"),
        ("recall\u00a0>=\u00a05e-1", "recall >= 0.5"),
        ("mcc ≥ −0.1", "mcc >= -0.1"),
        ("fpr <= 0.7%", "fpr <= 0.007"),
        ("rows >= 1_000", "rows >= 1000"),
        ("prevalence BETWEEN 1% AND 5%", "prevalence between 0.01 and 0.05"),
        ("fbeta( threshold = .9, Beta=2, ) >= 0.5", "fbeta(beta=2, threshold=0.9) >= 0.5"),
        ("ece(bins=10) < 0.1", "ece < 0.1"),
        ("auc >= Baseline−0.005", "auc >= baseline - 0.005"),
        ("log_loss <= baseline + 2%", "log_loss <= baseline + 2%"),
        ("auc >= previous - 0%", "auc >= previous"),
        ("staleness <= 1.5 days", "staleness <= 36h"),
        ("staleness <= previous + 90min", "staleness <= previous + 90m"),
        ("GAP(recall(threshold=0.7)) <= 5%", "gap(recall(threshold=0.7)) <= 0.05"),
        ("gap(mcc) <= 1.5", "gap(mcc) <= 1.5"),
        ("ratio(fpr, to=“not known”) <= 125%", 'ratio(fpr, to="not known") <= 1.25'),
        ("ratio(fpr, to=[men's, ~, 'null']) <= 2", 'ratio(fpr, to=("men\'s", null, "null")) <= 2'),
        ("ratio(log_loss) >= baseline - 1%", "ratio(log_loss) >= baseline - 1%"),
        ("cost(fp=4, fn='loan amount') <= 60", 'cost(fn="loan amount", fp=4) <= 60'),
        ("share(where=a in ('x)', 'y')) >= 80%", "share(where=\"a in ('x)', 'y')\") >= 0.8"),
    ],
)
def test_every_spelling_gives_one_text(written, text):
    assert rule(written).text == text
    assert rule(text) == rule(written)


def test_the_parts_of_a_rule():
    margin = rule("log_loss <= baseline - 2%")
    assert (margin.operator, margin.bar, margin.reference, margin.relative) == ("<=", -0.02, "baseline", True)
    between = rule("prevalence between 1% and 5%")
    assert (between.bar, between.upper_bar) == (0.01, 0.05)
    ratio = rule("ratio(fpr, to=(010, null)) <= 1.25")
    assert (ratio.across, ratio.to) == ("ratio", ("010", None))
    assert rule("staleness <= 26h").bar == 93_600
    assert rule("precision@10 >= 0.2", "ranking").call["k"] == 10
    assert rule("recall(class=010) >= 0.2", "multiclass").call["class"] == "010"
    assert rule("R² >= -50%", "regression").text == "r2 >= -0.5"
    assert rule("mape <= 30%", "regression").bar == 0.3


@pytest.mark.parametrize(
    "text", ["mape <= 12", "wape between 0 and 12", "gap(mape) < 12", "mape <= naive + 12"]
)
def test_an_error_in_per_cent_needs_its_sign(text):
    with pytest.raises(Mistake, match=r"12 means 1,200%\. Did you mean 12%"):
        rule(text, "regression")


def test_a_large_per_cent_is_spelled_so_that_it_loads_again():
    large = rule("mape <= 1200%", "regression")
    assert (large.bar, large.text) == (12, "mape <= 1200%")
    assert rule("ratio(mape, to=a) <= 3", "regression").text == "ratio(mape, to=a) <= 3"


@pytest.mark.parametrize(
    ("written", "says"),
    [
        ("", "starts with a metric"),
        ("0.8 <= recall", "starts with a metric"),
        ("recal >= 0.8", 'Did you mean "recall"'),
        ("recall", "Expected >="),
        ("recall == 0.8", "Expected >="),
        ("recall => 0.8", "Did you mean >="),
        ("recall >=", "A bar must follow"),
        ("recall >= 80", "Did you mean 80%"),
        ("recall >= -0.1", r"always in \[0, 1\]"),
        ("recall >= 0,8", "decimals with a point"),
        ("rows >= 1,000", "no comma"),
        ("recall >= nan", "not a number"),
        ("rows <= 1e999", "too large"),
        ("recall >= 0.8 or auc >= 0.9", "one comparison"),
        ("recall between 0.9 and 0.1", "lower bar first"),
        ("recall between 0.1", "two bars"),
        ("rows >= 5%", "not a fraction"),
        ("staleness <= 26", "not a duration"),
        ("staleness <= 3M", "not a duration"),
        ("recall >= 3h", "not a number"),
        ("auc >= basline", 'Did you mean "baseline"'),
        ("auc >= baseline * 0.99", "Only a margin"),
        ("auc >= baseline - 2", "Did you mean 2%"),
        ("recall(treshold=0.5) >= 0.8", 'Did you mean "threshold"'),
        ("recall(threshold=0.5 >= 0.8", "closing"),
        ("recall(threshold=1, threshold=2) >= 0.8", "twice"),
        ("recall(threshold=) >= 0.8", "no value"),
        ("fbeta(2) >= 0.8", "key=value"),
        ("fbeta >= 0.8", "needs beta="),
        ("fbeta(beta=-1) >= 0.8", "beta: .* must be"),
        ("ece(bins=2.5) <= 0.1", "whole number"),
        ("precision@10 >= 0.8", "task: ranking"),
        ("f1(average=macro) >= 0.8", "task: multiclass"),
        ("rmse <= 1", "task: regression"),
        ("gap(recall) <= 5", "out of range"),
        ("ratio(recall) <= 1.25", "out of range"),
        ("ratio(mcc) >= 0.8", "can be negative"),
        ("gap() <= 0.1", "takes a metric"),
        ("gap(gap(recall)) <= 0.1", "not a metric"),
        ("gap(recall, threshold=0.5) <= 0.1", "its own arguments"),
        ("gap(recall, to=a) <= 0.1", "belongs to ratio"),
        ("recall(to=a) >= 0.1", "belongs to"),
        ('share(where="a > avg(a)") >= 0.1', "avg"),
    ],
)
def test_a_bad_rule_says_what_to_do(written, says):
    with pytest.raises(Mistake, match=says):
        rule(written)


@pytest.mark.parametrize(
    ("written", "says"),
    [
        ("f1 >= 0.8", "average=macro"),
        ("prevalence >= 0.1", "needs class="),
        ("f1(average=macro, class=a) >= 0.8", "not both"),
        ("f1(average=marco) >= 0.8", 'Did you mean "macro"'),
        ("f1(average=macro, threshold=0.5) >= 0.8", "task: binary"),
    ],
)
def test_an_average_is_never_implied(written, says):
    with pytest.raises(Mistake, match=says):
        rule(written, "multiclass")


def test_a_metric_may_have_a_meaning_over_all_classes_in_one_task_only():
    assert rule("mcc >= 0.5", "multiclass").call.given == ()
    with pytest.raises(Mistake, match="needs average="):
        rule("mcc >= 0.5", "multilabel")


def test_a_metric_may_refuse_its_arguments():
    with pytest.raises(Mistake, match="power"):
        rule("tweedie_deviance(power=0.5) <= 1", "regression")


def test_metrics_without_bars():
    assert list(map(str, load_calls(["rows", "RMSE"], BUILT_IN["regression"]))) == ["rows", "rmse"]
    assert load_calls(["fbeta(beta=2)"], BUILT_IN["binary"])[0]["beta"] == 2
    with pytest.raises(PolicyError) as caught:
        load_calls(["auc >= 0.5", "recal"], BUILT_IN["binary"])
    assert [str(problem.location) for problem in caught.value.problems] == ["-m", "-m"]


WORDS = "recall auc gap ratio cost to fp threshold baseline between and null 0.5 1 e9 h"
SIGNS = "% @ ( ) [ ] , = >= < - + ' \" “"


@quick
@given(
    st.text()
    | st.lists(st.sampled_from([*WORDS.split(), *SIGNS.split(), " ", "\n"]), max_size=12).map("".join)
)
def test_any_text_gives_a_rule_or_a_located_error(text):
    for written in (text, f"recall{text}", f"recall >= {text}", f"ratio(recall, to={text}) < 1"):
        try:
            outcome = [check.location for check in load_policy(None, rules=[written]).checks]
        except PolicyError as error:
            outcome = [problem.location for problem in error.problems]
        assert set(map(str, outcome)) == {"-r"}


@quick
@given(
    bar=st.floats(0, 1),
    seconds=st.floats(0, 1e9),
    operator=st.sampled_from([">=", "≥", ">", "<=", "≤", "<"]),
    name=st.text(min_size=1).filter(str.strip),
)
def test_a_rules_text_parses_back_to_the_rule(bar, seconds, operator, name):
    quoted = "'" + name.replace("'", "''") + "'"
    assert rule(f"recall {operator} {bar}").bar == bar
    assert rule(f"ratio(fpr, to={quoted}) < 1").to == (name,)
    for written in (
        f"recall {operator} {bar}%",
        f"auc between {bar} and 1",
        f"gap(auc) {operator} naive - {bar}",
        f"log_loss {operator} previous + {seconds}%",
        f"staleness {operator} {seconds}s",
        f"ratio(recall(threshold={bar:.6f}), to=({quoted}, null)) {operator} {seconds}",
    ):
        assert rule(rule(written).text) == rule(written)


def test_every_name_in_the_registry_can_be_written():
    for name in registry.names():
        assert parse_rule(f"{name} >= 0").call.name == name
