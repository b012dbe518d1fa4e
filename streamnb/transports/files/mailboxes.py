"""Stored mail: one message, an mbox, and an index of labelled messages."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator

from streamnb.engine.message import Message
from streamnb.engine.parsing import LARGEST_MESSAGE
from streamnb.errors import Refusal
from streamnb.transports.files.source import Row, Source, Unreadable

HEADER = re.compile(rb"[!-9;-~]+:")
_ENVELOPE = re.compile(rb"From (-\s|.{0,300}\d:\d\d|\s*$)")  # a body line may start with "From " too
_ESCAPED = re.compile(rb"^>(>*From )", re.MULTILINE)
READ_ERRORS = (OSError, EOFError, zlib.error, ValueError)


def read_mail_file(path: str, label: str | None = None) -> Message | Refusal:
    try:
        with open(path, "rb", 0) as file:
            status = os.fstat(file.fileno())
            data = file.read(min(status.st_size, LARGEST_MESSAGE) + 1)
        if data.startswith(b"\x1f\x8b"):
            with gzip.open(path) as unzipped:
                data = unzipped.read(LARGEST_MESSAGE + 1)
    except READ_ERRORS as error:
        return Refusal("malformed", f"can't read {path}: {getattr(error, 'strerror', None) or error}")
    return Message("email", data, label, place=place_of_mail(status))


def place_of_mail(status: os.stat_result) -> str:
    """A mail that someone moves out of a folder and back has a new place, since that is a new statement."""
    return f"{status.st_ino}:{status.st_ctime_ns}"


def read_index(source: Source) -> Iterator[Row]:
    """`label path` on each line, with paths relative to the index."""
    folder = os.path.dirname(source.name)
    for number, line in source.lines():
        if len(cells := os.fsdecode(line[:5000]).strip().split(None, 1)) == 2:
            yield number, read_mail_file(os.path.join(folder, cells[1]), os.fsencode(cells[0]).decode(errors="replace"))
        elif cells:
            yield number, Refusal("malformed", "an index has a label and a path on each line")


def read_mbox(source: Source) -> Iterator[Row]:
    """A message starts at an envelope line that is followed by a header."""
    start, message, envelope = 0, bytearray(), b""
    for number, line in source.lines():
        if not start:
            if line.strip() and not line.startswith(b"From "):
                raise Unreadable('not an mbox: it doesn\'t start with a "From " line')
            start = number if line.strip() else 0
            continue
        if envelope and HEADER.match(line):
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
