"""Folding the journal topic into the local state, which starts from a snapshot when it is too far behind."""

import logging
import threading
from concurrent.futures import Future
from typing import Any

from kafka import TopicPartition
from kafka.errors import OffsetOutOfRangeError

from streamnb.engine.replication.replica_state import JournalRecord, Mark, ReplicaState, SharedSnapshot
from streamnb.engine.service import Service
from streamnb.errors import Failure, StorageFailure
from streamnb.messages.outcomes import Outcome
from streamnb.transports.kafka.client.clients import TIMEOUT_MS, Clients
from streamnb.transports.kafka.client.topics import describe_topic
from streamnb.transports.kafka.journal import snapshots
from streamnb.transports.kafka.journal.records import unpack

log = logging.getLogger(__name__)


class Mirror:
    """`offset` is the next one to fold, and `log_end` is where the topic ends with its open transactions.

    A writer that wants its outcomes leaves a future under its record's key.
    """

    def __init__(self, clients: Clients, service: Service, mirrored: ReplicaState, stop: threading.Event) -> None:
        self.clients, self.service, self.mirrored, self.stop = clients, service, mirrored, stop
        self.partition = TopicPartition(clients.settings.journal, 0)
        self.offset = self.log_end = -1
        self.awaited: dict[bytes, Future[list[Outcome]]] = {}

    def run(self) -> None:
        with self.clients.admin() as admin, self.clients.consumer(max_poll_records=20) as consumer:
            self.check_topic(admin)
            consumer.assign([self.partition])
            offset = self.mirrored.note("offset")
            beginning = consumer.beginning_offsets([self.partition], TIMEOUT_MS)[self.partition]
            if offset < beginning or not offset:
                offset = self._restore(beginning)
            consumer.seek(self.partition, offset)
            self.service.troubles.pop("journal", None)
            while not self.stop.is_set():
                try:
                    records = consumer.poll(200).get(self.partition, [])
                except OffsetOutOfRangeError:
                    if consumer.beginning_offsets([self.partition], TIMEOUT_MS)[self.partition] > offset:
                        return  # trimmed past: the next run loads a snapshot
                    raise
                position = consumer.position(self.partition, TIMEOUT_MS)
                self.log_end = consumer.highwater(self.partition) or position
                if position > offset:
                    self.check_topic(admin)
                    self._fold(records, offset, position)
                self.offset = offset = position

    def check_topic(self, admin: Any) -> None:
        if describe_topic(admin, self.partition.topic).id != self.mirrored.note("kafka"):
            raise Failure(
                f"{self.partition.topic} was deleted and made again, so this replica holds the only copy of the "
                "models: export them, and import them to new topics"
            )

    def _fold(self, records: list[Any], start: int, end: int) -> None:
        ours, keys, unreadable = [], [], None
        for record in records:
            try:
                decoded = JournalRecord.decoded(record.offset, unpack(record.value))
            except Failure as failure:
                unreadable, end = failure, record.offset
                break
            if decoded.entries:
                ours.append(decoded)
                keys.append(record.key)
            else:
                log.warning("offset %d of %s is no journal record, and is skipped", record.offset, record.topic)
                self.service.foreign_records += 1
        for key, outcomes in zip(keys, self.service.call(self.mirrored.fold(ours, start, end)), strict=True):
            if waiting := self.awaited.pop(key, None):
                waiting.set_result(outcomes)
        if unreadable:
            raise Failure(f"the fold has stopped at offset {end} of {self.partition.topic}: {unreadable}")

    def _restore(self, beginning: int) -> int:
        """Returns the offset to go on from."""
        usable = [stored for stored in snapshots.verified(self.clients) if stored.manifest.oldest_offset >= beginning]
        if not usable:
            if beginning:
                raise StorageFailure(f"{self.partition.topic} is trimmed, and no snapshot in its topic is whole")
            return 0
        self.service.troubles["journal"] = "restoring from a snapshot"
        manifest, data = usable[0].manifest, snapshots.fetch(self.clients, usable[0])
        capture = SharedSnapshot(manifest.position, manifest.offset, [Mark(*mark) for mark in manifest.marks], data)
        records = snapshots.read(self.clients, self.partition.topic, capture.marks[0].offset, manifest.offset)
        self.service.call(self.mirrored.restore(capture, (data for record in records for data in unpack(record.value))))
        log.info("restored the snapshot at position %d", manifest.position)
        return manifest.offset
