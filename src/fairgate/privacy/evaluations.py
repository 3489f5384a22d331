"""An evaluation as it may be shared. Cards and MLflow are fed from this, and never from the evaluation itself."""

from collections.abc import Sequence
from typing import TypeVar

from fairgate.gate.decision import Decision, Look
from fairgate.privacy.disclosure import Disclosure
from fairgate.privacy.public_records import SharedDecision
from fairgate.records.alternatives import Alternatives
from fairgate.records.data import DataVersion
from fairgate.records.evaluation import Champion, Evaluation
from fairgate.records.explanations import Attribution, Explanations, GapSplits
from fairgate.records.training import BeforeAndAfter, GroupChange, TrainingReport
from fairgate.schema import Record

AnyRecord = TypeVar("AnyRecord", bound=Record)
_CUTOFF_WORDS = "all ; rows ; pooled ; unknown ; group ; weight ; of"


class SharedChampion(Champion):
    decision: SharedDecision


class SharedBeforeAndAfter(BeforeAndAfter):
    """A count is rounded wherever the decision rounds the same group, or the total."""

    baseline: SharedDecision


class SharedEvaluation(Evaluation):
    decision: SharedDecision
    champion: SharedChampion | None = None
    before_and_after: SharedBeforeAndAfter | None = None


def disclosure_of(evaluation: Evaluation, min_group_size: int = 1) -> Disclosure:
    """`min_group_size` can raise the size that the evaluation's own policy set, and never lowers it."""
    fewest = max(min_group_size, evaluation.policy.card.min_group_size)
    return Disclosure(evaluation.decision, fewest, evaluation.policy.attributes)


def share(evaluation: Evaluation, disclosure: Disclosure | None = None) -> SharedEvaluation:
    disclosure = disclosure or disclosure_of(evaluation)
    champion = None
    earlier = disclosure
    if evaluation.champion:
        earlier = _champion_disclosure(evaluation.champion, evaluation.decision, disclosure)
        shared = _outline(earlier.share(evaluation.champion.decision, with_champion=False))
        champion = SharedChampion(**dict(evaluation.champion) | {"decision": shared})
    decision = disclosure.share(evaluation.decision, with_champion=earlier is disclosure or not earlier.conceals_any)
    if evaluation.policy.favourable is None:  # format 1 recorded the positive class in its place
        decision = decision.model_copy(update={"favourable": None})
    concealed = {
        "salt": None,
        "decision": decision,
        "data": _data(evaluation.data, disclosure),
        "champion": champion,
        "cross_fitting": (crossed := evaluation.cross_fitting)
        and crossed.model_copy(update={"shifts": {}, "rows": disclosure.total(crossed.rows)}),
        "pooling": (pooling := evaluation.pooling)
        and pooling.model_copy(update={"added": disclosure.total(pooling.added), "look": _look(pooling.look)}),
        "training": evaluation.training and _training(evaluation.training, decision, disclosure),
        "before_and_after": evaluation.before_and_after and _before_and_after(evaluation.before_and_after, disclosure),
        "explanations": evaluation.explanations and _explanations(evaluation.explanations, disclosure),
    }
    return SharedEvaluation(**dict(evaluation) | concealed)


def share_waiver(waiver: AnyRecord, evaluation: Evaluation, disclosure: Disclosure) -> AnyRecord:
    """For a record with `checks` and a `reason`."""
    redactor, named, reason = disclosure.redactor, *(getattr(waiver, field) for field in ("checks", "reason"))
    known = {check.id: check for check in evaluation.decision.checks}
    checks = sorted(disclosure.check_id(known[name]) if name in known else redactor.rename(name) for name in named)
    on_small = any(name in known and disclosure.is_on_small(known[name]) for name in named)
    return waiver.model_copy(
        update={"checks": tuple(checks), "reason": (redactor.mask if on_small else redactor.redact)(reason)}
    )


def share_remark(remark: AnyRecord, field: str, disclosure: Disclosure) -> AnyRecord:
    text = getattr(remark, field)
    return remark.model_copy(update={field: text and disclosure.redactor.redact(text)})


def _look(look: Look) -> Look:
    """Its figures come from the widest interval, which is most often the smallest group's."""
    figures = {"information": round(look.information), "progress": int(10 * look.progress) / 10}
    return look.model_copy(update=figures)


def _outline(decision: SharedDecision) -> SharedDecision:
    """Of a decision that is only there to be compared with: its checks, and its groups by single attributes."""
    groups = tuple(
        group.model_copy(update={"calibration": (), "bands": ()})
        for group in decision.groups
        if len(group.columns) == 1
    )
    concealed = tuple(group for group in decision.concealed if len(group.columns) == 1)
    overall = decision.overall if decision.exact_totals else {}  # each rounded figure says a little
    return decision.model_copy(update={"groups": groups, "concealed": concealed, "overall": overall, "comparisons": ()})


def _data(data: DataVersion, disclosure: Disclosure) -> DataVersion:
    validation = tuple(
        result.model_copy(update={"unexpected_rows": None})
        if 0 < (result.unexpected_rows or 0) < disclosure.fewest
        else result
        for result in data.validation
    )
    # The held-out total is the difference of these two.
    rows = disclosure.total(data.rows)
    training_rows = data.training_rows and disclosure.total(data.training_rows)
    return data.model_copy(update={"validation": validation, "rows": rows, "training_rows": training_rows})


