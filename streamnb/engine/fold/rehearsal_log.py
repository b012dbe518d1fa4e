"""The rehearsal log lets an undo take back the rehearsals that a teacher's lessons caused, as well as those lessons."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streamnb.arrays.types import Dump
from streamnb.journal.ledger import Teaching

KEPT, SPARE = 40_000, 10_000  # once it holds both, it drops the oldest down to KEPT


class Rehearsal(NamedTuple):
    """One lesson was rehearsed because of another lesson's teaching. It had this `receipt` before."""

    position: int  # of the rehearsed lesson, whose teaching with this serial was in force
    serial: int
    teacher: int  # this and the next two are of the cause
    action: int
    time: float
    receipt: Sequence[float]

    @property
    def cause(self) -> Teaching:
        return Teaching(None, self.teacher, self.action, 0, self.time)


_TYPES = dict(zip(Rehearsal._fields, ("i8", "i8", "u8", "u8", "f8", "f8"), strict=True))


class RehearsalLog:
    """The log holds the latest rehearsals of lessons from another command or teacher, the oldest first."""

    def __init__(self, rehearsals: Sequence[Rehearsal] = ()) -> None:
        self._rehearsals = list(rehearsals)

    def add(self, rehearsal: Rehearsal) -> None:
        self._rehearsals.append(rehearsal)
        if len(self._rehearsals) > KEPT + SPARE:
            del self._rehearsals[:-KEPT]

    def take(self, fits: Callable[[Teaching], bool]) -> list[Rehearsal]:
        """Remove the rehearsals whose causes fit, and return the first of them for each lesson."""
        firsts: dict[tuple[int, int], Rehearsal] = {}
        kept = []
        for each in self._rehearsals:
            if fits(each.cause):
                firsts.setdefault((each.position, each.serial), each)
            else:
                kept.append(each)
        self._rehearsals = kept
        return list(firsts.values())

    def copy(self) -> "RehearsalLog":
        return RehearsalLog(self._rehearsals)

    def dump(self) -> Dump:
        return {
            name: np.array([each[at] for each in self._rehearsals], kind)
            for at, (name, kind) in enumerate(_TYPES.items())
        }

    def load(self, state: Dump) -> None:
        columns = [state[name].tolist() for name in _TYPES]
        self._rehearsals = list(map(Rehearsal._make, zip(*columns, strict=True)))
