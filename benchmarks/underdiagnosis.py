"""Finding the undiagnosed in NHANES, where a blood test says who they are. Needs FAIRGATE_DATA."""

import numpy as np
import pandas as pd

from benchmarks.harness import real_data, report
from examples.underdiagnosis import FEATURES, hide_diagnoses
from fairgate.models import PositiveUnlabeledClassifier
from fairgate.models.learners.catalogue import make_learner

SUPERVISED = "supervised, group cut-offs"
MODELS = {
    "positive-unlabelled": {},
    "positive-unlabelled, pseudo-labels at full weight": {"pseudo_label_weight": 1.0},
    SUPERVISED: {"pseudo_labels": False},
}


def measure(people: pd.DataFrame, seed: int) -> pd.DataFrame:
    """On a fresh 70/30 split: who is flagged by each model, among the test rows with no recorded diagnosis."""
    people = hide_diagnoses(people, seed)
    testing = np.random.default_rng([seed, 1]).random(len(people)) < 0.3
    training, unrecorded = people[~testing], people[testing & (people["diagnosed"] == 0)]
    prevalence = training.groupby("race")["diabetes_true"].mean().to_dict()
    flags = unrecorded[["race", "diabetes_true"]].assign(seed=seed)

    def fit(**settings: object) -> PositiveUnlabeledClassifier:
        model = PositiveUnlabeledClassifier(prevalence, random_state=seed, **settings)
        return model.fit(training[FEATURES], training["diagnosed"], sensitive_features=training["race"])

    for name, settings in MODELS.items():
        model = fit(**settings)
        flags[name] = model.predict(unrecorded[FEATURES], sensitive_features=unrecorded["race"])
        if name == SUPERVISED:
            flags["supervised, cut-off 0.5"] = model.predict_proba(unrecorded[FEATURES])[:, 1] >= 0.5
    ceiling = make_learner("xgboost", seed).fit(training[FEATURES], training["diabetes_true"])
    ranks = flags.assign(score=ceiling.predict_proba(unrecorded[FEATURES])[:, 1]).groupby("race")
    flags["trained on the true labels, flagging the true number"] = ranks["score"].rank(ascending=False) <= ranks[
        "diabetes_true"
    ].transform("sum")
    return flags


def main(quick: bool = False) -> None:
    if not (path := real_data("nhanes_diabetes.csv.gz")):
        return
    people = pd.read_csv(path)
    flags = pd.concat([measure(people, seed) for seed in range(1 if quick else 10)])
    found = flags[flags["diabetes_true"] == 1].drop(columns=["race", "diabetes_true"]).groupby("seed").mean()
    for name in found:
        report(f"Sensitivity, mean: {name}", found[name].mean())
    report("Sensitivity, lowest of any seed", found["positive-unlabelled"].min(), at_least=0.40)
    gain = found["positive-unlabelled"] - found[SUPERVISED]
    report("Gain from pseudo-labels, mean", gain.mean())
    report("Gain from pseudo-labels, standard deviation over seeds", gain.std(ddof=0))
    totals = flags.groupby(["seed", "race"]).sum()
    ratios = totals["positive-unlabelled"] / totals["diabetes_true"]
    report("Flagged over true cases, lowest of any group and seed", ratios.min(), at_least=0.8)
    report("Flagged over true cases, highest of any group and seed", ratios.max(), at_most=1.25)


if __name__ == "__main__":
    main()
