"""When `diff` passes, no table passes the new policy and fails the old one."""

import itertools
import random

import numpy as np
import polars as pl
import pytest

import modelgate
from modelgate.policy.load import load_policy
from modelgate.policy_diff.compare import changes

SEED = 0
NOW = "2027-01-01"


def random_table(seed, *, holes=False):
    chance = np.random.default_rng(seed)
    rows = int(chance.choice([8, 20, 60, 200]))
    label = np.arange(rows) % 2
    columns = {
        "label": label,
        "score": np.where(chance.random(rows) < chance.choice([0.7, 0.9, 1]), label, 1 - label) * 0.6 + 0.2,
        "old": chance.random(rows) * chance.choice([0.4, 1]),
        "flag": (chance.random(rows) < chance.choice([0, 0.1])) * 1.0,
        "site": np.array(["a", "b"])[np.arange(rows) // 2 % chance.choice([1, 2, 2])],
    }
    if holes:
        columns["flag"][: chance.choice([0, 1, 3])] = np.nan
    return pl.DataFrame(columns, nan_to_null=True)


def assert_sound(policies, passes):
    """`passes` has a row for each policy, and a column for each table."""
    telling = 0
    for (old, passes_old), (new, passes_new) in itertools.permutations(zip(policies, passes, strict=True), 2):
        # Only a pair that some table tells apart can be misjudged.
        if (passes_new & ~passes_old).any():
            telling += 1
            assert changes(old, new)[0].rank == "looser", changes(old, new)
    assert telling >= len(policies)


RULES = {
    "recall": [">= 0.6", ">= 0.75", "> 0.75", ">= 1", "between 0.6 and 0.9", "<= 0.9"],
    "mean(column=flag)": ["<= 0", "<= 0.1", "< 0.1", "between 0 and 0.2"],
    "selection_rate": [">= baseline", ">= baseline - 0.1", ">= baseline - 10%", ">= baseline + 10%"],
}
OPTIONS = [
    [{}, {"confidence": 0.6}, {"confidence": 0.99}],
    [{}, {"inconclusive": "pass"}],
    [{}, {"min_rows": 5}, {"min_rows": 11}],
    [{}, {"expect": "b"}],
    [{}, {"waiver": {"until": "2027-06-01", "reason": "new", "slice": "b"}}],
]


@pytest.mark.parametrize("metric", RULES)
def test_checks(metric):
    chance, settings = random.Random(SEED), {"baseline": {"score": "old"}, "allow_constant": True}
    checks = []
    # Each variant differs from its family in one way, since those are the pairs that may be ranked.
    for _ in range(2):
        choices = [[{"check": f"{metric} {rule}"} for rule in RULES[metric]], *OPTIONS]
        family = [chance.choice(each) for each in choices]
        for at, each in enumerate(choices):
            variants = ([*family[:at], other, *family[at + 1 :]] for other in each)
            checks += [
                {"by": "site"} | dict(item for part in own for item in part.items()) for own in variants
            ]
    checks = list({repr(check): check for check in checks}.values())
    # Checks of one metric do not affect each other, so one run judges them all.
    reports = [
        modelgate.check(random_table([SEED, n]), settings | {"checks": checks}, now=NOW) for n in range(6)
    ]
    passes = np.array([[not outcome.blocks for outcome in report.outcomes] for report in reports]).T
    assert_sound([load_policy(settings | {"checks": [check]}) for check in checks], passes)


EXTRAS = [
    {},
    {"max_missing": 0},
    {"max_missing": 0.1},
    {"where": "site = 'a'"},
    {"derive": {"score": "label"}},
    {"derive": {"unread": "absent + 1"}},
    {"baseline": {"score": "absent"}},
    {"threshold": 0.1},
    {"checks": ["mean(column=flag) <= 1"]},
    {"checks": [{"check": "mean(column=absent) <= 0", "severity": "warn"}]},
    {"checks": [{"check": "precision >= 1", "severity": "warn"}]},
    {"schema": {"columns": {"flag": {"le": 0, "nullable": True}}}},
    {"schema": {"columns": {"flag": {"le": 1}}}},
]


def test_whole_policies():
    shared = ["recall >= 0.75", "rows <= 59"]
    policies = [
        load_policy({"max_missing": 0.2} | extra | {"checks": shared + extra.get("checks", [])})
        for extra in EXTRAS
    ]
    tables = [random_table([SEED, n], holes=True) for n in range(6)]
    passes = [[modelgate.check(table, policy, now=NOW).passed for table in tables] for policy in policies]
    assert_sound(policies, np.array(passes))
