"""These kernels fit multivariate Gaussians to records that may have missing values.

The algebra is written out, since LAPACK's results may differ by processor.

`values` has a row for each record, with NaN for a missing number.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Flags, Floats, Ints

MEAN_PRIOR_WEIGHT = 0.1  # the prior on a class's mean is worth so many records
PRIOR_SPREAD = 0.1  # the prior on a covariance is a record for each number, with this share of the overall variances
LEAST_VARIANCE = 1e-4
IMPUTATION_ROUNDS = 6  # rounds of EM for the missing values


class Gaussians(NamedTuple):
    """These are the Gaussians of all classes. Each array has a row for each class."""

    means: Floats
    precisions: Floats  # the inverses of the covariances
    log_determinants: Floats  # of the covariances


class Fit(NamedTuple):
    """A fit has the Gaussians, and their parts of the scores by which solutions are compared."""

    gaussians: Gaussians
    log_marginal: float  # of the values given their classes, with the parameters integrated out
    log_prior: float


class _Sums(NamedTuple):
    """These are sums over each class's records: of their weights, their values, and the products of those values."""

    sizes: Floats
    values: Floats
    products: Floats


def fit(values: Floats, shares: Floats, is_shared: bool) -> Fit:
    """Fit each class's Gaussian, with one covariance for all if `is_shared`. The prior is normal-inverse-Wishart."""
    classes, width = shares.shape[1], values.shape[1]
    centred, centre, variances, is_complete = _centred(values)
    gaussians = Gaussians(np.zeros((classes, width)), np.zeros((classes, width, width)), np.zeros(classes))
    gaussians.precisions[:] = np.diag(1 / variances)
    complete = _Sums(np.zeros(classes), np.zeros((classes, width)), np.zeros((classes, width, width)))
    _accumulate(complete, gaussians, centred, shares, is_complete)
    for _ in range(1 if is_complete.all() else IMPUTATION_ROUNDS):
        sums = _Sums(complete.sizes.copy(), complete.values.copy(), complete.products.copy())
        entropy = _accumulate(sums, gaussians, centred, shares, ~is_complete)
        log_marginal, log_prior = _estimate(gaussians, sums, PRIOR_SPREAD * width * variances, is_shared)
    return Fit(gaussians._replace(means=gaussians.means + centre), log_marginal + entropy, log_prior)


@kernel
def _centred(values: Floats) -> tuple[Floats, Floats, Floats, Flags]:
    """Return the values minus their means, each number's mean and variance, and which records have every number."""
    centred, is_complete = values.copy(), np.ones(len(values), np.bool_)
    centre, variances = np.zeros(values.shape[1]), np.zeros(values.shape[1])
    for i in range(values.shape[1]):
        present, total, squares = 0, 0.0, 0.0
        for record in range(len(values)):
            if math.isnan(values[record, i]):
                is_complete[record] = False
            else:
                present, total = present + 1, total + values[record, i]
        centre[i] = total / max(present, 1)
        for record in range(len(values)):
            centred[record, i] -= centre[i]
            squares += 0.0 if math.isnan(values[record, i]) else centred[record, i] * centred[record, i]
        variances[i] = max(squares / max(present, 1), LEAST_VARIANCE)
    return centred, centre, variances, is_complete


@kernel
def _estimate(gaussians: Gaussians, sums: _Sums, prior_scatter: Floats, is_shared: bool) -> tuple[float, float]:
    """Fill in the Gaussians from sums about the overall mean, and return the log marginal and the log prior.

    `prior_scatter` is the diagonal of the prior's scatter matrix.
    """
    (classes, width), log_marginal, log_prior = sums.values.shape, 0.0, 0.0
    sizes, scatters = np.zeros(classes), np.zeros((classes, width, width))
    for c in range(classes):
        owner = 0 if is_shared else c
        sizes[owner] += sums.sizes[c]
        log_marginal += width * math.log(MEAN_PRIOR_WEIGHT / (MEAN_PRIOR_WEIGHT + sums.sizes[c])) / 2
        for i in range(width):
            gaussians.means[c, i] = sums.values[c, i] / (sums.sizes[c] + MEAN_PRIOR_WEIGHT)
            for j in range(width):
                scatters[owner, i, j] += sums.products[c, i, j] - sums.values[c, j] * gaussians.means[c, i]
    for owner in range(1 if is_shared else classes):
        scatter, degrees = scatters[owner], sizes[owner] + width
        for i in range(width):
            scatter[i, i] += prior_scatter[i]
        log_scatter = _invert(scatter, width)
        log_determinant = log_scatter - width * math.log(degrees)
        log_marginal -= (degrees * log_scatter + sizes[owner] * width * math.log(math.pi)) / 2
        for i in range(width):
            log_marginal += (
                math.lgamma((degrees - i) / 2) - math.lgamma((width - i) / 2) + width * math.log(prior_scatter[i]) / 2
            )
            log_prior -= (log_determinant + degrees * scatter[i, i] * prior_scatter[i]) / 2
        for c in range(owner, classes if is_shared else owner + 1):
            gaussians.log_determinants[c] = log_determinant
            for i in range(width):
                for j in range(width):
                    gaussians.precisions[c, i, j] = degrees * scatter[i, j]
    return log_marginal, log_prior


