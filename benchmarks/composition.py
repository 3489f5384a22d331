"""How often the composition study claims an effect, with none planted and with one, on synthetic cohorts."""

import numpy as np

from benchmarks.harness import report
from fairgate.project.study_settings import CompositionSettings
from fairgate.studies.mix_effects import LEVEL, Effect, effects
from fairgate.studies.mixes import leave_out, vary_share

FEATURES = 8


def simulate(seed: int, people: int, classes: int, groups: int, planted: bool, gap: float = 1.5) -> list[Effect]:
    """One study with a nearest-centroid learner. With `planted`, group 0 shows its classes in other features."""
    random = np.random.default_rng(seed)
    labels, members = random.integers(classes, size=people), random.integers(groups, size=people)
    rows = random.normal(size=(people, FEATURES))
    rows[np.arange(people), np.where(planted & (members == 0), FEATURES - 1 - labels, labels)] += gap
    names, settings = [str(group) for group in range(groups)], CompositionSettings()
    if groups == 2:
        design = vary_share(labels, members, names, 0, settings, 1, seed)
    else:
        design = leave_out(labels, members, names, settings, 1, seed)
    results = {}
    for fit in design.fits():
        training, _ = design.draw(fit)
        centres = np.array([rows[training[labels[training] == label]].mean(axis=0) for label in design.classes])
        closeness = np.exp(-np.square(rows[design.testing, None] - centres).sum(axis=2) / 2)
        results[fit] = design.measure(closeness / closeness.sum(axis=1, keepdims=True))
    return effects(design, results)


def main(quick: bool = False) -> None:
    studies = 10 if quick else 300
    for people, classes, groups, gap in (
        (189, 5, 2, 1.5),
        (189, 5, 5, 1.5),
        (189, 5, 2, 4),
        (2000, 2, 2, 1.5),
        (2000, 2, 5, 1.5),
    ):
        name = f"{people} people, {classes} classes {gap} apart, {groups} groups"
        runs = [simulate(seed, people, classes, groups, False, gap) for seed in range(studies)]
        alone = np.mean([any(effect.kruskal_p < LEVEL / len(run) for effect in run) for run in runs])
        claimed = np.mean([any(effect.shown for effect in run) for run in runs])
        report(f"{name}: false claims, Kruskal-Wallis alone", 100 * alone, "%")
        report(f"{name}: false claims", 100 * claimed, "%", at_most=None if quick else 5)
        runs = [simulate(seed, people, classes, groups, True, gap) for seed in range(studies // 3)]
        found = np.mean([any(effect.shown and effect.group == 0 for effect in run) for run in runs])
        report(f"{name}: planted effect found", 100 * found, "%")


if __name__ == "__main__":
    main()
