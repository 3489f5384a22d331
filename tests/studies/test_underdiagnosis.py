import numpy as np
import pandas as pd
import pytest

from fairgate.studies import case_finding
from fairgate.studies.recode import study_recoding
from fairgate.studies.underdiagnosis import study_underdiagnosis
from fairgate.training.positive_unlabeled import PLAIN, POSITIVE_UNLABELLED, WITH_CUTOFFS, pseudo_label_finding
from tests.studies.conftest import KEPT, POLICY, SETTINGS, project_in


def frame_of(study, title):
    (found,) = (one for one in (*study.report.tables, *study.details) if one.title.startswith(title))
    return pd.DataFrame(list(found.rows), columns=found.columns).set_index(found.columns[0])


@pytest.fixture(scope="module")
def study(records):
    rare = records.assign(group=records["group"].mask(records.index < 9, "rare"))
    return study_underdiagnosis(project_in(None, SETTINGS, POLICY), rare, seed=0)


@pytest.mark.slow
class TestTheWholeStudy:
    def test_it_recovers_how_many_cases_go_unrecorded(self, study):
        unrecorded = frame_of(study, "Prevalence")["Share of cases unrecorded"].to_dict()
        assert unrecorded == pytest.approx({group: 1 - kept for group, kept in KEPT.items()}, abs=0.06)

    def test_both_supervised_baselines_stand_beside_the_model(self, study):
        found = frame_of(study, "Among people").query("Group == 'B'")["Sensitivity"]
        assert min(found[POSITIVE_UNLABELLED], found[WITH_CUTOFFS]) > found[PLAIN] + 0.3
        assert len(frame_of(study, "Parity loss against A")) == 3

    def test_leaving_out_the_main_proxy_leaves_fewer_cases(self, study):
        cases = frame_of(study, "Leaving out")["Cases"]
        assert cases["test"].max() < cases["medicine"].min() / 2

    def test_flagged_people_resemble_recorded_cases(self, study):
        marker, directions = frame_of(study, "Mean of the outside marker"), frame_of(study, "SHAP direction")
        assert (marker["Flagged"] > marker["Not flagged"]).all()
        assert (directions.loc["memory"] > 0.8).all()
        assert (directions.loc["sleep"] < -0.8).all()
        assert len(study.figures) == 2
        assert frame_of(study, "Recoding").loc["group = A", "Decisions changed"] > 0

    def test_a_small_group_is_neither_named_nor_measured(self, study):
        assert "rare" not in str(study.to_dict())
        assert any("1 group(s) are not shown" in caveat for caveat in study.report.caveats)


@pytest.mark.slow
def test_with_prevalences_alone_no_error_rate_is_claimed(records):
    settings = {"data": {"label": "diagnosed", "features": ["memory", "mood"]}}
    settings["underdiagnosis"] = {"prevalence": {"A": 0.25, "B": 0.3}, "proxies": []}
    report = study_underdiagnosis(project_in(None, settings, POLICY), records.head(900), seed=0).report
    assert [one.title for one in report.tables] == ["Prevalence"]
    assert "cannot be measured" in report.findings[1]


def test_parity_loss_sums_absolute_differences_from_the_reference():
    case, flagged = np.tile([True] * 4 + [False] * 4, 3), np.zeros(24, dtype=bool)
    flagged[[0, 1, 8, 16, 17, 18, 19, 20]] = True
    groups = {name: np.arange(24) // 8 == place for place, name in enumerate("abc")}
    models = {"model": case_finding.OutOfFold(flagged * 1.0, flagged)}
    loss = case_finding.parity_loss(case, models, groups, "a", ["sensitivity", "specificity"], 1)
    assert loss.rows == (("model", 0.75, 0.25, 1.0),)


@pytest.mark.parametrize(("gained", "verdict"), [(20, "helped"), (1, "did not measurably help"), (-20, "did harm")])
def test_the_report_says_whether_pseudo_labels_helped(gained, verdict):
    assert f"pseudo-labels {verdict}:" in pseudo_label_finding(np.arange(200) < 100 + gained, np.arange(200) < 100)


def test_recoding_moves_only_a_model_that_reads_the_attribute(records):
    policy = {"attribute": [{"name": "group"}, {"name": "noise", "bins": [0]}]}
    project = project_in(None, {"data": {"label": "diagnosed"}}, policy)
    study = study_recoding(project, records, lambda rows: (rows["memory"] > 0) & (rows["group"] == "A"))
    moves, own = frame_of(study, "Recoding"), records.query("group == 'A'")
    assert moves.loc["group = A", "Decisions changed"] == pytest.approx((own["memory"] > 0).mean(), abs=0.001)
    assert moves.loc["group = A", "Sensitivity after"] == moves.loc["group = B", "Sensitivity before"] == 0
    assert moves.loc["group = B", "Sensitivity after"] > 0.7
    assert study.report.findings[1] == "Recoding noise changes no decision."
    by_band = study_recoding(project, records, lambda rows: rows["noise"] >= 0, "noise")
    assert frame_of(by_band, "Recoding")["Decisions changed"].tolist() == [1, 1]
