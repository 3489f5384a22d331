"""Labels from proxies: signs of a condition, such as a test result or a prescription, other than its diagnosis."""

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.metrics.arrays import Flags, Integers
from fairgate.policy.sections import Proxies, Proxy
from fairgate.tables import as_text, find_column
from fairgate.values import value_key


def validated(frame: pd.DataFrame, proxies: Proxies) -> Integers:
    """1 where any proxy marks the person as a case, -1 where all are missing, and otherwise 0."""
    found = np.full(len(frame), -1)
    for proxy in proxies:
        places, values = pd.factorize(as_text(frame[find_column(frame.columns, proxy.column)]))
        found = np.maximum(found, np.append(_marks(proxy, list(values)), -1)[places])
    return found


def _marks(proxy: Proxy, values: list[str]) -> Flags:
    if proxy.values:
        return np.isin([value_key(value) for value in values], [value_key(value) for value in proxy.values])
    if proxy.at_least is None and proxy.at_most is None:
        keys = [value_key(value) for value in values]
        if set(keys) - {value_key("0"), value_key("1")}:
            raise InputError(
                f"The proxy {proxy.column!r} is not 0/1 or true/false. Say what marks a case, as in "
                f'{{column = "{proxy.column}", at_least = 6.5}} or {{column = "{proxy.column}", values = ["yes"]}}.'
            )
        return np.array([key == value_key("1") for key in keys], dtype=bool)
    numbers = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce")
    if numbers.isna().any():
        raise InputError(f"The proxy {proxy.column!r} has a limit, so each of its values must be a number or missing.")
    low = -np.inf if proxy.at_least is None else proxy.at_least
    return numbers.between(low, np.inf if proxy.at_most is None else proxy.at_most).to_numpy()
