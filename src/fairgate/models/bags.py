"""Bags in a table: one row an instance, and a column that says which bag it belongs to."""

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.gate.policy import Policy
from fairgate.metrics.arrays import Integers
from fairgate.project.config import Config
from fairgate.tables import as_text, encode_labels, find_column, group_frame


def bag_codes(frame: pd.DataFrame, identifier: str) -> Integers:
    """Each row's bag, numbered in order of appearance."""
    codes, _ = pd.factorize(as_text(frame[find_column(frame.columns, identifier)]))
    if missing := int((codes < 0).sum()):
        raise InputError(f"The bag identifier {identifier!r} is missing in {missing:,} row(s).")
    return codes


def members(codes: Integers) -> list[Integers]:
    """The rows of each bag."""
    return list(np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())[:-1])


def first_rows(frame: pd.DataFrame, config: Config, policy: Policy) -> Integers:
    """One row to stand for each bag. Whatever the gate reads must be the same throughout a bag."""
    assert config.bags is not None
    data, codes = config.data, bag_codes(frame, config.bags.id)
    first = np.unique(codes, return_index=True)[1]
    proxies = [proxy.column for proxy in policy.underdiagnosis.proxies] if policy.underdiagnosis else []
    shared = group_frame(frame, policy.attributes)
    shared[data.label] = encode_labels(frame[find_column(frame.columns, data.label)], data.positive)[0]
    for name in filter(None, (data.subject, data.weight, *proxies)):
        shared[name] = frame[find_column(frame.columns, name)]
    for name in shared.columns:
        values = pd.factorize(shared[name])[0]
        if mixed := len(np.unique(codes[values != values[first][codes]])):
            raise InputError(f"{name!r} must be the same in all rows of a bag, and is not in {mixed:,} bag(s).")
    return first
