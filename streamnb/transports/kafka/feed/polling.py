"""The records of one poll are held here until they have all gone into transactions."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from kafka import TopicPartition

from streamnb.errors import Refusal
from streamnb.messages.message import Message
from streamnb.transports.kafka.client.clients import TIMEOUT_MS
from streamnb.transports.kafka.feed.group_start import Offsets
from streamnb.transports.kafka.feed.records import Reader


@dataclass(slots=True)
class PolledRecords:
    """One poll gives records by partition. This keeps them with the group membership and the parsed messages."""

    records: dict[TopicPartition, list[Any]]
    # This is taken before looking for a rebalance, or it could name a generation that doesn't own the records.
    membership: Any
    _reached: Offsets | None = None
    _messages: dict[int, Message | Refusal] = field(default_factory=dict)  # by the record's identity

    @classmethod
    def poll(cls, consumer: Any, milliseconds: int, most: int) -> "PolledRecords":
        records = consumer.poll(milliseconds, most)
        return cls(records, consumer.group_metadata())

    def reached(self, consumer: Any, owned: Offsets) -> Offsets:
        """Return the consumer's positions after these records. Call this before the consumer polls again."""
        if self._reached is None:
            self._reached = {partition: consumer.position(partition, TIMEOUT_MS) or 0 for partition in owned}
        return self._reached

    def messages(self, reader: Reader, records: list[Any]) -> list[Message | Refusal]:
        """Return the messages of these records. Each record is parsed only once, however often it is asked for."""
        for record in records:
            if id(record) not in self._messages:
                self._messages[id(record)] = reader.message(record)
        return [self._messages[id(record)] for record in records]

    def only(self, left: list[Any]) -> "PolledRecords":
        """Return a copy with only the records that are left, because they didn't fit a transaction."""
        records = defaultdict(list)
        for record in left:
            records[TopicPartition(record.topic, record.partition)].append(record)
        messages = {id(record): self._messages[id(record)] for record in left if id(record) in self._messages}
        return PolledRecords(dict(records), self.membership, self._reached, messages)
