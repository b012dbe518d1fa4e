"""A dotted path, such as `ticket.body`, names a value in nested objects."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from streamnb.errors import Refusal
from streamnb.messages.changes import PLACEHOLDER, is_unavailable
from streamnb.messages.encodings import unwrapped
from streamnb.messages.parsing import parse_json
from streamnb.messages.values.typed import Category, Measurement

DEEPEST = 8  # objects and lists within one another, among the attributes or in a value that is kept
_SCALARS = frozenset((str, Category, Measurement, int, float, bool, type(None)))


def value_at(message: dict[str, Any], path: str) -> Any:
    """Return the value at a path, or None if it is absent.

    At each level, the longest key that fits wins, so keys may have dots. A string of JSON on the way is an object, and
    replaces that string in the message.
    """
    inside, rest = message, path
    while rest not in inside:
        key = rest
        while key and key not in inside:
            key = key.rpartition(".")[0]
        if not key or inside[key] is None or is_unavailable(inside[key]):
            return None
        inside[key] = as_object(inside[key])
        if not isinstance(inside[key], dict):
            reached, found = (
                path[: len(path) - len(rest) + len(key)],
                "list" if isinstance(inside[key], list) else "value",
            )
            raise Refusal("invalid", f"the path {path} meets a {found} at {reached}, where it needs an object")
        inside, rest = inside[key], rest[len(key) + 1 :]
    return inside[rest]


def is_under(path: str, outer: str) -> bool:
    """Say whether a path is `outer`, or leads on from it."""
    return f"{path}.".startswith(f"{outer}.")


def as_object(value: Any) -> Any:
    """Return the object in a string of JSON, as MongoDB's documents and JSON columns come, or else the value."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(Refusal):
            return parse_json(value.encode(errors="replace"))
    return value


def paths_in(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield every path that leads to something in a value."""
    if depth < DEEPEST and isinstance(value := as_object(value), dict):
        for key, each in value.items():
            yield key
            yield from (f"{key[:200]}.{path}" for path in paths_in(each, depth + 1))


def attributes(name: str, value: Any, depth: int = 0) -> dict[str, Any]:
    """Return a value as a record's attribute under `name`, or all the values in an object under their paths.

    A list is a set of values. Those of its objects go under their own paths, as in `items.sku`.
    """
    value = plain(value)
    if not isinstance(value, dict | list):
        return {name: PLACEHOLDER if is_unavailable(value) else value}
    if value == [PLACEHOLDER]:
        return {name: PLACEHOLDER}
    _check_depth(name, depth)
    found: dict[str, Any] = {}
    if isinstance(value, dict):
        for key, each in value.items():
            found |= attributes(f"{name[:1000]}.{key}" if name else key, each, depth + 1)
        return found
    for path, each in (item for element in value for item in attributes(name, element, depth + 1).items()):
        if each is not None:
            found.setdefault(path, []).extend(each if isinstance(each, list) else [each])
    return found


def is_flat(record: Mapping[Any, Any]) -> bool:
    """Say whether all of a record's values are JSON's plain ones."""
    return _SCALARS.issuperset(map(type, record.values()))


def attributes_of(record: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Return a record with its objects and lists flattened. For the library, a set or an array is a list too."""
    if is_flat(record):
        return record
    flat: dict[Any, Any] = {}
    for name, value in record.items():
        value = value.tolist() if getattr(value, "ndim", 0) else value
        value = list(value) if isinstance(value, set | frozenset | tuple) else value
        flat |= attributes(str(name), value, 1) if isinstance(value, dict | list) else {name: value}
    return flat


def as_json(name: str, value: Any, depth: int = 0) -> Any:
    """Return a value, and all that it holds, in types that JSON can carry. `name` is for errors."""
    if isinstance(value, dict):
        _check_depth(name, depth)
        return {key: as_json(name, each, depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        _check_depth(name, depth)
        return [as_json(name, each, depth + 1) for each in value]
    if isinstance(value, Decimal) or (type(value) is int and abs(value) >= 2**63):
        return str(value)
    return None if isinstance(value, float) and not math.isfinite(value) else plain(value)


def plain(value: Any) -> Any:
    """Return a value of a further type, such as a date or a decimal, as a string or a float, even if it is encoded."""
    value = unwrapped(value) if isinstance(value, dict) else value
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, date | time) else str(value) if isinstance(value, UUID) else value


def _check_depth(name: str, depth: int) -> None:
    if depth >= DEEPEST:
        raise Refusal("too_large", f"{name[:200]} is nested deeper than the limit of {DEEPEST} levels")
