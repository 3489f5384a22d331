import json
import re
import tomllib
from datetime import timedelta
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from fairgate import cards
from fairgate.cards.card import card_of
from fairgate.cards.formats.chai import NAMESPACE
from fairgate.cards.index import index
from fairgate.errors import InputError
from fairgate.pages import Link, to_markdown
from fairgate.policy import Attribute
from fairgate.records.prose import CardProse, template
from tests.cards.dossiers import HOSTILE, TODAY, dossier_of, from_counts, policy_on, scored, waived

SCHEMA = Path(__file__).parents[2] / "docs" / "card.schema.json"


def table_rows(dossier):
    """The rows of the Local Law 144 tables, by their first cell. A later table's row replaces an earlier one's."""
    rows = re.findall(r'<tr><th scope="row">(.*?)</tr>', cards.files(dossier, TODAY)["local-law-144.html"], re.DOTALL)
    cells = [[re.sub("<.*?>", "", cell).replace("&amp;", "&") for cell in re.split("<td.*?>", row)] for row in rows]
    return {name: rest for name, *rest in cells}


def hiring(columns, counts, policy=None):
    """From (selected, applicants)."""
    frame = from_counts(columns, {cell: (chosen, 0, 0, total - chosen) for cell, (chosen, total) in counts.items()})
    return dossier_of(frame, policy or policy_on(*columns))


def test_hugging_face_loads_the_markdown(dossier, forms):
    card = ModelCard(forms("passed")["card.md"])
    results = {result.metric_type: result for result in card.data.eval_results}
    accuracy = results["balanced_accuracy"]
    assert accuracy.metric_value == pytest.approx(
        dossier("passed").evaluation.decision.overall["balanced_accuracy"].value, abs=1e-6
    )
    assert (accuracy.task_type, accuracy.dataset_name) == ("tabular-classification", "clinic.csv (synthetic)")
    assert (card.data.model_name, card.data.license) == ("memory-clinic", "apache-2.0")
    assert card.text.strip().startswith("# Model card")


def test_the_published_schema_is_current(command):
    """A new field in any stored record lands here too: see that it describes no small group before updating."""
    assert SCHEMA.read_text() == command("card", "--schema").out, "run: fairgate card --schema > docs/card.schema.json"


@pytest.mark.parametrize("name", ["failed", "inconclusive", "multi_class"])
def test_the_json_follows_the_schema(forms, name):
    record = json.loads(forms(name)["card.json"], parse_constant=pytest.fail)
    jsonschema.Draft202012Validator(json.loads(cards.schema())).validate(record)


def test_local_law_144_reproduces_the_example_by_sex():
    rows = table_rows(hiring(["sex"], {("Men",): (667, 1390), ("Women",): (555, 1181)}))
    assert rows == {"Men": ["1,390", "667", "48.0%", "1.000"], "Women": ["1,181", "555", "47.0%", "0.979"]}


