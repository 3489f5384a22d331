"""The composition study on a project's data: who takes part, and one fit at a time."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from fairgate import __version__
from fairgate.errors import InputError, unknown_name
from fairgate.files import write_whole
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.multi_instance.bags import members
from fairgate.policy import Attribute
from fairgate.project import ProjectFiles
from fairgate.project.study_settings import CompositionSettings
from fairgate.studies.mixes import Design, Fit, leave_out, vary_share
from fairgate.tables import find_column, one_row_each
from fairgate.tasks import task_of
from fairgate.training.dataset import TrainingRows
from fairgate.training.task import PlainLearner
from fairgate.values import name_key, value_key

_FORMAT = 1
_MOST_GROUPS = 20


@dataclass(frozen=True)
class Composition:
    design: Design
    attribute: str
    groups: tuple[str, ...]
    classes: tuple[str, ...]
    learner: PlainLearner
    settings: object  # all else that a fit depends on
    features: pd.DataFrame
    rows_of: list[Integers]  # each person's rows of `features`: one row, or a bag

    @classmethod
    def plan(cls, project: ProjectFiles, frame: pd.DataFrame, settings: CompositionSettings, seed: int) -> Self:
        config, fewest = project.config, project.policy.card.min_group_size
        attribute = _attribute(project, frame, settings)
        others = [one for one in project.policy.attributes if name_key(one.name) != name_key(attribute.name)]
        policy = project.policy.model_copy(update={"attributes": (attribute, *others)})
        task = task_of(config, policy)
        rows = TrainingRows.of(frame, task)
        rows_of = members(pd.factorize(task.units(frame)[rows.kept])[0])
        rows_of = _one_for_each_person(rows_of, rows, attribute.name)
        first = [places[0] for places in rows_of]
        found = rows.groups[attribute.name].iloc[first]
        names = _in_order(attribute, found)
        groups = pd.Index(names).get_indexer(pd.Index(found))
        if (settings.experiment or ("leave-out" if attribute.bins else "shares")) == "leave-out":
            design = leave_out(rows.y[first], groups, names, settings, fewest, seed)
        else:
            design = vary_share(rows.y[first], groups, names, _varied(settings, names, groups), settings, fewest, seed)
        learner, terms = task.plain_learner(settings.learner, settings.parameters), (settings.parameters, config.bags)
        return cls(design, attribute.name, names, rows.classes, learner, terms, rows.features, rows_of)

    def run(self, fit: Fit) -> Floats:
        """Train once, and measure AUCPR by tested group and class."""
        people, seed = self.design.draw(fit)
        labels = np.searchsorted(self.design.classes, self.design.labels[people])
        scores = self.learner.scores(self._rows(people), labels, self._rows(np.flatnonzero(self.design.testing)), seed)
        if not np.ptp(scores, axis=0).any():  # it would pass for a model that no mix of groups can harm
            raise InputError(
                f"Trained on {len(people):,} people, {self.learner.name} gives everyone the same score. Choose another "
                "learner or, under [composition], `parameters` that suit so few."
            )
        return self.design.measure(scores)

    def _rows(self, people: Integers) -> tuple[pd.DataFrame, Integers]:
        places = [self.rows_of[person] for person in people]
        return self.features.iloc[np.concatenate(places)], np.repeat(np.arange(len(people)), list(map(len, places)))


@dataclass(frozen=True)
class Results:
    """The finished fits of one study, a small file each, so that an interrupted study resumes."""

    folder: Path

    @classmethod
    def of(cls, project: ProjectFiles, study: Composition) -> Self:
        """Named for all that a fit depends on, but not for the number of repeats: more of them reuse the first."""
        design = study.design
        arms = [(arm.group, arm.counts.tolist()) for arm in design.arms]
        plan = (
            _FORMAT,
            __version__,
            study.learner.name,
            study.settings,
            design.seed,
            design.sizes.tolist(),
            arms,
            design.ladders,
        )
        key = hashlib.sha256(repr((plan, list(study.features))).encode())
        content = pd.util.hash_pandas_object(study.features, index=False).to_numpy()
        for values in (content, design.labels, design.groups, design.testing, np.concatenate(study.rows_of)):
            key.update(values.tobytes())
        return cls(project.state / "studies" / key.hexdigest()[:24])

    def missing(self, fits: list[Fit]) -> list[Fit]:
        return [fit for fit in fits if not self._file(fit).exists()]

    def keep(self, fit: Fit, areas: Floats) -> None:
        write_whole(self._file(fit), json.dumps({"format": _FORMAT, "aucpr": areas.tolist()}))

    def read(self, fits: list[Fit]) -> dict[Fit, Floats]:
        return {fit: np.array(json.loads(self._file(fit).read_bytes())["aucpr"]) for fit in fits}

    def _file(self, fit: Fit) -> Path:
        return self.folder / f"{'placebo' if fit.placebo else 'fit'}-{fit.arm}-{fit.repeat}.json"


def _attribute(project: ProjectFiles, frame: pd.DataFrame, settings: CompositionSettings) -> Attribute:
    """As the policy groups it. Any other column will do too; a number with many values is cut into equal bands."""
    name = settings.attribute or project.policy.attributes[0].name
    if any(name_key(name) == name_key(one.name) for one in project.policy.attributes):
        return project.policy.attribute(name)
    column = frame[find_column(frame.columns, name)]
    if not pd.api.types.is_numeric_dtype(column) or column.nunique() <= settings.bands:
        return Attribute(name=str(column.name))
    if project.subject:
        column = column.iloc[one_row_each(frame, project.subject)]
    cuts = column.quantile(np.arange(1, settings.bands) / settings.bands)
    return Attribute(name=str(column.name), bins=tuple(sorted({float(f"{cut:.2g}") for cut in cuts})))


def _one_for_each_person(rows_of: list[Integers], rows: TrainingRows, attribute: str) -> list[Integers]:
    """Those whose group is known. Of a subject's rows or bags only the first, since the placebos shuffle people."""
    first = [places[0] for places in rows_of]
    wanted = rows.groups[attribute].notna().to_numpy()[first]
    if rows.subjects is not None:
        wanted = wanted & ~pd.Series(rows.subjects[first]).duplicated().to_numpy()
    return [rows_of[person] for person in np.flatnonzero(wanted)]


def _in_order(attribute: Attribute, found: "pd.Series[str]") -> tuple[str, ...]:
    present = set(found)
    if not 2 <= len(present) <= _MOST_GROUPS:
        raise InputError(f"{attribute.name!r} has {len(present):,} group(s); the study needs 2 to {_MOST_GROUPS}.")
    order = dict.fromkeys([*map(attribute.merged, attribute.bin_names()), *sorted(present)])
    return tuple(name for name in order if name in present)


def _varied(settings: CompositionSettings, names: tuple[str, ...], groups: Integers) -> int:
    if settings.group is None:
        return int(np.bincount(groups).argmin())
    keys = [value_key(name) for name in names]
    if value_key(settings.group) not in keys:
        raise unknown_name("group", settings.group, names)
    return keys.index(value_key(settings.group))
