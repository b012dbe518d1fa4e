"""These warnings report an attribute that comes as a number but was learned as a category, or the reverse.

A number and a category of one name are two attributes to a model, and a table's types are guessed file by file.
"""

from collections.abc import Callable, Sequence

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Keys
from streamnb.features.records.attributes import record_features
from streamnb.messages.contents import Content
from streamnb.messages.record import Record

MOST_DOUBTS = 100  # after warning of so many attributes, it warns of no more


class AttributeTypes:
    """This warns, once for each attribute, when it comes with another type than it was learned with.

    `knows` says whether the model has learned the attribute with this key, given as an array of one.
    `has_new` says quickly whether a batch has any attribute that the model hasn't learned with that type.
    """

    def __init__(self, knows: Callable[[Keys], bool], has_new: Callable[[Features], bool]) -> None:
        self._knows, self._has_new = knows, has_new
        self._named: set[str] = set()

    def warnings(self, contents: Sequence[Content], x: Features) -> list[str]:
        """Return lines for the log, about attributes whose type is probably not what their sender meant."""
        if not self._has_new(x):
            return []
        records = (content.values for content in contents if isinstance(content, Record))
        typed = {(name, isinstance(value, str | bool)) for record in records for name, value in record.items()}
        warnings = []
        for name, is_category in sorted(typed) if len(self._named) < MOST_DOUBTS else ():
            if name not in self._named and self._has(name, not is_category) and not self._has(name, is_category):
                self._named.add(name)
                now, before = ("category", "number") if is_category else ("number", "category")
                advice = "for tables, [columns] sets it"
                warnings.append(f"{name[:80]!a} is a {now} here, but was learned as a {before}; {advice}")
        return warnings

    def type_of(self, name: str) -> str | None:
        """Say whether the model has learned this attribute as a "number", as a "category", or not at all."""
        return "number" if self._has(name, False) else "category" if self._has(name, True) else None

    def _has(self, name: str, as_category: bool) -> bool:
        return self._knows(record_features({name: "" if as_category else 0.0}).keys[:1])
