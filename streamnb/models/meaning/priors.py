"""A class's description counts as its first lesson. A class that has none gets its name in that role."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamnb.arrays.dense import unit_rows
from streamnb.arrays.types import Floats, Vectors
from streamnb.models.meaning.kernel import ClassPriors

FULL_AGREEMENT = 0.4  # names count as a whole lesson if their mean cosine with their classes is this high

VectorsByLabel = Mapping[Any, Vectors]


def class_priors(
    labels: Sequence[Any], descriptions: VectorsByLabel, names: VectorsByLabel, name_weight: float, length: int
) -> ClassPriors:
    """Return the priors of the classes with these labels."""
    vectors, weights = np.zeros((len(labels), length), np.int8), np.zeros(len(labels))
    for c, label in enumerate(labels):
        if label in descriptions or label in names:
            vectors[c], weights[c] = (
                (descriptions[label], 1.0) if label in descriptions else (names[label], name_weight)
            )
    return ClassPriors(unit_rows(vectors), weights, np.array([label in descriptions for label in labels], np.float64))


def weight_of_names(names: Vectors, means: Floats) -> float:
    """Return for how much of a lesson a name should count, given some classes' names and their lessons' means.

    Names such as `queue 7` or `Berlin` differ from one another in other ways than their classes do, and get no weight.
    """
    if len(names) < 2:
        return 0.0
    ours, theirs = unit_rows(names), means.astype(np.float32)
    cosines = unit_rows(ours - ours.mean(axis=0)) * unit_rows(theirs - theirs.mean(axis=0))
    return min(max(float(cosines.sum(dtype=np.float64)) / len(names) / FULL_AGREEMENT, 0.0), 1.0)
