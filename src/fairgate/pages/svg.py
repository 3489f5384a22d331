"""SVG elements, scales and axes. Text and attributes are escaped here and nowhere else."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from markupsafe import Markup, escape


def element(name: str, *content: str, **attributes: str | float) -> Markup:
    """`class_` and `text_anchor` become `class` and `text-anchor`."""
    pairs = "".join(f' {key.rstrip("_").replace("_", "-")}="{_written(value)}"' for key, value in attributes.items())
    return Markup(f"<{name}{pairs}>{''.join(map(escape, content))}</{name}>")


def _written(value: str | float) -> str:
    return escape(value) if isinstance(value, str) else f"{round(value, 1):g}"


def picture(width: float, height: float, description: str, shapes: Iterable[Markup]) -> Markup:
    box = f"0 0 {width:g} {height:g}"
    return element("svg", *shapes, viewBox=box, width=width, height=height, role="img", aria_label=description)


def line(x1: float, y1: float, x2: float, y2: float, style: str) -> Markup:
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, class_=style)


def box(x: float, y: float, width: float, height: float, style: str) -> Markup:
    return element("rect", x=x, y=y, width=width, height=height, class_=style)


def label(x: float, y: float, text: str, anchor: str = "middle", longest: int = 80) -> Markup:
    shown = text if len(text) <= longest else text[: longest - 1] + "…"
    return element("text", shown, x=x, y=y, text_anchor=anchor)


def path(points: Iterable[tuple[float, float]], style: str) -> Markup:
    return element("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points), class_=style)


def marker(x: float, y: float, shape: str, style: str, size: float = 4) -> Markup:
    if shape == "circle":
        return element("circle", cx=x, cy=y, r=size, class_=style)
    if shape == "square":
        return box(x - size, y - size, 2 * size, 2 * size, style)
    reach = size * 1.4
    corners = [(x, y - reach), (x + reach, y), (x, y + reach), (x - reach, y)]
    if shape == "triangle":
        corners = [(x, y - reach), (x + reach, y + size), (x - reach, y + size)]
    return path([*corners, corners[0]], style)


@dataclass(frozen=True)
class Scale:
    """From values to pixels. A value beyond the range is drawn at its edge."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def around(cls, values: Iterable[float | None], start: float, end: float) -> Self:
        known = [value for value in values if value is not None and math.isfinite(value)] or [0.0]
        margin = (max(known) - min(known)) * 0.08 or 0.05
        return cls(min(known) - margin, max(known) + margin, start, end)

    def __call__(self, value: float) -> float:
        share = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return self.start + share * (self.end - self.start)

    def ticks(self) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / 5
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [(count * step, f"{count * step:g}") for count in steps]


def axes(
    x: Scale, y: Scale, x_title: str, y_title: str, x_ticks: Sequence[tuple[float, str]] | None = None
) -> list[Markup]:
    shapes = [line(x.start, y.start, x.end, y.start, "axis"), label(2, y.end - 10, y_title, "start")]
    for value, text in y.ticks():
        shapes += [line(x.start, y(value), x.end, y(value), "grid"), label(x.start - 5, y(value) + 4, text, "end")]
    for value, text in x.ticks() if x_ticks is None else x_ticks:
        shapes += [line(x(value), y.start, x(value), y.start + 4, "axis"), label(x(value), y.start + 17, text)]
    return [*shapes, label((x.start + x.end) / 2, y.start + 34, x_title)]
