"""Users' own opinions of senders, which stand beside the shared counts."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from streamnb.arrays.types import Dump
from streamnb.journal.entries import UserReport
from streamnb.journal.ledger import Teaching

MOST_OPINIONS = 200_000


class Opinion(NamedTuple):
    """What one report said. A label of None withdraws the user's earlier opinion."""

    report: UserReport
    said: Teaching
    position: int
    key: int  # this and the rest are names of the mail that was reported
    id: int
    alias: int
    sender: int


class Opinions:
    """A change of many replaces the index, so that scoring never meets half of it."""

    def __init__(self, opinions: Iterable[Opinion] = ()) -> None:
        self.all: list[Opinion] = []  # the oldest first
        self._by_holder: dict[tuple[int, str], list[Opinion]] = {}  # by source and user
        self._holders = Counter[tuple[int, str | None]]()  # of an opinion in force, by source and label
        for opinion in opinions:
            self.add(opinion)

    def of(self, source: int, user: str) -> list[Opinion]:
        return self._by_holder.get((source, user), [])

    def in_force(self, source: int, user: str, before: int = 2**62) -> Opinion | None:
        """As it was at that position."""
        for each in reversed(self.of(source, user)):
            if each.position < before and not each.said.is_undone:
                return each if each.said.label else None
        return None

    def holders(self, source: int, label: str) -> int:
        """How many users have this opinion of the source."""
        return self._holders[source, label]

    def listed(self) -> list[Opinion]:
        """All that are in force, the newest first."""
        held = filter(None, (self.in_force(source, user) for source, user in self._by_holder))
        return sorted(held, key=lambda each: -each.position)

    def add(self, opinion: Opinion) -> None:
        if len(self.all) == MOST_OPINIONS:
            self._become(self.all[MOST_OPINIONS // 10 :])
        source, user = opinion.report.source, opinion.report.user
        if not opinion.said.is_undone:
            if replaced := self.in_force(source, user):
                self._holders[source, replaced.said.label] -= 1
            self._holders[source, opinion.said.label] += 1
        self.all.append(opinion)
        self._by_holder.setdefault((source, user), []).append(opinion)

    def undo(self, is_undone: Callable[[Opinion], bool]) -> int:
        """Returns how many. They are remembered, in case they are replayed."""
        undone = {at for at, each in enumerate(self.all) if not each.said.is_undone and is_undone(each)}
        if undone:
            self._become(
                each._replace(said=each.said._replace(is_undone=True)) if at in undone else each
                for at, each in enumerate(self.all)
            )
        return len(undone)

    def erase(self, is_erased: Callable[[Opinion], bool]) -> int:
        erased = sum(is_erased(each) and not each.said.is_undone for each in self.all)
        self._become(each for each in self.all if not is_erased(each))
        return erased

    def dump(self) -> Dump:
        return {"all": self.all}

    def load(self, state: Dump) -> None:
        self._become(Opinion(UserReport(*report), Teaching(*said), *names) for report, said, *names in state["all"])

    def _become(self, opinions: Iterable[Opinion]) -> None:
        other = Opinions(opinions)
        self.all, self._by_holder, self._holders = other.all, other._by_holder, other._holders
