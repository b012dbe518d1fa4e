"""The counts give these terms of a message's score for each class c. Over the n tokens w of its text, they are:

    MARGIN     sum of log((for_wc + alpha) / (against_wc + alpha)), over sqrt(n + 1)
    FREQUENCY  sum of log((1 + for_wc / (S mean_w)) / (1 + mass_c / (S mean mass))), over sqrt(n + 1)
    PRIOR      log(lessons_c + 1)

mean_w is the token's count *for* the average class, and mass_c the sum of a class's counts *for*. FREQUENCY is a
multinomial that is smoothed towards all classes, and does most of the work while there are few lessons.

Each other kind of content has terms of its own, so that none dilutes another. Attributes have both of the first two.
The words of quoted mail and signatures have only a frequency term, over the counts that texts' own words have made.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.arrays.kernels import chained, kernel
from streamnb.arrays.types import Flags, Floats, Ints, Keys
from streamnb.features import roles
from streamnb.features.roles import CONTEXT, WORD
from streamnb.models import table
from streamnb.models.table import MASS, TableArrays, TableScalars

# CLUSTERS comes from cluster_term.py. Stored weights are in this order, so a new term goes last.
MARGIN, FREQUENCY, PRIOR, CLUSTERS, ATTRIBUTE_MARGIN, ATTRIBUTE_FREQUENCY, CONTEXT_FREQUENCY = range(7)
TERMS = 7  # for a message with a vector, those of models/meaning follow
# The margin term and the frequency term of each of the `TokenKinds`, or -1.
TERMS_OF_KINDS = np.array([[MARGIN, FREQUENCY], [ATTRIBUTE_MARGIN, ATTRIBUTE_FREQUENCY], [-1, CONTEXT_FREQUENCY]])
SMOOTHING = 3.0  # S
FOR_ANY = 0  # the table's first column. After it, each class has its column for, and then its column against
FADED = 0.01  # a token whose counts have decayed far below this says nothing
_FACTORS, _LARGEST = 12, 2.0**100  # logarithms dominate the cost, so several tokens' factors share one


@kernel
def column_for(class_index: int) -> int:
    return 1 + 2 * class_index


@kernel
def column_against(class_index: int) -> int:
    return 2 + 2 * class_index


class TokenKinds(NamedTuple):
    """These are the keys of one message's tokens, by the kind of content. The context's are those of plain words."""

    text: Keys
    attributes: Keys
    context: Keys


@chained(roles)
def kind_and_key(key: np.uint64) -> tuple[int, np.uint64]:
    """Return a token's place among the `TokenKinds`, and the key under which the table counts it."""
    if roles.is_of_context(key):
        return 2, roles.marked(key, WORD)
    return int(roles.is_of_attributes(key)), key


@chained(roles)
def by_kind(keys: Keys) -> TokenKinds:
    if not roles.has_any(keys, CONTEXT):
        return TokenKinds(keys, keys[:0], keys[:0])
    parted, sizes = np.empty((3, len(keys)), np.uint64), np.zeros(3, np.int64)
    for key in keys:
        kind, counted_key = kind_and_key(key)
        parted[kind, sizes[kind]] = counted_key
        sizes[kind] += 1
    return TokenKinds(parted[0, : sizes[0]], parted[1, : sizes[1]], parted[2, : sizes[2]])


@chained(table)
def fill_terms(
    arrays: TableArrays, scalars: TableScalars, alpha: float, tokens: TokenKinds, sizes: Floats, terms: Floats
) -> float:
    """Fill in all of one message's terms but CLUSTERS. Return its familiarity: its text's, or else its attributes'.

    `sizes` are the weights of the classes' lessons. The terms of a class that has none are meaningless.
    """
    terms[:], familiarity, sums = 0.0, 0.0, np.empty((2, len(sizes)))
    for kind in (2, 1, 0):
        if len(tokens[kind]):
            rows = table.rows_of(arrays, scalars, tokens[kind])
            fill_sums(arrays, scalars.scale, alpha, rows, sizes > 0, sums)
            familiarity, root = table.familiarity(rows), math.sqrt(len(rows) + 1)
            for which in (MARGIN, FREQUENCY):
                for c in range(len(sizes) if TERMS_OF_KINDS[kind, which] >= 0 else 0):
                    terms[TERMS_OF_KINDS[kind, which], c] = sums[which, c] / root
    for c in range(len(sizes)):
        terms[PRIOR, c] = math.log(sizes[c] + 1)
    return familiarity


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
        per_count = share * scale / (counts[FOR_ANY] * scale + FADED)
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
