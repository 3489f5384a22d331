"""From each person's attributions to figures that may be shared."""

import numpy as np
import pandas as pd

from fairgate.metrics.arrays import Floats, Integers
from fairgate.records.explanations import FeatureEffect, SwarmCell

_MOST_GROUPS = 12
_MOST_CELLS = 40
_MOST_SWARMS = 15
_ROWS_PER_CELL = 5


def shown_groups(membership: pd.Series, fewest: int) -> dict[str, Integers]:
    """The positions of each group that has at least `fewest` rows; only the largest groups, if there are many."""
    sizes = membership.value_counts()
    names = sorted(sizes[sizes >= fewest].index[:_MOST_GROUPS])
    return {name: np.flatnonzero(membership.isin([name])) for name in names}


def draw_sample(groups: pd.DataFrame, overall: int, per_group: int, fewest: int) -> tuple[Integers, int]:
    """Rows to explain, from rows in random order, and how many of the leading ones stand for everybody.

    The rest top up small groups. Subtracting the groups' means from the overall mean must not isolate a few people,
    so a remainder of fewer than `fewest` rows is left out.
    """
    overall, per_group = max(overall, 2 * fewest), max(per_group, fewest)
    chosen = np.zeros(len(groups), dtype=bool)
    for _, membership in groups.items():
        for members in shown_groups(membership, fewest).values():
            chosen[members[:per_group]] = True
    chosen[:overall] = True
    while True:
        sample = np.flatnonzero(chosen)
        remainders = [sample[sample >= overall]]
        for _, membership in groups.iloc[sample].items():
            remainders.append(sample[~membership.isin(shown_groups(membership, fewest)).to_numpy()])
        exposed = [rows for rows in remainders if 0 < len(rows) < fewest]
        if not exposed:
            return sample, int(chosen[:overall].sum())
        chosen[np.concatenate(exposed)] = False


def levels_of(frame: pd.DataFrame) -> Floats:
    """Each number's rank within its column, from 0 to 1; NaN for text and for gaps."""
    ranks = frame.select_dtypes(["number", "bool"]).astype(float).rank()
    span = ranks.max() - ranks.min()
    return ((ranks - ranks.min()) / span.where(span > 0)).reindex(columns=frame.columns).to_numpy(float)


def effects(names: list[str], values: Floats, levels: Floats, fewest: int) -> tuple[FeatureEffect, ...]:
    sizes = np.abs(values).mean(axis=0)
    return tuple(
        FeatureEffect(
            feature=names[column],
            mean_absolute=rounded(sizes[column]),
            direction=_direction(values[:, column], levels[:, column], fewest),
            swarm=_swarm(values[:, column], levels[:, column], fewest) if place < _MOST_SWARMS else (),
        )
        for place, column in enumerate(np.argsort(-sizes, kind="stable"))
    )


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _direction(values: Floats, levels: Floats, fewest: int) -> float | None:
    known = ~np.isnan(levels)
    if known.sum() < fewest or not np.ptp(values[known]) or not np.ptp(levels[known]):
        return None
    return round(float(np.corrcoef(pd.Series(values[known]).rank(), pd.Series(levels[known]).rank())[0, 1]), 2)


def _swarm(values: Floats, levels: Floats, fewest: int) -> tuple[SwarmCell, ...]:
    """Bins of equal size. A bin sits at the mean of its middle half, so an outlier does not show."""
    count = int(np.clip(len(values) // max(fewest, _ROWS_PER_CELL), 1, _MOST_CELLS))
    cells = []
    for members in np.array_split(np.argsort(values, kind="stable"), count):
        quarter = len(members) // 4
        centre = values[members[quarter : len(members) - quarter]].mean()
        known = levels[members][~np.isnan(levels[members])]
        level = round(float(known.mean()), 2) if len(known) >= max(fewest, len(members) / 2) else None
        cells.append(SwarmCell(attribution=rounded(centre), level=level, rows=len(members)))
    return tuple(cells)
