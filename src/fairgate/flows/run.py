"""The main job: from labelled rows to a card and, on a pass, a promoted model."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fairgate.flows.engine import Progress, orchestration, step
from fairgate.flows.outcome import Outcome, card_artifacts
from fairgate.project import Project

Result = TypeVar("Result")

_NEEDED_FIRST = ("dvc.repo", "fairgate.validation.expectations")


def run(project_dir: Path | str | None = None, seed: int | None = None, progress: Progress = lambda _: None) -> Outcome:
    """Version, validate, split, train, explain, gate, log, write the card and promote, as one Prefect flow."""
    project = Project.open(project_dir)
    progress("Starting Prefect")
    with orchestration(project, preload=_NEEDED_FIRST):
        from prefect import flow

        results = []

        @flow(name="fairgate-run", persist_result=False)
        def job(model: str, seed: int) -> None:
            results.append(_steps(project, seed, progress))

        job(project.config.name, project.config.seed if seed is None else seed)
    return results[0]


def _steps(project: Project, seed: int, progress: Progress) -> Outcome:
    from fairgate import cards, explain, models, registry, validation

    def do(name: str, work: Callable[[], Result]) -> Result:
        progress(name)
        return step(name, work)

    config, policy = project.config, project.policy
    source, data = do("Checking the data's version", lambda: validation.load(project))
    checks = do("Validating the data", lambda: validation.validate(project, source))
    kept, copies = do("Looking for copies", lambda: validation.originals(project, source))
    source = source[kept].reset_index(drop=True)
    training, held_out = do("Holding out rows", lambda: validation.split(project, source, seed))
    facts = {"validation": checks, "training_rows": len(training), "seed": seed, "notes": (*data.notes, *copies)}
    data = data.model_copy(update=facts)

    store = registry.Registry(project)
    do("Opening the registry", store.prepare)
    trained = do(
        "Training",
        lambda: models.train(
            training,
            config,
            policy,
            seed=seed,
            held_out_rows=len(held_out),
            attempt=store.next_attempt(source),
            progress=progress,
            all_groups=source,
        ),
    )
    change = do("Comparing with the plain model", lambda: models.compare(trained, held_out, config, policy))
    explanations = do("Explaining", lambda: explain.explain_model(trained, held_out, config, policy, seed=seed))
    version = do("Logging to MLflow", lambda: store.register(trained.model, training))
    evaluation = do(
        "Gating the saved model",
        lambda: store.evaluate(
            version,
            held_out,
            source=source,
            data=data,
            training=trained.report,
            before_and_after=change,
            explanations=explanations,
        ),
    )

    def write_card() -> Path:
        return cards.publish(project, version)

    card = do("Writing the card", write_card)
    if not step("Reading the decision", lambda: registry.dossier(project, version)).obstacles:
        do("Promoting", lambda: store.promote(version))
        step("Marking the card as live", write_card)
    dossier = registry.dossier(project, version)

    def attach() -> None:
        from fairgate.records.sharing import share

        shared = share(evaluation).explanations
        plots = {f"plots/{name}": image for name, image in (explain.plots(shared) if shared else {}).items()}
        store.attach(version, card_artifacts(dossier) | plots)

    do("Logging the card and the plots", attach)
    return Outcome.of(store, dossier, card)
