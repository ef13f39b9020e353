"""Stored runs and reports are found by these values, which are the first release's."""

from pathlib import Path

import pytest

from modelgate.policy.digest import digest
from modelgate.policy.load import load_policy
from modelgate.run_history.folder import gate_name

CLASSES = {
    "task": "multiclass",
    "columns": {"scores": {"z": "pz", "a": "pa"}, "label": "y"},
    "baseline": {"scores": "q_*", "prediction": "o"},
    "checks": ["auc(average=macro) > 0.5"],
}
FORECAST = {
    "columns": {"quantiles": {"0.9": "b", "0.1": "a"}, "series": "s", "id": "i", "time": "t"},
    "baseline": {"where": "m = 'o'"},
    "where": "m='n'",
    "checks": ["pinball(q=0.9) < 1"],
}


@pytest.mark.parametrize(
    ("written", "digest_start", "gate"),
    [
        (["recall >= 0.8", "AUC > 70%"], "3b3609f718f98672ffb5a6c0", "rules@2f378f2a15bc"),
        (CLASSES, "8b3b009a0390dc0b3c4ae4d4", "rules@05c7268e9c18"),
        (FORECAST, "f4dcbe555d476fb8934553a0", "rules@23e6294a6f80"),
    ],
)
def test_digests_and_gate_names_never_change(written, digest_start, gate):
    policy = load_policy(written)
    assert digest(policy).startswith(digest_start)
    assert gate_name(policy, Path("runs")) == gate
