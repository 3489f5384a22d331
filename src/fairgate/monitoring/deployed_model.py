"""The live version as the ledger has it, and the baseline that its logs are compared with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Self

from fairgate import files, registry
from fairgate.errors import FairgateError
from fairgate.monitoring.identity import new_alert
from fairgate.monitoring.ingest.baseline import Baseline
from fairgate.monitoring.ingest.log_schema import LogSchema
from fairgate.policy import Policy
from fairgate.project import ProjectFiles
from fairgate.records.evaluation import Evaluation
from fairgate.records.monitoring import Alert
from fairgate.registry.governance.eligibility import latest_eligibility, live_eligibility
from fairgate.registry.ledger.moves import moves
from fairgate.registry.ledger.payloads import AliasChange
from fairgate.registry.locations import open_ledger

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class DeployedModel:
    evaluation: Evaluation  # the one that it was promoted on
    policy: Policy
    since: datetime
    had_predecessor: bool
    obstacles: tuple[str, ...]
    waiver_expired: bool

    @classmethod
    def read(cls, project: ProjectFiles) -> Self | None:
        ledger, model = open_ledger(project), project.config.name
        ledger.check_tail()
        if not (history := moves(ledger, model)) or history[-1].kind == "withdrawal":
            return None
        move = history[-1]
        basis = ledger.entry(move.read(AliasChange).evaluation)
        assert basis is not None
        evaluation = basis.read(Evaluation)
        # How to alert and what to show follow the policy last entered in the ledger. What is checked does not.
        in_force = latest_eligibility(ledger, model, move.version).rules.policy
        policy = evaluation.policy.model_copy(update={"monitor": in_force.monitor, "card": in_force.card})
        first = next(each for each in reversed(history) if each.read(AliasChange).replaces != move.version)
        had_predecessor, eligibility = (
            history[0].version != move.version or first != history[0],
            live_eligibility(ledger, move),
        )
        return cls(
            evaluation, policy, first.when, had_predecessor, eligibility.obstacles, bool(eligibility.waiver_ended)
        )

    @property
    def version(self) -> str:
        return self.evaluation.version

    def feed(self, project: ProjectFiles) -> LogSchema:
        known = self._groups()
        attributes = tuple(
            # Naming the groups fixes their spelling.
            each.model_copy(update={"expected": (*each.expected, *filter(None, known.get(each.name, ())))})
            for each in self.policy.attributes
        )
        feed = LogSchema.of(project.config, self.policy)
        return replace(feed, attributes=attributes, cut_points=self.evaluation.decision.cut_points)

    def baseline(self, project: ProjectFiles, feed: LogSchema) -> tuple[Baseline, list[str]]:
        """With notes on what it lacks."""
        first_window = feed.window.number(self.since) + 1 if self.had_predecessor else 0
        data = project.config.data
        baseline = Baseline(self.version, self.evaluation.decision, first_window, self._groups(), bool(data.weight))
        if data.path is None:
            return baseline, ["Features are not checked for drift, because fairgate.toml names no training data."]
        from fairgate.monitoring.ingest.profiles import with_training

        try:
            training, digest = _training_data(project, data.path)
            others = [
                name
                for name in training.columns
                if name not in (*data.drop, project.subject, data.id, data.weight, data.time)
            ]
            features = self.evaluation.training.features if self.evaluation.training else data.features or others
            baseline = with_training(baseline, training, features, feed)
        except FairgateError as error:
            return baseline, [f"Features are not checked for drift, because the training data cannot be read. {error}"]
        changed = self.evaluation.training and digest not in self.evaluation.data_digests
        return baseline, [f"Drift is judged against {data.path}, which has changed since training."] if changed else []

    def _groups(self) -> dict[str, dict[str | None, int]]:
        groups: dict[str, dict[str | None, int]] = {}
        for result in self.evaluation.decision.groups:
            if len(result.columns) == 1:
                groups.setdefault(result.attribute, {})[result.group] = result.people
        return groups


def _training_data(project: ProjectFiles, path: str) -> tuple["pd.DataFrame", str]:
    """A local file is read as it is: an edit that DVC has not recorded yet must not blind the monitor."""
    from fairgate import validation

    if project.config.data.revision is None and (file := project.root / path).exists():
        rows, version = validation.read_version(project, file, files.digest(file), needs_labels=False)
        return rows.frame, version.sha256
    frame, version = validation.load(project)
    return frame, version.sha256


def governance_alerts(project: ProjectFiles, live: DeployedModel | None, today: str) -> Iterator[Alert]:
    try:
        if mismatch := registry.live_mismatch(project):
            yield new_alert("governance", mismatch, today, metric="live_version")
    except FairgateError as error:
        yield new_alert("governance", f"What MLflow serves could not be checked. {error}", today, metric="registry")
    if live and live.obstacles:
        message = f"Version {live.version} is live, but its decision no longer holds. {' '.join(live.obstacles)}"
        metric = "expired_waiver" if live.waiver_expired else "lapsed_decision"
        yield new_alert("governance", message, today, metric=metric)
