"""Evidence adds as its rows would have, or refuses; and what is stored of it describes nobody. All synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairgate
from fairgate.errors import InputError
from fairgate.gate import Evidence, decide
from fairgate.gate.evidence import TENTHS, StoredEvidence
from fairgate.policy import Policy
from tests.cards.dossiers import scored


def audit(frame, **options):
    return fairgate.audit(frame, label="y", prediction="p", score="s", groups=["sex"], **options)


def figures(decision, *names):
    return np.array([[g.metrics[name].value, g.metrics[name].low] for g in decision.groups for name in names])


def stored(evidence):
    return Evidence.from_record(StoredEvidence.from_stored(evidence.anonymous(11).to_record().model_dump_json()))


@settings(max_examples=12)
@given(st.integers(200, 11_000), st.sampled_from([(0, 1), (300, 550), (-3, 6), (0.499, 0.002)]))
def test_audits_of_any_sizes_and_scales_add_up_to_the_audit_of_all_their_rows(cut, scale):
    frame = scored(22_000, {"sex": ["F", "M"]}).assign(s=lambda rows: scale[0] + scale[1] * rows.s)
    added = decide(audit(frame[:cut]).evidence + audit(frame[cut:]).evidence, Policy())
    names = "sensitivity", "auroc"
    assert figures(added, *names) == pytest.approx(figures(audit(frame).decision, *names), abs=2e-4)


@pytest.mark.parametrize("key", ["window", "fold", "stratum"])
def test_optional_keys_are_kept_apart_and_pooled_by_the_gate(key):
    plain = Evidence.from_confusion("g", {"a": (80, 20, 10, 90), "b": (75, 25, 12, 88)})
    first, second = (replace(plain, **{key: np.full(8, number)}) for number in (0, 1))
    assert len((first + second).rows) == 16 and len((first + first).rows) == 8
    assert decide(first + second, Policy()) == decide(plain + plain, Policy())
    with pytest.raises(InputError, match="adds only"):
        first + plain


def test_scores_binned_in_another_way_are_refused():
    evidence = audit(scored(500, {"sex": ["F", "M"]})).evidence
    with pytest.raises(InputError, match="adds only"):
        evidence + replace(evidence, score_resolution=TENTHS)


def test_stored_evidence_gives_the_same_checks_and_holds_nobodys_score():
    frame = scored(3000, {"sex": ["F", "M"]})
    result = audit(frame)
    kept = stored(result.evidence)
    assert decide(kept, result.policy).checks == result.decision.checks
    assert figures(decide(kept, result.policy), "auroc") == pytest.approx(figures(result.decision, "auroc"), abs=0.003)
    assert (kept.rows == 1).any() and not np.isin(kept.score_sum, frame.s).any()


@pytest.mark.parametrize("related", [True, False])
def test_stored_evidence_of_people_who_repeat_names_none_and_is_no_surer(related):
    once = scored(600, {"sex": ["F", "M"]}).reset_index(names="who")
    visits = (once if related else once.assign(p=once.p.sample(frac=1, random_state=n).to_numpy()) for n in range(5))
    result = audit(pd.concat(visits), subject="who")
    again = decide(kept := stored(result.evidence), result.policy)
    assert kept.subject is None and [g.people for g in again.groups] == [g.people for g in result.decision.groups]
    (value, low), (true_value, true_low) = (figures(each, "sensitivity").T for each in (again, result.decision))
    assert value == pytest.approx(true_value) and (low <= true_low + 1e-9).all() and (low > true_low - 0.05).all()
