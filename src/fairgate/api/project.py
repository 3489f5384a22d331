"""`fairgate.Project`: the whole life of a model. Methods import what they use, so that a call pays for nothing else."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, Self

from fairgate.api.functions import load
from fairgate.api.notices import announcing
from fairgate.api.results import History, Release, Result, Verification
from fairgate.api.signing import Signing, Version, in_utc, version_text
from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.project import ProjectFiles
from fairgate.quiet import import_libraries, quiet_libraries
from fairgate.registry.governance.history import as_of, events, live_evidence
from fairgate.registry.governance.queries import read_version
from fairgate.registry.ledger.chain import Head
from fairgate.registry.ledger.keys import Key
from fairgate.registry.ledger.moves import live_move
from fairgate.registry.locations import open_ledger
from fairgate.values import as_threshold

if TYPE_CHECKING:
    from fairgate.api.alternatives import AlternativesReport
    from fairgate.monitoring import Monitoring
    from fairgate.monitoring.alerting.lifecycle import RecordedAlert
    from fairgate.records.monitoring import Alert
    from fairgate.registry import Registry

_gating = RLock()  # scikit-learn and MLflow change the process's warning filters as they work


@dataclass(frozen=True)
class Project(Signing):
    """A governed project. It reads its settings and its policy afresh on each call, and may be shared by threads.

    A refusal raises `fairgate.RefusedError`, and bad input another `fairgate.FairgateError`. A `version` is a number,
    a `Result`, or None for the one judged last. A `key` is the file of a private key, or None for your own.

    >>> project = fairgate.Project.open("clinic")
    >>> project.root.name
    'clinic'
    """

    @classmethod
    def open(cls, folder: "os.PathLike[str] | str | None" = None) -> Self:
        """The project in `folder`; by default, the one that holds the working directory."""
        return cls(ProjectFiles.open(folder).root)

    def __fspath__(self) -> str:
        return str(self.root)

    @property
    def head(self) -> str:
        """The ledger's last entry, as `verify` takes it. Kept elsewhere, it shows whether the ledger was cut short."""
        return str(open_ledger(self._files).head())

    def run(self, seed: int | None = None, *, progress: Callable[[str], None] = lambda _: None) -> Result:
        """Validate, train, debias, explain, gate, write the card and, on a pass, promote.

        It is a Prefect flow, and inside one of yours a subflow. Runs in one process take turns.

        Args:
            seed: Seeds training and draws the held-out rows. By default, that of fairgate.toml.
            progress: Is called with the name of each step.

        >>> result = project.run()
        >>> result.verdict, result.version, result.promoted
        ('pass', '1', True)
        """
        from fairgate.flows.run import run

        if seed is not None and not 0 <= seed < 2**32:
            raise InputError(f"A seed is a whole number from 0 to {2**32 - 1}.")
        with announcing(self._files):
            return self.result(run(self._files, seed, progress))

    def gate(
        self,
        model: Any,
        data: Any,
        threshold: float | None = None,
        output: str | int | None = None,
        add: bool = False,
        *,
        classes: Sequence[object] = (),
    ) -> Result:
        """Judge a model that was trained anywhere, and write its card. Loading a model runs its code.

        Args:
            model: A fitted estimator, pipeline or booster; an MLflow URI or folder; or a version.
            data: Labelled rows that it was not trained on: a file, or a pandas, Polars or Arrow table.
            threshold: The lowest score that counts as positive. An estimator's `predict_proba` is then asked.
            output: For a model with several outputs, the one to judge.
            add: Pool these rows with those that the version was judged on. They need no labels.
            classes: For a model that answers with codes, the label of each.

        >>> project.gate(estimator, held_out, threshold=0.4).verdict
        'pass'
        """
        from fairgate import cards

        store = self._registry()
        reading = {"threshold": as_threshold(threshold), "output": None if output is None else str(output)}
        with announcing(self._files), _gating, quiet_libraries():
            model, head = model.version if isinstance(model, Result) else model, store.ledger.head()
            judged = store.evaluate_on(model, data, **reading, classes=tuple(map(str, classes)), add=add)
            result = self.result(judged.version)
        if result.record.entry <= head.entries:
            return replace(result, added=0)
        store.attach_card(result.version, cards.lasting_files(result.record))
        return replace(result, added=judged.pooling.added) if judged.pooling else result

    def alternatives(self, version: Version = None) -> "AlternativesReport":
        """Compare the plain model with all that `run` tried in its place, and sign the report into the ledger.

        >>> [each.incumbent for each in project.alternatives(1).alternatives][:2]
        [True, False]
        """
        from fairgate.api.alternatives import issue_report

        return issue_report(self._files, version_text(version))

    def promote(self, version: Version = None) -> Release:
        """Make a version live, if its decision holds. If it is cut short, call it again.

        >>> project.promote(2).version
        '2'
        """
        with announcing(self._files):
            return self._release(self._registry().promote(version_text(version)))

    def rollback(self, reason: str | None = None, *, leaving: Version = None) -> Release:
        """Return to the last version whose decision still holds.

        Args:
            reason: For the ledger and the card.
            leaving: Act only while this version is live, which makes the call safe to repeat.

        >>> project.rollback("Slower than promised.").version
        '1'
        """
        with announcing(self._files):
            return self._release(self._registry().rollback(reason, leaving=version_text(leaving)))

    def shadow(self, version: Version = None, *, stop: bool = False) -> Result:
        """Let an inconclusive version answer beside the live one. `monitor` adds its logs until there is a verdict.

        Args:
            stop: End that early.

        >>> pilot = project.gate(other_estimator, held_out.head(120))
        >>> project.shadow(pilot).record.is_shadow
        True
        """
        from fairgate.registry.governance.shadows import mark_shadow

        return self.result(mark_shadow(self._files, Key.open(), version_text(version), starts=not stop))

    def load_shadow(self) -> Any:
        """The shadow version, which has a `version` to log, or None. Its answers must decide nothing.

        >>> project.load_shadow().version == pilot.version
        True
        >>> _ = project.shadow(pilot, stop=True)
        """
        from fairgate.registry.governance.eligibility import shadow_version

        if (version := shadow_version(open_ledger(files := self._files), files.config.name)) is None:
            return None
        model: Any = self._registry().predictor(version).model
        model.version = version
        return model

    def load(self, version: Version = None) -> Any:
        """As `fairgate.load`: the live version, or another whose decision holds.

        >>> len(project.load(1).predict(held_out.head(3)))
        3
        """
        return load(
            None if version is None else f"models:/{self._files.config.name}/{version_text(version)}", project=self
        )

    def withdraw(self, reason: str) -> Release:
        """Take the live version down, with nothing in its place. `reason` is for the ledger and the card.

        >>> project.withdraw(reason="The intake form has changed.").withdrawn
        '1'
        """
        release = self._release(self._registry().withdraw(reason))
        return replace(release, version=None, withdrawn=release.version)

    def history(self, at: date | str | None = None, limit: int = 30) -> History:
        """What has happened to the model, and what is live on what evidence.

        Args:
            at: As things stood at this time, which is UTC unless it has an offset.
            limit: How many of the last entries to list.

        >>> project.history().entries[-1].kind
        'withdrawal'
        """
        ledger, model, time = open_ledger(files := self._files), files.config.name, in_utc(at) if at else None
        ledger.check_tail()
        ledger = as_of(ledger, time) if time else ledger
        return History(model, time, live_evidence(ledger, model), events(ledger, model, limit))

    def verify(self, head: str | None = None) -> Verification:
        """Check the whole ledger, and that MLflow serves what it says. `head` is one kept elsewhere, as on a card.

        >>> project.verify().intact
        True
        """
        from fairgate.registry.governance.verify import verify

        faults = verify(self._files, {"--head": Head.parse(head)} if head else {})
        return Verification(faults, {} if faults else {"head": self.head})

    def export(self, version: Version = None, path: Path | str | None = None, *, exact: bool = False) -> Path:
        """Write an evidence bundle, which `fairgate.verify_bundle` checks offline.

        Args:
            path: By default, NAME-vN-evidence.zip in the working directory.
            exact: Do not conceal small groups. It then shows people's outcomes.

        >>> fairgate.verify_bundle(project.export(1)).intact
        True
        """
        from fairgate import cards
        from fairgate.registry.governance.bundles import export

        record = read_version(files := self._files, version_text(version))
        bundle = export(open_ledger(files), record, cards.files(record), Key.open(), exact=exact)
        return write_whole(Path(path or f"{files.config.name}-v{record.evaluation.version}-evidence.zip"), bundle)

    def monitor(self) -> "Monitoring":
        """Read the live version's new logs, raise and send alerts, do what the policy orders, and write the page.

        >>> _ = project.promote(1)
        >>> [alert.metric for alert in project.monitor().alerts]
        ['no_data']
        """
        from fairgate import cards, monitoring
        from fairgate.flows.cluster import lent_workers

        with lent_workers(), quiet_libraries():
            found = monitoring.watch(files := self._files, lambda: self.run().headline)
        for version in filter(None, (found.version, found.shadow.version if found.shadow else None)):
            cards.publish(files, version)  # the card shows the alerts, and any rollback
        return found

    def alerts(self, everything: bool = False) -> list["RecordedAlert"]:
        """Those that want an answer or, with `everything`, the acknowledged and withdrawn ones too.

        >>> len(project.alerts())
        1
        """
        from fairgate import monitoring

        return [each for each in monitoring.alerts(self._files) if everything or each.wants_an_answer]

    def acknowledge(self, ids: Sequence[str] | str | None = None, comment: str | None = None) -> list["Alert"]:
        """Sign for the alerts with these `ids`, or for all that want an answer. `comment` says what was done.

        >>> len(project.acknowledge(comment="The logs start next week."))
        1
        """
        from fairgate import cards, monitoring

        signed = monitoring.acknowledge(files := self._files, [ids] if isinstance(ids, str) else ids, comment)
        if signed and live_move(open_ledger(files), files.config.name):
            cards.publish(files, "live")
        return signed

    def _registry(self) -> "Registry":
        files = self._files
        import_libraries("mlflow")
        from fairgate.registry import Registry

        return Registry(files)

    def _release(self, version: str) -> Release:
        from fairgate import cards

        config = (files := self._files).config
        return Release(config.name, version, config.registry.alias, cards.publish(files, version))
