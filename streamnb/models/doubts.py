"""A number and a category of one name are two attributes, and a table's types are guessed file by file."""

from collections.abc import Callable, Sequence

from streamnb.features.contents import Content
from streamnb.features.fields import Fields
from streamnb.features.sparse import Keys
from streamnb.features.v1.records import record_features

MOST_DOUBTS = 100


class Retyping:
    """Names each attribute that comes with another type than it was learned with, once.

    `knows` says whether the model has learned the attribute with this key, given as an array of one.
    """

    def __init__(self, knows: Callable[[Keys], bool]) -> None:
        self._knows = knows
        self._named: set[str] = set()

    def doubts(self, contents: Sequence[Content]) -> list[str]:
        records = (content.values for content in contents if isinstance(content, Fields))
        typed = {(name, isinstance(value, str | bool)) for record in records for name, value in record.items()}
        doubts = []
        for name, is_category in sorted(typed) if len(self._named) < MOST_DOUBTS else ():
            if name not in self._named and self._has(name, not is_category) and not self._has(name, is_category):
                self._named.add(name)
                now, before = ("category", "number") if is_category else ("number", "category")
                advice = "for tables, [columns] sets it"
                doubts.append(f"{name[:80]!a} is a {now} here, but was learned as a {before}; {advice}")
        return doubts

    def type_of(self, name: str) -> str | None:
        return "number" if self._has(name, False) else "category" if self._has(name, True) else None

    def _has(self, name: str, as_category: bool) -> bool:
        return self._knows(record_features({name: "" if as_category else 0.0}).keys[:1])
