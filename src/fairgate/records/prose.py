"""`governance/card.toml`: what only people can say about a model."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from fairgate.errors import unknown_name
from fairgate.schema import Record

# Blank text is no answer, so it cannot satisfy a policy that requires the field.
Words = Annotated[str | None, AfterValidator(lambda text: (text or "").strip() or None)]
_EMPTY = {"group_names": "{}", "next_review": "2031-01-31", "domain": '"credit"'}


class CardProse(Record):
    title: Words = Field(None, description="The model's name, as a reviewer would say it.")
    summary: Words = Field(None, description="What the model does, in a sentence or two.")
    owner: Words = Field(None, description="The team or organisation that answers for the model.")
    domain: Literal["clinical", "credit", "hiring"] | None = Field(
        None, description='"clinical", "credit" or "hiring". It sets the card\'s words, and which forms are issued.'
    )
    risk_tier: Words = Field(None, description='As your organisation ranks its models, such as "high".')
    next_review: date | None = Field(None, description="When it is next to be reviewed.")
    contact: Words = Field(None, description="Where to send questions and complaints.")
    licence: Words = Field(None, description='The terms of use. Hugging Face expects an id such as "apache-2.0".')
    intended_use: Words = Field(None, description="The decision that the model supports, and in what setting.")
    intended_users: Words = Field(None, description="Who acts on its output.")
    population: Words = Field(None, description="The people it is meant to be used on.")
    how_to_use: Words = Field(None, description="What a user should do with a result.")
    out_of_scope: Words = Field(None, description="What it must not be used for.")
    outcome: Words = Field(None, description='Completes "of 100 women ...", as in "with the disease".')
    data_source: Words = Field(None, description="Where the data came from, when, and how it was labelled.")
    why_these_metrics: Words = Field(None, description="Why the policy's rules and limits suit this use.")
    ethical_considerations: Words = Field(None, description="Who could be harmed, how, and what is done about it.")
    caveats: Words = Field(None, description="Known limits that the figures do not show.")
    human_oversight: Words = Field(None, description="Who can question or overrule a result, and how.")
    risk_management: Words = Field(None, description="How risks are assessed and reviewed (Annex IV, section 5).")
    standards: Words = Field(None, description="The standards that were applied (Annex IV, section 7).")
    availability: Words = Field(None, description="The countries or sites where it is offered (CHAI).")
    regulatory_approval: Words = Field(None, description="Any clearance by a regulator (CHAI).")
    clinical_risk: Words = Field(None, description="The level of clinical risk (CHAI).")
    funding: Words = Field(None, description="Who paid for the work (CHAI).")
    stakeholders: Words = Field(None, description="Who was consulted (CHAI).")
    publications: Words = Field(None, description="Peer-reviewed publications (CHAI).")
    consent: Words = Field(None, description="What people are told, or asked, before it is used on them (CHAI).")
    group_names: dict[str, dict[str, str]] = Field(
        default_factory=dict, description='What to call groups in sentences, as in { sex = { F = "women" } }.'
    )

    def missing(self, fields: Iterable[str]) -> list[str]:
        """Which of `fields` have no answer. A name that is no field is an error, since it could never be met."""
        names = list(fields)
        for name in names:
            if name not in CardProse.model_fields:
                raise unknown_name("card field", name, CardProse.model_fields, "the policy's required_fields")
        return [name for name in names if not getattr(self, name)]


def template(answers: Mapping[str, object] | None = None) -> str:
    """The text of a new card.toml. Each field is explained, and commented out unless it is in `answers`."""
    import tomlkit  # only `init` needs it

    lines = [
        "# What only people can say about the model. A field left out shows on the card as missing.",
        "# The policy's [card] table can require fields before promotion.",
    ]
    for name, field in CardProse.model_fields.items():
        answer = (answers or {}).get(name)
        if isinstance(answer, Mapping):
            setting = tomlkit.dumps({name: answer})
        elif answer:
            setting = f"{name} = {tomlkit.string(str(answer)).as_string()}"
        else:
            setting = f"# {name} = " + _EMPTY.get(name, '""')
        lines += ["", f"# {field.description}", setting.rstrip()]
    return "\n".join(lines) + "\n"
