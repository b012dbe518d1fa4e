"""Lessons that come sorted by class mislead a model that learns from its mistakes, so they are learned again, mixed."""

from collections import Counter
from collections.abc import Mapping

from streamnb.arrays.types import Dump

SHORT_RUN = 12_000


class SortedRun:
    """The model's latest lessons, as far back as they came from inputs that were sorted, one after another."""

    def __init__(self) -> None:
        self.labels: Counter[str] = Counter()
        self.unmixed = 0  # of those, the ones that came since they were last mixed
        self._total = 0  # the model's lessons after the last input

    @property
    def is_due(self) -> bool:
        """A long run not after every input, or many small ones would take the square of their number."""
        total = self.labels.total()
        return len(self.labels) > 1 and (total <= SHORT_RUN or 8 * self.unmixed >= total)

    def extend(self, block: Mapping[str, int], total: int) -> None:
        """`total` is the model's lessons, with the block."""
        size = sum(block.values())
        if abs(total - size - self._total) > size:  # as many others have come in between
            self.labels, self.unmixed = Counter(), 0
        self.labels.update(block)
        self.unmixed, self._total = self.unmixed + size, total

    def dump(self) -> Dump:
        return {"labels": dict(self.labels), "unmixed": self.unmixed, "total": self._total}

    def load(self, state: Dump) -> None:
        self.labels, self.unmixed, self._total = Counter(state["labels"]), state["unmixed"], state["total"]
