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
        from fairgate.privacy.disclosure import conceal
        from fairgate.registry.tracking.run_metrics import metrics

        features = dataset.features_data
        if not isinstance(features, pd.DataFrame):
            raise InputError("fairgate's evaluator needs a pandas frame that holds the protected attributes.")
        settings = {name: evaluator_config[name] for name in _SETTINGS if name in evaluator_config}
        label = pd.Series(dataset.labels_data, index=features.index)
        answers = dataset.predictions_data if model is None else _decisions(model, features, label, evaluator_config)
        if model is not None:
            settings.pop("threshold", None)
        settings["score" if "threshold" in settings else "prediction"] = "fairgate_answer"
        table = features.assign(fairgate_label=label, fairgate_answer=np.asarray(answers).squeeze())
        result = audit(table, label="fairgate_label", **settings)
        shared = conceal(result.decision, result.policy.card.min_group_size, result.policy.attributes)
        figures = {f"fairgate/{key}": value for key, value in metrics(shared).items()}
        now, client = int(time.time() * 1000), MlflowClient()
        client.log_batch(run_id, metrics=[Metric(key, value, now, 0) for key, value in figures.items()])
        client.log_dict(run_id, shared.model_dump(mode="json"), "fairgate_decision.json")
        return EvaluationResult(metrics=figures, artifacts={})


def _decisions(model: Any, features: Any, label: Any, settings: dict[str, Any]) -> Any:
    """As `fairgate gate` would have them."""
    from fairgate.auditing import policy_for
    from fairgate.records.interface import OutputOptions
    from fairgate.registry.interface.inputs import RawRows, ask_through, inputs_of
    from fairgate.registry.interface.outputs import with_outputs
    from fairgate.registry.packaging.folders import is_packaged_here
    from fairgate.values import clean

    if is_packaged_here(model):
        return model.predict(features)
    sample, attributes = (
        RawRows.of(features.rename(columns=str)),
        policy_for(settings.get("policy"), settings.get("groups")).attributes,
    )
    others = [settings[role] for role in ("subject", "weight") if role in settings]
    interface = inputs_of(model, sample, settings.get("features", ()), others, attributes)
    gated = ask_through(model, interface)
    inputs = gated.inputs(sample.request(interface))
    output = settings.get("output")
    reading = OutputOptions(
        settings.get("threshold"), None if output is None else str(output), tuple(map(str, settings.get("classes", ())))
    )
    interface = with_outputs(interface, gated, inputs, reading, label, clean(settings.get("positive")))
    return ask_through(model, interface).answers(inputs, with_scores=False).decisions
