import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from benchmarks.composition import simulate
from fairgate.errors import InputError
from fairgate.project.study_settings import CompositionSettings
from fairgate.studies.composition import Composition, Results
from fairgate.studies.composition_report import report_composition
from fairgate.studies.mixes import leave_out, vary_share
from fairgate.studies.reports import write_page
from tests.studies.conftest import BAG_POLICY, BAG_SETTINGS, cell_table, project_in

SETTINGS = {"data": {"label": "ill"}}
POLICY = {"attribute": [{"name": "sex"}]}


def cohort(planted, rows=900):
    """Synthetic. With `planted`, women and the oldest show the illness in signs of their own."""
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.normal(size=(rows, 3)), columns=["usual", "in_women", "in_oldest"])
    people = people.assign(sex=random.choice(["<F>", "M"], rows, p=[0.3, 0.7]), ill=random.integers(2, size=rows))
    people["age"] = random.uniform(20, 90, rows)
    sign = np.select([planted & (people["age"] >= 75), planted & (people["sex"] != "M")], [2, 1], 0)
    people.iloc[:, :3] += 2.0 * np.eye(3)[sign] * people[["ill"]].to_numpy()
    return people


def run(project, frame, **settings):
    study = Composition.plan(project, frame, CompositionSettings(**settings), seed=0)
    return report_composition(project, study, {fit: study.run(fit) for fit in study.design.fits()})


@given(st.integers(0, 10**6), st.integers(40, 300), st.booleans(), st.sampled_from([None, 12]))
def test_arms_differ_only_in_their_mix_and_never_hold_a_test_row(seed, people, by_share, size):
    random = np.random.default_rng(seed)
    labels, groups = random.choice(3, people, p=[0.5, 0.4, 0.1]), random.choice(3, people, p=[0.3, 0.6, 0.1])
    settings = CompositionSettings(repeats=3, placebos=5, training_size=size)
    try:
        if by_share:
            design = vary_share(labels, groups, "abc", 0, settings, 3, seed)
        else:
            design = leave_out(labels, groups, "abc", settings, 3, seed)
    except InputError:
        reject()
    for fit in design.fits()[::3]:
        training, arm = design.draw(fit)[0], design.arms[fit.arm]
        assert len(set(training)) == len(training)
        assert not design.testing[training].any()
        assert np.array_equal(np.bincount(labels[training], minlength=len(design.sizes)), design.sizes)
        if not fit.placebo and (by_share or not arm.dose):
            assert abs((groups[training] == arm.group).sum() - arm.dose * len(training)) <= 0.5


@pytest.mark.slow
def test_with_no_effect_the_study_stays_quiet_where_kruskal_wallis_alone_would_not():
    studies = [simulate(seed, 189, 5, 2, planted=False) for seed in range(100)]
    assert sum(any(effect.shown for effect in study) for study in studies) <= 8
    assert sum(any(effect.kruskal_p < 0.05 / len(study) for effect in study) for study in studies) > 50


def test_a_planted_effect_names_whose_data_to_collect(tmp_path):
    project = project_in(tmp_path, SETTINGS, POLICY)
    study = run(project, cohort(planted=True))
    assert study.report.findings[0].startswith("Collect data from sex = <F> next")
    page = write_page(project, study).read_text(encoding="utf-8")
    assert "<svg" in page
    assert "&lt;F&gt;" in page
    assert "<F>" not in page
    assert any(row[-1] < 0.05 for row in study.details[1].rows)


def test_a_number_is_cut_into_bands_and_each_is_left_out(tmp_path):
    frame = cohort(planted=True, rows=1500).query("sex == 'M'")
    study = run(project_in(tmp_path, SETTINGS, POLICY), frame, attribute="age", placebos=6)
    tests = study.report.tables[0].rows
    assert [row[-1] for row in tests] == ["no", "no", "no", "no", "yes"]
    assert f"age = {tests[-1][0]} next" in study.report.findings[0]


def test_with_nothing_planted_it_says_so_and_hides_a_small_group(tmp_path):
    frame = cohort(planted=False)
    frame.loc[:8, "sex"] = "rare"
    study = run(project_in(tmp_path, SETTINGS, POLICY), frame, group="<f>", learner="sklearn.naive_bayes.GaussianNB")
    assert study.report.findings[0].startswith("No group of sex")
    assert "rare" not in str(study.to_dict())


@pytest.mark.filterwarnings("ignore:Using the fractional value")
def test_a_learner_that_learns_nothing_is_not_taken_for_a_fair_one(tmp_path):
    project, few = project_in(tmp_path, SETTINGS, POLICY), {"learner": "random_forest", "training_size": 16}
    with pytest.raises(InputError, match="gives everyone the same score"):
        run(project, cohort(planted=False), **few)
    study = Composition.plan(project, cohort(False), CompositionSettings(**few, parameters={"min_samples_leaf": 1}), 0)
    assert (study.run(study.design.fits()[0])[:, 1] > 0.7).all()


def test_a_fit_on_bags_measures_each_group(torch, tmp_path):
    study = Composition.plan(project_in(tmp_path, BAG_SETTINGS, BAG_POLICY), cell_table(120), CompositionSettings(), 0)
    assert len(study.design.labels) == 120
    assert (study.run(study.design.fits()[0])[:, 1] > 0.9).all()


def test_finished_fits_are_reused_only_for_the_same_study(tmp_path):
    project, frame = project_in(tmp_path, SETTINGS, POLICY), cohort(planted=False)

    def folder(rows=frame, seed=0, **settings):
        return Results.of(project, Composition.plan(project, rows, CompositionSettings(**settings), seed)).folder

    assert folder() == folder(repeats=9)
    others = [folder(seed=1), folder(learner="xgboost"), folder(training_size=50), folder(frame.assign(usual=0.5))]
    assert len({folder(), *others}) == 5


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"training_size": 5000}, "not every arm"),
        ({"learner": "xgbost"}, "Did you mean 'xgboost'"),
        ({"attribute": "agee"}, "Did you mean 'age'"),
        ({"group": "W"}, "no group 'W'"),
        ({"test_share": 0.01}, "to test on"),
    ],
)
def test_a_study_that_cannot_run_says_why(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        Composition.plan(project_in(tmp_path, SETTINGS, POLICY), cohort(False), CompositionSettings(**settings), 0)
