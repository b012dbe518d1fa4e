"""JSON that has no message on each line is split here: an array of messages, or objects printed over several lines."""

import codecs
import re
from collections.abc import Iterator

from streamnb.messages.parsing import LARGEST_MESSAGE, MOST_VALUES
from streamnb.transports.files.source import InputStream, Unreadable

_START = re.compile(rb'\s*(\[\s*(\{|\]|\Z)|\{[ \t]*[\r\n]\s+")')
_BROKEN_FIRST_LINE = re.compile(rb"\s*\[[^\n]*[^,\[\]\s][ \t\r]*\n\{")  # of JSON Lines
_NEXT_VALUE = re.compile(rb"[^\s,\]]")
# Up to the next bracket outside a string, or to the quote of a string that hasn't ended yet.
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+', re.DOTALL)
_SCALAR = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[^\s,\]"]++(?=[\s,\]"])', re.DOTALL)


def spans_lines(source: InputStream) -> bool:
    """Guess from its first bytes whether the input is such JSON, and not JSON Lines."""
    start = source.stream.peek(4096).removeprefix(codecs.BOM_UTF8)
    return bool(_START.match(start) and not _BROKEN_FIRST_LINE.match(start))


def split_values(source: InputStream) -> Iterator[bytes]:
    """Yield the JSON text of each message.

    A bad one doesn't harm the others, as long as its brackets and quotes pair up.
    """
    buffer, start, in_array = source.stream.read1().removeprefix(codecs.BOM_UTF8), 0, False
    while True:
        value = _NEXT_VALUE.search(buffer, start)
        in_array = in_array and b"]" not in buffer[start : value.start() if value else None]
        start = value.start() if value else len(buffer)
        if value and value[0] == b"[" and not in_array:
            start, in_array = start + 1, True
        elif value and (end := _end_of_value(buffer, start)):
            yield buffer[start:end]
            start = end
        elif len(buffer) - start > LARGEST_MESSAGE:
            raise Unreadable(f"a message doesn't end within the limit of {LARGEST_MESSAGE // 2**20} MiB")
        elif more := _read_more(source, len(buffer) - start):
            buffer, start = buffer[start:] + more, 0
        elif value or in_array:
            raise Unreadable("the JSON is cut short, or its brackets or quotes don't pair up")
        else:
            return


def _read_more(source: InputStream, held: int) -> bytes:
    """Read on, by about as much as is held once that is long, since a message is scanned again after each read."""
    return source.stream.read1() if held < 2**17 else source.stream.read(held)


def _end_of_value(buffer: bytes, start: int) -> int | None:
    """Return where the value that begins at `start` ends, or None if the buffer doesn't have all of it yet."""
    if buffer[start] not in b"[{":
        scalar = _SCALAR.match(buffer, start)
        return scalar.end() if scalar else None
    at, depth = start, 0
    for _ in range(2 * MOST_VALUES):
        if at == len(buffer) or buffer[at] == ord('"'):
            return None
        depth += 1 if buffer[at] in b"[{" else -1
        if not depth:
            return at + 1
        skipped = _TO_BRACKET.match(buffer, at + 1)
        at = skipped.end() if skipped else at + 1
    raise Unreadable(f"a message has more than the limit of {MOST_VALUES:,} values")
