"""Users may have their own opinions of senders, which stand beside the shared counts."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from streamnb.arrays.types import Dump
from streamnb.journal.entries import UserReport
from streamnb.journal.ledger import Teaching

MOST_OPINIONS = 200_000


class Opinion(NamedTuple):
    """An opinion is what one user's report said. A label of None withdraws the user's earlier opinion."""

    report: UserReport
    teaching: Teaching
    position: int
    key: int  # this and the rest are hashes of the mail that was reported
    id: int
    alias: int
    sender: int


class Opinions:
    """These are all users' opinions under one model's name. An undo or an erasure makes a new collection."""

    def __init__(self, opinions: Iterable[Opinion] = ()) -> None:
        self.all: list[Opinion] = []  # the oldest first
        self._by_holder: dict[tuple[int, str], list[Opinion]] = {}  # by source and user
        self._holders = Counter[tuple[int, str | None]]()  # of an opinion in force, by source and label
        for opinion in opinions:
            self.add(opinion)

    def of(self, source: int, user: str) -> list[Opinion]:
        """Return all that this user has said of this source, the oldest first."""
        return self._by_holder.get((source, user), [])

    def in_force(self, source: int, user: str, before: int = 2**62) -> Opinion | None:
        """Return the user's opinion of the source, as it was before that position."""
        for each in reversed(self.of(source, user)):
            if each.position < before and not each.teaching.is_undone:
                return each if each.teaching.label else None
        return None

    def holders(self, source: int, label: str) -> int:
        """Count the users who have this opinion of the source."""
        return self._holders[source, label]

    def listed(self) -> list[Opinion]:
        """Return the opinions in force, the newest first."""
        held = filter(None, (self.in_force(source, user) for source, user in self._by_holder))
        return sorted(held, key=lambda each: -each.position)

    def add(self, opinion: Opinion) -> None:
        if len(self.all) == MOST_OPINIONS:
            self._become(self.all[MOST_OPINIONS // 10 :])
        source, user = opinion.report.source, opinion.report.user
        if not opinion.teaching.is_undone:
            if replaced := self.in_force(source, user):
                self._holders[source, replaced.teaching.label] -= 1
            self._holders[source, opinion.teaching.label] += 1
        self.all.append(opinion)
        self._by_holder.setdefault((source, user), []).append(opinion)

    def count(self, fits: Callable[[Opinion], bool]) -> int:
        """Count the opinions that fit, and haven't been undone."""
        return sum(not each.teaching.is_undone and fits(each) for each in self.all)

    def with_undone(self, fits: Callable[[Opinion], bool]) -> "Opinions":
        """Return a collection in which those that fit are undone. They are remembered, in case they are replayed."""
        return Opinions(
            each._replace(teaching=each.teaching._replace(is_undone=True)) if fits(each) else each for each in self.all
        )

    def without(self, fits: Callable[[Opinion], bool]) -> "Opinions":
        """Return a collection that has no trace of those that fit."""
        return Opinions(each for each in self.all if not fits(each))

    def dump(self) -> Dump:
        return {"all": self.all}

    @classmethod
    def from_dump(cls, state: Dump) -> "Opinions":
        return cls(Opinion(UserReport(*report), Teaching(*said), *rest) for report, said, *rest in state["all"])

    def _become(self, opinions: Iterable[Opinion]) -> None:
        other = Opinions(opinions)
        self.all, self._by_holder, self._holders = other.all, other._by_holder, other._holders
