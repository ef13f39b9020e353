"""Gating a model from Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from modelgate.api.arguments import EngineName, PathLike, as_list, in_utc
from modelgate.api.report_files import ReportFiles
from modelgate.errors import PolicyError

if TYPE_CHECKING:
    from modelgate.policy.load import PolicySource
    from modelgate.report.model import Report

Frame = TypeVar("Frame")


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
    rows: PathLike | None = None,
    engine: EngineName | None = None,
    schema: object = None,
) -> Report:
    """Gate a model. A bad policy raises PolicyError; bad data gives a report whose verdict is `invalid`.

    `data` is a path, a Polars, pandas, Arrow or Spark table, or a dict of arrays; without it, the
    policy's own `data:` is read. `policy` is a path, a mapping or a list of rules. The keywords are
    the options of `modelgate check`, and win over the inputs that the policy names.
    """
    with ReportFiles(as_list(report), rows, [data, labels, baseline, drift_from]) as files:
        from modelgate.api.prepared_gate import Options, PreparedGate

        if isinstance(policy, str | os.PathLike) and os.path.isdir(policy):  # noqa: PTH112 (it may be a rule)
            raise PolicyError(f"{os.fspath(policy)} is a folder. Run its gates with modelgate.check_all.")
        options = Options(
            rules=rules,
            label=label,
            target=target,
            score=score,
            prediction=prediction,
            labels=labels,
            baseline=baseline,
            first_run=first_run,
            drift_from=drift_from,
            history=history,
            model=model,
            engine=engine,
            schema=schema,
            rows=rows,
        )
        gate, moment = PreparedGate(policy, data, options), in_utc(now)
        files.refuse_inputs(gate.inputs, [gate.history])
        files.blank()
        result = gate.run(moment, hash_data=bool(files.paths))
        if rows is not None:
            files.write_rows(result.extras.rows)
        files.write(result)
        return result


def enforce(data: Frame, policy: PolicySource, **options: Any) -> Frame:
    """Return `data` if the model passes, and raise GateFailed otherwise. Takes the keywords of `check`."""
    if data is None:
        raise PolicyError("enforce needs a table, and got None.")
    check(data, policy, **options).raise_for_verdict()
    return data
