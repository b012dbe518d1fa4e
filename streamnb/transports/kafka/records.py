"""What Kafka records hold: messages, dead letters, and runs of journal entries."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from pydantic_core import to_json

from streamnb.engine.message import LONGEST_NAMES, Message, as_user, from_object
from streamnb.engine.parsing import decode_text, parse_json
from streamnb.errors import Failure, Refusal
from streamnb.journal import codec
from streamnb.journal.entries import Entry
from streamnb.transports.kafka.clients import RECORD_BYTES
from streamnb.transports.kafka.internals import Undecodable

LAST_VERSION = 32  # an entry starts with its version, which will always be below this, and so is never text
_LENGTH = struct.Struct("<I")


def read_message(record: Any, format: str, renamed: Mapping[str, str]) -> Message | Refusal:
    """Headers may give `format`, and the `label`, `model` and `by` that the value doesn't."""
    try:
        if isinstance(record.value, Undecodable):
            raise Refusal(record.value.cause, f"the record can't be read: {record.value.reason}")
        if record.value is None:
            raise Refusal("tombstone", "the record has no value")
        if record.key and len(record.key) > LONGEST_NAMES["id"]:
            raise Refusal("too_large", f"the key is longer than the limit of {LONGEST_NAMES['id']} bytes")
        headers = _headers(record.headers) if record.headers else {}
        format = headers.get("format", format).lower()
        place = f"{record.topic}:{record.partition}:{record.offset}"
        if format == "json":
            message = from_object(parse_json(record.value), renamed, place)
        elif format in ("text", "email"):
            message = Message(format, decode_text(record.value) if format == "text" else record.value, place=place)
        else:
            raise Refusal("invalid", "the format header must be json, text or email")
    except Refusal as refusal:
        return refusal
    if isinstance(message, Message):
        if message.id is None and record.key:
            message.id = record.key.decode(errors="backslashreplace")
        for name, value in headers.items():
            if name == "user":
                message.user = message.user or as_user(value)
            elif name != "format" and getattr(message, name) is None:
                setattr(message, name, value)
    return message


def _headers(headers: list[tuple[str, bytes | None]]) -> dict[str, str]:
    given = {name.lower(): value for name, value in headers if value}
    ours = {name: decode_text(given[name]) for name in ("format", "label", "model", "by") if name in given}
    return ours | ({"user": given["user"].decode(errors="replace")} if "user" in given else {})


def dead_letter(topic: str, partition: int, offset: int, id: str | None, refusal: Refusal) -> bytes:
    """Says where the record is instead of copying it, which could fail in turn."""
    place = {"topic": topic, "partition": partition, "offset": offset}
    return to_json({"id": id, "cause": refusal.cause, "error": str(refusal)[:500]} | place)


def journal_records(entries: Iterable[Entry]) -> Iterator[bytes]:
    """Each entry is behind its length."""
    record = bytearray()
    for _, entry in chain.from_iterable(map(codec.encode, entries)):
        if record and len(record) + len(entry) > RECORD_BYTES:
            yield bytes(record)
            record.clear()
        record += _LENGTH.pack(len(entry))
        record += entry
    if record:
        yield bytes(record)


def unpack(record: bytes | None) -> list[bytes]:
    """The entries, or none for a record that plainly isn't ours. That depends on its bytes alone."""
    if isinstance(record, Undecodable) and record.damaged:
        raise Failure(f"a journal record can't be read: {record.reason}")
    entries, at = [], 0
    while record and at < len(record):
        start = at + _LENGTH.size
        at = start + _LENGTH.unpack(record[at:start].ljust(_LENGTH.size))[0]
        if not start < at <= len(record) or not 0 < record[start] < LAST_VERSION:
            return []
        entries.append(record[start:at])
    return entries