def _champion_disclosure(champion: Champion, current: Decision, disclosure: Disclosure) -> Disclosure:
    then, now = ({(g.attribute, g.group): g.people for g in side.groups} for side in (champion.decision, current))
    if then == now:
        return disclosure
    # On other rows, or under other groups, one decision's exact counts could fill the other's gaps.
    fewest = max(disclosure.fewest, champion.policy.card.min_group_size)
    changes = (abs(now.get(label, 0) - then.get(label, 0)) for label in then | now)
    risky = disclosure.conceals_any or any(0 < size < fewest for size in (*changes, *then.values()))
    return Disclosure(champion.decision, fewest, champion.policy.attributes, round_all=risky)


def _training(report: TrainingReport, decision: SharedDecision, disclosure: Disclosure) -> TrainingReport:
    redactor = disclosure.redactor
    attributes = {group.attribute for group in decision.groups} | {group.attribute for group in decision.concealed}
    # A candidate's worst value names no group, and the worst is most often the smallest.
    judges_small = any(
        disclosure.is_small(check.attribute, name)
        for check in decision.checks
        for name in filter(None, (check.group, check.reference))
    )
    candidates = tuple(
        candidate.model_copy(
            update={
                "worst": {} if judges_small else candidate.worst,
                "dropped": candidate.dropped and redactor.redact(candidate.dropped),
            }
        )
        for candidate in report.candidates
    )
    # The training rows may hold a rare group that the held-out rows lack, so only known words may title a cut-off.
    known = redactor.other_words(" ; ".join([_CUTOFF_WORDS, *attributes, *decision.classes]))
    cutoffs = {
        title: cutoff
        for title, cutoff in report.cutoffs.items()
        if not redactor.mentions_small(title) and redactor.other_words(title) <= known
    }
    proxies = tuple(
        proxy
        for proxy in report.screening.proxies
        if proxy.value is None or proxy.target not in attributes or not disclosure.is_small(proxy.target, proxy.value)
    )
    return report.model_copy(
        update={
            "candidates": candidates,
            "cutoffs": cutoffs,
            "alternatives": report.alternatives and _alternatives(report.alternatives, disclosure),
            "screening": report.screening.model_copy(update={"proxies": proxies}),
            "notes": tuple(map(redactor.redact, report.notes)),
        }
    )


def _before_and_after(comparison: BeforeAndAfter, disclosure: Disclosure) -> SharedBeforeAndAfter:
    def shared(change: GroupChange) -> GroupChange:
        if disclosure.is_exact(change.attribute, change.group):
            return change
        counts = {"corrected": disclosure.about(change.corrected), "spoiled": disclosure.about(change.spoiled)}
        return change.model_copy(update=counts)

    return SharedBeforeAndAfter(
        baseline=_outline(disclosure.share(comparison.baseline)),
        corrected=disclosure.total(comparison.corrected),
        spoiled=disclosure.total(comparison.spoiled),
        groups=tuple(shared(item) for item in comparison.groups if not disclosure.is_small(item.attribute, item.group)),
    )


def _explanations(explanations: Explanations, disclosure: Disclosure) -> Explanations:
    def shown(attribute: str | None, group: str | None, rows: int) -> bool:
        return rows >= disclosure.fewest and (attribute is None or not disclosure.is_small(attribute, group))

    def coarse(attribution: Attribution) -> Attribution:
        """Means weighted by exact row counts add, just as counts do."""
        effects = tuple(
            effect.model_copy(
                update={
                    "mean_absolute": float(f"{effect.mean_absolute:.2g}"),
                    "swarm": effect.swarm if attribution.attribute is None else (),
                }
            )
            for effect in attribution.effects
        )
        return attribution.model_copy(update={"rows": disclosure.about(attribution.rows), "effects": effects})

    attributions = [item for item in explanations.attributions if shown(item.attribute, item.group, item.rows)]
    if disclosure.conceals_any or len(attributions) < len(explanations.attributions):
        attributions = [coarse(item) for item in attributions]
    if corrected := explanations.corrected:
        shifts = tuple(shift for shift in corrected.shifts if shown(shift.attribute, shift.group, shift.cases))
        if disclosure.conceals_any:
            shifts = tuple(shift.model_copy(update={"cases": disclosure.about(shift.cases)}) for shift in shifts)
        counts = {"cases": disclosure.total(corrected.cases), "explained": disclosure.total(corrected.explained)}
        caveat = corrected.caveat and disclosure.redactor.redact(corrected.caveat)
        corrected = corrected.model_copy(update={"shifts": shifts, "caveat": caveat, **counts})
    notes = tuple(map(disclosure.redactor.redact, explanations.notes))
    splits = explanations.gap_splits and _gap_splits(explanations.gap_splits, disclosure)
    return Explanations(attributions=tuple(attributions), corrected=corrected, gap_splits=splits, notes=notes)


def _gap_splits(splits: GapSplits, disclosure: Disclosure) -> GapSplits:
    """The shares add up to exact rates, so they are shown only for groups whose own rates are."""
    gaps = (
        gap for gap in splits.gaps if all(disclosure.is_exact(gap.attribute, n) for n in (gap.group, gap.reference))
    )
    return GapSplits(gaps=tuple(gaps), accuracy=splits.accuracy if disclosure.exact_totals else ())


def _alternatives(report: Alternatives, disclosure: Disclosure) -> Alternatives:
    """Its figures were concealed on the training rows. A group that is small among the judged rows goes too."""

    def kept(items: Sequence[AnyRecord]) -> tuple[AnyRecord, ...]:
        named = ((item, dict(item)) for item in items)
        return tuple(
            item
            for item, of in named
            if not any(disclosure.is_small(of["attribute"], of[key]) for key in ("group", "reference") if key in of)
        )

    alternatives = tuple(
        each.model_copy(update={"impact_ratios": kept(each.impact_ratios), "moves": kept(each.moves)})
        for each in report.alternatives
    )
    return report.model_copy(update={"alternatives": alternatives, "signals": kept(report.signals)})
