"""Users' own opinions of senders, which stand beside the shared counts."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from streamnb.journal.entries import Report
from streamnb.journal.ledger import Teaching
from streamnb.models.table import State

MOST_OPINIONS = 200_000


class Opinion(NamedTuple):
    """What one report said. A label of None withdraws the user's earlier opinion."""

    report: Report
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
        self._by_source: dict[int, list[Opinion]] = {}
        for opinion in opinions:
            self.add(opinion)

    def of(self, source: int) -> list[Opinion]:
        return self._by_source.get(source, [])

    def in_force(self, source: int, before: int = 2**62) -> dict[str, Opinion]:
        """By user, as they were at that position."""
        latest = {
            each.report.user: each for each in self.of(source) if each.position < before and not each.said.is_undone
        }
        return {user: each for user, each in latest.items() if each.said.label}

    def listed(self) -> list[Opinion]:
        """All that are in force, the newest first."""
        held = (each for source in self._by_source for each in self.in_force(source).values())
        return sorted(held, key=lambda each: -each.position)

    def add(self, opinion: Opinion) -> None:
        if len(self.all) == MOST_OPINIONS:
            self._become(self.all[MOST_OPINIONS // 10 :])
        self.all.append(opinion)
        self._by_source.setdefault(opinion.report.source, []).append(opinion)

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

    def dump(self) -> State:
        return {"all": self.all}

    def load(self, state: State) -> None:
        self._become(Opinion(Report(*report), Teaching(*said), *names) for report, said, *names in state["all"])

    def _become(self, opinions: Iterable[Opinion]) -> None:
        other = Opinions(opinions)
        self.all, self._by_source = other.all, other._by_source
