"""A policy as Dagster asset checks."""

# Dagster reads annotations at run time, so they cannot be postponed here.
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import dagster as dg

from modelgate.api import check
from modelgate.api.arguments import as_list
from modelgate.gate.naming import measure_name
from modelgate.integrations.names import check_title, identifiers
from modelgate.policy.load import PolicySource, load_policy
from modelgate.report import wording
from modelgate.report.findings import summary_lines
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome


def asset_checks(
    asset: dg.AssetsDefinition | dg.AssetKey | str | Sequence[str],
    policy: PolicySource,
    *,
    name: str = "gate",
    load_asset: bool = True,
    **options: Any,
) -> dg.AssetChecksDefinition:
    """An asset check for each of the policy's checks, and one for the verdict, all from one run of the gate.

    The data is the asset's value or, with `load_asset=False`, the policy's `data:`. `name` starts every
    check's name. `options` are those of `modelgate.check`.
    """
    loaded = load_policy(policy, rules=as_list(options.pop("rules", None)))
    # Named without the bar, so that a check keeps its history when the bar is edited.
    labels = ["verdict", *(f"{c.name or ''} {measure_name(c)}" for c in loaded.checks)]
    verdict, *names = (f"{name}_{own}" for own in identifiers(labels, ascii_only=True))
    # Checks that are not partitioned as their asset is would load every partition.
    spec = partial(dg.AssetCheckSpec, asset=asset)
    if isinstance(asset, dg.AssetsDefinition) and asset.partitions_def:
        spec = partial(spec, partitions_def=asset.partitions_def)
    specs = [
        spec(own, description=check_title(c), blocking=c.severity == "error")
        for own, c in zip(names, loaded.checks, strict=True)
    ]
    specs.append(spec(verdict, description="The gate passes.", blocking=True))
    key = specs[0].asset_key

    def results(data: object) -> Iterator[dg.AssetCheckResult]:
        report = check(data, loaded, **options)
        for index, own in enumerate(names):
            if report.data_errors:
                blocks = loaded.checks[index].severity == "error"
                yield _result(own, False, blocks, "Not checked: the data is invalid.", {"status": "invalid"})
            else:
                yield _check_result(own, report.outcomes[index])
        yield _verdict_result(verdict, report)

    define = dg.multi_asset_check(
        name=f"{key.to_python_identifier()}_{name}",
        specs=specs,
        ins={"data": dg.AssetIn(key)} if load_asset else None,
    )
    return define(results if load_asset else lambda: results(None))


def _check_result(name: str, outcome: Outcome) -> dg.AssetCheckResult:
    (shown,) = outcome.led_by_overall(outcome.worst(1))[:1]
    fields = {field: getattr(shown, field) for field in ("value", "low", "high", "bar", "reference", "rows")}
    if shown.status == "undefined":
        del fields["value"]
    fields |= {"status": outcome.status, "slice": wording.slice_text(shown.slice) or None}
    metadata = {field: value for field, value in fields.items() if value is not None}
    return _result(
        name, outcome.status == "pass", outcome.blocks, "\n".join(summary_lines(outcome)), metadata
    )


def _verdict_result(name: str, report: Report) -> dg.AssetCheckResult:
    metadata = {
        "verdict": report.verdict,
        "rows": report.rows,
        "report": dg.MetadataValue.md(report.render("markdown")),
    }
    return _result(name, report.passed, not report.passed, wording.headline(report), metadata)


def _result(
    name: str, passed: bool, blocks: bool, text: str, metadata: dict[str, Any]
) -> dg.AssetCheckResult:
    severity = dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN
    return dg.AssetCheckResult(
        check_name=name, passed=passed, severity=severity, description=text, metadata=metadata
    )
