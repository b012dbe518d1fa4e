"""These kernels multiply dense vectors and matrices. Unlike BLAS, they give the same bits on every processor."""

import math

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Floats, Singles, Vectors


def squares(vectors: Singles) -> Floats:
    """Return the squared length of a vector, or of each row."""
    return np.asarray(np.square(vectors, dtype=np.float64).sum(axis=-1))


@kernel
def multiply(vector: Singles, matrix: Singles, product: Singles, is_triangular: bool) -> None:
    """Fill in the product of a vector and a matrix. An upper triangular matrix takes half the time.

    It adds up scaled rows, which the compiler can vectorise without changing the order of any sum.
    """
    product[:] = 0.0
    in_fours = len(vector) // 4 * 4
    for row in range(0, in_fours, 4):
        start = row // 32 * 32 if is_triangular else 0
        a, b, c, d = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        first, second, third = matrix[row][start:], matrix[row + 1][start:], matrix[row + 2][start:]
        fourth, sums = matrix[row + 3][start:], product[start:]
        for column in range(len(sums)):
            sums[column] += a * first[column] + b * second[column] + c * third[column] + d * fourth[column]
    for row in range(in_fours, len(vector)):
        add_scaled(product, vector[row], matrix[row])


@kernel
def products(rows: Singles, matrix: Singles) -> Singles:
    """Return the product of two matrices."""
    result = np.empty((len(rows), matrix.shape[1]), np.float32)
    for row in range(len(rows)):
        multiply(rows[row], matrix, result[row], False)
    return result


@kernel
def add_scaled(sums: np.ndarray, factor: float | np.float32, vector: np.ndarray) -> None:
    for at in range(len(sums)):
        sums[at] += factor * vector[at]


@kernel
def normalise(vector: Singles) -> float:
    """Scale a vector to length 1, unless it is zero, and return the length that it had."""
    total = 0.0
    for value in vector:
        total += value * value
    factor = np.float32(1 / math.sqrt(total) if total > 1e-30 else 0.0)
    for at in range(len(vector)):
        vector[at] *= factor
    return math.sqrt(total)


@kernel
def unit_rows(vectors: Vectors | Singles) -> Singles:
    """Return a copy in which each row has length 1, or is zero."""
    units = vectors.astype(np.float32)
    for unit in units:
        normalise(unit)
    return units


@kernel
def copy_into(target: np.ndarray, vector: np.ndarray) -> None:
    """Copy a vector. Assigning it to a slice would take seconds to compile."""
    for at in range(len(target)):
        target[at] = vector[at]
