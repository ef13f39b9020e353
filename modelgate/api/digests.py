"""Ties a report to the policy, the data files and the model of its run."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from modelgate.api.artifact import file_digest, model_digest
from modelgate.gate.run import Run
from modelgate.policy.digest import digest
from modelgate.policy.model import Policy
from modelgate.report.model import Digests, Report

# What changes when a file is written or replaced; None if it is gone.
Stamp = tuple[int, ...] | None


class Digester:
    """Made before the run. Data files are hashed after it: `at_once`, or when the report is first written."""

    def __init__(
        self, policy: Policy, files: Iterable[Path], model: str | os.PathLike[str] | None, *, at_once: bool
    ) -> None:
        self._digests = Digests(digest(policy), model=None if model is None else model_digest(model))
        self._stamps = {file: _stamp(file) for file in files}
        self._at_once = at_once

    def attach(self, run: Run) -> Report:
        # The files of a Delta table are known only now, and never change.
        files = {str(file): (file.absolute(), self._stamps.get(file) or _stamp(file)) for file in run.files}
        report = replace(run.report, digests=self._digests)
        sign = partial(_with_data_digests, files)
        return sign(report) if self._at_once else replace(report, sign=sign)


def _with_data_digests(files: Mapping[str, tuple[Path, Stamp]], report: Report) -> Report:
    assert report.digests is not None
    digests = {}
    for name, (path, stamp) in files.items():
        with suppress(OSError):
            found = file_digest(path)
            if _stamp(path) == stamp:
                digests[name] = found
    notes = [
        f"{name} has changed or gone since it was read, so it has no digest"
        for name in files
        if name not in digests
    ]
    return replace(report, digests=replace(report.digests, data=digests), notes=(*report.notes, *notes))


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