def test_local_law_144_reproduces_the_example_by_race_and_intersection():
    published = {
        "White": (412, 797, 1.0),
        "Hispanic": (204, 408, 0.97),
        "Black": (170, 390, 0.84),
        "Pacific Islander": (52, 119, 0.85),
        "Asian": (302, 616, 0.95),
        "Native American": (18, 41, 0.85),
        "Two or more": (96, 213, 0.87),
    }
    # The example gives two intersections. The other cells are halves, made up for this test.
    men = {race: (chosen // 2, total // 2) for race, (chosen, total, _) in published.items()}
    men |= {"White": (215, 412), "Native American": (11, 24)}
    counts = {(race, "Men"): found for race, found in men.items()}
    counts |= {
        (race, "Women"): (published[race][0] - n, published[race][1] - total) for race, (n, total) in men.items()
    }
    rows = table_rows(hiring(["race", "sex"], counts))
    for race, (chosen, total, ratio) in published.items():
        assert rows[race][:2] == [str(total), str(chosen)]
        assert float(rows[race][3]) == pytest.approx(ratio, abs=0.0051)
    assert rows["White & Men"] == ["412", "215", "52.2%", "1.000"]
    assert rows["Native American & Women"] == ["17", "7", "41.2%", "0.789"]


def test_local_law_144_leaves_out_only_an_excluded_category_under_two_percent():
    race = Attribute(name="race", exclude=[{"group": name, "reason": "Too few."} for name in "BC"])
    counts = {("A",): (500, 1000), ("B",): (40, 100), ("C",): (14, 15), (None,): (10, 30)}
    dossier = hiring(["race"], counts, policy_on(race))
    rows = table_rows(dossier)
    assert (rows["A"][3], rows["B"][3]) == ("1.000", "0.800")
    assert rows["C Under 2%, and left out: Too few."] == ["15", "14", "93.3%", "Left out"]
    assert "because it is unknown: 30." in cards.files(dossier)["local-law-144.html"]


def test_local_law_144_selects_on_the_favourable_outcome():
    rows = table_rows(hiring(["sex"], {("F",): (20, 100), ("M",): (10, 100)}, policy_on("sex", favourable=0)))
    assert rows["F"] == ["100", "80", "80.0%", "0.889"]


def test_local_law_144_scores_against_the_median_of_the_whole_sample():
    frame = scored(3000, {"sex": ["F", "M"]}, handicap=1.5)
    above = (frame.s > frame.s.median()).groupby(frame.sex).mean()
    _, rate, ratio = table_rows(dossier_of(frame, policy_on("sex")))["F"]
    assert float(rate.removesuffix("%")) == pytest.approx(100 * above.F, abs=0.3)
    assert float(ratio) == pytest.approx(above.F / above.M, abs=0.005)


def test_annex_iv_has_nine_sections_and_marks_what_is_still_owed(forms):
    text = forms("passed")["annex-iv.md"]
    assert len(re.findall("^## ", text, re.MULTILINE)) == 9
    assert "**Intended purpose:** To suggest which patients" in text
    assert r"**The risk management system:** ! To be supplied by the owner (risk\_management in card.toml)" in text
    assert f"with {text.count('To be supplied by the owner')} items for the owner to supply" in text


def test_chai_has_the_parts_of_its_schema_in_order(dossier, forms):
    root = ElementTree.fromstring(forms("passed")["chai.xml"])
    assert [child.tag.removeprefix(f"{{{NAMESPACE}}}") for child in root] == [
        *("BasicInfo", "ReleaseInfo", "ModelSummary", "UsesAndDirections", "Warnings", "TrustIngredients"),
        *("KeyMetrics", "Resources", "Bibliography"),
    ]
    assert root.findtext(".//{*}FundingSource") == "Not provided"
    results = [json.loads(found.text) for found in root.iterfind(".//{*}FairnessEquity//{*}ValueJson")]
    assert [result["low"] for result in results] == [
        check.low for check in dossier("passed").evaluation.decision.checks
    ]


def test_no_form_claims_to_certify(forms):
    assert all("does not certify compliance" in text for text in forms("passed").values())


def test_the_card_says_what_changed_in_results_and_in_policy(forms):
    changes = forms("passed")["card.md"].split("## What changed since the last version?")[1].split("\n## ")[0]
    assert "The policy is looser than it was" in changes
    assert "| confidence | 0.99 | 0.95 |" in changes
    assert re.search(r"Equal opportunity difference \(sex: F against M\) .* ✗ Fail .* ✓ Pass", changes)


def test_the_candidates_on_the_frontier_are_marked(forms):
    tried = forms("passed")["card.md"].split("## What else was tried?")[1].split("\n## ")[0]
    marked = [row for row in tried.splitlines() if row.startswith("|") and "on the frontier" in row]
    assert len(marked) == 1 and "reweighing" in marked[0]


def test_a_group_that_mitigation_left_worse_off_is_named(dossier):
    whole = dossier("passed")
    comparison = whole.evaluation.before_and_after
    men = comparison.groups[1].model_copy(update={"worse_off": ("sensitivity",)})
    changed = {"before_and_after": comparison.model_copy(update={"groups": (comparison.groups[0], men)})}
    card = cards.files(whole.model_copy(update={"evaluation": whole.evaluation.model_copy(update=changed)}))["card.md"]
    assert "sex: M has fewer people rightly selected than with the plain model." in card
    assert "sex: F has" not in card


def test_the_index_shows_alerts_and_waivers_about_to_expire(dossier):
    def row(shown):
        page = index([card_of(shown, TODAY)], {"memory-clinic": {"2": [Link("Card", "card.html")]}})
        return next(line for line in to_markdown(page).splitlines() if line.startswith("| [memory-clinic]"))

    assert "| ✓ Live | ✓ Pass | ✗ 1 open | None |" in row(dossier("passed"))
    assert "| None (on synthetic data) | ✗ Blocked | ✗ Fail | Not monitored |" in row(dossier("failed"))
    assert "! Expires in 9 days" in row(waived(TODAY + timedelta(days=9)))
    assert "| Until 2026-06-30 |" in row(waived(TODAY + timedelta(days=90)))


def test_text_stays_text_in_markdown_and_xml(forms):
    found = forms("hostile")
    card = ModelCard(found["card.md"])
    assert card.data.license == " ".join(HOSTILE.split())
    for text in (card.text, found["annex-iv.md"]):
        blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
        inline = [child for block in blocks for child in block.children or ()]
        assert not {token.type for token in blocks + inline} & {"html_block", "html_inline", "link_open", "code_inline"}
        assert sum(block.type == "heading_open" and block.tag == "h1" for block in blocks) == 1
        assert any(" ".join(HOSTILE.split()) in token.content for token in inline)
    assert ElementTree.fromstring(found["chai.xml"]).findtext(".//{*}Summary") == HOSTILE.replace("\x0b", "\ufffd")


def test_the_template_for_card_toml_explains_every_field_and_answers_none():
    assert CardProse.parse(tomllib.loads(template()), "card.toml") == CardProse()
    assert all(f"# {name} = " in template() for name in CardProse.model_fields)
    answers = {"summary": HOSTILE, "group_names": {"sex": {"F": "women"}}}
    assert CardProse.parse(tomllib.loads(template(answers)), "card.toml") == CardProse(**answers)


def test_a_misspelt_required_field_is_an_error():
    assert CardProse(owner="Data team", contact=" ").missing(["owner", "contact"]) == ["contact"]
    with pytest.raises(InputError, match="Did you mean 'intended_use'"):
        CardProse().missing(["intended_us"])


def test_local_law_144_takes_the_scoring_rate_on_the_favourable_side():
    frame = scored(4000, {"sex": ["F", "M"]}, handicap=1.5)
    below = (frame.s < frame.s.median()).groupby(frame.sex).mean()
    rows = table_rows(dossier_of(frame, policy_on("sex", favourable="0")))
    assert below["F"] > below["M"] and float(rows["F"][-1]) == 1
    assert float(rows["M"][-1]) == pytest.approx(below["M"] / below["F"], abs=0.002)


def test_no_form_calls_an_outcome_favourable_unless_the_policy_does():
    frame = scored(4000, {"sex": ["F", "M"]})
    silent, spoken = (cards.files(dossier_of(frame, policy_on("sex", favourable=f)), TODAY) for f in (None, "1"))
    assert json.loads(silent["card.json"])["evaluation"]["decision"]["favourable"] is None
    assert json.loads(spoken["card.json"])["evaluation"]["decision"]["favourable"] == "1"
    assert "favourable" not in silent["card.md"].lower()
    assert ["does not say that people want" in form["local-law-144.html"] for form in (silent, spoken)] == [True, False]
