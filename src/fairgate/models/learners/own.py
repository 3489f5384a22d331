"""The team's own estimator, which gets the raw columns. It is saved as a pickle, with the project's code inside."""

import pickle
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fairgate.errors import FairgateError, InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.introspection import is_sampler, last_step, library_of, resamples
from fairgate.models.learners.adapter import Adapter
from fairgate.models.preprocessing import FEWEST_PEOPLE
from fairgate.models.raw_columns import as_table

_THEIRS = ("estimator", "estimator_")
_QUOTED = re.compile(r"""\[[^\]]*\]?|'[^']*'?|"[^"]*"?|\d[\d.]{3,}""")


class OwnLearner(Adapter):
    def __init__(self, estimator: Any, imbalance: str = "cutoff", random_state: int = 0, name: str = "") -> None:
        super().__init__(estimator, imbalance, random_state)
        self.name = name

    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        # A booster with no pipeline before it takes text only as pandas categories.
        is_bare = library_of(self.estimator) in ("lightgbm", "xgboost") or hasattr(self.estimator, "max_bins")
        texts = [name for name in X.dtype.names if is_bare and X.dtype[name].kind == "O"]
        sizes = {name: pd.Series(X[name]).value_counts() for name in texts}
        self.categories_ = {name: sorted(rows.index[rows >= FEWEST_PEOPLE]) for name, rows in sizes.items()}
        with self._named_faults("be fitted", X):
            return super().fit(self._table(X), y, sample_weight)

    def predict_proba(self, X: Any) -> Floats:
        with self._named_faults("predict", X):
            scores = super().predict_proba(self._table(X))
        if not np.isfinite(scores).all():
            raise InputError(f"The estimator {self.name} gives scores that are not numbers.")
        return scores

    def boosted_margins(self, X: Any, **options: bool) -> Floats:
        with self._named_faults("predict", X):
            return np.asarray(self.estimator_.predict(self._table(X), **options), dtype=float)

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle

        state = dict(super().__getstate__())
        pickled = cloudpickle.dumps({name: state.pop(name) for name in _THEIRS if name in state})
        return state | {"pickled": pickled, "python": _python() if b"_make_function" in pickled else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickled, python = state.pop("pickled"), state.pop("python")
        if python not in (None, _python()):  # another version's bytecode can crash the interpreter
            raise InputError(f"The model holds code that was compiled by Python {python}, so it needs that version.")
        super().__setstate__(state | pickle.loads(pickled))

    def _table(self, X: Any) -> pd.DataFrame:
        table = as_table(X)
        for name, known in self.categories_.items():
            table[name] = pd.Categorical.from_codes(pd.Index(known).get_indexer(table[name]), pd.Index(known))
        return table

    def _fit_weighted(self, X: Any, y: Integers, weight: Floats) -> Any:
        estimator = clone(self.estimator)
        prefix, last = last_step(estimator)
        samples = resamples(estimator)
        if np.ptp(weight) == 0:
            estimator.fit(X, y)
        elif has_fit_parameter(last, "sample_weight") and not samples:
            estimator.fit(X, y, **{f"{prefix}sample_weight": weight / weight.mean()})
        else:
            rows = self._resampled(weight)
            estimator.fit(X.iloc[rows].reset_index(drop=True), y[rows])
        if samples:  # a sampler keeps rows, and does nothing in a prediction
            estimator.steps = [(name, step) for name, step in estimator.steps if not is_sampler(step)]
        return estimator

    @contextmanager
    def _named_faults(self, doing: str, X: Any) -> Iterator[None]:
        def masked(quoted: re.Match[str]) -> str:
            """A library's message may quote people's values. Names of columns are left."""
            is_name = quoted[0].strip("'\"[] ") in X.dtype.names or isinstance(fault, AttributeError | NameError)
            return quoted[0] if is_name else "…"

        try:
            yield
        except FairgateError:
            raise
        except Exception as error:  # their code can fail in any way
            fault = error
            cause = _QUOTED.sub(masked, str(error).strip().partition("\n")[0])[:300]
            raise InputError(
                f"The estimator {self.name} cannot {doing} ({type(error).__name__}: {cause}). "
                f"It is given the columns {', '.join(X.dtype.names[:40])}, and the label as codes from 0."
            ) from None


def _python() -> str:
    return ".".join(platform.python_version_tuple()[:2])
