"""The config's `[columns]` may declare an attribute's type, where its values don't show it."""

import json
from collections.abc import Collection, Mapping
from typing import Any, Literal

from streamnb.messages.values.numbers import read_number
from streamnb.messages.values.prose import is_prose
from streamnb.messages.values.times import read_time
from streamnb.messages.values.typed import Category, typed_value

DeclaredType = Literal["category", "number", "day-first", "month-first", "ignore"]


def as_declared(values: Mapping[str, Any], types: Mapping[str, DeclaredType]) -> dict[str, Any]:
    """Return a record's values as `types` declares them, by their names in lower case."""
    declared = ((name, value, types.get(name.lower())) for name, value in values.items())
    return {name: _converted(value, kind) if kind else value for name, value, kind in declared if kind != "ignore"}


def as_category(name: str, value: str) -> str:
    """Return a value that is known to be a category. It is marked only if it could be taken for anything else."""
    return Category(value) if is_prose(name, value) or not isinstance(typed_value(name, value), str) else value


def category_names(values: Mapping[str, Any]) -> list[str]:
    """Name the attributes that have a `Category`, which JSON can't tell from another string."""
    if {Category, list}.isdisjoint(map(type, values.values())):
        return []
    return [name for name, value in values.items() if Category in map(type, value if type(value) is list else [value])]


def with_categories(values: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Make categories again of the attributes that `category_names` named."""
    return as_declared(values, {name.lower(): "category" for name in names})


def _converted(value: Any, kind: DeclaredType) -> Any:
    if isinstance(value, list):
        return [_converted(each, kind) for each in value]
    if kind == "category":
        return Category(value if isinstance(value, str) else json.dumps(value).removesuffix(".0"))
    if not isinstance(value, str):
        return value
    if kind == "day-first" or kind == "month-first":
        return moment.in_order(kind).isoformat() if (moment := read_time(value.strip())) else value
    return number.value if (number := read_number(value.strip())) else value
