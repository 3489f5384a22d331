"""A bag model's explanation: where its attention goes."""

import numpy as np
import pandas as pd

from fairgate.gate import Policy
from fairgate.models.arrays import Floats
from fairgate.models.bags import first_rows
from fairgate.models.bags_training import BagModel
from fairgate.models.model import Model
from fairgate.project.config import Config
from fairgate.records.explanations import Attribution, Explanations, FeatureEffect
from fairgate.tables import find_column, group_frame

UNIT = "attention-weighted mean minus plain mean, in standard deviations"


def instance_weights(model: Model, frame: pd.DataFrame) -> pd.DataFrame:
    """Each row's attention weight for each class."""
    assert isinstance(model, BagModel)
    return pd.DataFrame(model.attention(frame), index=frame.index, columns=list(model.classes))


def explain_bags(model: Model, frame: pd.DataFrame, config: Config, policy: Policy) -> Explanations:
    """For each class, the features in which the instances that it attends to differ from the rest of their bag."""
    assert isinstance(model, BagModel)
    _, bags = model.bags(frame)
    one_each = frame.iloc[first_rows(frame, config, policy)]
    subject = config.data.subject and find_column(frame.columns, config.data.subject)
    people = ~one_each[subject].duplicated().to_numpy() if subject else np.ones(len(bags), dtype=bool)
    fewest = policy.card.min_group_size
    if people.sum() < fewest:
        return Explanations(notes=(f"There are too few held-out bags to show explanations in groups of {fewest}.",))
    weights = model.estimator.attention(bags)
    shifts = np.array([own.T @ bag - bag.mean(axis=0) for own, bag in zip(weights, bags, strict=True)])[people]
    parts: dict[tuple[str | None, str | None], Floats] = {(None, None): shifts}
    for attribute, groups in group_frame(one_each[people], policy.attributes).items():
        # With one small group left out, the others and the total would give it away.
        if groups.value_counts(dropna=False).min() >= fewest:
            parts |= {(str(attribute), name): shifts[groups == name] for name in sorted(groups.dropna().unique())}
    attributions = tuple(
        Attribution(
            attribute=attribute,
            group=group,
            explained_class=name,
            unit=UNIT,
            rows=len(part),
            effects=_effects(part[:, code], model.encoder.sources),
        )
        for code, name in enumerate(model.classes)
        for (attribute, group), part in parts.items()
        if code or len(model.classes) > 2
    )
    note = "Attention shows which instances the model read, and not whether they counted for or against a class."
    return Explanations(attributions=attributions, notes=(note,))


def _effects(shifts: Floats, sources: list[str]) -> tuple[FeatureEffect, ...]:
    sizes = pd.Series(np.abs(shifts).mean(axis=0)).groupby(sources).sum().sort_values(ascending=False, kind="stable")
    return tuple(FeatureEffect(feature=str(name), mean_absolute=round(size, 3)) for name, size in sizes.items())
