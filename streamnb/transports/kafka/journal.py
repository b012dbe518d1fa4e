"""Writing to the journal topic the entries that come by HTTP, spamd or the command line."""

import asyncio
import os
import queue
import threading
from concurrent.futures import Future

from streamnb.engine.entry import Entry, Outcome
from streamnb.transports.kafka.clients import Clients
from streamnb.transports.kafka.internals import discard
from streamnb.transports.kafka.mirror import Mirror
from streamnb.transports.kafka.records import pack, unpack

CONFIRM_SECONDS = 20  # longer than a dead replica's transaction can hold up the fold
QUEUED_RECORDS = 100


class KafkaJournal:
    def __init__(self, clients: Clients, mirror: Mirror, stop: threading.Event) -> None:
        self.clients, self.mirror, self.stop = clients, mirror, stop
        self._queue: queue.Queue[tuple[bytes | None, bytes]] = queue.Queue()

    async def submit(self, entries: list[Entry]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for record in pack(entry.to_bytes() for entry in entries):
            outcomes += await self._confirmed(record)
        return outcomes

    def offer(self, entries: list[Entry]) -> None:
        if self._queue.qsize() < QUEUED_RECORDS and not self._trouble():
            for record in pack(entry.to_bytes() for entry in entries):
                self._queue.put((None, record))

    def run(self) -> None:
        producer = self.clients.producer()
        try:
            while not self.stop.is_set():
                try:
                    records = [self._queue.get(timeout=0.2)]
                except queue.Empty:
                    continue
                records += [self._queue.get() for _ in range(self._queue.qsize())]
                wanted = [(key, record) for key, record in records if key is None or key in self.mirror.awaited]
                topic = self.clients.settings.journal
                for sent in [producer.send(topic, record, key, partition=0) for key, record in wanted]:
                    sent.get(CONFIRM_SECONDS)
        finally:
            discard(producer)

    async def _confirmed(self, record: bytes) -> list[Outcome]:
        if trouble := self._trouble():
            return [Outcome.refused("unavailable", f"not learned: {trouble}")] * len(unpack(record))
        key = os.urandom(12)
        folded: Future[list[Outcome]] = Future()
        self.mirror.awaited[key] = folded
        waiting = asyncio.wrap_future(folded)
        self._queue.put((key, record))
        for _ in range(CONFIRM_SECONDS * 4):
            await asyncio.wait([waiting], timeout=0.25)
            if waiting.done():
                return waiting.result()
            if self._trouble():
                break
        self.mirror.awaited.pop(key, None)
        text = "Kafka has not confirmed the lesson, which may still be learned: sending the same id again is safe"
        return [Outcome.refused("unavailable", text)] * len(unpack(record))

    def _trouble(self) -> str | None:
        troubles = self.mirror.service.troubles
        return troubles.get("broker") or troubles.get("journal")
