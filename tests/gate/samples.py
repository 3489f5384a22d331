"""Small builders of evidence and policies."""

import tomllib

import numpy as np

from fairgate.gate import Evidence, decide
from fairgate.policy import Policy

FAIR = (510, 90, 270, 1530)  # (tp, fn, fp, tn): 2,400 rows, a quarter positive, sensitivity and specificity 0.85


def policy(text=""):
    return Policy.parse(tomllib.loads(text), "policy.toml")


def rule(metric, **settings):
    return Policy(rules=[{"metric": metric, **settings}])


def judged(counts, rules=None, **options):
    return decide(Evidence.from_confusion("g", counts), rules or Policy(), **options)


def times(counts, factor):
    return tuple(round(count * factor) for count in counts)


def selections(counts):
    """Unlabelled evidence from each group's (selected, applicants)."""
    groups = [group for group, (_, total) in counts.items() for _ in range(total)]
    chosen = np.concatenate([np.arange(total) < selected for selected, total in counts.values()])
    return Evidence.from_rows({"g": groups}, prediction=chosen)


def one(entries, metric, **fields):
    """The only check or comparison that matches."""
    (found,) = (e for e in entries if e.metric == metric and all(getattr(e, k) == v for k, v in fields.items()))
    return found


def group_of(decision, name):
    (found,) = (group for group in decision.groups if group.group == name)
    return found
