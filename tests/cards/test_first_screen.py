"""The first screen says what is true of the version now."""

import re
from datetime import timedelta

import pytest

import fairgate
from fairgate import cards
from fairgate.gate import Check
from fairgate.policy import Attribute
from fairgate.policy.sections import LabelPolicy
from fairgate.records.monitoring import Alert
from fairgate.records.prose import CardProse
from tests.cards.dossiers import TODAY, decide, dossier_of, from_counts, in_domain, policy_on, promoted, waived

COUNTS = {("F",): (710, 290, 100, 900), ("M",): (880, 120, 240, 760)}


def whole(dossier):
    return cards.files(in_domain(dossier, "clinical"), TODAY)["card.md"]


def first_screen(dossier):
    return whole(dossier).split("\n## ")[0]


def verdict(dossier):
    return re.search(r"^> \*\*(.*)\*\*$", first_screen(dossier), re.MULTILINE)[1]


def with_evaluation(dossier, **changes):
    return dossier.model_copy(update={"evaluation": dossier.evaluation.model_copy(update=changes)})


@pytest.fixture(scope="module")
def biased():
    return dossier_of(from_counts(["sex"], COUNTS), policy_on("sex"))


def test_it_gives_the_standing_the_reason_the_next_step_and_the_use(biased):
    screen = first_screen(biased)
    assert verdict(biased) == "✗ Blocked: it breaks the fairness policy"
    assert "To suggest which patients a clinician should assess further." in screen
    assert "Women are flagged at 72% of the rate for men." in screen
    assert all(part in screen for part in ("How sure", "Not yet covered", "Change the model", "Synthetic data"))
    assert "Of 100 women with the disease it finds 71; of 100 men, 88." in whole(biased)
    assert "710 of 1,000 women (likely range 69 to 73 in 100) and 880 of 1,000 men" in whole(biased)


def test_it_says_so_when_no_difference_is_shown(dossier):
    assert "No difference between the groups is shown." in first_screen(dossier("passed"))
    assert "That may be chance." in first_screen(dossier("inconclusive"))
    assert "does not settle Asian (race)" in first_screen(dossier("inconclusive"))


@pytest.mark.parametrize(
    ("domain", "word", "forms"),
    [
        ("clinical", "flagged", {"chai.xml"}),
        ("credit", "approved", set()),
        ("hiring", "selected", {"local-law-144.html"}),
    ],
)
def test_words_and_forms_follow_the_domain(biased, domain, word, forms):
    files = cards.files(in_domain(biased, domain), TODAY)
    assert f"Women are {word} at 72%" in files["card.md"]
    assert ("false alarm" in files["card.md"].lower()) == (domain == "clinical")
    assert {"chai.xml", "local-law-144.html"} & set(files) == forms
    assert 'href="./annex-iv.html"' in files["card.html"] and 'href="./card.html"' in files["annex-iv.html"]


def test_where_a_flag_is_the_bad_outcome_the_worst_served_are_the_most_wrongly_flagged():
    screen = whole(dossier_of(from_counts(["sex"], COUNTS), policy_on("sex", favourable=0)))
    assert screen.index("Of 100 men without the disease it wrongly flags 24; of 100 women, 10.") < screen.index(
        "it finds"
    )


def test_with_many_classes_it_names_the_class_with_the_widest_gap(dossier):
    assert "Of 100 women whose diagnosis is “b”, it finds" in first_screen(dossier("multi_class"))


def test_with_no_labels_it_speaks_of_selection_and_not_of_cases(biased):
    decision = fairgate.audit(from_counts(["sex"], COUNTS), prediction="p", groups=["sex"]).decision
    card = whole(with_evaluation(biased, decision=decision, label_basis="none"))
    assert "Of 100 women, for “1”, it selects 40; of 100 men, 56." in card
    assert "| F | 2,000 | *No labels* |" in card


def test_weighted_rates_are_told_apart_from_the_counts(biased):
    frame = from_counts(["sex"], COUNTS)
    decision = decide(frame.assign(w=1 + frame.p), policy_on("sex"), weight="w")
    assert "The rates are weighted" in whole(with_evaluation(biased, decision=decision))
    assert "The rates are weighted" not in whole(biased)


