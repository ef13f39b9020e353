"""Reports built by hand."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl

from modelgate.errors import DataError, Example, Location
from modelgate.report.model import Digests, Report
from modelgate.report.outcome import Outcome

NOW = datetime(2026, 9, 30, 6, 0, tzinfo=UTC)
NUMBERS = "value low high bar margin reference difference_low difference_high p_value rows_needed threshold"
SCHEMA = {"status": pl.String, "rows": pl.Int64, "missing": pl.Int64, "reason": pl.String} | dict.fromkeys(
    NUMBERS.split(), pl.Float64
)
# Markup, escapes and separators of every format.
ODD_TEXT = '<b x="1">&amp; | `*[a](b)* @team #12 \\ \x1b[31m\x00\r\n::error::%0A ]]> \u202e\uffff 東京'


def result(status, value=None, interval=(None, None), bar=0.8, **more):
    margin = None if value is None or bar is None else value - bar
    low, high = interval
    known = {"status": status, "rows": 1000, "missing": 0, "value": value, "low": low, "high": high}
    return known | {"bar": bar, "margin": margin} | more


def outcome(rule, *results, by=None, **options):
    metric, operator = rule.split()[:2]
    options = {"measure": metric, "operator": operator, "location": Location("fraud.yaml", 7)} | options
    slices = by and pl.DataFrame(by, schema=dict.fromkeys(by, pl.String))
    return Outcome(rule, metric, table=pl.DataFrame(results, schema=SCHEMA), slices=slices, **options)


def report(*outcomes, **fields):
    fields = {"policy": "fraud.yaml", "rows": 1_204_311, "data": "predictions.parquet"} | fields
    return Report(NOW, "binary", outcomes=outcomes, **fields)


def passing():
    return report(outcome("recall >= 0.8", result("pass", 0.85, (0.82, 0.88))))


def mixed(**fields):
    paired = {"reference": 0.908, "difference_low": 0.002, "difference_high": 0.008, "p_value": 0.004}
    return report(
        outcome(
            "auc >= baseline - 0.005",
            result("pass", 0.913, (0.911, 0.915), 0.903, **paired),
            reference="baseline",
            confidence=0.95,
        ),
        outcome(
            "recall >= 0.7",
            result("fail", 0.641, (0.617, 0.664), 0.7),
            result("pass", 0.81, (0.79, 0.83), 0.7),
            result("waived", 0.6, (0.5, 0.69), 0.7, reason="relabelling under way"),
            result("skipped", bar=0.7, rows=12, reason="fewer than 200 rows"),
            by={"region": ["APAC", "EU", "US", None]},
        ),
        outcome("recall >= 0.8", result("fail", 0.796, (0.791, 0.801)), measure="recall overall"),
        outcome(
            "precision >= 0.95",
            result("fail", 0.9, (0.85, 0.93), 0.95),
            severity="warn",
            name="auto-block is safe",
        ),
        outcome(
            "f1 >= 0.8",
            result("inconclusive", 0.81, (0.78, None), rows_needed=12_345),
            confidence=0.95,
        ),
        outcome(
            "prevalence between 1% and 5%",
            result("pass", 0.0213, (0.0208, 0.0219), 0.01),
            upper_bar=0.05,
        ),
        outcome("staleness <= 26h", result("pass", 9000, bar=93_600, margin=84_600), unit="seconds"),
        decisions="score >= 0.5",
        filtered=40,
        notes=("The naive model would pass too.",),
        digests=Digests("a" * 64, {"predictions.parquet": "b" * 64}, "c" * 64),
        **fields,
    )


def invalid():
    error = DataError(
        "must be 0 or 1",
        "label",
        2,
        (Example(17, "2"), Example(None, None)),
        "Name the positive class with `positive`.",
        "p.csv",
    )
    return report(data_errors=(error, DataError("the file is empty")), rows=0)


def odd():
    check = outcome(
        "recall >= 0.8",
        result("fail", 0.5, reason=ODD_TEXT),
        by={ODD_TEXT: [ODD_TEXT]},
        name=ODD_TEXT,
        scope=ODD_TEXT,
        location=Location("a,b:c.yaml", 3),
    )
    error = DataError(ODD_TEXT, ODD_TEXT, 1, (Example(1, ODD_TEXT),), ODD_TEXT, ODD_TEXT)
    # A file name that is not UTF-8 reaches Python with a lone surrogate.
    names = {"data": "caf\udce9.csv", "policy": ODD_TEXT, "decisions": ODD_TEXT, "gate": ODD_TEXT}
    return report(check, data_errors=(error,), notes=(ODD_TEXT,), **names)


def many_slices(count, name="shop"):
    """The values rise evenly from 0 to 1, so four fifths of the slices fail."""
    value = pl.int_range(count, eager=True) / count
    table = pl.DataFrame([result("pass")], schema=SCHEMA)[[0] * count].with_columns(
        value=value,
        low=value * 0.9,
        high=value * 0.9 + 0.1,
        margin=value - 0.8,
        status=pl.when(value < 0.8).then(pl.lit("fail")).otherwise(pl.lit("pass")),
    )
    slices = pl.select(pl.int_range(count).cast(pl.String).str.zfill(6).alias(name))
    return Outcome("recall >= 0.8", "recall", "recall", table, slices, ">=")


def crowded(**fields):
    """More of everything than any page can show, in text that grows when it is escaped."""
    wide = "&<東" * 500
    check = replace(many_slices(30, wide), name=wide)
    error = DataError(wide, wide, 1, (Example(1, wide),) * 50, wide, wide)
    trend = [(NOW - timedelta(hours=n), n % 7 / 7) for n in range(1, 1000)]
    return report(
        *[check] * 300,
        data_errors=(error,) * 300,
        notes=(wide,) * 300,
        data=wide,
        policy=wide,
        decisions=wide,
        trends={"recall": trend},
        digests=Digests("a" * 64, {f"{n}{wide}": "b" * 64 for n in range(300)}),
        **fields,
    )


REPORTS = [passing, mixed, invalid, odd, report]
