"""Cross-fitting: the whole search is run once for each fold, on the other folds, and decides that fold's rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairgate import tables
from fairgate.gate import Decision, Evidence, decide
from fairgate.gate.checks.all_limits import shifts_between
from fairgate.metrics.arrays import Integers
from fairgate.models.folds import assign_folds
from fairgate.models.model import Model
from fairgate.records.looks import CrossFitting
from fairgate.training.baseline_comparison import Answers, evidence_of
from fairgate.training.task import Task, Trained, TrainingContext

FOLDS = 5
_BLENDED_ROWS, _FEWEST_BLENDS, _MOST_BLENDS = 40_000, 4, 20  # in all, and of each row


@dataclass(frozen=True)
class CrossFitted:
    trained: Trained  # on all the rows: the model that is served
    baseline: Answers  # each row's, from the models that were chosen without it
    chosen: Answers
    blends: pd.DataFrame  # made-up rows, which no model was trained on
    on_blends: Decision  # of the folds' models together
    task: Task

    def record(self, predict: Callable[[pd.DataFrame], Any]) -> CrossFitting:
        """`predict` gives the served model's decisions."""
        model = self.trained.model
        codes = pd.Index(model.labels).get_indexer(predict(self.blends))
        served = decide(_evidence(model, Answers(codes, None), self.blends, self.task), self.task.policy)
        return CrossFitting(folds=FOLDS, rows=len(self.chosen.codes), shifts=shifts_between(self.on_blends, served))


def cross_fit(frame: pd.DataFrame, task: Task, context: TrainingContext) -> CrossFitted:
    context = replace(context, held_out_rows=len(frame), all_groups=frame, cross_fitted=True)
    trained = task.train(frame, context)
    data, classes = task.config.data, trained.model.classes
    y = tables.encode_labels(frame[tables.find_column(frame.columns, data.label)], data.positive)[0] + 1
    groups = tables.group_frame(frame, task.policy.attributes)
    cell = groups.groupby(list(groups), dropna=False).ngroup().to_numpy(np.int64)
    fold = assign_folds(y, cell, tables.people_in(frame, data.subject), FOLDS, context.seed)
    blends = _blends(frame, trained.model, cell * (len(classes) + 1) + y, context.seed)
    answers, evidence = [], []
    for number in range(FOLDS):
        context.progress(f"Cross-fitting: fold {number + 1} of {FOLDS}")
        one = task.train(frame[fold != number].reset_index(drop=True), _within(context, number))
        answers.append([Answers.of(model, frame[fold == number]) for model in (one.baseline, one.model)])
        evidence.append(_evidence(one.model, Answers(one.model.predict_codes(blends), None), blends, task))
    order = np.argsort(np.argsort(fold, kind="stable"))
    baseline, chosen = (Answers.joined(parts).at(order) for parts in zip(*answers, strict=True))
    return CrossFitted(trained, baseline, chosen, blends, decide(sum(evidence[1:], evidence[0]), task.policy), task)


def _within(context: TrainingContext, fold: int) -> TrainingContext:
    def checkpoint(name: str, work: Callable[[], Any]) -> Any:
        return context.checkpoint(f"Fold {fold + 1}: {name}", work)

    return replace(context, progress=lambda _: None, checkpoint=checkpoint, reports=False)


def _blends(frame: pd.DataFrame, model: Model, stratum: Integers, seed: int) -> pd.DataFrame:
    """Each takes its features at random from two rows with the same groups and label."""
    random = np.random.default_rng(seed)
    own = np.tile(np.arange(len(frame)), int(np.clip(_BLENDED_ROWS / len(frame), _FEWEST_BLENDS, _MOST_BLENDS)))
    sizes = np.bincount(stratum)
    other = np.argsort(stratum)[(sizes.cumsum() - sizes)[stratum[own]] + random.integers(sizes[stratum[own]])]
    blends = frame.iloc[own].reset_index(drop=True)
    for name in model.features:
        blends[name] = frame[name].array.take(np.where(random.random(len(own)) < 0.5, own, other))
    return blends


def _evidence(model: Model, answers: Answers, blends: pd.DataFrame, task: Task) -> Evidence:
    return evidence_of(model.classes, answers, task.evaluation_set(blends), task, with_subjects=False)
