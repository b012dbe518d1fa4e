"""A feed's values are read one at a time, so some stay in doubt. Each such attribute gets one warning."""

from collections.abc import Iterator, Mapping
from typing import Any

from streamnb.messages.values.numbers import CURRENCIES_WITH_POINTS, Number
from streamnb.messages.values.times import WrittenTime
from streamnb.messages.values.typed import typed_value

MOST_ATTRIBUTES = 1000  # whose units and warnings are remembered


def ambiguous_date(name: str, value: str) -> str:
    advice = f'say [columns] "{name[:80]}" = "day-first" or "month-first" in the config'
    return f"{name[:80]!r} has {value!r}, whose day and month can't be told apart, so only its hour counts: {advice}"


class ValueDoubts:
    """This remembers each attribute's first unit, and which attributes it has warned of."""

    def __init__(self) -> None:
        self._units: dict[str, str] = {}
        self._named: set[str] = set()

    def warnings(self, values: Mapping[str, Any]) -> Iterator[str]:
        for name, value in values.items():
            if type(value) is not str or name in self._named or type(typed := typed_value(name, value)) is str:
                continue
            if len(self._named) < MOST_ATTRIBUTES and (doubt := self._doubt(name, value, typed)):
                self._named.add(name)
                yield doubt

    def _doubt(self, name: str, value: str, typed: Any) -> str | None:
        if isinstance(typed, WrittenTime) and typed.is_ambiguous:
            return ambiguous_date(name, value)
        if not isinstance(typed, Number):
            return None
        if typed.unit and len(self._units) < MOST_ATTRIBUTES:
            self._units.setdefault(name, typed.unit_key)
        if typed.unit and not typed.is_duration and (first := self._units.get(name, typed.unit_key)) != typed.unit_key:
            return f"{name[:80]!r} mixes {first} and {typed.unit_key}, which aren't converted: send one unit"
        if typed.is_ambiguous and typed.unit not in CURRENCIES_WITH_POINTS and ("," in value or typed.is_money):
            return f"{name[:80]!r} has {value!r}, which is read as {typed.value:g}: send plain numbers, as 1234.5"
        return None