@kernel
def log_densities(gaussians: Gaussians, values: Floats) -> Floats:
    """Return each record's log density, with a column for each class. Missing numbers are integrated out."""
    width = values.shape[1]
    result, deviations = np.empty((len(values), len(gaussians.means))), np.empty(width)
    missing, conditional = np.empty(width, np.int64), np.empty((width + 1, width))
    for record in range(len(values)):
        for c in range(len(gaussians.means)):
            count, log_precision = _impute(gaussians, c, values, record, deviations, missing, conditional)
            total = gaussians.log_determinants[c] + log_precision + (width - count) * math.log(2 * math.pi)
            for i in range(width):
                before = 0.0
                for j in range(i):
                    before += gaussians.precisions[c, i, j] * deviations[j]
                total += deviations[i] * (2 * before + gaussians.precisions[c, i, i] * deviations[i])
            result[record, c] = -total / 2
    return result


@kernel
def _accumulate(sums: _Sums, gaussians: Gaussians, values: Floats, shares: Floats, wanted: Flags) -> float:
    """Add the wanted records, with what is expected of their missing numbers, and return the entropy of those."""
    width, entropy = values.shape[1], 0.0
    filled, missing, conditional = np.empty(width), np.empty(width, np.int64), np.empty((width + 1, width))
    for record in range(len(values)):
        for c in range(shares.shape[1] if wanted[record] else 0):
            share = shares[record, c]
            if share == 0:
                continue
            count, log_precision = _impute(gaussians, c, values, record, filled, missing, conditional)
            for i in range(width):
                filled[i] += gaussians.means[c, i]
            sums.sizes[c] += share
            for i in range(width):
                sums.values[c, i] += share * filled[i]
                for j in range(width):
                    sums.products[c, i, j] += share * filled[i] * filled[j]
            for a in range(count):
                for b in range(count):
                    sums.products[c, missing[a], missing[b]] += share * conditional[a, b]
            entropy += share * (count * math.log(2 * math.pi * math.e) - log_precision) / 2
    return entropy


@kernel
def _impute(
    gaussians: Gaussians, c: int, values: Floats, record: int, deviations: Floats, missing: Ints, conditional: Floats
) -> tuple[int, float]:
    """Fill in the record's `deviations` from the class's mean, with what is expected for the `missing` numbers.

    `conditional` gets their covariance given the others. Return their count, and its inverse's log determinant.
    """
    count = 0
    for i in range(len(deviations)):
        deviations[i] = values[record, i] - gaussians.means[c, i]
        if math.isnan(deviations[i]):
            deviations[i], missing[count] = 0.0, i
            count += 1
    if not count:
        return 0, 0.0
    pulls = conditional[-1]  # its last row is spare
    for a in range(count):
        pull = 0.0
        for j in range(len(deviations)):
            pull += gaussians.precisions[c, missing[a], j] * deviations[j]
        pulls[a] = pull
        for b in range(count):
            conditional[a, b] = gaussians.precisions[c, missing[a], missing[b]]
    log_precision = _invert(conditional, count)
    for a in range(count):
        for b in range(count):
            deviations[missing[a]] -= conditional[a, b] * pulls[b]
    return count, log_precision


@kernel
def _invert(matrix: Floats, size: int) -> float:
    """Invert the positive definite matrix in the first `size` rows and columns, in place.

    Return the log determinant that it had.
    """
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
