"""A record is normalised before a newer extractor counts it: each value gets its type and its plain spelling."""

from collections.abc import Mapping
from typing import Any

from streamnb.features.records.attributes import TimePart
from streamnb.messages.values.numbers import Number
from streamnb.messages.values.times import WrittenTime
from streamnb.messages.values.typed import Category, typed_value

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_QUARTERS = ("night", "morning", "afternoon", "evening")


def normalised(values: Mapping[Any, Any], measure: bool = True) -> dict[Any, Any]:
    """Return the record with numbers as floats and categories folded. A time becomes an attribute for each part.

    Without `measure`, a string that spells a number stays a category.
    """
    plain: dict[Any, Any] = {}
    for name, value in values.items():
        if type(value) is list:
            for each in value:
                for own_name, part in normalised({name: each}, measure).items():
                    plain.setdefault(own_name, []).append(part)
        elif isinstance(typed := typed_value(str(name), value), WrittenTime):
            plain |= {f"{name} ({part})": TimePart(each) for part, each in _parts(typed).items()}
        elif not isinstance(typed, Number):
            plain[name] = typed
        elif not measure:
            plain[name] = typed_value(str(name), Category(value))
        else:  # durations come in mixed units, as "1 month" and "1 year" do
            plain |= {name: typed.value, f"{name} (unit)": typed.unit_key} if typed.is_duration else {name: typed.value}
    return plain


def _parts(moment: WrittenTime) -> dict[str, str]:
    parts: dict[str, str] = {}
    if moment.clock is not None:
        parts |= {"hour": str(moment.clock.hour), "time of day": _QUARTERS[moment.clock.hour // 6]}
    if day := moment.day:
        parts |= {"weekday": _WEEKDAYS[day.weekday()], "month": str(day.month)}
    return parts
