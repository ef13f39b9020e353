from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

import modelgate
from modelgate.init.table_draft import draft_table
from modelgate.table.given import Given

NOW = datetime(2026, 1, 1, tzinfo=UTC)
WORDS = np.array(
    [
        "the",
        "a",
        "parcel",
        "was",
        "late",
        "early",
        "broken",
        "fine",
        "thanks",
        "refund",
        "please",
        "why",
        "not",
        "again",
    ]
)


def sample(seed, rows):
    """Each seed is a later batch of one feed: its ids and times move on, and the rest is drawn alike."""
    r, start = np.random.default_rng(seed), seed * 100_000

    def gaps(values, share):
        return pl.Series(values).scatter(np.flatnonzero(r.random(rows) < share), None)

    return pl.DataFrame(
        {
            "order_id": start + np.arange(rows),
            "row": start + np.arange(rows),
            "key": [r.bytes(16).hex() for _ in range(rows)],
            "customer_id": r.integers(0, rows**2, rows),
            "day": np.datetime64("2020-01-01") + (seed * 3 + r.integers(0, 3, rows)).astype("m8[D]"),
            "created_at": 1_700_000_000 + start + r.integers(0, 80_000, rows),
            "comment": [" ".join(words) for words in r.choice(WORDS, (rows, 6))],
            "height": r.normal(170, 10, rows),
            "margin": r.normal(3, 1, rows),
            "amount": r.lognormal(3, 1.5, rows).round(2),
            "claim": r.pareto(1.2, rows) * (r.random(rows) < 0.2),
            "change": r.standard_t(2, rows),
            "rate": r.beta(2, 5, rows),
            "share": r.random(rows),
            "age": r.integers(18, 91, rows),
            "visits": r.poisson(3, rows),
            "crashes": r.poisson(0.02, rows),
            "region": r.choice(["EU", "US", "APAC"], rows, p=[0.5, 0.3, 0.2]),
            "plan": r.choice(["free", "paid", "staff"], rows, p=[0.7, 0.3 - 1 / rows, 1 / rows]),
            "city": [f"city {number}" for number in r.zipf(1.7, rows)],
            "active": r.random(rows) < 0.9,
            "seldom_missing": gaps(r.normal(size=rows), 1 / rows),
            "often_missing": gaps(r.exponential(size=rows), 0.4),
        }
    )


def drafted(table):
    return yaml.safe_load(draft_table(Given(table), {}, "", NOW))


@pytest.mark.parametrize(("seed", "rows"), list(enumerate([12, 60, 400, 2000])))
def test_a_second_sample_passes(seed, rows):
    trusted = sample(seed, rows)
    policy = drafted(trusted)
    report = modelgate.check(sample(seed + 100, rows // 2), policy, drift_from=trusted)
    assert report.passed, str(report)


@pytest.fixture(scope="module")
def guarded():
    trusted = sample(1, 2000).select(
        "order_id", "comment", "height", "amount", "rate", "share", "region", "visits"
    )
    policy = drafted(trusted)
    later = sample(2, 2000).select(trusted.columns)
    return lambda change: modelgate.check(change(later), policy, drift_from=trusted).verdict


def on_some(column, value):
    """Changes 2% of the rows."""
    some = pl.int_range(pl.len()) % 50 == 0
    return lambda table: table.with_columns(pl.when(some).then(pl.lit(value)).otherwise(column).alias(column))


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda table: table, "pass"),
        (lambda table: table.with_columns(pl.col("height") / 2.54), "fail invalid"),
        (lambda table: table.with_columns(pl.col("amount") / 100), "fail"),
        (lambda table: table.with_columns(pl.col("share") * 100), "invalid"),
        (lambda table: table.with_columns(rate="share", share="rate"), "fail invalid"),
        (lambda table: table.with_columns(region="comment", comment="region"), "fail"),
        (lambda table: table.with_columns(amount=pl.lit(None, pl.Float64)), "fail"),
        (lambda table: table.with_columns(comment=pl.lit(None, pl.String)), "fail"),
        (lambda table: table.drop("comment"), "invalid"),
        (lambda table: table.head(900), "fail"),
        (on_some("region", "LATAM"), "fail"),
        (on_some("visits", 14), "fail"),
        (on_some("height", None), "fail"),
        (on_some("amount", -1.0), "invalid"),
        (on_some("order_id", 7), "invalid"),
    ],
)
def test_a_broken_feed_does_not_pass(guarded, change, verdict):
    assert guarded(change) in verdict.split()


def test_columns_get_their_natural_bounds():
    r, rows = np.random.default_rng(0), 1000
    table = {
        "age": r.integers(18, 80, rows),
        "amount": r.lognormal(4, 0.6, rows),
        "churned": r.binomial(1, 0.3, rows),
        "is_fraud": np.arange(rows) % 100 // 99,
        "risk": r.beta(2, 5, rows),
        "crashes": np.arange(rows) % 100 // 99,
        "margin": r.normal(4, 1, rows),
    }
    columns = drafted(pl.DataFrame(table))["schema"]["columns"]
    assert [rules.get("ge") for rules in columns.values()] == [0, 0, 0, 0, 0, 0, None]
    assert [columns[name].get("le") for name in ("churned", "is_fraud", "risk", "crashes")] == [1, 1, 1, None]


