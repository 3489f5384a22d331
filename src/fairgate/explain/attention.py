"""A bag model's explanation: where its attention goes."""

import numpy as np
import pandas as pd

from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.multi_instance.bag_model import BagModel
from fairgate.records.explanations import ATTENTION_UNIT, Attribution, Explanations, FeatureEffect
from fairgate.tables import group_frame, one_row_each
from fairgate.training.task import Task

RowAttention = dict[int, dict[str, float]]  # by row, counted from 1, and by class


def row_attention(model: BagModel, frame: pd.DataFrame, positions: Integers) -> RowAttention:
    """Each chosen row's share of its bag's attention."""
    weights = model.attention(frame)
    return {int(at) + 1: dict(zip(model.classes, weights[at].tolist(), strict=True)) for at in positions}


def explain_bags(model: BagModel, frame: pd.DataFrame, task: Task) -> Explanations:
    """For each class, the features in which the instances that it attends to differ from the rest of their bag."""
    _, bags = model.bags(frame)
    one_each, config, policy = frame.iloc[task.first_rows(frame)], task.config, task.policy
    people = one_row_each(one_each, config.data.subject)
    fewest = policy.card.min_group_size
    if len(people) < fewest:
        return Explanations(notes=(f"There are too few held-out bags to show explanations in groups of {fewest}.",))
    weights = model.estimator.attention(bags)
    shifts = np.array([own.T @ bag - bag.mean(axis=0) for own, bag in zip(weights, bags, strict=True)])[people]
    parts: dict[tuple[str | None, str | None], Floats] = {(None, None): shifts}
    for attribute, groups in group_frame(one_each.iloc[people], policy.attributes).items():
        # With one small group left out, the others and the total would give it away.
        if groups.value_counts(dropna=False).min() >= fewest:
            parts |= {(str(attribute), name): shifts[groups == name] for name in sorted(groups.dropna().unique())}
    attributions = tuple(
        Attribution(
            attribute=attribute,
            group=group,
            explained_class=name,
            unit=ATTENTION_UNIT,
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
