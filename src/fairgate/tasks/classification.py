"""One decision for each row, learned from recorded labels. Judging a model imports no learner, so methods do."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairgate import explain
from fairgate.metrics.arrays import Integers
from fairgate.records.explanations import Explanations
from fairgate.training.task import PlainLearner, Task, Trained, TrainingContext, Units

if TYPE_CHECKING:
    from fairgate.models.model import Model


class Classification(Task):
    def train(self, frame: pd.DataFrame, context: TrainingContext) -> Trained:
        from fairgate.training.train import train

        return train(frame, self, context)

    def bar_to_cross_fitting(self) -> str | None:
        search = self.config.search
        names = (search.estimator or "", *(search.learners or ()), *(search.mitigations or ()))
        if named := [name for name in names if "." in name or name in ("grid_search", "correlation_remover")]:
            return f"its error rates are not known for {named[0]}"
        if self.config.data.time:
            return "data.time asks for the latest rows"
        return None if self.trusts_labels else super().bar_to_cross_fitting()

    def explain(self, trained: Trained, frame: pd.DataFrame, seed: int) -> Explanations:
        return explain.explain_model(trained, frame, self, seed=seed)

    def explain_rows(self, model: "Model", frame: pd.DataFrame, background: pd.DataFrame, positions: Integers) -> Any:
        return explain.explain_rows(model, frame, background, positions)

    def plain_learner(self, name: str | None, parameters: Mapping[str, Any]) -> PlainLearner:
        from fairgate.models.learners.catalogue import build, chosen_learners, make_learner

        name = name or chosen_learners(self.config.search)[0]
        build(name, 0, parameters)  # a misspelt name stops the study here

        def scores(training: Units, labels: Integers, testing: Units, seed: int) -> Any:
            learner = make_learner(name, seed).set_params(learner=build(name, seed, parameters))
            return learner.fit(training[0], labels).predict_proba(testing[0])

        return PlainLearner(name, scores)
