"""Input records are turned into messages here, and the headers and dead letters of output records are made."""

import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

from kafka import TopicPartition
from pydantic_core import from_json, to_json
from xxhash import xxh3_64_intdigest

from streamnb.errors import Refusal, Skipped
from streamnb.messages.arrival import Arrival
from streamnb.messages.frames import refuse_schema_headers, unframed
from streamnb.messages.labels import given_label, plain_id
from streamnb.messages.layout import FieldPaths, Layout
from streamnb.messages.message import LONGEST_NAMES, Message, as_user
from streamnb.messages.parsing import LARGEST_MESSAGE, decode_text, parse_json, too_large
from streamnb.messages.paths import as_json
from streamnb.transports.kafka.client.internals import Undecodable
from streamnb.transports.kafka.feed.registry import SchemaRegistry
from streamnb.transports.kafka.settings import KafkaSettings

PASSED_BYTES = 2**14
_READ_HEADERS = ("format", "label", "model", "by", "user", "sent", "ce_id")
_SPELLINGS: dict[str, Callable[[str], str | None]] = {"user": as_user, "label": given_label}
_PLACE = re.compile(r"([\w.-]+):(\d+):(\d+)")
_OF_THE_VALUE = re.compile(
    r"(format|label|model|by|user|content-?(type|encoding))$|ce_|__|spring_json|apicurio\.", re.I
)

Headers = list[tuple[str, bytes | None]]


class Reader:
    """The reader turns an input topic's records into messages, by that topic's format and fields."""

    def __init__(self, settings: KafkaSettings, layout: Callable[[FieldPaths | None], Layout]) -> None:
        """`layout` gives the layout for a topic's own fields, or for None if it has none."""
        own = {topic: each.fields for topic, each in settings.topics.items()}
        shared = layout(None)
        self.layouts = {topic: layout(own[topic]) if own.get(topic) else shared for topic in settings.inputs}
        self._formats = {topic: settings.format_of(topic) for topic in settings.inputs}
        self._models = {topic: each.model for topic, each in settings.topics.items()}
        self.topic_ids: dict[str, str] = {}  # a topic that is made again has the same offsets, but another id
        self._registry = SchemaRegistry(settings.registry) if settings.registry.url else None

    def message(self, record: Any) -> Message | Refusal:
        """Return the record's message, or the refusal that says what is wrong with it.

        A header may give the `format`. Headers also give `label`, `model`, `by` and `user`, where the value doesn't,
        and CloudEvents' `ce_id` gives the id. For a mail, `sent` may be true.
        """
        try:
            headers = _headers(record.headers) if record.headers else {}
            format = headers.pop("format", self._formats[record.topic]).lower()
            message = self._read(record, format)
        except Refusal as refusal:
            return refusal
        if isinstance(message, Message):
            event_id = headers.pop("ce_id", None)
            if message.id is None and (event_id or record.key):
                message.id = plain_id(event_id or self._id(record, format))
            message.sent |= headers.pop("sent", "").lower() == "true" and message.kind == "email"
            for name, value in headers.items():
                if getattr(message, name) is None:
                    setattr(message, name, _SPELLINGS.get(name, str)(value))
            message.model = message.model or self._models.get(record.topic)
            stream = _stream(record.topic, self.topic_ids.get(record.topic), record.partition)
            message.arrival = Arrival(record.timestamp or 0, stream, record.offset)
        return message

    def _id(self, record: Any, format: str) -> str:
        """Return the record's key as an id. A key in the registry's frame gives its value, or its fields' values."""
        if not record.key[0]:
            with suppress(Refusal):  # it only starts like a frame, as a Long does
                if self._registry and format == "avro":
                    return _key_as_id(self._registry.decode(record.key, f"{record.topic}-key"))
                if format == "registry-json":
                    return _key_as_id(parse_json(unframed(record.key)[1]))
        return str(record.key.decode(errors="backslashreplace"))

    def _read(self, record: Any, format: str) -> Message | Refusal:
        layout, value, place = self.layouts[record.topic], record.value, place_of(record)
        if isinstance(value, Undecodable):
            raise Refusal(value.cause, f"the record can't be read: {value.reason}")
        if value is None:
            raise (
                Skipped("it follows a deletion")
                if layout.is_debezium
                else Refusal("tombstone", "the record has no value")
            )
        if record.key and len(record.key) > LONGEST_NAMES["id"]:
            raise Refusal("too_large", f"the key is longer than the limit of {LONGEST_NAMES['id']} bytes")
        if format in ("avro", "registry-json") and record.headers:
            refuse_schema_headers(name for name, _ in record.headers)
        if format in ("json", "registry-json"):
            return layout.parse(value if format == "json" else unframed(value)[1], place)
        if format == "avro" and self._registry:
            if len(value) > LARGEST_MESSAGE:
                raise too_large()
            return layout.message(self._registry.decode(value, f"{record.topic}-value"), place)
        if format not in ("text", "email"):
            raise Refusal(
                "invalid", "the format header must be json, text, email, registry-json, or with a registry avro"
            )
        message = Message(format, decode_text(value) if format == "text" else value, place=place)
        message.top = layout.top
        return message


