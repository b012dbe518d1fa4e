"""These readers take the formats that have a message on each line: JSON Lines and LibSVM."""

from collections.abc import Iterator

from streamnb.errors import Refusal
from streamnb.messages.frames import unframed
from streamnb.messages.layout import Layout
from streamnb.messages.message import Message
from streamnb.messages.parsing import LARGEST_MESSAGE, decode_text, parse_libsvm, too_large
from streamnb.transports.files.arrays import spans_lines, split_values
from streamnb.transports.files.source import InputStream, NumberedItem


def read_jsonl(source: InputStream, layout: Layout) -> Iterator[NumberedItem]:
    """Read JSON Lines, or else a JSON array or objects over several lines, which are numbered by message."""
    if spans_lines(source):
        yield from enumerate(map(layout.parse, split_values(source)), 1)
        return
    for number, line in source.lines():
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
    for number, line in source.lines():
        try:
            if len(line) > LARGEST_MESSAGE:
                raise too_large()
            if line.partition(b"#")[0].strip():
                label, counts = parse_libsvm(decode_text(line))
                if label and not counts and not label.lstrip("+-").isdigit():
                    raise Refusal("malformed", "not a LibSVM row: expected a label, then index:count pairs")
                yield number, Message("counts", counts, label)
        except Refusal as refusal:
            yield number, refusal
