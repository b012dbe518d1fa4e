"""On a shared journal, each message gets its arrival here before it is planned."""

import os
import time
from collections.abc import Sequence
from itertools import count

from streamnb.engine.fold.read_times import ReadTimes, Span
from streamnb.errors import Refusal
from streamnb.journal.entries import InputRead
from streamnb.messages.arrival import Arrival, in_milliseconds
from streamnb.messages.message import Message

TOLERANCE_MILLISECONDS = 1000  # a timestamp that is ahead by less isn't worth a journal entry


class ArrivalClock:
    """A request arrives now, on this replica's own stream. A record arrives at its timestamp, if that is usable."""

    def __init__(self) -> None:
        self._stream, self._offsets = int.from_bytes(os.urandom(7)) + 1, count()

    def date(self, messages: Sequence[Message | Refusal], read_times: ReadTimes) -> InputRead | None:
        """Date these messages. Return the entry that fixes the time of the records that had none, if any are new."""
        seconds, undated = time.time(), dict[int, int]()
        now = in_milliseconds(seconds)
        unread = Span(0, now, now)
        for message in messages:
            if not isinstance(message, Message) or message.wait is not None:  # an open label has been dated
                continue
            if not (stamped := message.arrival):
                message.arrival = Arrival(now, self._stream, next(self._offsets))
                continue
            span, written = read_times.span_of(stamped) or unread, stamped.milliseconds
            if not 0 < written <= span.latest:
                if span is unread and not 0 < written <= now + TOLERANCE_MILLISECONDS:
                    undated[stamped.stream] = stamped.offset + 1
                message.arrival, written = stamped._replace(milliseconds=span.latest), span.earliest
            message.written = written / 1000
        return InputRead(time=seconds, undated=list(undated.items())) if undated else None
