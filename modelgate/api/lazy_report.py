"""The report that `check` returns. Its charts and its data's digests take time, so they wait until needed."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modelgate.api.digests import Stamp, data_digests
from modelgate.report.model import Report

if TYPE_CHECKING:
    import polars as pl

    from modelgate.report.charts import Charts
    from modelgate.report.files import Format
    from modelgate.table.table import Table


@dataclass
class Extras:
    """What the charts and the digests are made from, and each of them once it has been made."""

    table: Table | None = None
    files: Mapping[str, tuple[Path, Stamp]] = field(default_factory=dict)
    charts: Charts | None = None
    digests: dict[str, str] | None = None
    # The rows behind the failures, if they were asked for.
    rows: pl.DataFrame | None = None

    def draw(self) -> None:
        if self.table:
            from modelgate.gate.charts import table_charts

            self.charts, self.table = table_charts(self.table), None

    def hash_files(self) -> None:
        if self.digests is None:
            self.digests = data_digests(self.files)

    def __getstate__(self) -> dict[str, Any]:
        # The table must not travel with the report.
        self.draw()
        return vars(self)


@dataclass(frozen=True, eq=False, repr=False)
class LazyReport(Report):
    extras: Extras = field(default_factory=Extras)

    @classmethod
    def of(cls, report: Report, extras: Extras) -> LazyReport:
        return cls(**_values(report), extras=extras)

    def plain(self, *, charts: bool = False) -> Report:
        """An ordinary Report with the extras that have been made so far. `charts` has those drawn first."""
        extras = self.extras
        if charts:
            extras.draw()
        report = replace(Report(**_values(self)), charts=extras.charts)
        if extras.digests is None or report.digests is None:
            return report
        gone = (name for name in extras.files if name not in extras.digests)
        notes = (f"{name} has changed or gone since it was read, so it has no digest" for name in gone)
        return replace(
            report, digests=replace(report.digests, data=extras.digests), notes=(*report.notes, *notes)
        )

    def render(self, format: Format) -> str:
        return self.plain(charts=format == "html").render(format)

    def write(self, path: str | os.PathLike[str]) -> None:
        self.extras.hash_files()
        super().write(path)

    def _repr_html_(self) -> str:
        return self.plain(charts=True)._repr_html_()


def _values(report: Report) -> dict[str, Any]:
    return {each.name: getattr(report, each.name) for each in fields(Report)}
