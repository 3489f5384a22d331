"""Rows added to a version's evidence, from files and from a shadow's logs."""

import json
import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest

import fairgate
from fairgate import InputError, RefusedError
from tests.registry.world import cohort, too_few, unfair

LOGS = '[monitor]\nid = "request"\nversion = "model_version"\nlabels = "outcomes"\n'


@pytest.fixture
def pilot(team, models):
    """A fair model that is inconclusive, and the rows that it was judged on."""
    result = team.api.gate(models.fair[0], rows := too_few())
    assert result.verdict == "inconclusive"
    return result, rows


def test_added_rows_give_the_figures_of_all_the_rows_and_a_pass_is_promoted(team, pilot, command, tmp_path):
    (more := cohort(6000, seed=1)).to_csv(tmp_path / "more.csv", index=False)
    outcome = command("gate", 1, "--data", tmp_path / "more.csv", "--add", "--json", "--project", team.root)
    found, everyone = json.loads(outcome.out), pd.concat([pilot[1], more], ignore_index=True)
    assert (outcome.code, found["version"], found["rows"], found["attempt"]) == (0, "1", 6080, 1)
    assert found["confidence"] > 0.95
    team.api.promote(1)
    answered = everyone.assign(p=team.api.load().predict(everyone))
    whole = fairgate.audit(answered, label="ill", prediction="p", groups=["sex"]).to_dict()
    counts = [
        [[g[key] for key in ("group", "tp", "fn", "fp", "tn")] for g in each["groups"]] for each in (found, whole)
    ]
    assert counts[0] == counts[1]
    assert team.api.verify().intact and fairgate.verify_bundle(team.api.export(1, tmp_path / "bundle.zip")).intact


def test_rows_that_were_seen_add_nothing_however_they_are_dressed(team, pilot, tmp_path):
    rows, head = pilot[1], team.api.head
    dressed = rows.sample(frac=1, random_state=0).assign(id=range(len(rows)), sex=lambda r: r.sex.str.lower())
    dressed.to_csv(tmp_path / "again.csv", index=False)
    for again in (rows, tmp_path / "again.csv", rows.head(30), rows.assign(ill=1 - rows.ill), rows.drop(columns="ill")):
        result = team.api.gate(1, again, add=True)
        assert (result.added, result.decision.rows, team.api.head) == (0, 80, head)
    partly = team.api.gate(1, pd.concat([rows, cohort(200, seed=2)]), add=True)
    assert (partly.added, partly.decision.rows) == (200, 280)


def test_different_people_with_equal_rows_all_count(team, models):
    def coarse(seed):
        rows = cohort(400, seed)[["sex", "signal", "ill"]].round()
        return rows.assign(case=[f"{seed}-{row}" for row in range(400)])

    team.api.gate(models.fair[0], coarse(1))
    assert team.api.gate(1, coarse(2), add=True).decision.rows == 800
    assert team.api.gate(1, coarse(2).head(150), add=True).added == 0
    assert team.api.gate(1, coarse(2).assign(case=lambda rows: "x" + rows.case), add=True).added == 0


def test_unlabelled_rows_settle_selection_rates_and_can_be_labelled_later(team, pilot):
    more = cohort(8000, seed=3)
    result = team.api.gate(1, more.drop(columns="ill"), add=True)
    status = {check.metric: check.status for check in result.decision.checks}
    assert (status["disparate_impact"], status["equal_opportunity_difference"]) == ("pass", "inconclusive")
    assert "more labels of F" in result.card.with_name("card.md").read_text()
    chosen = pd.concat([more[more.sex == "F"].head(3000), more[more.sex == "M"].head(1500)])
    result = team.api.gate(1, chosen, add=True)
    assert (result.verdict, result.decision.rows, result.added) == ("pass", 8080, 4500)


def test_labelling_only_those_who_were_selected_is_no_pass(team, pilot):
    more = cohort(8000, seed=3)
    team.api.gate(1, more.drop(columns="ill"), add=True)
    result = team.api.gate(1, more[(more.signal > 1.25) | (np.arange(8000) % 4 == 0)], add=True)
    assert "label_coverage" in {check.metric for check in result.decision.open_checks}


def test_small_additions_are_no_new_looks(team, models):
    team.api.gate(models.fair[0], cohort(300, seed=4), add=True)
    looks = [team.api.gate(1, cohort(30, seed), add=True).record.evaluation.pooling.look for seed in range(10, 13)]
    assert {look.left for look in looks} == {1} and looks[0].progress < looks[-1].progress < 1


