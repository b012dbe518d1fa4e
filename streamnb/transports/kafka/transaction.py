"""What a batch writes: its lessons, dead letters, predictions and offsets, together or not at all."""

import logging
import os
from functools import partial
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.errors import BrokerResponseError, CorruptRecordError, InvalidRecordError, KafkaError, UnknownError
from kafka.structs import OffsetAndMetadata
from pydantic_core import to_json

from streamnb.engine.entry import Outcome
from streamnb.engine.result import Result
from streamnb.errors import Refusal
from streamnb.transports.kafka.clients import RECORD_BYTES, describe, within
from streamnb.transports.kafka.records import dead_letter, pack
from streamnb.transports.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

SECONDS = 15  # for each step; the broker gives up on the transaction before that

Offsets = dict[TopicPartition, int]


class Output(NamedTuple):
    topic: str
    value: bytes
    key: bytes | None
    partition: int | None


class Transaction:
    """A compacted topic refuses records without a key. `lacked_keys` says that this may be why a commit failed."""

    def __init__(self, settings: KafkaSettings, producer: Any, needs_keys: bool) -> None:
        self.settings, self.producer, self.needs_keys = settings, producer, needs_keys
        self.results: list[Result] = []
        self.offsets: Offsets = {}
        self.bytes = 0
        self.lacked_keys = False
        self._outputs: list[Output] = []
        self._entries: list[bytes] = []

    def add(self, records: list[Any], results: list[Result]) -> None:
        """Records of one partition, in order, and what became of them."""
        source = TopicPartition(records[0].topic, records[0].partition)
        target = source.partition % self._partitions(self.settings.predictions)
        for record, result in zip(records, results, strict=True):
            prediction = to_json(result.prediction()) if result.judgement else b""
            if len(prediction) > RECORD_BYTES:
                result.entry, result.outcome = None, Outcome.refused("too_large", "its prediction won't fit a record")
            if result.outcome.refusal:
                self._dead_letter(source, record.offset, record.key, result.id, result.outcome.refusal)
            elif prediction:
                self._send(self.settings.predictions, prediction, record.key, str(result.id), target)
            if result.entry:
                self._entries.append(result.entry.to_bytes())
                self.bytes += len(self._entries[-1])
        self.results += results
        self.offsets[source] = records[-1].offset + 1

    def report_gap(self, partition: TopicPartition, start: int, stop: int) -> None:
        text = f"offsets {start} to {stop - 1} were deleted before they were read"
        log.error("%s partition %d: %s", *partition, text)
        self._dead_letter(partition, start, None, None, Refusal("unavailable", text))
        self.offsets[partition] = stop

    def journal_records(self) -> dict[bytes, bytes]:
        """The entries, under keys by which this replica knows them again."""
        return {os.urandom(12): record for record in pack(self._entries)}

    def commit(self, journal_records: dict[bytes, bytes], membership: Any, note: str) -> None:
        producer = self.producer
        outputs = [Output(self.settings.journal, record, key, 0) for key, record in journal_records.items()]
        outputs += self._outputs
        offsets = {partition: OffsetAndMetadata(end, note, -1) for partition, end in self.offsets.items()}
        producer.begin_transaction()
        sent = []
        try:
            for topic, value, key, partition in outputs:
                sent.append(producer.send(topic, value, key, None, partition))
            within(SECONDS, partial(producer.send_offsets_to_transaction, offsets, membership))
            producer.flush(SECONDS)
        except UnknownError:  # how flush reports sends that were split and tried again
            raise KafkaError("a topic refused records as too large: see its max.message.bytes") from None
        finally:  # flush returns normally when sends have failed, and the other calls hide the reason
            self._raise_refused(outputs, sent)
        within(SECONDS, producer.commit_transaction)

    def _partitions(self, topic: str) -> int:
        try:
            return len(self.producer.partitions_for(topic))
        except KafkaError as error:
            raise KafkaError(f"can't find the topic {topic}: {describe(error)}") from None

    def _raise_refused(self, outputs: list[Output], sent: list[Any]) -> None:
        failed = [(output, future.exception) for output, future in zip(outputs, sent, strict=False) if future.failed()]
        for output, error in failed:
            if output.key is None and isinstance(error, InvalidRecordError | CorruptRecordError):
                self.lacked_keys = True
        # Once one send is refused, the others fail only because the transaction has.
        for output, error in sorted(failed, key=lambda pair: not isinstance(pair[1], BrokerResponseError)):
            raise KafkaError(f"can't write to {output.topic}: {describe(error)}")

    def _dead_letter(
        self, source: TopicPartition, offset: int, key: bytes | None, id: str | None, refusal: Refusal
    ) -> None:
        letter = dead_letter(source.topic, source.partition, offset, id, refusal)
        place = f"{source.topic}:{source.partition}:{offset}"
        self._send(self.settings.dead_letters, letter, key and key[:1024], place, None)

    def _send(self, topic: str, value: bytes, key: bytes | None, spare_key: str, partition: int | None) -> None:
        if key is None and self.needs_keys:
            key = spare_key.encode()
        self._outputs.append(Output(topic, value, key, partition))
        self.bytes += len(value)
