"""A transaction that the broker doesn't end. These have long timeouts, which to a replica is the same as hanging."""

from contextlib import closing, contextmanager

from kafka import KafkaProducer, TopicPartition
from kafka.structs import OffsetAndMetadata

from tests.support import eventually, synthetic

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


def test_a_held_journal_is_a_stall_even_without_input(deploy):
    deployment, messages = deploy(), list(synthetic(200))
    replica, topic = deployment.replica().ready(), deployment.topics["journal"]
    with open_transaction(deployment) as producer:
        offset = producer.send(topic, b"never committed").get(30).offset
        eventually(lambda: says(replica, f"{topic} is held at offset {offset} {NOT_ENDED}"))
        assert replica.metric("stalled_seconds") > 30
        assert replica.http.get("/readyz/scoring").status_code == 200
        deployment.send(messages)
    deployment.verify(messages)
    assert replica.metric("stalled_seconds") < 30
