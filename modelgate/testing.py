"""An assertion for tests written in Python, under pytest or unittest."""

from typing import Any

from modelgate.api import check
from modelgate.policy.load import PolicySource
from modelgate.report.model import Report

# Keeps this module out of unittest's tracebacks, as __tracebackhide__ does for pytest's.
__unittest = True


def assert_passes(data: object = None, policy: PolicySource = None, **options: Any) -> Report:
    """Return the report of `modelgate.check` if it passes, and raise AssertionError with its text if not."""
    __tracebackhide__ = True
    report = check(data, policy, **options)
    if not report.passed:
        raise AssertionError(str(report))
    return report
