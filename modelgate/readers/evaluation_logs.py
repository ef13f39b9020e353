"""How to read the logs of Inspect, promptfoo and deepeval, which evaluate language models.

A sample that errored or was never graded has missing grades. So has one that the log counts but lacks.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import sha256
from itertools import product, repeat
from typing import Any, NamedTuple

from modelgate.readers.part import refusal

Row = dict[str, Any]

# How the tools begin their JSON files.
LOG_START = re.compile(
    rb'\W*(version":\s*\d+,\s*"status":\s*"\w+",\s*"eval|evalId":[^,[{]*,\s*"results'
    rb'|(testFile":[^,[{]*,\s*")?testCases|testRunData)"'
)
MOST_PROMISED = 10_000_000
# "failed" is not among these, since test runners say so of a complete run in which a test failed.
_UNFINISHED = (
    *("pending", "started", "running", "in_progress", "incomplete"),
    *("cancelled", "canceled", "aborted", "interrupted", "killed", "crashed", "error"),
)
# promptfoo's `failureReason` for an error, as opposed to a failed assertion.
_PROMPTFOO_ERROR = 2


class Tool(NamedTuple):
    # The paths of the lists that hold its samples.
    lists: tuple[str, ...]
    # Each of its samples has at least one of these keys.
    markers: tuple[str, ...]
    # The keys that hold most of a log's bytes. They are kept only if the policy names them.
    transcripts: tuple[str, ...]
    # The keys that a sample's row gains or changes.
    graded: Callable[[Row], Row]
    # How many samples the log says that it holds.
    promised: Callable[[Row], int]

    def wrote(self, item: object) -> bool:
        return isinstance(item, dict) and any(key in item for key in self.markers)


def _at_path(document: Any, path: str) -> Any:
    for key in path.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _total(document: object, *paths: str) -> int:
    counts = (_int_if_whole(_at_path(document, path)) for path in paths)
    return sum(count for count in counts if isinstance(count, int))


def _int_if_whole(value: object) -> object:
    """A program that rewrites a log may turn 2 into 2.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _case_id(*parts: object) -> str:
    """An id that is the same for each repeat of a test case, and in each run."""
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _inspect_graded(sample: Row) -> Row:
    scores = sample.get("scores")
    is_ungraded = sample.get("error") or sample.get("invalidation")
    return {"scores": None if is_ungraded else scores or None, "error": sample.get("error")}


def _inspect_samples(log: Row) -> tuple[list[Any], range]:
    """The ids and the epochs that were to be run."""
    ids = _at_path(log, "eval.dataset.sample_ids")
    epochs = min(_total(log, "eval.config.epochs") or 1, MOST_PROMISED + 1)
    return ids if isinstance(ids, list) else [], range(1, epochs + 1)


def _inspect_promised(log: Row) -> int:
    ids, epochs = _inspect_samples(log)
    return max(len(ids) * len(epochs), _total(log, "results.total_samples"))


def _promptfoo_graded(result: Row) -> Row:
    case = [_at_path(result, f"testCase.{key}") for key in ("vars", "description", "assert")]
    case = case if any(case) else [result.get("vars") or result.get("testIdx")]
    # A failed assertion sets `error` too. A test without assertions is written as a success.
    errored = result.get("failureReason") == _PROMPTFOO_ERROR or _at_path(result, "response.error")
    errored = errored or (
        result.get("error") and not result.get("failureReason") and not result.get("gradingResult")
    )
    is_ungraded = errored or _at_path(result, "gradingResult.reason") == "No assertions"
    grades = ("success", "score", "namedScores", "gradingResult")
    return {"case_id": _case_id(*case), **{key: None if is_ungraded else result.get(key) for key in grades}}


def _deepeval_graded(case: Row) -> Row:
    listed = case.get("metricsData")
    metrics: Row = {}
    has_error = False
    for metric in listed if isinstance(listed, list) else ():
        name = str(_at_path(metric, "name"))
        # A metric that is used twice, as with two thresholds, has the same name both times.
        while name in metrics:
            name += "_"
        grades = {key: _at_path(metric, key) for key in ("score", "success")}
        metrics[name] = None if _at_path(metric, "error") else grades
        has_error |= metrics[name] is None
    asked = [case.get(key) for key in ("input", "expectedOutput", "context", "scenario", "turns")]
    success = case.get("success") if metrics and not has_error else None
    return {
        "case_id": _case_id(asked if any(asked) else case.get("name")),
        "success": success,
        "metrics": metrics or None,
    }


_INSPECT = Tool(
    lists=("samples",),
    markers=("epoch",),
    transcripts=(
        *("messages", "events", "events_data", "timelines", "attachments"),
        *("store", "error_retries", "input", "output"),
    ),
    graded=_inspect_graded,
    promised=_inspect_promised,
)
_PROMPTFOO = Tool(
    lists=("results.results",),
    markers=("testIdx", "promptIdx", "testCase", "gradingResult"),
    transcripts=("prompt", "response", "testCase", "gradingResult"),
    graded=_promptfoo_graded,
    promised=lambda log: _total(log.get("results"), "stats.successes", "stats.failures", "stats.errors"),
)
_DEEPEVAL = Tool(
    lists=(
        "testCases",
        "conversationalTestCases",
        "testRunData.testCases",
        "testRunData.conversationalTestCases",
    ),
    markers=("metricsData", "runDuration", "actualOutput"),
    transcripts=("metricsData", "trace", "turns", "actualOutput", "context", "retrievalContext"),
    graded=_deepeval_graded,
    promised=lambda log: _total(
        log, "testPassed", "testFailed", "testRunData.testPassed", "testRunData.testFailed"
    ),
)
TOOLS = {path: tool for tool in (_INSPECT, _PROMPTFOO, _DEEPEVAL) for path in tool.lists}


def is_log(document: object) -> bool:
    """Whether a document is from one of the tools, in whatever order its keys are."""
    lists = ((tool, _at_path(document, path)) for path, tool in TOOLS.items())
    has_samples = any(isinstance(rows, list) and rows and tool.wrote(rows[0]) for tool, rows in lists)
    return has_samples or isinstance(_at_path(document, "eval.task"), str)


def refuse_unfinished(log: Mapping[str, Any], source: str, records: str | None = None) -> None:
    """The status may be that of the document, or of any object on the way to its `records`."""
    key, dot, rest = (records or "").partition(".")
    if dot and isinstance(log.get(key), dict):
        refuse_unfinished(log[key], source, rest)
    status = log.get("status")
    is_inspect = isinstance(log.get("eval"), dict)
    if str(status).lower() in _UNFINISHED or (is_inspect and status != "success"):
        problem = f"is the log of a run that did not finish: its status is {json.dumps(status)[:40]}"
        raise refusal(source, problem, "Run the evaluation again, or resume it, and gate the new log.")


def sample_key(sample: Row) -> tuple[str, str]:
    return str(_int_if_whole(sample.get("id"))), str(_int_if_whole(sample.get("epoch")))


def absent_rows(tool: Tool, log: Row, found: int, seen: set[tuple[str, str]], source: str) -> Iterator[Row]:
    """A row for each sample that the log promises, beyond those `found`. `seen` holds their `sample_key`."""
    if (promised := tool.promised(log)) > max(MOST_PROMISED, found):
        raise refusal(source, f"promises over {MOST_PROMISED:,} samples, and holds {found:,}")
    named: Iterable[Row] = ({"id": id, "epoch": epoch} for id, epoch in product(*_inspect_samples(log)))
    for row in named:
        if sample_key(row) not in seen:
            found += 1
            yield row | {"scores": None}
    yield from repeat({}, promised - found)
