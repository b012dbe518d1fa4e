"""An input is opened as a stream of bytes, whether it is a file or a pipe, and compressed or not."""

import codecs
import io
import os
import select
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from streamnb.errors import Refusal
from streamnb.messages.message import Message
from streamnb.messages.parsing import LARGEST_MESSAGE
from streamnb.transports.files.compression import decompressed

GATHERING_SECONDS = 0.1

InputItem = tuple[str, Message | Refusal]  # a place such as file:line, and what was found there
NumberedItem = tuple[int, Message | Refusal]  # the same within one input, with only the line's or message's number


class InputOptions(NamedTuple):
    """These are a command's `--format` and `--encoding`."""

    format: str | None = None
    encoding: str | None = None


class Unreadable(Exception):
    """The whole input is at fault, not just one of its messages."""


class InputStream(NamedTuple):
    """An open input has a name for error messages, and a stream of its unpacked bytes.

    A `live` input is a pipe. Reading ahead in it would hold back the messages that have already arrived.
    """

    name: str
    stream: io.BufferedReader
    live: bool

    def start(self) -> bytes:
        """Return the whole lines that have arrived so far, and leave them to be read."""
        data = self.stream.peek(2**16)
        return data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1]

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """Yield each line with its number. A line over the size limit is cut just past the limit."""
        return _numbered(self.stream.readline)

    def text_lines(self) -> Iterator[tuple[int, bytes]]:
        """Yield the lines as `lines` does, where a CR alone ends one too."""
        stream = io.TextIOWrapper(self.stream, "latin-1")  # which maps each byte to one character
        return _numbered(lambda size: stream.readline(size).encode("latin-1"))


def _numbered(read_line: Callable[[int], bytes]) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(iter(lambda: read_line(LARGEST_MESSAGE + 1), b""), 1):
        yield number, line.removeprefix(codecs.BOM_UTF8)
        rest = line if len(line) > LARGEST_MESSAGE else b""
        while rest and not rest.endswith(b"\n"):
            rest = read_line(2**20)


class _Pipe(io.RawIOBase):
    """The first read waits a moment for more, so that a format or a column's type isn't judged by one line."""

    def __init__(self, descriptor: int, on_idle: Callable[[], None]) -> None:
        self._descriptor, self._on_idle = descriptor, on_idle
        self._gathering = GATHERING_SECONDS

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wait = 0.0
        while not select.select([self._descriptor], [], [], wait)[0]:
            self._on_idle()
            wait = 0.2
        view, deadline, self._gathering = memoryview(buffer), time.monotonic() + self._gathering, 0.0
        size = more = os.readv(self._descriptor, [view])
        while more and size < len(view) and self._is_ready_by(deadline):
            size += (more := os.readv(self._descriptor, [view[size:]]))
        return size

    def _is_ready_by(self, deadline: float) -> bool:
        return (wait := deadline - time.monotonic()) > 0 and bool(select.select([self._descriptor], [], [], wait)[0])


@contextmanager
def open_input(name: str, on_idle: Callable[[], None]) -> Iterator[InputStream]:
    """Open a file, or standard input for "-", and unpack it. `on_idle` is called while a pipe has nothing to give."""
    with open(0 if name == "-" else name, "rb", 2**16, closefd=name != "-") as file:
        live = not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        stream: Any = io.BufferedReader(_Pipe(file.fileno(), on_idle), 2**16) if live else file
        yield InputStream("standard input" if name == "-" else name, decompressed(stream), live)


@contextmanager
def open_bytes(data: bytes) -> Iterator[InputStream]:
    raw: Any = io.BytesIO(data)
    yield InputStream("", io.BufferedReader(raw), live=False)


def stable_name(name: str) -> str:
    """Return the file's absolute name for use in ids, so that a row is the same lesson from any working folder."""
    return os.fsencode(Path(name).resolve()).decode(errors="backslashreplace")[-900:]
