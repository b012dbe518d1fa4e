"""Scoring that padding can't dilute: the headers with the worst stretch of the text, as if that were all of it."""

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Floats, Keys

HEADERS_WEIGHT = 2.0  # in the usual score, and that much again beside a window
NONE = -100.0  # the score where the text is no longer than a window
SHORTEST, LONGEST = 100, 400  # features; a hundred are about 350 characters
HANDICAP = 0.4  # the worst of many stretches is bad even in ham


@kernel
def share(features: int) -> float:
    """What each of so many features counts for."""
    return float(1 / (300 * ((features + 1) / 300) ** 0.8))


@kernel
def count_headers(keys: Keys) -> int:
    """They come first, and the first word of the text has the first even key."""
    for at in range(len(keys)):
        if not keys[at] & np.uint64(1):
            return at
    return len(keys)


@kernel
def worst_window(terms: Floats, headers: int) -> tuple[float, int, int]:
    """Its score, start and stop, given the features' parts of the usual score."""
    sums = np.zeros(len(terms) + 1)
    for at in range(len(terms)):
        sums[at + 1] = sums[at] + terms[at]
    worst, worst_start, worst_stop, length = NONE, 0, 0, SHORTEST
    while length <= LONGEST and length < len(terms) - headers:
        rescaling, step = share(headers + length) / share(len(terms)), length // 4
        for stop in range(headers + length, len(terms) + step, step):
            stop = min(stop, len(terms))
            score = (HEADERS_WEIGHT * sums[headers] + sums[stop] - sums[stop - length]) * rescaling - HANDICAP
            if score > worst:
                worst, worst_start, worst_stop = score, stop - length, stop
        length *= 2
    return worst, worst_start, worst_stop


@kernel
def window_terms(terms: Floats, headers: int, start: int, stop: int, score: float) -> Floats:
    """The features' parts of a score that this window gave."""
    parts = np.zeros(len(terms))
    parts[:headers], parts[start:stop] = HEADERS_WEIGHT * terms[:headers], terms[start:stop]
    parts *= score / parts.sum()
    return parts
