"""These kernels split a margin model's score into a part for each token, for the clusters and for the meaning.

The score is the lead of one class over another, so each part is a difference of the formulas in terms.py.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.arrays import logarithms
from streamnb.arrays.kernels import chained
from streamnb.arrays.types import Floats, Keys
from streamnb.features import roles
from streamnb.messages.predictions import BASELINE, OF_CLUSTERS, OF_MEANING
from streamnb.models import table
from streamnb.models.margin import terms
from streamnb.models.margin.terms import CLUSTERS, FADED, FOR_ANY, FREQUENCY, MARGIN, PRIOR, SMOOTHING, TERMS_OF_KINDS
from streamnb.models.table import MASS, TableArrays, TableScalars


class Contrast(NamedTuple):
    """A contrast is the score of the class at the index `first` less that of `second`, with what went into both."""

    first: int
    second: int
    weights: Floats  # the blend's
    alpha: float
    classes: int  # how many have lessons


@chained(table, terms, roles, logarithms)
def fill_token_parts(arrays: TableArrays, scalars: TableScalars, contrast: Contrast, keys: Keys, parts: Floats) -> None:
    """Fill in the part of each of one message's tokens."""
    first, second, weights, alpha, classes = contrast
    kinds, counted_keys, sizes = np.empty(len(keys), np.int64), np.empty(len(keys), np.uint64), np.zeros(3)
    for at in range(len(keys)):
        kinds[at], counted_keys[at] = terms.kind_and_key(keys[at])
        sizes[kinds[at]] += 1
    rows, ratios = table.rows_of(arrays, scalars, counted_keys), np.ones((2, len(keys)))
    counts, scale, share = arrays.counts, scalars.scale, max(classes, 1) / SMOOTHING
    ours, theirs = terms.column_for(first), terms.column_for(second)
    against_ours, against_theirs = terms.column_against(first), terms.column_against(second)
    for at, row in enumerate(rows):
        if row >= 0:
            own, other = counts[row, ours] * scale, counts[row, theirs] * scale
            in_favour = (own + alpha) * (counts[row, against_theirs] * scale + alpha)
            ratios[MARGIN, at] = in_favour / ((other + alpha) * (counts[row, against_ours] * scale + alpha))
            usual = (counts[row, FOR_ANY] * scale + FADED) / share
            ratios[FREQUENCY, at] = (usual + own) / (usual + other)
    logarithms.take_logarithms(ratios.ravel())
    usual_mass = max(arrays.totals[MASS, FOR_ANY], 1e-300) / share
    expected = math.log((usual_mass + arrays.totals[MASS, ours]) / (usual_mass + arrays.totals[MASS, theirs]))
    by_kind = np.zeros((3, 2))
    for kind in range(3):
        for which in (MARGIN, FREQUENCY):
            if TERMS_OF_KINDS[kind, which] >= 0:
                by_kind[kind, which] = weights[TERMS_OF_KINDS[kind, which]] / math.sqrt(sizes[kind] + 1)
    for at in range(len(keys)):
        if rows[at] >= 0:
            parts[at] = by_kind[kinds[at], MARGIN] * ratios[MARGIN, at]
            parts[at] += by_kind[kinds[at], FREQUENCY] * (ratios[FREQUENCY, at] - expected)


@chained(terms)
def fill_other_parts(contrast: Contrast, values: Floats, unexplained: float, has_vector: bool, others: Floats) -> None:
    """Fill in the parts that come from no token, given the terms' `values` and what the tokens leave of the score.

    All that is left then is the vector's, with what a described class borrows because of it.
    """
    for part, term in ((BASELINE, PRIOR), (OF_CLUSTERS, CLUSTERS)):
        others[part] = contrast.weights[term] * (values[term, contrast.first] - values[term, contrast.second])
    others[OF_MEANING] = unexplained - others[BASELINE] - others[OF_CLUSTERS] if has_vector else 0.0
