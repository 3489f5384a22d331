"""Whether the people that a model flags look like the recorded cases: by SHAP, by factors, by an outside marker."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.decomposition import FactorAnalysis

from fairgate.metrics.arrays import Flags, Floats
from fairgate.models.preprocessing import Encoder
from fairgate.pages import Figure, charts
from fairgate.records.explanations import Attribution
from fairgate.records.study import StudyTable
from fairgate.studies.reports import table

RECORDED, FLAGGED, NOT_FLAGGED = "recorded cases", "flagged", "not flagged"
_CLEAR_DIRECTION = 0.3


def directions(by_group: Sequence[Attribution], features: Sequence[str]) -> tuple[StudyTable, str]:
    """The rank correlation of each feature with its SHAP value, in each group."""
    found = [{effect.feature: effect.direction for effect in one.effects} for one in by_group]
    rows = [[own.get(feature) for own in found] for feature in features]
    opposed = [
        feature
        for feature, row in zip(features, rows, strict=True)
        if min(value or 0 for value in row) < -_CLEAR_DIRECTION and max(value or 0 for value in row) > _CLEAR_DIRECTION
    ]
    finding = (
        f"None of the {len(features)} strongest features pushes one way in one group and the other way in another."
    )
    if opposed:
        finding = f"These features push in opposite directions in different groups: {', '.join(opposed)}."
    columns = ("Feature", *(str(one.group) for one in by_group))
    title = "SHAP direction by group, from -1 (high values lower the score) to 1"
    return table(title, columns, ((name, *row) for name, row in zip(features, rows, strict=True))), finding


def factors(
    features: pd.DataFrame, standings: Mapping[str, Flags], groups: Mapping[str, Flags], fewest: int
) -> tuple[Figure, StudyTable]:
    """Two factors of the features. A point is the centre of a group of people, never one person."""
    encoder = Encoder().fit(features)
    sources = pd.Index(encoder.sources)
    values = ~(sources.duplicated() & sources.isin(encoder.flagged_))  # or gaps that go together would be a factor
    X = encoder.transform(features)[:, values].astype(float)
    analysis = FactorAnalysis(2, rotation="varimax", svd_method="lapack").fit(X)
    places = analysis.transform(X)
    series = {
        name: [
            charts.Point(*places[among].mean(axis=0).round(2), *np.quantile(places[among, 1], [0.25, 0.75]).round(2))
            for among in (standing & group for group in groups.values())
            if among.sum() >= fewest
        ]
        for name, standing in standings.items()
    }
    caption = "Two factors of the strongest features. Each point is one group's mean; bars are quartiles."
    loadings = pd.DataFrame(analysis.components_.T, index=sources[values])
    by_feature = loadings.groupby(level=0, sort=False)  # a category has a column for each value
    strongest = by_feature.max().where(by_feature.max() > -by_feature.min(), by_feature.min()).round(2)
    return (
        Figure(charts.plot(series, x_title="Factor 1", y_title="Factor 2", description=caption), caption),
        table("Factor loadings", ("Feature", "Factor 1", "Factor 2"), strongest.itertuples(name=None)),
    )


def marker(
    name: str, values: Floats, standings: Mapping[str, Flags], groups: Mapping[str, Flags], fewest: int
) -> StudyTable:
    """The marker's mean by standing, and a Mann-Whitney test of flagged against not flagged, Bonferroni-adjusted."""
    rows = []
    for group, among in groups.items():
        samples = {title: values[among & standing & ~np.isnan(values)] for title, standing in standings.items()}
        shown = {title: sample for title, sample in samples.items() if len(sample) >= fewest}
        p = None
        if FLAGGED in shown and NOT_FLAGGED in shown:
            p = float(np.minimum(1, stats.mannwhitneyu(shown[FLAGGED], shown[NOT_FLAGGED]).pvalue * len(groups)))
        rows.append((group, *(shown[title].mean() if title in shown else None for title in standings), p))
    columns = ("Group", *map(str.capitalize, standings), "p, flagged against not")
    return table(f"Mean of the outside marker {name}", columns, rows)
