import json
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

import modelgate
from modelgate.cli import main
from modelgate.metrics import registry


def test_evaluate_gives_metrics_a_matrix_and_a_sweep(cli):
    found = json.loads(cli("evaluate p.csv --sweep --format json").stdout)
    values = {entry["metric"]: entry["value"] for entry in found["metrics"]}
    assert (values["recall"], values["precision"], values["auc"]) == pytest.approx(
        (0.75, 0.6, 1 - 200 / 2400)
    )
    assert found["confusion"] == {"classes": ["0", "1"], "counts": [[40, 20], [10, 30]]}
    assert [row["threshold"] for row in found["sweep"]] == [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
    assert [row["tp"] for row in found["sweep"]] == [40] * 5 + [30] * 5 + [0]
    assert [row["fp"] for row in found["sweep"]] == [60] * 2 + [20] * 5 + [0] * 4


def test_evaluate_labels_its_matrix(cli):
    Path("t.csv").write_text("label,prediction\nspam,spam\nspam,ham\nspam,ham\nham,ham\n")
    lines = [line.split() for line in cli("evaluate t.csv --positive spam").stdout.splitlines()]
    assert lines[-3:] == [
        ["predicted", "ham", "predicted", "spam"],
        ["actual", "ham", "1", "0"],
        ["actual", "spam", "2", "1"],
    ]


def test_evaluate_says_what_it_leaves_out(cli):
    table = "target,prediction\n0,1\n2,3\n5,3\n"
    assert 'left out: mape: column "target" must be other than 0' in cli("evaluate -", input=table).stdout
    asked = cli("evaluate - -m mape --format json", input=table)
    assert (asked.exit_code, json.loads(asked.stdout)["verdict"]) == (3, "invalid")


def test_evaluate_shows_an_operating_points_threshold(cli):
    table, asked = "label,score\n1,0.9\n1,0.8\n0,0.6\n1,0.4\n", "evaluate - -m recall_at_fpr(fpr=0)"
    assert "at threshold 0.8" in cli(asked, input=table).stdout
    assert json.loads(cli(f"{asked} --format json", input=table).stdout)["metrics"][0]["threshold"] == 0.8


def test_evaluate_shows_slices_as_text_and_few_of_many(cli):
    rows = "".join(f"{n % 2},0.7,\x1b[2J{n // 2}\n" for n in range(120))
    Path("t.csv").write_text(f"label,score,site\n{rows}")
    text = cli("evaluate t.csv -m recall -m npv --by site").stdout
    assert "site=\\x1b[2J0 " in text
    assert "undefined: " in text
    assert "and 10 more slices" in text


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("-m acc_uracy", 2),
        ("--threshold high", 2),
        ("--task regression --sweep", 2),
        ("-m psi(column=score)", 2),
        ("--score scor", 3),
        ("--weight w", 3),
        ("--by place", 3),
        ("-p strict.yaml", 0),
    ],
)
def test_evaluate_exit_codes(cli, arguments, code):
    assert cli(f"evaluate p.csv {arguments}").exit_code == code


def test_lint_goes_through_every_policy(cli):
    Path("bad.yaml").write_text("checks:\n  - recall >= 80\n")
    Path("odd.yaml").write_text("checks:\n  - rmse >= 3\n")
    warned = cli("lint odd.yaml good.yaml")
    assert (warned.exit_code, "warning: odd.yaml:2:" in warned.stdout) == (0, True)
    refused = cli("lint bad.yaml absent.yaml good.yaml")
    assert refused.exit_code == 2
    assert all(text in refused.output for text in ("bad.yaml:2:", "absent.yaml", "good.yaml: 1 check, ok"))
    assert cli("lint").exit_code == cli("lint recall>0.5").exit_code == 2


def test_metrics(cli):
    listed = {line.split()[0].partition("(")[0] for line in cli("metrics").stdout.splitlines() if line}
    assert listed >= {metric.name for metric in registry.all_metrics()}
    entry = cli("metrics RMSLE").stdout
    assert all(text in entry for text in ("formula", "target >= 0", "lower is better"))
    unknown = cli("metrics rmsl")
    assert (unknown.exit_code, 'Did you mean "rmsle"' in unknown.stderr) == (2, True)


