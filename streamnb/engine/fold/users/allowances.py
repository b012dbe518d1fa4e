"""Each user has a daily allowance for reports that differ from the filter's verdict.

It bounds how far one user, by a careless select-all or on purpose, can move the filter that all share.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from streamnb.arrays.types import Dump

DAY = 86_400
AGAINST_THE_VERDICT, OF_UNSURE_MAIL = 10, 1  # what a report costs
ALLOWANCE = 10 * AGAINST_THE_VERDICT


class Charge(NamedTuple):
    """A charge is what one report cost. It has the teacher, action and time by which an undo finds the report."""

    user: str
    cost: int
    key: int  # of the mail
    teacher: int
    action: int
    time: float


class Allowances:
    """These are the users' charges of the last day. An undo or an erasure makes a new collection."""

    def __init__(self, charges: Iterable[Charge] = ()) -> None:
        self._by_user: dict[str, list[Charge]] = {}  # the user who was charged last is last
        for charge in charges:
            self._by_user.setdefault(charge.user, []).append(charge)

    def charge(self, charge: Charge) -> bool:
        """Charge a report, and say whether it is within its user's allowance.

        A mail is paid for once, and only the first charge beyond the allowance is kept.
        """
        charges = self._recent(charge.user, charge.time)
        if not (_is_over(charges) or self.has_charged(charge.user, charge.key, charge.time)):
            self._by_user.pop(charge.user, None)
            self._by_user[charge.user] = charges = [*charges, charge]
        while not self._recent(oldest := next(iter(self._by_user)), charge.time):
            del self._by_user[oldest]
        return not _is_over(charges)

    def has_charged(self, user: str, key: int, now: float) -> bool:
        """Say whether the user has paid for a report of this mail within a day."""
        return any(charge.key == key for charge in self._recent(user, now))

    def users_over(self, now: float) -> list[str]:
        """Return the users who have gone beyond their allowance."""
        return [user for user in self._by_user if _is_over(self._recent(user, now))]

    def without(self, fits: Callable[[Charge], bool]) -> "Allowances":
        return Allowances(charge for charges in self._by_user.values() for charge in charges if not fits(charge))

    def dump(self) -> Dump:
        return {"charges": [charge for charges in self._by_user.values() for charge in charges]}

    @classmethod
    def from_dump(cls, dump: Dump) -> "Allowances":
        return cls(map(Charge._make, dump["charges"]))

    def _recent(self, user: str, now: float) -> list[Charge]:
        """A charge from far in the future was dated by a wrong clock, and mustn't last until then."""
        return [charge for charge in self._by_user.get(user, ()) if abs(now - charge.time) < DAY]


def _is_over(charges: list[Charge]) -> bool:
    return sum(charge.cost for charge in charges) > ALLOWANCE
