"""A text file is UTF-8, unless `--encoding` or a UTF-16 mark says otherwise. Nothing is guessed."""

import codecs
import io
from collections.abc import Iterator
from contextlib import suppress

from streamnb.errors import Failure
from streamnb.reading.decoding import is_utf8
from streamnb.transports.files.compression import READ_ERRORS, Chunks
from streamnb.transports.files.source import InputStream, Unreadable

ADVICE = "name its encoding with --encoding, such as cp1252 for Excel's CSV in Western Europe and America"
_CHUNK = 2**20


def checked_encoding(name: str | None) -> str | None:
    """Return Python's name for the value of `--encoding`, or None for UTF-8."""
    try:
        b"  ".decode(name or "utf-8", "ignore")
    except (LookupError, ValueError):
        raise Failure(f"--encoding: {name!r} is no encoding; try cp1252, latin-1, shift_jis or utf-16") from None
    return None if not name or codecs.lookup(name).name.startswith("utf-8") else name


def as_utf8(source: InputStream, encoding: str | None) -> InputStream:
    """Return the input with its text in UTF-8. A byte order mark overrules `encoding`, which may be for other files."""
    start = source.stream.peek(3)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and not str(encoding).endswith("32"):
        encoding = "utf-16"
    if not encoding or start.startswith(codecs.BOM_UTF8):
        return source
    return source._replace(stream=io.BufferedReader(_Recoded(source.stream, encoding), 2**16))


def refuse_other_encoding(source: InputStream, damaged_lines: int) -> None:
    """Read a file to its end, and refuse it if it is in another encoding, so that none of it is learned.

    It is UTF-8 with some damage, which costs only those lines, if most of its lines beyond ASCII are sound, or if no
    more than `damaged_lines` are not.
    """
    balance, bad, first_bad = 0, 0, 0  # the balance is of the bad lines against the sound ones
    for number, line in _lines_beyond_ascii(source):
        if is_utf8(line):
            balance -= 1
        else:
            balance, bad, first_bad = balance + 1, bad + 1, first_bad or number
    if balance > 0 and bad > damaged_lines:
        raise Unreadable(f"line {first_bad} is not UTF-8, so none of the file is read: {ADVICE}")


def _lines_beyond_ascii(source: InputStream) -> Iterator[tuple[int, bytes]]:
    done = 0
    with suppress(*READ_ERRORS):  # the reader reports those, after the messages that came before
        while chunk := source.stream.read(_CHUNK) + source.stream.readline(_CHUNK):
            numbered = enumerate(() if chunk.isascii() else chunk.splitlines(), done + 1)
            yield from ((number, line) for number, line in numbered if not line.isascii())
            done += chunk.count(b"\n")


class _Recoded(Chunks):
    def __init__(self, file: io.BufferedReader, encoding: str) -> None:
        super().__init__(file)
        self._encoding, self._decoder = encoding, codecs.getincrementaldecoder(encoding)()

    def _next_chunk(self) -> bytes | None:
        data = self._file.read1()
        try:
            text = self._decoder.decode(data, final=not data)
        except UnicodeError:
            raise Unreadable(f"the file is not {self._encoding}: give another --encoding, or none for UTF-8") from None
        return text.encode(errors="replace") if data or text else None
