"""A gate that finds its inputs before it runs, so that the caller can keep reports from overwriting them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

from modelgate.api.arguments import EngineName, PathLike, as_list
from modelgate.api.digests import model_digest, stamp
from modelgate.errors import BadData, PolicyError
from modelgate.policy.load import PolicySource, load_policy

if TYPE_CHECKING:
    import polars as pl

    from modelgate.api.lazy_report import LazyReport
    from modelgate.gate.run import Run


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a caller adds to a policy, or puts in the place of the policy's own."""

    rules: str | Sequence[str] = ()
    label: str | None = None
    target: str | None = None
    score: str | None = None
    prediction: str | None = None
    labels: object = None
    baseline: object = None
    first_run: bool = False
    drift_from: object = None
    history: PathLike | None = None
    model: PathLike | None = None
    engine: EngineName | None = None
    schema: object = None
    rows: PathLike | None = None


class PreparedGate:
    def __init__(self, source: PolicySource, data: object, options: Options) -> None:
        """Reads no data. Raises PolicyError."""
        roles = {role: getattr(options, role) for role in ("label", "target", "score", "prediction")}
        policy = load_policy(source, rules=as_list(options.rules), columns=roles, schema=options.schema)
        # Polars is imported only now, so that a bad policy is refused at once.
        from modelgate.api.inputs import given_tables, local_paths

        self.policy, self._options = policy, options
        self.given = given_tables(
            policy, data, options.labels, options.baseline, options.drift_from, options.engine
        )
        if options.rows is not None:
            from modelgate.readers.source import open_local

            if self.given.opener is not open_local:
                raise PolicyError(
                    "--rows needs row numbers, and on Spark rows have no order. "
                    "Leave it out, or check the failing slice on the local engine."
                )
            self.given = replace(self.given, numbered=True)
        self.history = policy.history if options.history is None else options.history
        self._model = policy.model if options.model is None else options.model
        self._tables = local_paths(self.given)
        # These are the policy and the files that it extends. A check from anywhere else has no line.
        policies = {policy.path, *(each.location.source for each in policy.checks if each.location.line)}
        self.inputs = [*self._tables, *policies, *(schema.path for schema in policy.schemas), self._model]

    def run(self, now: datetime, *, hash_data: bool) -> LazyReport:
        """Without `hash_data` or a history, the data's digests wait until the report is written."""
        from modelgate.api.lazy_report import Extras, LazyReport
        from modelgate.gate.run import run
        from modelgate.policy.digest import digest
        from modelgate.report.model import Digests

        policy, first_run = self.policy, self._options.first_run
        named_by = f"{policy.path or 'policy'}: model" if self._options.model is None else "--model"
        model = None if self._model is None else model_digest(self._model, named_by)
        digests = Digests(digest(policy), model=model)
        stamps = {path: stamp(path) for path in self._tables}

        def finish(done: Run) -> LazyReport:
            # The files of a Delta table are known only now, and never change.
            read = {str(file): (file.absolute(), stamps.get(file) or stamp(file)) for file in done.files}
            extras = Extras(done.table, read)
            if hash_data or self.history is not None:
                extras.hash_files()
            report = replace(done.report, digests=digests)
            if self._options.rows is not None:
                extras.rows, notes = _rows_of(done, self._options.rows)
                report = replace(report, notes=(*report.notes, *notes))
            return LazyReport.of(report, extras)

        if self.history is None:
            return finish(run(policy, self.given, now, first_run=first_run))
        from modelgate.run_history.run import run_with_history

        report = run_with_history(self.history, policy, self.given, now, first_run=first_run, finish=finish)
        assert isinstance(report, LazyReport)
        return report


def _rows_of(done: Run, path: PathLike) -> tuple[pl.DataFrame | None, list[str]]:
    """The rows behind the run's failures, and what its report says of them. They never change the verdict."""
    from modelgate.engine.memory import within_memory
    from modelgate.gate.failing_rows import failing_rows

    name = os.fspath(path)
    if done.table is None:
        return None, [f"no rows are written to {name}, since no check was judged"]
    try:
        with within_memory():
            rows, notes = failing_rows(done)
    except BadData as bad:
        return None, [f"no rows are written to {name}: {bad.errors[0].problem}"]
    return rows, [f"rows behind the failures, written to {name}: {rows.height:,}"] * bool(rows.height) + notes
