"""Synthetic prediction logs."""

import numpy as np
import pandas as pd

import fairgate

START = pd.Timestamp("2025-01-06")  # a Monday


def day(number):
    return (START + pd.Timedelta(days=number)).date().isoformat()


def logs(days=60, rows=500, ratio=0.95, groups=("F", "M"), seed=0):
    """`rows` a group a day. The first group is selected `ratio` times as often: a number, or one for each day."""
    rng = np.random.default_rng(seed)
    sizes = np.broadcast_to(rows, len(groups))
    number = np.repeat(np.arange(days), sizes.sum())
    sex = np.tile(np.repeat(groups, sizes), days)
    outcome = rng.random(len(sex)) < 0.4
    chance = np.where(outcome, 0.6, 0.1) * np.where(sex == groups[0], np.broadcast_to(ratio, days)[number], 1)
    return pd.DataFrame(
        {
            "day": START + pd.to_timedelta(number, "D"),
            "id": np.arange(len(sex)),
            "sex": sex,
            "y": outcome.astype(int),
            "p": (rng.random(len(sex)) < chance).astype(int),
        }
    )


def falling(days, on, to=0.5, until=None):
    number = np.arange(days)
    return np.where((number >= on) & (number < (until or days)), to, 0.95)


def monitor(table, **options):
    return fairgate.monitor(table, **{"time": "day", "prediction": "p", "groups": ["sex"], **options})


def kinds(found):
    return [(alert.kind, alert.metric) for alert in found.alerts]
