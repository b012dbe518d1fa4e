"""A cut-off is the lowest score above which the false positives fit a budget. Verdicts and flags both use one."""

import math

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Floats


@kernel
def lowest_within(scores: Floats, negatives: Floats, allowed: float, lowest: float) -> float:
    """Return the lowest score above which the `negatives` weigh at most `allowed`. It is never below `lowest`."""
    left = np.flatnonzero((scores > lowest) & (negatives > 0))
    heights = scores[left]
    for _ in left:  # from the highest down; the budget is small, so this ends long before a sort would
        i = heights.argmax()
        allowed -= negatives[left[i]]
        if allowed < 0:
            return float(heights[i])
        heights[i] = -math.inf
    return lowest
