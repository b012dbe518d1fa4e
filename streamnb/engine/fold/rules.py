"""What the ledger remembers, and for how long."""

from collections import Counter
from collections.abc import Iterable

from streamnb.journal.ledger import Ledger, Teaching

LEDGER_ENTRIES = 100_000
MOST_TEACHINGS = 256  # of one lesson


class Rules:
    version = 2
    keeps_agreement = True  # whether a teacher who gives the label in force is remembered too

    def __init__(self, ledger_entries: int = LEDGER_ENTRIES) -> None:
        self.ledger_entries = ledger_entries

    def bounded(self, teachings: list[Teaching]) -> tuple[Teaching, ...]:
        """Whoever has said most gives way, and keeps the first. So nobody can push out another's word."""
        if len(teachings) > MOST_TEACHINGS:
            ((teacher, said),) = Counter(teaching.teacher for teaching in teachings).most_common(1)
            own = [place for place, teaching in enumerate(teachings) if teaching.teacher == teacher]
            agreeing = (at for at in range(1, len(teachings) - 1) if teachings[at].serial == teachings[at - 1].serial)
            del teachings[own[1] if said > 2 else own[0] if said > 1 else next(agreeing, 0)]
        return tuple(teachings)

    def after_lessons(self, ledger: Ledger) -> None:
        ledger.expire(self.ledger_entries)

    def after_entry(self, ledgers: Iterable[Ledger], position: int) -> None:
        pass
