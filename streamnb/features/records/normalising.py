"""A record is normalised before a newer extractor counts it: each value gets its type and its plain spelling."""

from collections.abc import Mapping
from typing import Any

from streamnb.features.records.attributes import TimePart
from streamnb.messages.values.numbers import Number
from streamnb.messages.values.times import WrittenTime
from streamnb.messages.values.typed import typed_value

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_QUARTERS = ("night", "morning", "afternoon", "evening")


def normalised(values: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return the record with numbers as floats and categories folded. A time becomes an attribute for each part."""
    plain: dict[Any, Any] = {}
    for name, value in values.items():
        if type(value) is list:
            for each in value:
                for own_name, part in normalised({name: each}).items():
                    plain.setdefault(own_name, []).append(part)
        elif isinstance(typed := typed_value(str(name), value), WrittenTime):
            plain |= {f"{name} ({part})": TimePart(each) for part, each in _parts(typed).items()}
        else:
            plain[name] = typed.value if isinstance(typed, Number) else typed
    return plain


def _parts(moment: WrittenTime) -> dict[str, str]:
    parts: dict[str, str] = {}
    if moment.clock is not None:
        parts |= {"hour": str(moment.clock.hour), "time of day": _QUARTERS[moment.clock.hour // 6]}
    if day := moment.day:
        parts |= {"weekday": _WEEKDAYS[day.weekday()], "month": str(day.month)}
    return parts
