import json
import math
from importlib.resources import files
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.report.samples import ODD_TEXT, REPORTS, invalid, many_slices, mixed, odd, outcome, report, result

SCHEMA = json.loads(files("modelgate.report").joinpath("report.schema.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("build", REPORTS)
def test_reports_meet_the_schema(build):
    Draft202012Validator.check_schema(SCHEMA)
    Draft202012Validator(SCHEMA).validate(build().to_dict())


def test_the_schema_names_every_key():
    for part, found in [
        (SCHEMA, mixed().to_dict()),
        (SCHEMA["$defs"]["check"], mixed().to_dict()["checks"][0]),
        (SCHEMA["$defs"]["data_error"], invalid().to_dict()["data_errors"][0]),
    ]:
        assert (
            set(part["required"]) | ({"missing", "inputs", "resolved_policy"} & set(found))
            == set(part["properties"]) - {"shares", "since"}
            == set(found)
        )


def test_a_stored_report_still_meets_the_schema():
    (stored,) = (Path(__file__).parents[1] / "stored/version-1").iterdir()
    Draft202012Validator(SCHEMA).validate(json.loads(stored.read_text(encoding="utf-8")))


def test_entries_follow_the_policy_and_the_slices():
    checks = mixed().to_dict()["checks"]
    assert [entry["slice"] for entry in checks[:5]] == [
        {},
        *({"region": r} for r in ("APAC", "EU", "US", None)),
    ]
    assert checks[0] == {
        "rule": "auc >= baseline - 0.005",
        "name": None,
        "metric": "auc",
        "measure": "auc",
        "severity": "error",
        "confidence": 0.95,
        "slice": {},
        "status": "pass",
        "value": 0.913,
        "bar": 0.903,
        "interval": [0.911, 0.915],
        "rows": 1000,
        "missing": 0,
        "reference": 0.908,
        "difference_interval": [0.002, 0.008],
        "p_value": 0.004,
        "rows_needed": None,
        "threshold": None,
        "reason": None,
    }


def test_open_intervals_and_two_bars():
    entries = {entry["metric"]: entry for entry in mixed().to_dict()["checks"]}
    assert entries["f1"]["interval"] == [0.78, None]
    assert entries["staleness"]["interval"] is None
    assert entries["prevalence"]["bar"] == [0.01, 0.05]


def test_numbers_are_exact_and_never_nan():
    values = [0.1 + 0.2, 5e-324, math.nan, math.inf]
    check = outcome("bias >= 0.8", *(result("fail", v) for v in values), by={"status": list("abcd")})
    assert [entry["value"] for entry in report(check).to_dict()["checks"]] == [*values[:2], None, None]


def test_any_text_comes_back_from_ascii():
    assert odd().render("json").isascii()
    assert odd().to_dict()["checks"][0]["slice"] == {ODD_TEXT: ODD_TEXT}


def test_every_slice_has_an_entry():
    checks = report(many_slices(2000)).to_dict()["checks"]
    assert [entry["slice"]["shop"] for entry in checks] == [f"{n:06}" for n in range(2000)]
