import numpy as np
import pandas as pd
import pytest

from fairgate import models
from fairgate.errors import InputError
from fairgate.explain.attention import explain_bags, row_attention
from fairgate.policy.sections import LabelPolicy
from fairgate.tasks import task_of
from fairgate.training.proxy_labels import validated
from fairgate.training.task import TrainingContext
from tests.studies.conftest import BAG_POLICY, BAG_SETTINGS, POLICY, SETTINGS, cell_table, project_in

TRUSTING = {key: value for key, value in POLICY.items() if key != "underdiagnosis"}


def judged(frame, settings, policy):
    project = project_in(None, settings, policy)
    return task_of(project.config, project.policy).evaluation_set(frame)


def train(frame, settings, policy):
    project = project_in(None, settings, policy)
    return task_of(project.config, project.policy).train(frame, TrainingContext(seed=0, held_out_rows=1000))


def test_any_proxy_marks_a_case_and_no_result_is_no_label():
    frame = pd.DataFrame({"Level": [6.5, 6.4, None, None, 5], "drug": ["no", None, " YES", None, "yes"]})
    proxies = [{"column": "level", "at_least": 6.5}, {"column": "drug", "values": ["yes"]}]
    assert validated(frame, LabelPolicy(proxies=proxies).proxies).tolist() == [1, 0, 1, -1, 1]
    for proxy, cause in (("drug", "not 0/1"), ({"column": "drug", "at_most": 1}, "must be a number")):
        with pytest.raises(InputError, match=cause):
            validated(frame, LabelPolicy(proxies=[proxy]).proxies)


def test_only_unrecorded_people_are_judged_and_no_model_is_shown_a_proxy(records):
    cases = judged(records, SETTINGS, POLICY)
    unrecorded = records[records["diagnosed"] == 0]
    assert cases.basis == "proxy-validated"
    assert np.array_equal(cases.positions, unrecorded.index)
    assert np.array_equal(cases.rows[cases.label] == "1", unrecorded["test"] >= 6.5)
    assert not {"test", "medicine", "gene"} & set(cases.inputs)


@pytest.mark.parametrize("own", [None, {"proxies": [{"column": "memory", "at_least": 1}]}, {"proxies": []}])
def test_the_ml_teams_settings_cannot_change_the_labels_that_the_gate_uses(records, own):
    cases = judged(records, SETTINGS | {"underdiagnosis": own}, POLICY)
    pd.testing.assert_frame_equal(cases.rows, judged(records, SETTINGS, POLICY).rows)


def test_proxies_that_the_policy_does_not_name_give_no_labels(records):
    cases = judged(records, SETTINGS | {"underdiagnosis": {"proxies": ["medicine"]}}, TRUSTING)
    assert (cases.basis, cases.label) == ("none", None)
    assert "diagnosed" not in cases.rows


def test_a_proxy_is_never_a_feature_even_under_another_name(records):
    with pytest.raises(InputError, match="cannot be a feature"):
        train(records, SETTINGS | {"data": {"label": "diagnosed", "features": ["memory", "test"]}}, POLICY)
    with pytest.raises(InputError, match="'copy' alone"):
        train(records.assign(copy=records["test"] * 2), SETTINGS, POLICY)


def test_a_misspelt_group_in_the_prevalences_is_refused(records):
    with pytest.raises(InputError, match="no group 'AA'"):
        train(records, SETTINGS | {"underdiagnosis": {"prevalence": {"AA": 0.3}}}, POLICY)


@pytest.mark.parametrize(("rule", "read"), [("allow", ("group",)), ("forbid", ())])
def test_cutoffs_are_by_group_only_where_the_policy_allows(records, tmp_path, rule, read):
    attributes = [*POLICY["attribute"], {"name": "noise", "bins": [0]}]
    trained = train(records, SETTINGS, POLICY | {"protected_attributes_at_decision": rule, "attribute": attributes})
    model = models.Model.load(trained.model.save(tmp_path))
    assert (model.features, model.protected_inputs) == (("memory", "mood", "sleep"), read)
    assert np.array_equal(model.predict(records[[*model.features, *read]]), trained.model.predict(records))
    assert len(set(trained.report.cutoffs.values())) == (3 if read else 1)
    assert trained.baseline.predict(records).sum() < model.predict(records).sum()
    assert any("pseudo-labels" in note for note in trained.report.notes)


def test_a_bag_is_judged_once_and_must_have_one_label_and_one_group():
    cells = cell_table(30)
    cases = judged(cells, BAG_SETTINGS, BAG_POLICY)
    assert sorted(cases.rows["patient"]) == sorted(set(cells["patient"]))
    for column, value, cause in (
        ("sex", "X", "'sex' must be"),
        ("subtype", None, "'subtype'"),
        ("patient", None, "missing"),
    ):
        with pytest.raises(InputError, match=cause):
            judged(cells.assign(**{column: cells[column].mask(cells.index == 5, value)}), BAG_SETTINGS, BAG_POLICY)


def test_a_bag_model_answers_by_bag_and_is_explained_by_its_attention(torch, tmp_path):
    project, cells = project_in(None, BAG_SETTINGS, BAG_POLICY), cell_table(60, seed=1)
    model = models.Model.load(train(cell_table(80), BAG_SETTINGS, BAG_POLICY).model.save(tmp_path))
    answers = pd.Series(model.predict(cells[list(model.features)]))
    assert answers.groupby(cells["patient"]).nunique().max() == 1
    assert (answers == cells["subtype"]).mean() > 0.9
    weights = pd.DataFrame(row_attention(model, cells, np.arange(len(cells))).values(), index=cells.index)
    assert np.allclose(weights.groupby(cells["patient"]).sum(), 1, atol=1e-5)
    attributions = explain_bags(model, cells, task_of(project.config, project.policy)).attributions
    assert [(one.group, one.effects[0].feature) for one in attributions] == [
        (None, "size"),
        ("F", "size"),
        ("M", "size"),
    ]
    few = cells[(cells["sex"] == "M") | (cells["patient"] < "0010")]
    assert [one.group for one in explain_bags(model, few, task_of(project.config, project.policy)).attributions] == [
        None
    ]

    donor = cells["patient"].astype(int) % 14  # seven people, each spelt in two ways
    cells["donor"] = np.where(donor < 7, "d", "D") + (donor % 7).astype(str)
    by_donor = project.config.model_copy(update={"data": project.config.data.model_copy(update={"subject": "donor"})})
    assert not explain_bags(model, cells, task_of(by_donor, project.policy)).attributions
