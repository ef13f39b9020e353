"""The README's chart: each tool's time and peak memory, as bars."""

from html import escape

from benchmarks.case import OURS
from benchmarks.judge import amount

WIDTH, TOP, ROW, BAR = 760, 92, 30, 18
# Each panel's quantity, heading, left edge and longest bar.
PANELS = (("seconds", "Time", 130, 270), ("megabytes", "Peak memory", 490, 180))
# The chart has its own background, as a page's theme need not be the one that the browser reports.
STYLE = """
text { font: 14px system-ui, sans-serif; fill: #1f2328 }
rect { fill: #8c959f } .page { fill: #fff } rect.ours { fill: #0969da }
.quiet { fill: #59636e; font-size: 12px } .title, text.ours { font-weight: 600 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } rect { fill: #6e7681 } .page { fill: #0d1117 } rect.ours { fill: #58a6ff }
  .quiet { fill: #9198a1 }
}
"""


def text(x: float, y: float, style: str, words: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{escape(words)}</text>'


def chart(title: str, machine: str, tools: dict[str, dict]) -> str:
    height = TOP + ROW * len(tools) + 8
    parts = [text(16, 28, "title", title), text(16, 48, "quiet", f"Shorter is better. {machine}")]
    parts += [text(left, TOP - 12, "quiet", heading) for _, heading, left, _ in PANELS]
    for row, name in enumerate(sorted(tools, key=lambda name: tools[name]["seconds"])):
        top, style = TOP + ROW * row, "ours" if name == OURS else "peer"
        parts.append(text(16, top + 14, style, name))
        for quantity, _, left, longest in PANELS:
            value = tools[name][quantity]
            length = max(1, longest * value / max(each[quantity] for each in tools.values()))
            parts.append(f'<rect x="{left}" y="{top}" width="{length:.1f}" height="{BAR}" class="{style}"/>')
            parts.append(text(left + length + 6, top + 14, style, amount(value, quantity)))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}">\n'
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n"
        f'<rect class="page" width="{WIDTH}" height="{height}" rx="8"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
