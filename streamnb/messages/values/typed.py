"""`typed_value` says what one value means, without regard to any other. So every replica reads a record alike.

A table knows more, from a column's other cells. It passes that on in the values themselves: a number as a float, a
time in ISO 8601, and what its spelling or its name would hide as a `Category` or a `Measurement`.
"""

from datetime import date, time
from functools import lru_cache
from typing import Any

from streamnb.messages.values.names import kind_by_name
from streamnb.messages.values.numbers import Number, number_in
from streamnb.messages.values.times import WrittenTime, read_time, time_in_number, time_of
from streamnb.reading.text.folding import folded_case

LONGEST_TYPED = 80  # characters; a longer value is neither a number nor a time
SMALLEST_TIME = 2e7  # as a number
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
_MISSING = frozenset(("", "null", "n/a", "\\n", "nan", "<na>", "(null)", "<null>", *_SPREADSHEET_ERRORS))


class Category(str):
    """This string is a category, even if it looks like a number, a time or prose."""

    __slots__ = ()


class Measurement(float):
    """This number is a measurement, even under a name that suggests a code or a time."""

    __slots__ = ()


def is_missing(text: str) -> bool:
    """Say whether a text is how a database or a spreadsheet writes that there is no value."""
    return len(text := text.strip()) < 8 and text.lower() in _MISSING


def typed_value(name: str, value: Any) -> Any:
    """Return the `Number` or `WrittenTime` that a value spells, or a category in its plain spelling.

    A missing value gives None, and any other is returned as it is.
    """
    if isinstance(value, str):
        if len(value) > LONGEST_TYPED or isinstance(value, Category):
            return _category(value)
        return _typed_text(kind_by_name(name), value)
    if isinstance(value, int | float):
        return value if isinstance(value, Measurement | bool) else _typed_number(kind_by_name(name), value)
    return time_of(value) if isinstance(value, date | time) and value == value else value  # pandas has NaT


def type_name(typed: Any) -> str:
    """Return what users call the type of a value that `typed_value` gave."""
    if isinstance(typed, WrittenTime):
        return "time"
    return "category" if isinstance(typed, str | bool) else "number"


def _typed_number(hint: str | None, number: float) -> WrittenTime | str | float:
    if hint == "code" and abs(number) < 2**63 and number % 1 == 0:
        return str(int(number))
    return (hint == "time" and number > SMALLEST_TIME and time_in_number(number)) or number


@lru_cache(20_000)
def _typed_text(hint: str | None, text: str) -> Number | WrittenTime | str | None:
    if hint == "code" or not any(map(str.isdigit, text := text.strip())):
        return _category(text)
    if hint == "time" and text.replace(".", "", 1).isdecimal() and (moment := time_in_number(float(text))):
        return moment
    return number_in(text) or read_time(text) or _category(text)


def _category(text: str) -> str | None:
    return None if is_missing(text) else folded_case(text.strip()).removesuffix(".") or "."
