"""Finding cases among people with no recorded diagnosis, where some groups are recorded less often."""

import pandas as pd

from fairgate.project.study_settings import UnderdiagnosisSettings
from fairgate.tasks.classification import Classification
from fairgate.training.task import Trained, TrainingContext


class PositiveUnlabeled(Classification):
    @property
    def settings(self) -> UnderdiagnosisSettings:
        """With the policy's proxies, unless the team names others to train on."""
        own = self.config.underdiagnosis or UnderdiagnosisSettings()
        return own.model_copy(update={"proxies": self.trusted_proxies}) if own.proxies is None else own

    @property
    def trusts_labels(self) -> bool:
        return False

    @property
    def hidden_columns(self) -> list[str]:
        own = [*(proxy.column for proxy in self.settings.proxies or ()), self.settings.marker]
        return list(dict.fromkeys([*super().hidden_columns, *filter(None, own)]))

    def train(self, frame: pd.DataFrame, context: TrainingContext) -> Trained:
        from fairgate.training.positive_unlabeled import train_underdiagnosis

        return train_underdiagnosis(frame, self, self.settings, context)
