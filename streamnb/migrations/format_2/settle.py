"""Releases 1 and 2 learned a sorted input's lessons again, shuffled, at the entry that ended the input."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, groupby, takewhile

from streamnb.journal.entries import Entry, Relearn
from streamnb.migrations.incomplete import IncompleteEntry, StoredModel, StoredState

LONG_RUN = 20  # so many lessons of one class in a row counted as sorted


@dataclass(frozen=True, kw_only=True)
class Settle(IncompleteEntry):
    """`blocks` counts the input's lessons by model and label, if they came sorted by class.

    Release 1 shuffled only a filter that had got half of a class in this way. Release 2 also `mixes_runs`.
    """

    blocks: dict[str, dict[str, int]]
    mixes_runs: bool

    def completed(self, models: Mapping[str, StoredModel]) -> Entry:
        blocks = {name: self.blocks.get(name) or self.blocks.get(each.leader or "") for name, each in models.items()}
        keys = {name: self._shuffled(models[name].state, block) for name, block in blocks.items() if block}
        return Relearn(time=self.time, keys=keys)

    def _shuffled(self, state: StoredState, block: dict[str, int]) -> list[int]:
        """Return the keys of the lessons that were shuffled: all, or the latest as far back as they are sorted."""
        kind, classes = state.classifier.settings.kind, state.classifier.classes
        lessons = [each for each in map(state.ledger.get, state.ledger.keys().tolist()) if each and each.label]
        if (
            kind == "filter"
            and len(classes) == 2
            and any(2 * count >= classes[label] for label, count in block.items())
        ):
            return [lesson.key for lesson in lessons]
        if not self.mixes_runs or kind not in ("filter", "margin"):
            return []
        earlier = lessons[: -sum(block.values())]
        inputs = (list(each) for _, each in groupby(earlier[::-1], lambda lesson: lesson.teachings[0].action))
        sorted_inputs = takewhile(lambda each: _is_sorted([lesson.label for lesson in each]), inputs)
        run = lessons[len(earlier) - len(list(chain(*sorted_inputs))) :]
        return [lesson.key for lesson in run] if len({lesson.label for lesson in run}) > 1 else []


def _is_sorted(labels: list[str | None]) -> bool:
    return len(list(groupby(labels))) == len(Counter(labels)) <= len(labels) / LONG_RUN