def _key_as_id(key: Any) -> str:
    values = key.values() if isinstance(key, dict) else [key]
    return ",".join(f"{each:f}" if isinstance(each, Decimal) else str(as_json("the key", each)) for each in values)


@cache
def _stream(topic: str, topic_id: str | None, partition: int) -> int:
    return xxh3_64_intdigest(f"{topic} {topic_id} {partition}".encode()) >> 1


def place_of(record: Any) -> str:
    return f"{record.topic}:{record.partition}:{record.offset}"


def at_place(place: str) -> tuple[TopicPartition, int] | None:
    """Return the partition and the offset of a place that `place_of` has made, or None for any other place."""
    parts = _PLACE.fullmatch(place)
    return (TopicPartition(parts[1], int(parts[2])), int(parts[3])) if parts else None


def passed_on(headers: Headers) -> Headers:
    """Return the input's headers that its output records carry on, as far as they fit.

    Those that describe the input's value are left out, and tracing headers go first.
    """
    passed: Headers = []
    room = PASSED_BYTES
    for name, value in sorted(headers, key=lambda header: not header[0].startswith("trace")):
        if value is not None and not _OF_THE_VALUE.match(name) and len(name) + len(value) < room:
            passed.append((name, value))
            room -= len(name) + len(value) + 10
    return passed


def _headers(headers: Headers) -> dict[str, str]:
    given = {name.lower(): value for name, value in headers if value}
    return {name: _unquoted(_header_text(name, given[name])) for name in _READ_HEADERS if name in given}


def _header_text(name: str, value: bytes) -> str:
    """An id may be any bytes, as a key may."""
    try:
        return value.decode(errors="backslashreplace") if name == "ce_id" else decode_text(value)
    except Refusal as refusal:
        raise Refusal(refusal.cause, f"the header {name} can't be read: {refusal}") from None


def _unquoted(value: str) -> str:
    """Take the JSON quotes off a header's value, since older versions of Spring write strings as JSON."""
    with suppress(ValueError):
        return str(from_json(value)) if value.startswith('"') else value
    return value


def dead_letter(source: tuple[TopicPartition, int] | None, id: str | None, refusal: Refusal) -> bytes:
    """Return a dead letter's value. It says where the record is, since a copy of the record could fail in turn.

    A label that came by HTTP or from a command has no source.
    """
    values = (*source[0], source[1]) if source else (None, None, None)
    place = dict(zip(("topic", "partition", "offset"), values, strict=True))
    return to_json({"id": id, "cause": refusal.cause, "error": str(refusal)[:500]} | place)
