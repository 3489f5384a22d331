"""The main job: from labelled rows to a card and, on a pass, a promoted model."""

import re
import shutil
import time
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from fairgate import __version__
from fairgate.flows.engine import Checkpoints, Done, Progress, guarded, orchestration, step
from fairgate.project.folder import ProjectFiles
from fairgate.quiet import import_libraries
from fairgate.records.evaluation import VersionRecord
from fairgate.registry.ledger.chain import sha256

if TYPE_CHECKING:
    import pandas as pd

    from fairgate.registry import Registry
    from fairgate.training.own_estimator import OwnEstimator

Result = TypeVar("Result")
_NEEDED_FIRST = ("dvc.repo", "fairgate.validation.expectations")


def run(project: ProjectFiles, seed: int | None, progress: Progress) -> str:
    """Version, validate, split, train, explain, gate, log, write the card and promote. Returns the version."""
    callers = copy_context()  # in which its warnings are not silenced as the libraries' are
    own = _own_estimator(project)
    progress("Starting Prefect")
    with orchestration(project, preload=_NEEDED_FIRST):
        from prefect import flow

        @flow(name="fairgate-run", persist_result=False)
        def job(model: str, seed: int) -> str:
            import_libraries("mlflow")
            with guarded("Training"):  # the search's steps are tasks, and what lies between them is not
                return _steps(project, seed, own, lambda name: callers.run(progress, name))

        return job(project.config.name, project.config.seed if seed is None else seed)


def _steps(project: ProjectFiles, seed: int, own: "OwnEstimator | None", progress: Progress) -> str:
    from fairgate import cards, registry, validation
    from fairgate.tasks import task_of
    from fairgate.training.baseline_comparison import compare
    from fairgate.training.cross_fitting import cross_fit
    from fairgate.training.task import TrainingContext

    def do(name: str, work: Callable[[], Result], *after: Done[Any], retry: bool = False) -> Done[Result]:
        progress(name)
        return step(name, work, *after, retry=retry)

    task, store = task_of(project.config, project.policy), registry.Registry(project)
    task.require_trainable()
    loaded = do("Checking the data's version", lambda: validation.load(project))
    source, data = loaded.value
    checks = do("Validating the data", lambda: validation.validate(project, source), loaded)
    originals = do("Looking for copies", lambda: validation.originals(project, source), checks)
    source, notes = source[originals.value[0]].reset_index(drop=True), (*data.notes, *originals.value[1])
    wanted, bar = project.policy.judged_on == "cross_fitted", task.bar_to_cross_fitting()
    if is_crossed := wanted and not bar:
        split = do("Noting the rows", lambda: validation.train_on_all(project, source, data.sha256), originals)
    elif column := project.config.data.time:
        cut = sha256(repr((data.sha256, column, project.config.data.held_out, project.subject)))
        split = do("Holding out the latest rows", lambda: validation.split_in_time(project, source, cut), originals)
        data = data.model_copy(update={"split": cut})
        notes += (f"The latest rows by {column} were held out.",)
    else:
        split = do("Holding out rows", lambda: validation.split(project, source, seed), originals)
    notes += (f"Rows were held out in place of cross-fitting, since {bar}.",) * (wanted and not is_crossed)
    training, held_out = split.value
    facts = {"validation": checks.value, "training_rows": len(training), "seed": seed, "notes": notes}
    opened = do("Opening the registry", store.prepare, split)

    progress("Training")
    attempt = store.next_attempt(source)
    terms = seed, attempt, data.sha256, own and own.digest
    checkpoints = Checkpoints(_checkpoint_folder(project, training, terms), opened)
    context = TrainingContext(seed, len(held_out), attempt, source, progress, checkpoints, estimator=own)
    crossed = cross_fit(training, task, context) if is_crossed else None
    model = crossed.trained if crossed else task.train(training, context)
    comparison = partial(compare, model, held_out, task, (crossed.baseline, crossed.chosen) if crossed else ())
    change = do("Comparing with the plain model", comparison, checkpoints.last, split)
    explained = do("Explaining", lambda: task.explain(model, held_out, seed), checkpoints.last, split)
    saved = do("Logging to MLflow", lambda: store.register(model.model, training), checkpoints.last, retry=True)

    version, data = saved.value, data.model_copy(update=facts)
    reports: dict[str, Any] = {
        "training": model.report,
        "before_and_after": change.value,
        "explanations": explained.value,
    }
    judge = partial(store.evaluate, version, held_out, source=source, data=data, cross_fitted=crossed, **reports)
    last: Done[Any] = do("Gating the saved model", judge, saved, change, explained, retry=True)

    def write_card() -> VersionRecord:
        cards.publish(project, version)
        return registry.read_version(project, version)

    last = do("Writing the card", write_card, last, retry=True)
    if not (last.value.obstacles or last.value.withdrawals):  # only a person puts a withdrawn model back
        last = do("Promoting", lambda: store.promote(version), last, retry=True)
        last = step("Marking the card as live", write_card, last, retry=True)
    do("Logging the card and the plots", partial(_attach, store, last.value), last, retry=True)
    shutil.rmtree(checkpoints.folder, ignore_errors=True)
    return version


def _own_estimator(project: ProjectFiles) -> "OwnEstimator | None":
    if not (name := project.config.search.estimator):
        return None
    from fairgate.training.own_estimator import load_estimator

    return load_estimator(project.root, name)


def _checkpoint_folder(project: ProjectFiles, training: "pd.DataFrame", terms: tuple[object, ...]) -> Path:
    """Named for all that training depends on. Those that no run took up in a week are cleared."""
    from pandas.util import hash_pandas_object

    from fairgate.registry.packaging.folders import installed_versions

    root = project.state / "checkpoints"
    for folder in root.glob("*"):
        if time.time() - folder.stat().st_mtime > 7 * 24 * 3600:
            shutil.rmtree(folder, ignore_errors=True)
    rows = int(hash_pandas_object(training, index=False).sum())
    settings = project.config.digest(), project.policy.digest(), __version__, installed_versions()
    return root / sha256(repr((terms, rows, settings)))[:24]


def _attach(store: "Registry", version_record: VersionRecord) -> None:
    """To the version's MLflow run, and as Prefect's artifacts. Both conceal small groups."""
    from prefect.artifacts import create_markdown_artifact

    from fairgate import cards, explain
    from fairgate.cards.ci_reports import summary
    from fairgate.privacy.evaluations import share

    card, shared = cards.lasting_files(version_record), share(version_record.evaluation).explanations
    plots = {f"plots/{name}": image for name, image in (explain.plots(shared) if shared else {}).items()}
    store.attach_card(version_record.evaluation.version, card, plots)
    key = re.sub("[^a-z0-9]+", "-", version_record.evaluation.model.lower()).strip("-")
    for name, text in {"verdict": summary(version_record), "card": card["card.md"].split("---\n", 2)[-1]}.items():
        create_markdown_artifact(text, key=f"fairgate-{key}-{name}")
