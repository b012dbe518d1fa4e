"""These classes decide how much a batch may hold, and notice when a replica makes no progress."""

import time
from bisect import bisect_left
from itertools import accumulate
from typing import Any

FIRST_RECORDS, MOST_RECORDS = 50, 4000  # few at first, while each lesson still changes the model much
FEWEST_BYTES, FIRST_BYTES, MOST_BYTES = 2**12, 2**18, 2**23
MOST_READ_BYTES = 2**25
FIRST_GROWTH, RECORD_OVERHEAD = 4.0, 100
SLOW_SECONDS = 2  # for a transaction, which the broker aborts after ten
SCORING_SECONDS = 2  # a batch is sized to take no longer, as with an encoder, since a stop or a rebalance waits for it
STALL_SECONDS = 30


class BatchSize:
    """The size of the next batch is limited in records read and in bytes written.

    The limits grow while transactions are quick, and shrink when they are slow, as under a quota, or fail. What a batch
    will write is estimated from what the last one wrote for each byte of its input.
    """

    def __init__(self) -> None:
        self.records, self.bytes = FIRST_RECORDS, FIRST_BYTES
        self._written_for_each_byte = FIRST_GROWTH
        self._was_cut = False

    def split(self, records: list[Any]) -> tuple[list[Any], list[Any]]:
        """Return the records that fit this batch, and those that are left for the next."""
        most = min(self.bytes / self._written_for_each_byte, MOST_READ_BYTES)
        count = bisect_left(list(accumulate(map(_size, records))), most) + 1
        self._was_cut = count < len(records)
        return records[:count], records[count:]

    def committed(self, records: list[Any], written: int, seconds: float, scoring_seconds: float) -> None:
        """Adjust the limits after a transaction that wrote this many bytes, and took this many seconds."""
        self._update_ratio(records, written)
        self.records = min((len(records) if self._was_cut else self.records) + len(records) // 4 + 1, MOST_RECORDS)
        if records and scoring_seconds > SCORING_SECONDS:
            self.records = min(self.records, max(int(len(records) * SCORING_SECONDS / scoring_seconds), 1))
        if seconds > SLOW_SECONDS:
            self.bytes = max(min(self.bytes, written) // 2, FEWEST_BYTES)
        elif self._was_cut:
            self.bytes = min(self.bytes + self.bytes // 4, MOST_BYTES)

    def failed(self, records: list[Any], written: int) -> None:
        """Halve the limits after a transaction that failed."""
        self._update_ratio(records, written)
        self.records = max(min(self.records, len(records)) // 2, 1)
        self.bytes = max(min(self.bytes, written) // 2, FEWEST_BYTES)

    def _update_ratio(self, records: list[Any], written: int) -> None:
        if records and written:
            self._written_for_each_byte = written / sum(map(_size, records))


def _size(record: Any) -> int:
    return RECORD_OVERHEAD + len(record.value or b"")


class Stall:
    """This timer measures for how long work has been waiting while none got done."""

    def __init__(self) -> None:
        self._done, self._since = 0, time.monotonic()

    def seconds(self, done: int, is_behind: bool) -> float:
        """Return how long the stall has lasted so far. `done` is any count that changes with progress."""
        if done != self._done or not is_behind:
            self._done, self._since = done, time.monotonic()
        return time.monotonic() - self._since
