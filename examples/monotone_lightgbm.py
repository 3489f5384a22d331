"""A lender's own pipeline, for `estimator = "monotone_lightgbm.py:make"`, on US mortgage disclosures (HMDA)."""

from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline

# Whether the risk of a high price must rise with each column, fall with it, or may do either.
DIRECTIONS = {
    "loan_to_value_ratio_std": 1,
    "debt_to_income_ratio_std": 1,
    "income_std": -1,
    "property_value_std": -1,
    "loan_amount_std": 0,
    "intro_rate_period_std": 0,
    "term_360": 0,
    "conforming": 0,
}


def make() -> Pipeline:
    columns = make_column_transformer((SimpleImputer(strategy="median"), list(DIRECTIONS)))
    return make_pipeline(columns, LGBMClassifier(n_estimators=150, monotone_constraints=list(DIRECTIONS.values())))
