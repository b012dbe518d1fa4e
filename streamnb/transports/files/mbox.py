"""An mbox is split into its mails here. Each starts at an envelope line, which a line of a body can resemble."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from streamnb.messages.message import Message
from streamnb.messages.parsing import LARGEST_MESSAGE
from streamnb.transports.files.source import InputStream, NumberedItem, Unreadable

# After "From " comes nothing, a dash, or a sender and a date with a time, and then no more than a zone and a year.
_DATE = rb"(?:\S{2,4} +)?(?:\S{3,4} +\d\d?|\d\d? \w{3} \d{4})|\d{4}-\d\d-\d\d"
_TIME = rb"\d\d?:\d\d(?::\d\d)?(?: *[-+]\d\d:?\d\d| ?[A-Z]{1,5}| +\d{4}| \(\w+\)| remote from \S+)*"
ENVELOPE = rb"From (?:-|-? ?(?:\S*|[^@\n]{0,200}@\S+|\S+ at \S+) +(?:%b)[ T]+%b)?[ \r]*\n" % (_DATE, _TIME)
_ENVELOPE = re.compile(ENVELOPE)
_HEADER = re.compile(rb"[!-9;-~]+:")
_ESCAPED = re.compile(rb"^>(>*From )", re.MULTILINE)
_END_OF_HEADERS = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"^Content-Length: *(\d{1,9})\s", re.I | re.M)
# A deleted mail stays until its folder is compacted, and some servers keep their own data as a first message.
_NO_LONGER_THERE = re.compile(
    rb"^X-Mozilla-Status: \w{3}[89a-f]\s|^X-Status: *[A-Z]*D|^Subject: DON'T DELETE THIS MESSAGE -- FOLDER", re.I | re.M
)
_MARK = re.compile(rb"^X-(?:Keywords|Mozilla-Keys|Gmail-Labels):", re.I | re.M)


class _Piece(NamedTuple):
    """A piece is an envelope line and what follows it, up to the next line that looks like one."""

    line: int
    envelope: bytes
    mail: bytes
    stop: int  # the offset in the file


def read_mbox(source: InputStream) -> Iterator[NumberedItem]:
    """Yield each mail that isn't deleted, with its line number."""
    for line, mail in _joined(_pieces(source)):
        if not _NO_LONGER_THERE.search(_head(mail)):
            is_escaped = b">From " in mail and len(mail) <= LARGEST_MESSAGE
            yield line, Message("email", _ESCAPED.sub(rb"\1", mail) if is_escaped else mail)


def has_marks(mail: bytes) -> bool:
    """Say whether a mail has headers by which an mbox marks it, as deleted or with keywords."""
    head = _head(mail)
    return bool(_NO_LONGER_THERE.search(head) or _MARK.search(head))


def _head(mail: bytes) -> bytes:
    return mail[: end.end() if (end := _END_OF_HEADERS.search(mail, 0, 2**16)) else 2**16]


def _pieces(source: InputStream) -> Iterator[_Piece]:
    """A piece starts at an envelope line that a header follows."""
    start, first, mail, envelope, offset = 0, b"", bytearray(), b"", 0
    for number, line in source.lines():
        if not start:
            if line.strip() and not line.startswith(b"From "):
                raise Unreadable('not an mbox: it doesn\'t start with a "From " line')
            start = number if line.strip() else 0
            continue
        if envelope and _HEADER.match(line):
            yield _Piece(start, first, bytes(mail), offset - len(envelope))
            start, first, mail, envelope = number - 1, envelope, bytearray(), b""
        if len(mail) <= LARGEST_MESSAGE:
            mail += envelope
        envelope = line if line.startswith(b"From ") and len(line) < 500 and _ENVELOPE.match(line) else b""
        if not envelope and len(mail) <= LARGEST_MESSAGE:
            mail += line
        offset += len(line)
    if start:
        yield _Piece(start, first, bytes(mail + envelope), offset)


def _joined(pieces: Iterator[_Piece]) -> Iterator[tuple[int, bytes]]:
    """Join the pieces that a Content-Length covers. It is often wrong, so it counts only if a piece ends with it."""
    ahead: list[_Piece] = []
    while ahead or (ahead := [piece] if (piece := next(pieces, None)) else []):
        first, head = ahead[0], _head(ahead[0].mail)
        length = min(int(found[1]), LARGEST_MESSAGE) if (found := _CONTENT_LENGTH.search(head)) else 0
        stop = first.stop - len(first.mail) + len(head) + length
        while ahead[-1].stop < stop and (piece := next(pieces, None)):
            ahead.append(piece)
        last = bisect_left(ahead, stop, key=attrgetter("stop"))
        count = last + 1 if last < len(ahead) and ahead[last].stop - stop <= len(b"\r\n") else 1
        yield first.line, b"".join([first.mail, *(each.envelope + each.mail for each in ahead[1:count])])
        del ahead[:count]
