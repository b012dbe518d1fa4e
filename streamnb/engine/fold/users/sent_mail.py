"""The Message-IDs of the mail that users have sent are remembered as hashes, so that replies can be recognised."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from streamnb.arrays.types import Dump

MOST_SENT = 200_000


class SentRecord(NamedTuple):
    """A record has the hashes of a user, and of the Message-ID and From address of a mail that they sent."""

    user: int
    alias: int  # the Message-ID's, as in the ledger
    sender: int
    position: int


class SentRecords:
    """These are the latest records of all users. An erasure makes a new collection."""

    def __init__(self, records: Iterable[SentRecord] = ()) -> None:
        self._by_user: dict[int, dict[int, SentRecord]] = {}  # and by Message-ID, the oldest first
        self._count = 0
        for record in records:
            self.add(record)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[SentRecord]:
        return (record for own in self._by_user.values() for record in own.values())

    def add(self, record: SentRecord) -> bool:
        """Remember a record, and say whether it is new."""
        if record.alias in self._by_user.get(record.user, ()):
            return False
        if self._count == MOST_SENT:
            self._drop_a_tenth()
        self._by_user.setdefault(record.user, {})[record.alias] = record
        self._count += 1
        return True

    def latest(self, user: int, aliases: Iterable[int]) -> int | None:
        """Return the position of the last of these mails that the user sent, if any."""
        own = self._by_user.get(user, {})
        return max((own[alias].position for alias in aliases if alias in own), default=None)

    def without(self, user: int, alias: int, sender: int) -> "SentRecords":
        """Return a collection without the mails that have any of these hashes, under any of their user's names."""
        erased = {alias, *self._by_user.get(user, ())}
        return SentRecords(each for each in self if each.alias not in erased and (not sender or each.sender != sender))

    def dump(self) -> Dump:
        return {"records": np.array(list(self), np.uint64)}

    @classmethod
    def from_dump(cls, dump: Dump) -> "SentRecords":
        return cls(map(SentRecord._make, dump["records"].tolist()))

    def _drop_a_tenth(self) -> None:
        """Those who have most lose their oldest, so that no user can push out another's."""
        ranks = np.sort(np.concatenate([np.arange(len(own)) for own in self._by_user.values()]))
        most = max(int(ranks[MOST_SENT - MOST_SENT // 10]), 1)  # nine tenths of all records rank below this
        kept = list(self._by_user.items())[-MOST_SENT // 2 :]  # in case nearly every user has only one
        self._by_user = {user: dict(islice(own.items(), max(len(own) - most, 0), None)) for user, own in kept}
        self._count = sum(map(len, self._by_user.values()))
