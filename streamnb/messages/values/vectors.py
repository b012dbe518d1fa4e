"""A message's own vector is read here. Only its direction counts, and that is kept in 8 bits a number."""

import re
from array import array
from typing import TYPE_CHECKING, Any

from streamnb.errors import Refusal

if TYPE_CHECKING:
    from streamnb.arrays.types import Vectors

LONGEST_VECTOR = 4096
_WRITTEN = re.compile(r"\s*[\[{]\s*([-+.\d]|nan|inf)", re.I)  # as in JSON, or as PostgreSQL or NumPy prints it


def is_meant_as_vector(value: Any) -> bool:
    """Say whether a value begins as a vector does. A feed may use the key `vector` for something else."""
    if isinstance(value, str):
        return bool(_WRITTEN.match(value))
    if isinstance(value, list | tuple):
        return bool(value) and hasattr(value[0], "__float__")
    return getattr(value, "ndim", 0) > 0


def as_vector(value: Any) -> "Vectors":
    """Return a list of numbers, or the text of one, as a vector. Refuse anything else."""
    import numpy as np  # it would slow every command's start

    try:
        if isinstance(value, str):
            value = list(map(float, value.strip().strip("[]{}").replace(",", " ").split(maxsplit=LONGEST_VECTOR)))
        if not isinstance(value, list | tuple) and getattr(value, "ndim", 0) != 1:
            raise TypeError
        numbers = np.frombuffer(array("d", value))
        if 1 < len(numbers) <= LONGEST_VECTOR:
            return quantised(numbers)
    except (TypeError, ValueError, OverflowError):
        pass
    raise Refusal("invalid", f"vector must be a list of 2 to {LONGEST_VECTOR:,} finite numbers")


def quantised(numbers: Any) -> "Vectors":
    """Scale an array so that its largest number is 127 in size, and round it. Raise ValueError unless it is finite."""
    largest = abs(numbers).max()
    if not largest < float("inf"):
        raise ValueError("a number of the vector is not finite")
    vector: Vectors = (numbers / (largest or 1.0) * 127).round().astype("i1")
    return vector
