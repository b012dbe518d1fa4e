"""Lessons that come sorted by class mislead a model that learns from its mistakes, so they are mixed and relearned."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from streamnb.arrays.types import Dump

SHORT_RUN = 12_000


class SortedRun(NamedTuple):
    """A sorted run is a model's latest lessons, as far back as they came from sorted inputs, one after another."""

    labels: Counter[str]
    unmixed: int = 0  # how many of them came since they were last mixed
    model_lessons: int = 0  # how many lessons the model had after the last input

    @classmethod
    def from_dump(cls, dump: Dump) -> "SortedRun":
        return cls(Counter(dump["labels"]), dump["unmixed"], dump["total"])

    @property
    def is_due(self) -> bool:
        """Whether the run should be mixed now.

        A long run is mixed only once an eighth of it is new. Otherwise many small inputs would take quadratic time.
        """
        total = self.labels.total()
        return len(self.labels) > 1 and (total <= SHORT_RUN or 8 * self.unmixed >= total)

    def extended(self, block: Mapping[str, int], model_lessons: int) -> "SortedRun":
        """Return the run after another sorted input. `model_lessons` includes that input's."""
        size = sum(block.values())
        if abs(model_lessons - size - self.model_lessons) > size:  # as many other lessons have come in between
            return SortedRun(Counter(block), size, model_lessons)
        return SortedRun(self.labels + Counter(block), self.unmixed + size, model_lessons)

    def dump(self) -> Dump:
        return {"labels": dict(self.labels), "unmixed": self.unmixed, "total": self.model_lessons}
