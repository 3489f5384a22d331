"""Looking inside an estimator that anyone may have written."""

from collections.abc import Iterator
from typing import Any

_DEEPEST = 12
_LIBRARIES = ("builtins", "numpy", "pandas", "scipy", "mlflow", "torch", "logging")
_KEPT_ROWS = {"support_vectors_", "_fit_X", "component_indices_"}


def parts(model: Any, depth: int = 0) -> Iterator[Any]:
    """The model, and every object inside it, as in a pipeline or a wrapper."""
    inner: Any = ()
    if isinstance(model, dict):
        inner = model.values()
    elif isinstance(model, list | tuple):
        inner = model[:50]  # an ensemble's members are alike
    elif library_of(model) not in _LIBRARIES:
        yield model
        inner = getattr(model, "__dict__", {}).values()
    for part in inner if depth < _DEEPEST else ():
        yield from parts(part, depth + 1)


def library_of(thing: Any) -> str:
    return type(thing).__module__.partition(".")[0]


def keeps_neighbours(model: Any) -> bool:
    """Whether it is of a kind that keeps training rows, as support vectors or neighbours."""
    return any(_KEPT_ROWS & getattr(part, "__dict__", {}).keys() for part in parts(model))


def last_step(estimator: Any) -> tuple[str, Any]:
    """What a pipeline ends in, after the prefix that its settings have there."""
    if not hasattr(estimator, "steps"):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, inner = last_step(step)
    return f"{name}__{prefix}", inner


def is_sampler(step: Any) -> bool:
    """Whether a pipeline's step, such as SMOTE, changes which rows are trained on."""
    return hasattr(step, "fit_resample")


def resamples(estimator: Any) -> bool:
    return any(is_sampler(step) for _, step in getattr(estimator, "steps", ()))


def is_monotone(estimator: Any) -> bool:
    """Whether a setting makes its score rise, or fall, with some feature."""
    settings = estimator.get_params()
    return any("monoton" in name and "method" not in name and _is_set(settings[name]) for name in settings)


def _is_set(value: Any) -> bool:
    return value is not None and not isinstance(value, float)
