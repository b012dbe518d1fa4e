"""What a batch writes: its lessons, dead letters, predictions and offsets, together or not at all."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

from kafka import TopicPartition
from kafka.structs import OffsetAndMetadata
from pydantic_core import to_json

from streamnb.engine.errors import Refusal
from streamnb.engine.result import Result
from streamnb.transports.kafka.records import dead_letter
from streamnb.transports.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

Offsets = dict[TopicPartition, int]
Output = tuple[str, bytes, bytes | None, int | None]  # topic, value, key and partition


def answers(settings: KafkaSettings, partitions: int, records: list[Any], results: list[Result]) -> Iterator[Output]:
    """`partitions` is how many the prediction topic has."""
    for record, result in zip(records, results, strict=True):
        if refusal := result.outcome.refusal:
            letter = dead_letter(record.topic, record.partition, record.offset, result.id, refusal)
            yield settings.dead_letters, letter, record.key and record.key[:1024], None
        elif result.judgement:
            yield settings.predictions, to_json(result.prediction()), record.key, record.partition % partitions


def gap_letter(settings: KafkaSettings, partition: TopicPartition, start: int, stop: int) -> Output:
    text = f"offsets {start} to {stop - 1} were deleted before they were read"
    log.error("%s partition %d: %s", *partition, text)
    letter = dead_letter(partition.topic, partition.partition, start, None, Refusal("unavailable", text))
    return settings.dead_letters, letter, None, None


def commit(producer: Any, outputs: Iterable[Output], offsets: Offsets, membership: Any) -> None:
    producer.begin_transaction()
    sent = [producer.send(topic, value, key, None, partition) for topic, value, key, partition in outputs]
    producer.send_offsets_to_transaction({p: OffsetAndMetadata(end, "", -1) for p, end in offsets.items()}, membership)
    producer.flush()
    for future in sent:  # flush returns normally when sends have failed
        if future.failed():
            raise future.exception
    producer.commit_transaction()
