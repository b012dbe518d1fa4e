"""In a record, strings and booleans are categories, numbers are measurements, and None is missing.

Each attribute gives two features: the attribute itself, then its value. The value's key is even for a category and odd
for a measurement. A list is a set of values, and gives those two for each.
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
_TIME_MARK = 0xFFFFFF  # the lowest bits of the key of an attribute that is a part of a time


class TimePart(str):
    """This category is a part of a time, such as its hour. Clusters ignore it, or each new hour would make one."""

    __slots__ = ()


def record_features(record: Mapping[Any, Any], measure: bool = True) -> Features:
    """Return a record's features, in the order of its attributes' names. Without `measure`, numbers are categories."""
    keys: list[int] = []
    values: list[float] = []
    for name, value in _cells(record, measure):
        if isinstance(value, str):
            mark = _TIME_MARK if type(value) is TimePart else 0
            keys += _key(f"category {name}") | mark, _key(f"{len(name)} {name} {value}") & ~1
            values += 1.0, 1.0
        else:
            keys += _key(f"number {name}"), _key(f"measurement {name}") | 1
            values += 1.0, value
    return Features.one(np.array(keys, np.uint64), np.array(values))


def record_names(record: Mapping[Any, Any], measure: bool = True) -> dict[int, str]:
    """Return `attribute=value` for each attribute, by the value's key."""
    return dict(zip(record_features(record, measure).keys[1::2].tolist(), cell_names(record, measure), strict=True))


def cell_names(record: Mapping[Any, Any], measure: bool = True) -> list[str]:
    """Return `attribute=value` for each value, in the order of the features."""
    return [f"{name}={v if isinstance(v, str) else format(v, 'g')}" for name, v in _cells(record, measure)]


def without_times(x: Features) -> Features:
    """Return the records without the attributes that are parts of times."""
    is_time = x.keys[::2] & np.uint64(_TIME_MARK) == _TIME_MARK
    return x.where(np.repeat(~is_time, 2)) if is_time.any() else x


def _cells(record: Mapping[Any, Any], measure: bool) -> list[tuple[str, str | float]]:
    """Return each value with its attribute's name. Times and lists come last, since only the first few are paired."""
    items = sorted({str(name): value for name, value in record.items()}.items())
    if {list, TimePart}.isdisjoint(map(type, record.values())):
        return list(_converted(items, measure))
    single = sorted((item for item in items if type(item[1]) is not list), key=lambda item: type(item[1]) is TimePart)
    listed = set(_converted([(name, each) for name, all in items if type(all) is list for each in all], measure))
    return [*_converted(single, measure), *sorted(listed, key=lambda cell: (cell[0], str(cell[1])))]


def _converted(items: list[tuple[str, Any]], measure: bool) -> Iterator[tuple[str, str | float]]:
    """Yield each item that has a value, with a string for a category or a float for a measurement."""
    for name, value in items:
        if value is None or value != value:  # NaN is how pandas and River spell a missing value
            continue
        if type(value) in (str, TimePart) or (measure and type(value) is float and abs(value) <= LARGEST):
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
