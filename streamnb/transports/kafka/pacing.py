"""How much a batch may hold, and whether the replica is getting anywhere."""

import time

FIRST_RECORDS, MOST_RECORDS = 50, 4000  # few at first, while each lesson still changes the model much
FEWEST_BYTES, FIRST_BYTES, MOST_BYTES = 2**12, 2**18, 2**23
SLOW_SECONDS = 2  # for a transaction, which the broker aborts after ten
STALL_SECONDS = 30


class BatchSize:
    """In records read and in bytes written. It grows while transactions are quick, as under a quota they aren't."""

    def __init__(self) -> None:
        self.records, self.bytes = FIRST_RECORDS, FIRST_BYTES

    def committed(self, records: int, written: int, seconds: float) -> None:
        is_full = written >= self.bytes
        self.records = min((records if is_full else self.records) + records // 4 + 1, MOST_RECORDS)
        if seconds > SLOW_SECONDS:
            self.bytes = max(min(self.bytes, written) // 2, FEWEST_BYTES)
        elif is_full:
            self.bytes = min(self.bytes + self.bytes // 4, MOST_BYTES)

    def failed(self, records: int, written: int) -> None:
        self.records = max(min(self.records, records) // 2, 1)
        self.bytes = max(min(self.bytes, written) // 2, FEWEST_BYTES)


class Stall:
    """Times a spell of work waiting and none done."""

    def __init__(self) -> None:
        self._done, self._since = 0, time.monotonic()

    def seconds(self, done: int, is_behind: bool) -> float:
        """`done` is any count that changes with progress."""
        if done != self._done or not is_behind:
            self._done, self._since = done, time.monotonic()
        return time.monotonic() - self._since
