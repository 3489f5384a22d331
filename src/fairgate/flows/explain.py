"""Explains a judged version's decisions on chosen rows. Nothing is logged or stored."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from fairgate import registry, tables, validation
from fairgate.errors import InputError
from fairgate.explain.attention import RowAttention
from fairgate.explain.rows import RowExplanation, choose_rows
from fairgate.models.model import Model
from fairgate.project import ProjectFiles
from fairgate.tasks import task_of


def explain(
    project_dir: Path | None,
    file: str | None,
    numbers: Sequence[int],
    conditions: Mapping[str, str],
    version: int | None,
    background: str | None,
) -> list[RowExplanation] | RowAttention:
    """`file` and `background` default to the project's data, and `version` to the live one."""
    project = ProjectFiles.open(project_dir)
    frame = _read(file, project) if file else validation.load(project)[0]
    positions = choose_rows(frame, numbers, conditions)
    model = _model(project, version)
    people = tables.read(background) if background else validation.load(project)[0] if file else frame
    found: list[RowExplanation] | RowAttention = task_of(project.config, project.policy).explain_rows(
        model, frame, people, positions
    )
    return found


def _read(file: str, project: ProjectFiles) -> pd.DataFrame:
    """New rows need not name their subjects."""
    with tables.open_table(file) as table:
        text = [name for name in project.text_columns if tables.matching_columns(table.names, name)]
    return tables.read(file, text=text)


def _model(project: ProjectFiles, version: int | None) -> Model:
    predictor = registry.Registry(project).predictor("live" if version is None else version)
    if not predictor.is_ours:
        raise InputError("This version was trained elsewhere. Only a model from `fairgate run` can be explained.")
    model: Model = predictor.model.get_raw_model()
    return model