def test_a_failure_in_the_pooled_rows_stands_until_their_data_is_set_aside(team, pilot):
    failed = team.api.gate(1, unfair(), add=True)
    later = team.api.gate(1, cohort(60_000, seed=7), add=True)
    assert (failed.verdict, later.verdict) == ("fail", "fail")
    team.api.set_aside(failed.record.entry, "The scale was wrong.")
    assert team.api.result(1).decision.rows == 80  # the later evaluation held the faulty rows too


def test_rows_in_doubt_are_not_diluted(team, pilot):
    rows = cohort(3000, seed=8)
    with pytest.raises(InputError, match=r"not added\. The model is almost never wrong"):
        team.api.gate(1, rows.assign(signal=rows.signal + 9 * (rows.ill - 0.5)), add=True)
    with pytest.raises(InputError, match=r"not added\. The model acts on signal"):
        team.api.gate(1, rows.assign(signal=0), add=True)


def test_a_person_s_further_rows_count_as_that_person(team, models):
    team.configure('subject = "person"')
    rows = cohort(150, seed=9).assign(person=range(150))
    team.api.gate(models.fair[0], rows)
    visits = pd.concat([rows.assign(signal=rows.signal + visit / 1000) for visit in range(1, 40)])
    result = team.api.gate(1, visits, add=True)
    assert (result.verdict, sum(group.people for group in result.decision.groups)) == ("inconclusive", 150)


def test_without_the_kept_rows_it_says_what_to_do(team, pilot):
    shutil.rmtree(team.project.state / "judged")
    with pytest.raises(InputError, match="on its earlier rows again"):
        team.api.gate(1, cohort(500, seed=1), add=True)
    assert team.api.gate(1, pilot[1]).decision.attempt == 1
    assert team.api.gate(1, cohort(500, seed=1), add=True).decision.rows == 580


def test_the_kept_rows_hold_no_feature_or_identifier(team, models):
    team.configure('subject = "person"')
    team.api.gate(models.fair[0], too_few().assign(person=[f"canary-{row}" for row in range(80)]))
    [file] = (team.project.state / "judged").iterdir()
    kept = pd.read_parquet(file)
    assert "canary" not in kept.to_csv() and not {"signal", "skewed", "age"} & set(kept)


def log(team, day, rows, answers, labelled=True, features=False):
    """`answers` has each version's decisions."""
    rows = rows.assign(request=[f"{day}-{row}" for row in range(len(rows))], time=f"2031-03-{day:02}")
    kept = ["request", "time", "sex", *["signal"] * features]
    logged = pd.concat(rows[kept].assign(model_version=version, prediction=each) for version, each in answers.items())
    for folder, table in {"logs": logged, "outcomes": rows[["request", "ill"]][: len(rows) * labelled]}.items():
        (team.root / folder).mkdir(exist_ok=True)
        table.to_csv(team.root / folder / f"{day:02}.csv", index=False)


def test_a_shadow_gathers_evidence_beside_the_live_version_until_it_passes(team, models, command):
    team.configure(LOGS)
    team.release(models.fair[1])
    version = team.api.gate(models.fair[0], too_few()).version
    assert command("shadow", version, "--project", team.root).code == 0
    live, shadow, seen = team.api.load(), team.api.load_shadow(), []
    for day, size in enumerate([400, 6000], 1):
        rows = cohort(size, seed=20 + day)
        log(team, day, rows, {1: live.predict(rows), version: shadow.predict(rows)})
        seen.append(found := team.api.monitor())
        assert not {"duplicates", "logged_version", "shadow"} & {alert.metric for alert in found.alerts}
    early, last = seen
    assert (early.shadow.verdict, early.shadow.rows, early.summary.rows) == ("inconclusive", 480, 400)
    assert 0 < early.shadow.progress < 1 and early.shadow.likely_date > date.today()
    assert (last.shadow.verdict, last.shadow.rows, team.champion) == ("pass", 6480, "1")
    assert "Shadow version 2: pass" in last.page.read_text()
    assert team.api.load_shadow() is None and team.api.promote(version).version == version


