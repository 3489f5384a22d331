"""Finds undiagnosed diabetes in NHANES, where a blood test shows who has it.

    python -m examples.underdiagnosis nhanes_diabetes.csv.gz nhanes-project [--hide]

The US National Center for Health Statistics offers the survey at https://wwwn.cdc.gov/nchs/nhanes/, for statistical
analysis only. docs/underdiagnosis.md lists the columns that the table needs.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from examples.projects import fairgate, new_project, parse_arguments

FEATURES = [
    *("age", "education", "poverty_ratio", "insured", "usual_care", "general_health", "hospitalised", "bmi", "waist"),
    *("bmi_self", "hdl", "total_chol", "hypertension", "high_chol", "family_diabetes", "heart_failure", "chd"),
    *("heart_attack", "stroke", "arthritis", "liver", "cancer", "kidney", "smoked100", "phq9"),
]
KEPT = {"NH White": 0.6, "NH Black": 0.4, "Hispanic": 0.35, "Other": 0.3}


def hide_diagnoses(people: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Erase recorded diagnoses at random, more often in some groups than in others."""
    kept = np.random.default_rng(seed).random(len(people)) < people["race"].map(KEPT)
    return people.assign(diagnosed=people["diagnosed"] * kept)


def write_project(data: Path, folder: Path, hide: bool) -> None:
    people = pd.read_csv(data)
    prevalence = people.groupby("race")["diabetes_true"].mean().round(4).to_dict()
    proxies = [{"column": "hba1c", "at_least": 6.5}]
    if hide:
        # The interview's answer stands in for a second sign of the disease, such as a prescription.
        people = hide_diagnoses(people.assign(told_at_interview=people["diagnosed"]), seed=0)
        proxies.append({"column": "told_at_interview"})
    evidence = [*(proxy["column"] for proxy in proxies), "fasting_glucose"]
    options = ["--label", "diagnosed", "--group", "race", "--reference", "race=NH White", "--domain", "clinical"]
    new_project(
        folder,
        people[["race", "diagnosed", *FEATURES, *evidence]],
        [*options, "--name", "undiagnosed-diabetes", *(f"--drop={name}" for name in evidence)],
        settings={"underdiagnosis": {"prevalence": prevalence, "marker": "fasting_glucose"}},
        policy={"underdiagnosis": {"proxies": proxies}},
    )


def main() -> None:
    arguments = parse_arguments(__doc__, "--hide", "erase recorded diagnoses, unevenly by race")
    write_project(arguments.data, arguments.folder, arguments.hide)
    for command in (["study", "underdiagnosis"], ["run"], ["study", "recode"]):
        fairgate(*command, "--project", arguments.folder)


if __name__ == "__main__":
    main()
