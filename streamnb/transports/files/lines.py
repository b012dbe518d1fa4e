"""Formats with a message on each line: JSON Lines and LibSVM."""

from collections.abc import Iterator, Mapping

from streamnb.engine.errors import Refusal
from streamnb.engine.message import LARGEST_MESSAGE, Incoming, decode_text, parse_libsvm, parse_message, too_large
from streamnb.transports.files.source import Row, Source


def read_jsonl(source: Source, renamed: Mapping[str, str]) -> Iterator[Row]:
    return ((number, parse_message(line, renamed)) for number, line in source.lines() if line.strip())


def read_libsvm(source: Source) -> Iterator[Row]:
    for number, line in source.lines():
        try:
            if len(line) > LARGEST_MESSAGE:
                raise too_large()
            if line.partition(b"#")[0].strip():
                label, counts = parse_libsvm(decode_text(line))
                if label and not counts and not label.lstrip("+-").isdigit():
                    raise Refusal("malformed", "not a LibSVM row: expected a label, then index:count pairs")
                yield number, Incoming("counts", counts, label)
        except Refusal as refusal:
            yield number, refusal
