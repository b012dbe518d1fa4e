"""In a record, strings and booleans are categories, numbers are measurements, and None is missing.

Each attribute gives two features: the attribute itself, then its value. The value's key is even for a category and odd
for a measurement.
"""

import json
from collections.abc import Iterator, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, cast

import numpy as np
from xxhash import xxh3_64_intdigest

from streamnb.arrays.sparse import Features

LARGEST = 1e100  # its square, summed, is still finite


def record_features(record: Mapping[Any, Any], measure: bool = True) -> Features:
    """Return a record's features, in the order of its attributes' names. Without `measure`, numbers are categories."""
    keys: list[int] = []
    values: list[float] = []
    for name, value in _cells(record, measure):
        if isinstance(value, str):
            keys += _key(f"category {name}"), _key(f"{len(name)} {name} {value}") & ~1
            values += 1.0, 1.0
        else:
            keys += _key(f"number {name}"), _key(f"measurement {name}") | 1
            values += 1.0, value
    return Features.one(np.array(keys, np.uint64), np.array(values))


def record_names(record: Mapping[Any, Any], measure: bool = True) -> dict[int, str]:
    """Return `attribute=value` for each attribute, by the value's key."""
    names = (f"{name}={v if isinstance(v, str) else format(v, 'g')}" for name, v in _cells(record, measure))
    return dict(zip(record_features(record, measure).keys[1::2].tolist(), names, strict=True))


def _cells(record: Mapping[Any, Any], measure: bool) -> Iterator[tuple[str, str | float]]:
    """Yield the name of each attribute that has a value, with a string for a category or a float for a measurement."""
    for name, value in sorted({str(name): value for name, value in record.items()}.items()):
        if value is None or value != value:  # NaN is how pandas and River spell a missing value
            continue
        if type(value) is str or (measure and type(value) is float and abs(value) <= LARGEST):
            yield name, value  # the usual ones, before the slow tests of abstract types
        elif isinstance(value, bool | np.bool_):
            yield name, json.dumps(bool(value))
        elif not isinstance(value, Real | Decimal):
            yield name, str(value)
        elif not -LARGEST <= cast(float, value) <= LARGEST:
            raise ValueError(f"{name!r} must be a number between -{LARGEST:g} and {LARGEST:g}")
        elif measure:
            yield name, float(value)
        else:
            yield name, str(int(float(value)) if float(value).is_integer() and isinstance(value, float) else value)


def _key(text: str) -> int:
    return xxh3_64_intdigest(text.encode(errors="replace"))
