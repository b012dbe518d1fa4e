"""The input loop: poll a batch, score it, commit its transaction, and wait for its lessons to be folded."""

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import Any

from kafka import ConsumerRebalanceListener, TopicPartition
from kafka.errors import KafkaError

from streamnb.engine.engine import Draft
from streamnb.engine.entry import Outcome
from streamnb.engine.errors import Refusal
from streamnb.engine.message import Incoming
from streamnb.engine.result import Result
from streamnb.transports.kafka.clients import TIMEOUT_MS, Clients, describe, discard, within
from streamnb.transports.kafka.mirror import Mirror
from streamnb.transports.kafka.records import pack, read_message
from streamnb.transports.kafka.transaction import Offsets, Output, answers, commit, gap_letter

log = logging.getLogger(__name__)

FIRST_BATCH, LARGEST_BATCH = 50, 4000  # small at first, while each lesson still changes the model much
CHUNK = 250  # messages scored between turns for HTTP and spamd
REREAD = 10_000  # messages of a newly owned partition that a first late label can still reach
FOLD_LAG = 200  # journal records; beyond this the input waits


class Interrupted(Exception):
    """The daemon is stopping, or its fold has."""


class Rebalances(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's own thread, so it only leaves word."""

    happened = True

    def on_partitions_revoked(self, revoked: Any) -> None:
        self.happened = True

    on_partitions_assigned = on_partitions_lost = on_partitions_revoked


class Feed:
    """`done` is, for each owned partition, the offset up to which everything is committed."""

    def __init__(
        self, clients: Clients, mirror: Mirror, stop: threading.Event, replica: str, renamed: Mapping[str, str]
    ) -> None:
        self.clients, self.mirror, self.stop, self.replica, self.renamed = clients, mirror, stop, replica, renamed
        self.settings, self.service, self.engine = clients.settings, mirror.service, mirror.engine
        self.done: Offsets = {}
        self._batch = FIRST_BATCH

    def run(self) -> None:
        timeout = int(self.settings.session_timeout * 1000)
        group = {"group_id": self.settings.group, "session_timeout_ms": timeout, "heartbeat_interval_ms": timeout // 10}
        try:
            self._wait(lambda: True)
            with self.clients.consumer(auto_offset_reset="earliest", **group) as consumer:
                rebalances = Rebalances()
                consumer.subscribe([self.settings.input], listener=rebalances)
                while not self.stop.is_set():
                    self._consume(consumer, rebalances)
        except Interrupted:
            self.stop.wait(1)
        finally:
            self.done = {}

    def _consume(self, consumer: Any, rebalances: Rebalances) -> None:
        """Until a transaction fails. Its producer is dropped, or its offsets would ride along with the next one."""
        name = f"{self.settings.group}-{self.replica}"
        producer = self.clients.producer(transactional_id=name, transaction_timeout_ms=TIMEOUT_MS, linger_ms=20)
        try:
            within(15, producer.init_transactions)
            self.service.troubles.pop("input", None)
            rebalances.happened = True
            while not self.stop.is_set():
                self._wait(lambda: self.service.fold_lag <= FOLD_LAG)
                polled = consumer.poll(100, self._batch)
                # Taken before looking for a rebalance, or it could name a generation that doesn't own these records.
                membership = consumer.group_metadata()
                if rebalances.happened or membership.generation_id < 0:
                    rebalances.happened = False
                    self._rewind(consumer)
                    continue
                positions = {partition: consumer.position(partition, TIMEOUT_MS) or 0 for partition in self.done}
                gaps = self._gaps(consumer, positions | {partition: run[0].offset for partition, run in polled.items()})
                if (polled or gaps) and not self._process(consumer, producer, polled, gaps, membership):
                    return
                self.done = {partition: max(offset, positions[partition]) for partition, offset in self.done.items()}
        finally:
            discard(producer)

    def _rewind(self, consumer: Any) -> None:
        """To the committed offsets, or earlier where this disk lacks the recent content."""
        partitions, done = list(consumer.assignment()), {}
        beginnings = consumer.beginning_offsets(partitions, TIMEOUT_MS) if partitions else {}
        for partition in partitions:
            committed = consumer.committed(partition, timeout_ms=2 * TIMEOUT_MS)
            done[partition] = beginnings[partition] if committed is None else committed
            read: Any = self.service.call(self.engine.store.notes.get, _note(partition), 0)
            consumer.seek(partition, max(beginnings[partition], done[partition] - REREAD, min(read, done[partition])))
        self.done = done

    def _process(
        self, consumer: Any, producer: Any, polled: dict[TopicPartition, list[Any]], gaps: Offsets, membership: Any
    ) -> bool:
        started, draft = time.perf_counter(), Draft()
        old = [record for partition, run in polled.items() for record in run if record.offset < self.done[partition]]
        records = [
            record for partition, run in polled.items() for record in run if record.offset >= self.done[partition]
        ]
        messages = self._messages(records)
        if any(isinstance(message, Incoming) and message.kind is None for message in messages):
            end = consumer.end_offsets([self.mirror.partition], TIMEOUT_MS)[self.mirror.partition]
            self._wait(lambda: self.mirror.offset >= end)  # its lesson may have come through another replica
        for start in range(0, len(old), CHUNK):
            self.service.call(self.engine.reread, self._messages(old[start : start + CHUNK]), draft)
        results: list[Result] = []
        for start in range(0, len(messages), CHUNK):
            results += self.service.call(self.engine.plan, messages[start : start + CHUNK], draft)

        ends = {partition: run[-1].offset + 1 for partition, run in polled.items()}
        offsets = gaps | {partition: end for partition, end in ends.items() if end > self.done[partition]}
        lessons = {os.urandom(12): run for run in pack(result.entry.to_bytes() for result in results if result.entry)}
        folded: dict[bytes, Future[list[Outcome]]] = {key: Future() for key in lessons}
        self.mirror.awaited.update(folded)
        try:
            if offsets:
                partitions = len(producer.partitions_for(self.settings.predictions))
                outputs: list[Output] = [(self.settings.journal, run, key, 0) for key, run in lessons.items()]
                outputs += [gap_letter(self.settings, p, self.done[p], beginning) for p, beginning in gaps.items()]
                outputs += answers(self.settings, partitions, records, results)
                within(25, lambda: commit(producer, outputs, offsets, membership))
            seconds = time.perf_counter() - started
            self.service.call(self._keep, draft, ends)
            self.done = self.done | offsets
            self._await_fold(list(folded.values()), results)
        except KafkaError as error:
            log.warning("a batch was not committed and will be read again: %s", describe(error))
            return False
        finally:
            for key in folded:
                self.mirror.awaited.pop(key, None)
        self.service.call(self.service.count, results, "kafka", seconds)
        self._batch = min(self._batch + len(records) // 4 + 1, LARGEST_BATCH)
        return True

    def _await_fold(self, folded: list[Future[list[Outcome]]], results: list[Result]) -> None:
        """The next batch waits for this one's lessons, which holds the input to the pace of the fold."""
        restored = self.engine.fold
        while wait(folded, 0.2).not_done:
            if self.stop.is_set() or "journal" in self.service.troubles or self.engine.fold is not restored:
                return
        outcomes = (outcome for future in folded for outcome in future.result())
        for result, outcome in zip((result for result in results if result.entry), outcomes, strict=True):
            result.outcome = outcome

    def _gaps(self, consumer: Any, reached: Offsets) -> Offsets:
        """Where partitions now begin, if retention has deleted input before it was read."""
        jumped = [partition for partition, offset in reached.items() if offset > self.done[partition]]
        beginnings = consumer.beginning_offsets(jumped, TIMEOUT_MS) if jumped else {}
        return {partition: offset for partition, offset in beginnings.items() if offset > self.done[partition]}

    def _keep(self, draft: Draft, ends: Offsets) -> None:
        self.engine.keep(draft)
        self.engine.store.notes.update({_note(partition): end for partition, end in ends.items()})
        self.service.commit()

    def _messages(self, records: list[Any]) -> list[Incoming | Refusal]:
        return [read_message(record, self.settings.format, self.renamed) for record in records]

    def _wait(self, ready: Callable[[], bool]) -> None:
        while "journal" not in self.service.troubles and not self.stop.is_set():
            if ready():
                return
            time.sleep(0.005)
        raise Interrupted


def _note(partition: TopicPartition) -> str:
    return f"read {partition.topic} {partition.partition}"
