"""Trains an income classifier on Adult with scikit-learn, and logs it with plain MLflow. It does not use fairgate.

    python train_elsewhere.py adult.csv [--debias]

It writes held_out.csv, the half of the rows that the model never saw, and prints the model's URI. Becker and Kohavi's
data is at https://doi.org/10.24432/C5XW20. docs/guides/gate-in-ci.md goes on from here.
"""

import argparse
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

LABEL, HIGH = "income", ">50K"
NUMBERS = ["age", "education_num", "capital_gain", "capital_loss", "hours_per_week"]
CATEGORIES = ["workclass", "marital_status", "occupation", "relationship"]


def new_model() -> Pipeline:
    encoding = make_column_transformer((StandardScaler(), NUMBERS), remainder=OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(encoding, LogisticRegression(max_iter=500))


def evening_weights(training: pd.DataFrame, features: list[str]) -> dict[str, np.ndarray]:
    """Give high-earning women the weight that best evens out sensitivity, out of fold. No held-out row has a say."""
    high, women = training[LABEL] == HIGH, training["sex"] == "Female"

    def gap(weights: dict[str, np.ndarray]) -> float:
        found = cross_val_predict(new_model(), training[features], training[LABEL], cv=3, params=weights) == HIGH
        return abs(found[high & women].mean() - found[high & ~women].mean())

    return min(({"logisticregression__sample_weight": np.where(high & women, w, 1)} for w in (1, 1.5, 2, 3)), key=gap)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="your copy of the table")
    parser.add_argument("--debias", action="store_true", help="keep sex from the model, and weight the rows")
    arguments = parser.parse_args()

    training, held_out = train_test_split(pd.read_csv(arguments.data), test_size=0.5, random_state=0)
    held_out.to_csv("held_out.csv", index=False)
    features = [*NUMBERS, *CATEGORIES] if arguments.debias else [*NUMBERS, *CATEGORIES, "sex"]
    weights = evening_weights(training, features) if arguments.debias else {}
    model = new_model().fit(training[features], training[LABEL], **weights)
    with mlflow.start_run():
        logged = mlflow.sklearn.log_model(model, name="model", pip_requirements=["scikit-learn", "pandas"])
    print(logged.model_uri)


if __name__ == "__main__":
    main()
