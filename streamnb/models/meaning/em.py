"""Expectation-maximisation (EM) moves the means of classes that have few lessons towards the unlabelled messages.

It always starts again from the lessons and the descriptions, so it can't wander off, and an undo or an erasure leaves
nothing behind in it.
"""

import math

import numpy as np

from streamnb.arrays import dense
from streamnb.arrays.kernels import chained, kernel
from streamnb.arrays.types import Floats, Singles

ITERATIONS = 5
SHARPNESS = 30.0  # multiplies the cosines before their softmax
MOST_WEIGHT = 10.0  # a class's unlabelled messages together count for at most so many lessons
ENOUGH_LESSONS = 20.0  # and for nothing once the class has so many


@kernel
def allowance(lessons: float) -> float:
    """Return for how many lessons the unlabelled messages may count, in a class that has so many real ones."""
    return MOST_WEIGHT * max(1 - lessons / ENOUGH_LESSONS, 0.0)


def fit(sample: Singles, means: Singles, weights: Floats, lessons: Floats) -> tuple[Singles, Floats]:
    """Return the mean and the weight of each class's unlabelled messages. All vectors are whitened.

    `means` and `weights` are those of the classes' lessons and descriptions together.
    """
    allowances, moved = np.array(list(map(allowance, lessons.tolist()))), means
    for _ in range(ITERATIONS):
        centre = moved.mean(axis=0)
        cosines = dense.products(dense.unit_rows(sample - centre), dense.unit_rows(moved - centre).T.copy())
        unlabelled, masses = _weighted_means(sample, cosines)
        counted = np.minimum(masses, allowances)
        moved = means + (unlabelled - means) * (counted / (counted + weights)).astype(np.float32)[:, None]
    return unlabelled, masses


@chained(dense)
def _weighted_means(sample: Singles, cosines: Singles) -> tuple[Singles, Floats]:
    """Share each message out among the classes, and return their means and weights.

    A share is weighted by its squared cosine, so that messages which belong to no class move them little.
    """
    classes, typical = cosines.shape[1], 1e-30
    sums, masses, shares = np.zeros((classes, sample.shape[1]), np.float32), np.zeros(classes), np.empty(classes)
    for message in range(len(sample)):
        row, top, total = cosines[message], 0.0, 0.0
        for cosine in row:
            top = max(top, cosine)
        for c in range(classes):
            shares[c] = math.exp(SHARPNESS * (row[c] - top)) if row[c] > top - 6 / SHARPNESS else 0.0
            total += shares[c]
        for c in range(classes):
            if shares[c] and row[c] > 0:
                share = shares[c] / total * row[c] * row[c]
                dense.add_scaled(sums[c], np.float32(share), sample[message])
                masses[c] += share
        typical += top * top / len(sample)
    for c in range(classes):
        for at in range(sums.shape[1] if masses[c] else 0):
            sums[c, at] /= masses[c]
        masses[c] /= typical
    return sums, masses
