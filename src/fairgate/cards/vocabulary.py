"""What a decision is called where the model is used."""

from dataclasses import dataclass

from fairgate.cards.card import Card

_OUTCOMES = {"credit": ("approved", "declined"), "hiring": ("selected", "turned down")}


@dataclass(frozen=True)
class Vocabulary:
    is_clinical: bool
    predicted: str  # those who are predicted positive "are ..."
    favoured: str  # those on the side that disparate impact is taken on "are ..."
    is_wanted: bool  # whether people are known to want a positive prediction

    @classmethod
    def of(cls, card: Card) -> "Vocabulary":
        decision, domain = card.evaluation.decision, domain_of(card)
        good, bad = _OUTCOMES.get(domain or "", ("selected", "flagged"))
        if domain == "clinical":
            return cls(True, "flagged", "flagged" if decision.positive_is_favourable else "cleared", False)
        is_known = decision.favourable is not None and decision.positive is not None
        predicted = good if decision.positive_is_favourable else bad
        return cls(False, predicted, good, decision.positive_is_favourable and (is_known or domain is not None))

    @property
    def rates(self) -> dict[str, str]:
        """The titles of a table of groups."""
        titles = ("Flagged", "Cases found", "False alarms", "Flags that are right")
        if not self.is_clinical:
            titles = (
                self.predicted.capitalize(),
                f"Rightly {self.predicted}",
                f"Wrongly {self.predicted}",
                f"Right when {self.predicted}",
            )
        metrics = ("selection_rate", "sensitivity", "false_positive_rate", "positive_predictive_value")
        return dict(zip(metrics, titles, strict=True))

    def key(self) -> str:
        selection, found, false, right = self.rates.values()
        return (
            f"{selection}: the selection rate. {found}: sensitivity, the share of cases that are {self.predicted}. "
            f"{false}: the share of other rows that are. {right}: positive predictive value."
        )

    def harm(self, fallen: str) -> str | None:
        """What a fall in that rate means for a group. Getting more of what one wants is no harm."""
        if self.is_clinical:
            return {"sensitivity": "fewer cases found", "specificity": "more false alarms"}.get(fallen)
        if fallen == "specificity":
            return None if self.is_wanted else f"more people wrongly {self.predicted}"
        return f"fewer people rightly {self.predicted}" if self.predicted == self.favoured else None


def domain_of(card: Card) -> str | None:
    """Where card.toml does not say, a policy that lets a model read the groups is taken for a clinical one."""
    is_allowed = card.evaluation.policy.protected_attributes_at_decision == "allow"
    return card.evaluation.prose.domain or ("clinical" if is_allowed else None)
