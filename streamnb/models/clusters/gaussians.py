"""Multivariate Gaussians with missing values. The algebra is written out: LAPACK's may differ by processor.

`values` has a row for each record, with NaN for a missing number.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.features.sparse import Floats, Ints, kernel

NEARNESS = 0.1  # the prior on a class's mean is worth so many records
PRIOR_SPREAD = 0.1  # the prior on a covariance is a record for each number, with this share of the overall variances
LEAST_VARIANCE = 1e-4
FILLINGS = 6  # rounds of EM for the missing values


class Gaussians(NamedTuple):
    """A row for each class."""

    means: Floats
    precisions: Floats  # the inverses of the covariances
    log_determinants: Floats  # of the covariances


class Fit(NamedTuple):
    gaussians: Gaussians
    log_marginal: float  # of the values given their classes, with the parameters integrated out
    log_prior: float


class _Sums(NamedTuple):
    """For each class, over its records: their weight, their values, and the products of those."""

    sizes: Floats
    values: Floats
    products: Floats


def fit(values: Floats, shares: Floats, is_shared: bool) -> Fit:
    """Each class's Gaussian, with one covariance for all if it `is_shared`. The prior is normal-inverse-Wishart."""
    classes, width = shares.shape[1], values.shape[1]
    is_missing = np.isnan(values)
    present = np.maximum((~is_missing).sum(axis=0), 1)
    centre = np.nansum(values, axis=0) / present
    centred = np.ascontiguousarray(values - centre)
    variances = np.maximum(np.nansum(centred**2, axis=0) / present, LEAST_VARIANCE)
    is_complete = ~is_missing.any(axis=1)

    gaussians = Gaussians(np.zeros((classes, width)), np.array([np.diag(1 / variances)] * classes), np.zeros(classes))
    complete = _Sums(np.zeros(classes), np.zeros((classes, width)), np.zeros((classes, width, width)))
    _count(complete, gaussians, centred[is_complete], shares[is_complete])
    for _ in range(1 if is_complete.all() else FILLINGS):
        sums = _Sums(*map(np.copy, complete))
        entropy = _count(sums, gaussians, centred[~is_complete], shares[~is_complete])
        gaussians, log_marginal, log_prior = _estimate(sums, PRIOR_SPREAD * width * variances, is_shared)
    return Fit(gaussians._replace(means=gaussians.means + centre), log_marginal + entropy, log_prior)


def _estimate(sums: _Sums, imagined: Floats, is_shared: bool) -> Fit:
    """From sums about the overall mean. `imagined` is the diagonal of the prior's scatter matrix."""
    classes, width = sums.values.shape
    means = sums.values / (sums.sizes + NEARNESS)[:, None]
    sizes, scatters = sums.sizes, sums.products - sums.values[:, :, None] * means[:, None, :]
    if is_shared:
        sizes, scatters = sizes.sum(keepdims=True), scatters.sum(axis=0, keepdims=True)
    log_marginal = sum(width * math.log(NEARNESS / (NEARNESS + size)) / 2 for size in sums.sizes)
    log_prior, precisions, log_determinants = 0.0, [], []
    for size, scatter in zip(sizes.tolist(), scatters + np.diag(imagined), strict=True):
        freedom, log_scatter = size + width, _invert(scatter, width)
        log_marginal += (width * sum(map(math.log, imagined)) - freedom * log_scatter) / 2
        log_marginal += sum(math.lgamma((freedom - i) / 2) - math.lgamma((width - i) / 2) for i in range(width))
        log_marginal -= size * width * math.log(math.pi) / 2
        precisions.append(freedom * scatter)
        log_determinants.append(log_scatter - width * math.log(freedom))
        log_prior -= (width * log_determinants[-1] + (np.diag(precisions[-1]) * imagined).sum()) / 2
    copies = classes if is_shared else 1
    return Fit(
        Gaussians(means, np.array(precisions * copies), np.array(log_determinants * copies)), log_marginal, log_prior
    )


@kernel
def log_densities(gaussians: Gaussians, values: Floats) -> Floats:
    """A column for each class. Missing numbers are integrated out."""
    width = values.shape[1]
    result, gaps = np.empty((len(values), len(gaussians.means))), np.empty(width)
    missing, doubt = np.empty(width, np.int64), np.empty((width + 1, width))
    for record in range(len(values)):
        for c in range(len(gaussians.means)):
            count, log_precision = _fill(gaussians, c, values, record, gaps, missing, doubt)
            total = gaussians.log_determinants[c] + log_precision + (width - count) * math.log(2 * math.pi)
            for i in range(width):
                before = 0.0
                for j in range(i):
                    before += gaussians.precisions[c, i, j] * gaps[j]
                total += gaps[i] * (2 * before + gaussians.precisions[c, i, i] * gaps[i])
            result[record, c] = -total / 2
    return result


@kernel
def _count(sums: _Sums, gaussians: Gaussians, values: Floats, shares: Floats) -> float:
    """Add the records, with what is expected of their missing numbers. Returns the entropy of those."""
    width, entropy = values.shape[1], 0.0
    filled, missing, doubt = np.empty(width), np.empty(width, np.int64), np.empty((width + 1, width))
    for record in range(len(values)):
        for c in range(shares.shape[1]):
            share = shares[record, c]
            if share == 0:
                continue
            count, log_precision = _fill(gaussians, c, values, record, filled, missing, doubt)
            for i in range(width):
                filled[i] += gaussians.means[c, i]
            sums.sizes[c] += share
            for i in range(width):
                sums.values[c, i] += share * filled[i]
                for j in range(width):
                    sums.products[c, i, j] += share * filled[i] * filled[j]
            for a in range(count):
                for b in range(count):
                    sums.products[c, missing[a], missing[b]] += share * doubt[a, b]
            entropy += share * (count * math.log(2 * math.pi * math.e) - log_precision) / 2
    return entropy


@kernel
def _fill(
    gaussians: Gaussians, c: int, values: Floats, record: int, gaps: Floats, missing: Ints, doubt: Floats
) -> tuple[int, float]:
    """Fill in the record's `gaps` from the class's mean, with what is expected for the `missing` numbers.

    `doubt` gets their covariance given the others. Returns their count, and the log determinant of its inverse.
    """
    count = 0
    for i in range(len(gaps)):
        gaps[i] = values[record, i] - gaussians.means[c, i]
        if math.isnan(gaps[i]):
            gaps[i], missing[count] = 0.0, i
            count += 1
    if not count:
        return 0, 0.0
    pulls = doubt[-1]  # its last row is spare
    for a in range(count):
        pull = 0.0
        for j in range(len(gaps)):
            pull += gaussians.precisions[c, missing[a], j] * gaps[j]
        pulls[a] = pull
        for b in range(count):
            doubt[a, b] = gaussians.precisions[c, missing[a], missing[b]]
    log_precision = _invert(doubt, count)
    for a in range(count):
        for b in range(count):
            gaps[missing[a]] -= doubt[a, b] * pulls[b]
    return count, log_precision


@kernel
def _invert(matrix: Floats, size: int) -> float:
    """A positive definite matrix, in the first rows and columns, in place. Returns the log determinant that it had."""
    log_determinant = 0.0
    for k in range(size):
        pivot, matrix[k, k] = matrix[k, k], 1.0
        log_determinant += math.log(pivot)
        for j in range(size):
            matrix[k, j] /= pivot
        for i in range(size):
            if i != k:
                factor, matrix[i, k] = matrix[i, k], 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[k, j]
    return log_determinant
