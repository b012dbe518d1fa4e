"""The config's `[columns]` may declare an attribute's type, where its values don't show it."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from streamnb.messages.changes import PLACEHOLDER
from streamnb.messages.values.numbers import read_number
from streamnb.messages.values.prose import is_prose
from streamnb.messages.values.times import DayOrder, read_time
from streamnb.messages.values.typed import Category, Measurement, typed_value

DeclaredType = Literal["text", "category", "number", "day-first", "month-first", "ignore"]
_MARKS: dict[type, DeclaredType] = {Category: "category", Measurement: "number"}


class ColumnType(NamedTuple):
    """This is how a table's column is read: its kind, the unit of its numbers, and the order of its dates."""

    kind: str
    unit: str = ""
    order: DayOrder | None = None


def as_declared(values: Mapping[str, Any], types: Mapping[str, DeclaredType]) -> dict[str, Any]:
    """Return a record's values as `types` declares them, by their names in lower case."""
    declared = ((name, value, types.get(name.lower())) for name, value in values.items())
    return {name: _converted(value, kind) if kind else value for name, value, kind in declared if kind != "ignore"}


def as_category(name: str, value: str) -> str:
    """Return a value that is known to be a category. It is marked only if it could be taken for anything else."""
    return Category(value) if is_prose(name, value) or not isinstance(typed_value(name, value), str) else value


def marked_types(values: Mapping[str, Any]) -> dict[str, DeclaredType]:
    """Return the types that `Category` and `Measurement` mark, which JSON can't carry. `as_declared` puts them back."""
    if {Category, Measurement, list}.isdisjoint(map(type, values.values())):
        return {}
    cells = ((name, each) for name, value in values.items() for each in (value if type(value) is list else [value]))
    return {name.lower(): _MARKS[type(each)] for name, each in cells if type(each) in _MARKS}


def _converted(value: Any, kind: DeclaredType) -> Any:
    if kind == "text" or value == PLACEHOLDER:  # a feed names its texts in [fields]
        return value
    if isinstance(value, list):
        return [_converted(each, kind) for each in value]
    if kind == "category":
        return Category(value if isinstance(value, str) else json.dumps(value).removesuffix(".0"))
    if not isinstance(value, str):
        return Measurement(value) if kind == "number" and not isinstance(value, bool) else value
    if kind == "day-first" or kind == "month-first":
        return moment.in_order(kind).isoformat() if (moment := read_time(value.strip())) else value
    return Measurement(number.value) if (number := read_number(value.strip())) else value
