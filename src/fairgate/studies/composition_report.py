"""The composition study's results in words, tables and plots."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fairgate.metrics.arrays import Floats
from fairgate.pages import Figure, charts
from fairgate.project import ProjectFiles
from fairgate.records.study import StudyReport, StudyTable
from fairgate.studies.composition import Composition
from fairgate.studies.mix_effects import LEVEL, Effect, effects
from fairgate.studies.mixes import Fit
from fairgate.studies.reports import Study, data_caveats, table
from fairgate.studies.statistics import dunn_bonferroni
from fairgate.tasks import task_of


def report_composition(project: ProjectFiles, study: Composition, results: Mapping[Fit, Floats]) -> Study:
    design, found = study.design, effects(study.design, results)
    caveats = [
        f"Each of the {design.repeats} repeats trained {study.learner.name} on {design.sizes.sum():,} people, with the "
        "same number of each class in every arm. A model trained on more may behave differently.",
        "Repeats share their test sets and their pool of training rows, so Kruskal-Wallis and Dunn p-values are too "
        f"small. A loss counts as shown only if it also stands out from {design.placebos} placebo experiments, in "
        "which the groups were shuffled.",
        *data_caveats(project, len(study.groups) - len(design.ladders)),
    ]
    if rare := [name for name, size in zip(study.classes, design.sizes, strict=False) if not size]:
        caveats.append(f"Too rare in some group to be in every training set, and so not studied: {', '.join(rare)}.")
    if not task_of(project.config, project.policy).trusts_labels:
        caveats.append("This study uses the recorded labels, which miss cases.")
    experiment = "shares" if design.varies_share else "leave-out"
    report = StudyReport(
        title=f"Training mix by {study.attribute}: {experiment}, {study.learner.name}",
        findings=tuple(_findings(study, found)),
        tables=(_tests(study, found),),
        caveats=tuple(caveats),
    )
    name = re.sub(r"\W+", "-", f"composition {study.attribute} {experiment} {study.learner.name}".lower())
    return Study(name, report, list(_figures(study, found)), [_areas(study, found), _pairs(study, found)])


def _findings(study: Composition, found: Sequence[Effect]) -> Iterator[str]:
    shown = [effect for effect in found if effect.shown]
    if not shown:
        yield (
            f"No group of {study.attribute} is shown to suffer from being under-represented in training, so this study "
            "gives no reason to collect one group's data before another's."
        )
        if ranked_apart := sum(effect.kruskal_p < LEVEL for effect in found):
            yield (
                f"Kruskal-Wallis gives p under {LEVEL} in {ranked_apart} of {len(found)} comparisons, but none is a "
                "loss that stands out from the placebos, in which the groups were shuffled."
            )
        if overall := [effect for effect in found if effect.label is None] or found:
            smallest = np.median([effect.detectable for effect in overall])
            missed = f"a loss in mean AUCPR under about {smallest:.2f} would be missed"
            yield f"There may still be an effect: {missed if smallest < 1 else 'the test sets are too small to tell'}."
        return
    shares = np.bincount(study.design.groups) / len(study.design.groups)
    first = max(shown, key=lambda effect: effect.loss * (1 - shares[effect.group])).group
    yield (
        f"Collect data from {_group(study, first)} next: of the groups that suffer from under-representation, it has "
        f"the most to gain, and it is {shares[first]:.0%} of the data now."
    )
    for effect in sorted(shown, key=lambda effect: -effect.loss):
        least, *_, most = _arms(study, effect)
        yield (
            f"For {_group(study, effect.group)}, AUCPR ({_class(study, effect)}) falls from "
            f"{effect.values[-1].mean():.2f} with {most} to {effect.values[0].mean():.2f} with {least}."
        )


def _tests(study: Composition, found: Sequence[Effect]) -> StudyTable:
    columns = ("AUCPR, least data", "AUCPR, most data", "H", "Kruskal-Wallis p", "Placebo p, adjusted", "Loss shown")
    rows = (
        (
            *_heading(study, effect),
            *effect.values[[0, -1]].mean(axis=1).tolist(),
            *(effect.statistic, effect.kruskal_p, effect.placebo_p, "yes" if effect.shown else "no"),
        )
        for effect in found
    )
    return table("Each group with the least and the most of its own data", ("Tested on", "Class", *columns), rows)


def _areas(study: Composition, found: Sequence[Effect]) -> StudyTable:
    rows = (
        (*_heading(study, effect), arm, values.mean(), values.std(ddof=1))
        for effect in found
        for arm, values in zip(_arms(study, effect), effect.values, strict=True)
    )
    return table("AUCPR over the repeats", ("Tested on", "Class", "Trained with", "Mean", "Standard deviation"), rows)


def _pairs(study: Composition, found: Sequence[Effect]) -> StudyTable:
    rows = (
        (*_heading(study, effect), _arms(study, effect)[first], _arms(study, effect)[second], z, p)
        for effect in found
        if effect.kruskal_p < LEVEL
        for (first, second), (z, p) in dunn_bonferroni(list(effect.values)).items()
    )
    title = f"Dunn's tests, where Kruskal-Wallis gives p under {LEVEL}"
    return table(title, ("Tested on", "Class", "One arm", "Another", "z", "p, Bonferroni"), rows)


def _figures(study: Composition, found: Sequence[Effect]) -> Iterator[Figure]:
    design = study.design
    for title in dict.fromkeys(_class(study, effect) for effect in found):
        series = {}
        for effect in (effect for effect in found if _class(study, effect) == title):
            places = (100 * design.arms[arm].dose for arm in design.ladders[effect.group])
            series[_group(study, effect.group)] = [
                charts.Point(place, values.mean(), values.min(), values.max())
                for place, values in zip(places, effect.values, strict=True)
            ]
        across = "Group's training rows, % of its usual number"
        if design.varies_share:
            across = f"{_group(study, design.arms[0].group)}, % of training"
        caption = f"AUCPR ({title}) on each group's test set: the mean and range of the repeats."
        yield Figure(charts.plot(series, x_title=across, y_title="AUCPR", joined=series, description=caption), caption)


def _heading(study: Composition, effect: Effect) -> tuple[str, str]:
    return study.groups[effect.group], _class(study, effect)


def _group(study: Composition, group: int) -> str:
    return f"{study.attribute} = {study.groups[group]}"


def _class(study: Composition, effect: Effect) -> str:
    return "mean over classes" if effect.label is None else study.classes[effect.label]


def _arms(study: Composition, effect: Effect) -> list[str]:
    return [study.design.arms[arm].name for arm in study.design.ladders[effect.group]]
