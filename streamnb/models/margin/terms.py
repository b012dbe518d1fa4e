"""The counts give three terms of a message's score for each class c. Over its n tokens w, they are:

    MARGIN     sum of log((for_wc + alpha) / (against_wc + alpha)), over sqrt(n + 1)
    FREQUENCY  sum of log((1 + for_wc / (S mean_w)) / (1 + mass_c / (S mean mass))), over sqrt(n + 1)
    PRIOR      log(lessons_c + 1)

mean_w is the token's count *for* the average class, and mass_c the sum of a class's counts *for*. FREQUENCY is a
multinomial that is smoothed towards all classes, and does most of the work while there are few lessons.
"""

import math

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Flags, Floats, Ints
from streamnb.models.table import MASS, TableArrays

MARGIN, FREQUENCY, PRIOR, CLUSTERS = range(4)  # the last one comes from cluster_term.py
TERMS = 4
SMOOTHING = 3.0  # S
FOR_ANY = 0  # the table's first column. After it, each class has its column for, and then its column against
_FADED = 0.01  # a token whose counts have decayed far below this says nothing
_FACTORS, _LARGEST = 12, 2.0**100  # logarithms dominate the cost, so several tokens' factors share one


@kernel
def column_for(class_index: int) -> int:
    return 1 + 2 * class_index


@kernel
def column_against(class_index: int) -> int:
    return 2 + 2 * class_index


@kernel
def fill_terms(arrays: TableArrays, scale: float, alpha: float, rows: Ints, sizes: Floats, terms: Floats) -> None:
    """Fill in MARGIN, FREQUENCY and PRIOR for one message, whose tokens are in these rows of the table.

    `sizes` are the weights of the classes' lessons. The terms of a class that has none are meaningless.
    """
    fill_sums(arrays, scale, alpha, rows, sizes > 0, terms)
    root = math.sqrt(len(rows) + 1)
    for c in range(len(sizes)):
        terms[MARGIN, c], terms[FREQUENCY, c] = terms[MARGIN, c] / root, terms[FREQUENCY, c] / root
        terms[PRIOR, c] = math.log(sizes[c] + 1)


@kernel
def fill_sums(arrays: TableArrays, scale: float, alpha: float, rows: Ints, is_live: Flags, sums: Floats) -> None:
    """Fill in the sums of MARGIN and FREQUENCY over these rows of the table, where -1 is an unknown token."""
    classes, share = len(is_live), max(is_live.sum(), 1) / SMOOTHING
    product_for, product_against, frequency = np.ones(classes), np.ones(classes), np.ones(classes)
    sums[:] = 0.0
    known = 0
    for row in rows:
        if row < 0:
            continue
        counts = arrays.counts[row]
        per_count = share * scale / (counts[FOR_ANY] * scale + _FADED)
        for c in range(classes):
            product_for[c] *= counts[column_for(c)] * scale + alpha
            product_against[c] *= counts[column_against(c)] * scale + alpha
            frequency[c] *= 1 + counts[column_for(c)] * per_count
        known += 1
        if known % _FACTORS == 0:
            for c in range(classes):
                product_for[c], product_against[c] = product_for[c] / product_against[c], 1.0
                if not (1 / _LARGEST < product_for[c] < _LARGEST and frequency[c] < _LARGEST):
                    sums[MARGIN, c] += math.log(product_for[c])
                    sums[FREQUENCY, c] += math.log(frequency[c])
                    product_for[c] = frequency[c] = 1.0
    per_mass = share / max(arrays.totals[MASS, FOR_ANY], 1e-300)
    for c in range(classes):
        expected = math.log(1 + arrays.totals[MASS, column_for(c)] * per_mass)
        sums[MARGIN, c] += math.log(product_for[c] / product_against[c])
        sums[FREQUENCY, c] += math.log(frequency[c]) - known * expected
