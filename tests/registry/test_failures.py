"""A failure is remembered, and only a looser policy or a signed set-aside lifts it. All rows are synthetic."""

import json
import shutil

import mlflow
import numpy as np
import pytest
from mlflow.exceptions import MlflowException
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fairgate
from fairgate import cards
from fairgate.errors import InputError, RefusedError
from fairgate.registry import read_version
from fairgate.registry.governance import signing
from fairgate.registry.governance.verify import verify
from fairgate.registry.ledger.keys import Key
from tests.registry.test_models import save_rule
from tests.registry.world import Team, cohort, too_few, unfair

pytestmark = pytest.mark.slow

LOOSE = '[[rule]]\nmetric = "false_positive_rate_difference"\nmin = -0.5\nmax = 0.5\n'


def entry_of(team, version):
    return team.standing(version).entry.number


def is_remembered(evaluation):
    return [check.metric for check in evaluation.decision.open_checks][:1] == ["earlier_failure"]


def test_a_kinder_file_does_not_undo_a_failure_and_the_card_shows_both(team, models, command):
    kind = cohort(6000, seed=1)
    team.registry.promote(team.gate(models.fair[0], kind).version)
    assert team.gate("1", unfair()).decision.verdict == "fail"
    kind.to_csv(team.root / "kind.csv", index=False)
    outcome = command("gate", 1, "--data", team.root / "kind.csv", "--project", team.root, "--json")
    assert (outcome.code, json.loads(outcome.out)["verdict"]) == (3, "fail")
    for attempt in (team.registry.promote, lambda: fairgate.load(project=team.root)):
        with pytest.raises(RefusedError, match="The same model failed"):
            attempt()
    assert [past.verdict for past in read_version(team.project).evaluations] == ["pass", "fail", "pass"]
    assert (team.root / f"model_cards/{team.name}/v1/card.md").read_text().count("does not undo") == 2
    assert "fail, for an earlier failure" in command("history", "--project", team.root).out


