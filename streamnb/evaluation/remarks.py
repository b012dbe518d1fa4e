"""The report repeats the warnings and refusals that the terminal shows, since its figures may depend on them."""

from collections import Counter
from collections.abc import Iterator

from streamnb.evaluation.tables import ReportTable

MOST_TEXTS = 100
_WHERE = ", as the last table on this page says"


class Remarks:
    """`warnings` are about whole inputs. What is said of single messages is counted by its text."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.refused = self._warned = 0
        self._counts: Counter[tuple[bool, str]] = Counter()
        self._first_places: dict[tuple[bool, str], str] = {}

    def add(self, place: str, text: str, is_refusal: bool) -> None:
        self.refused, self._warned = self.refused + is_refusal, self._warned + (not is_refusal)
        if (is_refusal, text) in self._counts or len(self._counts) < MOST_TEXTS:
            self._counts[is_refusal, text] += 1
            self._first_places.setdefault((is_refusal, text), place)

    @property
    def summary(self) -> list[str]:
        """The lines that a reader should see before any figure."""
        refused = [f"refused messages are left out of all figures: {self.refused:,}{_WHERE}"] if self.refused else []
        warned = [f"messages that need a look: {self._warned:,}{_WHERE}"] if self._warned else []
        return [*list(dict.fromkeys(self.warnings))[:MOST_TEXTS], *refused, *warned]

    def tables(self) -> Iterator[ReportTable]:
        rows = [
            (f"{'refused' if is_refusal else 'warning'}: {text}", count, self._first_places[is_refusal, text])
            for (is_refusal, text), count in self._counts.most_common()
        ]
        others = self.refused + self._warned - self._counts.total()
        note = f"The terminal has {others:,} more, with other texts." if others else ""
        if rows:
            yield ReportTable("Refusals and warnings", ("what was said", "messages", "the first"), rows, note)
