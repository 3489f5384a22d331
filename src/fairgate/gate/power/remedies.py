"""Policy lines, as TOML, that would clear an obstacle."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from fairgate.gate.group_index import Partition
from fairgate.metrics.arrays import Flags, Floats
from fairgate.metrics.catalogue import FAVOURABLE_RATE, METRICS
from fairgate.policy.model import Policy, Rule

_REASON = "Too few rows to judge on their own."


def group_choices(partition: Partition, names: list[str], rows: Floats, small: Flags, pooled: bool) -> tuple[str, ...]:
    few, ample = np.flatnonzero(small).tolist(), np.flatnonzero(~small).tolist()
    heading = f"# in the [[attribute]] named {_toml(partition.name)}\n"
    choices = []
    if len(ample) >= 2 and partition.reference not in [partition.gated[index] for index in few]:
        choices.append(heading + _array("exclude", [{"group": names[index], "reason": _REASON} for index in few]))
    if all(any(map(str.isdigit, name)) for name in names):  # ranges, which join a neighbour
        hosts = [min(ample, key=lambda other: abs(other - index)) for index in few]
    else:
        hosts = [few[0] if pooled and len(few) > 1 else min(ample, key=rows.__getitem__)] * len(few)
    merged = [
        [names[index] for index in sorted({host, *(index for index, to in zip(few, hosts, strict=True) if to == host)})]
        for host in dict.fromkeys(hosts)
    ]
    if len(names) - sum(len(members) - 1 for members in merged) >= 2:
        entries = [{"groups": members, "into": " or ".join(members), "reason": _REASON} for members in merged]
        choices.append(heading + _array("merge", entries))
    return tuple(choices)


def rule_choices(policy: Policy) -> tuple[str, ...]:
    between = [rule for rule in policy.rules if METRICS[rule.metric].scope == "pair"]
    on_outcomes = [rule for rule in between if METRICS[rule.metric].parts == (FAVOURABLE_RATE,)]
    on_errors = [rule for rule in between if rule not in on_outcomes]
    if not (on_outcomes and on_errors):
        return ()

    def without(dropped: list[Rule], aim: str) -> str:
        kept = (rule.model_dump(exclude_defaults=True) for rule in policy.rules if rule not in dropped)
        tables = ("[[rule]]\n" + _settings(rule, "\n") for rule in kept)
        return "\n".join([f"# {aim}. In place of the present rules:", *tables])

    return (
        without(on_outcomes, "Equal error rates, with outcomes that follow the base rates"),
        without(on_errors, "Equal outcomes, with error rates that may differ"),
        "# Both, at that cost in accuracy: leave the rules as they are.",
    )


def _toml(value: object) -> str:
    """Text, numbers and lists of them are written in TOML as they are in JSON."""
    return json.dumps(value, ensure_ascii=False)


def _settings(values: Mapping[str, object], separator: str) -> str:
    return separator.join(f"{key} = {_toml(value)}" for key, value in values.items())


def _array(key: str, entries: Sequence[Mapping[str, object]]) -> str:
    return "\n".join([f"{key} = [", *(f"  {{ {_settings(entry, ', ')} }}," for entry in entries), "]"])
