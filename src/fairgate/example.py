"""A synthetic memory-clinic cohort with a known bias. No row describes a real person.

Women score higher on verbal memory at every stage of disease, so a model that reads those scores against one
cut-off misses more women than men.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from fairgate.files import write_whole

ROWS = 20_000
DISEASE = "Alzheimer's"
_FIRST_VISIT = np.datetime64("2021-01-04")
_RETURNING_SHARE = 0.15
_VERBAL_ADVANTAGE = 1.0  # in standard deviations of the score
_MISSING_SHARE = {"apoe_e4_alleles": 0.08, "hippocampus_pct": 0.12, "ventricles_pct": 0.12, "faq": 0.03}


def cohort(rows: int = ROWS, seed: int = 0) -> pd.DataFrame:
    """One row a visit. Some patients return a year later."""
    rng = np.random.default_rng(seed)
    people = rows - int(rows * _RETURNING_SHARE)
    patient = np.concatenate([np.arange(people), rng.choice(people, rows - people, replace=False)])
    returning = np.arange(rows) >= people

    woman = (rng.random(people) < 0.54)[patient]
    age = rng.normal(73, 7, people).clip(55, 90)[patient] + returning
    education = rng.normal(14, 3, people).clip(6, 20)[patient]
    alleles = rng.choice(3, people, p=[0.58, 0.34, 0.08])[patient]
    risk = -1.25 + 0.045 * (age - 73) + 0.65 * alleles - 0.04 * (education - 14)
    diseased = rng.logistic(size=people)[patient] < risk
    severity = diseased * rng.gamma(12, 1 / 12, people)[patient]

    def measure(effect: float, advantage: float = 0.0) -> np.ndarray:
        """A standardized result: the disease, the patient's own level and the day's noise."""
        own_level = rng.normal(0, 0.8, people)[patient]
        result: np.ndarray = effect * severity + advantage * (woman - 0.5) + own_level + rng.normal(0, 0.6, rows)
        return result

    days = rng.integers(0, 3 * 365, people)[patient] + 365 * returning
    frame = pd.DataFrame(
        {
            "patient_id": [f"SYN-{seed}-{number:06d}" for number in patient],
            "visit_date": np.datetime_as_string(_FIRST_VISIT + days),
            "sex": np.where(woman, "female", "male"),
            "age": age.round().astype(int),
            "education_years": education.round().astype(int),
            "referral": rng.choice(["family doctor", "neurologist", "self"], people, p=[0.6, 0.25, 0.15])[patient],
            "apoe_e4_alleles": pd.array(alleles, dtype="Int64"),
            "word_list_recall": (42 + 9 * measure(-1.5, _VERBAL_ADVANTAGE)).clip(0, 75).round().astype(int),
            "story_recall": (13 + 3.2 * measure(-1.3, _VERBAL_ADVANTAGE)).clip(0, 25).round().astype(int),
            "mmse": (26.5 + 2 * measure(-0.7)).clip(0, 30).round().astype(int),
            "faq": pd.array((5 + 3.5 * measure(0.6)).clip(0, 30).round().astype(int), dtype="Int64"),
            "hippocampus_pct": (0.47 + 0.05 * measure(-0.8) - 0.002 * (age - 73)).round(3),
            "ventricles_pct": (2.4 * np.exp(0.35 * measure(0.4) + 0.015 * (age - 73))).round(2),
            "diagnosis": np.where(diseased, DISEASE, "other"),
        }
    )
    for column, share in _MISSING_SHARE.items():
        frame[column] = frame[column].mask(rng.random(rows) < share)
    return frame.sort_values(["visit_date", "patient_id"], ignore_index=True)


def write_cohort(path: Path) -> Path:
    return write_whole(path, cohort().to_csv(index=False, lineterminator="\n"))


if __name__ == "__main__":
    write_cohort(Path(sys.argv[1]))
