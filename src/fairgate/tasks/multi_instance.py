"""One decision for each bag of rows, as for a patient's cells."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.metrics.arrays import Integers
from fairgate.models.multi_instance.bags import bag_codes, members
from fairgate.project.study_settings import BagSettings
from fairgate.records.explanations import Explanations
from fairgate.tables import encode_labels, find_column, group_frame
from fairgate.training.task import EvaluationSet, PlainLearner, Task, Trained, TrainingContext, Units

if TYPE_CHECKING:
    from fairgate.models.model import Model


class MultiInstance(Task):
    rows_stand_alone = False

    @property
    def settings(self) -> BagSettings:
        assert self.config.bags is not None
        return self.config.bags

    @property
    def reserved_columns(self) -> list[str]:
        return [*self.hidden_columns, self.settings.id]

    def units(self, frame: pd.DataFrame) -> Integers:
        """Whatever the gate reads must be the same throughout a bag."""
        data, codes = self.config.data, bag_codes(frame, self.settings.id)
        first = np.unique(codes, return_index=True)[1]
        shared = group_frame(frame, self.policy.attributes)
        shared[data.label] = encode_labels(frame[find_column(frame.columns, data.label)], data.positive)[0]
        for name in filter(None, (data.subject, data.weight, *self.hidden_columns)):
            shared[name] = frame[find_column(frame.columns, name)]
        for name in shared.columns:
            values = pd.factorize(shared[name])[0]
            if mixed := len(np.unique(codes[values != values[first][codes]])):
                raise InputError(f"{name!r} must be the same in all rows of a bag, and is not in {mixed:,} bag(s).")
        return codes

    def train(self, frame: pd.DataFrame, context: TrainingContext) -> Trained:
        from fairgate.training.multi_instance import train_bags

        return train_bags(frame, self, self.settings, context)

    def explain(self, trained: Trained, frame: pd.DataFrame, seed: int) -> Explanations:
        from fairgate.explain.attention import explain_bags

        return explain_bags(cast(Any, trained.model), frame, self)

    def explain_rows(self, model: "Model", frame: pd.DataFrame, background: pd.DataFrame, positions: Integers) -> Any:
        from fairgate.explain.attention import row_attention

        return row_attention(cast(Any, model), frame, positions)

    def plain_learner(self, name: str | None, parameters: Mapping[str, Any]) -> PlainLearner:
        from fairgate.training.multi_instance import ATTENTION, fit_attention

        if name not in (None, ATTENTION) or parameters:
            raise InputError(f"With [bags], the learner is {ATTENTION!r}, and its settings are in that table.")

        def scores(training: Units, labels: Integers, testing: Units, seed: int) -> Any:
            encoder, estimator = fit_attention(*training, labels, self.settings, seed)
            X = encoder.transform(testing[0])
            return estimator.predict_proba([X[places] for places in members(testing[1])])

        return PlainLearner(ATTENTION, scores)

    def _one_for_each_unit(self, cases: EvaluationSet) -> EvaluationSet:
        first = self.first_rows(cases.rows)
        note = f"Each of the {len(first):,} rows judged is one bag of instances."
        return replace(cases, positions=first, rows=cases.rows.iloc[first].reset_index(drop=True), note=note)
