"""Count, then decide."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fairgate import gate, tables
from fairgate.auditing.result import Audit
from fairgate.auditing.settings import column_name, in_words_of, policy_for, with_attributes
from fairgate.errors import InputError
from fairgate.policy.model import Policy
from fairgate.values import as_threshold


def audit(
    table: tables.Source,
    *,
    label: str | None = None,
    prediction: str | None = None,
    score: str | None = None,
    threshold: float | None = None,
    groups: Sequence[str] | None = None,
    reference: Mapping[str, object] | None = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    missing: Mapping[str, Sequence[object]] | None = None,
    positive: object = None,
    favourable: object = None,
    policy: Policy | Path | str | None = None,
    weight: str | None = None,
    subject: str | None = None,
    classes: Sequence[str] = (),
    attempt: int = 1,
    champion: gate.Decision | None = None,
    slices: bool | Sequence[str] = False,
    task: str | None = None,
    probabilities: Mapping[str, Mapping[str, str]] | None = None,
    attributes: tables.Source = None,
    id: str | None = None,
) -> Audit:
    """Measure a table of predictions by group, and judge it against a policy.

    Args:
        table: A path, folder, glob or s3:// address, a list of them, or a pandas, Polars or Arrow table.
        label: The column of true outcomes. Without it, only the metrics that need none are defined.
        prediction: The column of decisions, in the label's values. With no score either, the labels are audited.
        score: The column of scores for the positive class.
        threshold: The lowest score that counts as positive, where there is no `prediction`.
        groups: Columns of protected attributes, besides those that the policy declares.
        reference: The group to compare the others with, by attribute. Without one, every pair is compared.
        bins: Cut points, by numeric attribute.
        missing: Codes that mean unknown, such as 8888, by attribute.
        positive: The label's positive value. It may be left out for 0/1, true/false and multi-class labels.
        favourable: The outcome that people want. Disparate impact is taken on it, or else on the positive one.
        policy: A policy or its file. By default, the default policy.
        weight: The column of sample weights.
        subject: The column that tells which rows are of one person.
        classes: Values of the label that exist even if no row has them.
        attempt: Which try this is on the same data. Later ones are judged more strictly.
        champion: The live model's decision, for rules that forbid falling behind it.
        slices: Also search every other column, or the named ones, for slices that the model serves badly.
        task: "regression" where the label and the prediction are amounts. `favourable` is then "higher" or "lower".
        probabilities: By attribute, each group's column of probabilities, for the rows whose group is not recorded.
        attributes: A second table that holds the groups. It is joined by the column `id`.

    >>> rows = held_out.assign(decided=estimator.predict(held_out[estimator.feature_names_in_]))
    >>> fairgate.audit(rows, label="ill", prediction="decided", groups=["sex"]).verdict
    'pass'
    """
    given = Policy.of(policy)
    asked = policy_for(policy and given, groups, reference, favourable, bins, missing, task, probabilities)
    label, prediction, score, weight, subject = (
        None if name is None else column_name(name) for name in (label, prediction, score, weight, subject)
    )
    columns = tables.Columns(label, prediction, score, as_threshold(threshold), weight, subject)
    if asked.is_regression:
        if slices or positive is not None or classes:
            raise InputError("A regression has no classes, so it takes no positive value, and no search for slices.")
        amount, other = prediction or score, prediction and score
        columns = replace(columns, score=amount, prediction=other, regression=True)
    # Only a policy's own spelling of a group outranks the data's.
    spelt = policy_for(policy and given, groups, None, None, bins, missing, task, probabilities).attributes
    rows = with_attributes(table, attributes, id, asked)
    evidence = tables.count(rows, columns, spelt, positive=positive, classes=classes, strata=asked.strata)
    applied = in_words_of(evidence, asked, given)
    decision = gate.decide(evidence, applied, attempt=attempt, champion=champion)
    if not slices:
        return Audit(decision, evidence, applied)
    from fairgate.auditing.slices import find_slices

    within = None if slices is True else [slices] if isinstance(slices, str) else slices
    return Audit(decision, evidence, applied, find_slices(table, columns, evidence.classes, applied, within))
