"""A task from another package: examples/location_task."""

import importlib
import json
import math
import re
import runpy
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandera.errors
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal
from sklearn.metrics.pairwise import haversine_distances

import modelgate
from modelgate import Argument, Metric, PolicyError, Role, Task, mean_of, share_of
from modelgate.metrics import registry as metrics
from modelgate.tasks import registry as tasks
from tests.helpers import by_slice, complaint, each, gate, offences, table

EXAMPLE = Path(__file__).parents[2] / "examples/location_task"
PLACES = pl.read_csv(EXAMPLE / "places.csv")
TRUTH, OUTPUT = ["latitude", "longitude"], ["predicted_latitude", "predicted_longitude"]
OLD = dict(zip(OUTPUT, ["old_latitude", "old_longitude"], strict=True))
RADIUS = 6371.0088
RULES = ("mean_distance <= 5", "within_km(km=5) >= 0.5")


@pytest.fixture(autouse=True)
def installed(tmp_path_factory, monkeypatch):
    """The example is found by its own entry point, and is forgotten afterwards."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text("utf-8"))["project"]
    ((group, entries),) = project["entry-points"].items()
    info = tmp_path_factory.mktemp("site") / "modelgate_location-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: modelgate-location\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nlocation = {entries['location']}\n")
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setattr(metrics, "_own", {})
    monkeypatch.setattr(tasks, "_own", {})
    metrics.load_plugins.cache_clear()
    yield
    sys.modules.pop("modelgate_location", None)
    metrics.load_plugins.cache_clear()


def located(data, *checks, **settings):
    return gate(data, *(checks or RULES), task="location", **settings)


def distances(frame=PLACES, output=OUTPUT):
    points = (np.radians(frame.select(columns).to_numpy()) for columns in (TRUTH, output))
    return RADIUS * haversine_distances(*points).diagonal()


def expected(frame=PLACES, weights=None):
    km = distances(frame)
    return pytest.approx([np.average(km, weights=weights), np.average(km <= 5, weights=weights)])


def test_distances_by_hand():
    """No way, a quarter of the equator, pole to pole, and two degrees across the date line."""
    rows = [(10, 20, 10, 20), (0, 0, 0, 90), (90, 0, -90, 0), (0, 179, 0, -179)]
    report = located(table(" ".join(TRUTH + OUTPUT), *rows), "mean_distance <= 1", "within_km(km=223) >= 0.5")
    assert each(report, "value") == pytest.approx([RADIUS * math.radians(90 + 180 + 2) / 4, 0.5])
    assert (each(report, "status"), report["task"]) == (["fail", "pass"], "location")


def test_the_example_policy_passes_and_the_older_model_fails():
    report = modelgate.check(EXAMPLE / "places.csv", EXAMPLE / "policy.yaml")
    assert (report.verdict, report.notes) == ("pass", ())
    assert "within_km(km=10)" in report.render("html")
    older = PLACES.with_columns(**OLD)
    assert modelgate.check(older, EXAMPLE / "policy.yaml").verdict == "fail"


def test_the_script_makes_the_table():
    assert_frame_equal(runpy.run_path(str(EXAMPLE / "make_places.py"))["places"](), PLACES)


def test_it_uses_public_names_alone():
    source = Path(importlib.import_module("modelgate_location").__file__).read_text("utf-8")
    assert "from modelgate." not in source
    assert "import modelgate." not in source


def test_mapped_columns_weights_and_slices():
    weights = np.arange(PLACES.height) % 4 + 0.5
    data = PLACES.rename({"latitude": "lat"}).with_columns(w=weights)
    assert each(located(data, columns={"latitude": "lat", "weight": "w"}), "value") == expected(
        PLACES, weights
    )
    cities = {city: distances(rows).mean() for (city,), rows in PLACES.group_by("city")}
    assert by_slice(located(PLACES, {"check": RULES[0], "by": "city"})) == pytest.approx(cities)


def test_copies_of_a_row_narrow_the_interval_unless_they_are_a_cluster():
    copies = pl.concat([PLACES.with_row_index("user")] * 9)
    km = distances()
    width = 2 * 1.96 * km.std(ddof=1) / math.sqrt(len(km))
    for columns, wanted in (({"cluster": "user"}, width), ({}, width / 3)):
        ((low, high),) = each(located(copies, RULES[0], columns=columns), "interval")
        # Ours allows for skew, so it is a little wider than the textbook's.
        assert wanted <= high - low <= 1.2 * wanted


def test_labels_in_another_table():
    data = PLACES.with_row_index("id")
    given = {"labels": data.select("id", *TRUTH).reverse()}
    assert each(located(data.drop(TRUTH), columns={"id": "id"}, given=given), "value") == expected()


def test_a_baseline_in_columns_or_in_a_file():
    data, rule = PLACES.with_row_index("id"), "mean_distance <= baseline"
    file = data.select("id", **OLD).reverse()
    in_columns = located(data, rule, baseline=OLD)
    in_file = located(data, rule, columns={"id": "id"}, given={"baseline": file})
    for report in (in_columns, in_file):
        assert each(report, "reference") == pytest.approx([distances(output=list(OLD.values())).mean()])
        assert each(report, "p_value")[0] < 0.001


def test_missing_rows_need_a_budget():
    holes = PLACES.with_columns(predicted_longitude=pl.when(pl.row_index() >= 4).then("predicted_longitude"))
    assert "predicted_longitude" in complaint(located(holes))
    report = located(holes, max_missing="2%")
    assert (each(report, "value"), each(report, "missing")) == (expected(PLACES[4:]), [4, 4])


@pytest.mark.parametrize(("column", "value"), [("latitude", 91), ("predicted_longitude", -181)])
def test_the_contract_and_the_schema_hold_roles_to_their_domains(column, value):
    bad = PLACES.with_columns(pl.when(pl.row_index() == 6).then(value).otherwise(column).alias(column))
    assert offences(located(bad)) == {column: [7]}
    schema = modelgate.schema({"task": "location", "checks": RULES})
    assert set(schema.columns) == {*TRUTH, *OUTPUT}
    schema.validate(PLACES)
    with pytest.raises((pandera.errors.SchemaError, pandera.errors.SchemaErrors), match=column):
        schema.validate(bad)


def test_a_constant_model_fails_any_bar():
    constant = PLACES.with_columns(predicted_latitude=0.0, predicted_longitude=0.0)
    report = located(constant, "mean_distance <= 20000")
    assert (each(report, "metric"), report["verdict"]) == (["mean_distance", "constant_output"], "fail")


def test_the_truth_is_no_output():
    with pytest.raises(PolicyError, match="both the truth"):
        located(PLACES, columns={"predicted_latitude": "latitude"})


def test_evaluate():
    found = modelgate.evaluate(PLACES, ["mean_distance", "within_km(km=5)"], task="location")
    assert found["value"].to_list() == expected()
    assert set(modelgate.evaluate(PLACES, task="location")["metric"]) == {"mean_distance", "rows"}


def test_weak_slices():
    astray = PLACES.with_columns(pl.col("predicted_latitude") + (pl.col("city") == "Osaka") / 5)
    found = modelgate.weak_slices(astray.drop(OLD.values()), "mean_distance", task="location")
    assert ([each.where for each in found.slices], found.searched) == (["city = 'Osaka'"], ("city",))


def test_lint_and_the_reference(cli):
    assert cli("lint", str(EXAMPLE / "policy.yaml")).stdout.endswith("ok\n")
    Path("odd.yaml").write_text("task: location\nchecks: [mean_distance >= 5]\n")
    assert "Did you mean <=" in cli("lint odd.yaml").output
    assert "within_km(km=)" in cli("metrics").stdout
    details = " ".join(cli("metrics mean_distance").stdout.split())
    assert f"lower is better reads {', '.join(TRUTH + OUTPUT)} tasks location" in details


@pytest.mark.parametrize(
    ("policy", "says"),
    [
        ({"checks": RULES}, 'a metric for "task: location"'),
        ({"task": "locaton", "checks": RULES}, "Did you mean .*location"),
        ({"task": "location", "checks": ["mae <= 1"]}, 'a metric for "task: regression"'),
        ({"task": "location", "checks": ["within_km >= 0.5"]}, "needs km="),
        ({"task": "location", "checks": ["mean_distance <= naive"]}, "cannot be compared with naive"),
        ({"task": "location", "columns": {"label": "y"}, "checks": RULES}, 'no role "label"'),
        ({"columns": {"latitude": "y"}, "checks": ["auc >= 0.5"]}, 'set "task: location"'),
    ],
)
def test_mistakes_in_a_policy(policy, says):
    with pytest.raises(PolicyError, match=says):
        modelgate.check(PLACES, policy)


def test_init_maps_roles_by_their_names(cli):
    PLACES.rename({"predicted_latitude": "Predicted Latitude"}).write_csv("t.csv")
    assert cli("init t.csv --task location").exit_code == 0
    policy = yaml.safe_load(Path("policy.yaml").read_text("utf-8"))
    assert policy["columns"] == {role: role for role in TRUTH + OUTPUT} | {OUTPUT[0]: "Predicted Latitude"}
    report = json.loads(cli("check -p policy.yaml --format json").stdout)
    assert (report["verdict"], each(report, "metric")) == ("pass", ["mean_distance"])
    assert 'the role "latitude"' in cli("init p.csv --task location -o other.yaml").stderr


def gap(actual, guessed):
    return abs(actual - guessed)


def define(metric=(), **attributes):
    usual = {"name": "depth", "truths": {"actual": Role("")}, "outputs": {"guessed": Role("")}}
    usual["metrics"] = [Metric(**{"name": "off_by", "measure": mean_of(gap), **dict(metric)})]
    return modelgate.task(type("Depth", (Task,), usual | attributes))


def test_tasks_may_share_a_metrics_name_and_be_defined_again():
    metrics.load_plugins()
    define()
    define({"name": "mean_distance", "aliases": ("miss",)})
    data = {"actual": [1, 5], "guessed": [2, 2]}
    assert each(gate(data, "mean_distance <= 2", "miss <= 2", task="depth"), "value")[:2] == [2, 2]
    assert each(located(PLACES), "value") == expected()
    with pytest.raises(PolicyError, match="Unknown metric"):
        gate(data, "off_by <= 2", task="depth")


@pytest.mark.parametrize(
    ("metric", "attributes", "says"),
    [
        ({}, {"name": "binary"}, "taken"),
        ({}, {"outputs": {}}, "needs outputs"),
        ({}, {"truths": ["actual"]}, "dict of roles"),
        ({}, {"truths": {"weight": Role("")}}, '"weight": the name is taken'),
        ({}, {"truths": {"guessed": Role("")}}, '"guessed": the name is taken'),
        ({}, {"truths": {"actual": Role("", "float")}}, "type of the role"),
        ({}, {"truths": {"actual": Role("", domain=(0, 1))}}, "Domain"),
        ({}, {"outputs": {"scores": Role("")}}, "shape"),
        ({}, {"metrics": [gap]}, "list of modelgate.Metric"),
        ({"name": "mae"}, {}, '"mae" is taken'),
        ({"reads": ["actual", "guesed"]}, {}, "Did you mean .*guessed"),
        ({"reads": "actual"}, {}, "lists of names"),
        ({"measure": None}, {}, "needs measure="),
        ({"direction": "down"}, {}, "direction"),
        ({"limits": (1, 0)}, {}, "limits"),
        ({"arguments": ["km"]}, {}, "list of Argument"),
        ({"arguments": Argument("km")}, {}, "list of Argument"),
        ({"arguments": [Argument("km", "float")]}, {}, "list of Argument"),
    ],
)
def test_mistakes_in_a_definition(metric, attributes, says):
    with pytest.raises(PolicyError, match=says):
        define(metric, **attributes)
    assert "depth" not in tasks.known()


@pytest.mark.parametrize(
    ("measure", "says"),
    [
        (share_of(lambda actual, guessed: gap(actual, guessed) / 4), "true or false for each row"),
        (mean_of(lambda actual, guessed: gap(actual, guessed).min()), "a number for each row"),
        (mean_of(lambda actual: actual), "takes 1 positional argument but 2"),
    ],
)
def test_a_function_that_does_not_fit_its_measure_is_refused(measure, says):
    define({"measure": measure})
    with pytest.raises(PolicyError, match=says):
        gate({"actual": [1, 5], "guessed": [2, 3]}, "off_by <= 1", task="depth")


def test_the_task_in_the_contributors_guide():
    """It runs here, where the task that it registers is forgotten afterwards."""
    guide = (EXAMPLE.parents[1] / "CONTRIBUTING.md").read_text("utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", guide, re.S)), {})
    assert "bearing" in tasks.known()
