"""Nothing about a small group reaches any form."""

import json
from datetime import date

import pandas as pd
import pytest

from fairgate import cards
from fairgate.cards.card import card_of
from fairgate.cards.index import index
from fairgate.pages import Link, to_html
from fairgate.policy import Attribute, Rule
from fairgate.privacy.disclosure import conceal
from fairgate.privacy.evaluations import share
from fairgate.privacy.redaction import Name, Redactor
from fairgate.records.evaluation import Champion, Waiver
from fairgate.records.monitoring import Alert
from tests.cards.dossiers import JUDGED, TODAY, decide, dossier_of, from_counts, full_dossier, policy_on, scored

LARGE = {("Asian",): (803, 201, 152, 1051), ("White",): (812, 198, 149, 1043)}


def everything(dossier):
    listing = index([card_of(dossier, TODAY)], {"memory-clinic": {"2": [Link("Card", "card.html")]}})
    return cards.files(dossier, TODAY) | {"index.html": to_html(listing)}


def world(name, counts):
    frame = from_counts(["race"], LARGE | {(name,): counts})
    frame["s"] = 0.2 + 0.6 * frame.p
    plain = frame.assign(p=frame.p.where(frame.index % 10 > 0, 1 - frame.p))
    dossier = full_dossier(frame, plain, policy_on("race"))
    checks = [check.id for check in dossier.evaluation.decision.open_checks]
    reason = f"Only {sum(counts)} {name} patients came."
    waiver = Waiver(signer="reviewer", time=JUDGED, checks=sorted(checks), reason=reason, expires=date(2026, 4, 9))
    return dossier.model_copy(update={"waivers": (waiver,)})


@pytest.mark.parametrize(
    ("name", "counts"), [("Zuni", (1, 2, 1, 2)), ("Tongan", (2, 1, 1, 1)), ("Aleut", (1, 1, 1, 1))]
)
def test_every_form_is_the_same_whoever_is_in_the_small_group(name, counts):
    """Other names, sizes and outcomes give the same bytes: in every sentence, table, chart and ordering.

    The rounded totals can still tip over a rounding boundary, and these counts lie clear of one.
    """
    first, second = everything(world("Yupik", (2, 1, 1, 3))), everything(world(name, counts))
    for form in first:
        assert first[form].splitlines() == second[form].splitlines(), form
    assert "rare group 1" in first["card.html"]


def test_the_same_worlds_do_differ_once_the_group_may_be_shown():
    dossier = world("Yupik", (2, 1, 1, 3))
    policy = policy_on("race", card={"min_group_size": 7})
    dossier = dossier.model_copy(update={"evaluation": dossier.evaluation.model_copy(update={"policy": policy})})
    assert all("Yupik" in text for form, text in everything(dossier).items() if form != "index.html")


def test_a_rare_name_is_in_no_form_even_inside_an_intersection(forms):
    for text in forms("inconclusive").values():
        assert "samoan" not in text.lower()
    assert "rare group 1 & F" in forms("inconclusive")["card.md"]


def test_a_group_that_the_policy_names_keeps_its_name_but_not_its_figures():
    policy = policy_on(Attribute(name="race", expected=["Samoan"]))
    shared = conceal(decide(from_counts(["race"], LARGE | {("Samoan",): (3, 1, 1, 2)}), policy), 11, policy.attributes)
    (small,) = shared.concealed
    assert (small.group, small.about_rows, small.metrics) == ("Samoan", None, {})
    checks = [check for check in shared.checks if "Samoan" in (check.group, check.reference)]
    assert {(c.value, c.low, c.high, c.figures, len(c.rows_needed)) for c in checks} == {
        (None, None, None, "withheld", 0)
    }


