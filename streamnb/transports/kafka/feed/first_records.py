"""For `preview`, the first few records of the input topics are read without joining the consumer group."""

import time
from collections.abc import Iterator
from typing import Any

from kafka import TopicPartition

from streamnb.transports.kafka.client.clients import TIMEOUT_MS, Clients
from streamnb.transports.kafka.client.topics import describe_topic
from streamnb.transports.kafka.settings import KafkaSettings


def first_records(settings: KafkaSettings, most_of_each: int) -> Iterator[Any]:
    clients = Clients(settings)
    with clients.explained(), clients.admin() as admin, clients.consumer(auto_offset_reset="earliest") as consumer:
        for topic in settings.inputs:
            partitions = [TopicPartition(topic, number) for number in range(describe_topic(admin, topic).partitions)]
            consumer.assign(partitions)
            ends, left, deadline = consumer.end_offsets(partitions, TIMEOUT_MS), most_of_each, time.monotonic() + 30
            while (
                left
                and time.monotonic() < deadline
                and any(consumer.position(each) < end for each, end in ends.items())
            ):
                for records in consumer.poll(200, left).values():
                    left -= len(records)
                    yield from records
