"""A model knows its attributes by name and type, so a number and a category of one name are two attributes to it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Keys
from streamnb.features.records.attributes import TimePart, record_features
from streamnb.messages.values.doubts import ValueDoubts

MOST_WARNINGS = 100  # after warning of so many attributes, it warns of no more
_EXAMPLES = {"number": 0.0, "category": "", "time": TimePart()}


class AttributeTypes:
    """This finds the attributes that a model hasn't learned, or has learned with another type.

    `knows` says whether the model has learned the attribute with this key, given as an array of one.
    `has_new` says quickly whether a batch has any attribute that the model hasn't learned with that type.
    A model that `measures` nothing takes numbers as categories.
    """

    def __init__(
        self, knows: Callable[[Keys], bool], has_new: Callable[[Features], bool], measures: bool = True
    ) -> None:
        self._knows, self.has_new, self._measures = knows, has_new, measures
        self._named: set[str] = set()
        self.doubts = ValueDoubts()

    def unknown(self, records: Iterable[Mapping[str, Any]]) -> list[str]:
        """Name the attributes of these records that the model hasn't learned with any type."""
        names = {name for record in records for name, value in record.items() if value is not None}
        return [name for name in names if not self.type_of(name)]

    def warnings(self, records: Iterable[Mapping[str, Any]]) -> list[str]:
        """Return a line for the log, once, for each attribute whose type is probably not what its sender meant."""
        typed = {
            (name, "category" if isinstance(value, str | bool) else "number")
            for record in records
            for name, value in record.items()
            if isinstance(value, str | float | int)
        }
        warnings = []
        for name, now in sorted(typed) if self._measures and len(self._named) < MOST_WARNINGS else ():
            before = "number" if now == "category" else "category"
            if name not in self._named and self._has(name, before) and not self._has(name, now):
                self._named.add(name)
                warnings.append(
                    f"{name[:80]!a} is a {now} here, but was learned as a {before}; [columns] sets its type"
                )
        return warnings

    def type_of(self, name: str) -> str | None:
        """Say whether the model has learned this attribute as a "number", a "category" or a "time", or not at all."""
        return next((kind for kind in _EXAMPLES if self._has(name, kind)), None)

    def _has(self, name: str, kind: str) -> bool:
        return self._knows(record_features({name: _EXAMPLES[kind]}).keys[:1])
