"""Replicas read messages in no common order, so each message says where and when it arrived."""

from typing import NamedTuple

CLOCK_SKEW_SECONDS = 3600  # the most by which two machines' clocks are expected to differ
_TIME_STREAM = -1  # of the messages that were stored with only a time, whose microseconds serve as their offsets


class Arrival(NamedTuple):
    """Two arrivals on the same stream are ordered by their offsets, and any others by their times.

    A stream is a Kafka partition, the requests to one replica, or with the number 0 the journal itself.
    """

    milliseconds: int
    stream: int
    offset: int

    def is_before(self, other: "Arrival") -> bool:
        return self.offset < other.offset if self.stream == other.stream else self.milliseconds < other.milliseconds


LONG_AGO = Arrival(0, 0, 0)


def in_milliseconds(seconds: float) -> int:
    return int(seconds * 1000)


def arrival_at(seconds: float) -> Arrival:
    """Return the arrival of something that was stored with only its time."""
    return Arrival(in_milliseconds(seconds), _TIME_STREAM, int(seconds * 1e6))


def fits_better(new: Arrival, old: Arrival, label: Arrival) -> bool:
    """Say whether a label means the content that arrived at `new`, rather than that at `old`.

    A label means the last content with its id that arrived before it. If there is none, it means the first after it.
    """
    is_later = label.is_before(new)
    if is_later != label.is_before(old):
        return not is_later
    return new.is_before(old) if is_later else old.is_before(new)


def are_rivals(one: Arrival, other: Arrival, label: Arrival) -> bool:
    """Say whether a label is ambiguous between two models' contents: both came before it, or both after."""
    return label.is_before(one) == label.is_before(other)
