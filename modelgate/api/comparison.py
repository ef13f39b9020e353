"""Comparing models, from Python."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal

import numpy as np

from modelgate.api.arguments import EngineName, PathLike, as_list, in_utc
from modelgate.api.choosing import objective_of, require_fit, with_checks
from modelgate.api.inputs import given_tables, local_paths
from modelgate.api.report_files import ReportFiles
from modelgate.choice import candidates as find
from modelgate.choice.comparison import FORMATS, Comparison
from modelgate.choice.ranking import rank, with_verdicts
from modelgate.engine.memory import within_memory
from modelgate.errors import PolicyError
from modelgate.gate.judge import DEFAULT_CONFIDENCE
from modelgate.gate.run import blank_report
from modelgate.policy.load import PolicySource, load_policy
from modelgate.policy.model import Columns
from modelgate.policy.rules import reads_reference
from modelgate.readers.open import describe
from modelgate.report.files import format_of
from modelgate.report.wording import unique_names


def compare(
    data: object,
    metric: str,
    *,
    candidates: str | Sequence[str] = (),
    candidates_in: str | None = None,
    better: Literal["higher", "lower"] | None = None,
    policy: PolicySource = None,
    rules: str | Sequence[str] = (),
    task: str | None = None,
    label: str | None = None,
    target: str | None = None,
    score: str | None = None,
    prediction: str | None = None,
    id: str | Sequence[str] = (),
    positive: str | int | None = None,
    threshold: float | None = None,
    labels: object = None,
    baseline: object = None,
    drift_from: object = None,
    first_run: bool = False,
    now: datetime | str | None = None,
    report: PathLike | Sequence[PathLike] | None = None,
    engine: EngineName | None = None,
) -> Comparison:
    """Rank models by `metric`, best first. Raises PolicyError or InvalidData.

    `candidates` names their columns, or `candidates_in` the column that tells their stacked rows apart.
    With neither, `data` is a list of tables, or a mapping from names to tables. Each candidate is gated
    by the policy's checks and by `rules`, if there are any. `better` is "higher" or "lower", for a metric
    that does not say so itself, such as the mean of a grade.
    """
    wanted, moment = as_list(candidates), in_utc(now)
    if any(format_of(path) not in FORMATS for path in as_list(report)):
        raise PolicyError("A comparison is written as .json, .md or .html.")
    with ReportFiles(as_list(report)) as files:
        if wanted and (candidates_in, score, prediction) != (None, None, None):
            raise PolicyError(
                "--candidate names the outputs. Leave out --candidates-in, --score and --prediction."
            )
        named_tables = {} if wanted or candidates_in is not None else _named_tables(data)
        roles = {"label": label, "target": target, "score": score, "prediction": prediction}
        settings = {"task": task, "positive": positive, "threshold": threshold}
        written = load_policy(policy, require_checks=False)
        if id:
            written = replace(written, columns=Columns(written.columns | {"id": tuple(as_list(id))}))
        tables = given_tables(
            written, next(iter(named_tables.values()), data), labels, baseline, drift_from, engine
        )
        others = (path for own in named_tables.values() for path in local_paths(replace(tables, data=own)))
        files.refuse_inputs([*local_paths(tables), *others, written.path], [written.history])
        files.blank()

        with with_checks(written, tables, moment, metric, as_list(rules), roles, settings) as (loaded, given):
            check = replace(
                objective_of(loaded, metric, better), confidence=loaded.confidence or DEFAULT_CONFIDENCE
            )
            if any(each.rule.reference == "previous" for each in loaded.checks) and not first_run:
                raise PolicyError("A comparison reads no history. Give --first-run to skip `previous`.")
            if reads_reference(check.rule):
                raise PolicyError(
                    f"{metric} needs a reference table, so it cannot rank models. Make it a rule."
                )
            if wanted:
                entries = find.in_columns(loaded, given, wanted, check.rule.call)
            elif candidates_in is not None:
                entries = find.in_rows(loaded, given, candidates_in, moment)
            else:
                entries = find.in_tables(loaded, given, named_tables)
            if len(entries) < 2:
                raise PolicyError(f'There is only one candidate, "{entries[0].name}". Give two or more.')
            require_fit(entries[0].policy, check)
            facts = blank_report(loaded, given, moment)
            facts = replace(facts, data=f"{len(named_tables)} tables") if named_tables else facts
            with np.errstate(all="ignore"), within_memory():
                found = rank(entries, check, facts, in_columns=bool(wanted))
            if loaded.checks:
                found = with_verdicts(found, entries, moment, first_run)
        files.write(found)  # type: ignore[arg-type]
        return found


def _named_tables(data: object) -> dict[str, object]:
    if isinstance(data, Mapping) and data:
        return {str(name): table for name, table in data.items()}
    if isinstance(data, list | tuple) and len(data) > 1:
        return dict(zip(unique_names(map(describe, data)), data, strict=True))
    raise PolicyError(
        "Say where the candidates are: --candidate COLUMN for each, --candidates-in COLUMN for stacked rows, "
        "or one file for each."
    )
