"""A chart in SVG. Lines differ in dash as well as in colour."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby

from modelgate.report.charts import Point
from modelgate.report.html.axis import Axis
from modelgate.report.html.markup import Html, join, short, tag

_WIDTH, _TOP, _RIGHT = 300, 8, 12
_SHADES = 6


class Plot:
    def __init__(self, x: Axis, y: Axis, x_title: str = "", y_title: str = "", height: int = 216) -> None:
        self.x, self.y = x, y
        self.left = 10 + 6 * max((len(label) for _, label in y.ticks), default=0) + (16 if y_title else 0)
        self.width, self.height = _WIDTH - _RIGHT - self.left, height
        self.bottom = _TOP + height
        self.full_height = self.bottom + (38 if x_title else 22)
        self.legend: dict[str, Html] = {}
        self.parts = self._frame(x_title, y_title)

    def line(self, style: str, points: Iterable[Point], label: str = "") -> None:
        if path := self._path(points):
            self.parts.append(tag(f"polyline.{style}", points=path))
            self._add_to_legend(label, tag(f"polyline.{style}", points="0,6 22,6"))

    def dots(self, style: str, points: Iterable[Point], label: str = "", radius: float = 4) -> None:
        for x, y in (self._place(*point) for point in points):
            self.parts.append(tag(f"circle.{style}", cx=x, cy=y, r=radius))
            self._add_to_legend(label, tag(f"circle.{style}", cx=11, cy=6, r=radius))

    def area(self, style: str, points: Iterable[Point]) -> None:
        self.parts.append(tag(f"polygon.{style}", points=self._path(points)))

    def cells(self, grid: Sequence[Sequence[float]]) -> None:
        """Shade a square grid that fills the plot: darker for more, on a square-root scale."""
        most = max(map(max, grid))
        paths = [""] * _SHADES
        for i, column in enumerate(grid):
            for j, share in enumerate(column):
                if share > 0:
                    paths[math.ceil(math.sqrt(share / most) * _SHADES) - 1] += f"M{i} {j}h1v1h-1z"
        shades = [
            tag("path", d=d, opacity=f"{(n + 1) / (_SHADES + 2):.2f}") for n, d in enumerate(paths) if d
        ]
        scale = f"{self.width / len(grid):.3f} {-self.height / len(grid):.3f}"
        self.parts.append(
            tag("g.cells", *shades, transform=f"translate({self.left} {self.bottom}) scale({scale})")
        )

    def figure(self, title: str, caption: str = "") -> Html:
        box = f"0 0 {_WIDTH} {self.full_height}"
        drawing = tag("svg.plot", *self.parts, viewBox=box, role="img", aria_label=title)
        return figure(title, caption, drawing, tag("p.legend", *self.legend.values()))

    def _place(self, x: float, y: float) -> Point:
        return self.left + self.x(x) * self.width, self.bottom - self.y(y) * self.height

    def _path(self, points: Iterable[Point]) -> str:
        places = (",".join(map(short, self._place(*point))) for point in points)
        return " ".join(place for place, _ in groupby(places))

    def _add_to_legend(self, label: str, sample: Html) -> None:
        if label:
            self.legend[label] = legend_entry(sample, label)

    def _frame(self, x_title: str, y_title: str) -> list[Html]:
        grid, labels = "", []
        for value, label in self.x.ticks:
            x, _ = self._place(value, self.y.low)
            grid += f"M{short(x)} {_TOP}v{self.height}"
            labels.append(tag("text", label, x=x, y=self.bottom + 15))
        for value, label in self.y.ticks:
            _, y = self._place(self.x.low, value)
            grid += f"M{self.left} {short(y)}h{self.width}"
            labels.append(tag("text.end", label, x=self.left - 6, y=y + 3.5))
        if x_title:
            labels.append(tag("text", x_title, x=self.left + self.width / 2, y=self.bottom + 33))
        if y_title:
            labels.append(
                tag("text", y_title, transform=f"translate(10 {_TOP + self.height // 2}) rotate(-90)")
            )
        return [
            tag("path.grid", d=f"{grid}M{self.left} {_TOP}h{self.width}v{self.height}H{self.left}z"),
            *labels,
        ]


def legend_entry(sample: Html, label: str) -> Html:
    return tag("span", tag("svg", sample, width=22, height=12, aria_hidden="true"), label)


def figure(title: str, caption: str, *body: Html) -> Html:
    return tag("figure", tag("figcaption", tag("b", title), tag("small", caption)), join(*body))
