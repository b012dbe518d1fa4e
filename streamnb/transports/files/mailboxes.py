"""These readers take stored mail: a file with one message, or an index of labelled messages."""

import io
import os
import re
from collections.abc import Iterator

from streamnb.errors import Refusal
from streamnb.messages.message import Message
from streamnb.messages.parsing import LARGEST_MESSAGE
from streamnb.transports.files.compression import MAGICS, READ_ERRORS, decompressed
from streamnb.transports.files.source import InputStream, NumberedItem

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:From [^\n]*+\n)?[!-9;-~]++:")
_MAIL_HEADER = re.compile(
    rb"(?:^|\r)(received|return-path|from|to|subject|date|message-id|mime-version|content-type):", re.I | re.M
)
_APPLE_LENGTH = re.compile(rb"(\d{1,10}) *\n")


def is_mail(start: bytes) -> bool:
    """Return whether these first bytes look like a mail's headers."""
    return bool(_START.match(start) and _MAIL_HEADER.search(start, 0, 2**18))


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
