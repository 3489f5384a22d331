"""The search for a less discriminatory alternative. Every figure is from out-of-fold decisions on training rows."""

from fairgate.gate.decision import Estimate
from fairgate.records.operating_point import OperatingPoint
from fairgate.schema import Record

MATERIAL = 0.02  # a gain in the lowest impact ratio


class ImpactRatio(Estimate):
    """Of the shares who get the favourable decision."""

    attribute: str
    group: str
    reference: str


class GroupMoves(Record):
    """The shares of a group whose decision differs from the incumbent's."""

    attribute: str
    group: str
    gain: float  # the favourable decision
    lose: float


class Alternative(Record):
    name: str
    mitigation: str
    incumbent: bool = False
    chosen: bool = False
    selection_rate: Estimate
    disparate_impact: Estimate  # the impact ratio that is furthest from 1, turned so that it is at most 1
    accuracy: Estimate
    balanced_accuracy: Estimate
    auroc: Estimate
    cost: Estimate  # for each decision. An error costs 1, unless the operating point gives costs
    impact_ratios: tuple[ImpactRatio, ...] = ()
    moves: tuple[GroupMoves, ...] = ()
    without: tuple[str, ...] = ()  # features
    pass_probability: float
    on_frontier: bool = False  # no other has both a higher impact ratio and a better objective
    is_useful: bool = True  # it keeps half of the incumbent's gain over guessing
    materially_fairer: bool = False


class GroupSignal(Record):
    """How well the scores alone tell a group from everyone else, as an AUROC of at least one half."""

    attribute: str
    group: str
    incumbent: float
    chosen: float
    change: float  # of the chosen model's score less the incumbent's


class Alternatives(Record):
    operating_point: OperatingPoint = OperatingPoint()
    objective: str
    alternatives: tuple[Alternative, ...]  # the incumbent first
    signals: tuple[GroupSignal, ...] = ()


class IssuedReport(Record):
    """The ledger's entry for a report that was drawn up from an evaluation."""

    evaluation: int  # the number of its entry
    figures: str  # their digest
    finding: str
