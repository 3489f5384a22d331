"""What the fits of a composition study show, and how sure that is."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

from fairgate.metrics.arrays import Floats, Integers
from fairgate.studies.mixes import Design, Fit
from fairgate.studies.statistics import kruskal_wallis

LEVEL = 0.05


@dataclass(frozen=True)
class Effect:
    """One test group's AUCPR for one class, along the arms from its least data to its most."""

    group: int
    label: int | None  # None for the mean over classes
    values: Floats  # (arms, repeats)
    statistic: float
    kruskal_p: float
    placebo_p: float  # times the number of effects in the study
    detectable: float  # the smallest loss that would have cleared the placebos

    @property
    def loss(self) -> float:
        return float(self.values[-1].mean() - self.values[0].mean())

    @property
    def shown(self) -> bool:
        return self.kruskal_p < LEVEL and self.placebo_p < LEVEL


def effects(design: Design, results: Mapping[Fit, Floats]) -> list[Effect]:
    """Kruskal-Wallis sees only the noise between repeats, and those share one test set and one pool of training
    rows. The placebos show what that sharing alone does to the same contrast, so an effect has to clear both."""
    series = list(_series(design, results))
    critical = stats.t.isf(LEVEL / max(len(series), 1), design.placebos)
    found = []
    for group, label, values, noise in series:
        p = stats.t.sf((values[-1].mean() - values[0].mean()) / noise, design.placebos)
        statistic, kruskal_p = kruskal_wallis(list(values))
        found.append(Effect(group, label, values, statistic, kruskal_p, min(1.0, p * len(series)), critical * noise))
    return found


def _series(design: Design, results: Mapping[Fit, Floats]) -> Iterator[tuple[int, int | None, Floats, float]]:
    """For each tested group and class: its AUCPR by arm and repeat, and the noise of a loss."""
    for at, (group, ladder) in enumerate(design.ladders.items()):
        real = np.array([[results[Fit(arm, n)][at] for n in range(design.repeats)] for arm in ladder])
        least, most = (
            np.array([results[Fit(arm, n, placebo=True)][at] for n in range(design.placebos)])
            for arm in (ladder[0], ladder[-1])
        )
        defined = np.flatnonzero(~np.isnan(real[0, 0]))
        if len(design.sizes) == 2:
            defined = defined[defined == 1]
        cases = np.bincount(design.labels[design.testing & (design.groups == group)], minlength=len(design.sizes))
        reported: dict[int | None, Integers] = {None: defined} if len(defined) > 1 else {}
        reported |= {int(design.classes[place]): np.array([place]) for place in defined}
        for label, places in reported.items():
            placebo_noise = math.sqrt(np.square((most - least)[:, places].mean(axis=1)).mean())
            # Near an AUCPR of 1 most placebos lose nothing, yet one misplaced person costs this much.
            one_person = np.linalg.norm(1 / cases[design.classes[places]]) / len(places)
            yield group, label, real[..., places].mean(axis=2), max(placebo_noise, float(one_person))