def test_size_is_counted_in_people_and_not_in_rows():
    frame = from_counts(["race"], LARGE | {("Samoan",): (20, 10, 10, 20)})
    frame["patient"] = frame.index.where(frame.race != "Samoan", -1 - frame.index % 3)
    shared = conceal(decide(frame, policy_on("race"), subject="patient"), 11)
    assert [(group.group, group.small) for group in shared.concealed] == [("rare group 1", True)]


def test_a_floor_on_rows_does_not_state_a_concealed_size():
    policy = policy_on("race", rules=[Rule(metric="rows", min=5)])
    shared = conceal(decide(from_counts(["race"], LARGE | {("Samoan",): (3, 1, 1, 2)}), policy), 11)
    assert {check.value for check in shared.checks if check.metric == "rows"} == {2207, 2202, None}


def test_a_rounded_interval_holds_the_exact_one(dossier):
    decision = dossier("inconclusive").evaluation.decision
    exact = {check.id: check for check in decision.checks}
    rounded = [check for check in conceal(decision, 11).checks if check.figures == "rounded"]
    assert rounded
    for check in rounded:
        assert check.low <= exact[check.id].low < exact[check.id].high <= check.high
        assert check.value == round(check.value, 2)


def test_thin_calibration_bins_are_joined_and_still_add_up():
    decision = decide(scored(200, {"sex": ["F", "M"]}), policy_on("sex"))
    assert min(item.rows for group in decision.groups for item in group.calibration) < 11
    for group in conceal(decision, 11).groups:
        assert min(item.rows for item in group.calibration) >= 11
        assert sum(item.rows for item in group.calibration) == group.rows


def test_the_champion_cannot_fill_the_gaps():
    """Its policy merged the small group into a large one, so the two decisions differ by just that group."""
    frame = from_counts(["race"], LARGE | {("Samoan",): (3, 1, 1, 2)})
    merged = policy_on(Attribute(name="race", merge=[{"groups": ["Samoan"], "into": "Asian", "reason": "Few."}]))
    champion = Champion(version="1", decision=decide(frame, merged), policy=merged)
    shared = share(dossier_of(frame, policy_on("race"), evaluation={"champion": champion}).evaluation)
    assert not shared.champion.decision.groups
    assert shared.champion.decision.rows == shared.decision.rows == shared.data.rows == 4400


def test_a_rare_group_that_only_training_or_monitoring_saw_is_not_named(dossier):
    whole = dossier("passed")
    safe = {"pooled": 0.4, "sex = F": 0.35, "sex = M, weight of 1": 1.2}
    cutoffs = safe | {"sex = Intersex": 0.61}
    evaluation = whole.evaluation.model_copy(
        update={"training": whole.evaluation.training.model_copy(update={"cutoffs": cutoffs})}
    )
    alert = Alert(
        id="x", window="2026-03-09", kind="drift", attribute="sex", group="Intersex", message="Intersex: 2 of 3."
    )
    found = everything(whole.model_copy(update={"evaluation": evaluation, "alerts": (alert,)}))
    assert not any("Intersex" in text or "2 of 3" in text for text in found.values())
    assert json.loads(found["card.json"])["evaluation"]["training"]["cutoffs"] == safe


def test_a_column_of_identifiers_used_as_a_group_shows_none_of_them():
    frame = pd.DataFrame({"ward": [f"MRN{number}" for number in range(40)], "y": [0, 1] * 20, "p": [0, 1, 1, 1] * 10})
    assert not any("MRN" in text for text in everything(dossier_of(frame, policy_on("ward"))).values())


def test_sentences_lose_rare_names_and_their_numbers_but_keep_longer_names():
    names = [Name("Asian", "rare group 1", True, True), Name("South Asian", "South Asian", False, False)]
    redactor = Redactor([*names, Name("65+", "65+", False, False)], exact_totals=True)
    assert redactor.redact("South Asian: 3 of 1,200.") == "South Asian: 3 of 1,200."
    assert redactor.redact("race_ASIAN aged 65+: 3 of 7.5") == "race_rare group 1 aged 65+: … of …"
