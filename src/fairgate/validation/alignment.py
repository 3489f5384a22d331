"""A frame is put together in code, where a column can land on the wrong rows. Groups that are mixed up look alike."""

import pandas as pd

from fairgate import tables
from fairgate.errors import InputError
from fairgate.project import ProjectFiles
from fairgate.values import value_key

_FEWEST_MATCHES = 50
_MOST_DISAGREEING = 0.1
_LARGEST_FILE = 100 << 20


def refuse_misaligned_groups(project: ProjectFiles, frame: pd.DataFrame) -> None:
    """Compares the groups with those of the same rows in the project's own data, where it has them."""
    file = project.root / (project.config.data.path or "")
    if not file.is_file() or file.stat().st_size > _LARGEST_FILE:
        return
    own, attributes = tables.read(file, text=project.text_columns), project.policy.attributes
    names = [tables.find_column(frame.columns, attribute.name) for attribute in attributes]
    shared = [name for name in frame.columns if name in own and name not in names]
    if not shared or not all(name in own for name in names):
        return
    keys = [pd.Series(tables.row_hashes(rows[shared])) for rows in (frame, own)]
    if any(key.duplicated().mean() > _MOST_DISAGREEING for key in keys):  # equal rows may be different people
        return
    ours, theirs = (
        tables.group_frame(rows, attributes).set_axis(key)[~key.duplicated(keep=False).to_numpy()]
        for rows, key in zip((frame, own), keys, strict=True)
    )
    for name, *columns in zip(names, *(side.T.to_numpy() for side in ours.align(theirs, "inner")), strict=True):
        pairs = pd.DataFrame(dict(enumerate(columns))).dropna().map(value_key)
        pairs = pairs[pairs[0].isin(pairs[1])]  # a group under another name is no mix-up
        if len(pairs) >= _FEWEST_MATCHES and (share := (pairs[0] != pairs[1]).mean()) > _MOST_DISAGREEING:
            raise InputError(
                f"{share:.0%} of the rows that are also in {project.config.data.path} have another {name!r} there. "
                "Was the column assigned by an index that no longer matches the rows?"
            )
