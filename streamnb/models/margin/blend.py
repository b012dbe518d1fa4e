"""The blend decides how much each term counts. The probabilities are the softmax of the terms' weighted sum.

The weights follow the log-loss of recent lessons, each scored before it was learned, by one Newton step a lesson.
That calibrates the probabilities, and lets a term fade as another gets better.

Labels that come only for mistakes would teach it to believe nothing. So the weights stay as they are while far fewer
of the latest lessons were predicted rightly than the probabilities expected.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Floats

MEMORY = 1000  # the curvature is summed over about so many lessons
PRIOR_CURVATURE = 2.0  # is there without any lesson, and keeps the first steps short
MEANING_CURVATURE = 20.0  # takes its place at first for the meaning terms, whose first weights are a better guess
FEW = 30  # lessons
LONGEST_STEP = 0.2
FIRST_WEIGHTS = np.array([0.7, 0.7, 0.0, 0.5, 0.7, 0.7, 0.0])
FIRST_WITH_VECTOR = np.array([0.3, 0.3, 0.0, 0.2, 0.7, 0.7, 0.0, 0.8, 0.8])
LEAST_WEIGHTS = np.array([0.1, 0.0, -10.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0])
GREATEST_WEIGHT = 10.0
LATEST, TOO_FEW_RIGHT = 10, 0.4  # lessons, and a share of the right predictions that were expected of them
FOUND, EXPECTED = range(2)


class Blend(NamedTuple):
    """A blend has a weight for each term, and the Hessian of the recent log-loss with respect to those weights."""

    weights: Floats
    curvature: Floats
    rights: Floats  # the share of the latest lessons that was FOUND to be right, and that was EXPECTED to be

    @classmethod
    def new(cls, weights: Floats = FIRST_WEIGHTS) -> "Blend":
        curvatures = np.where(np.arange(len(weights)) < len(FIRST_WEIGHTS), PRIOR_CURVATURE, MEANING_CURVATURE)
        return cls(weights.copy(), np.diag(curvatures), np.zeros(2))

    def for_vectors(self, lessons: float) -> "Blend":
        """Return a new blend for messages with vectors. After many lessons without, vectors must earn their weight."""
        own, share = np.pad(self.weights, (0, len(FIRST_WITH_VECTOR) - len(self.weights))), lessons / (lessons + FEW)
        return Blend.new(share * own + (1 - share) * FIRST_WITH_VECTOR)

    @classmethod
    def from_stored(cls, weights: Floats, curvature: Floats, rights: Floats | None) -> "Blend":
        """Return a stored blend. Any terms that it lacks start as in a new one."""
        blend, count = cls.new(), len(weights)
        blend.weights[:count], blend.curvature[:count, :count] = weights, curvature
        return blend if rights is None else blend._replace(rights=rights)


@kernel
def fill_scores(blend: Blend, terms: Floats, sizes: Floats, scores: Floats) -> None:
    """Fill in each class's score, which is the weighted sum of its terms. A class whose size is 0 gets -inf."""
    for c in range(len(sizes)):
        scores[c] = 0.0 if sizes[c] else -math.inf
        for term in range(len(terms) if sizes[c] else 0):
            scores[c] += blend.weights[term] * terms[term, c]


@kernel
def fill_softmax(scores: Floats, probabilities: Floats) -> None:
    top, total = scores.max(), 0.0
    for c in range(len(scores)):
        probabilities[c] = math.exp(scores[c] - top) if scores[c] > -math.inf else 0.0
        total += probabilities[c]
    for c in range(len(scores) if total else 0):
        probabilities[c] /= total


@kernel
def observe(blend: Blend, terms: Floats, probabilities: Floats, class_index: int) -> None:
    """Move the weights by one bounded Newton step, given a lesson's terms, its prediction and its true class."""
    rights, best = blend.rights, probabilities.argmax()
    rights[FOUND] += ((best == class_index) + 1e-30 - rights[FOUND]) / LATEST  # subnormal numbers are slow
    rights[EXPECTED] += (probabilities[best] - rights[EXPECTED]) / LATEST
    if rights[FOUND] < TOO_FEW_RIGHT * rights[EXPECTED]:
        return
    weights, curvature, count = blend.weights, blend.curvature, len(terms)
    means, gradient = np.zeros(count), np.empty(count)
    classes = np.array([len(probabilities) if terms[term].any() else 0 for term in range(count)])  # 0 if it is absent
    for term in range(count):
        for c in range(classes[term]):
            means[term] += probabilities[c] * terms[term, c]
        gradient[term] = terms[term, class_index] - means[term]
        for other in range(term + 1):
            covariance = PRIOR_CURVATURE / MEMORY if term == other else 0.0
            for c in range(min(classes[term], classes[other])):
                covariance += probabilities[c] * (terms[term, c] - means[term]) * (terms[other, c] - means[other])
            curvature[term, other] = curvature[other, term] = curvature[term, other] * (1 - 1 / MEMORY) + covariance
    step = _solve(curvature.copy(), gradient)
    shortening = max(np.abs(step).max() / LONGEST_STEP, 1.0)
    for term in range(count):
        weights[term] = min(max(weights[term] + step[term] / shortening, LEAST_WEIGHTS[term]), GREATEST_WEIGHT)


@kernel
def _solve(matrix: Floats, vector: Floats) -> Floats:
    """Solve a positive definite system in place, by Gauss-Jordan elimination.

    LAPACK's result may differ by processor.
    """
    for pivot in range(len(vector)):
        for row in range(len(vector)):
            if row != pivot:
                factor = matrix[row, pivot] / matrix[pivot, pivot]
                vector[row] -= factor * vector[pivot]
                for column in range(len(vector)):
                    matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(len(vector)):
        vector[row] /= matrix[row, row]
    return vector
