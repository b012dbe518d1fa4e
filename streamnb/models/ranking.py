"""This kernel ranks the classes' scores, for every family of models."""

import math

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Floats, Ints


@kernel
def best_and_lead(scores: Floats, positive: int) -> tuple[Ints, Floats]:
    """Return each row's best column, and the lead of the `positive` column over its best rival.

    If `positive` is -1, the lead is that of the best column.
    """
    best, lead = np.zeros(len(scores), np.int64), np.zeros(len(scores))
    for message in range(len(scores) if scores.shape[1] > 1 else 0):
        best[message] = scores[message].argmax()
        own, rival = positive if positive >= 0 else best[message], -math.inf
        for c in range(scores.shape[1]):
            if c != own:
                rival = max(rival, scores[message, c])
        lead[message] = scores[message, own] - rival
    return best, lead
