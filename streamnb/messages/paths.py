"""A dotted path, such as `ticket.body`, names a value in nested objects."""

import math
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from streamnb.errors import Refusal

DEEPEST = 8  # objects within one another, among the attributes or in a value that is kept


def value_at(message: dict[str, Any], path: str) -> Any:
    """Return the value at a path, or None if it is absent.

    At each level, the longest key that fits wins, so keys may have dots.
    """
    inside, rest = message, path
    while rest not in inside:
        key = rest
        while key and key not in inside:
            key = key.rpartition(".")[0]
        if not key or inside[key] is None:
            return None
        if not isinstance(inside[key], dict):
            reached, found = (
                path[: len(path) - len(rest) + len(key)],
                "list" if isinstance(inside[key], list) else "value",
            )
            raise Refusal("invalid", f"the path {path} meets a {found} at {reached}, where it needs an object")
        inside, rest = inside[key], rest[len(key) + 1 :]
    return inside[rest]


def attributes(name: str, value: Any, depth: int = 0) -> dict[str, Any]:
    """Return a value as a record's attribute under `name`, or all the values in an object under their paths."""
    if isinstance(value, list):
        raise Refusal("invalid", f"{name[:200]} is a list, and an attribute is a string, a number or a boolean")
    if not isinstance(value, dict):
        return {name: plain(value)}
    _check_depth(name, depth)
    prefix, found = f"{name[:1000]}." if name else "", {}
    for key, each in value.items():
        found.update(attributes(prefix + key, each, depth + 1))
    return found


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
    """Return a value of one of Avro's further types, such as a date or a decimal, as a string or a float."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, date | time) else str(value) if isinstance(value, UUID) else value


def _check_depth(name: str, depth: int) -> None:
    if depth >= DEEPEST:
        raise Refusal("too_large", f"{name[:200]} is nested deeper than the limit of {DEEPEST} levels")
