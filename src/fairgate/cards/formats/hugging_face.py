"""The YAML front matter that makes the Markdown card a Hugging Face model card."""

from typing import Any

import yaml

from fairgate.cards.card import Card


def front_matter(card: Card) -> str:
    evaluation = card.evaluation
    decision, data = evaluation.decision, evaluation.data
    metadata: dict[str, Any] = {
        "pipeline_tag": f"tabular-{decision.task}",
        "tags": ["fairgate", f"fairgate-verdict-{decision.verdict}", *["synthetic-data"] * data.synthetic],
    }
    if evaluation.prose.licence:
        metadata["license"] = _line(evaluation.prose.licence)
    rounded = "" if decision.exact_totals else " (rounded)"
    metrics = [
        {"type": metric, "name": metric.replace("_", " ") + rounded, "value": round(estimate.value, 6)}
        for metric, estimate in decision.overall.items()
        if estimate.value is not None and (decision.favourable or "favourable" not in metric)
    ]
    if metrics:
        name = _line(data.name)
        dataset = {"type": name, "name": name + " (synthetic)" * data.synthetic, "revision": data.sha256}
        result = {"task": {"type": metadata["pipeline_tag"]}, "dataset": dataset, "metrics": metrics}
        metadata["model-index"] = [{"name": evaluation.model, "results": [result]}]
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---\n\n"


def _line(text: str) -> str:
    """A line break in a value could end the front matter early for a reader that looks for `---`."""
    return " ".join(text.split())
