"""The latest requests to forget an id are remembered, since a label that was sent before one may be read after it."""

from collections.abc import Callable
from itertools import islice

from streamnb.arrays.types import Dump
from streamnb.journal import codec
from streamnb.journal.entries import ForgetId
from streamnb.messages.arrival import Arrival
from streamnb.ownership import Owned

MOST_IDS, MOST_OF_ONE_ID = 20_000, 8


class RecentForgets(Owned):
    """These are forgets that have an arrival, by the hash of their id, the oldest first."""

    def __init__(self) -> None:
        super().__init__()
        self._by_id: dict[int, list[ForgetId]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_id)

    def add(self, entry: ForgetId) -> None:
        self.check_owner()
        others = [each for each in self._by_id.pop(entry.id, ()) if each.arrival != entry.arrival]
        self._by_id[entry.id] = [*others, entry][-MOST_OF_ONE_ID:]
        if len(self._by_id) > MOST_IDS:
            self._by_id = dict(islice(self._by_id.items(), MOST_IDS // 10, None))

    def after(self, id: int, arrival: Arrival) -> list[ForgetId]:
        """Return the forgets of this id that arrived later."""
        return [each for each in self._by_id.get(id, ()) if each.arrival and arrival.is_before(each.arrival)]

    def remove(self, fits: Callable[[ForgetId], bool]) -> None:
        self.check_owner()
        kept = ((id, [each for each in entries if not fits(each)]) for id, entries in self._by_id.items())
        self._by_id = {id: entries for id, entries in kept if entries}

    def dump(self) -> Dump:
        return {"entries": [codec.to_frame(entry) for entries in self._by_id.values() for entry in entries]}

    def load(self, dump: Dump) -> None:
        for entry in map(codec.from_frame, dump["entries"]):
            assert isinstance(entry, ForgetId)
            self.add(entry)
