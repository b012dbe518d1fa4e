"""The snapshot topic. A snapshot is chunks under a key of the writer's own, and last a manifest."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError
from pydantic_core import from_json, to_json
from xxhash import xxh3_128, xxh3_128_hexdigest

from streamnb.engine.replication.replica_state import SharedSnapshot
from streamnb.transports.kafka.client.clients import RECORD_BYTES, TIMEOUT_MS, Clients

log = logging.getLogger(__name__)

MANIFEST = ("manifest", b"1")


class Manifest(NamedTuple):
    """The snapshot is of the journal before `offset`. Its ledger needs the entries from the first mark on."""

    position: int
    offset: int
    marks: Sequence[Sequence[int]]  # each starts with a position and its offset
    checksum: str = ""

    @property
    def oldest_offset(self) -> int:
        """Of the journal, that it needs."""
        _, offset, *_ = self.marks[0]
        return offset


class Stored(NamedTuple):
    manifest: Manifest
    key: bytes
    first_offset: int


def publish(clients: Clients, capture: SharedSnapshot) -> None:
    manifest, data = Manifest(capture.position, capture.offset, capture.marks), capture.data
    key, topic = os.urandom(8).hex().encode(), clients.settings.snapshots
    with closing(clients.producer()) as producer:
        for start in range(0, len(data), RECORD_BYTES):
            producer.send(topic, data[start : start + RECORD_BYTES], key, partition=0).get()
        fields = manifest._replace(checksum=xxh3_128_hexdigest(data))._asdict()
        producer.send(topic, to_json(fields), key, [MANIFEST], partition=0).get()


def verified(clients: Clients) -> list[Stored]:
    """The snapshots that are whole, one for each position, newest first."""
    checksums: dict[bytes, tuple[int, xxh3_128]] = {}
    whole = {}
    for record in read(clients, clients.settings.snapshots):
        first_offset, checksum = checksums.setdefault(record.key, (record.offset, xxh3_128()))
        if MANIFEST not in record.headers:
            checksum.update(record.value or b"")
            continue
        try:
            manifest = Manifest(**from_json(record.value))
        except (TypeError, ValueError):
            manifest = Manifest(0, 0, [])
        if manifest.checksum == checksum.hexdigest():
            whole[manifest.position] = Stored(manifest, record.key, first_offset)
        else:
            log.warning(
                "the snapshot that ends at offset %d of its topic is damaged, and is passed over", record.offset
            )
    return [whole[position] for position in sorted(whole, reverse=True)]


def fetch(clients: Clients, stored: Stored) -> bytes:
    chunks = []
    for record in read(clients, clients.settings.snapshots, stored.first_offset):
        if record.key == stored.key:
            if MANIFEST in record.headers:
                break
            chunks.append(record.value)
    return b"".join(chunks)


def trim(clients: Clients, kept: list[Stored]) -> None:
    """Delete what neither of these snapshots needs."""
    journal, snapshots = (TopicPartition(topic, 0) for topic in (clients.settings.journal, clients.settings.snapshots))
    with clients.admin() as admin:
        admin.delete_records({journal: min(stored.manifest.oldest_offset for stored in kept)})
        admin.delete_records({snapshots: min(stored.first_offset for stored in kept)})


def read(clients: Clients, topic: str, start: int | None = None, stop: int | None = None) -> Iterator[Any]:
    """The records of a one-partition topic, by default all that it has now."""
    partition = TopicPartition(topic, 0)
    with clients.consumer() as consumer:
        consumer.assign([partition])
        stop = consumer.end_offsets([partition], TIMEOUT_MS)[partition] if stop is None else stop
        consumer.seek(
            partition, consumer.beginning_offsets([partition], TIMEOUT_MS)[partition] if start is None else start
        )
        deadline = time.monotonic() + 30
        while consumer.position(partition, TIMEOUT_MS) < stop:
            for record in consumer.poll(200).get(partition, ()):
                if record.offset < stop:
                    yield record
                deadline = time.monotonic() + 30
            if time.monotonic() > deadline:
                raise KafkaTimeoutError(f"reading {topic} stalled")
