"""The ledger's rules for the entries that release 1 wrote. They never change, or old journals would fold otherwise."""

from collections.abc import Iterable

from streamnb.engine.fold.rules import Rules
from streamnb.journal.ledger import Ledger, Teaching

MOST_TEACHINGS = 8
SWEEP_EVERY = 1000


class RulesOfRelease1(Rules):
    """The ledger's size counts positions, and a lesson keeps its first teaching and its seven latest."""

    version = 1
    keeps_agreement = False

    def bounded(self, teachings: list[Teaching]) -> tuple[Teaching, ...]:
        if len(teachings) > MOST_TEACHINGS:
            del teachings[1]
        return tuple(teachings)

    def after_lessons(self, ledger: Ledger) -> None:
        pass

    def after_entry(self, ledgers: Iterable[Ledger], position: int) -> None:
        for ledger in ledgers:
            ledger.floor = max(ledger.floor, position - self.ledger_entries)
            if position % SWEEP_EVERY == 0:
                ledger.sweep()
