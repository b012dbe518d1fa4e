"""One pass over a header block, for the filter's evidence, the message's identity and the MIME parser."""

import numpy as np
from numpy.typing import NDArray

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Ints

Bytes = NDArray[np.uint8]

HEADER_BYTES = 300  # of each header, so that signatures don't drown the rest
ALL_HEADER_BYTES = 6000
PARSED_HEADER_BYTES = 2000
LONGEST_NAME = 80


def _patterns(text: str) -> Bytes:
    """Parts of lower-cased names, with ^ for the start and $ for the end. Each is a row, ended by a zero."""
    return np.array([list(pattern.encode().ljust(32, b"\0")) for pattern in text.split()], np.uint8)


# Dates, other filters' verdicts, and what delivery and mail stores add: a reported copy has these, and the
# message that was scored didn't.
_NOT_EVIDENCE = _patterns(
    "spam date time bogosity virus junk ^x-keywords ^x-uid ^x-imap ^x-mozilla ^x-original-to ^x-gm- ^x-gmail-"
    " ^x-envelope-to ^status$ ^x-status$ ^delivered-to$ ^x-delivered-to$ ^envelope-to$ ^content-length$ ^lines$"
    " ^subject$"
)
_NAMED = _patterns(
    "^message-id$ ^from$ ^date$ ^subject$ ^content-type$ ^content-transfer-encoding$ ^content-disposition$ ^received$"
)
_IDENTITY, _RECEIVED = 3, 7  # the names before the first make the identity, and those in between go to the parser


def read_headers(head: bytes, wants_evidence: bool = True) -> tuple[bytes, bytes, bytes]:
    """The evidence, the identifying fields without space or case, and the fields that the parser needs."""
    out, evidence, identity = _read(head, wants_evidence)
    data = out.tobytes()
    return data[:evidence][:ALL_HEADER_BYTES], data[evidence:identity], data[identity:]


@kernel
def _lower(byte: int) -> int:
    return byte | 32 if 65 <= byte <= 90 else byte


@kernel
def _match(name: Bytes, length: int, patterns: Bytes) -> int:
    """The first pattern that is in the name, or -1."""
    for pattern in range(len(patterns)):
        for at in range(1 if patterns[pattern, 0] == 94 else length):  # ^
            i = 0
            while at + i < length and name[at + i] == patterns[pattern, i]:
                i += 1
                if not patterns[pattern, i]:
                    return pattern
    return -1


@kernel
def _name(head: bytes, start: int, stop: int, name: Bytes) -> int:
    """Write the field's name between ^ and $, and return the length."""
    length = 1
    for at in range(start, min(stop, start + LONGEST_NAME)):
        if head[at] == 58:  # :
            name[length] = 36
            return length + 1
        name[length] = _lower(head[at])
        length += head[at] > 32
    return 1


@kernel
def _copy(head: bytes, start: int, stop: int, out: Bytes, size: int) -> int:
    """As a line."""
    for i in range(stop - start):
        out[np.uint64(size + i)] = head[np.uint64(start + i)]
    out[size + stop - start] = 10
    return size + stop - start + 1


@kernel
def _read(head: bytes, wants_evidence: bool) -> tuple[Bytes, int, int]:
    out, name = np.empty(2 * len(head) + 16, np.uint8), np.full(LONGEST_NAME + 2, 94, np.uint8)
    named: Ints = np.zeros((len(_NAMED), 2), np.int64)
    start, size = 0, 0
    while start < len(head):
        stop = start
        while stop < len(head):
            if head[np.uint64(stop)] == 10 and (stop + 1 == len(head) or head[stop + 1] not in (9, 32)):
                break
            stop += 1
        length = _name(head, start, stop, name)
        which = _match(name, length, _NAMED)
        if which >= 0 and not named[which, 1]:
            named[which, 0], named[which, 1] = start, stop
        if wants_evidence and _match(name, length, _NOT_EVIDENCE) < 0:
            date = stop - 1
            while which == _RECEIVED and date > start and head[date] != 59:  # ;
                date -= 1
            size = _copy(head, start, min(date if start < date < stop - 1 else stop, start + HEADER_BYTES), out, size)
        start = stop + 1
    evidence = size = max(size - 1, 0)
    for which in range(_IDENTITY):
        for at in range(named[which, 0], named[which, 1]):
            out[size] = _lower(head[at])
            size += head[at] > 32
        out[size], size = 10, size + 1
    identity = size
    for which in range(_IDENTITY, _RECEIVED):
        if named[which, 1]:
            size = _copy(head, named[which, 0], min(named[which, 1], named[which, 0] + PARSED_HEADER_BYTES), out, size)
    return out[:size], evidence, identity
