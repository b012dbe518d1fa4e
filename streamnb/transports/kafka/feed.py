"""The input loop: poll a batch, score it, commit its transaction, and wait for its lessons to be folded."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from typing import Any

from kafka import ConsumerRebalanceListener, TopicPartition
from kafka.errors import KafkaError

from streamnb.engine.engine import Draft
from streamnb.engine.entry import Outcome
from streamnb.engine.message import Message
from streamnb.engine.result import Result
from streamnb.errors import Refusal
from streamnb.transports.kafka.clients import TIMEOUT_MS, Clients, describe
from streamnb.transports.kafka.internals import discard
from streamnb.transports.kafka.mirror import Mirror
from streamnb.transports.kafka.pacing import BatchSize
from streamnb.transports.kafka.records import read_message
from streamnb.transports.kafka.topics import log_ends, topic_id
from streamnb.transports.kafka.transaction import Offsets, Transaction

log = logging.getLogger(__name__)

CHUNK = 250  # messages scored between turns for HTTP and spamd
REREAD = 10_000  # messages of a newly owned partition that a first late label can still reach
FOLD_LAG = 200  # journal records; beyond this the input waits
CHECK_SECONDS = 1


class Interrupted(Exception):
    """The daemon is stopping, or its fold has."""


class Rebalances(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's own thread, so it only leaves word."""

    happened = True

    def on_partitions_revoked(self, revoked: Any) -> None:
        self.happened = True

    on_partitions_assigned = on_partitions_lost = on_partitions_revoked


