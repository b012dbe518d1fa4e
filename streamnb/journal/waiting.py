"""On Kafka no replica has seen every message, so a late label stays open while they all look for its content."""

import math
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
MOST_CLOSED = 200_000  # withdrawn and expired labels that are remembered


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


class ClassRename(NamedTuple):
    """A model's class was renamed or merged at this position, while labels were open."""

    position: int
    model: str
    old: str
    new: str


class WaitingLabels(Owned):
    """The open labels are in `labels`, by position. They are closed when they expire or are withdrawn.

    An open label waits until it is `taught` to its target, and even then a better target may replace that. One that
    has a target and isn't taught means a lesson that has left the ledger. Those that are due a dead letter are in
    `expired`. Those that end untaught are remembered, so that they find no later content when they are read again.
    """

    def __init__(self) -> None:
        super().__init__()
        self.labels: dict[int, WaitingLabel] = {}
        self.targets: dict[int, Target] = {}
        self.taught: dict[int, None] = {}  # the oldest first
        self.expired: dict[int, ExpiredLabel] = {}
        self._deadlines: dict[int, float] = {}  # the oldest first
        self._renames: list[ClassRename] = []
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
            if not is_taught:
                self._remember(wait, deadline=0.0)

    def deadline(self, place: str, id: str, label: str) -> float:
        """Return the time by which a label's content must have arrived: when it expired, or 0 if it was withdrawn."""
        return self._deadlines.get(_identity(place, id, label), math.inf) if self._deadlines else math.inf

    def note_rename(self, rename: ClassRename) -> None:
        self.check_owner()
        oldest = next(iter(self.labels), math.inf)
        self._renames = [each for each in (*self._renames, rename) if each.position > oldest]

    def present_name(self, position: int, model: str, label: str) -> str:
        """Return the name that an open label's class has now. Its name of then may have gone to another class."""
        for rename in self._renames:
            if rename.position > position and (rename.model, rename.old) == (model, label):
                label = rename.new
        return label

    def expire(self, position: int, cause: str, error: str) -> None:
        """Close an open label that isn't taught, and note that it is due a dead letter."""
        wait = self.close(position)
        self._remember(wait, wait.until)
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
            "deadlines": list(self._deadlines.items()),
            "renames": self._renames,
        }

    def load(self, state: Dump) -> None:
        for position, values in state["labels"]:
            self.add(position, WaitingLabel.from_dump(values))
        for position, (model, key, id, arrival, time) in state["targets"]:
            self.targets[position] = Target(model, key, id, Arrival(*arrival), time)
        self.taught, self._deadlines = dict.fromkeys(state["taught"]), dict(state["deadlines"])
        self._renames = list(map(ClassRename._make, state["renames"]))
        self.expired = {position: ExpiredLabel(*values) for position, values in state["expired"]}

    def _remember(self, wait: WaitingLabel, deadline: float) -> None:
        """Only a feed's labels are read again."""
        if wait.is_feed:
            identity = _identity(wait.place, wait.id, wait.label)
            self._deadlines[identity] = min(deadline, self._deadlines.get(identity, math.inf))
        if len(self._deadlines) > MOST_CLOSED:
            self._deadlines = dict(islice(self._deadlines.items(), MOST_CLOSED // 10, None))


def _hashes(id: str) -> set[int]:
    return {hash_name(id), hash_alias(id)} - {0}


def _identity(place: str, id: str, label: str) -> int:
    """A place alone isn't enough, since a topic that is made again has other records at the same places."""
    return hash_name(f"{place} {id} {label}")
