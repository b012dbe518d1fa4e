"""The history ages by a clock of its own, so that a system clock which is wrong for a while deletes nothing."""

import time
from dataclasses import dataclass

DAY = 86_400.0


@dataclass(slots=True)
class RetentionClock:
    """This clock follows the system's, but believes a large jump only once that has lasted for a day.

    Until then it advances by the monotonic clock. Time for which the machine was off looks like a jump too.
    """

    trusted: float
    wall: float  # this and the next are the system's clocks at the last reading
    monotonic: float
    jump: float = 0.0  # how far the system's clock was from `trusted` when that was first seen
    jump_seen: float = 0.0  # by the system's clock

    @classmethod
    def starting_at(cls, trusted: float) -> "RetentionClock":
        return cls(trusted, time.time(), time.monotonic())

    def read(self, tolerance: float) -> float:
        """Return the time that is trusted now. A jump of up to `tolerance` seconds is believed at once."""
        wall, monotonic = time.time(), time.monotonic()
        elapsed = monotonic - self.monotonic if monotonic >= self.monotonic else monotonic  # as after a reboot
        trusted = self.trusted + min(elapsed, max(wall - self.wall, 0.0))
        if self.jump and wall - self.jump_seen >= DAY and abs(wall - trusted - self.jump) < abs(wall - trusted):
            trusted, self.jump = trusted + self.jump, 0.0
        if abs(wall - trusted) <= tolerance:
            trusted, self.jump = wall, 0.0
        elif not self.jump or wall < self.jump_seen or wall - self.jump_seen >= DAY:
            self.jump, self.jump_seen = wall - trusted, wall
        self.trusted, self.wall, self.monotonic = trusted, wall, monotonic
        return trusted
