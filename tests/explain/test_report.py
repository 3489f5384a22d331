import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.image import imread

from fairgate.explain import drawing, explain_model, plots
from fairgate.explain.aggregates import draw_sample, shown_groups
from fairgate.project.config import Config
from fairgate.records.explanations import Attribution, Explanations, FeatureEffect
from fairgate.tasks import task_of
from tests.explain.conftest import CONFIG, POLICY, fitted, plain
from tests.explain.people import clinic

HELD_OUT = clinic(seed=1)


@pytest.fixture(scope="module")
def explained(trained):
    return explain_model(trained, HELD_OUT, task_of(CONFIG, POLICY), seed=0)


def test_shap_is_given_overall_and_by_group(explained):
    assert [(part.attribute, part.group) for part in explained.attributions] == [
        (None, None),
        ("sex", "F"),
        ("sex", "M"),
    ]
    for part in explained.attributions:
        effects = {effect.feature: effect for effect in part.effects}
        assert (part.explained_class, part.effects[0].feature, part.effects[-1].feature) == ("ill", "score", "noise")
        assert (effects["score"].direction, effects["$x$"].direction, effects["a<b"].direction) == (1, -1, None)
        assert sum(cell.rows for cell in effects["score"].swarm) == part.rows
    women, men = ({effect.feature: effect for effect in part.effects}["sex"] for part in explained.attributions[1:])
    assert women.swarm[0].attribution > 0 > men.swarm[0].attribution


def test_the_same_seed_gives_the_same_record(trained, explained):
    assert explain_model(trained, HELD_OUT, task_of(CONFIG, POLICY), seed=0) == explained
    assert Explanations.model_validate_json(explained.model_dump_json()) == explained


def test_sampled_values_are_close_to_the_exact_ones(trained, monkeypatch):
    boosted = replace(trained, model=plain("xgboost"))
    exact = explain_model(boosted, HELD_OUT[:500], task_of(CONFIG, POLICY), seed=0)
    monkeypatch.setattr("fairgate.explain.report.exact_shap", lambda *given: None)
    sampled = explain_model(boosted, HELD_OUT[:500], task_of(CONFIG, POLICY), seed=0)
    sizes = [
        {effect.feature: effect.mean_absolute for effect in one.attributions[0].effects} for one in (exact, sampled)
    ]
    assert sizes[1] == pytest.approx(sizes[0], abs=0.03)
    assert "estimated" in sampled.notes[0]


@pytest.mark.parametrize("fewest", [11, 50])
def test_no_small_group_or_bin_and_no_persons_value_shows(trained, fewest):
    frame = HELD_OUT[:400].copy()
    frame.loc[:4, "sex"] = None
    frame.loc[10, ["score", "a<b"]] = 987654.0, "secret-ward"
    policy = POLICY.model_copy(update={"card": POLICY.card.model_copy(update={"min_group_size": fewest})})
    found = explain_model(trained, frame, task_of(CONFIG, policy), seed=0)
    cells = [cell for part in found.attributions for effect in part.effects for cell in effect.swarm]
    assert min(cell.rows for cell in cells) >= fewest
    assert max(abs(cell.attribution) for cell in cells) < 6
    assert all(shift.cases >= fewest for shift in found.corrected.shifts)
    assert not any(text in found.model_dump_json() for text in ("ward", "9876", "9.88e"))
    assert found.attributions[0].rows == sum(part.rows for part in found.attributions[1:]) == 395


@settings(max_examples=40)
@given(seed=st.integers(0, 10_000), rows=st.integers(1, 300), overall=st.integers(1, 200))
def test_subtracting_the_groups_from_the_whole_isolates_nobody(seed, rows, overall):
    random = np.random.default_rng(seed)
    groups = pd.DataFrame(random.choice(["a", "b", "c", None], (rows, 2), p=[0.7, 0.2, 0.07, 0.03]))
    sample, leading = draw_sample(groups, overall, 20, 11)
    assert not 0 < len(sample) - leading < 11
    for _, membership in groups.iloc[sample].items():
        assert not 0 < len(sample) - sum(map(len, shown_groups(membership, 11).values())) < 11


def test_a_person_with_many_rows_counts_once(trained):
    config = CONFIG.model_copy(update={"data": CONFIG.data.model_copy(update={"subject": "person"})})
    found = explain_model(trained, HELD_OUT.assign(person=HELD_OUT.index % 8), task_of(config, POLICY), seed=0)
    assert found.attributions == found.corrected.shifts == ()
    assert "too few" in found.notes[0]
    assert plots(found) == {}


def test_each_of_three_classes_is_explained_and_drawn(trained):
    frame, config = clinic(1500), Config(name="m", data={"label": "outcome"})
    frame["outcome"] = np.array(["low", "middle", "high"])[np.digitize(frame.score + frame.noise, [-0.6, 0.6])]
    before = fitted("logistic_regression", frame.assign(noise=0.0), config)
    three = replace(trained, baseline=before, model=fitted("xgboost", frame, config))
    frame.loc[0, "outcome"] = "a class that training never saw"
    found = explain_model(three, frame, task_of(config, POLICY), seed=0)
    overall = {part.explained_class: part.effects[0].direction for part in found.attributions if part.group is None}
    assert overall["high"] > 0.9 > -0.9 > overall["low"]
    assert all(shift.after > shift.before for shift in found.corrected.shifts if shift.feature == "noise")
    assert {"shap_beeswarm.png", "shap_bar_by_sex_for_middle.png", "lime_by_sex.png"} <= plots(found).keys()


def test_plots_are_pictures_with_safe_names(explained):
    files = plots(explained)
    assert list(files) == [
        "shap_bar.png",
        "shap_beeswarm.png",
        "shap_bar_by_sex.png",
        "shap_beeswarm_by_sex.png",
        "lime_by_sex.png",
    ]
    for content in files.values():
        red, _, blue, _ = np.moveaxis(imread(io.BytesIO(content)), -1, 0)
        assert (blue - red > 0.3).sum() > 100


def test_names_stay_text_in_plots(monkeypatch):
    names = ["$x$", r"$\nonsense{$", "a<b", "年齢", "long " * 90]
    effects = tuple(FeatureEffect(feature=name, mean_absolute=1) for name in names)
    parts = [
        Attribution(
            attribute=attribute, group=r"$\bad$", explained_class="$^$", unit="log-odds", rows=20, effects=effects
        )
        for attribute in (None, "../a b", "a/b")
    ]
    drawn = []
    draw = drawing.FigureCanvasAgg.print_png
    monkeypatch.setattr(
        drawing.FigureCanvasAgg, "print_png", lambda *given, **kw: drawn.append(given[0].figure) or draw(*given, **kw)
    )
    files = plots(Explanations(attributions=parts))
    assert list(files) == ["shap_bar.png", "shap_bar_by_a_b.png", "shap_bar_by_a_b_2.png"]
    labels = drawn[0].axes[0].texts
    assert [label.get_text() for label in labels[:4]] == names[:4]
    assert not any(label.get_parse_math() for label in labels)
