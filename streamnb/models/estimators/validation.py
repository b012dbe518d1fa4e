"""These checks refuse what scikit-learn's classifiers refuse, in the words that its users and its own checks expect."""

import math
import warnings
from importlib import import_module
from typing import Any

import numpy as np

from streamnb.arrays.types import Floats
from streamnb.models.estimators.batches import as_list, columns_of, is_table
from streamnb.models.events.bayes import check_label, check_weight

MANY_LABELS = 20  # with more examples than this, fractions that mostly differ are a regression's target


def sklearn_class(name: str, base: type[Any]) -> Any:
    """Return one of scikit-learn's exceptions or warnings, or its base class where scikit-learn isn't installed."""
    try:
        return getattr(import_module("sklearn.exceptions"), name)
    except ImportError:
        return base


def checked_batch(X: Any) -> Any:
    """Return a batch in a form that can be read, unless it holds numbers that are no table of real ones."""
    X = _as_array_if_opaque(X)
    kind = getattr(getattr(X, "dtype", None), "kind", "")
    if kind == "c":
        raise ValueError("Complex data not supported")
    if kind in ("f", "i", "u") and X.ndim == 1 and X.shape[0]:
        raise ValueError("Expected 2D array, got 1D array instead. Reshape your data, to have a row for each example")
    return X


def checked_labels(y: Any) -> list[Any]:
    if y is None:
        raise ValueError("a classifier requires y to be passed, but the target y is None")
    y = _as_array_if_opaque(y)
    if len(getattr(y, "shape", ())) == 2:
        if y.shape[1] != 1:
            raise ValueError(f"y should be a 1d array, got an array of shape {y.shape} instead")
        warning = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(warning, sklearn_class("DataConversionWarning", UserWarning), stacklevel=5)
        y = np.asarray(y).ravel()
    return as_list(y)


def checked_weights(w: Any, count: int) -> Floats:
    weights = np.asarray(_as_array_if_opaque(w), np.float64)
    weights = np.full(count, weights) if weights.ndim == 0 else weights.copy()
    if weights.shape != (count,):
        raise ValueError("give one label, and one weight if any, for each message")
    check_weight(weights.min(initial=0))
    check_weight(weights.max(initial=0))
    return weights


def check_classes(labels: list[Any]) -> None:
    classes = set(map(check_label, set(labels)))
    fractions = [label for label in classes if isinstance(label, float) and not label.is_integer()]
    if any(map(math.isinf, fractions)):
        raise ValueError("Input y contains infinity")
    if len(labels) > MANY_LABELS and 2 * len(fractions) > len(labels):
        raise ValueError("Unknown label type: continuous. A classifier needs classes, and not measurements")


def check_enough(X: Any, taught: int) -> None:
    """Refuse to fit a model to nothing. `taught` is the number of examples that have a weight."""
    if is_table(X) and not len(columns_of(X)):
        raise ValueError(f"Found array with 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required.")
    if not taught:
        raise ValueError("there is nothing to fit: no example was given, or every weight is zero")


def _as_array_if_opaque(items: Any) -> Any:
    return np.asarray(items) if hasattr(items, "__array__") and not hasattr(items, "__getitem__") else items