def test_a_column_with_a_role_has_its_own_rule_beside_the_star():
    trusted = pl.DataFrame({name: [0.5, 1.5] * 100 for name in ("a", "b", "c", "Score")})
    policy = drafted(trusted)
    rules = [check.split()[0] for check in policy["checks"] if "missing" in check]
    assert rules == ['missing(column="*")', "missing(column=Score)"]
    emptied = trusted.with_columns(Score=pl.lit(None, pl.Float64))
    assert modelgate.check(emptied, policy, drift_from=trusted).verdict == "fail"


def test_times_in_whole_numbers_may_move_on(tmp_path):
    def month(number):
        r, path = np.random.default_rng(number), tmp_path / f"{number}.csv"
        days = r.integers(1, 29, 200)
        seen = 1_767_225_600 + (number * 31 + days) * 86_400
        times = {
            "ymd": 20260000 + number * 100 + days,
            "seen": seen,
            "ns": seen * 10**9,
            "ym": 202600 + number,
        }
        periods = {"fiscal_year": 2025 + number, "month": number, "birth_year": r.integers(1950, 2000, 200)}
        pl.DataFrame(times | periods).write_csv(path)
        return path

    policy = drafted(month(1))
    assert {rules["dtype"] for rules in policy["schema"]["columns"].values()} == {"int64"}
    assert [check.split()[0] for check in policy["checks"] if "psi" in check] == ["psi(column=birth_year)"]
    assert modelgate.check(month(2), policy, drift_from=tmp_path / "1.csv").passed


@pytest.mark.parametrize("codes", [[2**60 + 1, 2**61 + 3], [1, 2**53 + 1]])
def test_categories_too_long_for_a_float_are_guarded(codes):
    trusted = pl.DataFrame({"hashed": codes * 100})
    policy = drafted(trusted)
    assert modelgate.check(trusted.reverse(), policy, drift_from=trusted).passed
    assert modelgate.check(trusted + 1, policy, drift_from=trusted).verdict == "fail"


def test_a_change_of_unit_fails_even_on_few_rows():
    trusted, later = (sample(seed, 30).select("height") for seed in (1, 2))
    assert modelgate.check(later / 2.54, drafted(trusted), drift_from=trusted).verdict == "fail"


def test_unusual_columns_pass_and_a_small_table_still_needs_its_values():
    def table(day):
        r = np.random.default_rng(day)
        hashes = r.integers(2**63, 2**64, 8, dtype=np.uint64)
        ratios = [np.inf, *r.random(7)]
        return pl.DataFrame(
            {"hash": hashes, "ratio": ratios, "made": [f"{day}.01.2026"] * 8, "none": [None] * 8}
        )

    policy = drafted(table(20))
    assert modelgate.check(table(21), policy, drift_from=table(20)).passed
    emptied = table(21).with_columns(ratio=pl.lit(None, pl.Float64))
    assert modelgate.check(emptied, policy, drift_from=table(20)).verdict == "fail"


def test_the_command_names_the_trusted_table_and_uses_patterns(cli):
    for seed, name in enumerate(["trusted.csv", "next.csv"]):
        r = np.random.default_rng(seed)
        features = {f"f_{number}": r.normal(size=2000) for number in range(4)}
        pl.DataFrame(features).hstack(sample(seed, 2000).select("day", "region")).write_csv(name)
    assert "modelgate check DATA -p policy.yaml" in cli("init --schema trusted.csv").output
    policy = yaml.safe_load(Path("policy.yaml").read_text("utf-8"))
    assert (policy["drift_from"], policy["schema"]["columns"]["day"]["dtype"]) == ("trusted.csv", "date")
    assert policy["checks"] == [
        "count >= 1000",
        'missing(column="*") <= reference + 0.005',
        'psi(column="f_*") <= 0.2',
        "psi(column=region) <= 0.2",
        "unseen(column=region) <= 0.5%",
    ]
    assert cli("check next.csv -p policy.yaml").exit_code == 0
    assert cli("init --schema trusted.csv --label region -o other.yaml").exit_code == 2


@pytest.mark.parametrize(
    "name", ["no", "010", "a: b #c", 'it\'s "x"', "x\nchecks: []", "a*b", "größe (m)", "score"]
)
def test_names_and_values_stay_text(name):
    table = pl.DataFrame({name: ["\nchecks: []", "# b"] * 100, "x": [0.5, 1.5] * 100, "y": [1, 2] * 100})
    policy = drafted(table)
    assert list(policy["schema"]["columns"]) == table.columns
    emptied = table.with_columns(pl.lit(None, pl.String).alias(name))
    assert modelgate.check(emptied, policy, drift_from=table).verdict == "fail"