class Feed:
    """`done` is, for each owned partition, the offset up to which everything is committed; None outside the group.

    Offsets are committed with the topic's id, since a topic that is made again has the same name and other records.
    """

    def __init__(
        self, clients: Clients, mirror: Mirror, stop: threading.Event, replica: str, renamed: Mapping[str, str]
    ) -> None:
        self.clients, self.mirror, self.stop, self.replica, self.renamed = clients, mirror, stop, replica, renamed
        self.settings, self.service, self.engine = clients.settings, mirror.service, mirror.engine
        self.done: Offsets | None = None
        self.batches = 0
        self.last_failure: str | None = None
        self._size = BatchSize()
        self._needs_keys = False
        self._topic_id, self._checked_at = "", 0.0
        self._admin: Any = None
        self._consumer: Any = None

    def run(self) -> None:
        timeout = int(self.settings.session_timeout * 1000)
        group = {"group_id": self.settings.group, "session_timeout_ms": timeout, "heartbeat_interval_ms": timeout // 10}
        try:
            self._wait(lambda: True)
            with self.clients.admin() as self._admin:
                self._topic_id = topic_id(self._admin, self.settings.input)
                with self.clients.consumer(auto_offset_reset="earliest", **group) as self._consumer:
                    rebalances = Rebalances()
                    self._consumer.subscribe([self.settings.input], listener=rebalances)
                    while not self.stop.is_set():
                        self._consume(rebalances)
        except Interrupted:
            self.stop.wait(1)
        except Exception as error:
            self.last_failure = describe(error)
            raise
        finally:
            self.done = None

    def _consume(self, rebalances: Rebalances) -> None:
        """Until a transaction fails. Its producer is dropped, or its offsets would ride along with the next one."""
        name, consumer = f"{self.settings.group}-{self.replica}", self._consumer
        producer = self.clients.producer(transactional_id=name, transaction_timeout_ms=TIMEOUT_MS, linger_ms=20)
        try:
            producer.init_transactions()
            rebalances.happened = True
            while not self.stop.is_set():
                self._wait(lambda: self.service.fold_lag <= FOLD_LAG)
                polled = consumer.poll(100, self._size.records)
                # Taken before looking for a rebalance, or it could name a generation that doesn't own these records.
                membership = consumer.group_metadata()
                is_due = time.monotonic() > self._checked_at + CHECK_SECONDS and "broker" not in self.service.troubles
                if polled or is_due:
                    self._check_topic()
                if is_due and self._is_cut_short():
                    rebalances.happened = True
                if rebalances.happened or membership.generation_id < 0 or self.done is None:
                    rebalances.happened = False
                    self._rewind(is_member=membership.generation_id >= 0)
                elif self._take(producer, polled, membership, self.done):
                    self.service.troubles.pop("input", None)
                else:
                    self.stop.wait(0.5)
                    return
        finally:
            discard(producer)

    def _check_topic(self) -> None:
        self.mirror.check_topic(self._admin)  # lessons written to another journal would never be folded
        if topic_id(self._admin, self.settings.input) != self._topic_id:
            raise KafkaError(f"the topic {self.settings.input} was deleted and made again, and is read from its start")

    def _is_cut_short(self) -> bool:
        """As after an unclean election, or on a broker whose topics have no ids."""
        self._checked_at, done = time.monotonic(), self.done or {}
        return any(end < done[partition] for partition, end in log_ends(self._admin, list(done)).items())

    def _rewind(self, is_member: bool) -> None:
        """To the committed offsets, or earlier where this disk lacks the recent content."""
        consumer, done = self._consumer, {}
        partitions = list(consumer.assignment())
        beginnings = consumer.beginning_offsets(partitions, TIMEOUT_MS) if partitions else {}
        for partition in partitions:
            committed = self._committed(partition)
            done[partition] = beginnings[partition] if committed is None else committed
            read: Any = self.service.call(self.engine.store.notes.get, self._note(partition), 0)
            consumer.seek(partition, max(beginnings[partition], done[partition] - REREAD, min(read, done[partition])))
        self.done = done if is_member else None

    def _committed(self, partition: TopicPartition) -> int | None:
        """The group's offset, unless it belongs to records that are no longer there."""
        committed = self._consumer.committed(partition, metadata=True, timeout_ms=2 * TIMEOUT_MS)
        if committed is None:
            return None
        is_of_this_topic = not committed.metadata.startswith("topic ") or committed.metadata == self._offset_note
        if is_of_this_topic and committed.offset <= log_ends(self._admin, [partition])[partition]:
            return int(committed.offset)
        log.warning("%s partition %d has been replaced or cut short, and is read from its start", *partition)
        return None

    def _take(self, producer: Any, polled: dict[TopicPartition, list[Any]], membership: Any, done: Offsets) -> bool:
        """Returns whether all went well. What doesn't fit one transaction is left to be read again."""
        reached = {partition: self._consumer.position(partition, TIMEOUT_MS) or 0 for partition in done}
        gaps = self._gaps(reached | {partition: run[0].offset for partition, run in polled.items()}, done)
        if polled or gaps:
            started, draft = time.perf_counter(), Draft()
            transaction = Transaction(self.settings, producer, self._needs_keys)
            for partition, beginning in gaps.items():
                transaction.report_gap(partition, done[partition], beginning)
            read = self._score(polled, done, transaction, draft)
            if not self._commit(transaction, membership, draft, read, started):
                return False
            for partition, run in polled.items():
                if read.get(partition, run[0].offset) <= run[-1].offset:
                    reached[partition] = read.get(partition, run[0].offset)
                    self._consumer.seek(partition, reached[partition])
        self.done = {partition: max(offset, reached[partition]) for partition, offset in done.items()}
        return True

    def _score(
        self, polled: dict[TopicPartition, list[Any]], done: Offsets, transaction: Transaction, draft: Draft
    ) -> Offsets:
        """Fill the transaction. Returns the offsets up to which the records were dealt with."""
        read: Offsets = {}
        has_caught_up = False
        for partition, run in polled.items():
            for old in self._chunks([record for record in run if record.offset < done[partition]]):
                self.service.call(self.engine.reread, self._messages(old), draft)
                read[partition] = old[-1].offset + 1
            for records in self._chunks([record for record in run if record.offset >= done[partition]]):
                if transaction.results and transaction.bytes >= self._size.bytes:
                    return read
                messages = self._messages(records)
                if not has_caught_up and any(isinstance(m, Message) and m.kind is None for m in messages):
                    has_caught_up = self._catch_up()  # a late label's lesson may have come through another replica
                transaction.add(records, self.service.call(self.engine.plan, messages, draft))
                read[partition] = records[-1].offset + 1
        return read

    def _commit(self, transaction: Transaction, membership: Any, draft: Draft, read: Offsets, started: float) -> bool:
        results, lessons = transaction.results, transaction.journal_records()
        folded: dict[bytes, Future[list[Outcome]]] = {key: Future() for key in lessons}
        self.mirror.awaited.update(folded)
        try:
            sending = time.perf_counter()
            if transaction.offsets:
                transaction.commit(lessons, membership, self._offset_note)
                self._size.committed(len(results), transaction.bytes, time.perf_counter() - sending)
            seconds = time.perf_counter() - started
            self.batches, self.last_failure = self.batches + 1, None
            self.service.call(self._keep, draft, read)
            self._await_fold(list(folded.values()), results)
        except KafkaError as error:
            self.last_failure = describe(error)
            log.warning("a batch was not committed and will be read again: %s", self.last_failure)
            self._size.failed(len(results), transaction.bytes)
            if transaction.lacked_keys and not self._needs_keys:
                log.warning("an output topic seems to be compacted, so a record without a key gets its id as one")
                self._needs_keys = True
            return False
        finally:
            for key in folded:
                self.mirror.awaited.pop(key, None)
        self.service.call(self.service.count, results, "kafka", seconds)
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

    def _catch_up(self) -> bool:
        end = self._consumer.end_offsets([self.mirror.partition], TIMEOUT_MS)[self.mirror.partition]
        self._wait(lambda: self.mirror.offset >= end)
        return True

    def _gaps(self, reached: Offsets, done: Offsets) -> Offsets:
        """Where partitions now begin, if retention has deleted input before it was read."""
        jumped = [partition for partition, offset in reached.items() if offset > done[partition]]
        beginnings = self._consumer.beginning_offsets(jumped, TIMEOUT_MS) if jumped else {}
        return {partition: offset for partition, offset in beginnings.items() if offset > done[partition]}

    def _chunks(self, records: list[Any]) -> Iterator[list[Any]]:
        """Each is a small part of a batch, so that the batch can end near its size."""
        start, size = 0, 0
        for end, record in enumerate(records, 1):
            size += len(record.value or b"")
            if end == len(records) or end - start == CHUNK or size > self._size.bytes // 8:
                yield records[start:end]
                start, size = end, 0

    def _keep(self, draft: Draft, read: Offsets) -> None:
        self.engine.keep(draft)
        self.engine.store.notes.update({self._note(partition): end for partition, end in read.items()})
        self.service.commit()

    def _messages(self, records: list[Any]) -> list[Message | Refusal]:
        return [read_message(record, self.settings.format, self.renamed) for record in records]

    def _wait(self, ready: Callable[[], bool]) -> None:
        while "journal" not in self.service.troubles and not self.stop.is_set():
            if ready():
                return
            time.sleep(0.005)
        raise Interrupted

    @property
    def _offset_note(self) -> str:
        return f"topic {self._topic_id}"

    def _note(self, partition: TopicPartition) -> str:
        return f"read {partition.topic} {partition.partition} {self._topic_id}"
