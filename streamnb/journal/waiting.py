"""On Kafka no replica has seen every message, so a late label stays open while they all look for its content."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from streamnb.arrays.types import Dump
from streamnb.journal.entries import WaitingLabel
from streamnb.journal.hashes import hash_alias, hash_name
from streamnb.messages.arrival import Arrival
from streamnb.ownership import Owned

MOST_WAITING = 200_000
MOST_TAUGHT = 50_000  # beyond this, the labels that were taught longest ago are closed early
MOST_WITHDRAWN = 200_000


class Target(NamedTuple):
    """A target is the best content that has been found for an open label so far."""

    model: str
    key: int
    id: int
    arrival: Arrival
    time: float  # of the label's teaching in the ledger


class ExpiredLabel(NamedTuple):
    """This label has waited in vain, and is due a dead letter."""

    id: str
    place: str
    cause: str
    error: str


class WaitingLabels(Owned):
    """The open labels are in `labels`, by position. They are closed when they expire or are withdrawn.

    An open label waits until it is `taught` to its target, and even then a better target may replace that. One that
    has a target and isn't taught means a lesson that has left the ledger. Those that are due a dead letter are in
    `expired`. Those that were withdrawn are remembered, so that they don't come back when their feed is read again.
    """

    def __init__(self) -> None:
        super().__init__()
        self.labels: dict[int, WaitingLabel] = {}
        self.targets: dict[int, Target] = {}
        self.taught: dict[int, None] = {}  # the oldest first
        self.expired: dict[int, ExpiredLabel] = {}
        self._withdrawn: dict[int, None] = {}
        self._by_hash: dict[int, list[int]] = {}

    @property
    def count(self) -> int:
        """The number of labels that still wait."""
        return len(self.labels) - len(self.taught)

    def open_for(self, hash: int) -> list[int]:
        """Return the positions of the open labels for a message with this hash of an id or Message-ID."""
        return list(self._by_hash.get(hash, ()))

    def may_be_for(self, position: int, model: str | None) -> bool:
        """Say whether an open label concerns the named model. Where either names none, it does."""
        own = self.targets[position].model if position in self.targets else self.labels[position].model
        return None in (model, own) or model == own

    def add(self, position: int, wait: WaitingLabel) -> None:
        self.check_owner()
        self.labels[position] = wait
        for hash in _hashes(wait.id):
            self._by_hash.setdefault(hash, []).append(position)

    def aim(self, position: int, target: Target, is_taught: bool) -> None:
        """Give an open label another target."""
        self.check_owner()
        self.targets[position] = target
        self.taught.pop(position, None)
        if is_taught:
            self.taught[position] = None

    def close_oldest(self) -> None:
        """Keep the number of open labels that are taught within its limit."""
        if len(self.taught) > MOST_TAUGHT:
            for position in list(islice(self.taught, len(self.taught) - MOST_TAUGHT * 9 // 10)):
                self.close(position)

    def close(self, position: int) -> WaitingLabel:
        """Remove and return an open label. Wherever it is taught, it stays."""
        self.check_owner()
        wait = self.labels.pop(position)
        self.targets.pop(position, None)
        self.taught.pop(position, None)
        for hash in _hashes(wait.id):
            self._by_hash[hash].remove(position)
            if not self._by_hash[hash]:
                del self._by_hash[hash]
        return wait

    def matching(self, fits: Callable[[int, WaitingLabel], bool]) -> list[int]:
        """Return the positions of the open labels that fit."""
        return [position for position, wait in self.labels.items() if fits(position, wait)]

    def withdraw(self, positions: Iterable[int]) -> None:
        """Close these labels for good. The ledger remembers those that were taught, and the others are noted here."""
        for position in positions:
            is_taught, wait = position in self.taught, self.close(position)
            if not is_taught and wait.is_feed:
                self._withdrawn[_identity(wait.place, wait.id, wait.label)] = None
        if len(self._withdrawn) > MOST_WITHDRAWN:
            self._withdrawn = dict.fromkeys(list(self._withdrawn)[-MOST_WITHDRAWN:])

    def was_withdrawn(self, place: str, id: str, label: str) -> bool:
        return bool(self._withdrawn) and _identity(place, id, label) in self._withdrawn

    def expire(self, position: int, cause: str, error: str) -> None:
        """Close an open label that isn't taught, and note that it is due a dead letter."""
        wait = self.close(position)
        self.expired[position] = ExpiredLabel(
            wait.id, wait.place, cause, f"{error}; {wait.hint}" if wait.hint else error
        )

    def drop_expired(self, positions: Iterable[int]) -> None:
        self.check_owner()
        for position in positions:
            self.expired.pop(position, None)

    def dump(self) -> Dump:
        return {
            "labels": [[position, wait.dump()] for position, wait in self.labels.items()],
            "targets": list(self.targets.items()),
            "taught": list(self.taught),
            "expired": list(self.expired.items()),
            "withdrawn": list(self._withdrawn),
        }

    def load(self, state: Dump) -> None:
        for position, values in state["labels"]:
            self.add(position, WaitingLabel.from_dump(values))
        for position, (model, key, id, arrival, time) in state["targets"]:
            self.targets[position] = Target(model, key, id, Arrival(*arrival), time)
        self.taught, self._withdrawn = dict.fromkeys(state["taught"]), dict.fromkeys(state["withdrawn"])
        self.expired = {position: ExpiredLabel(*values) for position, values in state["expired"]}


def _hashes(id: str) -> set[int]:
    return {hash_name(id), hash_alias(id)} - {0}


def _identity(place: str, id: str, label: str) -> int:
    """A place alone isn't enough, since a topic that is made again has other records at the same places."""
    return hash_name(f"{place} {id} {label}")
