"""A record whose timestamp is missing or still to come arrives when it is first read, and keeps that time.

Otherwise it would be newer each time that its partition is read again, and so outrun later contents and erasures.
"""

from bisect import bisect_right
from typing import NamedTuple

from streamnb.arrays.types import Dump
from streamnb.messages.arrival import Arrival
from streamnb.ownership import Owned

MOST_SPANS = 1000  # of one stream, before they are merged
PRECISION = 16  # a merged span covers at most this fraction of its age


class Span(NamedTuple):
    """A stream was read up to the offset `stop` between these two times, in milliseconds."""

    stop: int
    earliest: int
    latest: int


class ReadTimes(Owned):
    """These are the times at which records without a usable timestamp were first read, by stream."""

    def __init__(self) -> None:
        super().__init__()
        self._spans: dict[int, list[Span]] = {}

    def add(self, stream: int, stop: int, milliseconds: int) -> None:
        self.check_owner()
        spans = self._spans.setdefault(stream, [])
        if not spans or spans[-1].stop < stop:
            spans.append(Span(stop, milliseconds, milliseconds))
        if len(spans) > MOST_SPANS:
            self._spans[stream] = _merged(spans, milliseconds)[-MOST_SPANS:]

    def span_of(self, arrival: Arrival) -> Span | None:
        """Return the span by whose end this record had been read, if there is one."""
        spans = self._spans.get(arrival.stream, [])
        at = bisect_right(spans, arrival.offset, key=lambda span: span.stop)
        return spans[at] if at < len(spans) else None

    def dump(self) -> Dump:
        return {"spans": list(self._spans.items())}

    def load(self, dump: Dump) -> None:
        self._spans = {stream: list(map(Span._make, spans)) for stream, spans in dump["spans"]}


def _merged(spans: list[Span], now: int) -> list[Span]:
    merged = spans[:1]
    for span in spans[1:]:
        if (span.latest - merged[-1].earliest) * PRECISION <= now - span.latest:
            merged[-1] = span._replace(earliest=merged[-1].earliest)
        else:
            merged.append(span)
    return merged
