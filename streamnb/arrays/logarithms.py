"""Logarithms dominate the cost of giving each feature a term, so this kernel takes many at once."""

import math

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Floats


@kernel
def take_logarithms(values: Floats) -> None:
    """Replace each value by its logarithm, using a series, which vectorises as libm's logarithm can't.

    The series is that of log(m 2^e) = 2 atanh((m - 1) / (m + 1)) + e log 2.
    """
    bits, powers = values.view(np.int64), np.empty(len(values))
    for i in range(len(values)):
        power = (bits[i] - 0x3FE6A09E667F3BCD) >> 52  # the bits of the root of a half, where m starts
        bits[i], powers[i] = bits[i] - (power << 52), power
    for i in range(len(values)):
        s, series = (values[i] - 1) / (values[i] + 1), 0.0
        for odd in range(19, 0, -2):
            series = series * (s * s) + 2 / odd
        values[i] = s * series + powers[i] * math.log(2)
