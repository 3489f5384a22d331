"""The Coalition for Health AI's applied model card, as XML in version 0.2 of its schema."""

import json
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.sections import checks
from fairgate.cards.sections.candidates import method
from fairgate.cards.sections.summary import STANDINGS, verdict, warnings
from fairgate.cards.sections.worst_group import worst_served
from fairgate.gate.decision import Estimate
from fairgate.gate.wording import capitalized, subject_of
from fairgate.pages import Missing, Text, to_xml

NAMESPACE = "https://mc.chai.org/v0.2/schema.xsd"
_MISSING = Missing().text
# For usefulness and for safety: the goal, and then its metrics.
_GOALS = {
    "classification": (
        ("Tell the classes apart better than chance.", "balanced_accuracy", "auroc"),
        ("Miss few cases, and raise few false alarms.", "sensitivity", "false_positive_rate"),
    ),
    "regression": (
        ("Predict better than a constant.", "r_squared"),
        ("Make small errors, with no lean to either side.", "mean_absolute_error", "mean_residual"),
    ),
}


def chai(card: Card) -> str:
    root = Element("AppliedModelCard", xmlns=NAMESPACE)
    _fill(root, _content(card))
    return to_xml(root)


def _fill(parent: Element, content: Mapping[str, Any]) -> None:
    """A list repeats its element, and None is a missing answer."""
    for name, entries in content.items():
        for entry in entries if isinstance(entries, list) else [entries]:
            child = SubElement(parent, name)
            if isinstance(entry, Mapping):
                _fill(child, entry)
            else:
                child.text = entry or _MISSING


def _content(card: Card) -> dict[str, Any]:
    evaluation = card.evaluation
    prose, training, decision = evaluation.prose, evaluation.training, evaluation.decision
    released = [phrases.day(move.time) for move in card.moves if move.version == evaluation.version]
    cautions = [f"{'. '.join([banner.title, *banner.lines]).rstrip('.')}." for banner in warnings(card)]
    served = " ".join(block.text for block in worst_served(card) if isinstance(block, Text))
    outputs = "an amount" if decision.is_regression else f"one of {', '.join(decision.classes)}"
    return {
        "BasicInfo": {"ModelName": card.title, "ModelDeveloper": prose.owner, "DeveloperContact": prose.contact},
        "ReleaseInfo": {
            "ReleaseStage": verdict(card).title,
            "ReleaseDate": released[0] if released else "Not released",
            "ReleaseVersion": evaluation.version,
            "GlobalAvailability": prose.availability,
            "RegulatoryApproval": prose.regulatory_approval,
        },
        "ModelSummary": {"Summary": prose.summary, "Keywords": {"Keyword": [decision.task, evaluation.label]}},
        "UsesAndDirections": {
            "IntendedUseAndWorkflow": prose.intended_use,
            "PrimaryIntendedUsers": prose.intended_users,
            "HowToUse": prose.how_to_use,
            "TargetedPatientPopulation": prose.population,
            "CautionedOutOfScopeSettings": prose.out_of_scope,
        },
        "Warnings": {
            "KnownRisksAndLimitations": " ".join([*cautions, f"Owner's caveats: {prose.caveats or _MISSING}"]),
            "KnownBiasesOrEthicalConsiderations": f"{served} Ethics: {prose.ethical_considerations or _MISSING}",
            "ClinicalRiskLevel": prose.clinical_risk,
        },
        "TrustIngredients": {
            "AISystemFacts": {
                "OutcomesAndOutputs": f"Predicts {evaluation.label}: {outputs}.",
                "ModelType": training and method(training),
                "InputDataSource": prose.data_source,
                "OutputAndInputDataTypes": training and f"A class, from a table of {', '.join(training.features)}.",
                "DevelopmentDataCharacterization": _development_data(card),
                "BiasMitigationApproaches": training
                and f"{method(training)}. Protected inputs: {phrases.listed(training.protected_inputs) or 'none'}.",
                "OngoingMaintenance": _maintenance(card),
                "Transparency": card.notice,
            },
            "TransparencyInformation": {"FundingSource": prose.funding, "StakeholdersConsulted": prose.stakeholders},
        },
        "KeyMetrics": _key_metrics(card, served),
        "Resources": {
            "EvaluationReferences": f"Model digest {evaluation.model_digest}; ledger head {card.head}.",
            "PeerReviewedPublications": prose.publications,
            "PatientConsentOrDisclosure": prose.consent,
        },
        "Bibliography": None,
    }


def _development_data(card: Card) -> str | None:
    data, exact = card.evaluation.data, card.evaluation.decision.exact_totals
    if data.training_rows is None:
        return None
    return (
        f"Trained on {phrases.count(data.training_rows, exact)} rows of {data.name}{' (synthetic)' * data.synthetic}."
    )


def _maintenance(card: Card) -> str:
    watched = f"Monitored to {card.monitoring.last_window}" if card.monitoring else "No monitoring is recorded"
    standing = f"Standing as of {card.as_of}: {STANDINGS[card.standing].text.lower()}."
    return f"{standing} {watched}; {phrases.plural(len(card.open_alerts), 'open alert')}."


def _key_metrics(card: Card, served: str) -> dict[str, Any]:
    evaluation = card.evaluation
    decision = evaluation.decision

    def metric(goal: str, results: Sequence[tuple[str, Mapping[str, Any]]], interpretation: str) -> dict[str, Any]:
        listed = [{"Label": label, "ValueJson": json.dumps(value)} for label, value in results]
        return {
            "MetricGoal": goal,
            "Results": {"MetricResult": listed},
            "Interpretation": interpretation,
            "TestType": f"Retrospective, on {evaluation.kind_of_rows}" if evaluation.training else "Retrospective",
            "TestingDataDescription": f"{phrases.evaluation_data(card)}. Labels: {evaluation.label_basis}.",
            "ValidationProcessAndJustification": checks.how_checks_work(card),
        }

    def overall(*metrics: str) -> list[tuple[str, Mapping[str, Any]]]:
        precision = {"figures": "exact" if decision.exact_totals else "rounded"}
        return [(phrases.title(m), decision.overall.get(m, Estimate()).model_dump() | precision) for m in metrics]

    fields = {"value", "low", "high", "min", "max", "status", "figures"}
    fairness = [(capitalized(subject_of(c)), c.model_dump(include=fields)) for c in decision.checks]
    unknown = "A null was not measured, is undefined, or is withheld for privacy."
    useful, safe = _GOALS[decision.task]
    return {
        "UsefulnessUsabilityEfficacy": metric(useful[0], overall(*useful[1:]), unknown),
        "FairnessEquity": metric(
            "Keep every check inside the policy's limits.", fairness, " ".join([*verdict(card).lines, served])
        ),
        "SafetyReliability": metric(safe[0], overall(*safe[1:]), unknown),
    }
