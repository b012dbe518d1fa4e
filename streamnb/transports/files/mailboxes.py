"""These readers take stored mail: a file with one message, an mbox, or an index of labelled messages."""

import io
import os
import re
from collections.abc import Iterator

from streamnb.errors import Refusal
from streamnb.messages.message import Message
from streamnb.messages.parsing import LARGEST_MESSAGE
from streamnb.transports.files.compression import MAGICS, READ_ERRORS, decompressed
from streamnb.transports.files.source import InputStream, NumberedItem, Unreadable

_HEADER = re.compile(rb"[!-9;-~]+:")
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:From [^\n]*+\n)?[!-9;-~]++:")
_MAIL_HEADER = re.compile(
    rb"^(received|return-path|from|to|subject|date|message-id|mime-version|content-type):", re.I | re.M
)
_ENVELOPE = re.compile(rb"From (-\s|.{0,300}\d:\d\d|\s*$)")  # a body line may start with "From " too
_ESCAPED = re.compile(rb"^>(>*From )", re.MULTILINE)
_APPLE_LENGTH = re.compile(rb"(\d{1,10}) *\n")
# Thunderbird leaves a mail that was moved out in place, and some servers keep their own data as a first message.
_NO_LONGER_THERE = re.compile(
    rb"^X-Mozilla-Status: \w{3}[89a-f]\s|^Subject: DON'T DELETE THIS MESSAGE -- FOLDER", re.I | re.M
)


def is_mail(start: bytes) -> bool:
    """Return whether these first bytes look like a mail's headers."""
    return bool(_START.match(start) and _MAIL_HEADER.search(start, 0, 2**18))


def is_deleted(mail: bytes) -> bool:
    """Return whether an mbox's entry is no real mail: one that was moved out, or a mail server's own data."""
    return bool(_NO_LONGER_THERE.search(mail[:10_000].replace(b"\r", b"").partition(b"\n\n")[0] + b"\n"))


def without_apple_frame(data: bytes) -> bytes:
    """Return the mail inside an .emlx file, which has the mail's length before it and a property list after it."""
    length = _APPLE_LENGTH.match(data)
    return data[length.end() : length.end() + int(length[1])] if length else data


def read_mail_file(path: str, label: str | None = None, must_be_mail: bool = False) -> Message | Refusal:
    """Read a file with one mail, which may be compressed. A file that can't be read gives a refusal."""
    try:
        file = os.open(path, os.O_RDONLY)  # a file object would take as long as the reading
        try:
            status = os.fstat(file)
            data = os.read(file, min(status.st_size, LARGEST_MESSAGE) + 1)
        finally:
            os.close(file)
        if data.startswith(MAGICS):
            data = decompressed(io.BufferedReader(io.BytesIO(data))).read(LARGEST_MESSAGE + 1)
    except READ_ERRORS as error:
        return Refusal("malformed", f"can't read {path}: {getattr(error, 'strerror', None) or error}")
    data = without_apple_frame(data) if path.endswith(".emlx") else data
    if must_be_mail and not is_mail(data):
        return Refusal("malformed", "not a mail: it doesn't start with a mail's headers")
    message = Message("email", data, label, place=place_of_mail(status))
    message.written = status.st_mtime
    return message


def place_of_mail(status: os.stat_result) -> str:
    """Return the place of a mail's file, from its inode and the time of its last change.

    A mail that someone moves out of a folder and back gets a new place, since the move labels it anew.
    """
    return f"{status.st_ino}:{status.st_ctime_ns}"


def read_index(source: InputStream) -> Iterator[NumberedItem]:
    """Read the mails of an index, which has `label path` on each line. The paths are relative to the index."""
    folder = os.path.dirname(source.name)
    for number, line in source.lines():
        if len(cells := os.fsdecode(line[:5000]).strip().split(None, 1)) == 2:
            yield number, read_mail_file(os.path.join(folder, cells[1]), os.fsencode(cells[0]).decode(errors="replace"))
        elif cells:
            yield number, Refusal("malformed", "an index has a label and a path on each line")


def read_mbox(source: InputStream) -> Iterator[NumberedItem]:
    return ((number, message) for number, message in _split_mbox(source) if not is_deleted(message.content))


def _split_mbox(source: InputStream) -> Iterator[tuple[int, Message]]:
    """Yield each message with its line number. A message starts at an envelope line that a header follows."""
    start, message, envelope = 0, bytearray(), b""
    for number, line in source.lines():
        if not start:
            if line.strip() and not line.startswith(b"From "):
                raise Unreadable('not an mbox: it doesn\'t start with a "From " line')
            start = number if line.strip() else 0
            continue
        if envelope and _HEADER.match(line):
            yield start, _unescaped(message)
            start, message, envelope = number - 1, bytearray(), b""
        if len(message) <= LARGEST_MESSAGE:
            message += envelope
        envelope = line if line.startswith(b"From ") and _ENVELOPE.match(line) else b""
        if not envelope and len(message) <= LARGEST_MESSAGE:
            message += line
    if start:
        yield start, _unescaped(message + envelope)


def _unescaped(message: bytearray) -> Message:
    data = bytes(message)
    return Message("email", _ESCAPED.sub(rb"\1", data) if b">From " in data and len(data) <= LARGEST_MESSAGE else data)
