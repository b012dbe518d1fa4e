"""In the snapshot topic, a snapshot is some chunks under a key of its writer's own, followed by a manifest."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError
from pydantic_core import from_json, to_json
from xxhash import xxh3_128

from streamnb.engine.replication.replica_state import SharedSnapshot
from streamnb.transports.kafka.client.clients import RECORD_BYTES, TIMEOUT_MS, Clients

log = logging.getLogger(__name__)

MANIFEST = ("manifest", b"1")


class Manifest(NamedTuple):
    """A manifest describes a snapshot of the records before `offset`, which needs those from the first mark on."""

    position: int
    offset: int
    marks: Sequence[Sequence[int]]  # each starts with a position and its offset
    checksum: str = ""

    @property
    def oldest_offset(self) -> int:
        """The oldest offset of the journal topic that the snapshot needs."""
        _, offset, *_ = self.marks[0]
        return offset


class StoredSnapshot(NamedTuple):
    """This is a whole snapshot in the topic, with where its chunks are."""

    manifest: Manifest
    key: bytes
    first_offset: int


def publish(clients: Clients, snapshot: SharedSnapshot) -> None:
    manifest, data = Manifest(snapshot.position, snapshot.offset, snapshot.marks), snapshot.data
    key, topic = os.urandom(8).hex().encode(), clients.settings.snapshots
    with closing(clients.producer()) as producer:
        for start in range(0, len(data), RECORD_BYTES):
            producer.send(topic, data[start : start + RECORD_BYTES], key, partition=0).get()
        fields = manifest._replace(checksum=snapshot.checksum)._asdict()
        producer.send(topic, to_json(fields), key, [MANIFEST], partition=0).get()


def newest_first(clients: Clients) -> list[StoredSnapshot]:
    """Return one whole snapshot for each position that has any, the newest first."""
    by_position = {stored.manifest.position: stored for stored in all_whole(clients)}
    return [by_position[position] for position in sorted(by_position, reverse=True)]


def all_whole(clients: Clients) -> Iterator[StoredSnapshot]:
    """Read the topic, and yield each snapshot whose checksum matches."""
    checksums: dict[bytes, tuple[int, xxh3_128]] = {}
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
            yield StoredSnapshot(manifest, record.key, first_offset)
        else:
            log.warning(
                "the snapshot that ends at offset %d of its topic is damaged, and is passed over", record.offset
            )


def fetch(clients: Clients, stored: StoredSnapshot) -> bytes:
    chunks = []
    for record in read(clients, clients.settings.snapshots, stored.first_offset):
        if record.key == stored.key:
            if MANIFEST in record.headers:
                break
            chunks.append(record.value)
    return b"".join(chunks)


def trim(clients: Clients, kept: list[StoredSnapshot]) -> None:
    """Delete what neither of these snapshots needs."""
    journal, snapshots = (TopicPartition(topic, 0) for topic in (clients.settings.journal, clients.settings.snapshots))
    with clients.admin() as admin:
        admin.delete_records({journal: min(stored.manifest.oldest_offset for stored in kept)})
        admin.delete_records({snapshots: min(stored.first_offset for stored in kept)})


def read(clients: Clients, topic: str, start: int | None = None, stop: int | None = None) -> Iterator[Any]:
    """Yield the records of a one-partition topic, by default all that it has now."""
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
