"""These readers take the formats that have a message on each line: JSON Lines, LibSVM and fastText's."""

import re
from collections.abc import Callable, Iterator

from streamnb.errors import Refusal
from streamnb.messages.frames import unframed
from streamnb.messages.labels import given_label
from streamnb.messages.layout import Layout
from streamnb.messages.message import Message
from streamnb.messages.parsing import LARGEST_MESSAGE, decode_text, parse_libsvm, too_large
from streamnb.transports.files.arrays import spans_lines, split_values
from streamnb.transports.files.source import InputStream, NumberedItem

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*?),?(?!\S)")


def read_jsonl(source: InputStream, layout: Layout) -> Iterator[NumberedItem]:
    """Read JSON Lines, or else a JSON array or objects over several lines, which are numbered by message."""
    if spans_lines(source):
        yield from enumerate(map(layout.parse, split_values(source)), 1)
        return
    for number, line in source.text_lines():
        if line.strip():
            message = layout.parse(line)
            if number == 1 and isinstance(message, Refusal) and not line.lstrip().startswith(b"{"):
                message = Refusal(message.cause, f"{message} (read as JSON Lines, one object a line; see --format)")
            yield number, message


def read_framed(source: InputStream, layout: Layout) -> Iterator[NumberedItem]:
    """Read one value in a schema registry's frame, as a Kafka client saves it."""
    try:
        yield 1, layout.parse(unframed(source.stream.read(LARGEST_MESSAGE + 6))[1])
    except Refusal as refusal:
        yield 1, refusal


def read_libsvm(source: InputStream) -> Iterator[NumberedItem]:
    return _each_line(source, _libsvm_row)


def read_fasttext(source: InputStream) -> Iterator[NumberedItem]:
    """Read lines of text, whose label is a word that starts with `__label__`."""
    return _each_line(source, _fasttext_line)


def _each_line(source: InputStream, read: Callable[[str], Message | None]) -> Iterator[NumberedItem]:
    for number, line in source.text_lines():
        try:
            if len(line) > LARGEST_MESSAGE:
                raise too_large()
            if message := read(decode_text(line)):
                yield number, message
        except Refusal as refusal:
            yield number, refusal


def _libsvm_row(row: str) -> Message | None:
    label, counts = parse_libsvm(row)
    if label and not counts and not label.lstrip("+-").isdigit():
        raise Refusal("malformed", "not a LibSVM row: expected a label, then index:count pairs")
    return Message("counts", counts, given_label(label)) if label or counts else None


def _fasttext_line(line: str) -> Message | None:
    if len(labels := set(_FASTTEXT_LABEL.findall(line))) > 1:
        raise Refusal("label", f"the line has {len(labels)} labels, and a message has one class")
    text = _FASTTEXT_LABEL.sub("", line).strip()
    return Message("text", text, given_label(min(labels, default=None))) if line.strip() else None
