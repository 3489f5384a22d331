"""`mlflow.models.evaluate(..., evaluators="fairgate")`. MLflow imports this with its own evaluators, so it is light."""

import time
from typing import Any

from fairgate.errors import InputError

_SETTINGS = ("groups", "reference", "bins", "positive", "favourable", "policy", "weight", "subject", "threshold")


class FairnessEvaluator:
    """Reports the gate's figures. It enters nothing in a ledger, so it cannot make a model promotable."""

    @classmethod
    def can_evaluate(cls, *, model_type: str | None, evaluator_config: dict[str, Any], **_: Any) -> bool:
        return model_type == "classifier" and bool(evaluator_config.keys() & {"groups", "policy"})

    def evaluate(
        self, *, dataset: Any, run_id: str, evaluator_config: dict[str, Any], model: Any = None, **_: Any
    ) -> Any:
        import numpy as np
        import pandas as pd
        from mlflow import MlflowClient
        from mlflow.entities import Metric
        from mlflow.models import EvaluationResult

        from fairgate.auditing import audit
        from fairgate.gate.disclosure import conceal
        from fairgate.registry.figures import metrics

        features = dataset.features_data
        if not isinstance(features, pd.DataFrame):
            raise InputError("fairgate's evaluator needs a pandas frame that holds the protected attributes.")
        settings = {name: evaluator_config[name] for name in _SETTINGS if name in evaluator_config}
        inputs = features[evaluator_config["features"]] if "features" in evaluator_config else features
        answers = dataset.predictions_data if model is None else model.predict(inputs)
        settings["score" if "threshold" in settings else "prediction"] = "fairgate_answer"
        table = features.assign(fairgate_label=dataset.labels_data, fairgate_answer=np.asarray(answers).squeeze())
        result = audit(table, label="fairgate_label", **settings)
        shared = conceal(result.decision, result.policy.card.min_group_size, result.policy.attributes)
        figures = {f"fairgate/{key}": value for key, value in metrics(shared).items()}
        now, client = int(time.time() * 1000), MlflowClient()
        client.log_batch(run_id, metrics=[Metric(key, value, now, 0) for key, value in figures.items()])
        client.log_dict(run_id, shared.model_dump(mode="json"), "fairgate_decision.json")
        return EvaluationResult(metrics=figures, artifacts={})
