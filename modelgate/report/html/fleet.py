"""Several gates as one offline page: a line for each, which opens to show its report."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from modelgate.report.html import badge, header, note, page, standing_of, style_sheet
from modelgate.report.html.markup import Html, tag

if TYPE_CHECKING:
    from modelgate.report.fleet import FleetReport, GateResult

_STYLE = """
.modelgate.fleet {
  > header { margin-bottom: 20px; }
  > details, > .notes { margin-top: 8px; }
  > details { background: var(--card); border: 1px solid var(--rule); border-radius: 10px; overflow: hidden; }
  > details > summary { padding: 10px 16px; cursor: pointer;
    strong { display: inline-block; min-width: 9.5em; color: var(--tone); }
    b { margin-right: 12px; }
  }
  .modelgate { padding: 16px; border-top: 1px solid var(--rule); }
}
"""


def render_fleet(fleet: FleetReport) -> str:
    return page(f"{fleet.verdict.upper()}: {fleet.headline}", fleet_fragment(fleet))


def fleet_fragment(fleet: FleetReport) -> str:
    notes = list(map(note, fleet.notes))
    # Several open reports would bury the list of gates.
    one_failed = sum(gate.report is not None and not gate.passed for gate in fleet.gates) == 1
    return tag(
        "div.modelgate.fleet",
        tag("style", style_sheet(), Html(_STYLE)),
        header(fleet.verdict, fleet.headline, [f"{fleet.time:%Y-%m-%d %H:%M:%S} UTC"]),
        *(
            _gate(gate, is_open=not gate.passed and (one_failed or gate.report is None))
            for gate in fleet.worst_first
        ),
        tag("div.notes", *notes) if notes else "",
    )


def _gate(gate: GateResult, *, is_open: bool) -> Html:
    if gate.report is None:
        body = tag("article.problem", *(tag("p", line) for line in gate.error_lines))
    else:
        # The page has the style sheet once, for all gates.
        body = Html(re.sub(r"(?s)<style>.*?</style>", "", gate.report._repr_html_(), count=1))
    line = badge(gate.verdict), " ", tag("b", gate.name), " ", tag("small", gate.headline)
    summary = tag(f"summary.{standing_of(gate.verdict)}", *line)
    return tag("details", summary, body, open="") if is_open else tag("details", summary, body)
