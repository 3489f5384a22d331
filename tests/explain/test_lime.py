from dataclasses import replace

import numpy as np
import pytest
from lime.lime_tabular import LimeTabularExplainer
from scipy.special import softmax
from scipy.stats import ttest_1samp

from fairgate.explain import explain_model
from fairgate.explain.corrected import adjusted_p_values, likeness
from fairgate.explain.local import lime_weights
from fairgate.tasks import task_of
from fairgate.training.baseline_comparison import compare
from tests.explain.conftest import CONFIG, POLICY, fitted
from tests.explain.people import clinic

HELD_OUT = clinic(seed=1)


def test_weights_are_those_of_limes_own_tabular_explainer():
    frame = clinic(1200).drop(columns="a<b").dropna()
    model, inputs = fitted("logistic_regression", frame), frame[["score", "$x$", "noise"]].reset_index(drop=True)
    ours = lime_weights([model], inputs, np.arange(10), np.ones(10, dtype=int), seed=0)[0]
    explainer = LimeTabularExplainer(inputs.to_numpy(), random_state=0)

    def chances(rows):
        return softmax(model.margins(dict(zip(inputs, rows.T, strict=True))), axis=1)

    theirs = [
        sorted(explainer.explain_instance(row, chances, num_samples=2000).as_map()[1]) for row in inputs.to_numpy()[:10]
    ]
    assert np.abs(ours).max() > 0.3
    np.testing.assert_allclose(ours, np.array(theirs)[..., 1], atol=0.06)


def test_the_tests_are_one_sample_t_tests_with_bonferronis_correction():
    weights = np.random.default_rng(0).normal([0, 0.5, 1, 0], [1, 1, 1, 0], size=(12, 4))
    expected = np.minimum(4 * ttest_1samp(weights[:, :3], 0).pvalue, 1)
    np.testing.assert_allclose(adjusted_p_values(weights), [*expected, np.nan])


@pytest.mark.parametrize(("other", "expected"), [([2, 0], (0, 1)), ([0, 1], (1, 0)), ([-1, 0], (2, 1))])
def test_convergence_tells_alike_from_unrelated_and_opposed(other, expected):
    spread = np.linspace(0.9, 1.1, 20)[:, None]
    assert likeness([spread * [1, 0], spread * other]) == expected


def test_the_corrected_cases_owe_their_correction_to_the_groups_cutoff(trained):
    found = explain_model(trained, HELD_OUT, task_of(CONFIG, POLICY), seed=0).corrected
    assert found.cases == compare(trained, HELD_OUT, task_of(CONFIG, POLICY)).corrected
    assert (found.explained, found.caveat) == (80, None)
    shifts = [shift for shift in found.shifts if shift.feature == "sex"]
    assert [shift.group for shift in shifts] == ["F", "M"]
    for shift in shifts:
        assert abs(shift.before) < 0.02 < 0.1 < shift.after
        assert max(shift.adjusted_p, shift.after_p) < 0.05 < shift.before_p
    assert (found.group_distance_before, found.group_distance_after) == (
        found.convergence[0].distance_before,
        found.convergence[0].distance_after,
    )


@pytest.mark.parametrize(("rows", "shown"), [(60, False), (260, True)])
def test_a_few_cases_support_no_conclusion(trained, rows, shown):
    found = explain_model(trained, HELD_OUT[:rows], task_of(CONFIG, POLICY), seed=0).corrected
    assert found.cases > 0
    assert bool(found.shifts) == shown
    assert "support a conclusion" in found.caveat


def test_the_plain_model_has_no_corrected_cases(trained):
    unmitigated = replace(
        trained, model=trained.baseline, report=trained.report.model_copy(update={"chosen": trained.report.baseline})
    )
    assert explain_model(unmitigated, HELD_OUT, task_of(CONFIG, POLICY), seed=0).corrected is None


def test_lime_is_left_out_of_a_very_wide_model_and_says_so(trained, monkeypatch):
    monkeypatch.setattr("fairgate.explain.corrected._MOST_INPUTS", 4)
    found = explain_model(trained, HELD_OUT, task_of(CONFIG, POLICY), seed=0)
    assert found.attributions
    assert (found.corrected.shifts, found.corrected.caveat) == ((), "LIME is left out of models with over 4 inputs.")


def test_the_studys_preset_keeps_misses_and_false_alarms_apart(trained):
    config = CONFIG.model_copy(update={"search": CONFIG.search.model_copy(update={"preset": "alzheimer_study"})})
    found = explain_model(trained, HELD_OUT, task_of(config, POLICY), seed=0).corrected
    assert {(shift.group, shift.error) for shift in found.shifts} == {("F", "miss"), ("M", "false_alarm")}
