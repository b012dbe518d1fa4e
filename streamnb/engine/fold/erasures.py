"""Erasures are remembered by their hashes, so that a feed which is read again doesn't bring their messages back."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamnb.arrays.types import Dump
from streamnb.journal.hashes import hash_name
from streamnb.messages.arrival import CLOCK_SKEW_SECONDS
from streamnb.ownership import Owned

MOST_ERASURES = 10_000
MOST_MESSAGE_HASHES = 400_000


class Erasure(NamedTuple):
    """An erasure was asked for with these hashes, of which 0 stands for none."""

    position: int
    time: float
    id: int
    alias: int
    sender: int
    user: int

    @property
    def hashes(self) -> list[int]:
        return list(filter(None, (self.id, self.alias, self.sender, self.user)))


class Erasures(Owned):
    """These are the latest erasures, and the hashes of the messages that they are known to have removed.

    An erasure covers what was written before it. It is no ban: a person's later messages are treated like any others.
    """

    def __init__(self) -> None:
        super().__init__()
        self._latest: list[Erasure] = []
        self._times: dict[int, float] = {}  # of the last erasure that was asked for with each hash
        self._messages: dict[int, float] = {}  # when each key, label, id or Message-ID was removed, the oldest first

    def __bool__(self) -> bool:
        return bool(self._latest)

    def add(self, erasure: Erasure, message_hashes: Iterable[int]) -> None:
        self.check_owner()
        self._use([*self._latest[1 - MOST_ERASURES :], erasure])
        self._messages |= dict.fromkeys(message_hashes, erasure.time)
        if len(self._messages) > MOST_MESSAGE_HASHES:
            self._messages = dict(list(self._messages.items())[-MOST_MESSAGE_HASHES:])

    def cover(self, hashes: Iterable[int], key: int, written: float, now: float) -> bool:
        """Say whether the message with these hashes was erased. It was written at this time at the latest.

        A file that has grown since the erasure has a later time, so a message is recognised by its key too.
        """
        times = [self._times[hash] for hash in hashes if hash in self._times]
        return bool(times) and (key in self._messages or _is_older(written, times, now))

    def cover_label(self, hashes: Iterable[int], keys: list[int], written: float, now: float) -> bool:
        """Say whether a late label was erased, or is older than an erasure of its message or of its user."""
        times = [known[hash] for hash in hashes for known in (self._times, self._messages) if hash in known]
        return any(key in self._messages for key in keys) or _is_older(written, times, now)

    def since(self, position: int) -> list[int]:
        """Return the hashes that were erased at this position or later, as far as they are remembered."""
        if not self._latest or self._latest[-1].position < position:
            return []
        return [hash for erasure in self._latest if erasure.position >= position for hash in erasure.hashes]

    def are_complete_since(self, position: int) -> bool:
        return len(self._latest) < MOST_ERASURES or self._latest[0].position < position

    def dump(self) -> Dump:
        hashes, times = np.array(list(self._messages), np.uint64), np.array(list(self._messages.values()), np.float64)
        return {"latest": self._latest, "messages": hashes, "times": times}

    def load(self, dump: Dump) -> None:
        self._use(list(map(Erasure._make, dump["latest"])))
        self._messages = dict(zip(dump["messages"].tolist(), dump["times"].tolist(), strict=True))

    def _use(self, latest: list[Erasure]) -> None:
        self._latest = latest
        self._times = {hash: erasure.time for erasure in latest for hash in erasure.hashes}


def label_key(name: int, place: int, label: str) -> int:
    """Hash a label for the id or Message-ID with this hash, so that it is recognised when its place is read again."""
    return hash_name(f"{name} {place} {label.strip().casefold()}")


def _is_older(written: float, erased: list[float], now: float) -> bool:
    """An erasure from the future was dated by a wrong clock, and its time would cover all that is written today."""
    return any(written < time < now + CLOCK_SKEW_SECONDS for time in erased)
