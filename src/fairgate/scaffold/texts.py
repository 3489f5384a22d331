"""The text of a new project's files."""

from collections.abc import Sequence
from importlib.resources import files
from string import Template

import tomlkit

from fairgate.policy.attribute import Attribute
from fairgate.scaffold.answers import Domain, InitOptions

_LAW = {
    None: '"allow" permits a cut-off for each group. In US hiring and credit decisions that is unlawful.',
    Domain.CLINICAL: "A cut-off for each group is permitted. The card lists such inputs, as 45 CFR 92.210 asks.",
    Domain.CREDIT: "12 CFR 1002.6 bars the use of prohibited bases in US credit decisions.",
    Domain.HIRING: "42 USC 2000e-2(l) bars different cut-offs by race or sex in US employment tests.",
}
_JUDGED_ON = {
    True: '"cross_fitted"  # every row both trains and judges; "held_out" is quicker, and needs more rows',
    False: '"held_out"  # or "cross_fitted": every row both trains and judges, which is slower, and needs fewer rows',
}


def template(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def config_text(answers: InitOptions, path: str) -> str:
    return Template(template("fairgate.toml")).substitute(
        name=_toml(answers.name),
        path=_toml(path),
        label=_toml(answers.label),
        positive=_setting("positive", answers.positive, example="yes"),
        subject=_setting("subject", answers.subject, example="person_id"),
        joined=f"attributes = {_toml(str(table.resolve()))}  # the table of groups\nid = {_toml(answers.id or '')}\n"
        if (table := answers.attribute_table)
        else "",
        drop=_toml(list(answers.drop)),
        synthetic=_toml(answers.synthetic),
        training="" if answers.gate_only else template("training.toml"),
        logged="" if answers.synthetic else "# ",  # only the example's logs are known to have these columns
    )


def policy_text(answers: InitOptions, attributes: Sequence[Attribute], cross_fitted: bool) -> str:
    return Template(template("regression_policy.toml" if answers.is_regression else "policy.toml")).substitute(
        oversight=template("oversight.toml"),
        judged_on=_JUDGED_ON[cross_fitted],
        law=_LAW[answers.domain],
        at_decision=_toml("allow" if answers.domain is Domain.CLINICAL else "forbid"),
        favourable=_setting("favourable", answers.favourable, example="lower" if answers.is_regression else "approved"),
        attributes="\n".join(map(_attribute_text, attributes)),
    )


def _attribute_text(attribute: Attribute) -> str:
    lines = [
        "[[attribute]]",
        f"name = {_toml(attribute.name)}",
        f"{_setting('reference', attribute.reference, example='GROUP')}  # without one, every pair is compared",
        f"expected = {_toml(list(attribute.expected))}  # a run stops if one is absent from the data",
    ]
    if attribute.probabilities:
        pairs = ", ".join(f"{_toml(group)} = {_toml(column)}" for group, column in attribute.probabilities.items())
        lines.append(f"probabilities = {{ {pairs} }}  # for the rows that lack the group itself")
    if attribute.bins:
        lines.append(f"bins = {_toml(list(attribute.bins))}  # cut points; change `expected` with them")
    if attribute.missing:
        lines.append(f"missing = [{', '.join(attribute.missing)}]  # codes that mean unknown")
    return "\n".join(lines) + "\n"


def _setting(key: str, value: str | None, example: str) -> str:
    return f"# {key} = {_toml(example)}" if value is None else f"{key} = {_toml(value)}"


def _toml(value: str | bool | list[str] | list[float]) -> str:
    return tomlkit.item(value).as_string()
