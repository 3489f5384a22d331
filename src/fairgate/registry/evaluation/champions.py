"""Scores the live version on a challenger's rows."""

from contextlib import suppress

from fairgate.errors import FairgateError
from fairgate.gate.decision import NEAR_PERFECT
from fairgate.records.evaluation import Champion
from fairgate.registry.evaluation.evaluate import unseen_rows
from fairgate.registry.evaluation.predictor import Predictor
from fairgate.registry.evaluation.scored_dataset import Incumbent, ScoredDataset
from fairgate.registry.governance.eligibility import live_eligibility
from fairgate.registry.governance.policy_changes import judges_alike
from fairgate.registry.interface.inputs import RawRows
from fairgate.registry.ledger.moves import live_move
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.serving.loading import load_version
from fairgate.registry.tracking.client import Tracking


def incumbent_of(
    challenger: ScoredDataset, version: str | None, sample: RawRows | None, ledger: Ledger, tracking: Tracking
) -> Incumbent | None:
    """None where nothing is live, or the challenger is. With no `sample`, it is not scored again."""
    project = challenger.project
    if (live := live_move(ledger, project.config.name)) is None or live.version == version:
        return None
    eligibility = live_eligibility(ledger, live)
    evaluation, holds = eligibility.evaluation, not eligibility.obstacles
    passed = holds and eligibility.decision.verdict == "pass" and judges_alike(evaluation.policy, project.policy)
    stored = Champion(version=live.version, decision=evaluation.decision, policy=evaluation.policy)
    if sample is None:
        return Incumbent(stored, passed)
    with suppress(FairgateError):  # it may read other columns, or no longer load
        predictor = Predictor(load_version(ledger, evaluation, tracking.verified_copy(evaluation)))
        unseen = unseen_rows(project, ledger, eligibility.entry.subject, sample.clean)
        scored = ScoredDataset.of(project, predictor, sample, challenger.data, only=unseen)
        decision = scored.decide(scored.answered_only().count())
        is_sound = decision.verdict != "fail" and all(check.id != NEAR_PERFECT for check in decision.open_checks)
        champion = Champion(version=live.version, decision=decision, policy=evaluation.policy, rescored=True)
        answers = None if project.policy.is_regression else scored.decisions
        return Incumbent(champion, holds and is_sound and (passed or decision.verdict == "pass"), answers)
    return Incumbent(stored, passed)
