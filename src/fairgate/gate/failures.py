"""Whether a check that failed under one policy still stands under another. Only loosening that check lifts it."""

from collections.abc import Sequence

from fairgate.gate.decision import INFERS_GROUPS, KEEPS_ROWS, READS_GROUPS, Check, Decision
from fairgate.metrics.catalogue import FAVOURABLE_LABEL_RATE, FAVOURABLE_RATE, METRICS, SCORING_RATE
from fairgate.policy.attribute import Attribute
from fairgate.policy.model import Policy, Rule, guard_rules
from fairgate.values import name_key, value_key

_ON_THE_FAVOURABLE_SIDE = {FAVOURABLE_RATE, FAVOURABLE_LABEL_RATE, SCORING_RATE}


def still_fails(check: Check, decision: Decision, then: Policy, now: Policy) -> bool:
    declared = {name_key(attribute.name) for attribute in now.attributes}
    if check.metric == READS_GROUPS:
        column = name_key(check.id.partition(":")[2])  # an attribute, or a recoding of one
        dropped = column in {name_key(attribute.name) for attribute in then.attributes} - declared
        return now.protected_attributes_at_decision != "allow" and not dropped
    if check.metric == INFERS_GROUPS:
        return now.protected_attributes_at_decision == "forbid"
    if check.metric == KEEPS_ROWS:
        return now.support_vectors == "forbid"
    columns = _parts(check.attribute, then)
    if not declared.issuperset(map(name_key, columns)):
        return False
    if check.metric == "unknown_share":
        same_codes = then.settings_for(columns[0]).missing == now.settings_for(columns[0]).missing
        return same_codes and (check.value or (check.max or 0) + 1e-12) > now.max_unknown_share
    if check.metric not in METRICS:
        return True
    favours_positive = now.favourable is None or value_key(now.favourable) == value_key(decision.positive)
    if check.metric == "quantile_disparate_impact" and (then.quantile, then.favourable) != (
        now.quantile,
        now.favourable,
    ):
        return False
    turned = decision.positive is not None and favours_positive != decision.positive_is_favourable
    if _labels(then, now, decision) != _labels(now, then, decision) or (
        turned and _ON_THE_FAVOURABLE_SIDE & {*METRICS[check.metric].parts}
    ):
        return False
    if not set(then.metric(check.metric).parts) <= set(now.metric(check.metric).parts):
        return False
    names = [attribute.name for attribute in now.attributes]
    rules = [*now.rules_in_force, *guard_rules(now, names, favours_positive)]
    return _same_groups(check, columns, then, now) and any(
        _reaches(rule, check, columns, names, now) and _is_broken(rule, check) for rule in rules
    )


def _parts(attribute: str | None, policy: Policy) -> list[str]:
    if attribute is None:
        return []
    is_single = any(name_key(each.name) == name_key(attribute) for each in policy.attributes)
    return [attribute] if is_single else attribute.split(" & ")


def _labels(policy: Policy, other: Policy, decision: Decision) -> object:
    """What a decision is judged against. Naming the subject changes how sure a figure is, and not the figure."""
    if (roles := policy.data) is None or other.data is None:
        return policy.underdiagnosis
    return policy.underdiagnosis, roles.label, roles.positive or value_key(decision.positive), roles.weight, roles.bag


def _values(group: str, columns: Sequence[str]) -> list[str]:
    return group.split(" & ", len(columns) - 1)


def _same_groups(check: Check, columns: Sequence[str], then: Policy, now: Policy) -> bool:
    """Whether the groups behind the check hold the same people, and are still judged."""
    for place, column in enumerate(columns):
        old, new = then.settings_for(column), now.settings_for(column)
        named = [_values(group, columns)[place] for group in (check.group, check.reference) if group is not None]
        if check.scope == "attribute":
            named += [name for each in (old, new) for name in each.named_groups() if not old.exclusion(name)]
        is_recoded = (old.missing, old.probabilities) != (new.missing, new.probabilities)
        if is_recoded or not all(_is_same_group(name, old, new) for name in named):
            return False
    return True


def _is_same_group(name: str, old: Attribute, new: Attribute) -> bool:
    rebinned = old.bins != new.bins and name not in new.bin_names()
    return not rebinned and not new.exclusion(name) and old.members(name) == new.members(name)


def _reaches(rule: Rule, check: Check, columns: Sequence[str], attributes: Sequence[str], policy: Policy) -> bool:
    if rule.metric != check.metric or rule.is_overall != (not columns):
        return False
    if name_key(rule.within or "") != name_key(check.within or ""):
        return False
    if columns and set(map(name_key, columns)) not in [set(map(name_key, of)) for of in rule.column_sets(attributes)]:
        return False
    if rule.groups:
        return value_key(check.group) in map(value_key, rule.groups)
    references = [policy.settings_for(column).reference for column in columns]
    if check.scope != "pair" or None in references:
        return True
    reference = [value_key(policy.settings_for(c).merged(r or "")) for c, r in zip(columns, references, strict=True)]
    sides = [check.reference, check.group] if rule.is_symmetric else [check.reference]
    return any(side and list(map(value_key, _values(side, columns))) == reference for side in sides)


def _is_broken(rule: Rule, check: Check) -> bool:
    """By limits that are as tight as those that failed, or that the figure is still wholly outside."""
    least, most = (None, rule.max_behind_champion) if check.against_champion else (rule.min, rule.max)
    as_tight = (check.min is None or (least is not None and least >= check.min)) and (
        check.max is None or (most is not None and most <= check.max)
    )
    if as_tight and (check.evidence == "interval" or rule.evidence == "point"):
        return True
    low, high = (check.value, check.value) if rule.evidence == "point" else (check.low, check.high)
    return (least is not None and high is not None and high < least) or (
        most is not None and low is not None and low > most
    )
