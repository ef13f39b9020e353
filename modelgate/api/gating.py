"""Gating a model from Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from modelgate.api.arguments import EngineName, as_list, in_utc
from modelgate.api.report_files import ReportFiles
from modelgate.errors import PolicyError

if TYPE_CHECKING:
    from modelgate.policy.load import PolicySource
    from modelgate.report.model import Report

Frame = TypeVar("Frame")
PathLike = str | os.PathLike[str]


def check(
    data: object = None,
    policy: PolicySource = None,
    *,
    rules: str | Sequence[str] = (),
    label: str | None = None,
    target: str | None = None,
    score: str | None = None,
    prediction: str | None = None,
    labels: object = None,
    baseline: object = None,
    first_run: bool = False,
    drift_from: object = None,
    history: PathLike | None = None,
    now: datetime | str | None = None,
    model: PathLike | None = None,
    report: PathLike | Sequence[PathLike] | None = None,
    engine: EngineName | None = None,
    schema: object = None,
) -> Report:
    """Gate a model. A bad policy raises PolicyError; bad data gives a report whose verdict is `invalid`.

    `data` is a path, a Polars, pandas, Arrow or Spark table, or a dict of arrays; without it, the
    policy's own `data:` is read. `policy` is a path, a mapping or a list of rules. The keywords are
    the options of `modelgate check`.
    """
    with ReportFiles(as_list(report)) as files:
        from modelgate.policy.load import load_policy

        roles = {"label": label, "target": target, "score": score, "prediction": prediction}
        loaded = load_policy(policy, rules=as_list(rules), columns=roles, schema=schema)
        moment = in_utc(now)
        history, model = (
            loaded.history if history is None else history,
            loaded.model if model is None else model,
        )

        from modelgate.api.digests import model_digest, stamp
        from modelgate.api.inputs import given_tables, local_paths
        from modelgate.api.lazy_report import Extras, LazyReport
        from modelgate.gate.run import Run, run
        from modelgate.policy.digest import digest
        from modelgate.report.model import Digests

        given = given_tables(loaded, data, labels, baseline, drift_from, engine)
        tables = local_paths(given)
        # These are the policy and the files that it extends. A check from anywhere else has no line.
        policies = {loaded.path, *(each.location.source for each in loaded.checks if each.location.line)}
        files.refuse_inputs([*tables, *policies, model])
        files.blank()
        digests = Digests(digest(loaded), model=None if model is None else model_digest(model))
        stamps = {path: stamp(path) for path in tables}

        def finish(done: Run) -> Report:
            # The files of a Delta table are known only now, and never change.
            read = {str(file): (file.absolute(), stamps.get(file) or stamp(file)) for file in done.files}
            extras = Extras(done.table, read)
            if files.paths or history is not None:
                extras.hash_files()
            return LazyReport.of(replace(done.report, digests=digests), extras)

        if history is None:
            result = finish(run(loaded, given, moment, first_run=first_run))
        else:
            from modelgate.run_history.run import run_with_history

            result = run_with_history(history, loaded, given, moment, first_run=first_run, finish=finish)
        files.write(result)
        return result


def enforce(data: Frame, policy: PolicySource, **options: Any) -> Frame:
    """Return `data` if the model passes, and raise GateFailed otherwise. Takes the keywords of `check`."""
    if data is None:
        raise PolicyError("enforce needs a table, and got None.")
    check(data, policy, **options).raise_for_verdict()
    return data
