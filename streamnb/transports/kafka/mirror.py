"""Folding the journal topic into the local state, which starts from a snapshot when it is too far behind."""

import logging
import threading
from concurrent.futures import Future
from typing import Any

from kafka import TopicPartition
from kafka.errors import OffsetOutOfRangeError

from streamnb.engine.entry import Entry, Outcome
from streamnb.engine.service import Service
from streamnb.errors import Failure, StorageFailure
from streamnb.transports.kafka import snapshots
from streamnb.transports.kafka.clients import TIMEOUT_MS, Clients
from streamnb.transports.kafka.records import unpack
from streamnb.transports.kafka.snapshots import Manifest
from streamnb.transports.kafka.topics import topic_id

log = logging.getLogger(__name__)

MARKS = 100  # about how many there are within the ledger's reach


class Mirror:
    """`offset` is the next one to fold. A writer that wants its outcomes leaves a future under its record's key."""

    def __init__(self, clients: Clients, service: Service, stop: threading.Event) -> None:
        self.clients, self.service, self.stop = clients, service, stop
        self.engine = service.engine
        self.partition = TopicPartition(clients.settings.journal, 0)
        self.offset = -1
        self.awaited: dict[bytes, Future[list[Outcome]]] = {}

    def run(self) -> None:
        with self.clients.admin() as admin, self.clients.consumer(max_poll_records=20) as consumer:
            self.check_topic(admin)
            consumer.assign([self.partition])
            offset = self.service.call(self.engine.store.notes.get, "offset", 0)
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
                if position > offset:
                    self.check_topic(admin)
                    self.service.call(self._fold, records, offset, position)
                self.offset = offset = position

    def capture(self) -> tuple[Manifest, bytes]:
        """On the models' thread."""
        notes = self.engine.store.notes
        return Manifest(self.engine.fold.position, notes["offset"], notes["marks"]), self.engine.encode()

    def check_topic(self, admin: Any) -> None:
        if topic_id(admin, self.partition.topic) != self.engine.store.notes["kafka"]:
            raise Failure(
                f"{self.partition.topic} was deleted and made again, so this replica holds the only copy of the "
                "models: export them, and import them to new topics"
            )

    def _fold(self, records: list[Any], start: int, end: int) -> None:
        engine, notes = self.engine, self.engine.store.notes
        if notes.get("offset", 0) != start:
            raise StorageFailure("the state went back to what the disk holds")
        answers, unreadable = [], None
        for record in records:
            try:
                entries = [(Entry.from_bytes(data), data) for data in unpack(record.value)]
            except Failure as failure:
                unreadable, end = failure, record.offset
                break
            if not entries:
                log.warning("offset %d of %s is no journal record, and is skipped", record.offset, record.topic)
                self.service.foreign_records += 1
                continue
            self._mark(record.offset)
            answers.append((record.key, [engine.append(entry, None, data) for entry, data in entries]))
        notes["offset"] = end
        if self.service.commit():
            raise StorageFailure(self.service.troubles["disk"])
        for key, outcomes in answers:
            if waiting := self.awaited.pop(key, None):
                waiting.set_result(outcomes)
        if unreadable:
            raise Failure(f"the fold has stopped at offset {end} of {self.partition.topic}: {unreadable}")

    def _mark(self, offset: int) -> None:
        """Keep the last mark at or before the ledger's floor, and some after it."""
        fold, notes = self.engine.fold, self.engine.store.notes
        marks = notes.get("marks", [])
        if not marks or fold.position - marks[-1][0] >= fold.ledger_entries / MARKS:
            passed = sum(position <= fold.ledger.floor for position, _ in marks)
            notes["marks"] = [*marks[max(passed - 1, 0) :], (fold.position, offset)]

    def _restore(self, beginning: int) -> int:
        """Returns the offset to go on from."""
        usable = [stored for stored in snapshots.verified(self.clients) if stored.manifest.marks[0][1] >= beginning]
        if not usable:
            if beginning:
                raise StorageFailure(f"{self.partition.topic} is trimmed, and no snapshot in its topic is whole")
            return 0
        self.service.troubles["journal"] = "restoring from a snapshot"
        manifest, data = usable[0].manifest, snapshots.fetch(self.clients, usable[0])
        position, start = manifest.marks[0]
        self.service.call(self.engine.begin_restore)
        entries: list[bytes] = []
        for record in snapshots.read(self.clients, self.partition.topic, start, manifest.offset):
            entries += unpack(record.value)
            if len(entries) >= 500:
                self.service.call(self.engine.restore_entries, position, entries)
                position, entries = position + len(entries), []
        self.service.call(self.engine.restore_entries, position, entries)
        if position + len(entries) != manifest.position:
            raise Failure(f"{self.partition.topic} lacks entries that its snapshot needs")
        notes = {"offset": manifest.offset, "marks": manifest.marks}
        self.service.call(lambda: self.engine.finish_restore(manifest.position, data, **notes))
        log.info("restored the snapshot at position %d", manifest.position)
        return manifest.offset
