"""An input is opened as a stream of bytes, whether it is a file or a pipe, and compressed or not."""

import codecs
import io
import os
import select
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from streamnb.errors import Refusal
from streamnb.messages.message import Message
from streamnb.messages.parsing import LARGEST_MESSAGE
from streamnb.transports.files.compression import decompressed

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
    def __init__(self, descriptor: int, on_idle: Callable[[], None]) -> None:
        self._descriptor, self._on_idle = descriptor, on_idle

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wait = 0.0
        while not select.select([self._descriptor], [], [], wait)[0]:
            self._on_idle()
            wait = 0.2
        return os.readv(self._descriptor, [buffer])


@contextmanager
def open_input(name: str, on_idle: Callable[[], None]) -> Iterator[InputStream]:
    """Open a file, or standard input for "-", and unpack it. `on_idle` is called while a pipe has nothing to give."""
    with open(0 if name == "-" else name, "rb", 2**16, closefd=name != "-") as file:
        live = not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        stream: Any = io.BufferedReader(_Pipe(file.fileno(), on_idle), 2**16) if live else file
        yield InputStream("standard input" if name == "-" else name, decompressed(stream), live)


def stable_name(name: str) -> str:
    """Return the file's absolute name for use in ids, so that a row is the same lesson from any working folder."""
    return os.fsencode(Path(name).resolve()).decode(errors="backslashreplace")[-900:]
