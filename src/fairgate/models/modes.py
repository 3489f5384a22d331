"""What a project's mode changes about judging: which rows count, and against which labels."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fairgate.errors import InputError, unknown_name
from fairgate.gate.label_policy import Proxies
from fairgate.gate.policy import Attribute, Policy
from fairgate.metrics.arrays import Integers
from fairgate.models.bags import first_rows
from fairgate.models.proxy_labels import validated
from fairgate.project.config import Config
from fairgate.tables import encode_labels, find_column
from fairgate.values import name_key


@dataclass(frozen=True)
class Judged:
    """Give `inputs` to the model, take its answers at `positions`, and compare them with `label` in `rows`."""

    inputs: pd.DataFrame
    positions: Integers
    rows: pd.DataFrame
    label: str | None
    basis: Literal["recorded", "proxy-validated", "none"] = "recorded"
    note: str | None = None


def trusted_proxies(policy: Policy) -> Proxies:
    """Only the policy says what counts as a case: whoever picks the proxies could pick ones that the model fits."""
    return policy.underdiagnosis.proxies if policy.underdiagnosis else ()


def training_proxies(config: Config, policy: Policy) -> Proxies:
    own = config.underdiagnosis.proxies if config.underdiagnosis else None
    return trusted_proxies(policy) if own is None else own


def chosen_attribute(policy: Policy, name: str | None) -> Attribute:
    """The policy's attribute of that name, or its first."""
    by_key = {name_key(attribute.name): attribute for attribute in policy.attributes}
    if name is not None and name_key(name) not in by_key:
        raise unknown_name("attribute", name, [attribute.name for attribute in policy.attributes], "the policy")
    return policy.attributes[0] if name is None else by_key[name_key(name)]


def reserved_columns(config: Config, policy: Policy) -> list[str]:
    """Columns that are never features."""
    return [*evidence_columns(config, policy), *([config.bags.id] if config.bags else [])]


def judged(frame: pd.DataFrame, config: Config, policy: Policy) -> Judged:
    """In an ordinary project every row is judged, against its recorded label."""
    label = find_column(frame.columns, config.data.label)
    evidence = [find_column(frame.columns, name) for name in evidence_columns(config, policy)]
    cases = Judged(frame.drop(columns=evidence), np.arange(len(frame)), frame, label)
    if config.bags:
        first = first_rows(frame, config, policy)
        note = f"Each of the {len(first):,} rows judged is one bag of instances."
        cases = replace(cases, positions=first, rows=frame.iloc[first].reset_index(drop=True), note=note)
    # Either side can distrust the recorded labels. Leaving the table out of fairgate.toml does not restore them.
    if config.underdiagnosis or policy.underdiagnosis:
        return _unrecorded(cases, label, config.data.positive, trusted_proxies(policy))
    return cases


def evidence_columns(config: Config, policy: Policy) -> list[str]:
    names = [proxy.column for proxy in (*trusted_proxies(policy), *training_proxies(config, policy))]
    marker = config.underdiagnosis.marker if config.underdiagnosis else None
    return list(dict.fromkeys([*names, marker] if marker else names))


def _unrecorded(cases: Judged, label: str, positive: str | None, proxies: Proxies) -> Judged:
    """Recorded cases need no finding, and counting them would hide how many of the others a model misses."""
    codes, classes = encode_labels(cases.rows[label], positive)
    if len(classes) != 2:
        raise InputError(f"With [underdiagnosis], {label!r} must have two classes. Set `positive` under [data].")
    kept = np.flatnonzero(codes != 1)
    if not len(kept):
        raise InputError("Everyone has a recorded diagnosis, so there is nobody to judge the model on.")
    rows, positions = cases.rows.iloc[kept].reset_index(drop=True), cases.positions[kept]
    if not proxies:
        note = (
            "Recorded labels are not trusted, and the policy names no proxies, so error rates cannot be measured. "
            "Reviewers can name them in governance/policy.toml, as `proxies` under [underdiagnosis]."
        )
        return Judged(cases.inputs, positions, rows.drop(columns=label), None, "none", note)
    found = validated(rows, proxies)
    rows[label] = np.array([*classes, None], dtype=object)[found]
    columns = ", ".join(dict.fromkeys(proxy.column for proxy in proxies))
    note = f"Judged on people with no recorded diagnosis, against labels validated by proxy ({columns})."
    return Judged(cases.inputs, positions, rows, label, "proxy-validated", note)
