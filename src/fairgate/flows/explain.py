"""Explains a judged version's decisions on chosen rows. Nothing is logged or stored."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from fairgate import registry, tables, validation
from fairgate.errors import InputError
from fairgate.explain.attention import RowAttention, row_attention
from fairgate.explain.rows import RowExplanation, choose_rows, explain_rows
from fairgate.models.bag_model import BagModel
from fairgate.models.model import Model
from fairgate.project import Project


def explain(
    project_dir: Path | None,
    file: str | None,
    numbers: Sequence[int],
    conditions: Mapping[str, str],
    version: int | None,
    background: str | None,
) -> list[RowExplanation] | RowAttention:
    """`file` and `background` default to the project's data, and `version` to the live one."""
    project = Project.open(project_dir)
    frame = _read(file, project) if file else validation.load(project)[0]
    positions = choose_rows(frame, numbers, conditions)
    model = _model(project, version)
    if isinstance(model, BagModel):
        return row_attention(model, frame, positions)
    if background:
        return explain_rows(model, frame, tables.read(background), positions)
    return explain_rows(model, frame, validation.load(project)[0] if file else frame, positions)


def _read(file: str, project: Project) -> pd.DataFrame:
    """New rows need not name their subjects."""
    with tables.open_table(file) as table:
        text = [name for name in project.text_columns if tables.matching_columns(table.names, name)]
    return tables.read(file, text=text)


def _model(project: Project, version: int | None) -> Model:
    predictor = registry.Registry(project).predictor("live" if version is None else version)
    if not predictor.is_ours:
        raise InputError("This version was trained elsewhere. Only a model from `fairgate run` can be explained.")
    model: Model = predictor.inner
    return model