def test_an_unfair_shadow_fails_with_nothing_live_and_late_labels_count(team, pilot):
    team.configure(LOGS)
    team.api.shadow(1)
    rows = cohort(6000, seed=30)
    answers = np.where(rows.sex == "F", np.random.default_rng(0).integers(0, 2, len(rows)), rows.signal > 1.25)
    log(team, 1, rows, {1: answers}, labelled=False)
    assert team.api.monitor().shadow.verdict == "inconclusive"
    log(team, 1, rows, {1: answers})
    assert (team.api.monitor().shadow.verdict, team.api.result(1).decision.rows) == ("fail", 6080)
    with pytest.raises(RefusedError):
        team.api.shadow(1)


def test_another_model_s_answers_under_the_shadow_s_number_are_not_added(team, pilot):
    team.configure(LOGS)
    team.api.shadow(1)
    rows = unfair()
    log(team, 1, rows, {1: (cohort(4000, 6).signal > 1.25) * 1}, features=True)
    [alert] = team.api.monitor().alerts
    assert "are not those that it gives" in alert.message and team.api.result(1).decision.rows == 80


def test_a_provisional_group_is_named_on_the_card_until_the_logs_settle_it(team, models):
    team.configure(LOGS)
    team.set_policy(tables='provisional = [{ group = "X", reason = "Newly recorded." }]')
    rows = pd.concat([cohort(6000, seed=40), cohort(25, seed=41).assign(sex="X")], ignore_index=True)
    result = team.api.gate(models.fair[0], rows)
    team.api.promote(result)
    assert "Not yet shown to be served fairly: X (sex)" in result.card.read_text()
    for day, (size, verdict) in enumerate([(60, "inconclusive"), (6000, "pass")], 1):
        rows = pd.concat([cohort(6000, seed=50 + day), cohort(size, seed=60 + day).assign(sex="X")], ignore_index=True)
        log(team, day, rows, {1: team.api.load().predict(rows)})
        assert [each.verdict for each in team.api.monitor().provisional] == [verdict]
    card = result.card.read_text()
    assert "is shown by the logs to be served fairly" in card and "Not yet shown to be served" not in card


def test_a_pass_closes_earlier_attempts_and_new_rows_owe_nothing(team, models):
    rows = cohort(6000, seed=70)
    assert team.gate(models.biased, rows).decision.verdict == "fail"
    assert team.gate(models.fair[1], pd.concat([rows, cohort(30_000, seed=71)])).decision.attempt == 1
    rows = cohort(6000, seed=72)
    team.gate(models.biased, rows)
    retry = team.gate(models.fair[0], rows).decision
    assert (retry.verdict, retry.attempt) == ("pass", 2)
    assert team.gate(models.fair[2], pd.concat([rows, cohort(500, seed=73)])).decision.attempt == 1


@pytest.mark.parametrize("slip", ["groups", "units"])
def test_a_batch_that_contradicts_the_earlier_rows_holds_a_pass_back(team, models, slip):
    def sicker_women(rows, seed):
        people = cohort(rows, seed)
        return people[(people.sex == "M") | (people.ill == 1) | (people.age % 3 == 0)].reset_index(drop=True)

    team.set_policy(tables='[[rule]]\nmetric = "false_positive_rate_difference"\nmin = -0.1\nmax = 0.1\n')
    assert team.api.gate(models.fair[0], sicker_women(500, 1), add=True).verdict == "inconclusive"
    more = sicker_women(20_000, 2)
    wrong = more.assign(sex=more.sex[::-1].to_numpy()) if slip == "groups" else more.assign(signal=more.signal - 1)
    assert [check.id for check in team.api.gate(1, wrong, add=True).decision.open_checks] == ["unlike_rows"]


def test_rounded_copies_are_refused(team, models):
    import mlflow.sklearn
    from sklearn.linear_model import LogisticRegression

    def measured(seed):
        return cohort(300, seed).assign(pulse=np.random.default_rng(seed + 9).normal(size=300))

    columns, rows = ["signal", "age", "pulse"], measured(1)
    mlflow.sklearn.save_model(
        LogisticRegression().fit(measured(0)[columns], measured(0).ill), team.root / "m", pip_requirements=[]
    )
    team.api.gate(team.root / "m", rows)
    for decimals in (2, 4):
        with pytest.raises(fairgate.InputError, match="rounded"):
            team.api.gate(1, rows.round(decimals), add=True)
    assert team.api.gate(1, measured(2).round(2), add=True).added == 300
