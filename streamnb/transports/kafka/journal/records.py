"""A record of the journal topic holds a run of entries, each preceded by its length."""

import struct
from collections.abc import Iterable, Iterator
from itertools import chain

from streamnb.errors import Failure
from streamnb.journal import codec
from streamnb.journal.entries import Entry
from streamnb.transports.kafka.client.clients import RECORD_BYTES
from streamnb.transports.kafka.client.internals import Undecodable

LAST_VERSION = 32  # an entry starts with its version, which will always be below this, and so is never text
OFFSET_NOTE = "committed "  # the start of the name of a note, and of a header, that has an input offset
_LENGTH = struct.Struct("<I")
_OFFSET = struct.Struct("<qd")


def journal_records(entries: Iterable[Entry]) -> Iterator[bytes]:
    """Encode entries, and pack them into as few records as fit a broker's limit."""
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
    """Return the bytes of a record's entries, or none if it plainly isn't ours. That depends on its bytes alone."""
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


def offset_notes(headers: Iterable[tuple[str, bytes | None]]) -> dict[str, tuple[int, float]]:
    """Return the input offsets that were committed with a record, each with its time, by the name of its note."""
    notes: dict[str, tuple[int, float]] = {}
    for name, value in headers:
        if name.startswith(OFFSET_NOTE) and value and len(value) == _OFFSET.size:
            notes[name] = _OFFSET.unpack(value)
    return notes


def offset_headers(notes: dict[str, tuple[int, float]]) -> list[tuple[str, bytes | None]]:
    return [(name, _OFFSET.pack(*values)) for name, values in notes.items()]
