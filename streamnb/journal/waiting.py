"""The labels that wait for their messages, and those whose dead letters are due."""

from collections.abc import Callable
from typing import NamedTuple

from streamnb.arrays.types import Dump
from streamnb.journal.entries import ExpireWaits, WaitingLabel
from streamnb.journal.hashes import hash_alias, hash_name

MOST_WAITING = 200_000
_KEYS = ("time", "id", "label", "by", "user", "model", "place", "until", "hint")


class ExpiredLabel(NamedTuple):
    id: str
    place: str
    cause: str
    error: str


class WaitingLabels:
    """Both `labels` and `expired` are by position, the oldest first."""

    def __init__(self) -> None:
        self.labels: dict[int, WaitingLabel] = {}
        self.expired: dict[int, ExpiredLabel] = {}
        self._by_name: dict[int, dict[int, None]] = {}

    def named(self, name: int) -> list[int]:
        """The positions of those that wait for a message with this id or Message-ID."""
        return list(self._by_name.get(name, ()))

    def has(self, id: str) -> bool:
        return hash_name(id) in self._by_name

    def add(self, position: int, wait: WaitingLabel) -> None:
        self.labels[position] = wait
        for name in _names(wait.id):
            self._by_name.setdefault(name, {})[position] = None

    def take(self, position: int) -> WaitingLabel | None:
        wait = self.labels.pop(position, None)
        for name in _names(wait.id) if wait else ():
            del self._by_name[name][position]
            if not self._by_name[name]:
                del self._by_name[name]
        return wait

    def drop(self, is_dropped: Callable[[WaitingLabel], bool]) -> int:
        return len([self.take(position) for position, wait in list(self.labels.items()) if is_dropped(wait)])

    def expire(self, entry: ExpireWaits) -> None:
        for position in entry.positions:
            if wait := self.take(position):
                error = f"{entry.error}; {wait.hint}" if wait.hint else entry.error
                self.expired[position] = ExpiredLabel(wait.id, wait.place, entry.cause, error)

    def close(self, positions: list[int]) -> None:
        for position in positions:
            self.expired.pop(position, None)

    def dump(self) -> Dump:
        labels = [[position, *(getattr(wait, key) for key in _KEYS)] for position, wait in self.labels.items()]
        return {"labels": labels, "expired": list(self.expired.items())}

    def load(self, state: Dump) -> None:
        for position, *values in state["labels"]:
            self.add(position, WaitingLabel(**dict(zip(_KEYS, values, strict=True))))
        self.expired = {position: ExpiredLabel(*values) for position, values in state["expired"]}


def _names(id: str) -> set[int]:
    return {hash_name(id), hash_alias(id)} - {0}
