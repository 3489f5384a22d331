"""Dossiers for the tests, from real audits of synthetic frames."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd

import fairgate
from fairgate.policy import Attribute, Policy
from fairgate.records.data import DataVersion, ExpectationResult
from fairgate.records.evaluation import Approval, Champion, Evaluation, Move, VersionRecord, Waiver
from fairgate.records.explanations import Attribution, CorrectedCases, Explanations, FeatureEffect, FeatureShift
from fairgate.records.monitoring import Alert, MonitoringSummary
from fairgate.records.prose import CardProse
from fairgate.records.screening import Association, Screening
from fairgate.records.study import StudyReport, StudyTable
from fairgate.records.training import BeforeAndAfter, Candidate, GroupChange, TrainingReport

JUDGED = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)
TODAY = date(2026, 4, 1)
PROSE = CardProse(
    title="Referral for a memory assessment",
    intended_use="To suggest which patients a clinician should assess further.",
    out_of_scope="Diagnosis, or refusing anyone care.",
    outcome="with the disease",
    licence="apache-2.0",
    group_names={"sex": {"F": "women", "M": "men"}},
)


def policy_on(*names, **settings):
    return Policy(attributes=[Attribute(name=name) if isinstance(name, str) else name for name in names], **settings)


def from_counts(columns, counts):
    """A frame with these (tp, fn, fp, tn) in each cell."""
    outcomes = [(1, 1), (1, 0), (0, 1), (0, 0)]
    rows = [
        (*cell, *outcome)
        for cell, numbers in counts.items()
        for outcome, number in zip(outcomes, numbers, strict=True)
        for _ in range(number)
    ]
    return pd.DataFrame(rows, columns=[*columns, "y", "p"])


def scored(rows, groups, *, handicap=0.0, seed=0):
    """Scores of equal quality for all, less `handicap` for the cases among women."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({name: random.choice(values, rows) for name, values in groups.items()})
    frame["y"] = (random.random(rows) < 0.4).astype(int)
    signal = 2.2 * frame.y - 1.1 + random.normal(size=rows) - handicap * frame.y * (frame.get("sex") == "F")
    frame["s"] = 1 / (1 + np.exp(-2.2 * signal + 0.4))
    return frame.assign(p=(frame.s >= 0.4).astype(int))


def decide(frame, policy, **options):
    score = "s" if "s" in frame else None
    return fairgate.audit(frame, label="y", prediction="p", score=score, policy=policy, **options).decision


def dossier_of(frame, policy, *, evaluation=None, **history):
    decision = decide(frame, policy)
    data = DataVersion(name="clinic.csv", sha256="5d" * 32, rows=len(frame), synthetic=True)
    facts = {
        "time": JUDGED,
        "model": "memory-clinic",
        "version": "2",
        "model_digest": "c4" * 32,
        "label": "diagnosis",
        "data": data,
        "policy": policy,
        "decision": decision,
        "submitter": "submitter",
        "prose": PROSE,
    }
    standing = {
        "live": False,
        "obstacles": () if decision.verdict == "pass" else (f"Its verdict is {decision.verdict}.",),
    }
    return VersionRecord(
        evaluation=Evaluation(**facts | (evaluation or {})),
        ledger_entries=9,
        ledger_head="ab" * 32,
        **standing | history,
    )


def full_dossier(frame, plain, policy, **history):
    """Every part of a record, each mentioning every group of the first attribute as its author would."""
    attribute = policy.attributes[0].name
    decision, baseline = decide(frame, policy), decide(plain, policy)
    groups = [g for g in decision.groups if g.attribute == attribute and g.group and g.class_ in (None, "a")]
    smallest = sorted(groups, key=lambda group: group.rows)[:2]
    right, was_right = frame.p == frame.y, plain.p == plain.y

    def change(inside):
        return {"corrected": (right & ~was_right & inside).sum(), "spoiled": (was_right & ~right & inside).sum()}

    def candidate(name, mitigation, judged):
        worst = {c.metric: c.value for c in reversed(judged.checks) if c.scope == "pair"}
        accuracy = judged.overall["balanced_accuracy"].value
        chance = 0.93 if judged.verdict == "pass" else 0.0
        figures = {"balanced_accuracy": round(accuracy, 1), "pass_probability": chance, "worst": worst}
        return Candidate(name=name, learner="xgboost", mitigation=mitigation, on_frontier=chance > 0, **figures)

    def attribution(rows, weight, **whose):
        effects = (
            FeatureEffect(feature="memory", mean_absolute=weight),
            FeatureEffect(feature="age", mean_absolute=0.1),
        )
        return Attribution(explained_class="1", unit="log-odds", rows=rows, effects=effects, **whose)

    rate = {g.group: g.selected / g.rows for g in groups}
    training = TrainingReport(
        chosen="xgboost + reweighing",
        baseline="xgboost",
        objective="balanced_accuracy",
        candidates=(candidate("xgboost", "none", baseline), candidate("xgboost + reweighing", "reweighing", decision)),
        features=("memory", "age"),
        cutoffs={"pooled": 0.4, **{f"{attribute} = {name}": value for name, value in rate.items()}},
        screening=Screening(
            proxies=[Association(feature="memory", target=attribute, value=n, strength=v) for n, v in rate.items()]
        ),
        notes=[f"{g.group} has {g.tp + g.fn} cases." for g in smallest],
    )
    shifts = [
        FeatureShift(
            attribute=attribute,
            group=g.group,
            feature="memory",
            before=0,
            after=rate[g.group],
            adjusted_p=0.01,
            cases=g.rows,
        )
        for g in groups
    ]
    parts = {
        "data": DataVersion(
            name="clinic.csv",
            sha256="5d" * 32,
            rows=len(frame) + 7000,
            training_rows=7000,
            synthetic=True,
            validation=[ExpectationResult(suite="s", expectation="not_null", column=attribute, passed=True)],
        ),
        "training": training,
        "champion": Champion(version="1", decision=baseline, policy=policy.model_copy(update={"confidence": 0.99})),
        "before_and_after": BeforeAndAfter(
            baseline=baseline,
            groups=[
                GroupChange(attribute=attribute, group=g.group, **change(frame[attribute] == g.group)) for g in groups
            ],
            **change(True),
        ),
        "explanations": Explanations(
            attributions=[
                attribution(len(frame), 0.8),
                *(attribution(g.rows, rate[g.group], attribute=attribute, group=g.group) for g in groups),
            ],
            corrected=CorrectedCases(cases=len(frame), shifts=shifts),
        ),
    }
    table = StudyTable(
        title="Flags", columns=("Group", "Rows", "Rate"), rows=[(g.group, g.rows, rate[g.group]) for g in groups]
    )
    alerts = [
        Alert(
            id=f"id-{g.group}",
            window="2026-03-20",
            kind="drift",
            attribute=attribute,
            group=g.group,
            message=f"{g.group}: {g.selected} of {g.rows} flagged.",
        )
        for g in smallest
    ]
    story = {
        "monitoring": MonitoringSummary(first_window="2026-03-03", last_window="2026-03-31", windows=29, rows=14500),
        "alerts": alerts,
        "acknowledged": [alerts[1].id],
        "studies": [StudyReport(title="Flags by group", findings=[alerts[0].message], tables=[table])],
    }
    return dossier_of(frame, policy, evaluation=parts, **story | history)


