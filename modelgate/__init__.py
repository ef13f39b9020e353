"""The release gate for machine-learning models.

pytest would rewrite the asserts of a package that ships a plugin, but for this: PYTEST_DONT_REWRITE
"""

from importlib import import_module

# Not from typing, which is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from modelgate.api import check as check
    from modelgate.api import check_all as check_all
    from modelgate.api import enforce as enforce
    from modelgate.api.comparison import compare as compare
    from modelgate.api.evaluation import evaluate as evaluate
    from modelgate.api.evaluation import precision_recall as precision_recall
    from modelgate.api.history import history as history
    from modelgate.api.policy_diff import diff as diff
    from modelgate.api.schema import schema as schema
    from modelgate.api.thresholds import threshold as threshold
    from modelgate.api.weak_slices import weak_slices as weak_slices
    from modelgate.errors import GateFailed as GateFailed
    from modelgate.errors import InvalidData as InvalidData
    from modelgate.errors import PolicyError as PolicyError
    from modelgate.metrics.custom import metric as metric
    from modelgate.metrics.definition import Argument as Argument
    from modelgate.metrics.definition import Domain as Domain
    from modelgate.metrics.definition import Metric as Metric
    from modelgate.report.fleet import FleetReport as FleetReport
    from modelgate.report.model import Report as Report
    from modelgate.tasks.base import Role as Role
    from modelgate.tasks.base import Task as Task
    from modelgate.tasks.measures import mean_of as mean_of
    from modelgate.tasks.measures import share_of as share_of
    from modelgate.tasks.registry import task as task
    from modelgate.version import __version__ as __version__

# Imported on first use, so that `--help` and an idle pytest plugin load no Polars.
_HOMES = {
    "check": "api",
    "check_all": "api",
    "compare": "api.comparison",
    "threshold": "api.thresholds",
    "diff": "api.policy_diff",
    "enforce": "api",
    "evaluate": "api.evaluation",
    "precision_recall": "api.evaluation",
    "history": "api.history",
    "schema": "api.schema",
    "GateFailed": "errors",
    "InvalidData": "errors",
    "PolicyError": "errors",
    "weak_slices": "api.weak_slices",
    "metric": "metrics.custom",
    "task": "tasks.registry",
    **dict.fromkeys(("Task", "Role"), "tasks.base"),
    **dict.fromkeys(("Metric", "Argument", "Domain"), "metrics.definition"),
    **dict.fromkeys(("mean_of", "share_of"), "tasks.measures"),
    "Report": "report.model",
    "FleetReport": "report.fleet",
    "__version__": "version",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'modelgate' has no attribute '{name}'")
    return getattr(import_module(f"modelgate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