def test_missing_prose_shows_as_missing(biased):
    screen = whole(with_evaluation(biased, prose=CardProse(intended_use="  ")))
    assert "**Intended use:** *Not provided*" in screen
    assert "Of 100 women whose diagnosis is “1”, it finds 71" in screen


def test_a_pass_reads_as_usable_only_while_it_is_live(dossier):
    live = dossier("passed")
    awaiting = live.model_copy(update={"live": False, "moves": (), "obstacles": ("It has 0 of the 2 approvals.",)})
    replaced = live.model_copy(update={"live": False, "moves": tuple(promoted("2", "3"))})
    assert verdict(live) == "✓ Live: it met the fairness policy when judged"
    assert verdict(live.model_copy(update={"live": False, "moves": ()})).startswith("• Cleared for promotion, not live")
    assert verdict(awaiting).startswith("! Not cleared for use")
    assert "It has 0 of the 2 approvals." in first_screen(awaiting)
    assert verdict(replaced).startswith("• No longer live")
    assert "A promotion to version 3 replaced it" in first_screen(replaced)
    assert verdict(live.model_copy(update={"obstacles": ("The policy has changed.",)})).startswith("✗ Live, but no")


def test_a_breach_since_release_takes_the_tick_away(dossier):
    about = {"metric": "disparate_impact", "attribute": "sex", "group": "F", "reference": "M"}
    breach = Alert(id="a", window="2026-03-20", kind="breach", message="A limit was broken.", **about)
    live = dossier("passed").model_copy(update={"alerts": (breach,), "acknowledged": ("a",)})
    assert verdict(live).startswith("✗ Live, and now in breach")
    assert "women and men differ too much in how often they are flagged" in first_screen(live)
    assert "A limit was broken." in first_screen(live) and "roll back or withdraw" in first_screen(live)


def test_a_waiver_is_never_shown_as_a_pass():
    valid, expired = waived(TODAY), waived(TODAY - timedelta(days=1))
    assert verdict(valid) == "! Live under a waiver: it is not shown to meet the fairness policy"
    assert f"holds until {TODAY}" in first_screen(valid) and valid.waivers[0].reason in first_screen(valid)
    assert "Inconclusive, waived" in cards.files(valid, TODAY)["card.md"]
    assert verdict(expired).startswith("✗ Live, but no longer cleared for use")
    assert "Inconclusive, waived" not in cards.files(expired, TODAY)["card.md"]


def test_labels_that_are_not_recorded_ones_are_called_so(biased):
    policy = policy_on("sex", underdiagnosis=LabelPolicy(proxies=["prescription"]))
    screen = first_screen(with_evaluation(biased, label_basis="proxy-validated", policy=policy))
    assert "Proxy-validated labels" in screen
    assert "no recorded diagnosis, against prescription" in screen
    assert "No trusted labels" in first_screen(with_evaluation(biased, label_basis="none"))


def test_an_excluded_group_is_named():
    sex = Attribute(name="sex", exclude=[{"group": "X", "reason": "Studied apart."}])
    frame = from_counts(["sex"], COUNTS | {("X",): (5, 15, 5, 15)})
    assert "The verdict does not cover X (sex)" in first_screen(dossier_of(frame, policy_on(sex)))


@pytest.mark.parametrize(
    ("state", "acknowledged", "shown"),
    [
        ({"kind": "drift"}, False, True),
        ({"kind": "drift"}, True, False),
        ({"kind": "breach"}, True, True),
        ({"kind": "breach", "ended": "2026-03-25"}, False, False),
        ({"kind": "breach", "withdrawn": True}, False, False),
    ],
)
def test_an_alert_stays_until_it_is_dealt_with(biased, state, acknowledged, shown):
    alert = Alert(id="a", window="2026-03-20", message="Something moved.", **state)
    dossier = biased.model_copy(update={"alerts": (alert,), "acknowledged": ("a",) * acknowledged})
    assert ("Something moved." in first_screen(dossier)) == shown


def test_a_failed_check_with_no_figures_gives_its_reason(biased):
    check = Check(id="p", metric="protected_attributes_at_decision", status="fail", reason="The model reads sex.")
    decision = biased.evaluation.decision
    dossier = with_evaluation(biased, decision=decision.model_copy(update={"checks": (check, *decision.checks)}))
    assert "| ✗ Fail | The model reads sex. |" in cards.files(dossier, TODAY)["card.md"]
