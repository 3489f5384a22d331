"""Charts as inline SVG. `description` is what a screen reader says. No chart depends on colour alone."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from markupsafe import Markup

from fairgate.pages.svg import Scale, axes, box, label, line, marker, path, picture

Limits = tuple[float | None, float | None]

_SHAPES = ("circle", "square", "triangle", "diamond")
_NAME_WIDTH = 150
_NAME_LETTERS = 23


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    low: float | None = None
    high: float | None = None
    name: str = ""


def interval(
    value: float | None,
    low: float | None,
    high: float | None,
    *,
    limits: Limits,
    span: Sequence[float | None],
    description: str,
) -> Markup:
    """An estimate and its interval over the allowed range. Charts that are given one `span` share a scale."""
    x = Scale.around([*span, *limits], 12, 228)
    left = x.start if limits[0] is None else x(limits[0])
    right = x.end if limits[1] is None else x(limits[1])
    shapes = [box(left, 2, right - left, 20, "allowed"), line(x.start, 12, x.end, 12, "grid")]
    narrow = right - left < 30
    for limit, outward in zip(limits, ("end", "start"), strict=True):
        if limit is not None:
            anchor = outward if narrow else "middle"
            shapes += [line(x(limit), 0, x(limit), 24, "limit"), label(x(limit), 35, f"{limit:g}", anchor)]
    if low is not None or high is not None:
        ends = (-math.inf if low is None else low, math.inf if high is None else high)
        shapes.append(line(x(ends[0]), 12, x(ends[1]), 12, "range"))
        for end in ends:
            # An arrow marks an end that lies beyond the chart.
            back = 6 if end < x.low else -6 if end > x.high else 0
            shapes.append(path([(x(end) + back, 7), (x(end), 12), (x(end) + back, 17)], "range"))
    if value is not None and x.low <= value <= x.high:
        shapes.append(marker(x(value), 12, "circle", "series0"))
    return picture(240, 38, description, shapes)


def time_series(
    times: Sequence[str],
    values: Sequence[float | None],
    lows: Sequence[float | None] = (),
    highs: Sequence[float | None] = (),
    *,
    limits: Limits = (None, None),
    flagged: Collection[str] = (),
    description: str,
) -> Markup:
    """Evenly spaced values with a band for their intervals. None leaves a gap; `flagged` times get a diamond."""
    x = Scale(-0.5, max(len(times), 1) - 0.5, 46, 450)
    # One thin window's interval must not flatten the rest, so the widest tenth may run off the chart.
    bounds = sorted(bound for bound in (*lows, *highs) if bound is not None)
    trim = len(bounds) // 20
    y = Scale.around([*values, *limits, *bounds[trim : len(bounds) - trim]], 190, 26)
    every = max(1, math.ceil(len(times) / 4))
    shapes = axes(x, y, "", "", [(place, times[place]) for place in range(0, len(times), every)])
    for known, run in groupby(enumerate(values), key=lambda item: item[1] is not None):
        points = [(place, value) for place, value in run if value is not None]
        if known and lows and highs:
            edges = [(place + side, place) for place, _ in points for side in (-0.5, 0.5)]
            top = [(x(edge), y.end if (high := highs[place]) is None else y(high)) for edge, place in edges]
            bottom = [(x(edge), y.start if (low := lows[place]) is None else y(low)) for edge, place in edges]
            shapes.append(path([*top, *reversed(bottom)], "band"))
        if known:
            shapes.append(path([(x(place), y(value)) for place, value in points], "trace series0"))
        if len(points) == 1 or len(times) <= 40:
            shapes += [marker(x(place), y(value), "circle", "series0", 2.2) for place, value in points]
    for limit in limits:
        if limit is not None:
            shapes += [line(x.start, y(limit), x.end, y(limit), "limit"), label(454, y(limit) + 4, "limit", "start")]
    for place, (time, value) in enumerate(zip(times, values, strict=True)):
        if time in flagged:
            shapes.append(marker(x(place), y.start if value is None else y(value), "diamond", "flag"))
    return picture(486, 214, description, shapes)


def plot(
    series: Mapping[str, Sequence[Point]],
    *,
    x_title: str,
    y_title: str,
    description: str,
    joined: Collection[str] = (),
    x_limits: Limits = (None, None),
    level: float | None = None,
    x_range: tuple[float, float] | None = None,
) -> Markup:
    """Named sets of points, each with its own shape, and a legend. A line runs through those in `joined`."""
    points = [point for members in series.values() for point in members]
    x = Scale(*x_range, 46, 410) if x_range else Scale.around([*(point.x for point in points), *x_limits], 46, 410)
    y = Scale.around([value for point in points for value in (point.y, point.low, point.high, level)], 220, 26)
    shapes = []
    if x_limits != (None, None):
        left = x.start if x_limits[0] is None else x(x_limits[0])
        right = x.end if x_limits[1] is None else x(x_limits[1])
        shapes.append(box(left, y.end, right - left, y.start - y.end, "allowed"))
        shapes += [line(x(limit), y.start, x(limit), y.end, "limit") for limit in x_limits if limit is not None]
    shapes += axes(x, y, x_title, y_title)
    shapes += [] if level is None else [line(x.start, y(level), x.end, y(level), "limit")]
    drawn = [(place, name, members) for place, (name, members) in enumerate(series.items()) if members]
    # Short names fit three to a line.
    across = 3 if all(len(name) <= 16 for name in series) else 2
    for slot, (place, name, members) in enumerate(drawn):
        # Shapes and colours cycle at different rates, so twenty series stay distinct.
        shape, style = _SHAPES[place % 4], f"series{place % 5}"
        shapes += _points(members, x, y, shape, style, name in joined)
        left, top = 52 + slot % across * 368 // across, 272 + slot // across * 18
        shapes += [marker(left, top, shape, style), label(left + 11, top + 4, name, "start", 27)]
    shapes += _names(dict.fromkeys(point for point in points if point.name), x, y)
    return picture(424, 266 + math.ceil(len(drawn) / across) * 18, description, shapes)


def calibration(points: Sequence[Point], *, description: str) -> Markup:
    """Observed rates against mean scores, beside the diagonal on which they would agree."""
    x, y = Scale(0, 1, 32, 190), Scale(0, 1, 170, 24)
    shapes = axes(x, y, "Mean score", "Observed rate", [(0, "0"), (0.5, "0.5"), (1, "1")])
    shapes += [line(x(0), y(0), x(1), y(1), "limit"), *_points(points, x, y, "circle", "series0", True, 2.5)]
    return picture(200, 210, description, shapes)


def columns(shares: Sequence[tuple[int, int, float]], bands: int, *, top: float, description: str) -> Markup:
    """A histogram of (first band, the band after its last, share), beside the level of an even spread."""
    x, y = Scale(0, bands, 36, 190), Scale(0, 105 * max(top, 1 / bands), 130, 24)
    shapes = axes(x, y, "Predictions", "Share, %", [(0.9, "lowest"), (bands - 0.9, "highest")])
    for start, end, share in shares:
        height = y(100 * share / (end - start))
        shapes.append(box(x(start) + 1, height, x(end) - x(start) - 2, y.start - height, "series0"))
    return picture(200, 170, description, [*shapes, line(x.start, y(100 / bands), x.end, y(100 / bands), "limit")])


def bars(lengths: Sequence[tuple[str, float]], *, description: str) -> Markup:
    """One labelled bar for each name. Lengths are zero or more."""
    x = Scale(0, max((length for _, length in lengths), default=0) or 1, _NAME_WIDTH + 8, 376)
    shapes = []
    for place, (name, length) in enumerate(lengths):
        top = 4 + place * 22
        shapes += [
            label(_NAME_WIDTH, top + 11, name, "end", _NAME_LETTERS),
            box(x.start, top, x(length) - x.start, 14, "series0"),
            label(x(length) + 5, top + 11, f"{length:.3f}", "start"),
        ]
    return picture(424, 4 + 22 * len(lengths), description, shapes)


def _names(points: Collection[Point], x: Scale, y: Scale) -> list[Markup]:
    """Points that nearly coincide share one label, of the first name and a plus sign."""
    clusters: list[list[Point]] = []
    for point in points:
        near = (c for c in clusters if abs(x(c[0].x) - x(point.x)) < 18 and abs(y(c[0].y) - y(point.y)) < 14)
        if (cluster := next(near, None)) is None:
            clusters.append(cluster := [])
        cluster.append(point)
    return [
        label(
            x(each[0].x),
            min(y(point.y) for point in each) - 8,
            min((point.name for point in each), key=lambda name: (len(name), name)) + "+" * (len(each) > 1),
            "middle",
        )
        for each in clusters
    ]


def _points(
    points: Sequence[Point], x: Scale, y: Scale, shape: str, style: str, joined: bool, size: float = 4
) -> list[Markup]:
    shapes = [path([(x(point.x), y(point.y)) for point in points], f"trace {style}")] if joined else []
    for point in points:
        if point.low is not None and point.high is not None:
            shapes.append(line(x(point.x), y(point.low), x(point.x), y(point.high), style))
        shapes.append(marker(x(point.x), y(point.y), shape, style, size))
    return shapes