def test_formulas_survive_an_ascii_terminal():
    for name in {metric.name for family in registry.FAMILIES.values() for metric in family}:
        assert CliRunner(charset="ascii").invoke(main, ["metrics", name]).exit_code == 0


def test_the_metric_reference_is_current(cli):
    page = Path(__file__).parents[2] / "docs" / "metrics.md"
    assert page.read_text("utf-8") == cli("metrics --markdown").stdout, (
        "modelgate metrics --markdown > docs/metrics.md"
    )


def test_version(cli):
    assert cli("--version").stdout == f"modelgate {modelgate.__version__}\n"


@pytest.mark.parametrize(
    ("before", "typed", "offered"),
    [
        ([], "ev", ["evaluate"]),
        (["metrics"], "rms", ["rmse", "rmsle"]),
        (["evaluate", "-m"], "log", ["log_loss"]),
    ],
)
def test_completion(before, typed, offered):
    completions = ShellComplete(main, {}, "modelgate", "").get_completions(before, typed)
    assert [each.value for each in completions] == offered


def test_evaluate_guesses_only_when_no_role_is_given_and_check_never_does(cli):
    table = "y_true,y_pred\n1,2\n3,3\n2,4\n"
    found = json.loads(cli("evaluate - -m mae --format json", input=table).stdout)
    assert found["metrics"][0]["value"] == 1
    assert found["guessed"] == {"task": "regression", "columns": {"target": "y_true", "prediction": "y_pred"}}
    assert cli("evaluate - -m mae", input=table).stdout.startswith("Guessed from")
    assert cli("evaluate - -m mae --target y_true", input=table).exit_code == 3
    assert cli("check - -r mae<=9", input=table).exit_code == 3
    assert "Guessed" not in cli("evaluate p.csv").stdout


def test_evaluate_takes_a_target_of_zeros_and_ones_for_a_class(cli):
    table = "target,prediction\n1,0.9\n0,0.6\n1,0.4\n0,0.1\n"
    found = json.loads(cli("evaluate - --format json", input=table).stdout)
    assert found["guessed"] == {"task": "binary", "columns": {"label": "target", "score": "prediction"}}
    # Three of the four pairs of a positive and a negative are in order.
    assert [each["value"] for each in found["metrics"] if each["metric"] == "auc"] == [0.75]
    assert ", regression" in cli("evaluate - --task regression", input=table).stdout
    assert ", regression" in cli("evaluate -", input=table + "2,1.5\n").stdout


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ("y_true,y_pred\n1.5,2\n3,3\n2,\n4,\n", "50% of the rows"),
        ("y_true,p\n1,0.1\n0,0.9\n1,0.6\n0,0.5\n", "worse than chance"),
        ("label,score,rating\n1,0.1,3\n0,0.9,4\nl,0.6,5\n", "must be 0 or 1"),
    ],
)
def test_a_guess_does_not_excuse_bad_data(cli, table, says):
    result = cli("evaluate -", input=table)
    assert (result.exit_code, says in result.stderr) == (3, True), result.output


def test_evaluate_measures_drift_and_takes_the_time(cli):
    Path("old.csv").write_text("x\na\nb\n")
    Path("new.csv").write_text("x,t\nc,2026-01-01\nd,2026-01-02\n")
    Path("timed.yaml").write_text("columns: {time: t}\n")

    def value(options):
        return json.loads(cli(f"evaluate new.csv --format json {options}").stdout)["metrics"][0]["value"]

    assert value("-m js_distance(column=x) --drift-from old.csv") == pytest.approx(1)
    assert value("-m staleness -p timed.yaml --now 2026-01-03") == 86400
    assert cli("evaluate new.csv -m psi(column=x) --drift-from new.csv").exit_code == 2
    assert cli("evaluate p.csv --drift-from old.csv").exit_code == 2


@pytest.mark.parametrize(
    ("typed", "column", "is_offered"),
    [
        ("label", "table", False),
        ("score", "source", False),
        ("lable", "label", True),
        ("score", "risk_score", True),
    ],
)
def test_only_a_likely_slip_gets_a_suggestion(cli, typed, column, is_offered):
    hint = cli(f"evaluate - -m mean(column={typed}) --label y", input=f"y,{column}\n1,2\n").stderr
    assert ("Did you mean" in hint) == is_offered
