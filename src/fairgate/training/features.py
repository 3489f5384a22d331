"""Which columns a model may learn from."""

import pandas as pd

from fairgate.errors import InputError
from fairgate.tables import find_column, recodings
from fairgate.tables.columns import NAMED_LIKE_A_KEY
from fairgate.training.task import Task

_ROWS_TO_TELL = 50


def feature_columns(frame: pd.DataFrame, task: Task) -> list[str]:
    """`data.features`, or else each column that has no other role and is no identifier."""
    config, policy = task.config, task.policy
    names, data = list(frame.columns), config.data
    roles = dict.fromkeys(task.reserved_columns, "kept for the study")
    roles |= {
        name: f"the {role}" for role in ("id", "time", "weight", "subject", "label") if (name := getattr(data, role))
    }
    roles = {find_column(names, name): role for name, role in roles.items()}
    protected = {find_column(names, attribute.name) for attribute in policy.attributes}
    dropped = {find_column(names, name) for name in data.drop}
    listed = [name for name in dict.fromkeys(find_column(names, name) for name in data.features) if name not in dropped]
    for name in listed:
        if name in roles:
            raise InputError(f"data.features lists {name!r}, which is {roles[name]} and so cannot be a feature.")
    taken = {*roles, *protected, *dropped}
    features = listed if data.features else [n for n in names if n not in taken and not _is_identifier(frame[n])]
    if policy.protected_attributes_at_decision != "allow":
        protected |= {
            name for one in policy.attributes for name in recodings(frame, one.name, features, config.subject)
        }
        if refused := [name for name in listed if name in protected]:
            raise InputError(
                f"data.features lists {refused[0]!r}, which is a protected attribute or a recoding of one. "
                "The policy forbids those at decision time."
            )
        features = [name for name in features if name not in protected]
    if not features:
        raise InputError("No column is left to learn from. Check data.features and data.drop in fairgate.toml.")
    return features


def _is_identifier(column: pd.Series) -> bool:
    """Whole numbers that never repeat, and are either named like a key or in order. Trees would keep them."""
    if len(column) < _ROWS_TO_TELL or not pd.api.types.is_integer_dtype(column) or not column.is_unique:
        return False
    return bool(NAMED_LIKE_A_KEY.search(str(column.name))) or column.is_monotonic_increasing
