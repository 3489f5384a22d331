"""Scores the live version on a challenger's rows."""

from contextlib import suppress

from fairgate.errors import FairgateError
from fairgate.gate.near_perfect import NEAR_PERFECT
from fairgate.records.evaluation import Champion
from fairgate.registry.judging import Rival, Trial, unseen_rows
from fairgate.registry.ledger import Ledger
from fairgate.registry.loading import load_version
from fairgate.registry.model_inputs import Sample
from fairgate.registry.moves import live_move
from fairgate.registry.policies import judges_alike
from fairgate.registry.predicting import Predictor
from fairgate.registry.standing import live_standing
from fairgate.registry.tracking import Tracking


def rival_of(
    challenger: Trial, version: str | None, sample: Sample, ledger: Ledger, tracking: Tracking
) -> Rival | None:
    """None where nothing is live, or the challenger is."""
    project = challenger.project
    if (live := live_move(ledger, project.config.name)) is None or live.version == version:
        return None
    standing = live_standing(ledger, live)
    evaluation, holds = standing.evaluation, not standing.obstacles
    passed = holds and standing.decision.verdict == "pass" and judges_alike(evaluation.policy, project.policy)
    with suppress(FairgateError):  # it may read other columns, or no longer load
        predictor = Predictor(load_version(ledger, evaluation, tracking.verified_copy(evaluation)))
        unseen = unseen_rows(project, ledger, standing.entry.subject, sample.clean)
        trial = Trial.of(project, predictor, sample, challenger.data, only=unseen)
        decision = trial.answered_only().decide()
        is_sound = decision.verdict != "fail" and all(check.id != NEAR_PERFECT for check in decision.open_checks)
        champion = Champion(version=live.version, decision=decision, policy=evaluation.policy, rescored=True)
        return Rival(champion, holds and is_sound and (passed or decision.verdict == "pass"), trial.decisions)
    return Rival(Champion(version=live.version, decision=evaluation.decision, policy=evaluation.policy), passed)