def in_domain(dossier, domain):
    prose = dossier.evaluation.prose.model_copy(update={"domain": domain})
    return dossier.model_copy(update={"evaluation": dossier.evaluation.model_copy(update={"prose": prose})})


def promoted(*versions):
    return [Move(kind="promotion", version=version, time=JUDGED, signer="release manager") for version in versions]


def passed():
    groups, policy = (
        {"sex": ["F", "M"], "site": ["North", "South"]},
        policy_on(Attribute(name="sex", reference="M"), "site"),
    )
    approvals = [Approval(signer="reviewer", time=JUDGED, comment="Read in full.")]
    frame, plain = scored(8000, groups), scored(8000, groups, handicap=0.9)
    return full_dossier(frame, plain, policy, live=True, moves=promoted("1", "2"), approvals=approvals)


def failed():
    return dossier_of(scored(4000, {"sex": ["F", "M"]}, handicap=1.0), policy_on("sex"))


def inconclusive():
    frame = scored(1500, {"race": ["Asian", "Black", "White"], "sex": ["F", "M"]})
    frame.loc[:5, "race"] = "Samoan"
    frame.loc[6:9, "sex"] = None
    return full_dossier(frame, frame.assign(p=(frame.s > 0.6).astype(int)), policy_on("race", "sex"))


def waived(expires):
    dossier = dossier_of(scored(300, {"sex": ["F", "M"]}), policy_on("sex"))
    checks = [check.id for check in dossier.evaluation.decision.open_checks]
    waiver = Waiver(signer="reviewer", time=JUDGED, checks=checks, reason="More data is due.", expires=expires)
    obstacles = () if expires >= TODAY else (f"A waiver expired after {expires}.",)
    return dossier.model_copy(
        update={"waivers": (waiver,), "live": True, "moves": tuple(promoted("2")), "obstacles": obstacles}
    )


def multi_class():
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"sex": random.choice(["F", "M"], 6000), "y": random.choice(["a", "b", "c"], 6000)})
    missed = random.random(6000) < np.where((frame.sex == "F") & (frame.y == "b"), 0.4, 0.15)
    frame["p"] = np.where(missed, random.choice(["a", "b", "c"], 6000), frame.y)
    return dossier_of(frame, policy_on("sex"))


def fifty_groups():
    frame = scored(30000, {"district": [f"District {number}" for number in range(1, 51)], "sex": ["F", "M"]})
    return full_dossier(frame, frame.assign(p=(frame.s > 0.6).astype(int)), policy_on("district", "sex"))


HOSTILE = (
    '</svg><script>alert("x")</script><img src=x onerror=alert(1)> [a](http://example.invalid) '
    "| *b* `c` {{ 7 * 7 }} ]]> &amp; \x0b\n\n# d\n---\n" + "w" * 120
)


def hostile():
    name = "<b onclick=x>|[a](b)&\"'</td>"
    frame = scored(2000, {"<i>sex</i>": [name, "[70-80)", "<30"]})
    dossier = full_dossier(frame, frame.assign(p=(frame.s > 0.6).astype(int)), policy_on("<i>sex</i>"))
    prose = CardProse(
        **{field: HOSTILE for field in CardProse.model_fields if field not in ("group_names", "domain", "next_review")}
    )
    effects = [FeatureEffect(feature=HOSTILE, mean_absolute=1)]
    explanations = Explanations(attributions=[Attribution(explained_class=name, unit=name, rows=99, effects=effects)])
    update = {"prose": prose, "label": HOSTILE, "submitter": HOSTILE, "explanations": explanations}
    return dossier.model_copy(update={"evaluation": dossier.evaluation.model_copy(update=update)})
