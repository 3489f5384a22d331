"""Plots, drawn from the aggregates alone, so that they can show nothing that the record does not."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fairgate.records.explanations import ERRORS, Attribution, Explanations, FeatureShift, SwarmCell

_FEATURES = 15
_FEATURES_BY_GROUP = 10
_MOST_PANELS = 12
_LONGEST_NAME = 34
_BLUE, _GREY = "#0072b2", "#9aa0a6"
_LEVELS = LinearSegmentedColormap.from_list("levels", [_BLUE, "#8f5fa8", "#d55e00"]).with_extremes(bad=_GREY)
_STYLE = {
    "text.parse_math": False,  # a column may be called "$x$"
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # a fixed place spares a costly search for one
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
}


def plots(explanations: Explanations) -> dict[str, bytes]:
    """PNG files by name."""
    files: dict[str, bytes] = {}
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for name, figure in _figures(explanations):
            stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:100]
            picture = io.BytesIO()
            FigureCanvasAgg(figure).print_png(picture, metadata={"Software": None})  # type: ignore[no-untyped-call]
            files[f"{stem}_{len(files)}.png" if f"{stem}.png" in files else f"{stem}.png"] = picture.getvalue()
    return files


def _figures(explanations: Explanations) -> Iterator[tuple[str, Figure]]:
    overall = [part for part in explanations.attributions if part.attribute is None]
    views = [("", overall, [f"Class {_short(part.explained_class)}" for part in overall], _FEATURES)]
    sets: dict[tuple[str, str], list[Attribution]] = {}
    for part in explanations.attributions:
        if part.attribute is not None:
            sets.setdefault((part.attribute, part.explained_class), []).append(part)
    for (attribute, explained), parts in sets.items():
        suffix = f" by {_short(attribute)}" + (f" for {_short(explained)}" if len(overall) > 1 else "")
        views.append((suffix, parts, [_short(part.group or "", 22) for part in parts], _FEATURES_BY_GROUP))
    for suffix, parts, titles, most in views:
        if not parts:
            continue
        method = "attention" if parts[0].is_attention else "shap"
        panels = [f"{title}\n{part.rows:,} rows" for title, part in zip(titles, parts, strict=True)][:_MOST_PANELS]
        features = _leading(parts, most)
        yield f"{method} bar{suffix}", _bars(parts, panels, features, suffix)
        if any(effect.swarm for part in parts for effect in part.effects):
            yield f"{method} beeswarm{suffix}", _beeswarm(parts, panels, features, suffix)
    shifts = explanations.corrected.shifts if explanations.corrected else ()
    for (attribute, error), found in groupby(shifts, key=lambda shift: (shift.attribute, shift.error)):
        yield f"lime by {attribute}{f' {ERRORS[error]}' * bool(error)}", _before_and_after(attribute, list(found))


def _leading(parts: Sequence[Attribution], most: int) -> list[str]:
    totals: dict[str, float] = {}
    for part in parts:
        for effect in part.effects:
            totals[effect.feature] = totals.get(effect.feature, 0) + effect.mean_absolute
    return sorted(totals, key=lambda feature: -totals[feature])[:most]


def _short(text: str, most: int = _LONGEST_NAME) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - most // 2 :]}"


def _panels(heading: str, caption: str, titles: Sequence[str], features: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """Panels side by side, with a line for each feature. Margins are in inches: a layout engine doubles the cost."""
    names = [_short(feature) for feature in features]
    left = 0.3 + 0.085 * max(map(len, names), default=0)
    width, height = left + max(6.0, 1.7 * len(titles)), 1.65 + 0.3 * len(names)
    figure = Figure((width, height), dpi=100)
    figure.subplots_adjust(left / width, 0.8 / height, 1 - 0.25 / width, 1 - 0.8 / height, wspace=0.15)
    figure.text(0.15 / width, 1 - 0.15 / height, heading, va="top", fontsize=11, fontweight="bold")
    figure.text(left / width, 0.12 / height, caption, color="#444444")
    panels = list(figure.subplots(1, len(titles), sharex=True, squeeze=False)[0])
    for panel, title in zip(panels, titles, strict=True):
        panel.set(title=title, ylim=(len(names) - 0.4, -0.6), yticks=[])
        panel.xaxis.set_major_locator(MaxNLocator(6 if len(titles) == 1 else 3))
        panel.axvline(0, color="#444444", linewidth=0.6)
    for line, name in enumerate(names):
        panels[0].text(-0.02, line, name, ha="right", va="center", transform=panels[0].get_yaxis_transform())
    return figure, panels


def _bars(parts: Sequence[Attribution], titles: Sequence[str], features: Sequence[str], suffix: str) -> Figure:
    caption = f"Mean absolute contribution ({parts[0].unit})"
    figure, panels = _panels(f"What the model relies on{suffix}", caption, titles, features)
    for panel, part in zip(panels, parts, strict=False):
        sizes = {effect.feature: effect.mean_absolute for effect in part.effects}
        panel.hlines(range(len(features)), 0, [sizes.get(name, 0) for name in features], _BLUE, linewidth=13)
    panels[0].set_xlim(left=0)
    return figure


def _beeswarm(parts: Sequence[Attribution], titles: Sequence[str], features: Sequence[str], suffix: str) -> Figure:
    towards = f"class {_short(parts[0].explained_class)}" if suffix else "the class"
    caption = (
        f"SHAP value ({parts[0].unit}); right of zero is towards {towards}.\n"
        "A dot is a bin of people. Blue: low values; orange: high; grey: categories or missing."
    )
    figure, panels = _panels(f"Which way features push{suffix}", caption, titles, features)
    places = [cell.attribution for part in parts for effect in part.effects for cell in effect.swarm]
    step = (np.ptp(places) or 1) * len(panels) / 110
    for panel, part in zip(panels, parts, strict=False):
        swarms = {effect.feature: effect.swarm for effect in part.effects}
        lines = [swarms.get(name, ()) for name in features]
        cells = [cell for swarm in lines for cell in swarm]
        heights = [line + offset for line, swarm in enumerate(lines) for offset in _stacked(swarm, step)]
        colours = _LEVELS(np.array([cell.level for cell in cells], dtype=float))
        panel.scatter([cell.attribution for cell in cells], heights, s=14, c=colours, linewidths=0)
    return figure


def _stacked(swarm: Sequence[SwarmCell], step: float) -> list[float]:
    """Offsets that spread dots which would otherwise cover each other."""
    offsets: list[float] = []
    for _, pile in groupby(swarm, key=lambda cell: round(cell.attribution / step)):
        size = len(list(pile))
        offsets.extend((np.arange(size) - (size - 1) / 2) * min(0.16, 0.7 / size))
    return offsets


def _before_and_after(attribute: str, shifts: Sequence[FeatureShift]) -> Figure:
    groups = {group: list(found) for group, found in groupby(shifts, key=lambda shift: shift.group)}
    largest = sorted(shifts, key=lambda shift: -max(abs(shift.before), abs(shift.after)))
    features = list(dict.fromkeys(shift.feature for shift in largest))[:_FEATURES_BY_GROUP]
    figure, panels = _panels(
        f"{ERRORS[shifts[0].error].capitalize()} that debiasing corrected, by {_short(attribute)}",
        "Mean LIME weight towards the true class.\nGrey: before debiasing; blue: after.",
        [f"{_short(group, 22)}\n{found[0].cases} cases" for group, found in groups.items()],
        features,
    )
    for panel, found in zip(panels, groups.values(), strict=True):
        shown = [shift for shift in found if shift.feature in features]
        lines = np.array([features.index(shift.feature) for shift in shown])
        panel.hlines(lines - 0.18, 0, [shift.before for shift in shown], _GREY, linewidth=7)
        panel.hlines(lines + 0.18, 0, [shift.after for shift in shown], _BLUE, linewidth=7)
    return figure
