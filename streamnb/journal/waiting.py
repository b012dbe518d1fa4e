"""On Kafka a label may come before its message. It waits here, until it is taught or has its dead letter."""

from collections.abc import Callable
from typing import NamedTuple

from streamnb.arrays.types import Dump
from streamnb.journal.entries import ExpireWaits, WaitingLabel
from streamnb.journal.hashes import hash_alias, hash_name
from streamnb.ownership import Owned

MOST_WAITING = 200_000
_KEYS = ("time", "id", "label", "by", "user", "model", "place", "until", "hint")


class ExpiredLabel(NamedTuple):
    """This label has waited in vain, and is due a dead letter."""

    id: str
    place: str
    cause: str
    error: str


class WaitingLabels(Owned):
    """The labels that wait are in `labels`, and then in `expired`. Both are by position, the oldest first."""

    def __init__(self) -> None:
        super().__init__()
        self.labels: dict[int, WaitingLabel] = {}
        self.expired: dict[int, ExpiredLabel] = {}
        self._by_hash: dict[int, dict[int, None]] = {}

    def waiting_for(self, hash: int) -> list[int]:
        """Return the positions of the labels that wait for a message with this hash of an id or Message-ID."""
        return list(self._by_hash.get(hash, ()))

    def has(self, id: str) -> bool:
        return hash_name(id) in self._by_hash

    def add(self, position: int, wait: WaitingLabel) -> None:
        self.check_owner()
        self.labels[position] = wait
        for hash in _hashes(wait.id):
            self._by_hash.setdefault(hash, {})[position] = None

    def take(self, position: int) -> WaitingLabel | None:
        """Remove and return the label at this position, if it still waits."""
        self.check_owner()
        wait = self.labels.pop(position, None)
        for hash in _hashes(wait.id) if wait else ():
            del self._by_hash[hash][position]
            if not self._by_hash[hash]:
                del self._by_hash[hash]
        return wait

    def matching(self, fits: Callable[[WaitingLabel], bool]) -> list[int]:
        """Return the positions of the labels that fit."""
        return [position for position, wait in self.labels.items() if fits(wait)]

    def drop(self, positions: list[int]) -> None:
        for position in positions:
            self.take(position)

    def expire(self, entry: ExpireWaits) -> None:
        for position in entry.positions:
            if wait := self.take(position):
                error = f"{entry.error}; {wait.hint}" if wait.hint else entry.error
                self.expired[position] = ExpiredLabel(wait.id, wait.place, entry.cause, error)

    def close(self, positions: list[int]) -> None:
        self.check_owner()
        for position in positions:
            self.expired.pop(position, None)

    def dump(self) -> Dump:
        labels = [[position, *(getattr(wait, key) for key in _KEYS)] for position, wait in self.labels.items()]
        return {"labels": labels, "expired": list(self.expired.items())}

    def load(self, state: Dump) -> None:
        for position, *values in state["labels"]:
            self.add(position, WaitingLabel(**dict(zip(_KEYS, values, strict=True))))
        self.expired = {position: ExpiredLabel(*values) for position, values in state["expired"]}


def _hashes(id: str) -> set[int]:
    return {hash_name(id), hash_alias(id)} - {0}
