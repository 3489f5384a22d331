"""Runs a study on a project, writes its page, and enters it in the ledger so that cards show it."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from joblib import cpu_count

from fairgate import cards, registry, validation
from fairgate.flows.engine import Progress, orchestration, step
from fairgate.project import ProjectFiles
from fairgate.project.study_settings import CompositionSettings
from fairgate.studies.composition import Composition, Results
from fairgate.studies.composition_report import report_composition
from fairgate.studies.mixes import Fit
from fairgate.studies.recode import study_recoding
from fairgate.studies.reports import Study, write_page
from fairgate.studies.underdiagnosis import study_underdiagnosis
from fairgate.tasks import task_of
from fairgate.workers import has_workers, one_thread_each, parallel_map

_FITS_ON_A_CLUSTER = 32


@dataclass(frozen=True)
class Published:
    study: Study
    page: Path


def underdiagnosis(project_dir: Path | None, seed: int | None, progress: Progress) -> Published:
    project = _open(project_dir)
    seed = project.config.seed if seed is None else seed
    training, _ = validation.split(project, validation.load(project)[0], seed)
    return _publish(project, study_underdiagnosis(project, training, seed, progress))


def recode(project_dir: Path | None, version: str | None, data: Path | None, attribute: str | None) -> Published:
    from fairgate.studies.judged_model import decisions_of  # only this study pays for importing MLflow

    project = _open(project_dir)
    evaluation = registry.read_version(project, version).evaluation
    if data is None:
        seed = project.config.seed if evaluation.data.seed is None else evaluation.data.seed
        rows = validation.load(project)[0]
        rows = rows if evaluation.cross_fitting else validation.split(project, rows, seed)[1]
    else:
        rows = validation.read_rows(project, data, needs_labels=False).frame
    predict = decisions_of(project, evaluation)
    return _publish(project, study_recoding(project, rows, predict, attribute), evaluation.version)


def composition(
    project_dir: Path | None, seed: int | None, options: Mapping[str, object], progress: Progress
) -> Published:
    """`options` override `[composition]`."""
    project = _open(project_dir)
    settings = CompositionSettings.parse(project.config.composition.model_dump() | dict(options), "The options")
    study = Composition.plan(
        project, validation.load(project)[0], settings, project.config.seed if seed is None else seed
    )
    results, fits = Results.of(project, study), study.design.fits()
    missing = results.missing(fits)
    progress(f"{len(fits)} fits, of which {len(fits) - len(missing)} are done already")
    if missing:
        with orchestration(project), one_thread_each():
            from prefect import flow

            @flow(name="fairgate-study-composition", persist_result=False)
            def fit_all() -> None:
                _fit_in_parallel(study, results, missing, progress)

            fit_all()
    return _publish(project, report_composition(project, study, results.read(fits)))


def _open(project_dir: Path | None) -> ProjectFiles:
    project = ProjectFiles.open(project_dir)
    task_of(project.config, project.policy).require_trainable()
    return project


def _fit_in_parallel(study: Composition, results: Results, fits: list[Fit], progress: Progress) -> None:
    def fit_one(fit: Fit) -> None:
        results.keep(fit, parallel_map(study.run, [fit])[0])

    pool = ThreadPoolExecutor(_FITS_ON_A_CLUSTER if has_workers() else cpu_count())
    try:
        # The copied context ties each task to the flow, and carries any lent workers.
        tasks = [pool.submit(copy_context().run, step, "fit", partial(fit_one, fit)) for fit in fits]
        for done, task in enumerate(as_completed(tasks), 1):
            task.result()
            if done % max(len(fits) // 5, 1) == 0:
                progress(f"{done} of {len(fits)} fitted")
    finally:
        pool.shutdown(cancel_futures=True)


def _publish(project: ProjectFiles, study: Study, version: str | None = None) -> Published:
    """With no version, the study is about the data, and the card of every version shows it."""
    registry.record_events(project, version, study.report)
    page = write_page(project, study)
    for shown in [version] if version else _current_versions(project):
        cards.publish(project, shown)
    return Published(study, page)


def _current_versions(project: ProjectFiles) -> set[str]:
    """The live version and the one judged last, as far as there are any."""
    own = [one for one in registry.read_versions(project) if one.evaluation.model == project.config.name]
    return {one.evaluation.version for one in (*own, registry.read_version(project))} if own else set()