def test_it_follows_the_model_into_other_files_names_and_spellings(team, tmp_path):
    train = cohort(1000, seed=0)
    fitted = LogisticRegression().fit(train[["signal"]], train.ill)

    class Wrapper(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return fitted.predict(model_input[["signal"]])

    bare = {"pip_requirements": []}
    mlflow.sklearn.save_model(fitted, tmp_path / "first", **bare)
    mlflow.sklearn.save_model(make_pipeline(fitted), tmp_path / "piped", serialization_format="cloudpickle", **bare)
    mlflow.sklearn.save_model(fitted, tmp_path / "scores", pyfunc_predict_fn="predict_proba", **bare)
    mlflow.pyfunc.save_model(tmp_path / "wrapped", python_model=Wrapper(), **bare)
    team.gate(tmp_path / "first", unfair())
    assert is_remembered(team.gate(tmp_path / "piped"))
    assert is_remembered(team.gate(tmp_path / "scores", threshold=0.5000001))
    team.name = "renamed"
    team.configure()
    respelt = team.gate(tmp_path / "wrapped", too_few().replace({"sex": {"F": "f"}}))
    with pytest.raises(RefusedError, match="The same model failed"):
        team.waive(respelt.version)
    assert team.gate(tmp_path / "scores", threshold=0.6).decision.verdict == "pass"


def test_the_same_model_in_other_files_loses_its_earlier_pass(team, models, tmp_path):
    live = team.release(models.fair[0])
    mlflow.sklearn.save_model(
        mlflow.sklearn.load_model(models.fair[0]),
        tmp_path / "m",
        serialization_format="cloudpickle",
        pip_requirements=[],
    )
    assert team.gate(tmp_path / "m", unfair()).version != live
    with pytest.raises(RefusedError, match="The same model failed"):
        fairgate.load(project=team.root)


def test_only_a_policy_loosened_with_consent_lifts_it_and_only_while_it_lasts(team, models):
    approvers = team.approvers(0, "reviewer")
    team.set_policy(tables=approvers)
    team.gate(models.fair[0], unfair())
    for settings, rules, lifted in (("confidence = 0.9", "", False), ("", LOOSE, True), ("", "", False)):
        team.set_policy(settings, rules + approvers)
        signing.consent(team.project, team.key("reviewer"))
        assert is_remembered(team.gate("1")) != lifted


def test_a_new_name_in_a_shared_ledger_is_no_way_round_the_approvers(team, models, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRGATE_LEDGER", str(tmp_path / "shared.db"))
    team.set_policy(tables=team.approvers(1, "reviewer"))
    failure = entry_of(team, team.gate(models.fair[0], unfair()).version)
    other = Team.create(tmp_path / "other")
    other.set_policy(tables=LOOSE)
    assert is_remembered(other.gate(models.fair[0]))
    with pytest.raises(RefusedError, match="in that project"):
        other.api.set_aside(failure, "A bad join.", key=Key.open())
    team.api.set_aside(failure, "A bad join.", key=team.key("reviewer"))
    assert other.registry.promote() == "1"


def test_faulty_data_is_set_aside_by_an_approver_who_did_not_submit_it(team, models, command):
    team.set_policy(tables=team.approvers(0, "submitter", "reviewer"))
    team.release(models.fair[0])
    team.gate("1", unfair())
    words = ["set-aside", entry_of(team, "1"), "--reason", "Sex was joined wrongly.", "--project", team.root]
    assert "submitted the model" in command(*words).err
    assert command(*words, "--key", team.root / "stranger.pem").code == 3
    assert command("set-aside", 1, *words[2:]).code == 2
    assert verify(team.project)
    assert command(*words, "--key", team.root / "reviewer.pem").code == 0
    assert fairgate.load(project=team.root) and verify(team.project) == []
    card = (team.root / f"model_cards/{team.name}/v1/card.md").read_text()
    assert "Set aside as faulty data by reviewer: Sex was joined wrongly." in card.partition("## Whom")[0]


def test_a_pass_that_was_set_aside_promotes_nothing(team, models):
    team.api.set_aside(entry_of(team, team.gate(models.fair[0]).version), "The wrong file.", key=Key.open())
    with pytest.raises(RefusedError, match="set aside"):
        team.registry.promote()


@pytest.mark.filterwarnings("ignore:.*Model registry stages:FutureWarning")
def test_the_only_live_version_can_be_withdrawn(any_team, models, command):
    team = any_team
    with pytest.raises(InputError, match="nothing to withdraw"):
        team.registry.withdraw("No reason.")
    team.release(save_rule(team.root / "rule", f"(rows.signal > {1 + hash(team.name) % 50 / 100}) * 1"))
    team.client.transition_model_version_stage(team.name, "1", "Production")
    assert "fairgate withdraw" in command("rollback", "--project", team.root).err
    for _ in range(2):
        assert command("withdraw", "--reason", "A complaint.", "--project", team.root).code == 0
    assert (team.champion, team.registry.tracking.in_production(team.name), verify(team.project)) == (None, None, [])
    with pytest.raises(RefusedError, match="withdrawn"):
        fairgate.load(project=team.root)
    with pytest.raises(MlflowException, match="fairgate promote"):
        team.client.set_registered_model_alias(team.name, "champion", "1")
    assert "Withdrawn on" in (team.root / f"model_cards/{team.name}/v1/card.md").read_text()
    team.release(models.fair[1])
    with pytest.raises(RefusedError, match="No earlier version"):
        team.registry.rollback()


def test_a_lag_is_measured_on_the_same_rows_and_lapses_with_the_champion(team, models, tmp_path):
    weak = save_rule(tmp_path / "weak", "(rows.signal > -1) * 1")
    early = team.gate(weak).version
    team.release(models.fair[0])
    with pytest.raises(RefusedError, match="judged before version 2 went live"):
        team.registry.promote(early)
    harder = cohort(8000, seed=3).assign(ill=lambda rows: rows.ill.where(rows.index % 6 > 0, 1 - rows.ill))
    assert team.gate(models.fair[1], harder).decision.verdict == "pass"
    (lag,) = team.gate(weak).decision.open_checks
    assert (lag.against_champion, lag.status) == (True, "fail")
    team.registry.withdraw("Its vendor has gone.")
    assert team.registry.promote(early) == early


def test_a_champion_that_cannot_be_scored_again_holds_a_weak_model_back_without_failing_it(team, models, tmp_path):
    team.release(models.fair[0])
    rows = cohort(6000, seed=2).rename(columns={"signal": "reading"})
    (lag,) = team.gate(save_rule(tmp_path / "weak", "(rows.reading > -1) * 1"), rows).decision.open_checks
    assert (lag.against_champion, lag.status) == (True, "inconclusive")


def test_a_near_perfect_result_holds_until_the_policy_accepts_it(team, tmp_path):
    rows = cohort(6000, seed=4)
    forest = RandomForestClassifier(20, random_state=0).fit(rows[["skewed", "age"]], rows.ill)
    mlflow.sklearn.save_model(forest, tmp_path / "m", serialization_format="cloudpickle", pip_requirements=[])
    assert [check.id for check in team.gate(tmp_path / "m", rows).decision.open_checks] == ["near_perfect"]
    with pytest.raises(RefusedError, match="cannot be waived"):
        team.waive("1")
    team.set_policy("accept_near_perfect = true")
    assert team.gate("1", rows).decision.verdict == "pass"


@pytest.mark.parametrize("has_approvers", [True, False])
@pytest.mark.parametrize("setting", ['weight = "w"', 'positive = "0"', 'subject = "clinic"'])
def test_what_rows_are_judged_against_changes_only_with_consent(team, models, setting, has_approvers):
    team.set_policy(tables=team.approvers(0, "reviewer") if has_approvers else "")
    team.configure('subject = "person"' * ("subject" in setting))
    rows = cohort(3000, seed=5).assign(w=1.0, person=np.arange(3000), clinic=np.arange(3000) // 2)
    team.gate(models.fair[0], rows)
    team.configure(setting)
    with pytest.raises(RefusedError, match=r"(?s)data\.\w+ changes.*approve --policy"):
        team.gate("1", rows)
    signing.consent(team.project, team.key("reviewer"))
    assert team.gate("1", rows).policy.data == team.project.config.roles


def test_a_clone_whose_cards_name_an_absent_ledger_stops(team, models, tmp_path, command):
    cohort(6000, seed=1).to_csv(tmp_path / "rows.csv", index=False)
    gate = ["gate", models.fair[0], "--data", tmp_path / "rows.csv"]
    assert command(*gate, "--project", team.root).code == 0
    clone = shutil.copytree(team.root, tmp_path / "clone", ignore=shutil.ignore_patterns(".fairgate"))
    cards = {path: path.read_bytes() for path in (clone / "model_cards").rglob("*.*")}
    for words in (gate, ["promote", 1], ["history"], ["approve", "--policy"]):
        outcome = command(*words, "--project", clone)
        assert (outcome.code, "FAIRGATE_LEDGER" in outcome.err) == (2, True)
    assert cards == {path: path.read_bytes() for path in (clone / "model_cards").rglob("*.*")}
    assert command("verify", "--project", clone).code == 3


def test_a_gated_model_cannot_be_marked_as_a_prompt(any_team, models):
    team = any_team
    team.release(models.fair[2])
    with pytest.raises(MlflowException, match="prompt"):
        team.client._get_registry_client().set_model_version_tag(team.name, "1", "mlflow.prompt.is_prompt", "true")
    with pytest.raises(MlflowException, match="prompt"):
        team.client._get_registry_client().set_registered_model_tag(team.name, "mlflow.prompt.is_prompt", "true")
    assert verify(team.project) == []


def test_a_nudged_cut_off_keeps_the_failure_and_any_other_shows_it(team, models, tmp_path):
    model = mlflow.sklearn.load_model(models.fair[0])
    mlflow.sklearn.save_model(model, tmp_path / "scores", pyfunc_predict_fn="predict_proba", pip_requirements=[])
    assert team.gate(models.fair[0], unfair()).decision.verdict == "fail"
    assert is_remembered(team.gate(tmp_path / "scores", threshold=0.497))
    moved = team.gate(tmp_path / "scores", threshold=0.25)
    assert moved.decision.verdict == "pass"
    assert "has failed the gate" in cards.files(read_version(team.project, moved.version))["card.md"]


def test_a_withdrawn_version_comes_back_only_by_name(team, models):
    team.release(models.fair[0])
    team.registry.withdraw("It harms women at two sites.")
    for attempt in (team.registry.promote, lambda: fairgate.load(f"models:/{team.name}/1", project=team.root)):
        with pytest.raises(RefusedError, match="withdrawn"):
            attempt()
    team.registry.promote("1")
    assert "has been put back" in cards.files(read_version(team.project))["card.md"]
