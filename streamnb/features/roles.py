"""The top two bits of a token's key say what it is, so that the clusterer can keep to words and raw values."""

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Flags, Keys

WORD, DERIVED, RAW = np.uint64(0), np.uint64(1), np.uint64(2)  # RAW is a record's attribute or value as it came
_SHIFT = np.uint64(62)
_REST = np.uint64(2**62 - 1)


@kernel
def marked(key: np.uint64, role: np.uint64) -> np.uint64:
    return key & _REST | role << _SHIFT


def all_marked(keys: Keys, role: np.uint64) -> Keys:
    return keys & _REST | role << _SHIFT


def with_role(x: Features, role: np.uint64) -> Features:
    return x.where(has_role(x.keys, role))


@kernel
def has_role(keys: Keys, role: np.uint64) -> Flags:
    matching = np.empty(len(keys), np.bool_)
    for at in range(len(keys)):
        matching[at] = keys[at] >> _SHIFT == role
    return matching


@kernel
def has_any(keys: Keys, role: np.uint64) -> bool:
    count = 0
    for at in range(len(keys)):
        count += keys[at] >> _SHIFT == role
    return count > 0
