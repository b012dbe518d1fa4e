"""A transaction that the broker doesn't end. These have long timeouts, which to a replica is the same as hanging."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

from kafka import KafkaProducer, TopicPartition
from kafka.errors import CoordinatorLoadInProgressError, NotCoordinatorError
from kafka.structs import OffsetAndMetadata

from streamnb.transports.kafka.client.clients import Clients
from streamnb.transports.kafka.client.topics import group_offset
from streamnb.transports.kafka.settings import KafkaSettings
from tests.broker import PLAIN_SHADOW
from tests.support import eventually, frozen, synthetic

NOT_ENDED = "by a transaction that Kafka has not ended"


@contextmanager
def open_transaction(deployment):
    options = {"transactional_id": f"other-{deployment.name}", "transaction_timeout_ms": 600_000}
    with closing(KafkaProducer(bootstrap_servers=deployment.broker.address, **options)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        yield producer
        producer.abort_transaction()


def says(replica, text):
    return text in replica.log.read_text() and text in replica.http.get("/readyz").text


def test_held_offsets_are_named_and_the_feed_goes_on_once_they_are_free(deploy):
    deployment, messages = deploy(), list(synthetic(200))
    deployment.create("input", 2)
    deployment.send(messages)
    topic = deployment.topics["input"]
    with open_transaction(deployment) as producer:
        producer.send_offsets_to_transaction({TopicPartition(topic, 1): OffsetAndMetadata(50, "", -1)}, deployment.name)
        replica = deployment.replica()
        eventually(lambda: says(replica, f"the group's offset for {topic} partition 1 is held {NOT_ENDED}"))
        assert replica.http.get("/readyz/scoring").status_code == 200
    deployment.verify(messages)


def test_a_broker_that_pauses_is_not_taken_for_a_transaction(deploy, broker):
    deployment, clients = deploy(), Clients(KafkaSettings(brokers=broker.address))
    deployment.create("input")
    partition, offset = TopicPartition(deployment.topics["input"], 0), OffsetAndMetadata(7, "", -1)
    with clients.admin() as admin, clients.consumer(group_id=deployment.name) as consumer:

        def found():
            with suppress(NotCoordinatorError, CoordinatorLoadInProgressError):  # it loads its groups again
                return group_offset(consumer, admin, partition)

        consumer.commit({partition: offset})
        with ThreadPoolExecutor(1) as thread, frozen(broker.process):
            asked = thread.submit(eventually, found)
            time.sleep(22)
        assert asked.result() == offset


def test_a_held_journal_is_a_stall_without_input_and_at_a_start_with_new_settings(deploy):
    deployment, messages = deploy(), list(synthetic(200))
    replica, topic = deployment.replica().ready(), deployment.topics["journal"]
    with open_transaction(deployment) as producer:
        offset = producer.send(topic, b"never committed").get(30).offset
        deployment.config.write_text(PLAIN_SHADOW + deployment.config.read_text())
        starting = deployment.replica()
        for each in (replica, starting):
            eventually(lambda each=each: says(each, f"{topic} is held at offset {offset} {NOT_ENDED}"))
            assert each.metric("stalled_seconds") > 30
        assert replica.http.get("/readyz/scoring").status_code == 200
        deployment.send(messages)
    deployment.verify(messages)
    assert replica.metric("stalled_seconds") < 30
